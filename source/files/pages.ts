import {open} from 'node:fs/promises';
import {head} from '../base/text.ts';
import type {Location} from './location.ts';
import {lineBreakOf, textEncodingOf} from './textFile.ts';

export type Page = {
	text: string;
	first: number;
	/** The last line shown in full. */
	last: number;
	reachesEnd: boolean;
	/** The page is the start of one line that is longer than a page. */
	cutLine: boolean;
};

const chunkSize = 256 * 1024;

async function* decodedChunks({real, label}: Location, size: number): AsyncGenerator<string> {
	const handle = await open(real);
	try {
		const buffer = Buffer.allocUnsafe(Math.min(chunkSize, size || chunkSize));
		let decoder: InstanceType<typeof TextDecoder> | undefined;
		for (let total = 0; size === 0 || total < size; ) {
			const {bytesRead} = await handle.read(buffer);
			if (bytesRead === 0) break;
			total += bytesRead;
			const bytes = buffer.subarray(0, bytesRead);
			decoder ??= new TextDecoder(textEncodingOf(bytes, label).name);
			yield decoder.decode(bytes, {stream: true});
		}
		yield decoder?.decode() ?? '';
	} finally {
		await handle.close();
	}
}

type PageRequest = {size: number; first: number; lines: number; characters: number; signal: AbortSignal};

/** Reads whole lines from line `first`, holding no more than a chunk and a page in memory. */
export async function readPage(
	location: Location,
	{size, first, lines, characters, signal}: PageRequest,
): Promise<Page> {
	let lineBreak: string | undefined;
	let skipped = 0;
	let endsInBreak = true;
	let text = '';
	for await (const chunk of decodedChunks(location, size)) {
		signal.throwIfAborted();
		lineBreak ??= lineBreakOf(chunk);
		if (chunk) endsInBreak = chunk.endsWith(lineBreak);
		let start = 0;
		while (skipped < first - 1 && start < chunk.length) {
			const end = chunk.indexOf(lineBreak, start);
			if (end !== -1) skipped++;
			start = end === -1 ? chunk.length : end + 1;
		}
		text += chunk.slice(start);
		if (text.length > 2 * characters + 1) break;
	}
	if (!text && first > 1) {
		throw new Error(`${location.label} ends at line ${skipped + (endsInBreak ? 0 : 1)}, before offset ${first}.`);
	}
	text = text.replaceAll(lineBreak === '\r' ? '\r' : '\r\n', '\n');
	let [end, taken] = [0, 0];
	while (end < text.length && taken < lines) {
		const next = text.indexOf('\n', end) + 1 || text.length;
		if (next > characters) break;
		[end, taken] = [next, taken + 1];
	}
	const cutLine = taken === 0 && text.length > 0;
	const shown = cutLine ? head(text, characters) : text.slice(0, end);
	return {text: shown, first, last: first + taken - 1, reachesEnd: end === text.length, cutLine};
}
