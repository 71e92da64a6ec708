import path from 'node:path';
import fs from 'fs-extra';
import {UsageError, unlessMissing} from '../../base/errors.ts';
import type {Listener} from '../../base/events.ts';
import {isWithin, withSlashes} from '../../base/paths.ts';
import {megabytes, oneLine} from '../../base/text.ts';
import type {Settings} from '../../settings/settings.ts';
import {defaultLocalModel} from '../providers.ts';
import {withRetries} from '../request.ts';
import {bytesLeft, download, Repository, requireSpace} from './download.ts';

/** A model's GGUF file, or the first of its parts. It is there once `missing`, if any, has been fetched. */
type Weights = {file: string; missing?: {description: string; fetch(): Promise<void>}};

const hubName = /^(?:(?:https:\/\/)?(?:hf|huggingface)\.co\/)?(\w[\w.-]*\/\w[\w.-]*)(?::(.+))?$/;
const gguf = /\.gguf$/i;
const partSuffix = /-\d{5}-of-(\d{5})(?=\.gguf$)/i;
const preferredQuantizations = ['Q4_K_M', 'Q4_K_S', 'Q4_0', 'Q5_K_M', 'Q6_K', 'Q8_0'];

function startsAsGguf(file: string): boolean {
	const [descriptor, start] = [fs.openSync(file, 'r'), Buffer.alloc(4)];
	fs.readSync(descriptor, start, 0, start.length, 0);
	fs.closeSync(descriptor);
	return start.toString() === 'GGUF';
}

function ownFile(spec: string, {project, folders}: Settings): string {
	const given = spec.startsWith('~/') ? path.join(folders.home, spec.slice(2)) : path.resolve(project, spec);
	// In `local/home/me/a.gguf`, the one slash does for both.
	const file = [given, path.resolve('/', spec)].find(file => unlessMissing(() => fs.statSync(file))?.isFile());
	if (!file) {
		throw new UsageError(
			`There is no file ${given}`,
			'after local/, give the path of a GGUF file, or a Hugging Face name as owner/repository',
		);
	}
	if (!startsAsGguf(file)) throw new UsageError(`${file} is not a GGUF file.`);
	return file;
}

/** Each whole model among `paths`, as its parts in order. Projectors and calibration data are no models. */
function modelsAmong(paths: string[]): Map<string, string[]> {
	const models = new Map<string, string[]>();
	for (const file of paths.filter(file => gguf.test(file) && !/mmproj|imatrix[^/-]*$/i.test(file)).sort()) {
		const name = file.replace(partSuffix, '');
		models.set(name, [...(models.get(name) ?? []), file]);
	}
	return new Map([...models].filter(([, parts]) => parts.length === Number(partSuffix.exec(parts[0] ?? '')?.[1] ?? 1)));
}

function choose(models: Map<string, string[]>, wanted?: string): string[] | undefined {
	const words = (text: string) => `-${text.replace(partSuffix, '').toLowerCase().replace(/[./]/g, '-')}-`;
	const names = [...models.keys()].sort((a, b) => a.length - b.length);
	const find = (choice: string) => names.find(name => words(name).includes(words(choice)));
	const only = names.length === 1 ? names[0] : undefined;
	return models.get((wanted ? find(wanted) : (preferredQuantizations.map(find).find(Boolean) ?? only)) ?? '');
}

function noSuchModel(name: string, names: string[], wanted?: string): UsageError {
	if (names.length === 0)
		return new UsageError(`${name} has no GGUF files`, 'name a repository that has, often one that ends in -GGUF');
	const problem = wanted ? `has no ${wanted}` : 'has several models';
	return new UsageError(`${name} ${problem}`, `after a colon, name one of: ${oneLine(names.join(', '), 1500)}`);
}

/** Works out what `spec` means and what is left to download. A model that is already here needs no network. */
export async function findWeights(
	spec: string,
	settings: Settings,
	signal: AbortSignal,
	emit: Listener,
): Promise<Weights> {
	const [, name, wanted] = hubName.exec(spec || defaultLocalModel.source) ?? [];
	if (!name || gguf.test(name)) return {file: ownFile(spec, settings)};
	const folder = path.join(settings.folders.data, 'models', name.toLowerCase());
	const saved = unlessMissing(() => fs.readdirSync(folder, {recursive: true, encoding: 'utf8'})) ?? [];
	const [here] = choose(modelsAmong(saved.map(withSlashes)), wanted) ?? [];
	if (here) return {file: path.join(folder, here)};

	const repository = new Repository(name, settings.env);
	const listed = await withRetries(() => repository.list(signal), signal, emit);
	const files = listed.filter(file => isWithin(folder, path.join(folder, file.path)));
	const models = modelsAmong(files.map(file => file.path));
	const parts = choose(models, wanted);
	if (!parts?.[0]) throw noSuchModel(name, [...models.keys()], wanted);
	const all = files.filter(file => parts.includes(file.path));
	const transfers = all
		.map(file => ({repository, file, target: path.join(folder, file.path)}))
		.filter(({target}) => !fs.existsSync(target));
	const total = all.reduce((sum, file) => sum + file.size, 0);
	const left = transfers.reduce((sum, transfer) => sum + bytesLeft(transfer), 0);
	fs.ensureDirSync(folder, 0o700);
	requireSpace(folder, left);
	const size = left < total ? `the last ${megabytes(left)} of ${megabytes(total)}` : megabytes(total);
	return {
		file: path.join(folder, parts[0]),
		missing: {
			description: `${parts[0]} (${size}, from ${repository.host})`,
			async fetch() {
				for (const transfer of transfers) await download(transfer, signal, emit);
			},
		},
	};
}
