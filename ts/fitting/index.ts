export { fit, type FitOptions } from './fit/fit.js';
export type { FitResult } from './result-schemas.js';
export {
  densityAt,
  type LoadedModel,
  type OpenedLikelihood,
  openLikelihood,
  openPosterior,
} from './fit/interactive.js';
export type { Estimate, Estimates } from './result-schemas.js';
export type { SimulatedEvents } from './result-schemas.js';
export { simulateEvents, type SimulateEventsOptions } from './toys/simulate-events.js';
export type { ToysResult } from './result-schemas.js';
export { fitToySamples, type ToysOptions } from './toys/toys.js';
export type { CurveResult } from './result-schemas.js';
export { type CurveOptions, fitCurve } from './curve/curve.js';
export type { SampleResult } from './result-schemas.js';
export { sample, type SampleOptions } from './sample/sample.js';
export type { ScanResult } from './result-schemas.js';
export { scan, type ScanOptions } from './scan/scan.js';
