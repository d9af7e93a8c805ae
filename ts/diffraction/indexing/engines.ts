// The engines of indexing and geometry refinement.
import { defineEngine, definePart, type ParamsOf } from '../../runtime/engine.js';
import { flag, matrix, real, tuple, whole } from '../../runtime/params.js';
import { SWEEP_MODEL } from '../engines.js';

const SPOTS = definePart({ name: 'SweepSpots', parts: [SWEEP_MODEL], inputs: { spots: 'f64' } });

/** Spots (x, y, z) to reciprocal vectors at φ = 0. */
export const reciprocalEngine = defineEngine(
  { name: 'indexing.reciprocal', parts: [SPOTS], outputs: { vectors: 'f64' } },
  (_, { spots }) => 8 * spots,
);

/** For each direction, the most prominent real-space vector along it and its score: four numbers. */
export const searchEngine = defineEngine(
  {
    name: 'indexing.search',
    params: {
      directions: whole(0, 1 << 22),
      /** A power of two. */
      bins: whole(16, 4096),
      /** Bins per 1/Å. */
      binsPerUnit: real(1, 1e6),
      minLength: real(),
      maxLength: real(),
    },
    inputs: { vectors: 'f32' },
    outputs: { peaks: 'f32' },
  },
  ({ directions, bins }) => 16 * directions + 8 * 4096 * bins,
);

/** For each start, the refined vector, its phase in turns and its coherence: five numbers. */
export const sharpenEngine = defineEngine(
  {
    name: 'indexing.sharpen',
    params: { rounds: whole(0, 100) },
    inputs: { vectors: 'f32', starts: 'f32' },
    outputs: { sharpened: 'f32' },
  },
  (_, { starts }) => 7 * starts,
);

/** Each spot's nearest Miller indices, and its offset from them. */
export const assignEngine = defineEngine(
  { name: 'indexing.assign', parts: [SPOTS], outputs: { hkl: 'i32', offsets: 'f32' } },
  (_, { spots }) => 8 * spots,
);

/** The orientation's 9 elements, s0, the detector's origin, fast and slow vectors, and the residual. */
export const NORMAL_COLUMNS = 22;

/** Residuals of spots, and the least-squares matrix of each segment of them. */
export const normalEquationsEngine = defineEngine(
  {
    name: 'indexing.normalEquations',
    parts: [SPOTS],
    params: {
      /** Multiply the sigmas of x, y and z. */
      scales: tuple(3),
      robustness: real(),
      reject: real(),
    },
    inputs: { hkl: 'i32', sigmas: 'f64', segments: 'i32' },
    outputs: { residuals: 'f64', deviations: 'f64', normals: 'f64' },
  },
  (_, { spots, segments }) => 8 * NORMAL_COLUMNS * (spots + NORMAL_COLUMNS * segments),
);

/** The directions are searched in this many bands, each of which gives one candidate. */
export const DIRECTION_BANDS = 128;

/** For each still, the rows a, b and c, the shift and the number of spots indexed: thirteen numbers. */
export const knownCellEngine = defineEngine(
  {
    name: 'indexing.knownCell',
    params: {
      /** The rows a, b and c of a right-handed primitive cell. */
      cell: matrix(),
      /** How many of them are sampled, over how many directions; how many of each are spun, through how many angles. */
      axes: whole(1, 3),
      directions: whole(1, 1 << 22),
      candidates: whole(1, DIRECTION_BANDS),
      spins: whole(1, 1 << 14),
      /** On each Miller index. */
      tolerance: real(0, 0.5),
      /** Whether to fit a common shift of the spots too. */
      fitShift: flag,
    },
    inputs: { vectors: 'f32', offsets: 'i32' },
    outputs: { lattices: 'f64' },
  },
  ({ axes, candidates, directions }, { offsets }) => 12 * directions + offsets * axes * (1024 + 112 * candidates),
);

export type SearchParams = ParamsOf<typeof searchEngine>;
export type NormalParams = ParamsOf<typeof normalEquationsEngine>;
export type KnownCellParams = ParamsOf<typeof knownCellEngine>;
