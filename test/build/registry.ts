import {execFileSync} from 'node:child_process';
import {once} from 'node:events';
import {createServer} from 'node:http';
import {buffer} from 'node:stream/consumers';
import {gunzipSync} from 'node:zlib';
import {onTestFinished} from 'vitest';
import {scratch} from '../support/scratch.ts';

function tarballOf(name) {
	const {project} = scratch({
		'package/package.json': JSON.stringify({name, version: '1.0.0'}),
		'package/index.js': `module.exports = '${name}';`,
	});
	return execFileSync('tar', ['-cz', 'package'], {cwd: project});
}

/**
 * A registry on loopback that has version 1.0.0 of every name, and the variables that point npm at it. `audit` takes
 * the names that npm asks about, and gives a status and a body.
 */
export async function localRegistry(audit = _names => [404, {}]) {
	const server = createServer(async (request, response) => {
		const reply = (status, body) => response.writeHead(status).end(JSON.stringify(body));
		if (request.method === 'POST') return reply(...audit(Object.keys(JSON.parse(gunzipSync(await buffer(request))))));
		const [, name, file] = request.url.split('/');
		if (file) return response.end(tarballOf(name));
		const manifest = {name, version: '1.0.0', dist: {tarball: `http://${request.headers.host}/${name}/1.0.0.tgz`}};
		return reply(200, {name, 'dist-tags': {latest: '1.0.0'}, versions: {'1.0.0': manifest}});
	});
	await once(server.listen(0, '127.0.0.1'), 'listening');
	onTestFinished(() => void server.close().closeAllConnections());
	return {
		npm_config_registry: `http://127.0.0.1:${server.address().port}`,
		npm_config_update_notifier: 'false',
		npm_config_fetch_retries: '0',
	};
}
