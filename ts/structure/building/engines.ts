// The engines that build into maps and judge the fit to them (kernels/structure/building/).
import { defineEngine } from '../../runtime/engine.js';
import { vector, whole, real } from '../../runtime/params.js';
import { GRID } from '../engines.js';

export const LIGAND_LIMITS = { atoms: 160, torsions: 64 };

/** Each start climbs the field on its own. `poses` has the atoms' positions for each. */
export const fitLigandEngine = defineEngine(
  {
    name: 'building.fitLigand',
    params: { size: vector(whole(2, 512)), spacing: real(0.05, 5), steps: whole(0, 10_000) },
    inputs: {
      /** What an atom of weight 1 gains at each point of a box. */
      field: 'f32',
      conformer: 'f32',
      weights: 'f32',
      /** For each torsion: its bond's two atoms, and for every atom whether it turns. */
      axes: 'i32',
      turning: 'u8',
      /** The pairs of atoms that repel. */
      clashing: 'i32',
      /** For each of a multiple of four: a shift, a rotation and each torsion's turn, with the tangents of half angles. */
      starts: 'f32',
    },
    outputs: { poses: 'f32', scores: 'f32' },
  },
  (_, { starts, conformer }) => starts * conformer,
);

/** For runs of atoms: the correlation of two maps of the whole cell within `radius` of them, and the first one's mean there. */
export const densityFitEngine = defineEngine(
  {
    name: 'building.densityFit',
    params: { grid: GRID, radius: real(0.1, 5) },
    inputs: { observed: 'f32', modelled: 'f32', xyz: 'f64', groupStarts: 'i32' },
    outputs: { correlations: 'f32', levels: 'f32' },
  },
  (_, { groupStarts }) => 8 * groupStarts,
);
