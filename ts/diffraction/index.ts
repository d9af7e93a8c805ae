export type { SweepResult } from './result-schemas.js';
export type { SimulationOptions } from './simulation/options.js';
export type { SimulatedSweep } from './result-schemas.js';
export { simulateSweep } from './simulation/simulate-sweep.js';
export type { StillsOptions } from './stills/options.js';
export type { StillResult, StillsResult } from './stills/result-schemas.js';
export { processStills } from './stills/stills.js';
