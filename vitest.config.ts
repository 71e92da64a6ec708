import {defineConfig} from 'vitest/config';

export default defineConfig(({mode}) => ({
	test: {
		include: [mode === 'model' ? 'test/realModel/*.test.ts' : 'test/**/*.test.{ts,tsx}'],
		exclude: mode === 'model' ? [] : ['test/realModel/**'],
		testTimeout: 60_000,
		hookTimeout: 60_000,
		expect: {poll: {timeout: 20_000, interval: 20}},
	},
}));
