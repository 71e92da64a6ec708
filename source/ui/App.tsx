import {useApp, useIsScreenReaderEnabled, useStdout} from 'ink';
import {useEffect, useReducer, useState} from 'react';
import {useApproval, useChat, useEvents, useToolExecutor} from '../../hooks/index.ts';
import type {Assistant} from '../assistant/assistant.ts';
import {Composer} from './composer/Composer.tsx';
import {ApprovalQuestion, useWhenQuiet} from './dialogs/ApprovalQuestion.tsx';
import {Dialog} from './dialogs/Dialog.tsx';
import {useDialogs} from './dialogs/useDialogs.ts';
import {SurroundingsContext} from './live/Panel.tsx';
import {useActivity} from './live/useActivity.ts';
import {useStatus} from './live/useStatus.ts';
import {Screen} from './output/screen.ts';
import {Transcript} from './output/transcript.ts';
import {Session} from './session.ts';
import {type Opening, start} from './start.ts';
import {asRow, style} from './style.ts';
import {useShortcuts} from './useShortcuts.ts';

const leastInputRows = 4;

type Send = ReturnType<typeof useChat>['send'];

/** The turn itself: one hook streams, the other runs the calls. It draws nothing, so its renders cost no frame. */
function Turn({assistant, transcript, link}: {assistant: Assistant; transcript: Transcript; link: {send?: Send}}) {
	const {answer, loading, send} = useChat(assistant);
	useToolExecutor(answer, loading, assistant);
	useEffect(() => {
		link.send = send;
	}, [link, send]);
	useEffect(() => {
		if (loading) transcript.stream(answer);
	}, [transcript, answer, loading]);
	return null;
}

export type AppProps = {assistant: Assistant; opening: Opening; repaint?(): void};

export function App({assistant, opening, repaint}: AppProps) {
	const {stdout, write} = useStdout();
	const {exit} = useApp();
	const isStill = useIsScreenReaderEnabled();
	const [, redraw] = useReducer(frame => frame + 1, 0);
	const [question, dialogs] = useDialogs();
	const [link] = useState<{send?: Send}>({});
	const [session] = useState(() => {
		const screen = new Screen(stdout, write, !isStill);
		return new Session({
			assistant,
			screen,
			transcript: new Transcript(screen),
			dialogs,
			exit,
			redraw,
			send: async prompt => link.send?.(prompt),
		});
	});
	const {screen, transcript} = session.parts;

	useEvents(assistant, event => {
		transcript.show(event);
		session.notice(event);
	});
	const activity = useActivity(assistant, isStill);
	const pending = useApproval(assistant);
	const approval = useWhenQuiet(pending);
	const hint = useShortcuts(session, !question && !approval);

	useEffect(() => {
		const onResize = () => repaint && screen.afterResize(repaint);
		// Ahead of Ink's own listener, which would draw the old frame at the new size.
		stdout.prependListener('resize', onResize);
		return () => void stdout.off('resize', onResize);
	}, [stdout, screen, repaint]);
	useEffect(() => void start(session, opening), [session, opening]);

	const doing = pending || question ? '' : activity.summary(isStill) || (session.hasTask ? 'Working' : '');
	const status = useStatus(assistant, hint || doing, screen.columns);
	// The live area is written again after every line and key, so a screen reader gets the status as a line of its own.
	const news = isStill && (assistant.chat.busy ? assistant.permissions.mode + hint : status);
	// biome-ignore lint/correctness/useExhaustiveDependencies: a turn's other changes are not worth speaking
	useEffect(() => void (news && transcript.print([status])), [news]);
	const {live} = screen.budget;
	const busyRows = [
		...(pending ? [] : activity.rows(isStill, screen.columns)),
		...session.queued.map(text => style.faint(`↳ ${asRow(text)}`)),
	];
	const shown = busyRows.slice(0, Math.max(0, live - leastInputRows - 3));
	const above = [...(shown.length > 0 ? ['', ...shown] : []), ''].slice(live > 3 ? 0 : 1);

	return (
		<SurroundingsContext
			value={{screen, above, status: isStill ? '' : status, room: Math.max(1, live - above.length - 1)}}
		>
			<Turn assistant={assistant} transcript={transcript} link={link} />
			{question ? (
				<Dialog key={question.id} {...question} />
			) : approval ? (
				<ApprovalQuestion approval={approval} dialogs={dialogs} interrupt={session.interrupt} />
			) : (
				<Composer state={session.composer} />
			)}
		</SurroundingsContext>
	);
}
