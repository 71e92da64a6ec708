import chalk from 'chalk';
import {Box, Text, useApp, useInput, useStdout, useWindowSize} from 'ink';
import {useEffect, useRef, useState} from 'react';
import {useApproval, useChat, useEvents, useToolExecutor} from '../../hooks/index.ts';
import type {Assistant} from '../assistant/assistant.ts';
import {printable, tail} from '../protocol/text.ts';
import {displayLines, resultLines} from './output/results.ts';

export function App({assistant, firstPrompt}: {assistant: Assistant; firstPrompt: string}) {
	const {answer, loading, send} = useChat(assistant);
	useToolExecutor(answer, loading, assistant);
	const approval = useApproval(assistant);
	const {write} = useStdout();
	const {exit} = useApp();
	const {columns} = useWindowSize();
	const [draft, setDraft] = useState('');
	const printed = useRef(0);
	const print = (lines: string[]) => write(`${lines.join('\n')}\n`);

	useEvents(assistant, event => {
		if (event.type === 'request' || event.type === 'restart') printed.current = 0;
		if (event.type === 'user') print(['', chalk.bold(`› ${printable(event.message.text)}`), '']);
		if (event.type === 'answer' && event.message.text) {
			print([printable(event.message.text.slice(printed.current))]);
			printed.current = Number.POSITIVE_INFINITY;
		}
		if (event.type === 'approval') print([printable(event.request.title), ...displayLines(event.request.preview)]);
		if (event.type === 'notice') print([chalk.yellow(printable(event.text))]);
		if (event.type === 'tool_result') print(resultLines(event.message));
		if (event.type === 'turn_end' && event.outcome !== 'done')
			print([chalk.red(printable(event.error ?? 'Interrupted.'))]);
	});

	const finished = answer.lastIndexOf('\n') + 1;
	useEffect(() => {
		if (finished <= printed.current) return;
		write(printable(answer.slice(printed.current, finished)));
		printed.current = finished;
	}, [answer, finished, write]);

	useEffect(() => {
		void assistant.ready();
		if (firstPrompt) void send(firstPrompt);
	}, [assistant, firstPrompt, send]);

	useInput((input, key) => {
		if (key.ctrl && input === 'c' && !assistant.chat.busy) return exit();
		if (key.escape || (key.ctrl && input === 'c')) return assistant.chat.interrupt();
		if (approval)
			return void ((input === 'y' || input === 'n') && approval.answer({choice: input === 'y' ? 'once' : 'no'}));
		if (key.backspace) return setDraft([...draft].slice(0, -1).join(''));
		const text = draft + input.replace(/\r$/, '');
		if (!input.endsWith('\r') || !text.trim() || assistant.chat.busy) return setDraft(key.ctrl ? draft : text);
		setDraft('');
		void send(text);
	});

	return (
		<Box flexDirection="column">
			{loading && <Text>{printable(tail(answer.slice(finished), columns * 2)) || chalk.dim('…')}</Text>}
			<Text>{approval ? `Allow? ${printable(approval.reason)}. y/n` : `› ${printable(tail(draft, columns * 2))}`}</Text>
		</Box>
	);
}
