import {messageOf} from '../../base/errors.ts';
import type {Events} from '../../base/events.ts';
import {oneLine} from '../../base/text.ts';
import type {Settings} from '../../settings/settings.ts';
import {ModelError} from '../failures.ts';
import type {Model, ModelFacts} from '../model.ts';
import {engineDownload, hasEngine, installEngine, startEngine} from './engine.ts';
import {type InferenceContext, openContext} from './session.ts';
import {findWeights} from './weights.ts';

/** Runs jobs one at a time. An interrupted caller is let go at once, while the next job waits for the engine. */
function queue() {
	let last: Promise<unknown> = Promise.resolve();
	return <T>(signal: AbortSignal, job: () => Promise<T>) =>
		new Promise<T>((resolve, reject) => {
			signal.throwIfAborted();
			const leave = () => reject(signal.reason);
			signal.addEventListener('abort', leave);
			last = last
				.then(() => (signal.aborted ? undefined : job().then(resolve, reject)))
				.finally(() => signal.removeEventListener('abort', leave));
		});
}

async function load(spec: string, settings: Settings, events: Events, signal: AbortSignal): Promise<InferenceContext> {
	const needsEngine = !hasEngine(settings);
	const {file, missing} = await findWeights(spec, settings, signal, events.emit);
	const downloads = [needsEngine && engineDownload, missing?.description].filter(Boolean);
	if (downloads.length > 0) events.inform(`Downloading ${downloads.join(' and ')} to ${settings.folders.data}.`);
	// The engine goes first: if it cannot run here, gigabytes are spared.
	if (needsEngine) await installEngine(settings, signal);
	const engine = await startEngine(settings);
	await missing?.fetch();
	const session = await openContext(engine, file, settings.contextWindow, signal);
	if ((settings.contextWindow ?? 0) > session.trainedWindow)
		events.warn(`The model was trained on a window of ${session.trainedWindow} tokens, and answers badly past it.`);
	return session;
}

/** A model run in this process. `spec` is what follows `local/`: a GGUF path, a Hugging Face name, or nothing. */
export function localModel(spec: string, settings: Settings, events: Events): Model {
	const inTurn = queue();
	const facts: ModelFacts = {nativeTools: false, constrains: true};
	let session: InferenceContext | undefined;

	async function loaded(signal: AbortSignal): Promise<InferenceContext> {
		session ??= await load(spec, settings, events, signal);
		facts.window ??= session.window;
		facts.parameters = session.parameters;
		return session;
	}

	return {
		name: spec ? `local/${spec}` : 'local',
		async facts(signal) {
			if (!session) await inTurn(signal, () => loaded(signal));
			return facts;
		},
		stream: (request, onDelta) =>
			inTurn(request.signal, async () => {
				const {answer} = await loaded(request.signal);
				const last = request.messages.at(-1);
				if (last?.role === 'user' && last.images?.length) events.warn('An in-process model cannot see images.');
				return answer(request, delta => request.signal.aborted || onDelta(delta)).catch(error => {
					if (error instanceof ModelError) throw error;
					throw new ModelError('final', `The in-process model failed (${oneLine(messageOf(error), 400)}).`);
				});
			}),
	};
}
