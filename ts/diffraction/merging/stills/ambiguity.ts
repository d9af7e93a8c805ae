// Where a lattice has more symmetry than its crystals, each still is indexed in an arbitrary one of several ways.
// Each in turn takes the way that correlates best with all the others, until none changes (Kabsch, Acta Cryst. D70,
// 2204, 2014). The crystals' point group is the lowest in which the ways can still be told apart.
import { cosetLeaders, isSubgroup, type RotationGroup } from '../../../crystal/point-group.js';
import { clamp, range, sum, thinned, thinnedRange } from '../../../numeric/linalg.js';
import type { Mat3 } from '../../../numeric/vec3.js';
import type { Runtime } from '../../../runtime/runtime.js';
import type { Lattice } from '../symmetry/lattice.js';
import { groupEngine } from './engines.js';
import type { PostRefinement } from './post-refinement.js';

/** The rows of a still that are compared: its best measured. */
const MOST_ROWS = 400;
const MOST_ROUNDS = 15;
/** Over the shell's mean. One stray spot must not decide. */
const LIMITS_OF_INTENSITY = [-2, 6] as const;
/** The point group, and the best of several starts, are found from this many stills. */
const SAMPLED_STILLS = 300;
const MOST_STARTS = 6;
/** What rounding leaves of a sum of weights from which all have been taken again. */
const NO_WEIGHT = 1e-6;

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
  /** The same in the chosen way alone. */
  noiseOfChosen: number;
}

/** Choosing the best of ways that are all alike leaves the next one at least this share of its correlation. */
const ALIKE = 0.7;
/** It also opens a gap of up to this many standard errors, as stills that agree by chance go together. */
const GAP_BY_CHANCE = 2;

export const isResolved = ({ cc, nextCc, noise }: Resolution): boolean =>
  nextCc <= ALIKE * cc && cc - nextCc > GAP_BY_CHANCE * noise;

/** Beyond doubt: enough to overrule a user's group. A rotation that is nearly a symmetry leaves more of the correlation. */
export const isClearlyResolved = ({ cc, nextCc, noise }: Resolution): boolean =>
  nextCc <= cc / 2 && cc - nextCc > 2 * GAP_BY_CHANCE * noise;

/** Whether the stills have so few reflections in common that chance could have chosen their ways, and could hide that it has. */
export const isGuessed = (resolution: Resolution): boolean =>
  !isResolved(resolution) && resolution.cc < 2 * GAP_BY_CHANCE * resolution.noiseOfChosen;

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

interface Agreement {
  way: number;
  cc: number;
  pairs: number;
}

/** A few pairs can correlate perfectly by chance, so a correlation counts for half at this many. */
const HALF_TRUSTED_PAIRS = 10;

const meritOf = ({ cc, pairs }: Agreement): number => (cc * pairs) / (pairs + HALF_TRUSTED_PAIRS);

/** The weighted mean of each unique reflection, over the stills that have chosen a way. */
class Consensus {
  /** For each still that has chosen, its agreement with the rest in each way, the chosen one first. */
  readonly ranked: Agreement[][] = [];
  private readonly sums: Float64Array;
  private readonly totals: Float64Array;

  constructor(
    private readonly stills: readonly ComparedStill[],
    private readonly numbers: Awaited<ReturnType<typeof numbered>>,
  ) {
    this.sums = new Float64Array(numbers.count);
    this.totals = new Float64Array(numbers.count);
  }

  /** Lets the stills choose in this order, again and again until hardly any changes. */
  settle(order: readonly number[]): this {
    for (let round = 0, changes = Infinity; round < MOST_ROUNDS && changes > order.length / 1000; round++) {
      changes = 0;
      for (const still of order) {
        const before = this.ranked[still]?.[0].way;
        if (before !== undefined) this.deposit(still, -1);
        const scores = this.numbers.uniques[still].map((_, way) => this.agreement(still, way));
        this.ranked[still] = scores.sort((a, b) => meritOf(b) - meritOf(a));
        this.deposit(still, 1);
        changes += Number(scores[0].way !== before);
      }
    }
    return this;
  }

  /** The mean over the stills that have anything in common with the rest. */
  meanOf(value: (scores: Agreement[]) => number): number {
    const compared = this.ranked.filter(([best]) => best.pairs > 0);
    return sum(compared.map(value)) / compared.length || 0;
  }

  get cc(): number {
    return this.meanOf(([best]) => best.cc);
  }

  private deposit(still: number, sign: number): void {
    const { values, weights } = this.stills[still];
    this.numbers.uniques[still][this.ranked[still][0].way].forEach((unique, row) => {
      this.sums[unique] += sign * weights[row] * values[row];
      this.totals[unique] += sign * weights[row];
    });
  }

  private agreement(still: number, way: number): Agreement {
    const { sums, totals } = this;
    const { values, weights } = this.stills[still];
    const own = this.numbers.uniques[still][way];
    let [all, x, y, xx, xy, yy, pairs] = [0, 0, 0, 0, 0, 0, 0];
    for (let row = 0; row < own.length; row++) {
      const total = totals[own[row]];
      if (total < NO_WEIGHT) continue;
      const other = sums[own[row]] / total;
      const weight = (weights[row] * total) / (1 + total);
      all += weight;
      x += weight * values[row];
      y += weight * other;
      xx += weight * values[row] * values[row];
      xy += weight * values[row] * other;
      yy += weight * other * other;
      pairs++;
    }
    const cc = (all * xy - x * y) / Math.sqrt((all * xx - x * x) * (all * yy - y * y));
    return { way, cc: pairs > 2 && Number.isFinite(cc) ? cc : 0, pairs };
  }
}

/** `rotations` are the crystal's symmetry, and `ofLattice` the lattice's. There must be more of those. */
export async function resolveAmbiguity(
  runtime: Runtime,
  stills: readonly ComparedStill[],
  rotations: RotationGroup,
  ofLattice: RotationGroup,
): Promise<Resolution> {
  const ways = cosetLeaders(rotations, ofLattice);
  const numbers = await numbered(runtime, stills, rotations, ways);
  // The first stills decide much, and the more ways there are, the likelier they are to lead the rest astray.
  const sample = thinnedRange(stills.length, SAMPLED_STILLS);
  const starts = thinnedRange(sample.length, Math.min(ways.length, MOST_STARTS)).map((first) =>
    new Consensus(stills, numbers).settle([...sample.slice(first), ...sample.slice(0, first)]),
  );
  const consensus = starts.reduce((best, other) => (other.cc > best.cc ? other : best)).settle(range(stills.length));
  return {
    rotations,
    ways,
    choices: Uint8Array.from(consensus.ranked, ([best]) => best.way),
    cc: consensus.cc,
    nextCc: consensus.meanOf(([, next]) => next.cc),
    // Stills of one orientation share many reflections in one way and few in any other, which says nothing of symmetry.
    noise: consensus.meanOf(([best, next]) => 1 / Math.sqrt(Math.max(1, Math.min(best.pairs, next.pairs)))),
    noiseOfChosen: consensus.meanOf(([best]) => 1 / Math.sqrt(best.pairs)) || 1,
  };
}

/** Tries each of the groups that the crystals may have. That under which the stills agree best comes first. */
export async function rankGroups(
  runtime: Runtime,
  stills: readonly ComparedStill[],
  candidates: readonly RotationGroup[],
  ofLattice: RotationGroup,
): Promise<Resolution[]> {
  const sample = thinned(stills, SAMPLED_STILLS);
  const trials: Resolution[] = [];
  for (const rotations of candidates) trials.push(await resolveAmbiguity(runtime, sample, rotations, ofLattice));
  return trials.sort((a, b) => b.cc - a.cc);
}

/** The best of a group's largest subgroups whose ways can be told apart, if there is one. */
export async function resolvedSubgroup(
  runtime: Runtime,
  stills: readonly ComparedStill[],
  group: RotationGroup,
  lattice: Lattice,
): Promise<Resolution | undefined> {
  const below = lattice.subgroups().filter((part) => part.length < group.length && isSubgroup(part, group));
  const largest = below.filter((part) => !below.some((other) => other.length > part.length && isSubgroup(part, other)));
  return (await rankGroups(runtime, stills, largest, lattice.rotations)).find(isResolved);
}

/** Descends from the lattice's symmetry for as long as a subgroup's ways can be told apart. */
export async function findPointGroup(
  runtime: Runtime,
  stills: readonly ComparedStill[],
  lattice: Lattice,
): Promise<RotationGroup> {
  let group: RotationGroup = lattice.rotations;
  for (let lower; (lower = await resolvedSubgroup(runtime, stills, group, lattice));) group = lower.rotations;
  return group;
}
