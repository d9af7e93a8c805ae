// Searches for a lattice that explains all the spots: in one wedge after another, under each reading of the headers.
import { AnalysisError } from '../../base/errors.js';
import { cellOfOrientation } from '../../crystal/unit-cell.js';
import { range } from '../../numeric/linalg.js';
import { inverse } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import { SHORTEST_X_RAYS, type SweepGeometry } from '../experiment.js';
import { sweepWidth } from '../sweep-model.js';
import { axisAzimuth, withAxisTurned } from './axis-azimuth.js';
import { extend, type Extended, extendIfFlawless, withOriginOfAllSweeps } from './extend.js';
import {
  AXIS_CHOICES,
  type AxisFinding,
  isSwung,
  TWO_THETA_CHOICES,
  type TwoThetaChoice,
  withAxis,
  withTwoTheta,
} from './header-faults.js';
import type { KnownLattice } from './known-cell.js';
import { reduced } from './lattice-search.js';
import { isSeenFromSeveralSides, isShort, orientationOf, type Tilts, tiltsOf } from './model.js';
import { countOf, type Observations } from './observations.js';
import { fitsSeveralSweeps, LEAST_SPOTS, misfittingSweep, reasonToReject, type Solution, solve } from './solution.js';
import { stretchesOf } from './stretches.js';
import { aboutOtherAxes, indexWedge, type Wedge, wedgeOf, type WedgeOptions, wholeOf } from './wedge.js';

export interface Found extends Extended {
  axis: AxisFinding;
  twoTheta: TwoThetaChoice;
  /** Why it cannot be believed, if it cannot. */
  rejection?: string;
}

interface Problem {
  runtime: Runtime;
  headers: readonly SweepGeometry[];
  spots: readonly Observations[];
  known?: KnownLattice;
}

interface Strategy extends WedgeOptions {
  wedge(): Wedge;
}

/** A solution that indexes this share of the spots ends the search. */
const MOST = 0.6;
/** The best of the rejected solutions is worth naming if it indexes this share. */
const WORTH_NAMING = 0.4;
/** Several sweeps with fewer spots than this in each are searched together. */
const SPARSE_SWEEP = 150;
const MOST_FURTHER_SWEEPS = 3;
/** Over fewer degrees than this a wrong axis still indexes most spots, so all axes are tried and compared. */
const AXIS_SHOWS = 20;
/** An axis or a two-theta that the header states is believed unless another has this much more evidence. */
const STATED_MARGIN = 1.05;
/** Solutions of one lattice do not differ in evidence by this factor, unless one has a wrong origin or geometry. */
const OUTDONE_BY = 1.5;
/**
 * In degrees. A wrong origin fits well once the beam and the detector are tilted by the angle at which that lattice
 * point diffracts. So large tilts are believed only if the intensities, or for the detector other angles, rule that out.
 */
const MOST_TILTS: Record<'confirmed' | 'wide' | 'short', Tilts> = {
  confirmed: { beam: 5, detector: 15 },
  wide: { beam: 2, detector: 10 },
  short: { beam: 2, detector: 2 },
};

/** In degrees. Refinement mends an axis that is no further off than this. */
const NEAR_AXIS = 2;

const areElectrons = ({ headers }: Problem): boolean => headers[0].beam.wavelength < SHORTEST_X_RAYS;

/** On the flat Ewald sphere of electrons, the reversed axis gives the mirror image of the lattice, and fits nearly as well. */
const axisShows = (problem: Problem): boolean =>
  !areElectrons(problem) && Math.max(...problem.headers.map(sweepWidth)) >= AXIS_SHOWS;

/** From the quickest to the most thorough. */
function strategiesFor({ headers, spots, known }: Problem): Strategy[] {
  const counts = spots.map(({ source }) => source.length);
  const [richest, ...others] = range(spots.length).sort((a, b) => counts[b] - counts[a]);
  const isSparse = spots.length > 1 && counts[richest] < SPARSE_SWEEP;
  const wedgeAt = (share: number) => (): Wedge => (isSparse ? wholeOf(spots) : wedgeOf(headers, spots, richest, share));
  // Another sweep sees the lattice from another side, and only a wedge of one sweep can correct the beam centre.
  const furtherSweeps = (isSparse ? [richest, ...others] : others).filter((sweep) => counts[sweep] >= LEAST_SPOTS);
  return [
    { wedge: wedgeAt(0), lengthFactor: 1, maxDirections: 10_000 },
    ...(known ? [{ wedge: wedgeAt(0.25), lengthFactor: 1, maxDirections: 0, search: known.search }] : []),
    ...furtherSweeps
      .slice(0, MOST_FURTHER_SWEEPS)
      .map((sweep) => ({ wedge: () => wedgeOf(headers, spots, sweep, 0), lengthFactor: 1.3, maxDirections: 10_000 })),
    { wedge: wedgeAt(0.5), lengthFactor: 2, maxDirections: 50_000 },
    { wedge: () => wholeOf(spots), lengthFactor: 1.3, maxDirections: 20_000 },
  ];
}

function tiltRejection({ solution: { model }, originConfirmed }: Extended): string | undefined {
  const unconfirmed = isSeenFromSeveralSides(model.headers) ? MOST_TILTS.wide : MOST_TILTS.short;
  const most = originConfirmed ? MOST_TILTS.confirmed : unconfirmed;
  const { beam, detector } = tiltsOf(model);
  if (beam > most.beam) return `it needs the beam tilted by ${beam.toFixed(1)}° towards the axis`;
  if (detector > most.detector) return `it needs the detector tilted by ${detector.toFixed(1)}°`;
  return undefined;
}

function rejectionOf(extended: Extended, known?: KnownLattice): string | undefined {
  const isGivenCell = known?.matches(reduced(inverse(orientationOf(extended.solution.model)))) ?? true;
  return (
    reasonToReject(extended.solution) ??
    tiltRejection(extended) ??
    (isGivenCell ? undefined : 'it is not the given cell')
  );
}

function explainsMost(solution: Solution): boolean {
  const { fraction, indexed, offsets } = solution;
  const counts = indexed.map(({ source }) => source.length);
  const found = offsets.map(({ length }) => length / 3);
  return fraction > MOST && (misfittingSweep(counts, found) < 0 || fitsSeveralSweeps(solution));
}

/** Keeps the best solution that can be believed, and the best of all for the error message. */
class Ranking {
  best?: Found;
  closest?: Found;

  constructor(private readonly axisStated: boolean) {}

  add(found: Found): void {
    const closeness = ({ solution }: Found): number => solution.fraction * solution.sharpness;
    if (!this.closest || closeness(found) > closeness(this.closest)) this.closest = found;
    if (found.rejection) return;
    if (!this.best || found.solution.evidence > this.marginOver(this.best, found) * this.best.solution.evidence)
      this.best = found;
  }

  private marginOver(best: Found, rival: Found): number {
    const keepsAxis = this.axisStated && best.axis === 'as given';
    const keepsTwoTheta = best.twoTheta === 'as given' && rival.twoTheta !== 'as given';
    return keepsAxis || keepsTwoTheta ? STATED_MARGIN : 1;
  }

  /** The best solution, if it explains most of the spots, and some of every sweep. */
  get settled(): Found | undefined {
    return this.best && explainsMost(this.best.solution) && !this.isOutdone ? this.best : undefined;
  }

  /** Whether a solution with too large a tilt fits far better than the best that can be believed, which is then wrong. */
  get isOutdone(): boolean {
    const { best, closest } = this;
    if (!best || !closest || !tiltRejection(closest) || !explainsMost(closest.solution)) return false;
    return closest.solution.evidence > OUTDONE_BY * best.solution.evidence;
  }

  settledUnder(twoTheta: TwoThetaChoice): Found | undefined {
    return this.settled?.twoTheta === twoTheta ? this.settled : undefined;
  }
}

/** Indexes one wedge about each rotation axis in turn, and extends what it finds. */
async function tryAxes(
  problem: Problem,
  strategy: Strategy,
  twoTheta: TwoThetaChoice,
  ranking: Ranking,
): Promise<void> {
  const { runtime, spots, known } = problem;
  const wedge = strategy.wedge();
  for (const axis of AXIS_CHOICES) {
    const headers = problem.headers.map((header) => withAxis(withTwoTheta(header, twoTheta), axis));
    // Once the lattice is known, another axis needs no search of its own, but for the mirror image of electrons.
    const settled = ranking.settledUnder(twoTheta);
    const isMirrored = areElectrons(problem) && axis === 'reversed';
    const local =
      settled && settled.stretches.length === headers.length && !isMirrored
        ? await solve(runtime, aboutOtherAxes(settled.solution.model, headers, wedge), wedge.spots, 3)
        : await indexWedge(runtime, headers, wedge, strategy);
    if (!local) continue;
    let extended: Extended = { solution: local, stretches: stretchesOf(headers), originConfirmed: false };
    if (!reasonToReject(local)) {
      extended = await extend(runtime, local, wedge, spots);
      if (!settled) extended = await withOriginOfAllSweeps(runtime, extended, local, wedge, spots);
    }
    const rejection = rejectionOf(extended, known);
    ranking.add({ ...extended, axis, twoTheta, rejection });
    // Mates lie far apart in the sweep, so intensities that confirm the origin confirm the axis too.
    if (axisShows(problem) && (ranking.settledUnder(twoTheta) || (extended.originConfirmed && !rejection))) return;
  }
}

/** The usual case, in which the headers are right and the intensities confirm it. It needs no search among readings. */
async function tryAsStated(problem: Problem, strategy: Strategy): Promise<Found | undefined> {
  const { runtime, headers, spots, known } = problem;
  const wedge = strategy.wedge();
  if (!axisShows(problem) || !wedge.place) return undefined;
  const local = await indexWedge(runtime, headers, wedge, { ...strategy, trustsBeamCentre: true });
  const extended = local && (await extendIfFlawless(runtime, local, wedge.place, spots));
  if (!extended || rejectionOf(extended, known) || !explainsMost(extended.solution)) return undefined;
  return { ...extended, axis: 'as given', twoTheta: 'as given' };
}

function noLatticeError({ spots, known }: Problem, closest: Found | undefined): AnalysisError {
  const sentences = [`no convincing lattice among ${countOf(spots)} spots, about any of four rotation axes.`];
  if (closest && closest.solution.fraction > WORTH_NAMING) {
    const cell = cellOfOrientation(orientationOf(closest.solution.model)).map((value) => value.toFixed(1));
    sentences.push(`The best was the primitive cell ${cell.join(' ')}, but ${closest.rejection}.`);
  }
  sentences.push(`Check the beam centre, distance and wavelength${known ? '' : ', or give --cell'}.`);
  return new AnalysisError(sentences.join(' '));
}

/** About the header's axis, its opposite, and the two at right angles. */
async function searchAboutFourAxes(problem: Problem): Promise<Found> {
  const strategies = strategiesFor(problem);
  const asStated = await tryAsStated(problem, strategies[0]);
  if (asStated) return asStated;
  const ranking = new Ranking(problem.headers[0].goniometer.axisStated);
  const twoThetas = problem.headers.some(isSwung) ? TWO_THETA_CHOICES : TWO_THETA_CHOICES.slice(0, 1);
  for (const strategy of strategies) {
    for (const twoTheta of twoThetas) {
      await tryAxes(problem, strategy, twoTheta, ranking);
      // In a short sweep, a sheared cell can fit a two-theta of the wrong sign. Only the intensities rule that out.
      if (ranking.settled?.originConfirmed) break;
    }
    if (ranking.settled) return ranking.settled;
  }
  if (!ranking.best || ranking.isOutdone) throw noLatticeError(problem, ranking.closest);
  return ranking.best;
}

/** Undefined if the spots put the axis where one of the four is, or if no lattice is found about it. */
async function searchAboutAxisOfSpots(problem: Problem): Promise<Found | undefined> {
  const widths = problem.headers.map(sweepWidth);
  const widest = widths.indexOf(Math.max(...widths));
  if (isShort([problem.headers[widest]])) return undefined;
  const azimuth = axisAzimuth(problem.headers[widest], problem.spots[widest]);
  if (Math.abs(azimuth - 90 * Math.round(azimuth / 90)) < NEAR_AXIS) return undefined;
  const headers = problem.headers.map((header) => withAxisTurned(header, azimuth));
  const found = await searchAboutFourAxes({ ...problem, headers }).catch((error) =>
    error instanceof AnalysisError ? undefined : Promise.reject(error),
  );
  return found && { ...found, axis: 'turned about the beam' };
}

/** Throws an AnalysisError rather than give a lattice that may be wrong. */
export async function searchForLattice(problem: Problem): Promise<Found> {
  if (areElectrons(problem)) return (await searchAboutAxisOfSpots(problem)) ?? searchAboutFourAxes(problem);
  return searchAboutFourAxes(problem).catch(async (error) => {
    const found = error instanceof AnalysisError ? await searchAboutAxisOfSpots(problem) : undefined;
    return found ?? Promise.reject(error);
  });
}
