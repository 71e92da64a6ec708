// The CLI's chunks are cached scripts, in which `import()` cannot work. This file ships as it is, so it has no types.
module.exports = (url = '') => import(url);
