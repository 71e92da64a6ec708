import fc from 'fast-check';

function pathsIn(value, path = []) {
	const inner = typeof value === 'object' && value ? Object.keys(value) : [];
	return inner.flatMap(key => [[...path, key], ...pathsIn(value[key], [...path, key])]);
}

const oddValues = [undefined, null, true, -1, 'odd', '', [], [null], {}];

/** Copies of some JSON in which one part, at any depth, has given way to a value of another kind. */
export function mutationsOf(sample) {
	return fc.tuple(fc.constantFrom(...pathsIn(sample)), fc.constantFrom(...oddValues)).map(([path, value]) => {
		const copy = structuredClone(sample);
		path.slice(0, -1).reduce((part, key) => part[key], copy)[path.at(-1)] = value;
		return JSON.parse(JSON.stringify(copy));
	});
}
