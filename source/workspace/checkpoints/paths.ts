import {lstatSync, readdirSync, type Stats} from 'node:fs';
import {codeOf, unlessMissing} from '../../protocol/errors.ts';
import {labelOf} from '../location.ts';

/** An absolute path with one character for each byte, so that a name which is not UTF-8 survives. */
export type RawPath = string;

export const rawPathOf = (file: string): RawPath => Buffer.from(file).toString('latin1');

export const textOf = (raw: RawPath): string => Buffer.from(raw, 'latin1').toString();

export const labelFor = (project: string, raw: RawPath): string => labelOf(project, textOf(raw));

/** The form that `node:fs` takes. */
export const onDisk = (raw: RawPath): string | Buffer => (/[\x80-\xff]/.test(raw) ? Buffer.from(raw, 'latin1') : raw);

export const statsOf = (raw: RawPath): Stats | undefined =>
	unlessMissing(() => lstatSync(onDisk(raw), {throwIfNoEntry: false}));

export const namesIn = (raw: RawPath): string[] => unlessMissing(() => readdirSync(onDisk(raw), 'latin1')) ?? [];

/** Runs a file operation, giving `undefined` when this user may not do it. */
export function unlessDenied<T>(operation: () => T): T | undefined {
	try {
		return operation();
	} catch (error) {
		if (['EACCES', 'EPERM', 'EBUSY', 'ENAMETOOLONG'].includes(codeOf(error) ?? '')) return undefined;
		throw error;
	}
}
