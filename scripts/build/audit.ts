// Fails on a high or critical advisory anywhere in the lock file. Development dependencies count, since they are bundled.
import {spawnSync} from 'node:child_process';

type Advisory = {name: string; severity: string; title: string; url: string};
/** What `npm audit --json` prints. A name in `via` is a dependency with an entry of its own. */
type Report = {
	vulnerabilities?: Record<string, {via: Array<Advisory | string>}>;
	statusCode?: number;
	message?: string;
};

/** How mirrors and caches say that they have no such endpoint. Any other failure could hide an advisory. */
const noEndpointStatuses = [404, 405, 501];

function audit(): number {
	const everything = ['--package-lock-only', '--include=dev', '--include=optional', '--include=peer'];
	const {stdout, stderr} = spawnSync('npm', ['audit', '--json', ...everything], {encoding: 'utf8'});
	const {vulnerabilities, statusCode = 0, message}: Report = JSON.parse(stdout || '{}');
	if (noEndpointStatuses.includes(statusCode)) {
		console.log(`NOT AUDITED: this registry has no audit endpoint (HTTP ${statusCode}).`);
		return 0;
	}
	if (!vulnerabilities) {
		console.error(`The audit failed: ${message ?? stderr}`);
		return 1;
	}
	const advisories = Object.values(vulnerabilities).flatMap(({via}) => via.filter(cause => typeof cause !== 'string'));
	for (const {severity, name, title, url} of advisories) console.log(`${severity}: ${name}: ${title} (${url})`);
	const serious = advisories.filter(({severity}) => severity === 'high' || severity === 'critical');
	console.log(`Audited the lock file. High or critical advisories: ${serious.length}.`);
	return serious.length > 0 ? 1 : 0;
}

process.exitCode = audit();
