// Twin laws and pseudo-symmetry. Both make reflections alike that a rotation of the lattice relates, but only twinning
// also evens out the intensities of neighbours.
import {
  generatedGroups,
  changeGroup,
  contains,
  cosetLeaders,
  orderOf,
  plainness,
} from '../../../crystal/point-group.js';
import { ReflectionSymmetry, hasInversion, laueRotations } from '../../../crystal/space-group.js';
import { clamp, square } from '../../../numeric/linalg.js';
import { apply, inverse, multiply, type Mat3, type Vec3 } from '../../../numeric/vec3.js';
import { MERGED } from '../engines.js';
import type { Merged } from '../merged.js';
import { describeChange, type Setting } from '../setting.js';
import { Correlation } from '../statistics.js';
import type { Lattice } from '../symmetry/lattice.js';
import { UNRELATED, contrastOf, neighbouringPairs, type Contrast } from './contrast.js';
import type { TwinLaw } from './result-schemas.js';

/** These give a twin fraction to about 0.005. */
const MOST_ROWS = 6000;
const LEAST_PAIRS = 100;
/** A smaller fraction changes R by less than 0.005. It must also be this many standard errors. */
const TWIN = { leastFraction: 0.04, errors: 4 };
/** Neighbours must be evened out by this share of what the fraction predicts, and by this many standard errors. */
const EVENED = { share: 0.4, errors: 2.5 };
/** Copies that are related by nearly a rotation of the lattice make mates correlate by at least this much. */
const LEAST_PSEUDO_CC = 0.2;
/** The symmetry search takes a law for a true rotation only if its fraction is above this. */
const LEAST_HIDDEN_FRACTION = 0.2;

/** ⟨L²⟩ of a twin, from the variance of its intensities. That is exact for fractions of 0 and ½, and near between. */
function neighbourContrast(fraction: number, unrelated: number): number {
  const variance = ((2 * unrelated) / (1 - unrelated)) * (square(fraction) + square(1 - fraction));
  return variance / (variance + 2);
}

/** The name of the law that lays `rotations`·`leader` over the crystal: its shortest and plainest two-fold, if it has one. */
function lawText(rotations: readonly Mat3[], leader: Mat3): string {
  const isTwoFold = (law: Mat3): number => Number(Math.round(law[0] + law[4] + law[8]) === -1);
  const termsOf = (law: Mat3): number => law.filter((value) => Math.abs(value) > 1e-6).length;
  const laws = rotations.map((rotation) => multiply(rotation, leader));
  laws.sort((a, b) => isTwoFold(b) - isTwoFold(a) || termsOf(a) - termsOf(b) || plainness(b) - plainness(a));
  return describeChange(laws[0]);
}

/** The reflections in general positions, which are centric only in a group with an inversion. */
export class TwinTests {
  private readonly symmetry: ReflectionSymmetry;
  private readonly unrelated: number;
  private readonly rows: number[];
  private readonly isGeneral: (row: number) => boolean;
  private neighbourhood?: Contrast;

  constructor(
    private readonly merged: Merged,
    private readonly setting: Setting,
    private readonly expected: (row: number) => number,
  ) {
    this.symmetry = new ReflectionSymmetry(setting.group);
    const isCentric = hasInversion(setting.group);
    this.unrelated = isCentric ? UNRELATED.centric : UNRELATED.acentric;
    this.isGeneral = (row) =>
      merged.at(row, MERGED.centric) === Number(isCentric) &&
      merged.at(row, MERGED.epsilon) === 1 &&
      !merged.at(row, MERGED.absent);
    this.rows = merged.sample(MOST_ROWS).filter(this.isGeneral);
  }

  private get neighbours(): Contrast {
    const { merged, setting, rows, isGeneral, expected } = this;
    this.neighbourhood ??= contrastOf(merged, neighbouringPairs(merged, setting.group, rows, isGeneral), expected);
    return this.neighbourhood;
  }

  /** Whether neighbours differ as little as in a twin of this fraction, or at least `share` of the way to that. */
  isEvenedOut(fraction: number, share: number, errors: number): boolean {
    const { unrelated } = this;
    const { pairs, mean, error } = this.neighbours;
    const predicted = unrelated - neighbourContrast(fraction, unrelated);
    return pairs >= LEAST_PAIRS && unrelated - mean > Math.max(share * predicted, errors * error);
  }

  /** Whether the intensities are those of a twin so nearly perfect that its law may have passed for a symmetry. */
  looksNearlyPerfect(): boolean {
    return this.isEvenedOut(LEAST_HIDDEN_FRACTION, 1, 2 * TWIN.errors);
  }

  /**
   * `law` is a rotation of the lattice that the space group lacks, on the merged indices. Twinning by another law makes
   * all reflections more alike, so with `isTwinnedAlready` the mates are compared with neighbours.
   */
  test(law: Mat3, isTwinnedAlready = false): TwinLaw {
    const { merged, symmetry, expected } = this;
    const unrelated = isTwinnedAlready ? Math.min(this.unrelated, this.neighbours.mean) : this.unrelated;
    const mateOf = (row: number): number =>
      merged.rowOf(symmetry.toAsu(apply(law, merged.index(row)).map(Math.round) as unknown as Vec3).hkl);
    const pairs = this.rows
      .map((row): [number, number] => [row, mateOf(row)])
      .filter(([row, mate]) => mate >= 0 && mate !== row && this.isGeneral(mate));
    const correlation = new Correlation();
    const normalised = (row: number): number => Math.min(8, merged.at(row, MERGED.intensity) / expected(row));
    for (const [row, mate] of pairs)
      if (merged.at(row, MERGED.sigma) < expected(row) / 2) correlation.add(normalised(row), normalised(mate));
    // Twin mates lie at one place in the diffraction pattern, so their intensities are compared as they are.
    const contrast = contrastOf(merged, pairs, () => 1);
    const fraction = contrast.pairs < LEAST_PAIRS ? NaN : (1 - Math.sqrt(clamp(contrast.mean / unrelated, 0, 1))) / 2;
    const cc = correlation.value();
    const areAlike = fraction >= TWIN.leastFraction && unrelated - contrast.mean > TWIN.errors * contrast.error;
    let verdict: TwinLaw['verdict'] = Number.isNaN(fraction) ? 'untested' : 'none';
    if (areAlike && this.isEvenedOut(fraction, EVENED.share, EVENED.errors)) verdict = 'twin';
    else if (areAlike && cc >= LEAST_PSEUDO_CC) verdict = 'pseudo-symmetry';
    return { law: lawText(laueRotations(this.setting.group), law), pairs: contrast.pairs, cc, fraction, verdict };
  }
}

/** The laws that would raise a group of half the order to this one. Those that keep the principal axis are the usual ones. */
function hiddenLaws(rotations: Mat3[]): TwinLaw[] {
  const halves = generatedGroups(rotations).filter((group) => 2 * group.length === rotations.length);
  const withAxis = halves.filter((group) => group.some((rotation) => orderOf(rotation) > 2));
  const laws = (withAxis.length > 0 ? withAxis : halves).map((group) =>
    lawText(
      group,
      rotations.find((rotation) => !contains(group, rotation))!,
    ),
  );
  return [...new Set(laws)].map((law) => ({ law, pairs: 0, cc: NaN, fraction: 0.5, verdict: 'merged' }));
}

/** Every law that the lattice allows; or, for a twin that none of them explains, the group's own rotations that could. */
export function findTwinLaws(tests: TwinTests, setting: Setting, lattice: Lattice, isSuspect: boolean): TwinLaw[] {
  const rotations = laueRotations(setting.group);
  const ofLattice = changeGroup(multiply(setting.change, inverse(lattice.toPrimitive)), lattice.rotations);
  const candidates = cosetLeaders(rotations, ofLattice).slice(1);
  const laws = candidates.map((law) => tests.test(law));
  const [strongest] = laws.filter(({ verdict }) => verdict === 'twin').sort((a, b) => b.fraction - a.fraction);
  if (strongest) return laws.map((law, i) => (law === strongest ? law : tests.test(candidates[i], true)));
  return isSuspect && tests.looksNearlyPerfect() ? [...laws, ...hiddenLaws(rotations)] : laws;
}
