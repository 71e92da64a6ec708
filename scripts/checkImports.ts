// Fails if a folder imports from its own row or above, if files form a cycle, or if a library is used out of place.
import {readFileSync} from 'node:fs';
import {build} from 'esbuild';

const rows = [
	['cli', 'index.ts'],
	['ui', 'servers'],
	['hooks'],
	['assistant'],
	['tools', 'extensions'],
	['toolkit'],
	['model', 'permissions', 'conversations'],
	['exec'],
	['undo'],
	['settings'],
	['files'],
	['base'],
];
const confined: Record<string, string[]> = {
	react: ['ui', 'hooks'],
	ink: ['ui'],
	openai: ['model'],
	'@anthropic-ai': ['model'],
};

const folderOf = (file: string) => file.replace(/^source\//, '').split('/')[0] ?? '';
const rowOf = (file: string) => rows.findIndex(row => row.includes(folderOf(file)));

const {metafile} = await build({
	entryPoints: ['source/**/*.ts', 'source/**/*.tsx', 'hooks/*.ts', 'tools/**/*.ts'],
	outdir: 'unused',
	bundle: true,
	write: false,
	metafile: true,
	packages: 'external',
	platform: 'node',
	format: 'esm',
	plugins: [
		{
			// Imports of types count too, and esbuild would drop them.
			name: 'keep-type-imports',
			setup: bundler =>
				bundler.onLoad({filter: /\.tsx?$/}, ({path}) => {
					const imports = readFileSync(path, 'utf8').matchAll(
						/(?:^(?:import|export|\})[^'\n]*from |\bimport\()'([^']+)'/gm,
					);
					return {contents: [...imports].map(([, target]) => `import '${target}';`).join('\n')};
				}),
		},
	],
	logLevel: 'error',
});

const problems: string[] = [];
const visited = new Set<string>();

function visit(file: string, trail: string[]): void {
	if (trail.includes(file)) problems.push(`cycle: ${[...trail.slice(trail.indexOf(file)), file].join(' -> ')}`);
	if (visited.has(file) || file.endsWith('.json')) return;
	visited.add(file);
	if (rowOf(file) === -1) problems.push(`${file} is in no known folder`);
	for (const {path: target, external} of metafile.inputs[file]?.imports ?? []) {
		const isAllowed = external
			? (confined[folderOf(target)]?.includes(folderOf(file)) ?? true)
			: target.endsWith('.json') || folderOf(target) === folderOf(file) || rowOf(target) > rowOf(file);
		if (!isAllowed) problems.push(`${file} may not import ${target}`);
		if (!external) visit(target, [...trail, file]);
	}
}

for (const file of Object.keys(metafile.inputs)) visit(file, []);
console.log(problems.join('\n') || `Imports are in order in ${visited.size} files.`);
process.exitCode = problems.length > 0 ? 1 : 0;
