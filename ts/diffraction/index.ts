export type { SweepResult } from './process/result.js';
export type { SimulationOptions } from './simulation/options.js';
export { simulateSweep, type SimulatedSweep } from './simulation/simulate-sweep.js';
export type { StillResult } from './stills/report.js';
export { processStills, type StillsOptions, type StillsResult } from './stills/stills.js';
