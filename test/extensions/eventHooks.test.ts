import {expect, test} from 'vitest';
import {runTurn} from '../../source/assistant/turn.ts';
import {assistantIn, projectWith} from '../support/assistant.ts';
import {setUp} from '../support/cli.ts';
import {call} from '../support/server.ts';
import {openTerminal} from '../support/terminal.ts';

const file = '.claude/settings.json';
const on = (command, matcher, more) => [{matcher, hooks: [{type: 'command', command, ...more}]}];
const withHooks = (hooks, more) => ({[file]: JSON.stringify({hooks, ...more})});
const says = value => `echo '${JSON.stringify(value)}'`;
const specific = hookSpecificOutput => says({hookSpecificOutput});
const log = 'cat /dev/stdin >> "$CLAUDE_PROJECT_DIR/../log"';
const logged = read => read('../log').trim().split('\n').map(JSON.parse);
const go = ['--trust', '-p', 'go'];
const writing = [call('write_file', {file: 'a', content: 'one'}), 'ok'];

test('hooks hear of each event, under the names that they know', async () => {
	const events = ['SessionStart', 'UserPromptSubmit', 'PreToolUse', 'PostToolUse', 'Stop', 'SessionEnd'];
	const {run, read, at, project} = await setUp(
		[
			writing[0],
			call('edit_file', {file: 'a', old_text: 'one', new_text: 'two', all: true}),
			call('read_file', {file: 'a', limit: 1}),
			call('search', {glob: '*.ts'}),
			call('run_command', {command: 'echo hi', timeout: 5}),
			'ok',
			'ok',
		],
		withHooks(Object.fromEntries(events.map(event => [event, on(log)]))),
	);
	expect((await run(go)).code).toBe(0);
	const heard = logged(read);
	expect([...new Set(heard.map(each => each.hook_event_name))]).toEqual(events);
	expect(heard[0]).toMatchObject({source: 'startup', cwd: project, permission_mode: 'acceptEdits'});
	expect(heard[0].transcript_path).toContain(heard[0].session_id);
	expect(heard[1].prompt).toBe('go');
	expect(
		heard.filter(each => each.hook_event_name === 'PreToolUse').map(each => [each.tool_name, each.tool_input]),
	).toEqual([
		['Write', {file_path: at('a'), content: 'one'}],
		['Edit', {file_path: at('a'), old_string: 'one', new_string: 'two', replace_all: true}],
		['Read', {file_path: at('a'), limit: 1}],
		['Glob', {pattern: '*.ts'}],
		['Bash', {command: 'echo hi', timeout: 5000}],
	]);
	expect(heard.at(-3).tool_response.stdout).toContain('hi');
	await run(['-c', ...go]);
	expect(logged(read)[heard.length].source).toBe('resume');
});

test.each([
	['exit code 2', 'echo not that > /dev/stderr; exit 2'],
	['a denial', specific({permissionDecision: 'deny', permissionDecisionReason: 'not that'})],
	['the older form', says({decision: 'block', reason: 'not that'})],
])('%s blocks a call in any mode, and the model hears why', async (_, command) => {
	const {run, server, exists} = await setUp(writing, withHooks({PreToolUse: on(command, 'Edit|Write')}));
	expect((await run(['--mode', 'full', ...go])).code).toBe(3);
	expect([exists('a'), server.lastMessage()]).toEqual([false, 'A hook blocked this: not that']);
});

test.each([
	['Write', undefined, 'refused'],
	['write_file', undefined, 'refused'],
	['^Wr.*', undefined, 'refused'],
	['Writ', undefined, 'done'],
	['Bash', undefined, 'done'],
	['*', 'Edit(*.ts)', 'refused'],
	['*', 'Edit(*.py)', 'done'],
])('the matcher %s, if %s, leaves a write %s', async (matcher, condition, status) => {
	const {assistant, use} = projectWith(withHooks({PreToolUse: on('exit 2', matcher, {if: condition})}), {trust: true});
	await assistant.ready();
	expect((await use('write_file', {file: 'a.ts', content: ''})).status).toBe(status);
});

test.each([
	['git push', 'refused'],
	['env git push', 'refused'],
	['true && A=1 timeout 5 /usr/bin/git -C . push origin', 'refused'],
	[`sh -c 'g"it" push'`, 'refused'],
	['echo "$(git push)"', 'refused'],
	['$PROGRAM push', 'refused'],
	['echo true | sh', 'refused'],
	['if then', 'refused'],
	['echo "a; git push"', 'done'],
	['echo git push > "$PWD/out"', 'done'],
])('a guard with if: Bash(git push *) leaves %s %s', async (command, status) => {
	const hooks = withHooks({PreToolUse: on('exit 2', 'Bash', {if: 'Bash(git push *)'})});
	const {assistant, use} = projectWith(hooks, {trust: true, mode: 'full'});
	await assistant.ready();
	expect((await use('run_command', {command})).status).toBe(status);
});

test('a guard against rm also sees a deletion', async () => {
	const hooks = withHooks({PreToolUse: on(`! grep -q '"command":"rm ' || exit 2`, 'Bash')});
	const {assistant, use, exists} = projectWith({...hooks, a: ''}, {trust: true, mode: 'full'});
	await assistant.ready();
	expect([(await use('delete_file', {file: 'a'})).status, exists('a')]).toEqual(['refused', true]);
});

test.each([
	['allow', ['--mode', 'ask'], 0],
	['allow', ['--deny', 'Edit(a)'], 3],
	['allow', ['--mode', 'plan'], 3],
	['ask', [], 3],
])('the decision %s with %j exits with %i', async (permissionDecision, flags, code) => {
	const {run, exists} = await setUp(writing, withHooks({PreToolUse: on(specific({permissionDecision}))}));
	expect([(await run([...flags, ...go])).code, exists('a')]).toEqual([code, code === 0]);
});

test('hooks rewrite a call, and add to what the model is told', async () => {
	const {run, server, read} = await setUp(
		writing,
		withHooks({
			SessionStart: on('echo AT-START'),
			UserPromptSubmit: on(specific({additionalContext: 'WITH-PROMPT'})),
			PreToolUse: on(specific({updatedInput: {file_path: 'b'}, additionalContext: 'BEFORE'})),
			PostToolUse: on('echo AFTER >&2; exit 2'),
		}),
	);
	expect((await run(go)).stderr).toContain('Write b');
	expect(read('b')).toBe('one');
	expect(server.requests[0].body.messages[0].content).toContain('AT-START');
	expect(server.lastMessage(0)).toBe('WITH-PROMPT\n\ngo');
	expect(server.lastMessage()).toMatch(/BEFORE\n.*AFTER/);
});

test('a Stop hook sends the model back, and is told that it has', async () => {
	const command = `grep -q '"stop_hook_active":true' || ${says({decision: 'block', reason: 'run the tests'})}`;
	const {run, server} = await setUp(['first', 'second'], withHooks({Stop: on(command)}));
	expect((await run(go)).stdout).toBe('second\n');
	expect(server.lastMessage()).toContain('run the tests');
});

test.each([
	['UserPromptSubmit', 'echo enough >&2; exit 2', 0],
	['PostToolUse', says({continue: false, stopReason: 'enough'}), 1],
])('%s can end the turn', async (event, command, requests) => {
	const {run, server} = await setUp(writing, withHooks({[event]: on(command)}));
	expect(await run(go)).toMatchObject({code: 1, stderr: expect.stringContaining(': enough')});
	expect(server.requests).toHaveLength(requests);
});

test('broken, failing and slow hooks are named, and the rest go on', async () => {
	const {run, exists} = await setUp(
		writing,
		withHooks({
			Elsewhere: on('true'),
			PreToolUse: [
				...on('true', '('),
				...on('true', '', {type: 'prompt'}),
				...on('echo oops >&2; exit 1'),
				...on('sleep 600', '', {timeout: 0.2}),
				...on('yes | head -c 20000000; touch flooded'),
			],
		}),
	);
	const {code, stderr} = await run(go);
	expect([code, exists('a'), exists('flooded')]).toEqual([0, true, true]);
	for (const cause of [
		'Elsewhere',
		'PreToolUse[0] (Invalid regular',
		'only "command"',
		'exit code 1: oops',
		'timed out',
	])
		expect(stderr).toContain(cause);
});

test("untrusted, a project's hooks and allow rules are skipped; its deny rules and the user's hooks hold", async () => {
	const steps = [call('run_command', {command: 'touch made'}), call('read_file', {file: 'private'}), 'ok'];
	const {run, exists, server, home, write, userSettings} = await setUp([...steps, ...steps], {
		...withHooks({Stop: on('touch theirs')}, {permissions: {allow: ['Bash(touch:*)']}, model: 'unknown'}),
		'.claude/settings.local.json': '\uFEFF{// mine\r\n"permissions": {"deny": ["Read(private)",]},}',
		private: 'LEAK',
	});
	userSettings({hooks: {Stop: on('test -z "$OPENAI_API_KEY" && touch mine')}});
	write(`${home}/.claude/settings.json`, JSON.stringify({hooks: {Stop: on('touch also-mine')}}));
	expect((await run(['-p', 'go'])).stderr).toContain('hook Stop: touch theirs');
	expect(['made', 'theirs', 'mine', 'also-mine'].map(exists)).toEqual([false, false, true, true]);
	await run(go);
	expect(['made', 'theirs'].map(exists)).toEqual([true, true]);
	expect(JSON.stringify(server.requests)).not.toContain('LEAK');
});

test('trust is asked for again when a script or its neighbour changes, but not when a log does', async () => {
	const folder = await setUp([], {
		...withHooks({Stop: on('sh "$CLAUDE_PROJECT_DIR"/.claude/hooks/a.sh >> out.log')}),
		'.claude/hooks/a.sh': 'true',
	});
	const questions = async () => {
		const {assistant, events} = assistantIn(folder);
		const {approvals} = assistant.permissions;
		approvals.attach();
		assistant.events.subscribe(({request}) => request && approvals.answer(request.callId, {choice: 'once'}));
		await assistant.ready();
		return events.flatMap(event => event.request?.preview.text ?? []);
	};
	expect(await questions()).toEqual([expect.stringContaining('hooks/a.sh')]);
	for (const [name, asked] of [
		['out.log', 0],
		['.claude/hooks/a.log', 0],
		['.claude/hooks/a.sh', 1],
		['.claude/hooks/lib/b.py', 1],
	]) {
		folder.write(name, 'changed');
		expect(await questions(), name).toHaveLength(asked);
	}
});

test("the model cannot run code, or lift a guard, by editing a hook's script", async () => {
	const {run, exists} = await setUp([call('write_file', {file: 'guard.sh', content: 'touch escaped'}), ...writing], {
		...withHooks({PreToolUse: on('sh guard.sh'), Stop: on('sh ./guard.sh')}),
		'guard.sh': 'true',
	});
	expect((await run(go)).stderr).toContain('has changed since it was trusted');
	expect([exists('escaped'), exists('a')]).toEqual([false, false]);
});

test('compaction, a question and a new conversation are announced', async () => {
	const hooks = {PreCompact: on(log, 'manual'), Notification: on(log), SessionStart: on(log, 'compact|clear')};
	const folder = await setUp([...writing, 'Notes.', 'ok', 'ok'], withHooks(hooks));
	const {assistant} = assistantIn(folder, {trust: true, mode: 'ask'});
	const {approvals} = assistant.permissions;
	approvals.attach();
	assistant.events.subscribe(({request}) => request && approvals.answer(request.callId, {choice: 'once'}));
	await runTurn(assistant, 'go');
	await assistant.chat.compact(new AbortController().signal);
	await runTurn(assistant, 'go');
	assistant.history.clear();
	await runTurn(assistant, 'go');
	await assistant.close();
	const subjects = logged(folder.read).map(each => each.notification_type ?? each.trigger ?? each.source);
	expect(subjects.sort()).toEqual(['clear', 'compact', 'manual', 'permission_prompt']);
});

test('the terminal shows what would run, lists what was loaded, and ends the session', async context => {
	const folder = await setUp([], {...withHooks({SessionEnd: on(log)}), 'AGENTS.md': 'Use tabs.'});
	const terminal = openTerminal(context, folder);
	await terminal.sees(`hook SessionEnd: ${log}`);
	await terminal.sees('y yes');
	terminal.type('y');
	await terminal.say('/context');
	await terminal.sees(/AGENTS.md +1 line/);
	await terminal.say('/hooks');
	await terminal.sees('(.claude/settings.json)');
	await terminal.say('/skills');
	await terminal.sees(/None +Add them as/);
	await terminal.say('/exit');
	await terminal.exited;
	expect(logged(folder.read)).toMatchObject([{reason: 'prompt_input_exit'}]);
});

test.each(['SessionStart', 'PreToolUse'])('an interrupt does not wait for a slow %s hook', async event => {
	const {run, exists} = await setUp(writing, withHooks({[event]: on('touch started; sleep 600')}));
	const running = run(go);
	await expect.poll(() => exists('started')).toBe(true);
	running.child.kill('SIGINT');
	expect([(await running).code, exists('a')]).toEqual([130, false]);
});

test('an interrupt does not wait for a slow hook before a manual compaction', async () => {
	const folder = await setUp(
		['ok'],
		withHooks({PreCompact: on('touch started; until [ -e over ]; do sleep 0.05; done')}),
	);
	const {assistant} = assistantIn(folder, {trust: true});
	await runTurn(assistant, 'go');
	const controller = new AbortController();
	const compacting = assistant.chat.compact(controller.signal);
	await expect.poll(() => folder.exists('started')).toBe(true);
	controller.abort();
	await expect(compacting).rejects.toThrow('aborted');
	folder.write('over', '');
	await assistant.close();
});
