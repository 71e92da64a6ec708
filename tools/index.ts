export {CommandTools} from './commandTools.ts';
export {createFile} from './createFile.ts';
export {deleteFile} from './deleteFile.ts';
export {FileTools} from './fileTools.ts';
export {readFile} from './readFile.ts';
export {writeFile} from './writeFile.ts';
