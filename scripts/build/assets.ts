import path from 'node:path';
import type {Plugin} from 'esbuild';
import fs from 'fs-extra';
import {assetPath, assets} from '../../source/base/assets.ts';

export const assetNames = Object.keys(assets) as Array<keyof typeof assets>;
export const assetSources = assetNames.map(name => path.relative('.', assetPath(name)));

export async function copyAssets(dist: string): Promise<void> {
	for (const name of assetNames) await fs.copy(assetPath(name), path.join(dist, 'assets', name));
}

export const assetsFromLauncher: Plugin = {
	name: 'assets-from-launcher',
	setup(bundler) {
		bundler.onResolve({filter: /\/assets\.ts$/}, () => ({path: path.resolve('scripts/build/standIns/assets.ts')}));
	},
};
