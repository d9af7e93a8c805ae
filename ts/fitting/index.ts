export { fit, type FitOptions } from './fit/fit.js';
export type { FitResult } from './fit/result.js';
export { densityAt, type OpenedLikelihood, openLikelihood } from './fit/interactive.js';
export type { Estimate, Estimates } from './minimise/estimates.js';
export { type SimulatedEvents, simulateEvents, type SimulateEventsOptions } from './toys/simulate-events.js';
export { fitToySamples, type ToysOptions, type ToysResult } from './toys/toys.js';
export { type CurveOptions, type CurveResult, fitCurve } from './curve/curve.js';
export { sample, type SampleOptions, type SampleResult } from './sample/sample.js';
export { scan, type ScanOptions, type ScanResult } from './scan/scan.js';
