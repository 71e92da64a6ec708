import path from 'node:path';
import fs from 'fs-extra';
import {assetPath, assets} from '../../source/base/assets.ts';

export async function copyAssets(dist: string): Promise<void> {
	for (const name of Object.keys(assets) as Array<keyof typeof assets>)
		await fs.copy(assetPath(name), path.join(dist, 'assets', name));
}
