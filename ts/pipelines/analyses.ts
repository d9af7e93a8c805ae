// Every analysis by its name, so that `verify` can rerun it from run.json. Each loads only when it is needed.
import type { Analysis } from '../job/analysis.js';

export const ANALYSES: Record<string, () => Promise<Analysis<never, unknown>>> = {
  'find-sources': async () => (await import('../cubes/find-sources.js')).findSourcesAnalysis,
  'simulate cube': async () => (await import('../cubes/simulate-cube.js')).simulateCubeAnalysis,
  fit: async () => (await import('../fitting/fit/fit.js')).fitAnalysis,
  curve: async () => (await import('../fitting/curve/curve.js')).curveAnalysis,
  scan: async () => (await import('../fitting/scan/scan.js')).scanAnalysis,
  sample: async () => (await import('../fitting/sample/sample.js')).sampleAnalysis,
  toys: async () => (await import('../fitting/toys/toys.js')).toysAnalysis,
  'simulate events': async () => (await import('../fitting/toys/simulate-events.js')).simulateEventsAnalysis,
  spots: async () => (await import('../diffraction/images/commands/spots.js')).spotsAnalysis,
  azint: async () => (await import('../diffraction/images/commands/azint.js')).azintAnalysis,
  stills: async () => (await import('../diffraction/stills/stills.js')).stillsAnalysis,
  process: async () => (await import('./process.js')).processAnalysis,
  refine: async () => (await import('../structure/refinement/refine.js')).refineAnalysis,
  solve: async () => (await import('./solve.js')).solveAnalysis,
  merge: async () => (await import('../diffraction/merging/merge.js')).mergeAnalysis,
  validate: async () => (await import('../structure/validation/validate.js')).validateAnalysis,
  mr: async () => (await import('../structure/replacement/mr.js')).mrAnalysis,
  'simulate sweep': async () => (await import('../diffraction/simulation/simulate-sweep.js')).simulateSweepAnalysis,
  'simulate crystal': async () => (await import('../structure/simulation/simulate-crystal.js')).simulateCrystalAnalysis,
  trace: async () => (await import('../neutrons/trace.js')).traceAnalysis,
};
