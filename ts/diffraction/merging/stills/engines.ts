// The engines of post-refinement: kernels/diffraction/stills/post_refinement.cpp and equivalents.cpp.
import { defineEngine, definePart, type ParamsOf } from '../../../runtime/engine.js';
import { flag, list, matrix, real, tuple, whole } from '../../../runtime/params.js';

/** Of each crystal, as partiality.hpp describes them. */
export const STILL_TERMS = 20;
/** A crystal's record: its terms, the factor on its model's variance, its wavelength and its orientation. */
export const STILL_FIELDS = STILL_TERMS + 11;
/** The parts of an observation's variance: counting, the core's height, the halo's, and the excitation error. */
export const VARIANCE_PARTS = 4;
export const WILSON_SHELLS = 64;
export const PARTIALITY_BINS = 8;
/** Tallies are in fixed point, as `totalsOf` reads them. */
export const TALLY_UNIT = 1 << 20;

/** Crystal i owns the rows from first[i] to first[i + 1] − 1. */
const ROWS = definePart({ name: 'StillRows', inputs: { intensity: 'f32', sigma: 'f32', first: 'i32' } });

const MODEL = definePart({
  name: 'StillModel',
  parts: [ROWS],
  params: {
    /** A typical 1/d and the rocking width there, in 1/Å: the units of the terms. */
    typicalLength: real(1e-4, 100),
    typicalWidth: real(1e-9, 1),
    /** The factor on each part of the variance. */
    variances: tuple(VARIANCE_PARTS, real(0, 1e6)),
  },
  inputs: { hkl: 'i32', crystals: 'f32' },
});

/** The mean intensity in shells of equal width in 1/d. */
const WILSON = definePart({ name: 'StillWilson', params: { shellWidth: real(1e-6, 100) }, inputs: { wilson: 'f32' } });

const SHARES = definePart({
  name: 'StillShares',
  parts: [ROWS, WILSON],
  params: { countingVariance: real(0, 1e6) },
  inputs: { shares: 'f32' },
});

/** Sorts rows into runs of equivalents, after each crystal's own change of indices. Friedel mates are equivalent. */
export const groupEngine = defineEngine(
  {
    name: 'stills.group',
    params: { rotations: list(matrix(whole(-100, 100))) },
    inputs: { hkl: 'i32', first: 'i32', changes: 'i32' },
    /** The changed indices and the run of each row; the rows in order of run, and where each run starts. */
    outputs: { changed: 'i32', run: 'i32', order: 'i32', runs: 'i32' },
  },
  (_, { hkl }) => 16 * hkl,
);

/** What the model says of each row. For each shell, `tally` has sums of weights, and of weighted intensities and errors over `wilson`. */
export const sharesEngine = defineEngine(
  {
    name: 'stills.shares',
    parts: [MODEL, WILSON],
    params: { tallyEvery: whole(1) },
    outputs: { shares: 'f32', tally: 'i64' },
  },
  (_, { sigma }) => 16 * sigma,
);

/** For each row, the whole intensity that its equivalents lead one to expect. */
export const expectationsEngine = defineEngine(
  {
    name: 'stills.expectations',
    parts: [SHARES],
    inputs: { order: 'i32', runs: 'i32' },
    outputs: { expectations: 'f32' },
  },
  (_, { sigma }) => 12 * sigma,
);

/** One Gauss–Newton step for each crystal's terms, which are restrained to `means` by `spreads`. */
export const crystalStepsEngine = defineEngine(
  {
    name: 'stills.crystalSteps',
    parts: [MODEL],
    params: { means: tuple(STILL_TERMS), spreads: tuple(STILL_TERMS, real(1e-6, 1e6)) },
    inputs: { expectations: 'f32' },
    /**
     * For each crystal: the rows of its terms' covariance matrix, each followed by the term's step; and for each part of
     * the variance, the sum of its share and that of its share times the squared deviation.
     */
    outputs: { steps: 'f64', deviations: 'f32' },
  },
  (_, { first }) => 3400 * first,
);

/** Whole intensities. For each bin of partiality, `tally` has a count, and weighted sums of the observed and the expected. */
export const wholesEngine = defineEngine(
  {
    name: 'stills.wholes',
    parts: [SHARES],
    /** `commonVariance` is the relative variance that is left out of the errors, as merging fits it. */
    params: { commonVariance: real(0, 1e6), dropsStrays: flag, tallyEvery: whole(1) },
    inputs: { expectations: 'f32' },
    outputs: { whole: 'f32', wholeSigma: 'f32', fractions: 'f32', tally: 'i64' },
  },
  (_, { sigma }) => 12 * sigma,
);

/** Each crystal's best measured rows, up to `most`: the row or −1, its intensity over the mean, and its weight. */
export const bestRowsEngine = defineEngine(
  {
    name: 'stills.bestRows',
    parts: [SHARES],
    params: { most: whole(1, 1 << 16) },
    outputs: { rows: 'i32', values: 'f32', weights: 'f32' },
  },
  ({ most }, { first }) => 12 * most * first,
);

export type StillModelParams = ParamsOf<typeof MODEL>;
