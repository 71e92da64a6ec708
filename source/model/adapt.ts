import {ModelError} from './failures.ts';
import type {Quirks} from './providers.ts';

const optionalFields = [
	'stream_options',
	'max_completion_tokens',
	'max_tokens',
	'max_output_tokens',
	'response_format',
	'include',
	'cache_control',
	'plugins',
];

const lessons: Array<[RegExp, Quirks]> = [
	[/Use .?max_completion_tokens/i, {completionCap: true}],
	[/with a length of 9/, {shortIds: true}],
	[/Unexpected role 'user' after role 'tool'|roles must alternate/, {answerAfterResults: true}],
	[/reasoning_content.*must be passed back|reasoning_content is missing/, {reasoningBack: 'always'}],
	[
		/\breasoning(_content|_details)?\W+(is unsupported|msg\W+Extra inputs)|(Unknown|Unrecognized) \w+\W+reasoning/,
		{reasoningBack: 'never'},
	],
	[/missing a .?thought_signature/, {signedCalls: true}],
	[/Function tools with reasoning_effort/, {extraBody: {reasoning_effort: 'none'}}],
];

/** Changes `quirks` so that a refused request can go through, if the refusal says how. */
export function adapt(quirks: Quirks, error: unknown): void {
	// With a status, nothing of an answer has been streamed.
	if (!(error instanceof ModelError) || error.kind !== 'fatal' || ![400, 422, 500].includes(error.status ?? 0)) return;
	const {body = '', message} = error;
	const lesson = lessons.find(([pattern]) => pattern.test(body));
	if (lesson) Object.assign(quirks, lesson[1]);
	else {
		// The body may quote the whole request, so only the complaint itself is searched.
		const refused = optionalFields.filter(field =>
			new RegExp(field === 'include' ? `['"\`.]include\\b` : `\\b${field}\\b`).test(message),
		);
		if (refused.length > 0) quirks.omit = [...new Set([...(quirks.omit ?? []), ...refused])];
	}
}
