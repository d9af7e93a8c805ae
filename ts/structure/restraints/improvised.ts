// Restraints for a residue that has no dictionary: they hold it to the geometry that it has in the model.
import { clamp, range } from '../../numeric/linalg.js';
import { acos } from '../../numeric/math.js';
import { type Vec3, subtract, norm, dot, unit, DEGREE, cross } from '../../numeric/vec3.js';
import { isMetal } from '../elements.js';
import { type Model, type Residue, positionOf } from '../model.js';
import { torsionOf } from '../quality/backbone.js';
import { singleBondLength } from './atom-types.js';
import { type Rule, type MonomerAtom, ANGLE, BOND, TORSION, CHIRAL, PLANE, type Monomer } from './dictionary.js';

/** In ångströms. Atoms are bonded up to this far beyond a single bond. */
const BOND_MARGIN = 0.4;
const SIGMA = { bond: 0.02, angle: 3, plane: 0.02, chiral: 0.2, torsion: 5 };
/** In Å³. A centre with three neighbours that span less is flat. */
const FLAT_VOLUME = 0.7;
/** In ångströms and degrees. A bond this short, and this near to flat, is conjugated and stays flat. */
const CONJUGATED = { length: 1.44, twist: 15 };

const ruleOf = (kind: number, atoms: string[], ideal: number, sigma: number, id = ''): Rule => ({
  kind,
  id,
  atoms,
  sides: atoms.map(() => 0),
  ideal,
  sigma,
  period: Number(kind === TORSION),
});

function rulesOf(atoms: readonly MonomerAtom[]): Rule[] {
  const between = (a: MonomerAtom, b: MonomerAtom): Vec3 => subtract(b.xyz!, a.xyz!);
  const neighboursOf = (a: MonomerAtom): MonomerAtom[] =>
    atoms.filter((b) => b !== a && norm(between(a, b)) < singleBondLength(a.element, b.element) + BOND_MARGIN);
  const namesOf = (...own: MonomerAtom[]): string[] => own.map(({ name }) => name);
  const rules: Rule[] = [];
  atoms.forEach((centre, n) => {
    const around = neighboursOf(centre);
    around.forEach((other, k) => {
      for (const third of around.slice(k + 1)) {
        const cosine = clamp(dot(unit(between(centre, other)), unit(between(centre, third))), -1, 1);
        rules.push(ruleOf(ANGLE, namesOf(other, centre, third), acos(cosine) / DEGREE, SIGMA.angle));
      }
      if (atoms.indexOf(other) < n) return;
      const length = norm(between(centre, other));
      rules.push(ruleOf(BOND, namesOf(centre, other), length, SIGMA.bond));
      const path = [
        around.find((atom) => atom !== other),
        centre,
        other,
        neighboursOf(other).find((atom) => atom !== centre),
      ];
      if (length > CONJUGATED.length || !path[0] || !path[3] || path[0] === path[3]) return;
      const torsion = torsionOf(path[0].xyz!, centre.xyz!, other.xyz!, path[3].xyz!);
      if (90 - Math.abs(90 - Math.abs(torsion)) < CONJUGATED.twist)
        rules.push(ruleOf(TORSION, namesOf(...(path as MonomerAtom[])), torsion, SIGMA.torsion, 'const'));
    });
    if (around.length < 3 || isMetal(centre.element)) return;
    const [u, v, w] = around.map((other) => between(centre, other));
    const volume = dot(u, cross(v, w));
    const names = namesOf(centre, ...around.slice(0, 3));
    if (Math.abs(volume) >= FLAT_VOLUME) rules.push(ruleOf(CHIRAL, names, Math.sign(volume), SIGMA.chiral));
    else if (around.length === 3) rules.push(ruleOf(PLANE, names, 0, SIGMA.plane, centre.name));
  });
  return rules;
}

/** From the copy of that residue with the most atoms, in its first conformation. It links as its backbone says. */
export function improvisedMonomer({ atoms, residues }: Model, name: string): Monomer {
  const ownOf = ({ first, end }: Residue): number[] => {
    const all = range(end - first).map((n) => first + n);
    return all.filter((atom) => all.find((other) => atoms.name[other] === atoms.name[atom]) === atom);
  };
  const fullest = residues
    .filter((residue) => residue.name === name)
    .map(ownOf)
    .reduce((most, other) => (other.length > most.length ? other : most));
  const own = fullest.map((atom): MonomerAtom => ({
    name: atoms.name[atom],
    element: atoms.element[atom],
    type: '',
    xyz: positionOf(atoms, atom),
  }));
  const has = (...wanted: string[]): boolean => wanted.every((atom) => own.some((found) => found.name === atom));
  const group = has('N', 'CA', 'C', 'O') ? 'peptide' : has('P', "O5'", "O3'", "C3'") ? 'dna/rna' : 'non-polymer';
  // Another copy may have an atom that this one lacks. Only its contacts then hold it.
  for (const { first, end } of residues.filter((residue) => residue.name === name))
    for (let atom = first; atom < end; atom++)
      if (!has(atoms.name[atom])) own.push({ name: atoms.name[atom], element: atoms.element[atom], type: '' });
  return { name, groups: [group], aliases: new Map(), atoms: own, rules: rulesOf(own.filter(({ xyz }) => xyz)) };
}
