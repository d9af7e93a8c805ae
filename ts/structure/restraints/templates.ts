// A monomer as its links leave it, made once for all the residues that share it, and matched to each residue's atoms.
import { InputError } from '../../base/errors.js';
import { type Model, atomLabel, isHydrogen } from '../model.js';
import { ACCEPTOR, DONOR, type AtomType } from './atom-types.js';
import { ANGLE, BOND, PLANE, TORSION, type Monomer, type Rule, modified } from './dictionary.js';
import type { Library } from './library.js';
import type { ResidueLink } from './links.js';

export interface Template {
  monomer: Monomer;
  /** Places in `monomer.atoms`, by name. */
  places: Map<string, number>;
  types: AtomType[];
  /** The restraints in use, with the places of their atoms. */
  restraints: { rule: Rule; places: number[] }[];
  /** For each atom: how many atoms it is bonded to within the monomer, hydrogens aside. */
  valences: number[];
  /** For each atom: its hydrogens, with their bond lengths, and their angle to another of its bonds. */
  hydrogens: { place: number; length: number; angle?: number }[][];
}

/** Older names and those of simulation programs. */
const RENAMED: Record<string, string> = {
  O1P: 'OP1',
  O2P: 'OP2',
  O3P: 'OP3',
  OT1: 'O',
  OT2: 'OXT',
  OT: 'OXT',
  C5M: 'C7',
  OW: 'O',
};

/**
 * Torsions about single bonds are mostly left to the data and the repulsions: the library lists one conformer's, and for a
 * ring one pucker's. Side chains, peptide bonds, disulfides and conjugated bonds are restrained.
 */
export function isRestrained({ kind, id, sigma }: Rule, group?: string): boolean {
  if (kind !== TORSION) return true;
  return sigma > 0 && (/^(omega|ss$|sp2_sp2|const)/i.test(id) || (id.startsWith('chi') && group === 'peptide'));
}

function templateOf(monomer: Monomer, library: Library): Template {
  const places = new Map(monomer.atoms.map(({ name }, place) => [name, place]));
  const isHeavy = (place: number | undefined): place is number =>
    place !== undefined && !isHydrogen(monomer.atoms[place].element);
  const template: Template = {
    monomer,
    places,
    types: monomer.atoms.map(({ name, type, element }) => {
      const own = library.types(type, element);
      // The library's histidine has both protons, and a real one may have either.
      return monomer.name === 'HIS' && /^N[DE]/.test(name) ? { ...own, traits: DONOR | ACCEPTOR } : own;
    }),
    restraints: [],
    valences: monomer.atoms.map(() => 0),
    hydrogens: monomer.atoms.map(() => []),
  };
  for (const rule of monomer.rules) {
    const all = rule.atoms.map((name) => places.get(name));
    const heavy = all.filter(isHeavy);
    if (rule.kind === BOND && heavy.length === 2) heavy.forEach((place) => template.valences[place]++);
    if (rule.kind === BOND && heavy.length === 1 && !all.includes(undefined))
      template.hydrogens[heavy[0]].push({ place: all[0]! + all[1]! - heavy[0], length: rule.ideal });
    if ((rule.kind === PLANE || heavy.length === all.length) && isRestrained(rule, monomer.groups[0]))
      template.restraints.push({ rule, places: heavy });
  }
  for (const { kind, atoms, ideal } of monomer.rules) {
    if (kind !== ANGLE) continue;
    const [a, centre, b] = atoms.map((name) => places.get(name));
    const hydrogen = template.hydrogens[centre ?? -1]?.find(
      ({ place }) => (place === a && isHeavy(b)) || (place === b && isHeavy(a)),
    );
    if (hydrogen) hydrogen.angle = ideal;
  }
  for (const hydrogens of template.hydrogens) hydrogens.sort((a, b) => a.place - b.place);
  return template;
}

export interface Matching {
  /** Of each residue. */
  templates: Template[];
  /** Of each atom, in its residue's template. */
  places: Int32Array;
}

export function matchTemplates(model: Model, library: Library, links: readonly ResidueLink[]): Matching {
  const { atoms, residues } = model;
  const modifications = residues.map((): string[] => []);
  for (const { type, atoms: ends } of links)
    type.sides.forEach(({ modification }, side) => {
      const own = modifications[atoms.residue[ends[side]]];
      if (modification && !own.includes(modification)) own.push(modification);
    });

  const made = new Map<string, Template>();
  const places = new Int32Array(atoms.count);
  const faults: string[] = [];
  const templates = residues.map(({ name, first, end }, r) => {
    const plain = library.monomers.get(name)!;
    // The amino acids of older libraries get their terminal oxygen from a modification.
    const lacksEnd = plain.groups[0] === 'peptide' && !plain.atoms.some((atom) => atom.name === 'OXT');
    if (lacksEnd && atoms.name.slice(first, end).some((atom) => (RENAMED[atom] ?? atom) === 'OXT'))
      modifications[r].push('COO');
    const key = `${name} ${modifications[r]}`;
    if (!made.has(key))
      made.set(key, templateOf(modifications[r].map(library.modification).reduce(modified, plain), library));
    const template = made.get(key)!;
    for (let i = first; i < end; i++) {
      const atom = atoms.name[i];
      const place =
        template.places.get(atom) ??
        template.places.get(name === 'ILE' && atom === 'CD' ? 'CD1' : (RENAMED[atom] ?? atom.replace('*', "'")));
      places[i] = place ?? -1;
      let twin = first;
      while (
        places[twin] !== places[i] ||
        (atoms.altloc[twin] && atoms.altloc[i] && atoms.altloc[twin] !== atoms.altloc[i])
      )
        twin++;
      if (place !== undefined && twin === i) continue;
      const names = template.monomer.atoms.flatMap(({ name, element }) => (isHydrogen(element) ? [] : name));
      const fault =
        place !== undefined
          ? 'appears twice: delete one, or give each an alternative location'
          : plain.atoms.some(({ name }) => name === atom)
            ? 'leaves when the residue is linked: delete the atom or the link'
            : `is not among ${name}'s atoms (${names.join(' ')}): rename or delete it, or give a dictionary that has it with --ligand FILE.cif`;
      faults.push(`${atomLabel(model, i)} ${fault}`);
    }
    return template;
  });
  if (faults.length)
    throw new InputError(
      `${model.name}: ${faults.slice(0, 5).join('; ')}${faults.length > 5 ? `; and ${faults.length - 5} more atoms` : ''}.`,
    );
  return { templates, places };
}
