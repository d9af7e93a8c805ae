// The most symmetric Bravais lattice that the spots' positions allow.
import { type BravaisLattice, bravaisLattices } from '../../crystal/bravais.js';
import { range, square, sum, thinned } from '../../numeric/linalg.js';
import { inverse } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { LatticeTrial } from '../result-schemas.js';
import { type Model, withDeviations, withSymmetry, orientationOf } from './model.js';
import { type IndexedObservations, subset } from './observations.js';
import { type Fit, refine } from './refine.js';

const SPOTS = 1500;
/** In degrees: the largest misfit of a lattice that is tried, and one so small that it is hardly by chance. */
const MOST_MISFIT = 3;
const SMALL_MISFIT = 0.5;
/** How many times larger than the triclinic cell's a lattice's residuals may be. */
const MOST_RATIO = { withSmallMisfit: 1.5, otherwise: 1.3 };
/** In pixels² or frames². It keeps the ratio of two nearly perfect fits near 1. */
const VARIANCE_FLOOR = 1e-3;

function residualRatio({ spread }: Fit, triclinic: Fit): number {
  const ratios = spread.map(
    (value, axis) => (square(value) + VARIANCE_FLOOR) / (square(triclinic.spread[axis]) + VARIANCE_FLOOR),
  );
  return Math.sqrt(sum(ratios) / 3);
}

/** Refines each lattice that the metric suggests, from the most symmetric down, until one fits nearly as well as P1. */
export async function chooseLattice(
  runtime: Runtime,
  free: Model,
  all: readonly IndexedObservations[],
): Promise<{ lattice: BravaisLattice; trials: LatticeTrial[] }> {
  const spots = all.map((sweep) => subset(sweep, thinned(range(sweep.source.length), Math.ceil(SPOTS / all.length))));
  const triclinic = await refine(runtime, withDeviations(free, false), spots, 3);
  const lattices = bravaisLattices(inverse(orientationOf(triclinic.model)), MOST_MISFIT);
  const trials: LatticeTrial[] = [];
  for (const lattice of lattices) {
    const { symbol, cell, misfit, rotations } = lattice;
    const fit = symbol === 'aP' ? triclinic : await refine(runtime, withSymmetry(triclinic.model, rotations), spots, 5);
    const rmsdRatio = residualRatio(fit, triclinic);
    trials.push({ symbol, cell, misfit, rmsdRatio });
    if (rmsdRatio <= (misfit < SMALL_MISFIT ? MOST_RATIO.withSmallMisfit : MOST_RATIO.otherwise))
      return { lattice, trials };
  }
  return { lattice: lattices[lattices.length - 1], trials };
}
