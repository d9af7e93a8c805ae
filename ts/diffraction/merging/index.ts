export type { MergeOptions } from './options.js';
export { merge, mergeObservations } from './merge.js';
export type { Observations } from './observations.js';
export type { MergingOptions } from './options.js';
export type { MergingResult } from './result-schemas.js';
export type { ShellStatistics } from './result-schemas.js';
