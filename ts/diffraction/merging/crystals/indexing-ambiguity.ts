// Where a lattice has more symmetry than its crystals, each is indexed in an arbitrary one of several ways. The Laue group
// is not known until they agree, so each subgroup of the lattice is tried: the crystals take the ways that correlate best
// under it, and the subgroup that best parts related intensities from unrelated ones wins. The idea of settling both at
// once is Gildea and Winter's (Acta Cryst. D74, 405, 2018).
import { indicesWhere, range, square, sum } from '../../../numeric/linalg.js';
import { eachPair, type Equivalents, type Rotations } from './equivalents.js';

export interface Alignment {
  /** For each crystal, the rotation that reindexes it. */
  ways: number[];
  /** The rotations that the crystals have in common once they are reindexed. */
  group: number[];
  /** The crystals whose intensities do not tell their way, where the ways differ. */
  undecided: number[];
}

/** Related intensities have a covariance of about 0.8, or 0.45 in a perfect twin, and unrelated ones 0. Pairs count by their excess over this. */
const DIVIDING_COVARIANCE = 0.3;
/** The ways differ if unrelated pairs have under this share of the related ones' covariance, by this many standard errors. */
const DISTINCT = { share: 0.9, errors: 5 };
/** A crystal's way is decided if it beats the next by this many standard errors. */
const DECIDED = 3;
const MOST_ROUNDS = 10;

/** For each two crystals and each rotation between their indices: the weights of the pairs, and their weighted products. */
class PairSums {
  readonly weights: Float32Array;
  readonly products: Float32Array;

  constructor(
    equivalents: Equivalents,
    readonly crystals: number,
    readonly rotations: Rotations,
  ) {
    [this.weights, this.products] = [0, 1].map(() => new Float32Array(crystals * crystals * rotations.count));
    eachPair(equivalents, (a, b, rotation) => {
      const weight = a.weight * b.weight;
      this.add(this.placeOf(a.crystal, b.crystal) + rotation, weight, a.value * b.value);
      this.add(this.placeOf(b.crystal, a.crystal) + rotations.inverses[rotation], weight, a.value * b.value);
    });
  }

  placeOf(one: number, other: number): number {
    return (one * this.crystals + other) * this.rotations.count;
  }

  /** Adds to `into` the sums of the pairs that are equivalent under `group` once the two crystals take these ways. */
  gather(into: Sums, group: readonly number[], one: number, way: number, other: number, otherWay: number): Sums {
    const { times, inverses } = this.rotations;
    const [place, back] = [this.placeOf(one, other), times[inverses[otherWay]]];
    for (let i = 0; i < group.length; i++) {
      const at = place + back[times[group[i]][way]];
      into.weight += this.weights[at];
      into.product += this.products[at];
    }
    return into;
  }

  private add(at: number, weight: number, product: number): void {
    this.weights[at] += weight;
    this.products[at] += weight * product;
  }
}

interface Sums {
  weight: number;
  product: number;
}

const noSums = (): Sums => ({ weight: 0, product: 0 });
const meritOf = ({ weight, product }: Sums): number => product - DIVIDING_COVARIANCE * weight;

/** The first rotation of each coset group·a: the distinct ways to index a crystal of that group. */
const waysUnder = ({ times, count }: Rotations, group: readonly number[]): number[] =>
  indicesWhere(count, (way) => group.every((rotation) => times[rotation][way] >= way));

/** The places in a list from the greatest merit down. */
const byMerit = (sums: readonly Sums[]): number[] =>
  range(sums.length).sort((a, b) => meritOf(sums[b]) - meritOf(sums[a]));

/** Starts from the crystal `first`, and adds next the one whose way is then the clearest. */
function grow(pairs: PairSums, group: readonly number[], first: number): number[] {
  const choices = waysUnder(pairs.rotations, group);
  const ways = new Array<number>(pairs.crystals).fill(0);
  const evidence = ways.map((_, crystal) =>
    choices.map((way) => pairs.gather(noSums(), group, crystal, way, crystal, way)),
  );
  const waiting = new Set(ways.keys());
  for (let last = first; waiting.delete(last) && waiting.size > 0;) {
    let next = { crystal: -1, margin: -Infinity };
    for (const crystal of waiting) {
      choices.forEach((way, i) => pairs.gather(evidence[crystal][i], group, crystal, way, last, ways[last]));
      const [best, second] = byMerit(evidence[crystal]);
      const margin = meritOf(evidence[crystal][best]) - meritOf(evidence[crystal][second]);
      ways[crystal] = choices[best];
      if (margin > next.margin) next = { crystal, margin };
    }
    last = next.crystal;
  }
  return ways;
}

/** For each of `choices`, the sums of one crystal with all the others as they stand, and with itself if asked. */
function evidenceFor(
  pairs: PairSums,
  group: readonly number[],
  ways: readonly number[],
  crystal: number,
  withItself: boolean,
): Sums[] {
  return waysUnder(pairs.rotations, group).map((way) => {
    const sums = noSums();
    ways.forEach((otherWay, other) => {
      if (other !== crystal || withItself)
        pairs.gather(sums, group, crystal, way, other, other === crystal ? way : otherWay);
    });
    return sums;
  });
}

function bestWays(pairs: PairSums, group: readonly number[], first: number): number[] {
  const choices = waysUnder(pairs.rotations, group);
  const ways = grow(pairs, group, first);
  for (let round = 0, changed = true; changed && round < MOST_ROUNDS; round++) {
    changed = false;
    for (const crystal of ways.keys()) {
      const way = choices[byMerit(evidenceFor(pairs, group, ways, crystal, true))[0]];
      changed ||= way !== ways[crystal];
      ways[crystal] = way;
    }
  }
  return ways;
}

/** The covariances of the pairs that a trial relates and of the rest, and by how many standard errors they differ. */
function contrastOf(pairs: PairSums, all: Sums, group: readonly number[], ways: readonly number[]): Contrast {
  const inside = noSums();
  ways.forEach((way, one) => ways.forEach((otherWay, other) => pairs.gather(inside, group, one, way, other, otherWay)));
  const outside = { weight: all.weight - inside.weight, product: all.product - inside.product };
  const [related, unrelated] = [inside, outside].map(({ weight, product }) => product / weight);
  // The sums hold each pair twice.
  return { related, unrelated, errors: (related - unrelated) / Math.sqrt(2 / inside.weight + 2 / outside.weight) || 0 };
}

interface Contrast {
  related: number;
  unrelated: number;
  errors: number;
}

function undecidedCrystals(pairs: PairSums, group: readonly number[], ways: readonly number[]): number[] {
  return indicesWhere(ways.length, (crystal) => {
    const evidence = evidenceFor(pairs, group, ways, crystal, false);
    const [best, second] = byMerit(evidence).map((i) => evidence[i]);
    const margin = meritOf(best) - meritOf(second);
    return !(square(margin) > (square(DECIDED * (1 - DIVIDING_COVARIANCE)) * (best.weight + second.weight)) / 4);
  });
}

/** The crystal `anchor` keeps its indices, and so do all where the intensities show no ambiguity. */
export function alignCrystals(equivalents: Equivalents, anchor: number): Alignment {
  const { rotations, counts } = equivalents;
  const unchanged = { ways: counts.map(() => 0), group: range(rotations.count), undecided: [] };
  if (rotations.count === 1) return unchanged;
  const pairs = new PairSums(equivalents, counts.length, rotations);
  const all = { weight: sum(pairs.weights), product: sum(pairs.products) };
  const richest = counts.indexOf(Math.max(...counts));
  const trials = rotations
    .subgroups()
    .slice(0, -1)
    .map((group) => ({ group, ways: bestWays(pairs, group, richest) }))
    .map((trial) => ({ ...trial, ...contrastOf(pairs, all, trial.group, trial.ways) }));
  const best = trials.reduce((most, trial) => (trial.errors > most.errors ? trial : most));
  if (!(best.errors > DISTINCT.errors && best.unrelated < DISTINCT.share * best.related)) return unchanged;

  const { times, inverses } = rotations;
  const back = times[inverses[best.ways[anchor]]];
  const group = best.group.map((rotation) => back[times[rotation][best.ways[anchor]]]);
  const ways = best.ways.map((way) => Math.min(...group.map((rotation) => times[rotation][back[way]])));
  const undecided = undecidedCrystals(pairs, group, ways).filter((crystal) => counts[crystal] > 0);
  return { ways, group, undecided };
}
