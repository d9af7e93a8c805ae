// Cuts chains into TLS groups where their B stops following one rigid motion (Painter and Merritt, Acta Cryst. D62, 439,
// 2006). A rigid group's isotropic B is a quadratic function of position.
import { sum, range, square } from '../numeric/linalg.js';
import { inner, solvePositive } from '../numeric/matrix.js';
import { scale, add, subtract } from '../numeric/vec3.js';
import { type Model, type Residue, positionOf, type TlsSelection } from './model.js';
import { polymersOf } from './sequences.js';
import { tlsOwners } from './tls.js';

/** A group has at least this many residues, unless its whole chain has fewer. */
const SHORTEST_GROUP = 15;
const SHORTEST_CHAIN = 4;
/** B shows only a part of a motion, so a group longer than this is cut however little that gains. */
const LONGEST_GROUP = 60;
/** Any other cut must explain this share of the variance of the chain's B. */
const LEAST_GAIN = 0.03;
const CUTS_TRIED = 40;
const TERMS = 10;
/** In ångströms. It keeps the quadratic's terms of one size. */
const LENGTH_UNIT = 15;

/** The normal equations of a run of residues, with their right side and Σ B² in a last row. */
type Sums = Float64Array;
const WIDTH = TERMS + 1;

/** The sums over the residues before each, and over all. */
function runningSums({ atoms }: Model, residues: readonly Residue[]): Sums[] {
  const centre = scale(residues.map(({ first }) => positionOf(atoms, first)).reduce(add), 1 / residues.length);
  const running = [new Float64Array(WIDTH * WIDTH)];
  for (const { first, end } of residues) {
    // The first atoms are the main chain's, which side chains' own motions do not blur.
    const b = atoms.b.subarray(first, Math.min(end, first + 4));
    const [x, y, z] = scale(subtract(positionOf(atoms, first), centre), 1 / LENGTH_UNIT);
    const terms = [1, x, y, z, x * x, y * y, z * z, x * y, x * z, y * z, sum(b) / b.length];
    running.push(running.at(-1)!.map((before, at) => before + terms[Math.floor(at / WIDTH)] * terms[at % WIDTH]));
  }
  return running;
}

/** What the best quadratic leaves of Σ B², over the residues `first` to `end − 1`. */
function misfit(running: readonly Sums[], first: number, end: number): number {
  const at = (i: number, j: number): number => running[end][WIDTH * i + j] - running[first][WIDTH * i + j];
  const normal = range(TERMS * TERMS).map((n) => at(Math.floor(n / TERMS), n % TERMS) + (n % WIDTH ? 0 : 1e-3));
  const right = range(TERMS).map((i) => at(TERMS, i));
  return at(TERMS, TERMS) - inner(right, solvePositive(normal, right) ?? right.map(() => 0));
}

/** The ends of a chain's groups, from 0. A stretch is cut where that gains most, and then each of its parts. */
function cutsOf(running: readonly Sums[]): number[] {
  const count = running.length - 1;
  const total = running[count];
  const variance = total[WIDTH * WIDTH - 1] - square(total[WIDTH * TERMS]) / count;
  const cutsWithin = (first: number, end: number): number[] => {
    const whole = misfit(running, first, end);
    let best = { cut: -1, gain: end - first > LONGEST_GROUP ? -Infinity : Math.max(LEAST_GAIN * variance, count) };
    for (let cut = first + SHORTEST_GROUP; cut <= end - SHORTEST_GROUP; cut += Math.ceil((end - first) / CUTS_TRIED)) {
      const gain = whole - misfit(running, first, cut) - misfit(running, cut, end);
      if (gain > best.gain) best = { cut, gain };
    }
    return best.cut < 0 ? [end] : [...cutsWithin(first, best.cut), ...cutsWithin(best.cut, end)];
  };
  return [0, ...cutsWithin(0, count)];
}

/** Groups whose selections can be read and hold atoms. An atom belongs to the first that selects it. */
export function usableGroups(model: Model, groups: readonly TlsSelection[][]): TlsSelection[][] {
  const owners = new Set(tlsOwners(model, groups));
  return groups.filter((_, n) => owners.has(n));
}

/** The selection of each group. With `whole`, or where a chain's numbers do not rise, a chain is one group. */
export function findTlsGroups(model: Model, whole = false): TlsSelection[][] {
  const groups = polymersOf(model).flatMap(({ chain, residues }) => {
    if (residues.length < SHORTEST_CHAIN) return [];
    const numbers = residues.map(({ number }) => number);
    const rises = numbers.every((number, n) => n === 0 || number >= numbers[n - 1]);
    const cuts = whole || !rises ? [0, numbers.length] : cutsOf(runningSums(model, residues));
    return cuts.slice(1).map((end, n) => {
      const own = numbers.slice(cuts[n], end);
      return [{ chain, first: Math.min(...own), last: Math.max(...own), details: '' }];
    });
  });
  return usableGroups(model, groups);
}
