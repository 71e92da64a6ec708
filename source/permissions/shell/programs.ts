/** What a program may be given while it still cannot write or run anything. Any other flag makes it an ordinary command. */
export type Options = {
	/** Letters, as for `getopt`: `n:` takes a value. `#` allows a count such as `-20`. */
	short?: string;
	/** Whole names, never abbreviated. `name=` takes a value, which may be the next word; others only after `=`. */
	long?: string;
	/** Files that it shows, unless said otherwise: paths whose `names` alone it shows, mere `text`, or `none` at all. */
	operands?: 'names' | 'text' | 'none';
	/** The first operand is a pattern or script, which must look like this, unless `-e` gave it. */
	script?: RegExp;
};

const anything = /^/;
const address = String.raw`(\d+|\$|/([^/\\[\n]|\\[^\n]|\[[^\]/\\[\n]+\])*/)`;
const printing = String.raw` *(${address}(,(${address}|\+\d+))?)? *[pq=]`;
const printScript = new RegExp(`^${printing}(;${printing})*;?$`);
/** A filter can load files, and read the environment. */
const plainFilter = /^(?!.*(\b(import|include|modulemeta|ENV)\b|(?<![.\w])env\b))/s;

const matching =
	'ignore-case invert-match word-regexp fixed-strings line-number count files-with-matches files-without-match ' +
	'only-matching quiet text null color regexp= max-count= context= after-context= before-context=';
const ends: Options = {short: '#qvn:c:', long: 'lines= bytes= quiet'};
const grep: Options = {
	short: '#EFGPiwxvcLloqsbHhnrRaIzZe:m:A:B:C:',
	long: `${matching} extended-regexp perl-regexp recursive with-filename no-filename no-messages include= exclude= exclude-dir= binary-files=`,
	script: anything,
};

const changes =
	'stat shortstat numstat summary name-only name-status patch no-patch raw color no-color word-diff color-words unified ' +
	'diff-filter find-renames no-renames ignore-all-space ignore-space-change no-ext-diff no-textconv check exit-code quiet';
const history: Options = {
	short: '#U#pswiMn:S:G:L:',
	long:
		`${changes} oneline graph decorate no-decorate all branches tags remotes format pretty abbrev-commit date follow ` +
		'reverse merges no-merges first-parent left-right count max-count= skip= since= until= after= before= author= grep=',
};

export const readOnlyPrograms: Record<string, Options> = {
	pwd: {short: 'LP', operands: 'none'},
	whoami: {operands: 'none'},
	uname: {short: 'amnrsvpo', operands: 'none'},
	id: {short: 'ugGn', operands: 'none'},
	date: {short: 'uR', operands: 'none'},
	sleep: {operands: 'text'},
	nproc: {operands: 'none'},
	which: {short: 'a', operands: 'text'},
	basename: {short: 'as:', operands: 'text'},
	dirname: {operands: 'text'},
	seq: {short: 'ws:', operands: 'text'},
	tr: {short: 'cdst', operands: 'text'},
	ls: {
		short: '1aAbBcCdFfGghiklmnopqrRsStuUvxX',
		long: 'all almost-all color human-readable recursive reverse classify directory group-directories-first full-time sort= time-style=',
		operands: 'names',
	},
	tree: {short: 'adfFhipsCL:I:P:', long: 'dirsfirst noreport gitignore prune', operands: 'names'},
	du: {short: 'achkmsxd:', long: 'max-depth= summarize human-readable apparent-size exclude=', operands: 'names'},
	stat: {short: 'Lftc:', long: 'format= printf=', operands: 'names'},
	realpath: {short: 'ems', operands: 'names'},
	readlink: {short: 'efmn', operands: 'names'},
	file: {short: 'biL', long: 'brief mime mime-type mime-encoding'},
	cat: {short: 'AbeEnstTuv', long: 'number show-all'},
	head: ends,
	tail: ends,
	tac: {},
	nl: {short: 'b:n:s:v:w:'},
	wc: {short: 'clmwL', long: 'lines words bytes chars'},
	cut: {short: 'sb:c:d:f:', long: 'complement delimiter= fields='},
	sort: {short: 'bdfghnrsuVzk:t:', long: 'reverse unique numeric-sort key='},
	uniq: {short: 'cdiu', long: 'count'},
	comm: {short: '#'},
	cmp: {short: 'bls'},
	diff: {short: 'abBiNqrsuwyU:', long: 'brief recursive unified color strip-trailing-cr'},
	od: {short: 'abcdxvA:j:N:t:'},
	md5sum: {},
	sha1sum: {},
	sha256sum: {},
	sed: {short: 'nErse:', long: 'quiet', script: printScript},
	jq: {short: 'acejMnrRsS', long: 'raw-output compact-output sort-keys slurp', script: plainFilter},
	grep,
	egrep: grep,
	fgrep: grep,
	rg: {
		short: 'FPUSiswxvclonNqHIaLup0e:g:t:T:m:A:B:C:M:d:',
		long:
			`${matching} files hidden no-ignore follow smart-case case-sensitive multiline pcre2 heading no-heading column ` +
			'with-filename no-filename no-line-number no-messages count-matches json vimgrep stats trim glob= type= type-not= ' +
			'max-depth= max-columns= sort= color=',
		script: anything,
	},
	'git status': {short: 'sbzuno', long: 'short branch porcelain untracked-files ignored', operands: 'names'},
	'git diff': {short: 'U#pswbzMR', long: `${changes} cached staged merge-base relative`},
	'git log': history,
	'git show': history,
	'git rev-list': history,
	'git shortlog': {short: 'sne', long: 'all no-merges since='},
	'git blame': {short: 'eMCswlL:', long: 'porcelain line-porcelain date='},
	'git grep': {short: 'EFPiwvcLloqhHnIe:A:B:C:', long: `${matching} cached name-only`, script: anything},
	'git ls-files': {short: 'cdmosz', long: 'cached modified others deleted stage exclude-standard', operands: 'names'},
	'git ls-tree': {short: 'dlrt', long: 'name-only', operands: 'names'},
	'git check-ignore': {short: 'v', operands: 'names'},
	'git rev-parse': {
		short: 'q',
		long: 'abbrev-ref short verify show-toplevel git-dir is-inside-work-tree',
		operands: 'text',
	},
	'git merge-base': {long: 'is-ancestor', operands: 'text'},
	'git describe': {long: 'tags always long abbrev', operands: 'text'},
	'git branch': {
		short: 'arv',
		long: 'all remotes verbose list show-current no-color merged no-merged contains= sort=',
		operands: 'none',
	},
	'git tag': {short: 'ln#', long: 'list sort=', operands: 'none'},
	'git remote': {short: 'v', long: 'verbose', operands: 'none'},
	'git stash list': {long: 'oneline date', operands: 'none'},
	'git worktree list': {long: 'porcelain', operands: 'none'},
};

/** The words of a `find` expression that only test or print: alone, and with one value. */
export const findWords = {
	alone: /^([()!]|-(not|a|and|o|or|print|print0|prune|empty|ls|quit|true|false|readable|executable|xdev))$/,
	withValue:
		/^-(i?name|i?path|i?wholename|i?regex|regextype|type|(max|min)depth|size|[acm](time|min)|perm|user|printf)$/,
};
