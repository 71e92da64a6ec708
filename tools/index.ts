export {CommandTools} from './commandTools.ts';
export {createFile} from './createFile.ts';
export {deleteFile} from './deleteFile.ts';
export {editFile} from './editFile.ts';
export {FileTools} from './fileTools.ts';
export {readFile} from './readFile.ts';
export {search} from './search.ts';
export {writeFile} from './writeFile.ts';
