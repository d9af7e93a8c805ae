// A dictionary's molecule as the ligand engine takes it: one conformer, and the torsions that are free to turn.
import { InputError } from '../../base/errors.js';
import { sum } from '../../numeric/linalg.js';
import { scale, add, subtract } from '../../numeric/vec3.js';
import { atomicNumber } from '../elements.js';
import { isHydrogen } from '../model.js';
import { type MonomerAtom, type Monomer, type Rule, BOND, PLANE } from '../restraints/dictionary.js';
import { LIGAND_LIMITS } from './engines.js';

export interface FlexibleMolecule {
  name: string;
  /** Without hydrogens. */
  atoms: MonomerAtom[];
  arrays: {
    conformer: Float32Array;
    weights: Float32Array;
    axes: Int32Array;
    turning: Uint8Array;
    clashing: Int32Array;
  };
}

/** In ångströms. A shorter bond is a double or a triple one, or an amide's. */
const SHORTEST_SINGLE = 1.36;
/** An atom pulls by its electrons over carbon's, up to this, so that one heavy atom does not decide. */
const HEAVIEST_WEIGHT = 2.5;

/** How many bonds each atom is from `start`, or Infinity, without crossing from it to `barred`. */
function separations(neighbours: readonly number[][], start: number, barred = -1): number[] {
  const found = neighbours.map(() => Infinity);
  found[start] = 0;
  const waiting = [start];
  for (const atom of waiting)
    for (const next of neighbours[atom]) {
      if (found[next] < Infinity || (atom === start && next === barred)) continue;
      found[next] = found[atom] + 1;
      waiting.push(next);
    }
  return found;
}

export function flexibleMolecule({ name, rules, atoms: all }: Monomer): FlexibleMolecule {
  const atoms = all.filter(({ element }) => !isHydrogen(element));
  if (
    atoms.some(({ xyz }) => !xyz) ||
    (atoms.length > 1 && new Set(atoms.map(({ xyz }) => xyz!.join())).size < atoms.length)
  )
    throw new InputError(
      `the dictionary of ${name} has no coordinates, so it cannot be fitted. AceDRG, Grade and eLBOW write them.`,
    );
  const placesOf = (rule: Rule): number[] => rule.atoms.map((atom) => atoms.findIndex((own) => own.name === atom));
  const bonds = rules
    .filter((rule) => rule.kind === BOND && !placesOf(rule).includes(-1))
    .map((rule) => ({ ends: placesOf(rule), length: rule.ideal }));
  const planes = rules.filter(({ kind }) => kind === PLANE).map(placesOf);
  const neighbours = atoms.map((_, atom) =>
    bonds.flatMap(({ ends: [a, b] }) => (a === atom ? b : b === atom ? a : [])),
  );

  const torsions = bonds.flatMap(({ ends, length }) => {
    const reachesPast = (plane: number[], end: number): boolean =>
      neighbours[end].some((atom) => !ends.includes(atom) && plane.includes(atom));
    const isFlat = planes.some((plane) => ends.every((end) => plane.includes(end) && reachesPast(plane, end)));
    if (length < SHORTEST_SINGLE || isFlat || ends.some((end) => neighbours[end].length < 2)) return [];
    const sides = ends.map((end, n) =>
      separations(neighbours, end, ends[1 - n]).map((bondsAway) => Number(bondsAway < Infinity)),
    );
    const isInRing = sides[0][ends[1]] === 1;
    // The smaller side turns.
    const side = Number(sum(sides[1]) < sum(sides[0]));
    return isInRing ? [] : [{ axis: [ends[1 - side], ends[side]], turning: sides[side] }];
  });
  if (atoms.length > LIGAND_LIMITS.atoms || torsions.length > LIGAND_LIMITS.torsions)
    throw new InputError(
      `${name} has over ${LIGAND_LIMITS.atoms} atoms or ${LIGAND_LIMITS.torsions} free torsions, which are too many to fit`,
    );

  const canMeet = (a: number, b: number): boolean => torsions.some(({ turning }) => turning[a] !== turning[b]);
  const clashing = atoms.flatMap((_, a) =>
    separations(neighbours, a).flatMap((bondsAway, b) => (b > a && bondsAway > 3 && canMeet(a, b) ? [a, b] : [])),
  );
  const centre = scale(atoms.map(({ xyz }) => xyz!).reduce(add), 1 / atoms.length);
  const arrays = {
    conformer: Float32Array.from(atoms.flatMap(({ xyz }) => subtract(xyz!, centre))),
    weights: Float32Array.from(atoms, ({ element }) => Math.min(atomicNumber(element) / 6, HEAVIEST_WEIGHT)),
    axes: Int32Array.from(torsions.flatMap(({ axis }) => axis)),
    turning: Uint8Array.from(torsions.flatMap(({ turning }) => turning)),
    clashing: Int32Array.from(clashing),
  };
  return { name, atoms, arrays };
}
