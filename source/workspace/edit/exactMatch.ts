import type {TextFile} from '../textFile.ts';

/** A range of a file's units. */
export type Span = {start: number; end: number};

/** The file's units as the model would quote them, and the way back to the real ones. */
function viewOf(file: TextFile): {view: string; unitAt(index: number): number | undefined} {
	if (file.lineBreak === '\r') return {view: file.units.replaceAll('\r', '\n'), unitAt: index => index};
	const {encode, decode} = file.encoding;
	const changes: Array<{start: number; end: number; shift: number}> = [];
	let shift = 0;
	const view = file.units.replace(file.legacy ? /\r\n|[\x80-\xff]+/g : /\r\n/g, (found, offset: number) => {
		const shown = found === '\r\n' ? '\n' : encode(decode(found));
		if (shown === found) return found;
		const start = offset - shift;
		shift += found.length - shown.length;
		changes.push({start, end: start + shown.length, shift});
		return shown;
	});
	const unitAt = (index: number) => {
		let [low, high] = [0, changes.length];
		while (low < high) {
			const middle = (low + high) >> 1;
			if ((changes[middle]?.start ?? 0) < index) low = middle + 1;
			else high = middle;
		}
		const last = changes[low - 1];
		// The middle of a run of unreadable bytes has no known place.
		return last && index < last.end ? undefined : index + (last?.shift ?? 0);
	};
	return {view, unitAt};
}

/** Where `text`, with LF line ends, stands in the file, up to `most` places. */
export function exactMatches(
	file: TextFile,
	text: string,
	{overlapping, most}: {overlapping: boolean; most: number},
): Span[] {
	const {view, unitAt} = viewOf(file);
	const needle = file.encoding.encode(text);
	const spans: Span[] = [];
	for (
		let at = view.indexOf(needle);
		at !== -1 && spans.length < most;
		at = view.indexOf(needle, at + (overlapping ? 1 : needle.length))
	) {
		const [start, end] = [unitAt(at), unitAt(at + needle.length)];
		if (start !== undefined && end !== undefined) spans.push({start, end});
	}
	return spans;
}
