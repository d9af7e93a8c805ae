// Whether a cell is a multiple of the true one. Such a cell indexes every spot, and only the intensities between the true
// lattice's points tell it from a pseudo-translation. Each crystal may lie in it in another way, so each is asked alone.
import { bravaisLattices } from '../../crystal/bravais.js';
import { median, range, sum } from '../../numeric/linalg.js';
import { type Mat3, type Vec3, apply, dot, fromRows, inverse, multiply, row, transpose } from '../../numeric/vec3.js';
import { type LatticeFraction, latticeFractions, reduced } from './lattice-search.js';

const PRIMES = [2, 3, 5, 7];
/** The first few crystals are enough to show that nothing is amiss, which they do if each class has this strength. */
const FIRST_LOOK = { crystals: 5, strength: 0.05 };
const MOST_CRYSTALS = 100;
/**
 * A class is absent if its strength is within so many standard errors of what the flanks of other spots can give it, and as
 * many below what a pseudo-translation would show in the found spots.
 */
const ABSENT = { errors: 3, flanks: 0.005, most: 0.05 };
/** In degrees: the misfit of a lattice that is only named in a message. */
const NAMED_MISFIT = 1;

/** A crystal's primitive basis, and reflections that were integrated with it. */
export interface MeasuredCrystal {
  basis: Mat3;
  rows: { index: Vec3; counts: number; variance: number }[];
}

/** The sums over the rows off a coarser reciprocal lattice, and the counts that as many rows on it would have. */
interface WeakClass {
  fraction: LatticeFraction;
  counts: number;
  variance: number;
  expected: number;
}

const isOn = ({ fraction, prime }: LatticeFraction, index: Vec3): boolean =>
  Math.round(prime * dot(fraction, index)) % prime === 0;

const strengthOf = ({ counts, expected }: Pick<WeakClass, 'counts' | 'expected'>): number =>
  expected > 0 ? counts / expected : Infinity;

function weakestClass({ rows }: MeasuredCrystal, fractions: readonly LatticeFraction[]): WeakClass {
  const allCounts = sum(rows.map(({ counts }) => counts));
  const allVariance = sum(rows.map(({ variance }) => variance));
  const classes = fractions.map((fraction): WeakClass => {
    const on = rows.filter(({ index }) => isOn(fraction, index));
    const counts = sum(on.map((own) => own.counts));
    return {
      fraction,
      counts: allCounts - counts,
      variance: allVariance - sum(on.map(({ variance }) => variance)),
      expected: (counts * (rows.length - on.length)) / on.length || 0,
    };
  });
  return classes.reduce((least, next) => (strengthOf(next) < strengthOf(least) ? next : least));
}

function areAbsent(classes: readonly WeakClass[]): boolean {
  const expected = sum(classes.map((own) => own.expected));
  const strength = strengthOf({ counts: sum(classes.map(({ counts }) => counts)), expected });
  const margin = (ABSENT.errors * Math.sqrt(sum(classes.map(({ variance }) => variance)))) / expected;
  return strength < ABSENT.flanks + margin && strength + margin < ABSENT.most;
}

/** The crystal in the smaller cell that has that fraction of a vector as a vector. */
function shrunk({ basis, rows }: MeasuredCrystal, place: LatticeFraction): MeasuredCrystal {
  const [a, b, c] = range(3).map((i) => (i === place.axis ? apply(transpose(basis), place.fraction) : row(basis, i)));
  const smaller = reduced(fromRows(a, b, c));
  const change = multiply(smaller, inverse(basis));
  const kept = rows.filter(({ index }) => isOn(place, index));
  return { basis: smaller, rows: kept.map((own) => ({ ...own, index: apply(change, own.index) })) };
}

/** The reduced basis of the true cell, if that is smaller. */
function smallerCellOf(sampleOf: (crystals: number) => MeasuredCrystal[]): Mat3 | undefined {
  const fractions = latticeFractions(PRIMES);
  const first = sampleOf(FIRST_LOOK.crystals).map((crystal) => strengthOf(weakestClass(crystal, fractions)));
  if (!(median(first) < FIRST_LOOK.strength)) return undefined;
  let crystals = sampleOf(MOST_CRYSTALS);
  let smaller: Mat3 | undefined;
  for (;;) {
    const classes = crystals.map((crystal) => weakestClass(crystal, fractions));
    if (!areAbsent(classes)) return smaller;
    crystals = crystals.map((crystal, n) => shrunk(crystal, classes[n].fraction));
    const signals = classes.map(({ expected }) => expected);
    smaller = crystals[signals.indexOf(Math.max(...signals))].basis;
  }
}

export function describeLattice(basis: Mat3): string {
  const [{ symbol, cell }] = bravaisLattices(basis, NAMED_MISFIT);
  return `the lattice ${symbol} with the cell ${cell.map((value) => Number(value.toFixed(1))).join(',')}`;
}

/** Why the cell cannot be right, if it is a multiple of the true one. `sampleOf` gives up to so many crystals. */
export function faultOfMultipleCell(sampleOf: (crystals: number) => MeasuredCrystal[]): string | undefined {
  const smaller = smallerCellOf(sampleOf);
  return (
    smaller &&
    `the cell is a multiple of the true one: only the reflections of ${describeLattice(smaller)} are there. Give that as --cell, with --space-group if it is centred`
  );
}
