// The source that surrounds every compiled program. The build makes this module from wasm/formula/ and sidecar/programs/.
export const ASSEMBLYSCRIPT_LIBRARY: string;
export const CUDA_BEFORE: string;
export const CUDA_AFTER: string;
