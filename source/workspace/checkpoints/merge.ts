import {diff3Merge} from 'node-diff3';
import {encodingOf} from '../encoding.ts';
import {splitLines} from '../rewrite.ts';
import {parseTextFile, withUnits} from '../textFile.ts';

const mergeLimit = 4 * 2 ** 20;

/** Applies to `current` the change from `base` to `target`, line by line and decoding nothing. `undefined` is a conflict. */
export function mergeBytes(current: Buffer, base: Buffer, target: Buffer): Buffer | undefined {
	const encoding = encodingOf(current);
	const isAlike = (bytes: Buffer) => bytes.length <= mergeLimit && encodingOf(bytes)?.name === encoding?.name;
	if (!encoding || ![current, base, target].every(isAlike)) return undefined;
	const parse = (bytes: Buffer) => parseTextFile(bytes, '');
	const [ours, old, theirs] = [parse(current), parse(base), parse(target)];
	const linesOf = ({units, lineBreak}: typeof ours) => splitLines(units, lineBreak);
	const regions = diff3Merge(linesOf(ours), linesOf(old), linesOf(theirs), {excludeFalseConflicts: true});
	if (regions.some(region => region.conflict)) return undefined;
	// The BOM goes with whichever side changed it.
	return withUnits(ours.encoding === old.encoding ? theirs : ours, regions.flatMap(region => region.ok).join(''));
}
