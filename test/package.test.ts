import {execFile} from 'node:child_process';
import path from 'node:path';
import {fileURLToPath} from 'node:url';
import {promisify} from 'node:util';
import fs from 'fs-extra';
import {expect, test} from 'vitest';
import {localRegistry} from './build/registry.ts';
import {setUp} from './support/cli.ts';
import {needs, scratch} from './support/scratch.ts';
import {call} from './support/server.ts';

const checkout = fileURLToPath(new URL('..', import.meta.url));
const run = promisify(execFile);

const app = `
import {render, Text, useApp} from 'ink';
import {Chat} from 'inkling';
import {useChat, useToolExecutor} from 'inkling/hooks';
import {createFile} from 'inkling/tools';
import {createElement, useEffect} from 'react';

function App() {
	const {answer, loading, send} = useChat();
	const result = useToolExecutor(answer, loading);
	const {exit} = useApp();
	useEffect(() => void send('Create b.txt'), [send]);
	useEffect(() => void (result && exit()), [result, exit]);
	return createElement(Text, null, [typeof Chat, createFile.name, result].join(' '));
}
render(createElement(App));
`;

const wrongUse = `
import {useChat} from 'inkling/hooks';
// @ts-expect-error: an unresolved declaration would allow this.
export const count: number = useChat().answer;
`;

/**
 * Unpacks the tarball as npm would, beside links to what it declares and what the app uses. No registry is needed.
 * It packs a copy with no scripts, since `prepare` would rebuild `dist` under the other tests.
 */
async function install({root, at, env}) {
	const {scripts, ...manifest} = fs.readJsonSync(path.join(checkout, 'package.json'));
	const copy = path.join(root, 'copy');
	for (const name of manifest.files) fs.copySync(path.join(checkout, name), path.join(copy, name));
	fs.writeJsonSync(path.join(copy, 'package.json'), manifest);
	const packed = await run('npm', ['pack', '--offline', '--silent', '--no-update-notifier'], {cwd: copy, env});
	const installed = at('node_modules/inkling');
	fs.mkdirpSync(installed);
	await run('tar', ['-xzf', path.join(copy, packed.stdout.trim()), '--strip-components=1'], {cwd: installed, env});
	const declared = Object.keys({...manifest.dependencies, ...manifest.peerDependencies});
	for (const name of [...declared, 'ink', '@types/node', '@types/react'])
		fs.ensureSymlinkSync(path.join(checkout, 'node_modules', name), at(`node_modules/${name}`));
	return path.join(installed, manifest.bin.inkling);
}

test('the packed command, libraries and declarations work outside the checkout', async context => {
	needs(context, 'tar');
	const folder = await setUp(
		[
			call('create_file', {file: 'a.txt', content: 'one'}),
			'Made it.',
			'{"action": "create_file", "file": "b.txt", "content": "two"}',
		],
		{'app.mjs': app, 'wrongUse.mts': wrongUse},
	);
	const command = await install(folder);
	const inProject = (program, ...args) => {
		const running = run(program, args, {cwd: folder.project, env: folder.env, signal: context.signal});
		running.child.stdin.end();
		return running;
	};

	expect((await inProject(command, '-p', 'Create a.txt')).stdout).toBe('Made it.\n');
	expect((await inProject(process.execPath, 'app.mjs')).stdout).toMatch(/function create_file .*Created b\.txt/);
	expect([folder.read('a.txt'), folder.read('b.txt')]).toEqual(['one', 'two']);

	folder.write('entries.mts', "export * as main from 'inkling';\nexport * as tools from 'inkling/tools';\n");
	const compiler = path.join(checkout, 'node_modules/typescript/bin/tsc');
	const flags = ['--noEmit', '--strict', '--module', 'nodenext', '--types', 'node'];
	const checked = await inProject(process.execPath, compiler, ...flags, 'wrongUse.mts', 'entries.mts').catch(
		failure => failure,
	);
	expect([checked.stdout, checked.code]).toEqual(['', undefined]);
});

// The real `prepare` script and its repair run in a small package, since all of Inkling would need the real registry.
test('npm installs globally from a git URL, into a folder of its own with every dependency in it', async context => {
	for (const program of ['git', 'tar']) needs(context, program);
	const {name, scripts} = fs.readJsonSync(path.join(checkout, 'package.json'));
	const repair = 'scripts/build/globalInstall.ts';
	const {root, project, home, env} = scratch({
		'package.json': JSON.stringify({
			name,
			version: '1.0.0',
			type: 'module',
			bin: 'dist/cli.js',
			files: ['dist'],
			scripts: {prepare: scripts.prepare, build: 'tsx build.ts'},
			dependencies: {needed: '1.0.0'},
			peerDependencies: {peer: '1.0.0'},
			devDependencies: {peer: '1.0.0', tool: '1.0.0'},
		}),
		[repair]: fs.readFileSync(path.join(checkout, repair)),
		'build.ts': `import fs from 'fs-extra'; import {undoLinkToClone} from './${repair}';
			undoLinkToClone(); fs.copySync('cli.js', 'dist/cli.js');`,
		'cli.js': "#!/usr/bin/env node\nimport a from 'needed'; import b from 'peer'; console.log(a, b);",
	});
	// npm clones into its cache in the home folder, so the build finds its tools here, and the command does not.
	for (const tool of ['fs-extra', '.bin/tsx'])
		fs.ensureSymlinkSync(path.join(checkout, 'node_modules', tool), path.join(home, 'node_modules', tool));
	const options = {cwd: project, env: {...env, ...(await localRegistry())}, signal: context.signal};
	await run('npm', ['install', '--package-lock-only', '--ignore-scripts'], options);
	const author = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com'];
	for (const args of [['init'], ['add', '.'], [...author, 'commit', '-m', 'Start']]) await run('git', args, options);

	const prefix = path.join(root, 'global');
	await run('npm', ['install', '--global', '--prefix', prefix, `git+file://${project}`], {...options, cwd: root});
	expect((await run(path.join(prefix, 'bin', name), [], {env})).stdout).toBe('needed peer\n');
	const installed = path.join(prefix, 'lib/node_modules', name);
	expect(fs.realpathSync(installed)).toBe(installed);
	expect(fs.existsSync(path.join(installed, 'node_modules/tool'))).toBe(false);
});
