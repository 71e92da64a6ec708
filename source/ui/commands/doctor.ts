import {printable} from '../../protocol/text.ts';
import {style} from '../style.ts';
import type {Command} from './command.ts';

export const doctor: Command = {
	name: 'doctor',
	description: 'Check the key, server, model, window, tool calling and sandbox',
	async run({assistant, transcript, signal}) {
		const {diagnose} = await import('../../assistant/doctor.ts');
		for await (const {name, ok, detail, remedy} of diagnose(assistant, signal)) {
			const finding = `${ok ? style.good('●') : style.bad('✗')} ${style.strong(name)}  ${printable(detail)}`;
			transcript.print(remedy ? [finding, style.faint(`  ${printable(remedy)}`)] : [finding], true);
		}
	},
};
