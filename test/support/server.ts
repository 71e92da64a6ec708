import {onTestFinished} from 'vitest';
import {startModel} from '../harness/model.ts';

export {call, calls, chunk, done, raw, sse} from '../harness/model.ts';

export const scriptedServer = (replies, routes) => startModel(onTestFinished, replies, routes);
