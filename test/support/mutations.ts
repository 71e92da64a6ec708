import fc from 'fast-check';

function pathsIn(value, path = []) {
	const inner = typeof value === 'object' && value ? Object.keys(value) : [];
	return inner.flatMap(key => [[...path, key], ...pathsIn(value[key], [...path, key])]);
}

export const oddValues = [undefined, null, true, -1, 'odd', '', [], [null], {}];

/** Copies of some JSON in which one part, at any depth, has given way to one of `values`. */
export function mutationsOf(sample, values = oddValues) {
	return fc.tuple(fc.constantFrom(...pathsIn(sample)), fc.constantFrom(...values)).map(([path, value]) => {
		const copy = structuredClone(sample);
		path.slice(0, -1).reduce((part, key) => part[key], copy)[path.at(-1)] = value;
		return JSON.parse(JSON.stringify(copy));
	});
}
