/** The launcher holds the assets open, so it can give a path to this build's even after `dist` is replaced. */
export const {assetPath} = import.meta as ImportMeta & {assetPath(name: string): string};
