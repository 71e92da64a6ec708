/** One staged path. `content` is its mode, object and the flags that git keeps for it, such as a conflict's stage. */
export type Staged = {path: string; object: string; isSubmodule: boolean; content: string; mtimeMs: number};

const headerSize = 12;
const mtimeOffset = 8;
const modeOffset = 24;
const statSize = 40;
const extendedFlag = 0x4000;
const submoduleMode = 0o160000;

/** Reads the entries of git's index, versions 2 to 4. It throws if the bytes are anything else. */
export function* stagedIn(index: Buffer, hashSize: number): Generator<Staged> {
	const version = index.readUInt32BE(4);
	if (index.toString('latin1', 0, 4) !== 'DIRC' || version < 2 || version > 4) throw new Error('Not an index.');
	let start = headerSize;
	let path = '';
	for (let left = index.readUInt32BE(8); left > 0; left--) {
		const mode = index.readUInt32BE(start + modeOffset);
		const mtimeMs = index.readUInt32BE(start + mtimeOffset) * 1000 + index.readUInt32BE(start + mtimeOffset + 4) / 1e6;
		let at = start + statSize + hashSize;
		const object = index.toString('hex', start + statSize, at);
		const flags = index.readUInt16BE(at);
		const moreFlags = flags & extendedFlag ? index.readUInt16BE(at + 2) : 0;
		at += flags & extendedFlag ? 4 : 2;
		// Version 4 gives how much to drop from the end of the path before, and then what to add.
		let dropped = version === 4 ? -1 : path.length;
		for (let byte = 0x80; version === 4 && byte & 0x80; ) {
			byte = index.readUInt8(at++);
			dropped = ((dropped + 1) << 7) | (byte & 0x7f);
		}
		const end = index.indexOf(0, at);
		if (end === -1) throw new Error('The index is cut short.');
		path = path.slice(0, path.length - dropped) + index.toString('latin1', at, end);
		start = version === 4 ? end + 1 : start + ((end - start + 8) & ~7);
		yield {
			path,
			object,
			mtimeMs,
			isSubmodule: mode === submoduleMode,
			content: `${mode} ${object} ${flags >> 12} ${moreFlags}`,
		};
	}
}
