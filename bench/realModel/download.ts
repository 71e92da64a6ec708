import {createWriteStream} from 'node:fs';
import {stat} from 'node:fs/promises';
import {join} from 'node:path';
import {pipeline} from 'node:stream/promises';
import {buildOnce} from './cache.ts';

const HUB = 'https://huggingface.co';
// Top-level weights, configuration and tokenizer: repositories also hold ONNX copies and logs.
const NEEDED_FILE = /^[\w.-]+\.(safetensors|json|model|jinja)$/;

async function get(url: string): Promise<Response> {
	const response = await fetch(url);
	if (!response.ok) throw new Error(`${url} answered ${response.status} ${response.statusText}.`);
	return response;
}

export async function downloadModel(model: string, folder: string): Promise<void> {
	const listing = await get(`${HUB}/api/models/${model}/tree/main`);
	const entries = (await listing.json()) as {path: string; size: number}[];
	const files = entries.filter(({path}) => NEEDED_FILE.test(path));
	if (!files.some(({path}) => path.endsWith('.safetensors'))) {
		throw new Error(`${model} has no safetensors weights.`);
	}
	for (const {path, size} of files) {
		await buildOnce(join(folder, path), async partialPath => {
			console.error(`Downloading ${path} (${(size / 1e6).toFixed(1)} MB)`);
			const {body} = await get(`${HUB}/${model}/resolve/main/${path}`);
			await pipeline(body ?? [], createWriteStream(partialPath));
			const received = (await stat(partialPath)).size;
			if (received !== size) throw new Error(`Received ${received} of ${size} bytes of ${path}.`);
		});
	}
}
