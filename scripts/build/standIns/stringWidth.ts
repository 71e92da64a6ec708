import {narrowWidth} from '../../../source/ui/narrow.ts';

/** The real one compiles a pattern of every emoji as it loads, so it waits for text that needs it. */
export default (text: string): number => narrowWidth(text) ?? require('string-width').default(text);
