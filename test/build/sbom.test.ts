import fs from 'fs-extra';
import {expect, test} from 'vitest';

const sbom = fs.readJsonSync('dist/sbom.cdx.json');
const names = sbom.components.map(({name}) => name);

test('the SBOM gives each package once, with the version and licence in the lock file, and no host', () => {
	const locked = Object.entries(fs.readJsonSync('package-lock.json').packages).map(
		([folder, {version, license}]) => `${folder.split('node_modules/').at(-1)} ${version} ${license}`,
	);
	expect(sbom).toMatchObject({bomFormat: 'CycloneDX', specVersion: '1.5', metadata: {component: {name: 'inkling'}}});
	for (const {name, version, purl, licenses} of sbom.components) {
		expect(locked).toContain(`${name} ${version} ${licenses[0].license?.id ?? licenses[0].expression}`);
		expect(purl).toMatch(/^pkg:npm\/[^@]+@[^@]+$/);
		expect(decodeURIComponent(purl)).toBe(`pkg:npm/${name}@${version}`);
	}
	expect(new Set(sbom.components.map(({purl}) => purl)).size).toBe(names.length);
	expect(JSON.stringify(sbom)).not.toContain('://');
});

test("it lists what the command, the library and the assets hold, and not the build's own tools", () => {
	// esbuild heads each file's code with its path, and the library is not minified.
	const library = fs.readdirSync('dist/library').map(file => fs.readFileSync(`dist/library/${file}`, 'utf8'));
	const inLibrary = [...library.join('\n').matchAll(/^\/\/ .*node_modules\/((?:@[^/]+\/)?[^/]+)\//gm)];
	expect(inLibrary.length).toBeGreaterThan(0);
	const expected = [...inLibrary.map(([, name]) => name), 'ink', 'react', 'zod', '@vscode/tree-sitter-wasm'];
	expect(expected.filter(name => !names.includes(name))).toEqual([]);
	expect(names.filter(name => ['esbuild', 'vitest', 'typescript', '@vscode/ripgrep'].includes(name))).toEqual([]);
});
