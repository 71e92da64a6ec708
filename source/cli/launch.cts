// The `inkling` command. It loads the bundle's chunks with V8's compiled code from earlier runs.
const fs: typeof import('node:fs') = require('node:fs');
const path: typeof import('node:path') = require('node:path');
const {Script}: typeof import('node:vm') = require('node:vm');

/** Set by the build. V8 checks only the length of a cache's source, so each build has caches of its own. */
declare const BUILD_ID: string;

const {XDG_CACHE_HOME: base = '', HOME: home} = process.env;
const cacheHome = path.isAbsolute(base) ? base : path.join(home || require('node:os').homedir(), '.cache');
const cacheRoot = path.join(cacheHome, 'inkling', 'code');
const cacheFolder = path.join(cacheRoot, `${BUILD_ID}-${process.version}-${process.arch}`);

const longRunSeconds = 5;

const chunks = new Map<string, {exports: unknown}>();
const scripts: Array<{script: InstanceType<typeof Script>; cacheFile: string; cachedBytes: number}> = [];

/** The cache only saves time, so a home folder that is missing, full or read-only is no error. */
function ifPossible<T>(operation: () => T): T | undefined {
	try {
		return operation();
	} catch {
		return undefined;
	}
}

function load(specifier: string): unknown {
	if (!specifier.startsWith('./')) return require(specifier);
	const loaded = chunks.get(specifier);
	if (loaded) return loaded.exports;
	const chunk = {exports: {}};
	chunks.set(specifier, chunk);
	const filename = path.join(__dirname, 'chunks', specifier);
	const cacheFile = path.join(cacheFolder, specifier);
	const cachedData = ifPossible(() => fs.readFileSync(cacheFile));
	const script = new Script(fs.readFileSync(filename, 'utf8'), {filename, cachedData});
	scripts.push({script, cacheFile, cachedBytes: script.cachedDataRejected ? 0 : (cachedData?.length ?? 0)});
	script.runInThisContext()(chunk, load, {url: require('node:url').pathToFileURL(__filename).href});
	return chunk.exports;
}

function saveCaches(): void {
	// A long run can afford to see whether it compiled much that the cache lacks.
	const due = scripts.filter(({cachedBytes}) => cachedBytes === 0 || process.uptime() > longRunSeconds);
	if (due.length === 0) return;
	if (fs.mkdirSync(cacheFolder, {recursive: true, mode: 0o700})) {
		const others = fs.readdirSync(cacheRoot).filter(name => !name.startsWith(BUILD_ID));
		for (const name of others) fs.rmSync(path.join(cacheRoot, name), {recursive: true});
	}
	for (const {script, cacheFile: file, cachedBytes} of due) {
		const compiled = script.createCachedData();
		if (compiled.length < cachedBytes * 1.02) continue;
		const temporary = `${file}.${process.pid}`;
		try {
			fs.writeFileSync(temporary, compiled, {flush: true});
			fs.renameSync(temporary, file);
		} finally {
			fs.rmSync(temporary, {force: true});
		}
	}
}

// Saved on the way out, when the cache also holds every function that the run needed.
process.on('exit', exitCode => exitCode !== 2 && ifPossible(saveCaches));
load('./main.js');
