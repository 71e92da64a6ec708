import {ToolPackage} from '../source/toolkit/package.ts';
import {createFile} from './createFile.ts';
import {deleteFile} from './deleteFile.ts';
import {readFile} from './readFile.ts';
import {writeFile} from './writeFile.ts';

export class FileTools extends ToolPackage {
	constructor() {
		super([readFile, createFile, writeFile, deleteFile]);
	}
}
