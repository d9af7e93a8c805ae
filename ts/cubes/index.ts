export type { FindSourcesOptions } from './options.js';
export type { SourcesResult } from './result-schemas.js';
export { findSources } from './find-sources.js';
export type { Source } from './result-schemas.js';
export type { CubeSimulationOptions } from './options.js';
export type { Galaxy, SimulatedCube } from './result-schemas.js';
export { simulateCube } from './simulate-cube.js';
