// Finds the lattices of a known cell on stills: the strongest, and then others among the spots that are left.
import { bravaisLattices } from '../../crystal/bravais.js';
import { metricOfBasis } from '../../crystal/unit-cell.js';
import { indicesWhere, range } from '../../numeric/linalg.js';
import { type Mat3, type Vec3, inverse, multiply } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import { type StillLattice, orientKnownCell } from '../indexing/known-cell.js';
import { type FittedCrystal, type StillsModel, evidenceFor, fitCrystals, indexedSpots } from './fit-crystals.js';
import { MIN_SPOTS, type PlacedShot, isHit, vectorOf } from './placed-spots.js';

/** The search takes the strongest spots. */
export const MOST_SEARCHED = 600;
const MOST_LATTICES = 6;
/** A log-likelihood ratio that the best of all orientations does not reach by chance. */
const LEAST_EVIDENCE = 16;
/** Fewer spots than this share of a frame's are what any crystal leaves over, and are not searched again. */
const LEAST_LEFT = 0.1;
/** A crystal whose axes differ from the common cell's by more than this share is of another form. */
const MOST_STRAIN = 0.04;
/** Lattices within about this many radians of each other are one split crystal, whose spots cannot be told apart. */
const SAME_ORIENTATION = 0.025;
/** In degrees: the search may confuse the settings of a cell that is this near to a higher symmetry. */
const CONFUSABLE = 3;

/** A quick search has found the strongest lattice if it indexes this share of the spots, and so many more. No wrong one does. */
const BEYOND_DOUBT = { share: 0.6, spots: 8 };

/** The largest difference between two cells' metrics, as a strain. */
function strainBetween(basis: Mat3, cell: Mat3): number {
  const [own, common] = [metricOfBasis(basis), metricOfBasis(cell)];
  const size = (i: number): number => Math.sqrt(common[4 * Math.floor(i / 3)] * common[4 * (i % 3)]);
  return Math.max(...own.map((value, i) => Math.abs(value - common[i]) / (2 * size(i))));
}

const nearSymmetries = (cell: Mat3): Mat3[] => bravaisLattices(cell, CONFUSABLE)[0].rotations;

/** Gives the function that takes a basis to the setting in which it is most like the cell. */
export function alignerTo(cell: Mat3, rotations = nearSymmetries(cell)): (basis: Mat3) => Mat3 {
  return (basis) => {
    const settings = rotations.map((rotation) => multiply(rotation, basis));
    const strains = settings.map((setting) => strainBetween(setting, cell));
    return settings[strains.indexOf(Math.min(...strains))] ?? basis;
  };
}

function isSameOrientation(basis: Mat3, other: Mat3, rotations: readonly Mat3[]): boolean {
  const toOther = inverse(other);
  return rotations.some((rotation) =>
    multiply(toOther, multiply(rotation, basis)).every(
      (value, i) => Math.abs(value - Number(i % 4 === 0)) < SAME_ORIENTATION,
    ),
  );
}

/** Only the stills that a quick search leaves in doubt get the full one. */
async function orientQuicklyFirst(runtime: Runtime, cell: Mat3, stills: readonly Vec3[][]): Promise<StillLattice[]> {
  const lattices = await orientKnownCell(runtime, cell, stills, { isQuick: true });
  const doubtful = indicesWhere(
    stills.length,
    (n) => lattices[n].indexed < BEYOND_DOUBT.share * stills[n].length + BEYOND_DOUBT.spots,
  );
  if (doubtful.length === 0) return lattices;
  const thorough = await orientKnownCell(
    runtime,
    cell,
    doubtful.map((n) => stills[n]),
  );
  doubtful.forEach((n, i) => (lattices[n] = thorough[i]));
  return lattices;
}

/** The crystals on the shots, which are placed by the model's geometry. They come in order of frame. */
export async function indexStills(
  runtime: Runtime,
  model: StillsModel,
  shots: readonly PlacedShot[],
  mostLattices = MOST_LATTICES,
): Promise<FittedCrystal[]> {
  const rotations = nearSymmetries(model.cell);
  const align = alignerTo(model.cell, rotations);
  const all = shots.filter(isHit).map((shot) => ({ shot, spots: shot.usable, found: [] as FittedCrystal[] }));
  let open = all;
  for (let round = 0; round < mostLattices && open.length > 0; round++) {
    const vectors = open.map(({ shot, spots }) => spots.slice(0, MOST_SEARCHED).map((spot) => vectorOf(shot, spot)));
    const lattices = await (round === 0 ? orientQuicklyFirst : orientKnownCell)(runtime, model.cell, vectors);
    const starts = open.map(({ shot, spots }, n) => ({ shot, spots, basis: align(lattices[n].basis) }));
    const crystals = await fitCrystals(runtime, model, starts, 5);
    open = range(open.length).flatMap((n) => {
      const [still, crystal] = [open[n], crystals[n]];
      if (
        !(strainBetween(crystal.basis, model.cell) < MOST_STRAIN) ||
        evidenceFor(crystal, model.errors) < LEAST_EVIDENCE
      )
        return [];
      if (!still.found.some(({ basis }) => isSameOrientation(crystal.basis, basis, rotations)))
        still.found.push(crystal);
      const taken = new Set(indexedSpots(crystal, model.errors));
      still.spots = still.spots.filter((spot) => !taken.has(spot));
      return still.spots.length >= Math.max(MIN_SPOTS, LEAST_LEFT * still.shot.usable.length) ? [still] : [];
    });
  }
  return all.flatMap(({ found }) => found);
}
