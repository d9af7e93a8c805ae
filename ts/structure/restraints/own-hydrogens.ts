// A model's own hydrogens as riders. Neutrons see which are deuterium and where those of hydroxyls and waters point,
// and neither follows from a dictionary. Each keeps its place in a frame of its parent and two more atoms.
import { square } from '../../numeric/linalg.js';
import {
  add,
  apply,
  cross,
  fromRows,
  inverse,
  norm,
  scale,
  subtract,
  transpose,
  type Vec3,
} from '../../numeric/vec3.js';
import { isHydrogen, positionOf, samePosition, type Atoms, type Model } from '../model.js';
import type { BondGraph, Hydrogens } from './hydrogens.js';

/** The sine of the least angle that a frame's two directions make. */
const LEAST_SINE = 0.4;

/** As `Direction` in kernels/structure/restraints/riding.cpp. */
const direction = (v: Vec3, least = 0.3): Vec3 => scale(v, 1 / Math.max(norm(v), least));

/** The nearest to a point of the atoms `first` to `end − 1` that `accepts` takes; −1 if there is none. */
function nearest(
  { xyz }: Atoms,
  first: number,
  end: number,
  [x, y, z]: Vec3,
  accepts: (atom: number) => boolean,
): number {
  let found = -1;
  let least = Infinity;
  for (let i = first; i < end; i++) {
    const squared = square(xyz[3 * i] - x) + square(xyz[3 * i + 1] - y) + square(xyz[3 * i + 2] - z);
    if (squared >= least || !accepts(i)) continue;
    found = i;
    least = squared;
  }
  return found;
}

/** Two atoms that are not in line with the parent: those bonded to it, or else the nearest, as for a water. */
function frameOf(
  atoms: Atoms,
  { starts, bonds }: BondGraph,
  parent: number,
  suits: (atom: number) => boolean,
): number[] {
  const origin = positionOf(atoms, parent);
  const towards = (atom: number): Vec3 => direction(subtract(positionOf(atoms, atom), origin));
  const neighboursOf = (atom: number): number[] =>
    [...bonds.subarray(starts[atom], starts[atom + 1])].flatMap((entry) => (entry & 1 ? [] : entry >> 1));
  const pick = (bonded: number[], accepts: (atom: number) => boolean): number =>
    bonded.find(accepts) ?? nearest(atoms, 0, atoms.count, origin, accepts);
  const isOther = (atom: number): boolean => atom !== parent && suits(atom) && norm(towards(atom)) > 0.99;
  const first = pick(neighboursOf(parent), isOther);
  if (first < 0) return [];
  const isAside = (atom: number): boolean => isOther(atom) && norm(cross(towards(first), towards(atom))) > LEAST_SINE;
  const second = pick([...neighboursOf(parent), ...neighboursOf(first)], isAside);
  return second < 0 ? [] : [first, second];
}

/** `heavy` is `given` without its hydrogens. One whose residue has no other atom is left out. */
export function rideOwnHydrogens(given: Model, heavy: Model, graph: BondGraph): Hydrogens {
  const hydrogens: Hydrogens = {
    carriers: [],
    offsets: [],
    name: [],
    element: [],
    altloc: [],
    occupancy: [],
    sites: [],
  };
  const { atoms } = heavy;
  let next = 0;
  for (const residue of given.residues) {
    const home = heavy.residues[next];
    if (!home || !samePosition(home, residue) || home.name !== residue.name) continue;
    next++;
    for (let h = residue.first; h < residue.end; h++) {
      if (!isHydrogen(given.atoms.element[h])) continue;
      const altloc = given.atoms.altloc[h];
      const position = positionOf(given.atoms, h);
      const suits = (atom: number): boolean => !altloc || !atoms.altloc[atom] || atoms.altloc[atom] === altloc;
      const suited = nearest(atoms, home.first, home.end, position, suits);
      const parent = suited < 0 ? nearest(atoms, home.first, home.end, position, () => true) : suited;
      const frame = frameOf(atoms, graph, parent, suits);
      if (!frame.length) continue;
      const origin = positionOf(atoms, parent);
      const [u, v] = frame.map((atom) => direction(subtract(positionOf(atoms, atom), origin)));
      const isBonded = (atom: number): boolean =>
        graph.bonds.subarray(graph.starts[parent], graph.starts[parent + 1]).includes(2 * atom);
      const bonded = frame.every(isBonded) ? 2 : 1;
      const axis = direction(bonded === 2 ? add(u, v) : u, 0.5);
      const normal = direction(cross(u, v));
      const toFrame = inverse(transpose(fromRows(axis, cross(normal, axis), normal)));
      hydrogens.carriers.push(parent, frame[0], frame[1], frame[0]);
      hydrogens.offsets.push(...apply(toFrame, subtract(position, origin)), bonded);
      hydrogens.name.push(given.atoms.name[h]);
      hydrogens.element.push(given.atoms.element[h]);
      hydrogens.altloc.push(altloc);
      hydrogens.sites!.push(`${parent} ${given.atoms.name[h].replace(/[HD]/, '')}`);
      hydrogens.occupancy.push(given.atoms.occupancy[h]);
    }
  }
  return hydrogens;
}
