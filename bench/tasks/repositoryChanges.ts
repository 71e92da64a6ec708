// These tasks are held out: whoever tunes Inkling should not read this file.

/** As for `String.replace`. A file that is not there counts as empty. */
export type Edit = [file: string, from: string | RegExp, to: string];

export type Change = {
	prompt: string;
	/** Planted before the task begins. */
	bugs?: Edit[];
	/** A right solution, as edits to the repository without its planted bugs. */
	solution?: Edit[];
	/** The lines of the project's test script, in which `assert` and `semver` are defined. */
	shown: string[];
	/** Lines that only the judge adds. They may also use `read(file)`. */
	hidden: string[];
};

/** The judge adds these to every task. */
export const stillWorks = [
	'assert.deepStrictEqual(Object.keys(semver).filter(name => semver[name] === undefined), [])',
	'assert.ok(Object.keys(semver).length >= 45)',
	"assert.deepStrictEqual(semver.sort(['1.10.0', '1.2.0', '1.2.0-rc.1']), ['1.2.0-rc.1', '1.2.0', '1.10.0'])",
	"assert.deepStrictEqual(semver.rsort(['1.0.0+a', '2.0.0', '1.0.0+b']), ['2.0.0', '1.0.0+b', '1.0.0+a'])",
	"assert.ok(semver.satisfies('1.4.0', '^1.2.0') && !semver.satisfies('2.0.0', '~1.2 || 3.x'))",
	"assert.strictEqual(semver.inc('1.2.3', 'minor'), '1.3.0')",
	"assert.strictEqual(semver.clean(' =v1.2.3 '), '1.2.3')",
	"assert.strictEqual(semver.valid('one'), null)",
	"assert.strictEqual(semver.coerce('v2').version, '2.0.0')",
];

export const changes: Change[] = [
	{
		prompt:
			'Rename rcompareIdentifiers to reverseCompareIdentifiers in internal/identifiers.js and in index.js. The old name should be gone from both.',
		solution: ['internal/identifiers.js', 'index.js'].map(file => [
			file,
			/rcompareIdentifiers/g,
			'reverseCompareIdentifiers',
		]),
		shown: ["assert.strictEqual(semver.reverseCompareIdentifiers('1', '2'), 1)"],
		hidden: [
			"assert.strictEqual(require('./internal/identifiers').reverseCompareIdentifiers('b', 'a'), -1)",
			"assert.doesNotMatch(read('index.js') + read('internal/identifiers.js'), /rcompareIdentifiers/)",
		],
	},
	{
		prompt:
			'MAX_SAFE_BUILD_LENGTH is a mouthful. Call it MAX_BUILD_LENGTH instead, where it is defined and wherever it is used.',
		solution: ['internal/constants.js', 'internal/re.js'].map(file => [
			file,
			/MAX_SAFE_BUILD_LENGTH/g,
			'MAX_BUILD_LENGTH',
		]),
		shown: [
			"assert.strictEqual(require('./internal/constants').MAX_BUILD_LENGTH, 250)",
			"assert.ok(semver.valid('1.0.0+abc'))",
		],
		hidden: ["assert.doesNotMatch(read('internal/constants.js') + read('internal/re.js'), /MAX_SAFE_BUILD_LENGTH/)"],
	},
	{
		prompt:
			'Give valid() in functions/valid.js and clean() in functions/clean.js a third parameter, throwErrors, and pass it on to parse().',
		solution: ['functions/valid.js', 'functions/clean.js'].map(file => [file, /options\)/g, 'options, throwErrors)']),
		shown: [
			"assert.throws(() => semver.valid('nope', {}, true), /Invalid Version/)",
			"assert.throws(() => semver.clean('nope', {}, true), /Invalid Version/)",
		],
		hidden: [
			"assert.strictEqual(semver.clean('nope'), null)",
			"assert.strictEqual(semver.valid('01.2.3', true, true), '1.2.3')",
		],
	},
	{
		prompt:
			'The cache size of 1000 is hard-coded in internal/lrucache.js. Move it to internal/constants.js as MAX_CACHE_SIZE, and use it from there.',
		solution: [
			['internal/constants.js', /^ {2}MAX_LENGTH,/m, '$&\n  MAX_CACHE_SIZE: 1000,'],
			['internal/lrucache.js', '1000', "require('./constants').MAX_CACHE_SIZE"],
		],
		shown: [
			"assert.strictEqual(require('./internal/constants').MAX_CACHE_SIZE, 1000)",
			"assert.strictEqual(new (require('./internal/lrucache'))().max, 1000)",
		],
		hidden: [
			"require('./internal/constants').MAX_CACHE_SIZE = 7",
			"delete require.cache[require.resolve('./internal/lrucache')]",
			"assert.strictEqual(new (require('./internal/lrucache'))().max, 7)",
		],
	},
	{
		prompt: 'gte and lte both return false when the two versions are equal. They should return true. Please fix them.',
		bugs: [
			['functions/gte.js', '>= 0', '> 0'],
			['functions/lte.js', '<= 0', '< 0'],
		],
		shown: ["assert.ok(semver.gte('1.2.3', '1.2.3'))", "assert.ok(semver.lte('1.2.3', '1.2.3'))"],
		hidden: [
			"assert.ok(semver.gte('2.0.0', '1.0.0') && !semver.gte('1.0.0', '2.0.0'))",
			"assert.ok(semver.lte('1.0.0', '2.0.0') && !semver.lte('2.0.0', '1.0.0'))",
		],
	},
	{
		prompt: '`node check.js` has been failing since the last merge. Find the cause in the library and fix it.',
		bugs: [
			['functions/minor.js', ').minor', ').major'],
			['functions/patch.js', ').patch', ').major'],
		],
		shown: ["assert.strictEqual(semver.minor('4.5.6'), 5)", "assert.strictEqual(semver.patch('4.5.6'), 6)"],
		hidden: [
			"assert.deepStrictEqual(['major', 'minor', 'patch'].map(part => semver[part]('=07.8.9', true)), [7, 8, 9])",
		],
	},
	{
		prompt:
			'maxSatisfying picks the lowest matching version and minSatisfying the highest. Fix both (they are in ranges/), then run `node check.js`.',
		bugs: [
			['ranges/max-satisfying.js', '=== -1', '=== 1'],
			['ranges/min-satisfying.js', '=== 1', '=== -1'],
		],
		shown: [
			"const versions = ['1.2.0', '1.9.0', '1.0.0', '2.0.0']",
			"assert.strictEqual(semver.maxSatisfying(versions, '^1.0.0'), '1.9.0')",
			"assert.strictEqual(semver.minSatisfying(versions, '^1.0.0'), '1.0.0')",
		],
		hidden: [
			"assert.strictEqual(require('./ranges/max-satisfying')(versions, '*'), '2.0.0')",
			"assert.strictEqual(semver.minSatisfying(versions, 'not a range'), null)",
		],
	},
	{
		prompt:
			'Add functions/is-stable.js with a function isStable(version) that is true when the major version is at least 1 and there is no prerelease. Export it from index.js as isStable.',
		solution: [
			[
				'functions/is-stable.js',
				'',
				"module.exports = v => require('./major')(v) >= 1 && !require('./prerelease')(v)\n",
			],
			['index.js', /^ {2}valid,/m, "$&\n  isStable: require('./functions/is-stable'),"],
		],
		shown: [
			"assert.ok(semver.isStable('1.0.0'))",
			"assert.ok(!semver.isStable('0.9.0'))",
			"assert.ok(!semver.isStable('2.0.0-rc.1'))",
		],
		hidden: ["assert.ok(semver.isStable('10.1.0'))", "assert.ok(require('./functions/is-stable'))"],
	},
	{
		prompt:
			'Replace the delete method of LRUCache with one called remove, which does the same, and bump the version in package.json to 7.7.0.',
		solution: [
			['internal/lrucache.js', /(?<!map\.)\bdelete(?= ?\()/g, 'remove'],
			['package.json', '7.6.3', '7.7.0'],
		],
		shown: [
			"const cache = new (require('./internal/lrucache'))()",
			"assert.strictEqual(cache.set('a', 1).remove('a'), true)",
			"assert.strictEqual(require('./package.json').version, '7.7.0')",
		],
		hidden: [
			'assert.strictEqual(cache.delete, undefined)',
			'for (let key = 0; key <= 1000; key++) cache.set(key, key)',
			'assert.deepStrictEqual([cache.get(0), cache.get(1000)], [undefined, 1000])',
			"assert.strictEqual(require('./package.json').main, 'index.js')",
		],
	},
	{
		prompt:
			'ranges/gtr.js and ranges/ltr.js take an options argument but ignore it, so loose versions throw. Make both use it.',
		bugs: [
			['ranges/gtr.js', "'>', options", "'>'"],
			['ranges/ltr.js', "'<', options", "'<'"],
		],
		shown: ["assert.ok(semver.gtr('=02.0.0', '1.x', true))", "assert.ok(semver.ltr('=00.1.0', '1.x', true))"],
		hidden: [
			"assert.ok(!semver.gtr('0.1.0', '1.x') && !semver.ltr('2.0.0', '1.x'))",
			"assert.throws(() => semver.gtr('=02.0.0', '1.x'))",
			"assert.throws(() => semver.ltr('=00.1.0', '1.x'))",
		],
	},
];
