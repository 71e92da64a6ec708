import type {Program} from '../../exec/process.ts';
import {piped, runProgram} from '../../exec/program.ts';
import type {Params} from '../../toolkit/styles.ts';
import {toolOutput} from '../../toolkit/tool.ts';
import {withheldVariables} from '../providerKeys.ts';
import type {Field} from './field.ts';
import type {Action, Scope} from './resource.ts';
import {Template, textMap} from './template.ts';

export type Launch = Program & {env?: Record<string, string>; input?: string};

const decidesWhatRuns = /^(PATH|ENV|BASH_ENV|NODE_OPTIONS|PERL5OPT|RUBYOPT|PYTHON(PATH|HOME)|(LD|DYLD)_\w+)$/;

/** An action that starts a program, with the resource's `env`. */
export function programAction(
	field: Field,
	scope: Scope,
	timeoutSeconds: number,
	launchFor: (args: Params) => Launch,
): Action {
	for (const [name, member] of field.at('env').entries()) {
		if (decidesWhatRuns.test(name) && new Template(member, scope).firstArgument)
			throw member.problem(`${name} decides what code runs, so an argument cannot go there`);
	}
	const declaredEnv = textMap(field.at('env'), scope);
	return {
		timeoutSeconds,
		effects: () => [{kind: 'run'}],
		async execute(args, context) {
			const {env: own, input, ...program} = launchFor(args);
			const env = {...(scope.isProject && withheldVariables(scope.settings)), ...declaredEnv(args), ...own};
			const {exitCode, output} = await runProgram(
				piped(program, context.workspace, 'inputAndOutput'),
				{env, input},
				context,
			);
			const failed = exitCode !== 0;
			const ending = exitCode === null ? 'It was stopped by a signal.' : `Exit code ${exitCode}.`;
			const text = [output.trimEnd(), failed && ending].filter(Boolean).join('\n') || 'Done, with no output.';
			return toolOutput({text, failed, display: {kind: 'output', text}});
		},
	};
}
