import {readFile, rename, rm} from 'node:fs/promises';
import {basename, join} from 'node:path';
import {buildOnce, cachePath} from './cache.ts';
import {downloadModel} from './download.ts';
import {launchOllama} from './ollamaServer.ts';
import {ensureProgram, run} from './programs.ts';

export const DEFAULT_MODEL = 'HuggingFaceTB/SmolLM2-1.7B-Instruct';

// On 2 cores, conda-forge's build generates about three times faster with this than with Q4_K_M.
export const DEFAULT_QUANTISATION = 'Q8_0';

/** Downloads, converts and quantises a Hugging Face model, once. Returns the path of the GGUF. */
export async function prepareGguf(model: string, quantisation: string): Promise<string> {
	if (!/^\w[\w.-]*\/\w[\w.-]*$/.test(model)) {
		throw new Error(`Expected a Hugging Face name such as ${DEFAULT_MODEL}, got "${model}".`);
	}
	if (!/^I?Q\d\w*$/.test(quantisation)) throw new Error(`Expected a quantisation such as Q4_0, got "${quantisation}".`);
	const folder = cachePath('models', model);
	const ggufPath = (type: string) => join(folder, `${basename(model)}-${type}.gguf`);

	return buildOnce(ggufPath(quantisation), async quantised => {
		const quantize = await ensureProgram('llama-quantize');
		const unquantised = await buildOnce(ggufPath('F16'), async converted => {
			// Before the download, so that a missing program fails early.
			await ensureProgram('ollama');
			const source = join(folder, 'source');
			await downloadModel(model, source);
			console.error('Converting to GGUF');
			await convert(source, converted);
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
async function convert(source: string, target: string): Promise<void> {
	const {store, stop} = await launchOllama(`${target}.ollama`, 'converted', `FROM "${source}"\n`);
	try {
		const manifest = join(store, 'manifests/registry.ollama.ai/library/converted/latest');
		const {layers} = JSON.parse(await readFile(manifest, 'utf8')) as {
			layers: {mediaType: string; digest: string}[];
		};
		const weights = layers.find(({mediaType}) => mediaType.endsWith('.model'));
		if (!weights) throw new Error('Ollama imported the model but wrote no GGUF.');
		await rename(join(store, 'blobs', weights.digest.replace(':', '-')), target);
	} finally {
		await stop();
	}
}
