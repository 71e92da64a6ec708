// The `inkling` command. It loads the bundle's chunks with V8's compiled code from earlier runs.
const fs: typeof import('node:fs') = require('node:fs');
const path: typeof import('node:path') = require('node:path');
const {Script}: typeof import('node:vm') = require('node:vm');
const {crc32}: typeof import('node:zlib') = require('node:zlib');

/** Set by the build. V8 checks only the length of a cache's source, so each build has caches of its own. */
declare const BUILD_ID: string;
/** Set by the build: the file that holds every chunk, and where each is in it. */
declare const PACK: {file: string; chunks: Record<string, [offset: number, length: number]>};
/** Set by the build: the files in `dist/assets`. */
declare const ASSET_NAMES: string[];

const {XDG_CACHE_HOME: base = '', HOME: home} = process.env;
const cacheHome = path.isAbsolute(base) ? base : path.join(home || require('node:os').homedir(), '.cache');
const cacheRoot = path.join(cacheHome, 'inkling', 'code');
const cacheName = `${BUILD_ID}-${process.version}-${process.arch}`;
const cacheFolder = path.join(cacheRoot, cacheName);

const longRunSeconds = 5;
const checksumBytes = 4;

/** The cache only saves time, so a home folder that is missing, full or read-only is no error. */
function ifPossible<T>(operation: () => T): T | undefined {
	try {
		return operation();
	} catch {
		return undefined;
	}
}

type HeldFile = {file: string; descriptor: number};

/** A rebuild or an upgrade deletes this folder while Inkling runs, but a file that is open stays readable. */
function hold(...names: string[]): HeldFile {
	const file = path.join(__dirname, ...names);
	return {file, descriptor: fs.openSync(file, 'r')};
}

function isInPlace({file, descriptor}: HeldFile): boolean {
	const [held, current] = [fs.fstatSync(descriptor), ifPossible(() => fs.statSync(file))];
	return held.ino === current?.ino && held.dev === current.dev;
}

function readHeld({descriptor}: HeldFile, offset = 0, length = fs.fstatSync(descriptor).size): Buffer {
	const bytes = Buffer.allocUnsafe(length);
	return bytes.subarray(0, fs.readSync(descriptor, bytes, 0, length, offset));
}

const pack = hold(PACK.file);
const assets = ASSET_NAMES.map(name => hold('assets', name));
let assetCopies: string | undefined;

/** Some assets look for others beside them, so all are copied. Sandboxed commands cannot write to the cache. */
function copyAssets(): string {
	fs.mkdirSync(cacheFolder, {recursive: true, mode: 0o700});
	const folder = fs.mkdtempSync(path.join(cacheFolder, 'assets-'));
	process.on('exit', () => ifPossible(() => fs.rmSync(folder, {recursive: true})));
	for (const asset of assets) fs.writeFileSync(path.join(folder, path.basename(asset.file)), readHeld(asset));
	return folder;
}

/** Assets are loaded by path, so once this build's are gone from `dist` they are written out again. */
function assetPath(name: string): string {
	if (assets.every(isInPlace)) return path.join(__dirname, 'assets', name);
	// A newer build clears this one's cache, with the copies in it.
	if (!assetCopies || !fs.existsSync(path.join(assetCopies, name))) assetCopies = ifPossible(copyAssets);
	if (!assetCopies) throw new Error(`Inkling was replaced as it ran and cannot write to ${cacheRoot}; start it again.`);
	return path.join(assetCopies, name);
}

/** Covers the names too, so that a sound cache of another build or chunk does not pass. */
function checksumOf(specifier: string, compiled: Buffer): Buffer {
	const checksum = Buffer.alloc(checksumBytes);
	checksum.writeUInt32LE(crc32(compiled, crc32(cacheName + specifier)));
	return checksum;
}

/** V8 trusts the body of a cache, and crashes on a damaged one. */
function readCache(specifier: string): Buffer | undefined {
	const stored = ifPossible(() => fs.readFileSync(path.join(cacheFolder, specifier)));
	if (!stored || stored.length <= checksumBytes) return undefined;
	const compiled = stored.subarray(0, -checksumBytes);
	return checksumOf(specifier, compiled).equals(stored.subarray(-checksumBytes)) ? compiled : undefined;
}

function writeCache(specifier: string, compiled: Buffer): void {
	const file = path.join(cacheFolder, specifier);
	const temporary = `${file}.${process.pid}`;
	try {
		fs.writeFileSync(temporary, Buffer.concat([compiled, checksumOf(specifier, compiled)]));
		fs.renameSync(temporary, file);
	} finally {
		fs.rmSync(temporary, {force: true});
	}
}

const importMeta = {url: require('node:url').pathToFileURL(__filename).href, assetPath};
const chunks = new Map<string, {exports: unknown}>();
const scripts: Array<{specifier: string; script: InstanceType<typeof Script>; cachedBytes: number}> = [];

function load(specifier: string): unknown {
	const place = PACK.chunks[specifier];
	if (!place) return require(specifier);
	const loaded = chunks.get(specifier);
	if (loaded) return loaded.exports;
	const chunk = {exports: {}};
	chunks.set(specifier, chunk);
	const filename = path.join(pack.file, specifier);
	const cachedData = readCache(specifier);
	const script = new Script(readHeld(pack, ...place).toString(), {filename, cachedData});
	scripts.push({specifier, script, cachedBytes: script.cachedDataRejected ? 0 : (cachedData?.length ?? 0)});
	script.runInThisContext()(chunk, load, importMeta);
	return chunk.exports;
}

function saveCaches(): void {
	// A long run can afford to see whether it compiled much that the cache lacks.
	const due = scripts.filter(({cachedBytes}) => cachedBytes === 0 || process.uptime() > longRunSeconds);
	// A build that has been replaced must not clear the cache of the one that replaced it.
	if (due.length === 0 || !fs.existsSync(pack.file)) return;
	if (fs.mkdirSync(cacheFolder, {recursive: true, mode: 0o700})) {
		const others = fs.readdirSync(cacheRoot).filter(name => !name.startsWith(BUILD_ID));
		for (const name of others) fs.rmSync(path.join(cacheRoot, name), {recursive: true});
	}
	for (const {specifier, script, cachedBytes} of due) {
		const compiled = script.createCachedData();
		if (compiled.length >= cachedBytes * 1.02) writeCache(specifier, compiled);
	}
}

// Saved on the way out, when the cache also holds every function that the run needed.
process.on('exit', exitCode => exitCode !== 2 && ifPossible(saveCaches));
load('./main.js');
