import {mkdir, readFile, rename, rm, writeFile} from 'node:fs/promises';
import {basename, join} from 'node:path';
import {buildOnce, cachePath} from './cache.ts';
import {downloadModel} from './download.ts';
import {checkPort, HOST, waitUntilHealthy} from './loopback.ts';
import {ensureProgram, launch, run} from './programs.ts';

export const DEFAULT_MODEL = 'HuggingFaceTB/SmolLM2-1.7B-Instruct';

export type Quantisation = 'Q4_K_M' | 'Q8_0';

/** Downloads, converts and quantises a Hugging Face model, once. Returns the path of the GGUF. */
export async function prepareGguf(
	model = DEFAULT_MODEL,
	// On 2 cores, conda-forge's build generates about three times faster with this than with Q4_K_M.
	quantisation: Quantisation = 'Q8_0',
): Promise<string> {
	if (!/^\w[\w.-]*\/\w[\w.-]*$/.test(model)) {
		throw new Error(`Expected a Hugging Face name such as ${DEFAULT_MODEL}, got "${model}".`);
	}
	const folder = cachePath('models', model);
	const ggufPath = (type: string) => join(folder, `${basename(model)}-${type}.gguf`);

	return buildOnce(ggufPath(quantisation), async quantised => {
		const quantize = await ensureProgram('llama-quantize');
		const unquantised = await buildOnce(ggufPath('F16'), async converted => {
			// Before the download, so that a missing program fails early.
			const ollama = await ensureProgram('ollama');
			const source = join(folder, 'source');
			await downloadModel(model, source);
			console.error('Converting to GGUF');
			await convert(ollama, source, converted);
			await rm(source, {recursive: true});
		});
		console.error(`Quantising to ${quantisation}`);
		await run(quantize, [...metadataFixes(model), unquantised, quantised, quantisation]);
	});
}

/** Ollama does not recognise SmolLM's pre-tokenizer, and the fallback splits text differently. */
function metadataFixes(model: string): string[] {
	return /\/SmolLM2?-/i.test(model) ? ['--override-kv', 'tokenizer.ggml.pre=str:smollm'] : [];
}

/** Uses Ollama's importer, since conda-forge's llama.cpp ships no converter for safetensors. */
async function convert(ollama: string, source: string, target: string): Promise<void> {
	// A private home and port keep the user's own Ollama out of this.
	const home = `${target}.ollama`;
	const store = join(home, 'models');
	const modelfile = join(home, 'Modelfile');
	await mkdir(home, {recursive: true});
	await writeFile(modelfile, `FROM "${source}"\n`);
	const origin = `http://${HOST}:${await checkPort(0)}`;
	const env = {HOME: home, OLLAMA_HOST: origin, OLLAMA_MODELS: store, OLLAMA_NO_CLOUD: '1'};

	const server = launch(ollama, ['serve'], env);
	try {
		await waitUntilHealthy(server, origin);
		await run(ollama, ['create', 'converted', '--file', modelfile], env);
		const manifest = join(store, 'manifests/registry.ollama.ai/library/converted/latest');
		const {layers} = JSON.parse(await readFile(manifest, 'utf8')) as {
			layers: {mediaType: string; digest: string}[];
		};
		const weights = layers.find(({mediaType}) => mediaType.endsWith('.model'));
		if (!weights) throw new Error('Ollama imported the model but wrote no GGUF.');
		await rename(join(store, 'blobs', weights.digest.replace(':', '-')), target);
	} finally {
		await server.stop();
		await rm(home, {recursive: true, force: true});
	}
}
