import type {Sample} from './measure.ts';
import type {Feature, Row} from './stage.ts';

/** Ten times the input may take ten times as long, and a fifth more for noise. */
const linearGrowth = 12;

const figure = (value: number) => value.toLocaleString('en', {maximumSignificantDigits: 3});
const tableRow = (cells: string[]) => `| ${cells.join(' | ')} |`;
const columns = ['Feature', 'Sizes', 'Usual', 'Large', 'Growth', 'CPU, ms', 'CPU growth', 'Limit', 'Holds'];

export const heading = [columns, columns.map(() => '---')].map(tableRow).join('\n');

/** Growth is judged by CPU time where there is one, since other work on the machine disturbs that less. */
export function report({sizes, of}: Feature, row: Row, usual: Sample, large: Sample): {line: string; holds: boolean} {
	const {name, unit = 'ms', under, growth: allowed = linearGrowth} = row;
	const growth = large.value / usual.value;
	const cpu = usual.cpu &&
		large.cpu && {both: `${figure(usual.cpu)} → ${figure(large.cpu)}`, growth: large.cpu / usual.cpu};
	const holds = under ? Math.max(usual.value, large.value) < under : true;
	const isLinear = !((cpu ? cpu.growth : growth) > allowed);
	const line = tableRow([
		name,
		`${sizes.map(figure).join(' → ')} ${of}`,
		...[usual, large].map(({value}) => `${figure(value)} ${unit}`),
		Number.isFinite(allowed) ? `${growth.toFixed(1)}×` : '',
		cpu ? cpu.both : '',
		cpu ? `${cpu.growth.toFixed(1)}×` : '',
		[under && `${figure(under)} ${unit}`, Number.isFinite(allowed) && `${allowed}×`].filter(Boolean).join(', '),
		holds && isLinear ? 'yes' : '**no**',
	]);
	return {line, holds: holds && isLinear};
}
