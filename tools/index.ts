export {createFile} from './createFile.ts';
export {deleteFile} from './deleteFile.ts';
export {readFile} from './readFile.ts';
export {writeFile} from './writeFile.ts';
