import {ToolPackage} from '../source/toolkit/package.ts';
import {checkCommand} from './checkCommand.ts';
import {runCommand} from './runCommand.ts';

export class CommandTools extends ToolPackage {
	constructor() {
		super([runCommand, checkCommand]);
	}
}
