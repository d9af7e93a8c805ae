// From the first hits of a run to its geometry and its cell. The header may be off by degrees and the cell unknown, so a
// few stills are indexed from several starts, and each start is refined outwards from low resolution.
import { bravaisLattices } from '../../crystal/bravais.js';
import { median, range, sum, thinned } from '../../numeric/linalg.js';
import { cbrt, cos } from '../../numeric/math.js';
import { IDENTITY, type Mat3, type Vec3, apply, determinant, matrixOf, scale, subtract } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { SweepGeometry } from '../experiment.js';
import { beamCentreOf, withBeamAtRay, withBeamCentre } from '../images/placement.js';
import { type StillLattice, orientKnownCell, sameLattice } from '../indexing/known-cell.js';
import { reduced } from '../indexing/lattice-search.js';
import { proposeCells } from './find-cell.js';
import { type Crystal, type FittedCrystal, closeSpots, evidenceFor, firstErrors } from './fit-crystals.js';
import { MOST_SEARCHED, alignerTo, indexStills } from './index-stills.js';
import { type Shot, innermost, place, vectorOf } from './placed-spots.js';
import { type Calibrated, type Calibration, modelOf, refineGeometry, startCalibration } from './refine-geometry.js';
import { withRefinedPanels } from './still-panels.js';

export interface Problem {
  runtime: Runtime;
  /** From `withoutRotation`. */
  header: SweepGeometry;
  /** The reduced primitive basis that is expected, if any is. */
  cell?: Mat3;
  /** Where else the beam may be, in pixels. */
  beamCentres: readonly (readonly [number, number])[];
  /** On one still. */
  maxLattices?: number;
}

/** A lattice that the spots show, and that is not the expected one. */
export interface OtherLattice {
  otherCell: Mat3;
}

interface Trial extends Calibrated {
  /**
   * The share of a still's spots that lie close to a lattice, beyond chance. Its mean over the sample, for each still's
   * first lattice and for all of them; its mean over the indexed stills; and that of the best crystal.
   */
  explained: { byFirst: number; byAll: number; whereIndexed: number; best: number };
  /** The sum over its crystals. */
  evidence: number;
}

const SAMPLE = 10;
/** A trial that explains this share ends the search. */
const ENOUGH = 0.6;
/** A found cell must explain this share on the stills that it indexes. One that has only a plane right explains less. */
const LEAST_WHERE_INDEXED = 0.45;
/** A crystal that explains this share has the whole cell: half of it would explain half. */
const WHOLE_CELL = 0.7;
/** Log-likelihood ratios beyond what refining the geometry, and also choosing the cell, can reach on random spots. */
const LEAST_EVIDENCE = { given: 30, found: 70 };
/** How many times as much a lattice must explain to beat the expected one, one of a smaller cell, or an earlier one. */
const MARGIN = { overExpected: 1.5, overSmaller: 1.2, ofProgress: 1.05 };
const MOST_ATTEMPTS = 4;
/** Stills are indexed again if refinement has shrunk the spots' errors to this share, as more of them will then fit. */
const MUCH_BETTER = 0.8;
/** A tilt of the detector moves a spot by the square of its distance from the beam, so the innermost spots are fitted first. */
const SPOTS_BY_STAGE = [60, 200, MOST_SEARCHED];
const ROUNDS_IN_A_STAGE = 3;
/** In degrees: a given cell has a symmetry exactly, and a found one nearly. */
const MISFIT = { given: 0.05, found: 0.6 };
/** A distance that is wrong by up to this share makes the expected cell look larger or smaller. */
const MOST_DISTANCE_ERROR = 0.15;
/** In pixels: a beam centre nearer than this to the header's is no other start. */
const SAME_CENTRE = 2;

/** On each Miller index, before any refinement. */
const LOOSE_TOLERANCE = 0.25;

/** Whether a lattice is worth refining. A search over all orientations fits about ten spots of any list, and more of a long one. */
function isPromising({ basis, shift }: StillLattice, vectors: readonly Vec3[]): boolean {
  // One still fits as well with the beam on any of its spots, so a shift that reaches towards another says nothing.
  if (apply(basis, shift).some((turns) => Math.abs(turns) > 0.5)) return false;
  const misses = vectors
    .map((vector) => apply(basis, subtract(vector, shift)).map((index) => index - Math.round(index)))
    .filter((miss) => miss.every((value) => Math.abs(value) < LOOSE_TOLERANCE));
  const byChance = vectors.length * 8 * LOOSE_TOLERANCE * LOOSE_TOLERANCE * LOOSE_TOLERANCE;
  // Offsets that are even over the tolerance give 0.64: that is how a lattice with one wrong axis shows.
  const isSharp = (axis: number): boolean =>
    sum(misses.map((miss) => cos(2 * Math.PI * miss[axis]))) > 0.74 * misses.length;
  return misses.length >= byChance + 4 * Math.sqrt(byChance) + 5 && range(3).every(isSharp);
}

/** Slides the detector so that the beam is where reciprocal vectors with this offset have their origin. */
function withShiftRemoved(geometry: SweepGeometry, shift: Vec3): SweepGeometry {
  const { detector, beam } = geometry;
  const ray = subtract(beam.direction, scale(shift, -beam.wavelength));
  return { ...geometry, detector: withBeamAtRay(detector, ray, beam.direction) };
}

/** Orients the cell on the innermost `count` spots of each shot, and moves the beam to where most of them want it. */
async function firstCrystals(
  runtime: Runtime,
  geometry: SweepGeometry,
  cell: Mat3,
  sample: readonly Shot[],
  count: number,
): Promise<{ geometry: SweepGeometry; crystals: Crystal[] }> {
  const shots = await place(runtime, geometry, sample);
  const lists = shots.map((shot) => innermost(shot, shot.usable.slice(0, MOST_SEARCHED), count));
  const vectors = lists.map((spots, n) => spots.map((spot) => vectorOf(shots[n], spot)));
  const lattices = await orientKnownCell(runtime, cell, vectors, { fitShift: true });
  const kept = range(shots.length).filter((n) => isPromising(lattices[n], vectors[n]));
  if (kept.length === 0) return { geometry, crystals: [] };
  const [x, y, z] = range(3).map((axis) => median(kept.map((n) => lattices[n].shift[axis])));
  const centred = withShiftRemoved(geometry, [x, y, z]);
  const moved = await place(runtime, centred, shots);
  const crystals = kept.map((n) => ({
    shot: moved[n],
    spots: lists[n],
    basis: lattices[n].basis,
    earlier: shots[n].vectors.map((value, i) => value - lattices[n].shift[i % 3]),
  }));
  return { geometry: centred, crystals };
}

const better = (best: Trial | undefined, other: Trial | undefined, margin = 1): Trial | undefined =>
  other && (!best || other.explained.byFirst > margin * best.explained.byFirst) ? other : best;

const isEnough = (best: Trial | undefined): boolean => best !== undefined && best.explained.byAll >= ENOUGH;

/** Several lattices of a part of the cell can together explain much, too. */
const isSettled = (best: Trial | undefined): boolean => best !== undefined && best.explained.byFirst >= ENOUGH;

/** Indexes the sample afresh. */
async function judged(runtime: Runtime, calibration: Calibration, sample: readonly Shot[]): Promise<Trial | undefined> {
  const model = modelOf(calibration);
  const crystals = await indexStills(runtime, model, await place(runtime, model.geometry, sample));
  const shareOf = (crystal: FittedCrystal): number => {
    const { count, byChance } = closeSpots(crystal, model.errors);
    return (count - byChance) / crystal.shot.usable.length;
  };
  const shares = crystals.map(shareOf);
  const ofFirst = shares.filter((_, n) => crystals[n].shot !== crystals[n - 1]?.shot);
  const explained = {
    byFirst: sum(ofFirst) / sample.length,
    byAll: sum(shares) / sample.length,
    whereIndexed: sum(shares) / ofFirst.length,
    best: Math.max(...shares),
  };
  const evidence = sum(crystals.map((crystal) => evidenceFor(crystal, model.errors)));
  return evidence > LEAST_EVIDENCE.given ? { calibration, crystals, explained, evidence } : undefined;
}

async function trial(
  runtime: Runtime,
  start: { geometry: SweepGeometry; cell: Mat3; rotations: readonly Mat3[] },
  sample: readonly Shot[],
  firstSpots: number,
): Promise<Trial | undefined> {
  const first = await firstCrystals(runtime, start.geometry, start.cell, sample, firstSpots);
  if (first.crystals.length === 0) return undefined;
  let calibration = startCalibration(first.geometry, start.cell, start.rotations, firstErrors(start.cell));
  let { crystals } = first;
  for (const count of SPOTS_BY_STAGE) {
    const align = alignerTo(modelOf(calibration).cell);
    const wider = crystals.map((crystal) => ({
      ...crystal,
      spots: innermost(crystal.shot, crystal.shot.usable.slice(0, MOST_SEARCHED), count),
      basis: align(crystal.basis),
    }));
    ({ calibration, crystals } = await refineGeometry(runtime, calibration, wider, ROUNDS_IN_A_STAGE));
  }
  // A few crystals may have mended only part of the geometry. That indexes more, which mend the rest.
  let best = await judged(runtime, calibration, sample);
  for (let attempt = 0; best && !isEnough(best) && attempt < MOST_ATTEMPTS; attempt++) {
    const refined = await refineGeometry(runtime, best.calibration, best.crystals, 2 * ROUNDS_IN_A_STAGE);
    const next = await judged(runtime, refined.calibration, sample);
    if (better(best, next, MARGIN.ofProgress) === best) break;
    best = next;
  }
  return best;
}

/** The header's geometry, and then that with each other beam centre. */
function startsOf({ header, beamCentres }: Problem): SweepGeometry[] {
  const { detector, beam } = header;
  const stated = beamCentreOf(detector, beam.direction);
  const others = beamCentres.filter((centre) => stated?.some((value, i) => Math.abs(value - centre[i]) > SAME_CENTRE));
  return [
    header,
    ...others.slice(0, 1).map((centre) => ({ ...header, detector: withBeamCentre(detector, centre, beam.direction) })),
  ];
}

async function tryCell(
  runtime: Runtime,
  starts: readonly SweepGeometry[],
  cell: Mat3,
  rotations: readonly Mat3[],
  sample: readonly Shot[],
): Promise<Trial | undefined> {
  let best: Trial | undefined;
  for (const firstSpots of [MOST_SEARCHED, SPOTS_BY_STAGE[0]])
    for (const geometry of starts)
      if (!isEnough(best))
        best = better(best, await trial(runtime, { geometry, cell, rotations }, sample, firstSpots), MARGIN.ofProgress);
  return best;
}

const volumeOf = ({ calibration }: Trial): number => determinant(modelOf(calibration).cell);

/** The triclinic lattice that explains the most. A multiple of the cell explains as much as the cell does. */
async function tryAnyCell(problem: Problem, sample: readonly Shot[]): Promise<Trial | undefined> {
  const { runtime } = problem;
  let best: Trial | undefined;
  // A given cell needs the search only for a wrong header or for its message, which are not worth the thorough one.
  for (const isThorough of problem.cell ? [false] : [false, true])
    for (const start of startsOf(problem)) {
      if (isEnough(best) || (isThorough && best && best.explained.whereIndexed >= ENOUGH)) return best;
      for (const { cell, shift } of await proposeCells(
        runtime,
        start,
        await place(runtime, start, sample),
        isThorough,
      )) {
        const isSmaller = !best || MARGIN.overSmaller * determinant(cell) < volumeOf(best);
        if (isSettled(best) && !isSmaller) continue;
        const found = await tryCell(runtime, [withShiftRemoved(start, shift)], cell, [IDENTITY], sample);
        if (found && found.evidence >= LEAST_EVIDENCE.found && found.explained.whereIndexed >= LEAST_WHERE_INDEXED)
          best = better(best, found, isSmaller ? 1 / MARGIN.overSmaller : MARGIN.overSmaller);
      }
    }
  return best;
}

const sizeRatio = (cell: Mat3, other: Mat3): number => cbrt(determinant(other) / determinant(cell));

/** The cell with the other's volume. */
const scaledTo = (cell: Mat3, other: Mat3): Mat3 => matrixOf((i) => sizeRatio(cell, other) * cell[i]);

/** Whether a lattice is the expected one, but for a scale that a wrong distance can explain. */
function isExpected(cell: Mat3, expected: Mat3): boolean {
  const isNear = Math.abs(sizeRatio(cell, expected) - 1) < MOST_DISTANCE_ERROR;
  return isNear && sameLattice(expected, reduced(scaledTo(cell, expected)));
}

/** Hits with more spots than most, from all over the list. */
function sampleOf(hits: readonly Shot[]): Shot[] {
  const typical = median(hits.map(({ usable }) => usable.length));
  return thinned(hits.length > 2 * SAMPLE ? hits.filter(({ usable }) => usable.length >= typical) : hits, SAMPLE);
}

const symmetryOf = (cell: Mat3, misfit: number): Mat3[] => bravaisLattices(cell, misfit)[0].rotations;

async function searchForStart(
  problem: Problem,
  sample: readonly Shot[],
): Promise<Calibration | OtherLattice | undefined> {
  const { runtime, cell } = problem;
  const given = cell && symmetryOf(cell, MISFIT.given);
  const expected = cell && (await tryCell(runtime, startsOf(problem), cell, given!, sample));
  if (isSettled(expected)) return expected!.calibration;
  const any = await tryAnyCell(problem, sample);
  if (!any || better(expected, any, MARGIN.overExpected) === expected) return expected?.calibration;
  const found = modelOf(any.calibration);
  if (!cell) return any.calibration;
  // Crystals of the expected form may be a minority.
  if (!isExpected(found.cell, cell))
    return expected && expected.explained.best >= WHOLE_CELL ? expected.calibration : { otherCell: found.cell };
  // The same lattice, from a beam centre or a distance that is too far off for the search with a known cell.
  const scaled = scaledTo(cell, found.cell);
  return better(expected, await tryCell(runtime, [found.geometry], scaled, given!, sample))?.calibration;
}

/** Most hits may be of ice, salt or another form. This picks those that the cell fits, or without a cell, just others. */
async function secondSample(problem: Problem, others: readonly Shot[]): Promise<Shot[]> {
  const { runtime, header, cell } = problem;
  if (!cell) return thinned(others, 2 * SAMPLE);
  const { crystals } = await firstCrystals(runtime, header, cell, others, MOST_SEARCHED);
  return sampleOf(crystals.map(({ shot }) => shot));
}

async function startFrom(problem: Problem, hits: readonly Shot[]): Promise<Calibration | OtherLattice | undefined> {
  const sample = sampleOf(hits);
  const first = await searchForStart(problem, sample);
  if (first && !('otherCell' in first)) return first;
  const second = await secondSample(
    problem,
    hits.filter((shot) => !sample.includes(shot)),
  );
  return (second.length > 0 ? await searchForStart(problem, second) : undefined) ?? first;
}

async function indexedAndRefined(
  { runtime, maxLattices }: Problem,
  calibration: Calibration,
  hits: readonly Shot[],
): Promise<Calibrated> {
  const model = modelOf(calibration);
  const crystals = await indexStills(runtime, model, await place(runtime, model.geometry, hits), maxLattices);
  return refineGeometry(runtime, calibration, crystals, ROUNDS_IN_A_STAGE);
}

async function refinedOnAll(problem: Problem, start: Calibration, hits: readonly Shot[]): Promise<Calibrated> {
  const refined = await indexedAndRefined(problem, start, hits);
  const isMuchBetter = refined.calibration.errors.outwards < MUCH_BETTER * start.errors.outwards;
  return isMuchBetter ? indexedAndRefined(problem, refined.calibration, hits) : refined;
}

/** Holds a cell that was found to the symmetry that it nearly has. */
function heldToLattice(runtime: Runtime, { calibration, crystals }: Calibrated): Promise<Calibrated> {
  const { geometry, cell, errors } = modelOf(calibration);
  return refineGeometry(runtime, startCalibration(geometry, cell, symmetryOf(cell, MISFIT.found), errors), crystals, 2);
}

/** Indexes all the hits, and refines the geometry, its single panels and the cell against all their crystals. */
export async function calibrate(
  problem: Problem,
  hits: readonly Shot[],
): Promise<Calibrated | OtherLattice | undefined> {
  const { runtime } = problem;
  const start = await startFrom(problem, hits);
  if (!start || 'otherCell' in start) return start;
  const refined = await refinedOnAll(problem, start, hits);
  if (refined.crystals.length === 0) return undefined;
  const rigid = problem.cell ? refined : await heldToLattice(runtime, refined);
  const withPanels = await withRefinedPanels(runtime, rigid);
  return withPanels ? indexedAndRefined(problem, withPanels.calibration, hits) : rigid;
}

/** For hits of a run whose beam or detector has moved since `earlier`. Undefined if its cell fits none of them. */
export async function recalibrate(
  runtime: Runtime,
  earlier: Calibration,
  hits: readonly Shot[],
  maxLattices?: number,
): Promise<Calibrated | undefined> {
  const { geometry, cell } = modelOf(earlier);
  const problem = { runtime, header: geometry, cell, beamCentres: [], maxLattices };
  const start = await searchForStart(problem, sampleOf(hits));
  return start && !('otherCell' in start) ? refinedOnAll(problem, start, hits) : undefined;
}
