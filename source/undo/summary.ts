// From a plan's paths to a report's labels.
import path from 'node:path';
import {fromRawPath, type RawPath, rawPathLabel} from './disk.ts';
import {type Change, type Entry, type GitPart, involvesFile, isFolder} from './entry.ts';
import type {GitPlan, GitReason} from './git/plan.ts';
import type {JournalRecord} from './journal.ts';
import type {Plan} from './plan.ts';
import {type Direction, emptyReport, type UndoReport} from './report.ts';

type Planned = {
	project: string;
	direction: Direction;
	/** Of the turns. */
	records: JournalRecord[];
	/** What is being taken back. */
	changes: Change[];
	files: Plan;
	git: GitPlan;
};

const gitWords: Array<[RegExp, string]> = [
	[/^refs\/heads\/(.+)/, 'git branch $1'],
	[/^refs\/tags\/(.+)/, 'git tag $1'],
	[/^(logs\/)?refs\/stash$/, "git's stash"],
	[/^logs\/refs\/remotes\/(.+)/, 'git branch $1'],
	[/^reftable\/.+/, "git's refs"],
	[/^(HEAD|index|config|worktrees)$/, "git's $1"],
];

function gitLabel(project: string, {top, name}: Pick<GitPart, 'top' | 'name'>): string {
	const [pattern, words] = gitWords.find(([pattern]) => pattern.test(name)) ?? [/.+/, "git's merge or rebase state"];
	const place = rawPathLabel(project, top);
	return fromRawPath(name).replace(pattern, words) + (place === '.' ? '' : ` in ${place}`);
}

const isAbsent = (entry: Entry) => entry.kind === 'none';

const distinct = (labels: string[]) => [...new Set(labels)];

export function summarize({project, direction, records, changes, files, git}: Planned): UndoReport {
	const isUndo = direction === 'undo';
	const folders = new Set(
		changes.flatMap(({path, before, after}) => (isFolder(before) || isFolder(after) ? path : [])),
	);
	const label = (file: RawPath, asFolder = folders.has(file)) => rawPathLabel(project, file) + (asFolder ? '/' : '');
	const labelOf = ({path, before, after, git}: Change) =>
		git ? gitLabel(project, git) : label(path, isFolder(isAbsent(after) ? before : after));
	const withReasons = (found: Iterable<[RawPath, string]>, inGit: GitReason[]) => [
		...[...found].map(([file, reason]) => ({file: label(file), reason})),
		...[...new Map(inGit.map(part => [gitLabel(project, part), part.reason]))].map(([file, reason]) => ({
			file,
			reason,
		})),
	];

	const parents = new Set(files.changes.map(change => path.dirname(change.path)));
	// A folder goes without saying when its files are listed.
	const worthListing = files.changes.filter(
		({path, before, after}) => !(parents.has(path) && [before, after].some(isAbsent)),
	);
	const listed = worthListing.filter(change => !change.generated);
	const isMerged = (change: Change) => !isAbsent(change.after) && files.merged.has(change.path);
	const isRemoved = ({after, git}: Change) => isAbsent(after) && (!git || /^refs\/(heads|tags)\//.test(git.name));
	const labels = (matches: (change: Change) => boolean) =>
		distinct([...listed, ...git.changes].filter(matches).map(labelOf));

	const doubted = new Set(changes.flatMap(change => (change.author ? change.path : [])));
	const disputed = new Set(changes.flatMap(change => (change.author === 'disputed' ? change.path : [])));
	const unattributed = [...worthListing, ...git.changes].filter(change => doubted.has(change.path));
	const noted = (key: 'unwatched' | 'unseen' | 'ceded') => (isUndo ? records.flatMap(each => each[key] ?? []) : []);
	const ceded = noted('ceded').map((file): [RawPath, string] => [file, 'another Inkling counted it as its work']);
	const unwatched = [...noted('unseen'), ...noted('unwatched')].filter(file => !files.notCovered.has(file));
	const recovered = isUndo && records.some(record => record.recovered);
	return {
		...emptyReport(direction),
		turns: records.flatMap(record => record.turn ?? []),
		restored: labels(change => !isRemoved(change) && !isMerged(change)),
		removed: labels(isRemoved),
		merged: labels(isMerged),
		moved: files.moves.map(({from, to, entry}) => `${label(from, entry.isFolder)} to ${label(to, entry.isFolder)}`),
		generated: files.changes.filter(change => change.generated && involvesFile(change)).length,
		conflicts: withReasons(files.conflicts, git.conflicts),
		hasGitConflict: git.conflicts.length > 0,
		notCovered: withReasons(new Map([...ceded, ...files.notCovered]), git.notCovered),
		unwatched: distinct(unwatched.map(file => label(file, true))),
		unattributed: distinct(unattributed.map(labelOf)),
		isDisputed: recovered || unattributed.some(change => disputed.has(change.path)),
		recovered,
		background: isUndo && records.some(record => record.background),
	};
}
