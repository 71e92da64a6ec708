import type {ChildProcess} from 'node:child_process';

/** What must not outlive this process: a session of processes, a folder if it is empty, or a whole folder. */
export type CleanupTask = {session: number} | {emptyFolders: string[]} | {tree: string};

const pending = new Set<CleanupTask>();
const options = {cwd: '/', env: {PATH: '/usr/bin:/bin:/run/current-system/sw/bin', newline: '\n'}};
let watcher: ChildProcess | undefined;

const quoted = (text: string) => `'${text.replaceAll("'", `'\\''`).replaceAll('\n', `'"$newline"'`)}'`;

/** One line of shell. Processes go first, since they could still be using the folders. */
function plan(): string {
	const all = [...pending];
	const sessions = all.flatMap(each => ('session' in each ? each.session : []));
	const send = (signal: string) => sessions.map(id => `kill -s ${signal} -- -${id}; pkill -${signal} -s ${id}`);
	return [
		...(sessions.length > 0 ? [...send('TERM'), 'sleep 0.2', ...send('KILL')] : []),
		...all.flatMap(each => ('emptyFolders' in each ? `rmdir ${each.emptyFolders.map(quoted).join(' ')}` : [])),
		...all.flatMap(each => ('tree' in each ? `rm -rf ${quoted(each.tree)}` : [])),
	].join('; ');
}

/** Starts a small shell that carries out the latest plan when its input closes, as it does even after `kill -9`. */
export function watchForDeath(): ChildProcess {
	if (watcher) return watcher;
	const {spawn, spawnSync} = process.getBuiltinModule('node:child_process');
	const script = 'while read -r line; do plan=$line; done; eval "$plan"';
	watcher = spawn('/bin/sh', ['-c', script], {...options, detached: true, stdio: ['pipe', 'ignore', 'ignore']});
	watcher.on('error', () => {}).unref();
	watcher.stdin?.on('error', () => {});
	process.on('exit', () => {
		if (pending.size > 0) spawnSync('/bin/sh', ['-c', plan()], {...options, stdio: 'ignore'});
		watcher?.kill('SIGKILL');
	});
	return watcher;
}

/** Clears `remains` away however this process ends, unless the returned function is called first. */
export function clearAtExit(remains: CleanupTask): () => void {
	const update = () => watchForDeath().stdin?.write(`${plan()}\n`);
	pending.add(remains);
	update();
	return () => {
		pending.delete(remains);
		update();
	};
}
