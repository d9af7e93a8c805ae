// The engines of indexing and geometry refinement.
import { defineEngine, shape } from '../../runtime/engine.js';
import type { Mat3 } from '../../numeric/vec3.js';
import type { ModelParams } from '../sweep-model.js';

/** Spots (x, y, z) to reciprocal vectors at φ = 0. */
export const reciprocalEngine = defineEngine({
  name: 'indexing.reciprocal',
  params: shape<{ model: ModelParams }>(),
  inputs: { knots: 'f64', spots: 'f64' },
  outputs: { vectors: 'f64' },
  memory: (_, { spots }) => 8 * spots,
});

export interface SearchParams {
  directions: number;
  /** A power of two. */
  bins: number;
  /** Bins per 1/Å. */
  binsPerUnit: number;
  minLength: number;
  maxLength: number;
}

/** For each direction, the most prominent real-space vector along it and its score: four numbers. */
export const searchEngine = defineEngine({
  name: 'indexing.search',
  params: shape<SearchParams>(),
  inputs: { vectors: 'f32' },
  outputs: { peaks: 'f32' },
  memory: ({ directions, bins }) => 16 * directions + 8 * 4096 * bins,
});

/** For each start, the refined vector, its phase in turns and its coherence: five numbers. */
export const sharpenEngine = defineEngine({
  name: 'indexing.sharpen',
  params: shape<{ rounds: number }>(),
  inputs: { vectors: 'f32', starts: 'f32' },
  outputs: { sharpened: 'f32' },
  memory: (_, { starts }) => 7 * starts,
});

/** Each spot's nearest Miller indices, and its offset from them. */
export const assignEngine = defineEngine({
  name: 'indexing.assign',
  params: shape<{ model: ModelParams }>(),
  inputs: { knots: 'f64', spots: 'f64' },
  outputs: { hkl: 'i32', offsets: 'f32' },
  memory: (_, { spots }) => 8 * spots,
});

/** The orientation's 9 elements, s0, the detector's origin, fast and slow vectors, and the residual. */
export const NORMAL_COLUMNS = 22;

export interface NormalParams {
  model: ModelParams;
  /** Multiply the sigmas of x, y and z. */
  scales: readonly number[];
  robustness: number;
  reject: number;
}

/** Residuals of spots, and the least-squares matrix of each segment of them. */
export const normalEquationsEngine = defineEngine({
  name: 'indexing.normalEquations',
  params: shape<NormalParams>(),
  inputs: { knots: 'f64', spots: 'f64', hkl: 'i32', sigmas: 'f64', segments: 'i32' },
  outputs: { residuals: 'f64', deviations: 'f64', normals: 'f64' },
  memory: (_, { spots, segments }) => 8 * NORMAL_COLUMNS * (spots + NORMAL_COLUMNS * segments),
});

export interface KnownCellParams {
  /** The rows a, b and c of a right-handed primitive cell. */
  cell: Mat3;
  /** How many of them are sampled, over how many directions; how many of each are spun, through how many angles. */
  axes: number;
  directions: number;
  candidates: number;
  spins: number;
  /** On each Miller index. */
  tolerance: number;
  /** Whether to fit a common shift of the spots too. */
  fitShift: boolean;
}

/** For each still, the rows a, b and c, the shift and the number of spots indexed: thirteen numbers. */
export const knownCellEngine = defineEngine({
  name: 'indexing.knownCell',
  params: shape<KnownCellParams>(),
  inputs: { vectors: 'f32', offsets: 'i32' },
  outputs: { lattices: 'f64' },
  memory: ({ axes, candidates, directions }, { offsets }) =>
    12 * directions + offsets * axes * (1024 + 112 * candidates),
});
