// Where a lattice has more symmetry than its crystals, each still is indexed in an arbitrary one of several ways.
// Each in turn takes the way that correlates best with all the others, until none changes (Kabsch, Acta Cryst. D70,
// 2204, 2014). The crystals' point group is the lowest in which the ways can still be told apart.
import { cosetLeaders, isSubgroup, type RotationGroup } from '../../../crystal/point-group.js';
import { clamp, range, sum, thinned } from '../../../numeric/linalg.js';
import type { Mat3 } from '../../../numeric/vec3.js';
import type { Runtime } from '../../../runtime/runtime.js';
import { groupEngine } from './engines.js';
import type { PostRefinement } from './post-refinement.js';

/** The rows of a still that are compared: its best measured. */
const MOST_ROWS = 400;
const MOST_ROUNDS = 15;
/** Over the shell's mean. One stray spot must not decide. */
const LIMITS_OF_INTENSITY = [-2, 6] as const;
/** The point group is found from this many stills. */
const STILLS_FOR_SYMMETRY = 400;

export interface ComparedStill {
  hkl: Int32Array;
  /** The normalised intensities less their mean. */
  values: Float32Array;
  weights: Float32Array;
}

export async function comparedStills(refinement: PostRefinement, allIndices: Int32Array): Promise<ComparedStill[]> {
  const { rows, values, weights } = await refinement.bestRows(MOST_ROWS);
  return range(rows.length / MOST_ROWS).map((still) => {
    const start = still * MOST_ROWS;
    let end = start;
    while (end < start + MOST_ROWS && rows[end] >= 0) end++;
    const hkl = new Int32Array(3 * (end - start));
    for (let i = 0; i < hkl.length; i++) hkl[i] = allIndices[3 * rows[start + Math.floor(i / 3)] + (i % 3)];
    return {
      hkl,
      values: values.subarray(start, end).map((value) => clamp(value, ...LIMITS_OF_INTENSITY) - 1),
      weights: weights.subarray(start, end),
    };
  });
}

export interface Resolution {
  rotations: RotationGroup;
  /** The alternatives, the identity first, and which of them each still takes. */
  ways: Mat3[];
  choices: Uint8Array;
  /** The stills' mean correlation with the rest, in the chosen way and in the next best. */
  cc: number;
  nextCc: number;
  /** The standard error of one still's correlation. */
  noise: number;
}

/** Choosing the best of ways that are all alike leaves the next one at least this share of its correlation. */
const ALIKE = 0.7;
/** It also opens a gap of up to this many standard errors, as stills that agree by chance go together. */
const GAP_BY_CHANCE = 2;

export const isResolved = ({ cc, nextCc, noise }: Resolution): boolean =>
  nextCc <= ALIKE * cc && cc - nextCc > GAP_BY_CHANCE * noise;

/** For each still and each way, the numbers of its rows' unique reflections. */
async function numbered(
  runtime: Runtime,
  stills: readonly ComparedStill[],
  rotations: RotationGroup,
  ways: readonly Mat3[],
): Promise<{ uniques: Int32Array[][]; count: number }> {
  const copies = stills.flatMap((still) => ways.map(() => still.hkl));
  const first = new Int32Array(copies.length + 1);
  copies.forEach(({ length }, n) => (first[n + 1] = first[n] + length / 3));
  const hkl = new Int32Array(3 * first[copies.length]);
  copies.forEach((copy, n) => hkl.set(copy, 3 * first[n]));
  const changes = Int32Array.from(stills.flatMap(() => ways.flat()));
  using grouped = await runtime.call(groupEngine, { rotations }, { hkl, first, changes });
  const run = await runtime.read(grouped.run);
  const uniques = stills.map((_, still) =>
    ways.map((__, way) => run.subarray(first[still * ways.length + way], first[still * ways.length + way + 1])),
  );
  return { uniques, count: grouped.runs.length - 1 };
}

/** `rotations` are the crystal's symmetry, and `ofLattice` the lattice's. There must be more of those. */
export async function resolveAmbiguity(
  runtime: Runtime,
  stills: readonly ComparedStill[],
  rotations: RotationGroup,
  ofLattice: RotationGroup,
): Promise<Resolution> {
  const ways = cosetLeaders(rotations, ofLattice);
  const { uniques, count } = await numbered(runtime, stills, rotations, ways);
  const [sums, totals] = [new Float64Array(count), new Float64Array(count)];
  const choices = new Uint8Array(stills.length);

  function deposit(still: number, sign: number): void {
    const { values, weights } = stills[still];
    uniques[still][choices[still]].forEach((unique, row) => {
      sums[unique] += sign * weights[row] * values[row];
      totals[unique] += sign * weights[row];
    });
  }

  function agreement(still: number, way: number): { way: number; cc: number; pairs: number } {
    const { values, weights } = stills[still];
    const own = uniques[still][way];
    let [xx, xy, yy, pairs] = [0, 0, 0, 0];
    for (let row = 0; row < own.length; row++) {
      const total = totals[own[row]];
      if (total < 1e-6) continue;
      const other = sums[own[row]] / total;
      const weight = (weights[row] * total) / (1 + total);
      xx += weight * values[row] * values[row];
      xy += weight * values[row] * other;
      yy += weight * other * other;
      pairs++;
    }
    return { way, cc: xy / Math.sqrt(xx * yy) || 0, pairs };
  }

  let ranked: ReturnType<typeof agreement>[][] = [];
  for (let round = 0, changes = Infinity; round < MOST_ROUNDS && changes > stills.length / 1000; round++) {
    changes = round === 0 ? Infinity : 0;
    ranked = stills.map((_, still) => {
      if (round > 0) deposit(still, -1);
      const scores = ways.map((__, way) => agreement(still, way)).sort((a, b) => b.cc - a.cc);
      changes += Number(scores[0].way !== choices[still]);
      choices[still] = scores[0].way;
      deposit(still, 1);
      return scores;
    });
  }
  const compared = ranked.filter(([best]) => best.pairs > 0);
  const meanOf = (value: (scores: (typeof ranked)[number]) => number): number =>
    sum(compared.map(value)) / compared.length;
  return {
    rotations,
    ways,
    choices,
    cc: meanOf(([best]) => best.cc),
    nextCc: meanOf(([, next]) => next.cc),
    noise: meanOf(([best]) => 1 / Math.sqrt(best.pairs)),
  };
}

/** Tries each of the groups that the crystals may have. That under which the stills agree best comes first. */
export async function rankGroups(
  runtime: Runtime,
  stills: readonly ComparedStill[],
  candidates: readonly RotationGroup[],
  ofLattice: RotationGroup,
): Promise<Resolution[]> {
  const sample = thinned(stills, STILLS_FOR_SYMMETRY);
  const trials: Resolution[] = [];
  for (const rotations of candidates) trials.push(await resolveAmbiguity(runtime, sample, rotations, ofLattice));
  return trials.sort((a, b) => b.cc - a.cc);
}

/** Descends from the lattice's symmetry through the largest subgroups, for as long as one's ways can be told apart. */
export async function findPointGroup(
  runtime: Runtime,
  stills: readonly ComparedStill[],
  subgroups: readonly RotationGroup[],
  ofLattice: RotationGroup,
): Promise<RotationGroup> {
  for (let group = ofLattice; ;) {
    const size = group.length;
    const below = subgroups.filter((part) => part.length < size && isSubgroup(part, group));
    const largest = below.filter(
      (part) => !below.some((other) => other.length > part.length && isSubgroup(part, other)),
    );
    const lower = (await rankGroups(runtime, stills, largest, ofLattice)).find(isResolved);
    if (!lower) return group;
    group = lower.rotations;
  }
}
