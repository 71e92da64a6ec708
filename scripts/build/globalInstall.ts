import path from 'node:path';
import fs from 'fs-extra';
import packageJson from '../../package.json' with {type: 'json'};

/** The folders of the packages that Inkling needs when it runs, on this platform. */
function runtimePackages(): string[] {
	const locked: Record<string, {dev?: boolean}> = fs.readJsonSync('package-lock.json').packages;
	const needed = Object.keys(locked).filter(folder => folder && !locked[folder]?.dev && fs.existsSync(folder));
	return [...needed, ...Object.keys(packageJson.peerDependencies).map(name => `node_modules/${name}`)];
}

/**
 * For `npm install --global <git URL>`, npm prepares a temporary clone with a second install, which is global too.
 * That links the package's place to the clone, so the package would be unpacked there and deleted with it. It also
 * throws away the dependencies that the first install has put in that place.
 */
export function undoLinkToClone(): void {
	const {_PACOTE_NO_PREPARE_: gitUrl, npm_config_global_prefix: prefix} = process.env;
	if (!gitUrl || !prefix) return;
	const place = path.join(prefix, process.platform === 'win32' ? '' : 'lib', 'node_modules', packageJson.name);
	if (!fs.existsSync(place) || fs.realpathSync(place) !== fs.realpathSync('.')) return;
	fs.unlinkSync(place);
	for (const folder of runtimePackages()) fs.copySync(folder, path.join(place, folder));
}
