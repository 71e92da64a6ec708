import {findWords, type Options, readOnlyPrograms} from './programs.ts';

/** Which files a program opens under a folder that it is given. The lists hold wildcards for names. */
export type Recursion = {
	followsLinks: boolean;
	skipsHidden?: boolean;
	skipsIgnored?: boolean;
	/** If there are any, no other files are opened. */
	only: string[];
	notFiles: string[];
	notFolders: string[];
};

/** What a read-only command looks at. */
export type Reading = {
	paths: string[];
	namesOnly?: boolean;
	descent?: Recursion;
	/** For git, the folder that it starts in. */
	repository?: string;
};

type Arguments = {flags: Array<[name: string, value?: string]>; operands: string[]};

function parseArguments(args: string[], {short = '', long = ''}: Options): Arguments | undefined {
	const parsed: Arguments = {flags: [], operands: []};
	const names = long.split(' ');
	const rest = [...args];
	const takeValue = (name: string, attached?: string) => {
		const value = attached ?? rest.shift();
		parsed.flags.push([name, value]);
		// Where a version of the program takes no value here, this word would be a flag that nobody checked.
		return value !== undefined && (attached !== undefined || /^(e|regexp)$/.test(name) || !/^-\D/.test(value));
	};
	for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
		const [, name, attached] = /^--([^=]+)(?:=(.*))?$/s.exec(word) ?? [];
		if (word === '--') parsed.operands.push(...rest.splice(0));
		else if (!/^-./s.test(word)) parsed.operands.push(word);
		else if (name && names.includes(`${name}=`)) {
			if (!takeValue(name, attached)) return undefined;
		} else if (name && names.includes(name)) parsed.flags.push([name]);
		else {
			for (const [index, letter] of word.slice(1).split('').entries()) {
				if (!/[a-z\d]/i.test(letter) || !(short.includes(letter) || (/\d/.test(letter) && short.includes('#'))))
					return undefined;
				if (short.includes(`${letter}:`)) {
					if (takeValue(letter, word.slice(index + 2) || undefined)) break;
					return undefined;
				}
				parsed.flags.push([letter]);
			}
		}
	}
	return parsed;
}

const valuesOf = ({flags}: Arguments, ...names: string[]) =>
	flags.flatMap(([name, value = '']) => (names.includes(name) ? value : []));

function descentOf(program: string, args: Arguments): Recursion | undefined {
	const has = (...names: string[]) => valuesOf(args, ...names).length > 0;
	const everything = {followsLinks: false, only: [], notFiles: [], notFolders: []};
	if (program === 'diff') return {...everything, followsLinks: true};
	if (program === 'git grep') return {...everything, skipsIgnored: true, notFolders: ['.git']};
	if (program === 'rg') {
		const globs = valuesOf(args, 'g', 'glob');
		const only = globs.filter(glob => !glob.startsWith('!'));
		// A later glob overrides an earlier one, so exclusions count only after the last inclusion.
		const not = globs.slice(globs.findLastIndex(glob => only.includes(glob)) + 1).map(glob => glob.slice(1));
		const wantsShellFiles = valuesOf(args, 't', 'type').some(type => /^(sh|all)$/.test(type));
		return {
			followsLinks: has('L', 'follow'),
			skipsHidden: !has('hidden', 'u') && !wantsShellFiles,
			skipsIgnored: !has('no-ignore', 'u'),
			only: only.map(glob => (/[{[].*\//.test(glob) ? '*' : glob.replace(/^.*\/(?=.)/, ''))),
			notFiles: not,
			notFolders: not,
		};
	}
	if (!program.endsWith('grep') || !has('r', 'R', 'recursive')) return undefined;
	// With both kinds of filter their order matters, so neither is relied on.
	const filters = has('include') && has('exclude') ? undefined : args;
	return {
		followsLinks: has('R'),
		only: filters ? valuesOf(filters, 'include') : [],
		notFiles: filters ? valuesOf(filters, 'exclude') : [],
		notFolders: valuesOf(args, 'exclude-dir'),
	};
}

function readingByTable(program: string, words: string[]): Reading | undefined {
	const usage = Object.hasOwn(readOnlyPrograms, program) ? readOnlyPrograms[program] : undefined;
	const args = usage && parseArguments(words, usage);
	if (!args) return undefined;
	const paths = [...args.operands];
	const listsFiles = valuesOf(args, 'files').length > 0;
	if (usage.script && !listsFiles) {
		const given = valuesOf(args, 'e', 'regexp');
		// Outside GNU, flags end at the first operand, which would then be the script.
		if (program === 'sed' && given.length > 0 && paths.some(file => words.indexOf(file) < words.length - paths.length))
			return undefined;
		const scripts = given.length > 0 ? given : paths.splice(0, 1);
		if (!scripts.every(script => usage.script?.test(script))) return undefined;
	}
	if (usage.operands === 'text') return {paths: []};
	if (paths.some(file => /^-./.test(file))) return undefined;
	if (usage.operands === 'none')
		return paths.length === 0 || valuesOf(args, 'list', 'l')[0] === '' ? {paths: []} : undefined;
	// Whatever follows its input is the file that `uniq` writes.
	if (program === 'uniq' && paths.length > 0 && words.indexOf(paths[0] ?? '') < words.length - 1) return undefined;
	const namesOnly = usage.operands === 'names' || listsFiles;
	const descent = namesOnly ? undefined : descentOf(program, args);
	// `git log -L 1,5:file` shows that file.
	if (program.startsWith('git')) paths.push(...valuesOf(args, 'L').filter(value => value.includes(':')));
	return {paths: paths.length === 0 && (namesOnly || descent) ? ['.'] : paths, namesOnly, descent};
}

function readingOfGit(args: string[]): Reading | undefined {
	const words = args.slice(args[0] === '--no-pager' ? 1 : 0);
	const [, repository = '.'] = words[0] === '-C' ? words.splice(0, 2) : [];
	if (words[0] === '--no-pager') words.shift();
	// These formats start a program to check signatures.
	if (words.some(word => /%[-+ ]?G|signature/.test(word) && word.startsWith('-'))) return undefined;
	const name = words.splice(0, /^(stash|worktree)$/.test(words[0] ?? '') ? 2 : 1);
	const reading = readingByTable(`git ${name.join(' ')}`, words);
	// In `HEAD:file` and `:0:file`, the path is what follows the last colon.
	const paths = reading?.paths.flatMap(file => [...new Set([file, file.replace(/^.*:/s, '') || '.'])]);
	return paths && {...reading, paths, repository};
}

function readingOfFind(args: string[]): Reading | undefined {
	const end = args.findIndex(word => /^[-(!]/.test(word));
	const paths = end === -1 ? args : args.slice(0, end);
	for (let index = paths.length; index < args.length; index++) {
		const word = args[index] ?? '';
		if (findWords.withValue.test(word)) index++;
		else if (!findWords.alone.test(word)) return undefined;
	}
	return {paths: paths.length > 0 ? paths : ['.'], namesOnly: true};
}

/** What a command looks at, or `undefined` unless it is certain that it cannot write or run anything. */
export function readingOf([program = '', ...args]: string[]): Reading | undefined {
	switch (program) {
		case ':':
		case 'true':
		case 'false':
		case 'echo':
			return {paths: []};
		case 'printf':
			// `-v` and `%n` set variables.
			return /^-|%(?![-\d.]*[sdb])/.test(args[0]?.replaceAll('%%', '') ?? '') ? undefined : {paths: []};
		case 'cd':
			return args.length === 1 && /^[^-]/.test(args[0] ?? '') ? {paths: args, namesOnly: true} : undefined;
		case '[':
		case 'test': {
			const [test = '', ...paths] = args.slice(args[0] === '!' ? 1 : 0, program === '[' ? -1 : undefined);
			return /^-[defLrswx]$/.test(test) && paths.length === 1 ? {paths, namesOnly: true} : undefined;
		}
		case 'command':
			return args[0] === '-v' ? readingByTable('which', args.slice(1)) : undefined;
		case 'git':
			return readingOfGit(args);
		case 'find':
			return readingOfFind(args);
		default:
			return program.includes(' ') ? undefined : readingByTable(program, args);
	}
}
