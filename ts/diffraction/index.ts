export type { SweepResult } from './result-schemas.js';
export type { SimulationOptions } from './simulation/options.js';
export type { SimulatedSweep } from './result-schemas.js';
export { simulateSweep } from './simulation/simulate-sweep.js';
export type { StillResult } from './result-schemas.js';
export type { StillsOptions } from './process/options.js';
export type { StillsResult } from './result-schemas.js';
export { processStills } from './stills/stills.js';
