import {foldName} from '../protocol/paths.ts';

const envName = /^\.env($|\.)|\.env$/;
const keyName = /^id_(rsa|dsa|ecdsa|ed25519)(_\w+)?$|\.(pem|key|p12|pfx|ppk)$/;
const sampleName = /\.(example|sample|template|dist)(\.|$)/i;

const isNamed = (pattern: RegExp, name: string) => pattern.test(foldName(name)) && !sampleName.test(name);

export const isEnvName = (name: string): boolean => isNamed(envName, name);

export const isSecretName = (name: string): boolean => isEnvName(name) || isNamed(keyName, name);
