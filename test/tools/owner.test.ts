import fs from 'node:fs';
import {expect, test} from 'vitest';
import {setUp} from '../support/cli.ts';
import {call} from '../support/server.ts';

const [user, colleague] = [65534, 65533];

test.for([
	['owner', colleague, user],
	['group', user, colleague],
])("a write keeps a file's %s that the user may not give to a new file", async ([, uid, gid], {skip}) => {
	if (process.getuid() !== 0) skip("only root can set up another user's file");
	const script = [call('edit_file', {file: 'shared', old_text: 'old', new_text: 'new'}), 'Done.'];
	const {run, root, project, home, at, read, write} = await setUp(script, {shared: 'old'});
	for (const folder of [root, project, home]) fs.chownSync(folder, user, user);
	fs.chownSync(at('shared'), uid, gid);
	fs.chmodSync(at('shared'), 0o664);
	write('../asUser.cjs', `process.setgroups([]); process.setgid(${user}); process.setuid(${user});`);
	// The checkout may be out of that user's reach.
	fs.cpSync('dist', `${root}/dist`, {recursive: true});
	await run(['-p', 'go', '--mode', 'edit'], {
		program: `${root}/dist/cli.cjs`,
		env: {NODE_OPTIONS: `--require ${at('../asUser.cjs')}`},
	});
	expect([read('shared'), fs.statSync(at('shared'))]).toMatchObject(['new', {uid, gid}]);
});
