import {fullText, type Message, type UserMessage} from '../base/messages.ts';
import {clip} from '../base/text.ts';
import {estimateTokens, fitTokens, tokensOf} from '../base/tokens.ts';
import type {Completion, RequestInput} from '../model/request.ts';

export type Summarize = (input: RequestInput) => Promise<Completion>;

/** `problem` says why excerpts of the conversation stand where the model's notes should. */
type Compacted = {messages: Message[]; problem?: string};

const maxSummaryTokens = 3000;

const summarizerRole =
	'You write the notes from which a coding assistant will carry on once this conversation is gone. ' +
	'Say briefly what was found, decided and done, and what is left. Keep names, paths and errors exact.';

/** What the model is answering right now: the latest prompts, or the latest calls with their results. */
function startOfLatestStep(messages: readonly Message[]): number {
	const answer = messages.findLastIndex(message => message.role === 'assistant');
	if (messages[answer + 1]?.role === 'tool' && messages.slice(answer + 1).every(message => message.role === 'tool'))
		return answer;
	return messages.at(-1)?.role === 'user' ? messages.length - 1 : messages.length;
}

/** The user's own words are never shortened. Results, and the content of calls that have already run, may be. */
function shrink(step: readonly Message[], room: number): Message[] {
	if (tokensOf(step) <= room) return [...step];
	const share = room / step.length - 10;
	return step.map(message => {
		if (message.role === 'user' && !message.automatic) return message;
		const text = fitTokens(message.text, share, clip);
		if (message.role !== 'assistant') return {...message, text, images: undefined};
		if (tokensOf([message]) <= share) return message;
		const calls = message.calls.map(call => (call.arguments.length > 300 ? {...call, arguments: '{}'} : call));
		return {role: 'assistant', text, calls};
	});
}

function narrate(messages: readonly Message[], room: number): string {
	const entries = messages.map(message => {
		if (message.role === 'user') return `User: ${fullText(message)}`;
		if (message.role === 'tool') return `Result of ${message.title}: ${message.text}`;
		return `Assistant: ${[message.text, ...message.calls.map(call => `${call.name} ${call.arguments}`)].join('\n')}`;
	});
	// The longest entries give way first.
	const story = (length: number) => entries.map(entry => clip(entry, length)).join('\n\n');
	let length = room * 4;
	while (length > 200 && estimateTokens(story(length)) > room) length = Math.floor(length / 2);
	return fitTokens(story(length), room, clip);
}

/** As many of the latest as fit whole. */
function latestThatFit(items: string[], room: number): string[] {
	let left = room;
	const fits = (item: string) => {
		const tokens = estimateTokens(item) + 2;
		if (tokens <= left) left -= tokens;
		else return false;
		return true;
	};
	return items.toReversed().filter(fits).reverse();
}

function preserved(messages: readonly Message[]): NonNullable<UserMessage['kept']> {
	const words = messages.flatMap(message =>
		message.role !== 'user' ? [] : (message.kept?.words ?? (message.automatic ? [] : message.text)),
	);
	const files = messages.flatMap(
		message => (message.role === 'user' ? message.kept?.files : message.role === 'tool' && message.changed) || [],
	);
	return {words, files: [...new Set(files)]};
}

/** Notes that are empty or cut off would drop what was found without a word, so they never stand alone. */
async function writeNotes(earlier: readonly Message[], text: string, maxOutput: number, summarize: Summarize) {
	const input = {system: summarizerRole, messages: [{role: 'user' as const, text}], tools: []};
	let {message, cutOff} = await summarize({...input, maxOutput});
	// Reasoning counts against the cap, and may have used all of it.
	if (cutOff || !message.text.trim()) ({message, cutOff} = await summarize(input));
	const notes = message.text.trim();
	if (notes && !cutOff) return {notes: fitTokens(notes, maxOutput * 1.5, clip)};
	const start = fitTokens(notes, maxOutput / 2, clip);
	return {
		notes: `${start}\n\n${narrate(earlier, maxOutput * 1.5 - estimateTokens(start))}`.trim(),
		problem: `the model's summary was ${notes ? 'cut off' : 'empty'}, twice`,
	};
}

/** A shorter conversation, of about two thirds of `room` tokens at most unless the latest prompt alone is longer. */
export async function compact(
	messages: readonly Message[],
	room: number,
	summarize: Summarize,
	focus = '',
): Promise<Compacted> {
	const split = startOfLatestStep(messages);
	const [earlier, step] = [messages.slice(0, split), shrink(messages.slice(split), room * 0.4)];
	if (earlier.length === 0) return {messages: step};
	const spare = Math.max(0, room - tokensOf(step));
	const all = preserved(earlier);
	const kept = {words: latestThatFit(all.words, spare * 0.45), files: latestThatFit(all.files, spare * 0.15)};
	const maxOutput = Math.floor(Math.min(spare * 0.2, maxSummaryTokens));
	const needsSummary =
		maxOutput >= 50 && earlier.some(message => message.role !== 'user' || message.kept || message.context);
	const text = `${narrate(earlier, room * 0.8)}\n\nWrite the notes now. ${focus}`.trim();
	const {notes, problem} = needsSummary ? await writeNotes(earlier, text, maxOutput, summarize) : {notes: ''};
	const omitted = (name: 'words' | 'files') => (kept[name].length < all[name].length ? ' (not all fit)' : '');
	const sections = [
		'The conversation so far was shortened to fit.',
		notes && `Notes on it:\n${notes}`,
		all.files.length > 0 && `Files changed${omitted('files')}: ${kept.files.join(', ')}`,
		all.words.length > 0 && `What the user said, in order${omitted('words')}:\n${kept.words.join('\n---\n')}`,
	];
	const summary: Message = {role: 'user', text: sections.filter(Boolean).join('\n\n'), automatic: true, kept};
	return {messages: [summary, ...step], problem};
}
