/** wasm/gemmi/module.cpp, compiled and in base 64. wasm/gemmi/build.mk writes the module. */
declare const binary: string;
export default binary;
