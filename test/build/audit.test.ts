import {execFile} from 'node:child_process';
import path from 'node:path';
import {expect, test} from 'vitest';
import {scratch} from '../support/scratch.ts';
import {localRegistry} from './registry.ts';

const script = ['node_modules/tsx/dist/cli.mjs', 'scripts/build/audit.ts'].map(file => path.resolve(file));
const manifest = {name: 'audited', devDependencies: {bundled: '1.0.0'}};
const lock = {lockfileVersion: 3, packages: {'': manifest, 'node_modules/bundled': {version: '1.0.0', dev: true}}};

const advises = severity => names => {
	const advisory = {id: 1, url: 'about:blank', title: 'A flaw', severity, vulnerable_versions: '*'};
	return [200, names.includes('bundled') ? {bundled: [advisory]} : {}];
};

test.each([
	['no advisory', () => [200, {}], 0, 'High or critical advisories: 0'],
	['a moderate advisory', advises('moderate'), 0, 'moderate: bundled: A flaw'],
	['a high advisory', advises('high'), 1, 'high: bundled: A flaw'],
	['a critical advisory', advises('critical'), 1, 'critical: bundled: A flaw'],
	['no endpoint', () => [404, {}], 0, 'NOT AUDITED'],
	['no POST', () => [405, {}], 0, 'NOT AUDITED'],
	['an outage', () => [503, {}], 1, 'The audit failed: 503'],
])('the audit of a development dependency, when the registry has %s', async (_, audit, code, said) => {
	const {project, env} = scratch({'package.json': JSON.stringify(manifest), 'package-lock.json': JSON.stringify(lock)});
	// In production npm leaves development dependencies out, unless it is told otherwise.
	const options = {cwd: project, env: {...env, ...(await localRegistry(audit)), NODE_ENV: 'production'}};
	const outcome = await new Promise(resolve => {
		execFile(process.execPath, script, options, (error, stdout, stderr) =>
			resolve([error?.code ?? 0, stdout + stderr]),
		);
	});
	expect(outcome).toEqual([code, expect.stringContaining(said)]);
});
