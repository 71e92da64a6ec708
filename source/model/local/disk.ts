import {statfsSync} from 'node:fs';
import {megabytes} from '../../protocol/text.ts';

export function requireSpace(folder: string, bytes: number): void {
	const {bavail, bsize} = statfsSync(folder);
	if (bavail * bsize >= bytes) return;
	throw new Error(
		`The download needs ${megabytes(bytes)} in ${folder}, where ${megabytes(bavail * bsize)} are free; make room, or point XDG_DATA_HOME at another disk.`,
	);
}
