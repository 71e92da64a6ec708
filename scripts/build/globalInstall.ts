import path from 'node:path';
import fs from 'fs-extra';
import packageJson from '../../package.json' with {type: 'json'};

/**
 * For `npm install --global <git URL>`, npm prepares a temporary clone with a second install, which is global too.
 * That links the package's place to the clone, so the package would be unpacked there and deleted with it.
 */
export function undoLinkToClone(): void {
	const {_PACOTE_NO_PREPARE_: gitUrl, npm_config_global_prefix: prefix} = process.env;
	if (!gitUrl || !prefix) return;
	const place = path.join(prefix, process.platform === 'win32' ? '' : 'lib', 'node_modules', packageJson.name);
	if (!fs.existsSync(place) || fs.realpathSync(place) !== fs.realpathSync('.')) return;
	fs.unlinkSync(place);
	fs.mkdirSync(place);
}
