// Further crystals in the beam: lattices with the first one's cell, among the spots that it leaves.
import { AnalysisError } from '../../base/errors.js';
import { atan2 } from '../../numeric/math.js';
import { DEGREE, determinant, inverse, type Mat3, multiply, norm } from '../../numeric/vec3.js';
import { Runtime } from '../../runtime/runtime.js';
import { orientationAt } from '../sweep-model.js';
import { extendFromOrigin } from './extend.js';
import { finishIndexing, type Indexing } from './index-sweeps.js';
import { orientKnownCell, sameLattice } from './known-cell.js';
import { initialModel, orientationOf } from './model.js';
import { countOf, type Observations, type SpotList, strongestOfEach } from './observations.js';
import { reasonToReject, solve } from './solution.js';
import { reciprocalVectors, wedgeOf } from './wedge.js';

/** With fewer spots than this off every lattice, as a number or a share, no further one is sought. */
const WORTH_SEARCHING = { spots: 100, share: 0.06 };
/** Where in a sweep's spots the wedges are taken. A crystal may be in the beam for only a part of it. */
const WEDGE_PLACES = [0.5, 0.1, 0.9];
/** The strongest spots of a wedge that the search takes, and its tolerance on their indices. */
const SEARCH = { spots: 400, tolerance: 0.15 };
/** In degrees. A lattice that is nearer to an earlier one is only the tail of that one's spots. */
const LEAST_MISORIENTATION = 1;

/** The least angle in degrees that turns one lattice into the other, by any of the rotations of their indices. */
export function misorientation(one: Indexing, other: Indexing): number {
  const [from, to] = [one, other].map(({ sweeps: [sweep] }) => orientationAt(sweep, sweep.geometry.scan.frames / 2));
  return leastTurn(from, to, one.lattice.rotations);
}

function leastTurn(from: Mat3, to: Mat3, rotations: readonly Mat3[]): number {
  const angles = rotations.map((rotation) => {
    const turn = multiply(multiply(to, rotation), inverse(from));
    // Two cells differ a little, so this is nearly a rotation. Its skew part gives the sine without that error.
    const sine = norm([turn[7] - turn[5], turn[2] - turn[6], turn[3] - turn[1]]) / 2;
    return atan2(sine, (turn[0] + turn[4] + turn[8] - 1) / 2);
  });
  return Math.min(...angles) / DEGREE;
}

/** From one wedge of the spots that are left. The geometry is the first lattice's, so the origin is known. */
async function latticeFrom(
  runtime: Runtime,
  earlier: readonly Indexing[],
  lists: readonly SpotList[],
  spots: Observations[],
  share: number,
): Promise<Indexing | undefined> {
  const [first] = earlier;
  const headers = first.sweeps.map(({ geometry }) => geometry);
  const counts = spots.map(({ source }) => source.length);
  const richest = counts.indexOf(Math.max(...counts));
  const wedge = wedgeOf(headers, spots, richest, share);
  const { positions } = strongestOfEach(wedge.spots, SEARCH.spots)[richest];
  const vectors = await reciprocalVectors(runtime, headers[richest], positions);
  const orientationIn = ({ sweeps }: Indexing): Mat3 => orientationAt(sweeps[richest], wedge.place!.middle);
  const [{ basis }] = await orientKnownCell(runtime, inverse(orientationIn(first)), [vectors], SEARCH);
  if (!(Math.abs(determinant(basis)) > 0)) return undefined;

  const isNew = (orientation: Mat3): boolean =>
    earlier.every((own) => leastTurn(orientationIn(own), orientation, first.lattice.rotations) > LEAST_MISORIENTATION);
  const local = await solve(runtime, initialModel(headers, inverse(basis)), wedge.spots, 2);
  if (reasonToReject(local) || !isNew(orientationOf(local.model))) return undefined;

  const { solution, stretches } = await extendFromOrigin(runtime, local, wedge, spots);
  const isSameCell = sameLattice(inverse(orientationIn(first)), inverse(orientationOf(solution.model)));
  if (reasonToReject(solution) || !isSameCell) return undefined;
  const { axis, twoTheta, originConfirmed } = first;
  const found = { solution, stretches, axis, twoTheta, originConfirmed };
  return finishIndexing(runtime, headers, { lists, all: spots, offIce: spots }, found, solution.model).catch((error) =>
    error instanceof AnalysisError ? undefined : Promise.reject(error),
  );
}

/** `first`, and up to `most` lattices in all. Each has the first one's axes, but for the lattice's own symmetry. */
export async function withFurtherLattices(
  runtime: Runtime,
  first: Indexing,
  lists: readonly SpotList[],
  most: number,
): Promise<Indexing[]> {
  const lattices = [first];
  const least = Math.max(WORTH_SEARCHING.spots, (WORTH_SEARCHING.share * countOf(first.indexed)) / first.fraction);
  while (lattices.length < most) {
    const last = lattices.at(-1)!;
    const unindexed = (countOf(last.indexed) * (1 - last.fraction)) / last.fraction;
    if (unindexed < least) break;
    const spots = last.leftOver();
    let next: Indexing | undefined;
    for (const share of WEDGE_PLACES) next ??= await latticeFrom(runtime, lattices, lists, spots, share);
    if (!next) break;
    lattices.push(next);
  }
  return lattices;
}
