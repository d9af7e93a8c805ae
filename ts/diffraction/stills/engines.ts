// The engines of kernels/diffraction/stills.
import { defineEngine, type ParamsOf } from '../../runtime/engine.js';
import { list, matrix, real, record, vector, whole } from '../../runtime/params.js';

/** For each spot: its lattice point's offset from it, outwards, around the beam and along the ray, in 1/Å; and its worst index's distance from an integer. */
export const RESIDUAL_FIELDS = 4;
/** The detector's shift and its turn about the sample, and then six strains of the common cell. */
export const SHARED_PARAMETERS = 12;

/** Fits each crystal's orientation and cell to its own list of spots. */
export const fitLatticesEngine = defineEngine(
  {
    name: 'stills.fitLattices',
    params: {
      s0: vector(),
      /** The rows a, b and c of the cell that the crystals have in common, and the strain by which they differ from it. */
      cell: matrix(),
      strain: real(1e-6, 1),
      /** The standard deviations of the three offsets. That along the ray grows by `spread` radians times 1/d. */
      outwards: real(1e-9, 1),
      around: real(1e-9, 1),
      radius: real(1e-9, 1),
      spread: real(0, 1),
      rounds: whole(1, 100),
    },
    inputs: {
      /** The spots' reciprocal vectors; those that `bases` were fitted to; and the spots' distances from the sample in mm. */
      vectors: 'f64',
      earlier: 'f64',
      distances: 'f32',
      offsets: 'i32',
      bases: 'f64',
    },
    /** `normals` has a square matrix for each crystal: that of the shared parameters, bordered by their gradient. */
    outputs: { fitted: 'f64', residuals: 'f32', normals: 'f64' },
  },
  (_, { distances, offsets }) => 16 * distances + 1500 * offsets,
);

/** Writes each row of numbers into a copy of `line`. */
export const textRowsEngine = defineEngine(
  {
    name: 'stills.textRows',
    params: {
      /** Each number ends before `end`, and takes up to `width` characters. */
      columns: list(record('TextColumn', { end: whole(1, 1024), width: whole(3, 15), decimals: whole(0, 6) })),
    },
    inputs: { values: 'f32', line: 'u8' },
    outputs: { text: 'u8' },
  },
  ({ columns }, { values, line }) => (line * values) / Math.max(columns.length, 1),
);

export type FitLatticesParams = ParamsOf<typeof fitLatticesEngine>;
