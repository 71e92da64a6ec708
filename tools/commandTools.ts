import {ToolPackage} from '../source/toolkit/package.ts';

export class CommandTools extends ToolPackage {}
