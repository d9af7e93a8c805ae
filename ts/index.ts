// The package's public interface, in Node and in browsers.
export * from './checks/index.js';
export * from './cubes/index.js';
export * from './crystal/index.js';
export * from './diffraction/images/index.js';
export * from './diffraction/index.js';
export * from './diffraction/merging/index.js';
export * from './formula/index.js';
export * from './fitting/index.js';
export * from './neutrons/index.js';
export type { ProcessOptions } from './pipelines/options.js';
export type { ProcessResult } from './pipelines/result-schemas.js';
export { processImages } from './pipelines/process.js';
export { solve } from './pipelines/solve.js';
export type { SolveOptions } from './pipelines/options.js';
export type { SolveResult } from './pipelines/result-schemas.js';
export * from './job/index.js';
export * from './shards/index.js';
export * from './structure/index.js';
