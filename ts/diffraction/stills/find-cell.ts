// Proposes cells for stills without being given one: a Fourier search on each of a few, and a vote among them.
import { metricOfBasis } from '../../crystal/unit-cell.js';
import { median, quantile, range, square, sum } from '../../numeric/linalg.js';
import { cos, exp } from '../../numeric/math.js';
import { type Mat3, type Vec3, add, apply, cross, determinant, norm, row, scale, unit } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import { type SweepGeometry, referencePanel } from '../experiment.js';
import { sameLattice } from '../indexing/known-cell.js';
import { type Candidate, LONGEST_AXIS, longestAxis, searchLattices } from '../indexing/lattice-search.js';
import { reciprocalPixel } from '../sweep-model.js';
import { isPlausibleCell } from './fit-crystals.js';
import { MOST_SEARCHED } from './index-stills.js';
import { type PlacedShot, vectorOf } from './placed-spots.js';

export interface Proposal {
  /** A reduced primitive basis. */
  cell: Mat3;
  /** The offset of all reciprocal vectors that an error in the beam centre has left, in 1/Å. */
  shift: Vec3;
}

const MOST_PROPOSALS = 4;
/** A still shows only the spacings across the beam, and only between strong spots, so the longest axis may be longer than any suggests. */
const SEARCH = {
  quick: { lengthFactor: 1.3, maxDirections: 15_000 },
  thorough: { lengthFactor: 2.6, maxDirections: 30_000 },
};
/** In pixels: spots nearer than this are halves of one. */
const SPLIT_SPOT = 3;
/** The beam is sought within this many spacings of the spots, in steps of a share of the closest spacing. */
const SHIFT_SEARCH = { reach: 3, step: 0.1, mostSteps: 60 };

/** The shift that best explains the phases of all the lattices. One crystal tells it only up to a lattice point, so the nearest wins. */
function shiftOf({ beam, detector }: SweepGeometry, voters: readonly Candidate[]): Vec3 {
  const lengths = range(3).map((i) => norm(row(voters[0].basis, i)));
  const step = SHIFT_SEARCH.step / Math.max(...lengths);
  const steps = Math.min(SHIFT_SEARCH.mostSteps, Math.round(SHIFT_SEARCH.reach / median(lengths) / step));
  const up = unit(cross(beam.direction, referencePanel(detector).fast));
  const across = cross(up, beam.direction);
  let best = { shift: [0, 0, 0] as Vec3, score: -Infinity };
  for (let i = -steps; i <= steps; i++)
    for (let j = -steps; j <= steps; j++) {
      const shift = add(scale(across, i * step), scale(up, j * step));
      const agreement = sum(
        voters.flatMap(({ basis, phases }) =>
          apply(basis, shift).map((turns, k) => cos(2 * Math.PI * (turns - phases[k]))),
        ),
      );
      const score = agreement * exp(-(square(i) + square(j)) / square(2 * steps));
      if (score > best.score) best = { shift, score };
    }
  return best.shift;
}

/** The voter whose metric is nearest to the median of them all. */
function typicalCell(voters: readonly Candidate[]): Mat3 {
  const metrics = voters.map(({ basis }) => metricOfBasis(basis).map(Math.abs));
  const middle = range(9).map((i) => median(metrics.map((metric) => metric[i])));
  const distances = metrics.map((metric) => sum(metric.map((value, i) => Math.abs(value - middle[i]))));
  return voters[distances.indexOf(Math.min(...distances))].basis;
}

/** The cells that most of the shots suggest, the likeliest first. */
export async function proposeCells(
  runtime: Runtime,
  geometry: SweepGeometry,
  shots: readonly PlacedShot[],
  isThorough: boolean,
): Promise<Proposal[]> {
  const lists = shots.map((shot) => shot.usable.slice(0, MOST_SEARCHED).map((spot) => vectorOf(shot, spot)));
  const longest = lists.map((vectors) => longestAxis(vectors, SPLIT_SPOT * reciprocalPixel(geometry)));
  const { lengthFactor, maxDirections } = isThorough ? SEARCH.thorough : SEARCH.quick;
  const reach = { maxLength: Math.min(lengthFactor * quantile(longest, 0.75), LONGEST_AXIS), maxDirections };
  let candidates: Candidate[] = [];
  for (const vectors of lists) candidates.push(...(await searchLattices(runtime, vectors, reach)));
  candidates = candidates.filter(({ basis }) => isPlausibleCell(basis));

  const proposals: Proposal[] = [];
  while (candidates.length > 0 && proposals.length < MOST_PROPOSALS) {
    const [voters] = candidates
      .map(({ basis }) => candidates.filter((other) => sameLattice(basis, other.basis)))
      .sort((a, b) => b.length - a.length || determinant(a[0].basis) - determinant(b[0].basis));
    proposals.push({ cell: typicalCell(voters), shift: shiftOf(geometry, voters) });
    candidates = candidates.filter((candidate) => !voters.includes(candidate));
  }
  return proposals;
}
