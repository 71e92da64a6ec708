// The providers' SDKs touch these globals, and the first touch makes Node load all of its `fetch`.
export {Headers} from 'headers-polyfill';
