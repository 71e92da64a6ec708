import {loadYoga} from 'yoga-layout/load';

const yoga = {};

/** The CLI's build gives Ink this in place of `yoga-layout`, whose top-level `await` rules out a code cache. */
export default yoga;

export const layoutEngineReady: Promise<unknown> = loadYoga().then(loaded => Object.assign(yoga, loaded));
