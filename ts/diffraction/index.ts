export type { SweepResult } from './process/result.js';
export type { SimulationOptions } from './simulation/options.js';
export { simulateSweep, type SimulatedSweep } from './simulation/simulate-sweep.js';
export type { StillResult } from './stills/report.js';
export type { StillsOptions } from './process/options.js';
export { processStills, type StillsResult } from './stills/stills.js';
