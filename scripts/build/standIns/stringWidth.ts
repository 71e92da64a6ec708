import {narrowWidth} from '../../../source/ui/narrow.ts';

/** Loads the real one only for text that needs it. */
export default (text: string): number => narrowWidth(text) ?? require('string-width').default(text);
