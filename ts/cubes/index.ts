export type { FindSourcesOptions } from './options.js';
export { findSources, type SourcesResult } from './find-sources.js';
export type { Source } from './measure.js';
export type { CubeSimulationOptions } from './options.js';
export { simulateCube, type Galaxy, type SimulatedCube } from './simulate-cube.js';
