import {useEffect, useState} from 'react';
import type {Assistant} from '../../assistant/assistant.ts';
import {asRow, dollars, style, tokens, widthOf} from '../style.ts';

const probeDelayMs = 300;

/** Whether commands are confined. The sandbox is tested a moment after start-up, and only in the mode that uses it. */
function useSandboxWord({permissions}: Assistant): string {
	const [word, setWord] = useState('');
	const isAuto = permissions.mode === 'auto';
	useEffect(() => {
		const probe = async () => setWord((await permissions.sandbox.problem()) ? 'no sandbox' : 'sandbox');
		const timer = isAuto ? setTimeout(probe, probeDelayMs) : undefined;
		return () => clearTimeout(timer);
	}, [isAuto, permissions]);
	return isAuto ? word : permissions.mode === 'full' ? 'no sandbox' : '';
}

/** One line. `lead` comes first, and the model's name gives way when it is too long. */
export function useStatus(assistant: Assistant, lead: string, columns: number): string {
	const {chat, permissions, history} = assistant;
	const sandbox = useSandboxWord(assistant);
	const {size, lastUsed} = chat.window;
	const {cost} = history.usage;
	const context = size
		? `${Math.min(100, Math.round((100 * lastUsed) / size))}% of ${tokens(size)}`
		: `${tokens(lastUsed)} tokens`;
	const facts = [permissions.mode, sandbox, lastUsed > 0 && context, cost !== undefined && dollars(cost)].filter(
		Boolean,
	);
	const room = columns - 6 - widthOf([lead, ...facts].join(' · '));
	const name = asRow(chat.model.name);
	const model = name.length <= room ? name : room >= 6 ? `…${name.slice(1 - room)}` : '';
	const rest = [model, ...facts].filter(Boolean).join(' · ');
	return `  ${lead && style.accent(lead)}${style.faint(lead ? ` · ${rest}` : rest)}`;
}
