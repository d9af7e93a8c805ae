// The build makes this module with tools/bundle-assemblyscript.js.
export * as compiler from 'assemblyscript';
/** The declarations of WebAssembly's instructions, from the standard library. */
export const BUILTINS: string;
