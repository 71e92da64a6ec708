import {diffChars} from 'diff';

/** The name that takes the fewest changed letters to reach. */
export function nearest(typed: string, names: string[]): string | undefined {
	const distance = (name: string) =>
		diffChars(typed.slice(0, 40), name).reduce(
			(sum, part) => sum + (part.added || part.removed ? part.value.length : 0),
			0,
		);
	return names.toSorted((one, other) => distance(one) - distance(other))[0];
}
