import type {Environment} from '../settings/folders.ts';

/** These would make bash run something other than the command that was judged, or colour its output. */
const dropped =
	/^(BASH_ENV|ENV|BASH_FUNC_.*|SHELLOPTS|BASHOPTS|CDPATH|GLOBIGNORE|POSIXLY_CORRECT|FORCE_COLOR|CLICOLOR_FORCE)$/s;

const unattended = {
	TERM: 'dumb',
	NO_COLOR: '1',
	PAGER: 'cat',
	GIT_PAGER: 'cat',
	GH_PAGER: 'cat',
	MANPAGER: 'cat',
	EDITOR: 'false',
	VISUAL: 'false',
	// Accepts the message that git proposes, so that a merge or rebase can go on.
	GIT_EDITOR: 'true',
	GIT_TERMINAL_PROMPT: '0',
	GCM_INTERACTIVE: 'never',
	SSH_ASKPASS_REQUIRE: 'never',
	DEBIAN_FRONTEND: 'noninteractive',
	PYTHONUNBUFFERED: '1',
};

/** The environment for a program that nobody can type to. In it, `git status` writes nothing and starts nothing. */
export function programEnvironment(base: Environment): Environment {
	const gitSettings = Number(base.GIT_CONFIG_COUNT) || 0;
	return {
		...Object.fromEntries(Object.entries(base).filter(([name]) => !dropped.test(name))),
		...unattended,
		GIT_OPTIONAL_LOCKS: '0',
		GIT_CONFIG_COUNT: String(gitSettings + 1),
		[`GIT_CONFIG_KEY_${gitSettings}`]: 'core.fsmonitor',
		[`GIT_CONFIG_VALUE_${gitSettings}`]: 'false',
	};
}
