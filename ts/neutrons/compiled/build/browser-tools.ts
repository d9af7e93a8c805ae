// package.json's "#mcstas-tools" is node-tools.ts, or this file in a browser.

export const findLibrary = (): undefined => undefined;

export const examineTools = async (): Promise<{ works: boolean; detail: string; advice: string[] }> => ({
  works: false,
  detail: 'a browser cannot compile',
  advice: [],
});
