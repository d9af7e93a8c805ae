// Riding hydrogens: those whose places follow from the other atoms'. Hydroxyls, thiols, waters, amines that may invert
// and histidine's ring nitrogens get none, since the model does not say where they are.
import { cos, sin } from '../../numeric/math.js';
import { DEGREE, type Vec3, add, cross, dot, norm, subtract, unit } from '../../numeric/vec3.js';
import type { Model } from '../model.js';
import type { Matching, Template } from './templates.js';

export interface Hydrogens {
  /** For each: its parent, and the three atoms that make its frame (kernels/structure/restraints/riding.cpp). */
  carriers: number[];
  /** For each: its place in that frame in ångströms, and the number of its parent's other bonds. */
  offsets: number[];
  name: string[];
  /** `H` or `D`. */
  element: string[];
  altloc: string[];
  occupancy: number[];
  /** Of a model's own: a name that an H shares with the D that may stand in its place. */
  sites?: string[];
}

/** An entry is twice the bonded atom, plus 1 for a bond to a symmetry mate. */
export interface BondGraph {
  starts: Int32Array;
  bonds: Int32Array;
}

/** The H–C–H angle of a methylene, halved. */
const HALF_METHYLENE = 54 * DEGREE;

/** Unit vectors in the parent's frame; none if the hydrogens do not ride. */
function directions(bonded: number, count: number, angle: number, pyramidal: boolean): Vec3[] {
  if (count === 1) return bonded === 3 || (bonded === 2 && !pyramidal) || angle > 170 ? [[-1, 0, 0]] : [];
  if (bonded === 2)
    return count === 2 ? [1, -1].map((side) => [-cos(HALF_METHYLENE), 0, side * sin(HALF_METHYLENE)]) : [];
  const torsions = bonded !== 1 ? [] : count === 3 ? [180, 60, -60] : count === 2 && angle > 115 ? [180, 0] : [];
  const across = sin(angle * DEGREE);
  return torsions.map((torsion) => [
    cos(angle * DEGREE),
    across * cos(torsion * DEGREE),
    across * sin(torsion * DEGREE),
  ]);
}

/** The offsets of an atom's hydrogens, in the order that gives each the name it has in the dictionary's conformer. */
function offsetsOf(template: Template, parent: number, frame: number[], bonded: number): Vec3[] {
  const { atoms, name } = template.monomer;
  const [hydrogens, { element, type }] = [template.hydrogens[parent], atoms[parent]];
  if (/^(O|S|Se)$/.test(element) || (name === 'HIS' && /^N[DE]/.test(atoms[parent].name))) return [];
  const free = directions(bonded, hydrogens.length, hydrogens[0].angle ?? 109.5, type.startsWith('NT'));
  if (!free.length) return [];
  const from = (place: number): Vec3 =>
    atoms[place]?.xyz && atoms[parent].xyz ? unit(subtract(atoms[place].xyz, atoms[parent].xyz)) : [NaN, NaN, NaN];
  const [u, v] = frame.map(from);
  const [axis, normal] = [bonded > 1 ? unit(add(u, v)) : u, unit(cross(u, v))];
  return hydrogens.map(({ place, length }) => {
    const own = from(place);
    const local: Vec3 = [dot(own, axis), dot(own, cross(normal, axis)), dot(own, normal)];
    const nearest = free.reduce((best, other) => (dot(other, local) > dot(best, local) ? other : best));
    free.splice(free.indexOf(nearest), 1);
    return [length * nearest[0], length * nearest[1], length * nearest[2]];
  });
}

/** `bare` atoms get none. */
export function rideHydrogens(
  { atoms }: Model,
  { templates, places }: Matching,
  { starts, bonds }: BondGraph,
  bare: ReadonlySet<number>,
): Hydrogens {
  const hydrogens: Hydrogens = { carriers: [], offsets: [], name: [], element: [], altloc: [], occupancy: [] };
  const known = new Map<Template, Map<number, Vec3[]>>(templates.map((template) => [template, new Map()]));
  const { altloc, occupancy, residue } = atoms;
  const neighbours = (atom: number, conformer: string, except = -1): number[] => {
    const found: number[] = [];
    for (let k = starts[atom]; k < starts[atom + 1]; k++) {
      const other = bonds[k] >> 1;
      if (other !== except && !(bonds[k] & 1) && (!conformer || !altloc[other] || altloc[other] === conformer))
        found.push(other);
    }
    return found;
  };
  const frameOf = (parent: number, conformer: string): [frame: number[], bonded: number] => {
    const frame = neighbours(parent, conformer);
    const bonded = frame.length;
    if (bonded === 1) frame.push(neighbours(frame[0], conformer, parent)[0]);
    return [frame, bonded];
  };

  const ride = (parent: number, conformer: string, frame: number[], bonded: number): void => {
    const [template, place] = [templates[residue[parent]], places[parent]];
    if (bonded < Math.max(1, template.valences[place]) || bonded > 3 || frame[1] === undefined) return;
    const local = (atom: number): number => (residue[atom] === residue[parent] ? places[atom] : -1);
    const key = ((place * 1024 + local(frame[0]) + 1) * 1024 + local(frame[1]) + 1) * 4 + bonded;
    const cache = known.get(template)!;
    if (!cache.has(key)) cache.set(key, offsetsOf(template, place, [local(frame[0]), local(frame[1])], bonded));
    const share = occupancy[altloc[parent] ? parent : (frame.find((atom) => altloc[atom]) ?? parent)];
    cache.get(key)!.forEach((offset, k) => {
      hydrogens.carriers.push(parent, frame[0], frame[1], frame[2] ?? frame[0]);
      hydrogens.offsets.push(offset[0], offset[1], offset[2], bonded);
      hydrogens.name.push(template.monomer.atoms[template.hydrogens[place][k].place].name);
      hydrogens.element.push('H');
      hydrogens.altloc.push(conformer);
      hydrogens.occupancy.push(Math.min(share, occupancy[parent]));
    });
  };

  for (let parent = 0; parent < atoms.count; parent++) {
    if (!templates[residue[parent]].hydrogens[places[parent]].length || bare.has(parent)) continue;
    const [frame, bonded] = frameOf(parent, altloc[parent]);
    if (altloc[parent] || !frame.some((atom) => altloc[atom])) ride(parent, altloc[parent], frame, bonded);
    // Where the model splits beside an atom, so do its hydrogens.
    else
      for (const conformer of new Set(
        [...frame, ...neighbours(frame[0], '')].map((atom) => altloc[atom]).filter(Boolean),
      ))
        if (frameOf(parent, conformer)[0].some((atom) => altloc[atom]))
          ride(parent, conformer, ...frameOf(parent, conformer));
  }
  return hydrogens;
}

/** In ångströms (Allen and Bruno, Acta Cryst. B66, 380, 2010). X-rays see the electron, which is about 0.1 nearer. */
const NUCLEAR_DISTANCES: Record<string, number> = { C: 1.09, N: 1.03 };

/** At the distances that neutrons and electrons see. */
export function atNuclei({ atoms }: Model, hydrogens: Hydrogens): Hydrogens {
  const { carriers, offsets } = hydrogens;
  const stretched = offsets.map((value, at) => {
    const first = at - (at % 4);
    const distance = NUCLEAR_DISTANCES[atoms.element[carriers[first]]];
    if (at % 4 === 3 || !distance) return value;
    return (value * distance) / norm([offsets[first], offsets[first + 1], offsets[first + 2]]);
  });
  return { ...hydrogens, offsets: stretched };
}
