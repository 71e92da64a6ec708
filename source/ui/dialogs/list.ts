import {asRow, pad, style, widthOf} from '../style.ts';

export type Item = {label: string; detail?: string};

/** A window of at most `height` rows onto a list, with the chosen item marked. */
export function listRows(items: Item[], chosen: number, height: number): string[] {
	const top = Math.max(0, Math.min(chosen - (height >> 1), items.length - height));
	const shown = items.slice(top, top + height);
	const width = Math.min(24, Math.max(...shown.map(({label, detail}) => (detail ? widthOf(asRow(label)) : 0))));
	return shown.map(({label, detail}, index) => {
		const text = detail ? pad(asRow(label), width) : asRow(label);
		return (
			(top + index === chosen ? style.accent(`❯ ${text}`) : `  ${text}`) +
			(detail ? style.faint(`  ${asRow(detail)}`) : '')
		);
	});
}

const steps: Record<string, number> = {up: -1, 'ctrl+p': -1, down: 1, 'ctrl+n': 1, 'ctrl+r': 1};

/** The next choice, if `key` moves through a list. */
export function moveChoice(key: string, chosen: number, length: number): number | undefined {
	const step = steps[key];
	return step === undefined || length === 0 ? undefined : (chosen + step + length) % length;
}
