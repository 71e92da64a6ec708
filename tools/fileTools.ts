import {ToolPackage} from '../source/toolkit/package.ts';
import {createFile} from './createFile.ts';
import {deleteFile} from './deleteFile.ts';
import {editFile} from './editFile.ts';
import {readFile} from './readFile.ts';
import {search} from './search.ts';
import {writeFile} from './writeFile.ts';

export class FileTools extends ToolPackage {
	constructor() {
		super([readFile, search, createFile, editFile, writeFile, deleteFile]);
	}
}
