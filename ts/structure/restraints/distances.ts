// Restraints on the distances between nearby atoms, which add what weak data cannot say (Murshudov and others, Acta Cryst.
// D67, 355, 2011; Nicholls and others, D68, 404, 2012). All give way where the data insist.
import { InputError } from '../../base/errors.js';
import { square, range } from '../../numeric/linalg.js';
import { type Model, isWater, positionOf } from '../model.js';
import { type Polymer, polymersOf, align, sequenceOf, matchAtoms } from '../sequences.js';
import { Surroundings } from '../surroundings.js';
import { LIKENESS, TETHER } from './dictionary.js';
import { type FurtherRestraint, withFurther } from './restraint-list.js';
import type { Topology } from './topology.js';

/** In ångströms. Atoms this near are tied, unless a bond or an angle ties them already. */
const REACH = 4.2;
/** σ of the difference between two copies' distances, of a distance from the reference's, and of its change in a macro-cycle. */
const SIGMA = { ncs: 0.05, reference: 0.1, jelly: 0.05 };
/** In ångströms. Distances that differ by more belong to another conformation. */
const MOST_DIFFERENCE = 1;
/** Chains are copies, or a chain follows a reference, from these shares of identical residues. */
const LEAST_IDENTITY = { ncs: 0.8, reference: 0.5 };
const SHORTEST_COPY = 5;
/** Each copy is tied to this many of those that follow it, in a ring. */
const PARTNERS = 3;

export interface DistanceRestraints {
  /** The polymers of each class of copies. */
  copies: Polymer[][];
  reference?: Model;
  jellyBody: boolean;
}

export const distanceBetween = (xyz: Float64Array, a: number, b: number): number =>
  Math.sqrt(
    square(xyz[3 * a] - xyz[3 * b]) + square(xyz[3 * a + 1] - xyz[3 * b + 1]) + square(xyz[3 * a + 2] - xyz[3 * b + 2]),
  );

/** The classes of chains with two or more members. */
export function findCopies(model: Model): Polymer[][] {
  const classes: Polymer[][] = [];
  for (const polymer of polymersOf(model).filter(({ residues }) => residues.length >= SHORTEST_COPY)) {
    const isLike = ([first]: Polymer[]): boolean =>
      2 * Math.min(first.residues.length, polymer.residues.length) >
        Math.max(first.residues.length, polymer.residues.length) &&
      align(sequenceOf(first), sequenceOf(polymer)).identity >= LEAST_IDENTITY.ncs;
    const home = classes.find(isLike);
    if (home) home.push(polymer);
    else classes.push([polymer]);
  }
  return classes.filter(({ length }) => length > 1);
}

/** For each atom, the later atoms of its own chain that it is tied to. */
function nearPairs({ model, arrays: { bondStarts, bonds } }: Topology): number[][] {
  const { atoms, residues } = model;
  const isTied = (atom: number): boolean => !isWater(residues[atoms.residue[atom]]) && atoms.occupancy[atom] > 0;
  const chainOf = (atom: number): string => residues[atoms.residue[atom]].chain;
  const bondedTo = (atom: number): number[] =>
    Array.from(bonds.subarray(bondStarts[atom], bondStarts[atom + 1]), (entry) => entry >> 1);
  const surroundings = Surroundings.alone(atoms, isTied);
  return range(atoms.count).map((atom) => {
    if (!isTied(atom)) return [];
    const bonded = bondedTo(atom).flatMap((other) => [other, ...bondedTo(other)]);
    const suits = (other: number): boolean =>
      other > atom &&
      chainOf(other) === chainOf(atom) &&
      !bonded.includes(other) &&
      (!atoms.altloc[atom] || !atoms.altloc[other] || atoms.altloc[atom] === atoms.altloc[other]);
    return surroundings
      .near(positionOf(atoms, atom), REACH)
      .map((found) => found.atom)
      .filter(suits);
  });
}

/** Calls `visit` with each tied pair whose atoms both have a match, and whose distance there is similar. */
function forEachMatchedPair(
  pairs: readonly number[][],
  matches: Map<number, number>,
  [xyz, matchedXyz]: Float64Array[],
  visit: (atoms: number[], matchedDistance: number) => void,
): void {
  for (const [a, c] of matches)
    for (const b of pairs[a]) {
      const d = matches.get(b);
      if (d === undefined) continue;
      const distance = distanceBetween(matchedXyz, c, d);
      if (Math.abs(distance - distanceBetween(xyz, a, b)) < MOST_DIFFERENCE) visit([a, b, c, d], distance);
    }
}

function likenesses(model: Model, pairs: readonly number[][], copies: readonly Polymer[][]): FurtherRestraint[] {
  const found: FurtherRestraint[] = [];
  const { xyz } = model.atoms;
  for (const ring of copies)
    ring.forEach((own, n) => {
      for (
        let step = 1;
        step <= PARTNERS && (2 * step < ring.length || (2 * step === ring.length && n < step));
        step++
      ) {
        const theirs = ring[(n + step) % ring.length];
        const matches = matchAtoms(model, own, model, theirs, align(sequenceOf(own), sequenceOf(theirs)));
        forEachMatchedPair(pairs, matches, [xyz, xyz], (atoms) =>
          found.push({ kind: LIKENESS, atoms, ideal: 0, sigma: SIGMA.ncs }),
        );
      }
    });
  return found;
}

/** Each chain follows the reference's chain that is most like it, and of equals the one with its name. */
function referenceTethers(model: Model, pairs: readonly number[][], reference: Model): FurtherRestraint[] {
  const found: FurtherRestraint[] = [];
  const candidates = polymersOf(reference);
  for (const own of polymersOf(model)) {
    const [best] = candidates
      .map((theirs) => ({ theirs, ...align(sequenceOf(own), sequenceOf(theirs)) }))
      .map((match) => ({
        ...match,
        identical: match.identity * Math.min(own.residues.length, match.theirs.residues.length),
      }))
      .sort(
        (a, b) =>
          b.identical - a.identical || Number(b.theirs.chain === own.chain) - Number(a.theirs.chain === own.chain),
      );
    if (!best || best.identity < LEAST_IDENTITY.reference) continue;
    const matches = matchAtoms(model, own, reference, best.theirs, best);
    forEachMatchedPair(pairs, matches, [model.atoms.xyz, reference.atoms.xyz], ([a, b], ideal) =>
      found.push({ kind: TETHER, atoms: [a, b], ideal, sigma: SIGMA.reference }),
    );
  }
  if (!found.length) throw new InputError(`${reference.name}: none of its chains is like one of ${model.name}`);
  return found;
}

/** The jelly's tethers come last, where `Restraints.anchorJelly` finds them. */
export function withDistanceRestraints(
  topology: Topology,
  { copies, reference, jellyBody }: DistanceRestraints,
): Topology {
  if (!copies.length && !reference && !jellyBody) return topology;
  const { model, arrays } = topology;
  const pairs = nearPairs(topology);
  const tether = (a: number, b: number): FurtherRestraint => ({
    kind: TETHER,
    atoms: [a, b],
    ideal: distanceBetween(model.atoms.xyz, a, b),
    sigma: SIGMA.jelly,
  });
  const jelly = jellyBody ? pairs.flatMap((others, a) => others.map((b) => tether(a, b))) : [];
  const further = [
    ...likenesses(model, pairs, copies),
    ...(reference ? referenceTethers(model, pairs, reference) : []),
    ...jelly,
  ];
  return {
    ...topology,
    arrays: { ...arrays, ...withFurther(arrays, further, model.atoms.count) },
    jellyTethers: jelly.length,
  };
}
