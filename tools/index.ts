import {ToolPackage} from '../source/toolkit/styles.ts';
import {checkCommand} from './checkCommand.ts';
import {createFile} from './createFile.ts';
import {deleteFile} from './deleteFile.ts';
import {editFile} from './editFile.ts';
import {readFile} from './readFile.ts';
import {runCommand} from './runCommand.ts';
import {search} from './search.ts';
import {writeFile} from './writeFile.ts';

export {checkCommand, createFile, deleteFile, editFile, readFile, runCommand, search, writeFile};

export class FileTools extends ToolPackage {
	constructor() {
		super([readFile, search, createFile, editFile, writeFile, deleteFile]);
	}
}

export class CommandTools extends ToolPackage {
	constructor() {
		super([runCommand, checkCommand]);
	}
}
