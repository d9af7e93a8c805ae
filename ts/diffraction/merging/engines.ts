// The engines of kernels/diffraction/merging. Those with a `tally` give fixed-point sums: see tally.ts.
import { CHANGE_IN_TWELFTHS, MAX_INDEX, REFLECTION_SYMMETRY } from '../../crystal/engines.js';
import { defineEngine, definePart, type ParamsOf } from '../../runtime/engine.js';
import {
  flag,
  list,
  matrix,
  real,
  record,
  SEED,
  tuple,
  type ValueOf,
  vector,
  whole,
  word,
} from '../../runtime/params.js';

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
export const DOSE_SUMS = ['reflections', 'pairs', 'difference', 'intensity', 'chiSquared'] as const;
// prettier-ignore
export const CRYSTAL_SUMS = [
  'reflections', 'alone', 'compared', 'weight', 'sumWith', 'squaresWith', 'varianceWith', 'sumWithout', 'squaresWithout',
  'varianceWithout', 'excess', 'excessWeight',
] as const;
export const COMBINE_COUNTS = ['combined', 'overloaded', 'nearAxis', 'tooPartial'] as const;
// prettier-ignore
export const MTZ_FIELDS = [
  'h', 'k', 'l', 'isym', 'batch', 'intensity', 'sigma', 'profile', 'profileSigma', 'scale', 'fraction', 'flag', 'x', 'y', 'angle',
] as const;
export const OBSERVATION_WORDS = 8;
export const DIRECTION_SIDE = 64;
export const PIXEL_SIDE = 48;
export const HARMONIC_ORDER = 6;
export const LEVEL_BINS = 1025;

export const TABLE = { hkl: 'i32', intensity: 'f32', sigma: 'f32', position: 'f32', sweep: 'i32' } as const;
export const RUNS = { observations: 'u32', uniques: 'u32', first: 'i32', rejections: 'u8' } as const;
export const SCALED_RUNS = { ...RUNS, terms: 'f32', surfaces: 'i32' } as const;
// prettier-ignore
export const PARTIALS = {
  zeta: 'f32', d: 'f32', position: 'f32', correction: 'f32', sweep: 'i32', firstPartial: 'i32',
  frame: 'i32', sum: 'f32', sumVariance: 'f32', fit: 'f32', fitVariance: 'f32', flags: 'u8', sweeps: 'f32', states: 'f32',
} as const;

const OBSERVATIONS = definePart({ name: 'ObservationTable', inputs: TABLE });

const INDICES = definePart({
  name: 'IndexSpace',
  params: {
    symmetry: REFLECTION_SYMMETRY,
    /** Reciprocal. */
    metric: matrix(),
    /** The greatest |h|, |k| and |l|. */
    box: vector(whole(0, MAX_INDEX)),
  },
});

const SELECTION = definePart({
  name: 'ObservationSelection',
  parts: [INDICES],
  params: {
    changeInTwelfths: CHANGE_IN_TWELFTHS,
    /** Limits of 1/d², of each reflection's random lot, and of the columns of constant h and k in the box. */
    resolution: tuple(2),
    lots: tuple(2),
    columns: tuple(2),
    everyAxis: flag,
    seed: SEED,
  },
});

/** Sorted observations with their scales, and the error model's three terms. */
const SCALED = definePart({
  name: 'ScaledReflections',
  params: { pivot: real(0, 1e6), a: real(1e-6, 1e6), b: real(0, 1e3), c: real(0, 1e15) },
  inputs: SCALED_RUNS,
});

/** The mean intensity at even steps of 1/d². */
const WILSON = definePart({ name: 'WilsonCurve', params: { wilsonStep: real(1e-12, 1e6) }, inputs: { wilson: 'f32' } });

const PARTIAL_REFLECTIONS = definePart({
  name: 'PartialReflections',
  params: { leastZeta: real(0, 1), preferFit: flag },
  inputs: PARTIALS,
});

/** The 1/d² beyond which the data are noise. */
const SIGNAL_LIMIT = real();

const TALLY = { tally: 'i64' } as const;
const TALLY_COPIES = 1 << 23;
const passMemory = (_: object, { rejections }: { rejections: number }): number => 4 * rejections + TALLY_COPIES;

export const surveyEngine = defineEngine(
  {
    name: 'merging.survey',
    parts: [OBSERVATIONS],
    params: { metric: matrix() },
    results: { measured: 'number', greatestInverseDSquared: 'number', greatestDSquared: 'number' },
  },
  (_, { sweep }) => sweep / 100,
);

export const sampleEngine = defineEngine(
  {
    name: 'merging.sample',
    parts: [OBSERVATIONS],
    params: { first: whole(0, 1 << 30), stride: whole(1, 1 << 20) },
    outputs: { sample: 'f32' },
  },
  ({ stride }, { sweep }) => (28 * sweep) / stride,
);

export const mtzRowsEngine = defineEngine(
  {
    name: 'merging.mtzRows',
    params: {
      width: whole(1, 1 << 16),
      /** For each of `MTZ_FIELDS`, or −1. */
      columns: tuple(MTZ_FIELDS.length, whole(-1)),
      bigEndian: flag,
      /** The number that stands for a missing value, if one does. */
      missing: list(real()),
      batchEnd: whole(1, 1 << 24),
    },
    inputs: { rows: 'u8', inverses: 'i32', sweepOfBatch: 'i32', sweeps: 'f64' },
    outputs: { ...TABLE, fractions: 'f32', batches: 'u32' },
    results: { firstFault: 'number', hasPartials: 'number' },
  },
  ({ width }, { rows }) => (10 * rows) / width,
);

export const censusEngine = defineEngine(
  { name: 'merging.census', parts: [OBSERVATIONS, SELECTION], outputs: TALLY },
  () => TALLY_COPIES,
);

export const selectEngine = defineEngine(
  {
    name: 'merging.select',
    parts: [OBSERVATIONS, SELECTION],
    params: { firstRow: whole(0) },
    inputs: { sweeps: 'f32', beams: 'f32', excludedFrames: 'u8', excludedBands: 'f32' },
    outputs: { keys: 'u64', records: 'u32' },
    results: { excluded: 'number' },
  },
  (_, { sweep }) => 52 * sweep,
);

export const sortEngine = defineEngine(
  { name: 'merging.sort', parts: [INDICES], inputs: { keys: 'u64', records: 'u32' }, outputs: RUNS },
  (_, { keys }) => 70 * keys,
);

export const possibleEngine = defineEngine(
  { name: 'merging.possible', parts: [INDICES], inputs: { edges: 'f32' }, outputs: TALLY },
  () => TALLY_COPIES,
);

export const scaleSumsEngine = defineEngine(
  {
    name: 'merging.scaleSums',
    parts: [SCALED],
    params: { signalLimit: SIGNAL_LIMIT, curvature: flag },
    outputs: TALLY,
  },
  passMemory,
);

/** A term of ln G, whose cells start at `offset` in the table of `terms`. */
const SCALE_PART = record('ScalePart', {
  /** A value for each of `points` frames; spherical harmonics over the directions; or a grid over the detector, `points` a side. */
  shape: word('curve', 'harmonics', 'grid'),
  points: whole(1, 1 << 24),
  offset: whole(0),
  /** See `Smoothness`. A surface has only the level, which for a harmonic is divided by its order. */
  width: real(0),
  drift: real(0),
  level: real(0),
});

/**
 * Fits the parts' `parameters`, which `terms` holds expanded, and gives them with their table. Without `hasEveryRange` it
 * reads no observations, but takes the totals of `merging.scaleSums` from `earlier`, the first of them with curvatures. Until
 * it `isDone`, the table is then the next one to be summed.
 */
export const fitScalesEngine = defineEngine(
  {
    name: 'merging.fitScales',
    parts: [SCALED],
    params: {
      parts: list(SCALE_PART),
      signalLimit: SIGNAL_LIMIT,
      evaluations: whole(1, 1000),
      tolerance: real(0, 1),
      hasEveryRange: flag,
    },
    inputs: { parameters: 'f64', earlier: 'f64' },
    outputs: { fitted: 'f64', table: 'f64' },
    results: { isDone: 'number' },
  },
  passMemory,
);

/** For each shell of a sample of the repeated reflections: its least 1/d², its half sets' rank correlation, and its pairs. */
export const halfCorrelationsEngine = defineEngine(
  {
    name: 'merging.halfCorrelations',
    parts: [WILSON],
    params: { mostPairs: whole(1, 1 << 24), leastInShell: whole(1, 1 << 24), mostShells: whole(1, 1000) },
    inputs: { merged: 'f32' },
    results: { starts: 'numbers', correlations: 'numbers', counts: 'numbers' },
  },
  (_, { merged }) => merged,
);

export const frameSumsEngine = defineEngine(
  { name: 'merging.frameSums', parts: [SCALED, WILSON], params: { signalLimit: SIGNAL_LIMIT }, outputs: TALLY },
  passMemory,
);

export const operatorSumsEngine = defineEngine(
  { name: 'merging.operatorSums', parts: [SCALED, WILSON], inputs: { relations: 'u8' }, outputs: TALLY },
  passMemory,
);

export const deviationSumsEngine = defineEngine(
  { name: 'merging.deviationSums', parts: [SCALED], params: { matesApart: flag, cap: real(1, 1e3) }, outputs: TALLY },
  passMemory,
);

export const bijvoetSumsEngine = defineEngine(
  { name: 'merging.bijvoetSums', parts: [SCALED, WILSON], outputs: TALLY },
  passMemory,
);

export const doseSumsEngine = defineEngine(
  {
    name: 'merging.doseSums',
    parts: [SCALED, WILSON],
    params: { signalLimit: SIGNAL_LIMIT, matesApart: flag, steps: whole(1, 1 << 12) },
    inputs: { doses: 'i32' },
    outputs: TALLY,
  },
  passMemory,
);

export const crystalSumsEngine = defineEngine(
  {
    name: 'merging.crystalSums',
    parts: [SCALED, WILSON],
    params: { signalLimit: SIGNAL_LIMIT, crystals: whole(1, 1 << 20) },
    inputs: { crystalOfFrame: 'i32' },
    outputs: TALLY,
  },
  (_, { rejections }) => 12 * rejections + TALLY_COPIES,
);

export const rejectEngine = defineEngine(
  {
    name: 'merging.reject',
    parts: [SCALED, WILSON],
    params: {
      signalLimit: SIGNAL_LIMIT,
      limit: real(),
      anomalous: real(),
      wilsonLimit: real(),
      freshB: real(),
      fadedDecay: real(),
    },
    inputs: { badFrames: 'u8' },
    outputs: { verdicts: 'u8', ...TALLY },
  },
  (_, { rejections }) => 13 * rejections,
);

export const mergeEngine = defineEngine(
  { name: 'merging.merge', parts: [SCALED], params: { matesApart: flag, seed: SEED }, outputs: { merged: 'f32' } },
  (_, { rejections, first }) => 4 * rejections + 4 * MERGED_WIDTH * first,
);

export const expectedEngine = defineEngine(
  { name: 'merging.expected', parts: [SCALED], inputs: { before: 'f32' }, outputs: { expected: 'f32' } },
  (_, { rejections, before }) => 4 * (rejections + before),
);

export const unmergedEngine = defineEngine(
  {
    name: 'merging.unmerged',
    parts: [SCALED],
    params: { extraColumns: whole(0, 16), greatestInverseDSquared: real() },
    inputs: { labels: 'f32', extras: 'f32' },
    outputs: { rows: 'f32' },
  },
  ({ extraColumns }, { rejections }) => 4 * (13 + extraColumns) * rejections,
);

export const rangesEngine = defineEngine(
  { name: 'merging.ranges', params: { width: whole(1, 1024) }, inputs: { rows: 'f32' }, outputs: { ranges: 'f32' } },
  ({ width }) => 16 * width,
);

export const fileRowsEngine = defineEngine(
  {
    name: 'merging.fileRows',
    parts: [WILSON],
    params: {
      symmetry: REFLECTION_SYMMETRY,
      changeInTwelfths: CHANGE_IN_TWELFTHS,
      seed: SEED,
      freeFraction: real(0, 1),
    },
    inputs: { merged: 'f32' },
    outputs: { rows: 'f32' },
  },
  (_, { merged }) => 3 * merged,
);

export const rockingSumsEngine = defineEngine(
  { name: 'merging.rockingSums', parts: [PARTIAL_REFLECTIONS], outputs: TALLY },
  () => TALLY_COPIES,
);

export const partialScaleSumsEngine = defineEngine(
  { name: 'merging.partialScaleSums', parts: [PARTIAL_REFLECTIONS], inputs: { expected: 'f32' }, outputs: TALLY },
  () => TALLY_COPIES,
);

export const combineEngine = defineEngine(
  {
    name: 'merging.combine',
    parts: [PARTIAL_REFLECTIONS],
    params: { leastFraction: real(1e-6, 1) },
    outputs: { intensity: 'f32', sigma: 'f32', centroid: 'f32', extras: 'f32', ...TALLY },
  },
  (_, { zeta }) => 36 * zeta,
);

export type IndexParams = ParamsOf<typeof INDICES>;
export type SelectionParams = ParamsOf<typeof SELECTION>;
export type ModelParams = ParamsOf<typeof SCALED>;
export type ScalePart = ValueOf<typeof SCALE_PART>;
export type MtzRowParams = ParamsOf<typeof mtzRowsEngine>;
