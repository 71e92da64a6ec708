import {narrowWidth} from '../../../source/ui/narrow.ts';

// 15 ms of the first request: OpenAI's client touches this, and the first touch makes Node load all of its `fetch`.
export {Headers} from 'headers-polyfill';

let segmenter: Intl.Segmenter | undefined;

/** 9 ms of the chat's start: Ink's modules make segmenters as they load, and the first one loads Unicode's tables. */
class LazySegmenter {
	segment(input: string): Pick<Intl.Segments, 'containing'> & Iterable<Intl.SegmentData> {
		if (narrowWidth(input) === undefined) {
			segmenter ??= new globalThis.Intl.Segmenter();
			return segmenter.segment(input);
		}
		const segments = Array.from(input, (segment, index) => ({segment, index, input}));
		return Object.assign(segments, {containing: (index = 0) => segments[index]});
	}
}

export {LazySegmenter as 'Intl.Segmenter'};
