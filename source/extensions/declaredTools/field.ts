import {type Document, isMap, isNode, isScalar, LineCounter, parseAllDocuments, visit} from 'yaml';
import type * as z from 'zod/mini';
import {messageOf} from '../../base/errors.ts';
import {isRecord} from '../../base/json.ts';
import {ValidationError, validate} from '../../base/validate.ts';
import {readConfigText} from '../../settings/configFile.ts';
import {type FoundFile, Problem} from '../toolFiles.ts';

type Source = {label: string; document: Document; lines: LineCounter};

/** A value in a YAML file, which knows where it stands. */
export class Field {
	readonly value: unknown;
	readonly #source: Source;
	readonly #path: PropertyKey[];

	constructor(value: unknown, source: Source, path: PropertyKey[] = []) {
		this.value = value;
		this.#source = source;
		this.#path = path;
	}

	at(...keys: PropertyKey[]): Field {
		const value = keys.reduce<unknown>((parent, key) => Object(parent)[key], this.value);
		return new Field(value, this.#source, [...this.#path, ...keys]);
	}

	/** The members of a mapping or a list. */
	entries(): Array<[string, Field]> {
		const keys = isRecord(this.value) || Array.isArray(this.value) ? Object.keys(this.value) : [];
		return keys.map(key => [key, this.at(key)]);
	}

	/** `offset` points into a text value. A value that is absent is blamed on the nearest one around it. */
	problem(cause: string, offset?: number): Problem {
		const {label, document, lines} = this.#source;
		for (let depth = this.#path.length; depth >= 0; depth--) {
			const node = document.getIn(this.#path.slice(0, depth), true);
			if (!isNode(node)) continue;
			const isInBlock = offset !== undefined && isScalar(node) && node.type === 'BLOCK_LITERAL';
			const further = isInBlock ? String(node.value).slice(0, offset).split('\n').length : 0;
			return new Problem(label, lines.linePos(node.range?.[0] ?? 0).line + further, cause);
		}
		return new Problem(label, 1, cause);
	}

	read<Schema extends z.core.$ZodType>(schema: Schema): z.output<Schema> {
		try {
			return validate(schema, this.value);
		} catch (error) {
			throw this.at(...(error instanceof ValidationError ? error.path : [])).problem(messageOf(error));
		}
	}
}

/** The documents in a YAML file. */
export function readYaml({file, label}: FoundFile): Field[] {
	const lines = new LineCounter();
	const problemAt = (offset: number, cause: string) => new Problem(label, lines.linePos(offset).line, cause);
	try {
		const text = (readConfigText(file) ?? '').replace(/\r\n?/g, '\n');
		if (text.includes('\0')) throw new Error('it is not UTF-8 text');
		return parseAllDocuments(text, {lineCounter: lines, prettyErrors: false, merge: true}).map(document => {
			visit(document, {
				Pair(_, {key}) {
					if (isMap(key)) throw problemAt(key.range?.[0] ?? 0, 'put quotes around a value that starts with {{');
				},
			});
			const [error] = document.errors;
			if (error) throw problemAt(error.pos[0], error.message);
			// A key with nothing after it is one that was left out. A circular alias is refused here too.
			const json = JSON.stringify(document.toJS(), (key, value) =>
				value === null && /^(tools|parameters|description|args|env|headers|params)$/.test(key) ? undefined : value,
			);
			return new Field(JSON.parse(json), {label, document, lines});
		});
	} catch (error) {
		throw error instanceof Problem ? error : new Problem(label, undefined, messageOf(error));
	}
}
