// The engines of kernels/diffraction/merging. Those with a `tally` give fixed-point sums: see tally.ts.
import { defineEngine, shape } from '../../runtime/engine.js';
import type { Mat3, Vec3 } from '../../numeric/vec3.js';

/** The columns of `merging.merge`'s rows, as `Merged` in merge.cpp describes them. */
// prettier-ignore
export const MERGED = {
  h: 0, k: 1, l: 2, inverseDSquared: 3, epsilon: 4, centric: 5, absent: 6,
  intensity: 7, sigma: 8, plus: 9, plusSigma: 10, minus: 11, minusSigma: 12, plusCount: 13, minusCount: 14,
  sum: 15, deviation: 16, mateSum: 17, mateDeviation: 18, chiSquared: 19, freedom: 20,
  firstHalf: 21, secondHalf: 22, firstDifference: 23, secondDifference: 24,
} as const;
export const MERGED_WIDTH = 25;

// prettier-ignore
export const FRAME_SUMS = [
  'count', 'rejected', 'signal', 'strength', 'strengthWeight', 'pairs', 'w', 'wx', 'wy', 'wxx', 'wyy', 'wxy',
  'deviation', 'intensity',
] as const;
export const COMBINE_COUNTS = ['combined', 'overloaded', 'nearAxis', 'tooPartial'] as const;
// prettier-ignore
export const MTZ_FIELDS = [
  'h', 'k', 'l', 'isym', 'batch', 'intensity', 'sigma', 'profile', 'profileSigma', 'scale', 'fraction', 'flag', 'x', 'y', 'angle',
] as const;
export const OBSERVATION_WORDS = 8;
export const DIRECTION_SIDE = 64;
export const PIXEL_SIDE = 48;
export const STILL_TERMS = 6;
export const LEVEL_BINS = 1025;

export interface SymmetryParams {
  rotations: Mat3[];
  translations: Vec3[];
  centring: Vec3[];
  asuKind: number;
  toStandard: Mat3;
}

export interface IndexParams {
  symmetry: SymmetryParams;
  /** Reciprocal. */
  metric: Mat3;
  /** The greatest |h|, |k| and |l|. */
  box: Vec3;
}

export interface SelectionParams extends IndexParams {
  changeInTwelfths: Mat3;
  /** Limits of 1/d², of each reflection's random lot, and of the columns of constant h and k in the box. */
  resolution: readonly [number, number];
  lots: readonly [number, number];
  columns: readonly [number, number];
  everyAxis: boolean;
  seed: number;
}

export interface ModelParams {
  pivot: number;
  a: number;
  b: number;
  c: number;
}

interface SignalParams {
  /** The 1/d² beyond which the data are noise. */
  signalLimit: number;
}

export interface MtzRowParams {
  width: number;
  /** For each of `MTZ_FIELDS`. */
  columns: number[];
  bigEndian: boolean;
  /** The number that stands for a missing value, if one does. */
  missing: number[];
  batchEnd: number;
}

export interface StillParams {
  metric: Mat3;
  centre: Vec3;
  pivot: number;
  relativeError: number;
  lagError: number;
}

type WilsonParams = { wilsonStep: number };
type PartialParams = { leastZeta: number; preferFit: boolean };

export const TABLE = { hkl: 'i32', intensity: 'f32', sigma: 'f32', position: 'f32', sweep: 'i32' } as const;
export const RUNS = { observations: 'u32', uniques: 'u32', first: 'i32', rejections: 'u8' } as const;
export const SCALED_RUNS = { ...RUNS, terms: 'f32', surfaces: 'i32' } as const;
// prettier-ignore
export const PARTIALS = {
  zeta: 'f32', d: 'f32', position: 'f32', correction: 'f32', sweep: 'i32', firstPartial: 'i32',
  frame: 'i32', sum: 'f32', sumVariance: 'f32', fit: 'f32', fitVariance: 'f32', flags: 'u8', sweeps: 'f32', states: 'f32',
} as const;

// prettier-ignore
export const STILLS = {
  hkl: 'i32', intensity: 'f32', sigma: 'f32', lag: 'f32', position: 'f32', first: 'i32', others: 'f32', crystals: 'f32',
} as const;

const TALLY = { tally: 'i64' } as const;
const TALLY_COPIES = 1 << 23;
const passMemory = (_: object, { rejections }: { rejections: number }): number => 4 * rejections + TALLY_COPIES;

export const surveyEngine = defineEngine({
  name: 'merging.survey',
  params: shape<{ metric: Mat3 }>(),
  inputs: TABLE,
  outputs: {},
  results: shape<{ measured: number; greatestInverseDSquared: number; greatestDSquared: number }>(),
  memory: (_, { sweep }) => sweep / 100,
});

export const sampleEngine = defineEngine({
  name: 'merging.sample',
  params: shape<{ first: number; stride: number }>(),
  inputs: TABLE,
  outputs: { sample: 'f32' },
  memory: ({ stride }, { sweep }) => (28 * sweep) / stride,
});

export const mtzRowsEngine = defineEngine({
  name: 'merging.mtzRows',
  params: shape<MtzRowParams>(),
  inputs: { rows: 'u8', inverses: 'i32', sweepOfBatch: 'i32', sweeps: 'f64' },
  outputs: { ...TABLE, fractions: 'f32', batches: 'u32' },
  results: shape<{ firstFault: number; hasPartials: number }>(),
  memory: ({ width }, { rows }) => (10 * rows) / width,
});

export const censusEngine = defineEngine({
  name: 'merging.census',
  params: shape<SelectionParams>(),
  inputs: TABLE,
  outputs: TALLY,
  memory: () => TALLY_COPIES,
});

export const selectEngine = defineEngine({
  name: 'merging.select',
  params: shape<SelectionParams & { firstRow: number }>(),
  inputs: { ...TABLE, sweeps: 'f32', beams: 'f32' },
  outputs: { keys: 'u64', records: 'u32' },
  memory: (_, { sweep }) => 52 * sweep,
});

export const sortEngine = defineEngine({
  name: 'merging.sort',
  params: shape<IndexParams>(),
  inputs: { keys: 'u64', records: 'u32' },
  outputs: RUNS,
  memory: (_, { keys }) => 70 * keys,
});

export const possibleEngine = defineEngine({
  name: 'merging.possible',
  params: shape<IndexParams>(),
  inputs: { edges: 'f32' },
  outputs: TALLY,
  memory: () => TALLY_COPIES,
});

export const scaleSumsEngine = defineEngine({
  name: 'merging.scaleSums',
  params: shape<ModelParams & SignalParams & { curvature: boolean }>(),
  inputs: SCALED_RUNS,
  outputs: TALLY,
  memory: passMemory,
});

export const frameSumsEngine = defineEngine({
  name: 'merging.frameSums',
  params: shape<ModelParams & WilsonParams & SignalParams>(),
  inputs: { ...SCALED_RUNS, wilson: 'f32' },
  outputs: TALLY,
  memory: passMemory,
});

export const operatorSumsEngine = defineEngine({
  name: 'merging.operatorSums',
  params: shape<ModelParams & WilsonParams>(),
  inputs: { ...SCALED_RUNS, wilson: 'f32', relations: 'u8' },
  outputs: TALLY,
  memory: passMemory,
});

export const deviationSumsEngine = defineEngine({
  name: 'merging.deviationSums',
  params: shape<ModelParams & { matesApart: boolean; cap: number }>(),
  inputs: SCALED_RUNS,
  outputs: TALLY,
  memory: passMemory,
});

export const bijvoetSumsEngine = defineEngine({
  name: 'merging.bijvoetSums',
  params: shape<ModelParams & WilsonParams>(),
  inputs: { ...SCALED_RUNS, wilson: 'f32' },
  outputs: TALLY,
  memory: passMemory,
});

export const rejectEngine = defineEngine({
  name: 'merging.reject',
  params: shape<
    ModelParams &
      WilsonParams &
      SignalParams &
      Record<'limit' | 'anomalous' | 'wilsonLimit' | 'freshB' | 'fadedDecay', number>
  >(),
  inputs: { ...SCALED_RUNS, wilson: 'f32', badFrames: 'u8' },
  outputs: { verdicts: 'u8', ...TALLY },
  memory: (_, { rejections }) => 13 * rejections,
});

export const mergeEngine = defineEngine({
  name: 'merging.merge',
  params: shape<ModelParams & { matesApart: boolean; seed: number }>(),
  inputs: SCALED_RUNS,
  outputs: { merged: 'f32' },
  memory: (_, { rejections, first }) => 4 * rejections + 4 * MERGED_WIDTH * first,
});

export const expectedEngine = defineEngine({
  name: 'merging.expected',
  params: shape<ModelParams>(),
  inputs: { ...SCALED_RUNS, before: 'f32' },
  outputs: { expected: 'f32' },
  memory: (_, { rejections, before }) => 4 * (rejections + before),
});

export const unmergedEngine = defineEngine({
  name: 'merging.unmerged',
  params: shape<ModelParams & { extraColumns: number; greatestInverseDSquared: number }>(),
  inputs: { ...SCALED_RUNS, labels: 'f32', extras: 'f32' },
  outputs: { rows: 'f32' },
  memory: ({ extraColumns }, { rejections }) => 4 * (13 + extraColumns) * rejections,
});

export const rangesEngine = defineEngine({
  name: 'merging.ranges',
  params: shape<{ width: number }>(),
  inputs: { rows: 'f32' },
  outputs: { ranges: 'f32' },
  memory: ({ width }) => 16 * width,
});

export const fileRowsEngine = defineEngine({
  name: 'merging.fileRows',
  params: shape<
    WilsonParams & { symmetry: SymmetryParams; changeInTwelfths: Mat3; seed: number; freeFraction: number }
  >(),
  inputs: { merged: 'f32', wilson: 'f32' },
  outputs: { rows: 'f32' },
  memory: (_, { merged }) => 3 * merged,
});

export const rockingSumsEngine = defineEngine({
  name: 'merging.rockingSums',
  params: shape<PartialParams>(),
  inputs: PARTIALS,
  outputs: TALLY,
  memory: () => TALLY_COPIES,
});

export const partialScaleSumsEngine = defineEngine({
  name: 'merging.partialScaleSums',
  params: shape<PartialParams>(),
  inputs: { ...PARTIALS, expected: 'f32' },
  outputs: TALLY,
  memory: () => TALLY_COPIES,
});

export const combineEngine = defineEngine({
  name: 'merging.combine',
  params: shape<PartialParams & { leastFraction: number }>(),
  inputs: PARTIALS,
  outputs: { intensity: 'f32', sigma: 'f32', centroid: 'f32', extras: 'f32', ...TALLY },
  memory: (_, { zeta }) => 36 * zeta,
});

export const otherEquivalentsEngine = defineEngine({ ...expectedEngine, name: 'merging.otherEquivalents' });

export const stillSumsEngine = defineEngine({
  name: 'merging.stillSums',
  params: shape<StillParams>(),
  inputs: STILLS,
  outputs: { sums: 'f32' },
  memory: (_, { first }) => 124 * first,
});

export const wholeStillsEngine = defineEngine({
  name: 'merging.wholeStills',
  params: shape<StillParams>(),
  inputs: STILLS,
  outputs: { whole: 'f32', wholeSigma: 'f32', fractions: 'f32' },
  memory: (_, { lag }) => 12 * lag,
});
