import path from 'node:path';

/** Whether `target` is `folder` or lies under it. Both are absolute, and compared by component. */
export function isWithin(folder: string, target: string): boolean {
	const relative = path.relative(folder, target);
	return relative !== '..' && !relative.startsWith(`..${path.sep}`) && !path.isAbsolute(relative);
}

export function withSlashes(file: string): string {
	return file.split(path.sep).join('/');
}
