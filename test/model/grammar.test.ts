import {expect, test} from 'vitest';
import {grammarSchema} from '../../source/model/local/inference.ts';

const action = {
	type: 'object',
	properties: {action: {const: 'read_file'}, file: {enum: ['a.txt', 'b.txt']}, all: {type: 'boolean'}},
	required: ['action', 'file'],
};

test('a grammar keeps optional properties optional, and understands anyOf', () => {
	const {all, ...required} = action.properties;
	const shapes = [required, {...required, all}].map(properties => ({type: 'object', properties}));
	expect(grammarSchema({anyOf: [action, {type: 'string', maxLength: 9999}]})).toEqual({
		oneOf: [{oneOf: shapes}, {type: 'string'}],
	});
});
