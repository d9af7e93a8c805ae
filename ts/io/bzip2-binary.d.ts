/** libbzip2's WebAssembly module in base 64, written by wasm/bzip2/build.mk. */
declare const binary: string;
export default binary;
