// What compilers, interpreters and git need from folders that the sandbox otherwise keeps closed.
import {existsSync, readdirSync, readFileSync, readlinkSync, realpathSync} from 'node:fs';
import path from 'node:path';
import {unlessFailing} from '../../base/errors.ts';
import {isWithin} from '../../base/paths.ts';
import {resolvePath} from '../../files/location.ts';
import type {Environment} from '../../settings/settings.ts';

const under = (folder: string, names: string) => names.split(' ').map(name => path.join(folder, name));

/** Of a tool's folder that also holds credentials, only these parts are shown. */
const cargoParts = 'bin registry git env config config.toml';
const gradleParts = 'caches wrapper jdks';

const inHome = [
	...under('', '.nvm .fnm .volta .nodenv .bun/bin .bun/install .deno .npm/_cacache .npm/_npx .node-gyp .pnpm-store'),
	...under('', '.yarn .pyenv .virtualenvs .conda/envs .rye .pixi miniconda3 anaconda3 miniforge3 micromamba'),
	...under('', '.rustup go/pkg go/bin sdk .goenv .gvm .sdkman .jenv .jdks .ivy2/cache .sbt/boot .konan .asdf .proto'),
	...under('', '.rbenv .rvm .rubies .gem/ruby .gem/specs .dotnet .nuget/packages .ghcup .cabal/packages .cabal/store'),
	...under('', '.stack/programs .opam .mix .hex/packages .pub-cache/hosted .julia .swiftly .nix-profile Android/Sdk'),
	...under('.cargo', cargoParts),
	...under('.gradle', gradleParts),
	...under('.m2', 'repository wrapper toolchains.xml'),
	...under('.local', 'bin lib include pipx state/mise state/nix'),
	...under('Library', 'pnpm Python Java Android/sdk Developer'),
	// Skills bring scripts of their own.
	...under('', '.claude/skills .agents/skills'),
];
const inData = 'mise fnm pnpm uv/python uv/tools pipx virtualenvs pypoetry/venv pdm hatch gem mamba coursier';
const inCache =
	'pip uv pypoetry pre-commit node node-gyp pnpm yarn deno ms-playwright puppeteer Cypress coursier composer zig';
const inConfig = 'go/env mise/config.toml';

/** Read from the project's folder upwards, by Node, version managers and formatters. */
const inFoldersAbove =
	'node_modules .tool-versions .nvmrc .node-version .python-version .ruby-version .java-version .editorconfig';

/** Each holds a path, or a list of them. */
const pathVariables = [
	...['JAVA_HOME', 'GOROOT', 'GOMODCACHE', 'RUSTUP_HOME', 'NVM_DIR', 'FNM_DIR', 'VOLTA_HOME', 'PNPM_HOME'],
	...['COREPACK_HOME', 'PYENV_ROOT', 'VIRTUAL_ENV', 'CONDA_PREFIX', 'UV_PYTHON_INSTALL_DIR', 'RBENV_ROOT', 'GEM_HOME'],
	...['GEM_PATH', 'ASDF_DIR', 'ASDF_DATA_DIR', 'MISE_DATA_DIR', 'SDKMAN_DIR', 'DOTNET_ROOT', 'ANDROID_HOME'],
	...['FLUTTER_ROOT', 'PLAYWRIGHT_BROWSERS_PATH', 'NODE_PATH', 'PYTHONPATH', 'CLASSPATH', 'LD_LIBRARY_PATH'],
	...['PKG_CONFIG_PATH', 'SSL_CERT_FILE', 'NODE_EXTRA_CA_CERTS'],
];

const pathsIn = (list = '') => list.split(path.delimiter).filter(path.isAbsolute);

/** A folder of programs, or the installation that it is part of. A project with a `bin` folder is not one. */
function installationOf(folder: string): string {
	const parent = path.dirname(folder);
	const has = (name: string) => existsSync(path.join(parent, name));
	if (path.basename(parent) === 'node_modules') return parent;
	const isInstallation = /^s?bin$/.test(path.basename(folder)) && ['lib', 'libexec', 'Cellar'].some(has);
	const isMore = path.basename(parent) === '.local' || (has('.git') && !has('Cellar'));
	return isInstallation && !isMore ? parent : folder;
}

/** What the links in a folder of programs lead to. */
function linkedFrom(folder: string): string[] {
	const entries = unlessFailing(() => readdirSync(folder, {withFileTypes: true})) ?? [];
	const targets = entries.flatMap(entry => {
		const link = path.join(folder, entry.name);
		if (!entry.isSymbolicLink()) return [];
		return unlessFailing(() => [path.resolve(folder, readlinkSync(link)), realpathSync.native(link)]) ?? [];
	});
	const holders = targets.map(file => {
		const modules = /^.*?\/node_modules(?=\/)/.exec(file)?.[0];
		return modules ?? (path.basename(path.dirname(file)) === 'bin' ? path.dirname(file) : file);
	});
	return [...new Set(holders)].flatMap(holder => [holder, installationOf(holder)]);
}

/** With the files that they name: without its list of ignored files, `git clean` would remove more. */
function gitSettings(home: string, config: string, {GIT_CONFIG_GLOBAL}: Environment): string[] {
	const files = new Set([path.join(home, '.gitconfig'), ...under(config, 'git/config'), ...pathsIn(GIT_CONFIG_GLOBAL)]);
	for (const file of files) {
		const text = unlessFailing(() => readFileSync(file, 'utf8')) ?? '';
		for (const [, named = ''] of text.matchAll(/^[ \t]*(?:path|excludesfile|attributesfile) *= *"?([^"\r\n]+)/gim))
			files.add(resolvePath(path.dirname(file), home, named.trim()));
	}
	return [...files, ...under(config, 'git/ignore git/attributes')];
}

function inHomeFolder(home: string, env: Environment): string[] {
	const [data = path.join(home, '.local/share')] = pathsIn(env.XDG_DATA_HOME);
	const [cache = path.join(home, '.cache')] = pathsIn(env.XDG_CACHE_HOME);
	const [config = path.join(home, '.config')] = pathsIn(env.XDG_CONFIG_HOME);
	return [
		...inHome.map(name => path.join(home, name)),
		...[data, path.join(home, 'Library/Application Support')].flatMap(folder => under(folder, inData)),
		...[cache, path.join(home, 'Library/Caches')].flatMap(folder => under(folder, inCache)),
		...under(config, inConfig),
		...gitSettings(home, config, env),
	];
}

export function foldersAbove(file: string): string[] {
	const parent = path.dirname(file);
	return parent === file ? [] : [...foldersAbove(parent), parent];
}

/** As they are named, links and all. They need not exist. `root` is the project's repository. */
export function toolchainPaths(root: string, homes: string[], env: Environment): string[] {
	// A command can make links in the project, so nothing there has a say in what is shown.
	const isOutside = (file: string) => !isWithin(root, file);
	const programs = [...new Set([...pathsIn(env.PATH), path.dirname(process.execPath)])].filter(isOutside);
	const real = new Set(programs.flatMap(folder => unlessFailing(() => realpathSync.native(folder)) ?? []));
	return [
		...programs,
		...[...real].filter(isOutside).flatMap(folder => [installationOf(folder), ...linkedFrom(folder)]),
		...pathVariables.flatMap(name => pathsIn(env[name])),
		...pathsIn(env.CARGO_HOME).flatMap(folder => under(folder, cargoParts)),
		...pathsIn(env.GRADLE_USER_HOME).flatMap(folder => under(folder, gradleParts)),
		...pathsIn(env.GOPATH).flatMap(folder => under(folder, 'pkg bin')),
		...homes.flatMap(home => inHomeFolder(home, env)),
		...foldersAbove(root).flatMap(folder => under(folder, inFoldersAbove)),
	].filter(isOutside);
}
