// Clusters of crystals, by their cells and by the correlation of their intensities: average linkage, cut where crystals
// differ by more than those of one form do.
import { range, median, square } from '../../../numeric/linalg.js';
import type { UnitCell } from '../../../crystal/unit-cell.js';
import { cellDistance } from '../symmetry/lattice.js';
import { eachPair, type Equivalents } from './equivalents.js';
import type { Alignment } from './indexing-ambiguity.js';

/** How far apart two sets of crystals are, and the standard error of that. */
interface Distance {
  value: number;
  error: number;
}

interface Join extends Distance {
  parts: [number[], number[]];
}

/** Joins the nearest two until one is left. A distance counts as larger by its error, so the well-measured come first. */
function linkage(members: readonly number[], between: (a: number[], b: number[]) => Distance): Join[] {
  const sets = members.map((crystal) => [crystal]);
  const distances = sets.map((a, i) => sets.slice(0, i).map((b) => between(a, b)));
  const joins: Join[] = [];
  while (sets.length > 1) {
    let [later, earlier, least] = [1, 0, Infinity];
    distances.forEach((row, i) =>
      row.forEach(({ value, error }, j) => {
        if (value + error < least) [later, earlier, least] = [i, j, value + error];
      }),
    );
    joins.push({ ...distances[later][earlier], parts: [sets[earlier], sets[later]] });
    const joined = [...sets[earlier], ...sets[later]];
    for (const gone of [later, earlier]) {
      sets.splice(gone, 1);
      distances.splice(gone, 1);
      for (const row of distances) row.splice(gone, 1);
    }
    distances.push(sets.map((other) => between(joined, other)));
    sets.push(joined);
  }
  return joins;
}

/** The largest first. A join that is not cut unites the largest cluster on each of its sides. */
function clustersOf(members: readonly number[], joins: readonly Join[], isCut: (join: Join) => boolean): number[][] {
  let clusters = members.map((crystal) => [crystal]);
  const sort = (): number[][] => clusters.sort((a, b) => b.length - a.length || a[0] - b[0]);
  for (const { parts } of joins.filter((join) => !isCut(join))) {
    const [one, other] = parts.map((part) => sort().find(([first]) => part.includes(first))!);
    clusters = [...clusters.filter((own) => own !== one && own !== other), [...one, ...other].sort((a, b) => a - b)];
  }
  return sort();
}

export const meanCell = (cells: readonly UnitCell[]): UnitCell =>
  // As departures from the first, so that equal cells give exactly that one.
  cells[0].map(
    (first, i) => first + cells.reduce((total, cell) => total + cell[i] - first, 0) / cells.length,
  ) as unknown as UnitCell;

/** As `cellDistance` measures it. Crystals of one form, measured at one distance, differ by under 1%. */
const SAME_FORM = 0.025;

/** `members` are places in `cells`. */
export function clusterByCell(cells: readonly UnitCell[], members: readonly number[]): number[][] {
  const meanOf = (set: number[]): UnitCell => meanCell(set.map((crystal) => cells[crystal]));
  const joins = linkage(members, (a, b) => ({ value: cellDistance(meanOf(a), meanOf(b)), error: 0 }));
  return clustersOf(members, joins, ({ value }) => value > SAME_FORM);
}

/** Sets differ if 1 − CC is this much more than is usual among the crystals, and twice that, beyond this many standard errors. */
const UNLIKE = { margin: 0.1, errors: 3 };
/** Crystals of one form correlate better than this, without their noise, even before scaling. */
export const LEAST_CC_OF_ONE_FORM = 0.7;
/** With less weight of pairs than this, two sets cannot be compared. */
const LEAST_WEIGHT = 10;

/** The correlations between crystals, as they would be without noise. */
export class Correlations {
  private readonly size: number;
  /** For each two crystals: the pairs' weight, and the sums of their squared differences and squares, less the noise. */
  private readonly sums: Float64Array;

  constructor(equivalents: Equivalents, { ways, group }: Alignment) {
    const { times, inverses, count } = equivalents.rotations;
    const isInGroup = range(count).map((rotation) => group.includes(rotation));
    const size = (this.size = ways.length);
    const sums = (this.sums = new Float64Array(3 * size * size));
    eachPair(equivalents, (a, b, rotation) => {
      if (!isInGroup[times[ways[b.crystal]][times[rotation][inverses[ways[a.crystal]]]]]) return;
      const at = 3 * (Math.max(a.crystal, b.crystal) * size + Math.min(a.crystal, b.crystal));
      const [weight, noise] = [a.weight * b.weight, a.variance + b.variance];
      sums[at] += weight;
      sums[at + 1] += weight * (square(a.value - b.value) - noise);
      sums[at + 2] += weight * (square(a.value) + square(b.value) - noise);
    });
  }

  /** 1 − CC, between two sets that share no crystal. Its error is infinite where they cannot be compared. */
  between(one: readonly number[], other: readonly number[]): Distance {
    let [weight, differences, squares] = [0, 0, 0];
    for (const a of one)
      for (const b of other) {
        const at = 3 * (Math.max(a, b) * this.size + Math.min(a, b));
        weight += this.sums[at];
        differences += this.sums[at + 1];
        squares += this.sums[at + 2];
      }
    if (weight < LEAST_WEIGHT || !(squares > 0)) return { value: 0, error: Infinity };
    const value = Math.max(0, differences / squares);
    // An observation is in a pair with each crystal of the other set, so the pairs are far from independent.
    const independent = Math.max(LEAST_WEIGHT, weight / Math.sqrt(one.length * other.length));
    return { value, error: (Math.min(1, 2 * value) + UNLIKE.margin) / Math.sqrt(independent) };
  }

  /** NaN where the two cannot be compared. */
  cc(one: readonly number[], other: readonly number[]): number {
    const { value, error } = this.between(one, other);
    return error < Infinity ? 1 - value : NaN;
  }

  clusters(members: readonly number[]): number[][] {
    const joins = linkage(members, (a, b) => this.between(a, b));
    // Most joins are within a cluster. Errors that are misjudged raise all their distances alike.
    const usual = -median(joins.filter(({ error }) => error < Infinity).map(({ value }) => -value));
    const limit = usual + Math.max(UNLIKE.margin, usual);
    // One crystal alone may only need scaling, so unless it is grossly unlike, ΔCC½ judges it after that.
    const limitFor = (parts: Join['parts']): number =>
      parts.some(({ length }) => length === 1) ? Math.max(limit, 1 - LEAST_CC_OF_ONE_FORM) : limit;
    return clustersOf(members, joins, ({ value, error, parts }) => value - UNLIKE.errors * error > limitFor(parts));
  }
}
