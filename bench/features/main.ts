import assert from 'node:assert/strict';
import {parseArgs} from 'node:util';
import {type Defer, makeFolder} from '../../test/harness/folder.ts';
import {conversationFeatures} from './conversations.ts';
import {fileFeatures} from './files.ts';
import {integrationFeatures} from './integrations.ts';
import {heading, report} from './report.ts';
import {type Feature, setStage} from './stage.ts';
import {terminalFeatures} from './terminal.ts';

const usage = `Usage: npm run bench -- [--seed N] [NAME ...]
Times each feature whose name contains a NAME, or all of them, against a scripted model. It needs Linux.`;

async function withCleanUp<T>(work: (defer: Defer) => Promise<T>): Promise<T> {
	const cleanUps: Array<Parameters<Defer>[0]> = [];
	try {
		return await work(cleanUp => cleanUps.unshift(cleanUp));
	} finally {
		for (const cleanUp of cleanUps) await cleanUp();
	}
}

const {values, positionals} = parseArgs({options: {seed: {type: 'string', default: '1'}}, allowPositionals: true});
const seed = Number(values.seed);
const isWanted = ({rows}: Feature) =>
	positionals.length === 0 ||
	rows.some(({name}) => positionals.some(wanted => name.toLowerCase().includes(wanted.toLowerCase())));
const features = [...fileFeatures, ...conversationFeatures, ...terminalFeatures, ...integrationFeatures].filter(
	isWanted,
);
if (features.length === 0 || !Number.isInteger(seed) || process.platform !== 'linux') {
	console.error(usage);
	process.exit(2);
}

await withCleanUp(async defer => {
	const {home: cacheHome} = makeFolder(defer);
	// Every run but a user's first finds compiled code in the cache.
	await withCleanUp(async defer => {
		const stage = await setStage(defer, seed, cacheHome);
		await stage.whole(['-p', 'Go.'], ['Done.']);
		await stage.terminal(['-c']).sees('Done.');
	});
	console.log(heading);
	for (const feature of features) {
		const measure = (size: number) =>
			withCleanUp(async defer => feature.run(await setStage(defer, seed, cacheHome), size));
		const [usual, large] = [await measure(feature.sizes[0]), await measure(feature.sizes[1])];
		for (const [index, row] of feature.rows.entries()) {
			const [before, after] = [usual[index], large[index]];
			assert.ok(before && after, `${row.name} was not measured.`);
			const {line, holds} = report(feature, row, before, after);
			console.log(line);
			if (!holds) process.exitCode = 1;
		}
	}
});
