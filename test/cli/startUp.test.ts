import {expect, test} from 'vitest';
import {setUp} from '../support/cli.ts';

test("a plain question does not load Node's fetch", async () => {
	const listModules = "process.on('exit', () => console.error(process.moduleLoadList.join()));";
	const {run, at} = await setUp(['Hello.'], {'list.cjs': listModules});
	const {stdout, stderr} = await run(['-p', 'hi'], {env: {NODE_OPTIONS: `--require ${at('list.cjs')}`}});
	expect(stdout).toContain('Hello.');
	expect(stderr).toContain('NativeModule http');
	expect(stderr).not.toContain('undici');
});
