// From the spots of one crystal's sweeps to a refined model of the experiment.
import { AnalysisError } from '../../runtime/errors.js';
import { indicesWhere, range, square, sum, thinned } from '../../runtime/linalg.js';
import type { Runtime } from '../../runtime/runtime.js';
import { type Mat3, type Vec3, cross, inverse, scale, unit } from '../../runtime/vec3.js';
import { type BravaisLattice, bravaisLattices } from '../crystal/bravais.js';
import { type UnitCell, cellOfOrientation } from '../crystal/unit-cell.js';
import type { SweepGeometry } from '../experiment.js';
import { type SweepModel, sweepWidth } from '../sweep-model.js';
import { assignEngine, normalEquationsEngine } from './engines.js';
import { type Candidate, reduced } from './lattice-search.js';
import { type Model, isShort, sweepsOf, withDeviations, withSymmetry } from './model.js';
import {
  type IndexedObservations,
  type Observations,
  type SpotList,
  countOf,
  observe,
  placesBetween,
  strongest,
  subset,
} from './observations.js';
import { type Fit, refine } from './refine.js';
import { type Solution, assign, doubt, solve } from './solution.js';
import { type Wedge, type WedgeOptions, aboutOtherAxes, indexWedge, wedgeOf, wholeOf } from './wedge.js';

export interface KnownLattice {
  /** Whether a reduced basis is this lattice. */
  matches(basis: Mat3): boolean;
  search(vectors: readonly Vec3[]): Promise<Candidate[]>;
}

export interface LatticeTrial {
  symbol: string;
  cell: UnitCell;
  /** Degrees. */
  misfit: number;
  /** Its residuals over those of the triclinic cell. */
  rmsdRatio: number;
}

export interface Indexing {
  sweeps: SweepModel[];
  /** The most symmetric lattice that the spots' positions allow. */
  lattice: BravaisLattice;
  lattices: LatticeTrial[];
  /** Whether the cell is held to that lattice, as it is where the sweeps are too short to fix a triclinic one. */
  constrained: boolean;
  /** For each sweep, every indexed spot. */
  indexed: IndexedObservations[];
  /** The share of the spots off ice rings that are indexed. */
  fraction: number;
  /** See `Solution`. */
  evidence: number;
  rmsd: Fit['rmsd'];
  /** The spots that refinement used, and their residuals. */
  sample: { spots: IndexedObservations[]; residuals: Float64Array[] };
  /** How the rotation axis that won relates to the header's. */
  axis: AxisChoice;
  /** The mean orientation, refined again with the cell held to a symmetry. */
  refineCell(rotations: readonly Mat3[]): Promise<Mat3>;
}

const AXIS_CHOICES = [
  'as given',
  'reversed',
  'turned by +90° about the beam',
  'turned by −90° about the beam',
] as const;
export type AxisChoice = (typeof AXIS_CHOICES)[number];

const REFINEMENT_SPOTS = 6000;

function withAxis({ detector, beam, goniometer, scan }: SweepGeometry, choice: AxisChoice): SweepGeometry {
  const across = unit(cross(beam.direction, goniometer.axis));
  const axis = [goniometer.axis, scale(goniometer.axis, -1), across, scale(across, -1)][AXIS_CHOICES.indexOf(choice)];
  return { detector, beam, goniometer: { ...goniometer, axis }, scan };
}

/** About `count` spots in all, spread over the sweeps, leaving out the weakest where there are plenty. */
function sampleOf(spots: readonly Observations[], places: number[][], count: number): Observations[] {
  const share = count / sum(places.map(({ length }) => length));
  return spots.map((all, s) => {
    const wanted = Math.max(Math.ceil(share * places[s].length), 100);
    return subset(all, thinned(strongest(all, places[s], Math.max(wanted, Math.ceil(0.7 * places[s].length))), wanted));
  });
}

/** Widens the wedge step by step, as small errors in the axis grow with the distance from it. */
async function extend(
  runtime: Runtime,
  start: Model,
  { place }: Wedge,
  spots: readonly Observations[],
): Promise<Solution> {
  let model = start;
  for (let reach = 3 * (place?.reach ?? 0); place && reach / 3 < model.headers[place.sweep].scan.frames; reach *= 3) {
    const places = spots.map((all, s) =>
      s === place.sweep ? placesBetween(all, place.middle - reach, place.middle + reach) : [],
    );
    ({ model } = await solve(runtime, model, sampleOf(spots, places, 1500), 1));
  }
  const everywhere = spots.map(({ source }) => range(source.length));
  if (spots.length > 1)
    ({ model } = await solve(runtime, withDeviations(model, false), sampleOf(spots, everywhere, 3000), 3));
  return solve(runtime, withDeviations(model, true), sampleOf(spots, everywhere, REFINEMENT_SPOTS / 2), 2);
}

interface Found {
  solution: Solution;
  axis: AxisChoice;
}

async function search(
  runtime: Runtime,
  headers: readonly SweepGeometry[],
  spots: readonly Observations[],
  known?: KnownLattice,
): Promise<Found> {
  const richest = spots.reduce((best, { source }, s) => (source.length > spots[best].source.length ? s : best), 0);
  const wedge = (share: number): Wedge =>
    spots[richest].source.length < 150 && spots.length > 1 ? wholeOf(spots) : wedgeOf(headers, spots, richest, share);
  const attempts: [() => Wedge, WedgeOptions][] = [
    [() => wedge(0), { stretch: 1, maxDirections: 10_000 }],
    [() => wedge(0.5), { stretch: 2, maxDirections: 50_000 }],
    [() => wholeOf(spots), { stretch: 1.3, maxDirections: 20_000 }],
  ];
  if (known) attempts.splice(1, 0, [() => wedge(0.25), { stretch: 1, maxDirections: 0, search: known.search }]);
  // Over a few degrees a wrong axis still indexes most spots, so there all are tried and compared.
  const axisShows = Math.max(...headers.map(sweepWidth)) >= 20;

  const objection = (solution: Solution): string | undefined =>
    doubt(solution) ??
    (known?.matches(reduced(inverse(solution.model.orientation))) === false ? 'it is not the given cell' : undefined);
  let [best, closest]: (Found | undefined)[] = [];
  for (const [makeWedge, options] of attempts) {
    const part = makeWedge();
    for (const axis of AXIS_CHOICES) {
      const turned = headers.map((header) => withAxis(header, axis));
      // Once the lattice is known, another axis needs no search of its own.
      const local: Solution | undefined =
        best && best.solution.fraction > 0.6
          ? await solve(runtime, aboutOtherAxes(best.solution.model, turned, part), part.spots, 3)
          : await indexWedge(runtime, turned, part, options);
      if (!local) continue;
      const solution: Solution = doubt(local) ? local : await extend(runtime, local.model, part, spots);
      if (!closest || solution.fraction * solution.sharpness > closest.solution.fraction * closest.solution.sharpness)
        closest = { solution, axis };
      if (objection(solution)) continue;
      // The header is believed unless another axis is clearly better.
      const margin = best?.axis === 'as given' && headers[0].goniometer.axisStated ? 1.05 : 1;
      if (!best || solution.evidence > margin * best.solution.evidence) best = { solution, axis };
      if (axisShows && solution.fraction > 0.6) break;
    }
    if (best && best.solution.fraction > 0.6) break;
  }
  if (best) return best;
  const cell =
    closest &&
    cellOfOrientation(closest.solution.model.orientation)
      .map((value) => value.toFixed(1))
      .join(' ');
  const reason =
    closest && closest.solution.fraction > 0.4
      ? ` The best was the primitive cell ${cell}, but ${objection(closest.solution)}.`
      : '';
  throw new AnalysisError(
    `no convincing lattice among ${countOf(spots)} spots, about any of four rotation axes.${reason} Check the beam centre, distance and wavelength${known ? '' : ', or give --cell'}.`,
  );
}

/** Refines each lattice that the metric suggests, from the most symmetric down, until one fits nearly as well as P1. */
async function chooseLattice(
  runtime: Runtime,
  free: Model,
  all: readonly IndexedObservations[],
): Promise<{ lattice: BravaisLattice; trials: LatticeTrial[] }> {
  const spots = all.map((sweep) => subset(sweep, thinned(range(sweep.source.length), Math.ceil(1500 / all.length))));
  const rigid = withDeviations(free, false);
  const reference = await refine(runtime, rigid, spots, 3);
  const trials: LatticeTrial[] = [];
  const lattices = bravaisLattices(inverse(reference.model.orientation), 3);
  for (const lattice of lattices) {
    const { spread } =
      lattice.symbol === 'aP'
        ? reference
        : await refine(runtime, withSymmetry(reference.model, lattice.rotations), spots, 5);
    const rmsdRatio = Math.sqrt(
      sum(spread.map((value, axis) => (square(value) + 1e-3) / (square(reference.spread[axis]) + 1e-3))) / 3,
    );
    trials.push({ symbol: lattice.symbol, cell: lattice.cell, misfit: lattice.misfit, rmsdRatio });
    if (rmsdRatio <= (lattice.misfit < 0.5 ? 1.5 : 1.3)) return { lattice, trials };
  }
  return { lattice: lattices[lattices.length - 1], trials };
}

/** Throws an AnalysisError rather than give a lattice that may be wrong. */
export async function indexSweeps(
  runtime: Runtime,
  headers: readonly SweepGeometry[],
  lists: readonly SpotList[],
  known?: KnownLattice,
): Promise<Indexing> {
  const everySpot = lists.map((list, s) => observe(list, headers[s].scan.frames));
  const spots = everySpot.map((all, s) =>
    subset(
      all,
      indicesWhere(all.source.length, (n) => !lists[s].ice?.[all.source[n]]),
    ),
  );
  if (countOf(spots) < 25)
    throw new AnalysisError(`${countOf(spots)} spots are too few to index: at least 25 are needed`);
  const { solution, axis } = await search(runtime, headers, spots, known);
  solution.indexed.forEach(({ source }, s) => {
    const tried = solution.offsets[s].length / 3;
    if (tried >= 20 && source.length < 0.4 * solution.fraction * tried)
      throw new AnalysisError(
        `sweep ${s + 1} does not fit the lattice of the others (${source.length} of ${tried} spots). If it is another crystal, or its goniometer angles are wrong, process it alone and join the results with "isobit merge".`,
      );
  });

  const sample = sampleOf(
    spots,
    spots.map(({ source }) => range(source.length)),
    REFINEMENT_SPOTS,
  );
  let model: Model = { ...solution.model, orientation: inverse(reduced(inverse(solution.model.orientation))) };
  const { lattice, trials } = await chooseLattice(runtime, model, (await assign(runtime, model, sample)).indexed);
  const constrained = isShort(headers);
  if (constrained) ({ model } = await solve(runtime, withSymmetry(model, lattice.rotations), sample, 2));
  const used = (await assign(runtime, model, sample)).indexed;
  const fit = await refine(runtime, model, used, 1);
  const { indexed } = await assign(runtime, fit.model, everySpot);
  await runtime.checkpoint('indexing', assignEngine, { hkl: used[0].hkl });
  await runtime.checkpoint('geometry refinement', normalEquationsEngine, { residuals: fit.residuals[0] });
  const offIce = sum(
    indexed.map(({ source }, s) => indicesWhere(source.length, (n) => !lists[s].ice?.[source[n]]).length),
  );

  return {
    sweeps: sweepsOf(fit.model),
    lattice,
    lattices: trials,
    constrained,
    indexed,
    fraction: offIce / countOf(spots),
    evidence: solution.evidence,
    rmsd: fit.rmsd,
    sample: { spots: used, residuals: fit.residuals },
    axis,
    refineCell: async (rotations) =>
      (await refine(runtime, withSymmetry(fit.model, rotations), used, 2)).model.orientation,
  };
}
