// Tests the origin of the indices by the symmetry of the spots' intensities. Positions cannot tell origins apart along
// the rotation axis, but Friedel mates and symmetry mates agree about the true origin alone.
import { bravaisLattices } from '../../crystal/bravais.js';
import { quantile, range, square, sum } from '../../numeric/linalg.js';
import { log } from '../../numeric/math.js';
import {
  DEGREE,
  IDENTITY,
  type Mat3,
  type Vec3,
  apply,
  cross,
  determinant,
  dot,
  inverse,
  matrixOf,
  multiply,
  norm,
  subtract,
  transpose,
  unit,
} from '../../numeric/vec3.js';
import type { Experiment } from '../experiment.js';
import { pixelPosition } from '../images/placement.js';
import { orientationAt } from '../sweep-model.js';
import { type Model, crystalToLab, sweepsOf, orientationOf } from './model.js';
import { countOf, type IndexedObservations, joined } from './observations.js';

/** The spots of lowest resolution are used, as they are the strongest and have the most mates in a short sweep. */
const MOST_SPOTS = 3000;
/** Nearer the rotation axis than this ζ, the Lorentz factor is too uncertain. */
const LEAST_ZETA = 0.15;
/** A spot this many frames from an end of its sweep may be only the tail of a reflection that is centred outside. */
const END_FRAMES = 2;
/** Intensities are ranked within resolution shells of this many spots, which takes out their fall-off. */
const SHELL_SPOTS = 100;
/** In degrees. A wrong origin distorts the cell a little. */
const METRIC_TOLERANCE = 3;
const LEAST_PAIRS = 8;
/** Ranks have a variance of 1/12. Pairs with much less than that are all alike, and their agreement shows nothing. */
const LEAST_VARIANCE = 0.025;
/** Anisotropy and the molecule's transform can make unrelated reflections agree this well. */
const BACKGROUND_CC = 0.15;
/** No agreement counts for more than this does. */
const MOST_CC = 0.95;
/** Mates that agree this well prove their operator, and so put the origin among the points that it leaves in place. */
const PROOF = { cc: 0.8, pairs: 30 };
/** An origin wins if its log likelihood exceeds every other's both by this amount and by this factor. */
const DECISIVE = { difference: 12, ratio: 1.25 };

interface Reflection {
  hkl: Vec3;
  /** 1/d, in units of 1/λ. */
  chord: number;
  intensity: number;
}

interface Ranked {
  hkl: Vec3;
  rank: number;
}

/** The frame position at which a lattice point crosses the Ewald sphere, to first order about `z`. */
function crossingNear(sweep: Experiment, hkl: Vec3, z: number): number {
  const { beam, goniometer, scan } = sweep.geometry;
  const point = apply(crystalToLab(sweep.geometry, z), apply(orientationAt(sweep, z), hkl));
  const offSphere = dot(beam.direction, point) + (beam.wavelength * dot(point, point)) / 2;
  return z - offSphere / (dot(beam.direction, cross(goniometer.axis, point)) * scan.step * DEGREE);
}

/** Undefined for a spot whose counts say little of its intensity. */
function reflectionOf(
  sweep: Experiment,
  { positions, counts }: IndexedObservations,
  n: number,
  hkl: Vec3,
): Reflection | undefined {
  const { detector, beam, goniometer, scan } = sweep.geometry;
  const ray = unit(pixelPosition(detector, positions[3 * n], positions[3 * n + 1]));
  const zeta = Math.abs(dot(goniometer.axis, unit(cross(ray, beam.direction))));
  if (!(zeta >= LEAST_ZETA)) return undefined;
  const z = positions[3 * n + 2];
  if (z < END_FRAMES || z > scan.frames - END_FRAMES) {
    const crossing = crossingNear(sweep, hkl, z);
    if (!(crossing > 0 && crossing < scan.frames)) return undefined;
  }
  return { hkl, chord: norm(subtract(ray, beam.direction)), intensity: counts[n] * zeta };
}

function reflectionsOf(model: Model, indexed: readonly IndexedObservations[]): Reflection[] {
  const orientation = orientationOf(model);
  const indexAt = (hkl: Int32Array, n: number): Vec3 => [hkl[3 * n], hkl[3 * n + 1], hkl[3 * n + 2]];
  const lengths = indexed.map(({ source, hkl }) => {
    const own = new Float64Array(source.length);
    for (let n = 0; n < own.length; n++) own[n] = norm(apply(orientation, indexAt(hkl, n)));
    return own;
  });
  const limit = quantile(joined(lengths), MOST_SPOTS / countOf(indexed));
  const sweeps = sweepsOf(model);
  const reflections: Reflection[] = [];
  indexed.forEach((spots, s) => {
    for (let n = 0; n < lengths[s].length; n++) {
      const reflection = lengths[s][n] <= limit && reflectionOf(sweeps[s], spots, n, indexAt(spots.hkl, n));
      if (reflection) reflections.push(reflection);
    }
  });
  return reflections;
}

/** Each reflection's rank in its shell, from −½ to ½. Equal intensities share a rank. */
function ranked(reflections: readonly Reflection[]): Ranked[] {
  const outwards = reflections.toSorted((a, b) => a.chord - b.chord);
  const shells = Math.max(1, Math.floor(outwards.length / SHELL_SPOTS));
  const edge = (shell: number): number => Math.round((shell * outwards.length) / shells);
  return range(shells).flatMap((shell) => {
    const members = outwards.slice(edge(shell), edge(shell + 1)).sort((a, b) => a.intensity - b.intensity);
    let weaker = 0;
    return members.map(({ hkl, intensity }, i) => {
      if (intensity > members[weaker].intensity) weaker = i;
      return { hkl, rank: (weaker + 0.5) / members.length - 0.5 };
    });
  });
}

/** A pseudo-translation makes whole classes weak, and so makes reflections agree about false origins too. */
function withoutClassMeans(reflections: readonly Ranked[], period: number): Ranked[] {
  const digit = (index: number): number => ((index % period) + period) % period;
  const classes = reflections.map(({ hkl }) => (digit(hkl[0]) * period + digit(hkl[1])) * period + digit(hkl[2]));
  const totals = new Float64Array(period * period * period);
  const counts = new Float64Array(totals.length);
  for (let n = 0; n < classes.length; n++) {
    totals[classes[n]] += reflections[n].rank;
    counts[classes[n]]++;
  }
  return reflections.map(({ hkl, rank }, n) => ({ hkl, rank: rank - totals[classes[n]] / (counts[classes[n]] + 1) }));
}

/** Ranked intensities that can be looked up by their indices. */
class IntensityGrid {
  private readonly indices: Int32Array;
  private readonly ranks: Float64Array;
  private readonly low: number[];
  private readonly size: number[];
  /** At each point of a box of indices, the number of its reflection counted from 1, or 0. */
  private readonly grid: Uint16Array;

  constructor(reflections: readonly Ranked[]) {
    const indices = (this.indices = new Int32Array(3 * reflections.length));
    this.ranks = new Float64Array(reflections.length);
    const low = (this.low = [0, 0, 0]);
    const high = [0, 0, 0];
    reflections.forEach(({ hkl, rank }, n) => {
      this.ranks[n] = rank;
      for (let axis = 0; axis < 3; axis++) {
        indices[3 * n + axis] = hkl[axis];
        low[axis] = Math.min(low[axis], hkl[axis]);
        high[axis] = Math.max(high[axis], hkl[axis]);
      }
    });
    const size = (this.size = high.map((value, axis) => value - low[axis] + 1));
    this.grid = new Uint16Array(size[0] * size[1] * size[2]);
    reflections.forEach(({ hkl }, n) => {
      this.grid[((hkl[0] - low[0]) * size[1] + hkl[1] - low[1]) * size[2] + hkl[2] - low[2]] = n + 1;
    });
  }

  /** The correlation between the reflections that an operator relates, if it acts about the point `origin`. */
  agreement(operator: Mat3, origin: Vec3): { cc: number; pairs: number } {
    const { indices, ranks, grid } = this;
    const [sizeH, sizeK, sizeL] = this.size;
    const [h0, k0, l0] = subtract(subtract(origin, apply(operator, origin)), this.low as unknown as Vec3);
    let count = 0;
    let total = 0;
    let squares = 0;
    let products = 0;
    for (let n = 0, at = 0; n < ranks.length; n++, at += 3) {
      const h = h0 + operator[0] * indices[at] + operator[1] * indices[at + 1] + operator[2] * indices[at + 2];
      const k = k0 + operator[3] * indices[at] + operator[4] * indices[at + 1] + operator[5] * indices[at + 2];
      const l = l0 + operator[6] * indices[at] + operator[7] * indices[at + 1] + operator[8] * indices[at + 2];
      if (h < 0 || h >= sizeH || k < 0 || k >= sizeK || l < 0 || l >= sizeL) continue;
      const mate = grid[(h * sizeK + k) * sizeL + l] - 1;
      if (mate < 0 || this.haveSameIndices(n, mate)) continue;
      count++;
      total += ranks[n] + ranks[mate];
      squares += ranks[n] * ranks[n] + ranks[mate] * ranks[mate];
      products += ranks[n] * ranks[mate];
    }
    const mean = total / (2 * count);
    const variance = squares / (2 * count) - mean * mean;
    // Each pair is met from both ends, by this operator or by its inverse.
    return { cc: (products / count - mean * mean) / Math.max(variance, LEAST_VARIANCE), pairs: count / 2 };
  }

  private haveSameIndices(a: number, b: number): boolean {
    const { indices } = this;
    return (
      indices[3 * a] === indices[3 * b] &&
      indices[3 * a + 1] === indices[3 * b + 1] &&
      indices[3 * a + 2] === indices[3 * b + 2]
    );
  }
}

const negated = (operator: Mat3): Mat3 => matrixOf((i) => -operator[i]);

/** Whether the origin is the only point that all these operators leave in place, as with two crossed axes. */
function fixOnePoint(operators: readonly Mat3[]): boolean {
  const moves = operators.map((operator) => matrixOf((i) => operator[i] - IDENTITY[i]));
  const squares = moves.map((move) => multiply(transpose(move), move));
  return determinant(matrixOf((i) => sum(squares.map((product) => product[i])))) > 0.5;
}

/** The log likelihood ratio of a correlation, as far as it exceeds the background, against none. */
function support({ cc, pairs }: { cc: number; pairs: number }): number {
  if (pairs < LEAST_PAIRS || cc <= BACKGROUND_CC) return 0;
  const excess = (Math.min(cc, MOST_CC) - BACKGROUND_CC) / (1 - BACKGROUND_CC);
  return (-(pairs - 3) / 2) * log(1 - square(excess));
}

/** A lattice point that could be the origin. */
export interface Rival {
  origin: Vec3;
  /** Whether the spots' positions speak against it already. */
  unlikely: boolean;
}

const beats = (score: number, other: number): boolean =>
  score > other + DECISIVE.difference && score > DECISIVE.ratio * other;

/**
 * The lattice point about which the intensities are clearly the most symmetric: (0, 0, 0) or one of `rivals`.
 * Undefined if they cannot tell.
 */
export function centreOfSymmetry(
  model: Model,
  indexed: readonly IndexedObservations[],
  rivals: () => Rival[],
): Vec3 | undefined {
  const grid = new IntensityGrid([2, 3].reduce(withoutClassMeans, ranked(reflectionsOf(model, indexed))));
  const present: Vec3 = [0, 0, 0];
  const isProven = (operator: Mat3): boolean => {
    const { cc, pairs } = grid.agreement(operator, present);
    return cc >= PROOF.cc && pairs >= PROOF.pairs;
  };
  if (isProven(negated(IDENTITY))) return present;

  const { rotations } = bravaisLattices(inverse(orientationOf(model)), METRIC_TOLERANCE)[0];
  const operators = [...rotations.slice(1), ...rotations.map(negated)];
  if (fixOnePoint(operators.filter(isProven))) return present;
  const scoreOf = (origin: Vec3): number => sum(operators.map((operator) => support(grid.agreement(operator, origin))));
  const own = scoreOf(present);
  const scored = rivals().map((rival) => ({ ...rival, score: scoreOf(rival.origin) }));
  scored.sort((a, b) => b.score - a.score);
  // One mirror or axis leaves a plane or a line of origins alike, so an unlikely rival has to do more than draw.
  const winnerOf = ([best, ...others]: typeof scored): Vec3 | undefined =>
    best && beats(best.score, Math.max(own, others[0]?.score ?? 0)) ? best.origin : undefined;
  const likely = scored.filter(({ unlikely }) => !unlikely);
  const winner = winnerOf(scored) ?? winnerOf(likely);
  if (winner) return winner;
  const isBeaten = scored.length > 0 && beats(scored[0].score, own);
  return !isBeaten && beats(own, likely[0]?.score ?? 0) ? present : undefined;
}
