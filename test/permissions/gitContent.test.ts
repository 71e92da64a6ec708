import {execSync} from 'node:child_process';
import {expect, test} from 'vitest';
import {needs} from '../support/scratch.ts';
import {judgeIn, lines} from './judge.ts';

function repository(deny, mode = 'ask') {
	const project = judgeIn({'private/a': 'one\n', 'src/a': 'one\n'}, {mode});
	project.permissions.addWrittenRules('deny', deny, 'settings');
	const sh = script => execSync(script, {cwd: project.project, env: project.env, encoding: 'utf8'}).trim();
	const commit = 'git -c user.name=a -c user.email=a@example.com commit -qam next';
	sh(`git init -q; git add .; ${commit}; echo two >> src/a; ${commit}; echo three | tee -a src/a private/a`);
	return {...project, sh};
}

const revealing = lines`
	git diff
	git diff HEAD --stat -p
	git diff --check
	git -C src diff
	cd src && git diff | head
	git diff -- '*a'
	git show HEAD~1
	git log -p --oneline --graph
	git log -U1 -n 2
	cd src && git show HEAD:private/a
	git grep one HEAD
`;

test('git asks before it prints a file that a rule covers, and only then', async () => {
	const {exceptions, sh} = repository(['Read(private/**)']);
	expect(await exceptions('ask', [...revealing, `git show ${sh('git rev-parse HEAD:private/a')}`])).toEqual([]);
	const harmless = lines`
		git diff --stat; git diff --name-only; git log --oneline; git status
		git diff -- src; git diff src; git diff --cached; git diff HEAD~1 HEAD
		git show; git show HEAD:src/a; git log -p -1 --format=%s; git log -p src
	`;
	expect(await exceptions('allow', harmless)).toEqual([]);
});

test.each([[[]], [['Read(~/notes/**)', 'Read(*.pem)']]])('with the rules %j, git prints freely', async deny => {
	expect(await repository(deny).exceptions('allow', [...revealing, 'git show absent'])).toEqual([]);
});

test('in the sandbox, which hides only the work tree, history asks', async context => {
	needs(context, 'bwrap');
	const {exceptions} = repository(['Read(private/**)'], 'auto');
	expect(await exceptions('allow', ['git diff', 'make; git diff', 'git show'])).toEqual([]);
	const asking = [
		'git log -p',
		'git stash show -p',
		'git cat-file -p HEAD:private/a',
		'git add . && git diff --cached',
	];
	expect(await exceptions('ask', asking)).toEqual([]);
});
