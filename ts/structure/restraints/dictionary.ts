// The entries of a CCP4 monomer library (monomers, links and modifications), read from their CIF blocks.
import { InputError } from '../../base/errors.js';
import { type CifBlock, type CifTable, cifNumber } from '../../io/cif.js';
import { range } from '../../numeric/linalg.js';
import type { Vec3 } from '../../numeric/vec3.js';
import { elementSymbol } from '../elements.js';

/** As in kernels/structure/restraints/terms.hpp. */
export const [BOND, ANGLE, TORSION, CHIRAL, PLANE, METAL, TETHER, LIKENESS] = range(8);

/** In Å³. The library gives a chiral centre's hand alone. */
const CHIRAL_SIGMA = 0.2;

/** One restraint among named atoms, in ångströms and degrees. */
export interface Rule {
  kind: number;
  /** Of a torsion or a plane. */
  id: string;
  /** A chiral centre comes first. */
  atoms: string[];
  /** In a link: 0 for an atom of the first residue, and 1 for one of the second. */
  sides: number[];
  /** Of a chiral centre: the sign of its volume. */
  ideal: number;
  sigma: number;
  /** Of a torsion. For a chiral centre, 2 allows either hand. */
  period: number;
}

export interface MonomerAtom {
  name: string;
  element: string;
  /** Its type in ener_lib.cif. */
  type: string;
  xyz?: Vec3;
}

export interface Monomer {
  name: string;
  /** What it links as, such as `peptide`, in lower case. Its own comes first. */
  groups: string[];
  /** Its own names for the atoms that a group's links name. */
  aliases: Map<string, string>;
  atoms: MonomerAtom[];
  rules: Rule[];
}

export interface LinkSide {
  /** Any monomer of the group, if undefined. */
  monomer?: string;
  group?: string;
  modification?: string;
}

export interface LinkType {
  id: string;
  sides: [LinkSide, LinkSide];
  /** Read when first asked for. The link's own bond comes first. */
  rules(): Rule[];
}

type Action = 'add' | 'change' | 'delete';

export interface Modification {
  atoms: (Partial<MonomerAtom> & { action: Action; name: string; newName?: string })[];
  rules: (Rule & { action: Action })[];
}

const groupName = (text: string | undefined): string | undefined =>
  text
    ?.toLowerCase()
    .replace(/^(?:[ld]-)?pept.*/, 'peptide')
    .replace(/^(dna|rna).*/, 'dna/rna')
    .replace(/^[ld]-(?=.*ose$)/, '');

const NUMBERED = ['1', '2', '3', '4'];
const CATEGORIES: [kind: number, category: string, places: string[], value: string][] = [
  [BOND, 'bond', NUMBERED.slice(0, 2), 'value_dist'],
  [ANGLE, 'angle', NUMBERED.slice(0, 3), 'value_angle'],
  [TORSION, 'tor', NUMBERED, 'value_angle'],
  [CHIRAL, 'chir', ['centre', ...NUMBERED.slice(0, 3)], 'volume_sign'],
];

const actionsOf = (table: CifTable): Action[] =>
  table
    .column('function')
    .map((word) => (/^d/i.test(word ?? '') ? 'delete' : /^c/i.test(word ?? '') ? 'change' : 'add'));

/** `owner` is `comp`, `link` or `mod`: all three write their rules alike. */
function readRules(block: CifBlock, owner: string): (Rule & { action: Action })[] {
  const rules: (Rule & { action: Action })[] = [];
  for (const [kind, category, places, value] of CATEGORIES) {
    const table = block.table(`chem_${owner}_${category}`);
    if (!table.rows) continue;
    const names = places.map((place) => table.column(`atom_id_${place}`));
    const sides = places.map((place) => table.column(`atom_${place}_comp_id`));
    const [values, sigmas, periods] = [value, `${value}_esd`, 'period'].map((tag) => table.column(tag, `new_${tag}`));
    const [ids, actions] = [table.column('id'), actionsOf(table)];
    for (let i = 0; i < table.rows; i++) {
      const hand = values[i]?.toLowerCase() ?? '';
      // `cross` and its like describe metal centres, and have no volume.
      if (kind === CHIRAL && actions[i] !== 'delete' && !/^(pos|neg|both)/.test(hand)) continue;
      rules.push({
        kind,
        action: actions[i],
        id: ids[i] ?? '',
        atoms: names.map((column) => column[i] ?? ''),
        sides: sides.map((column) => Number(column[i] === '2')),
        ideal: kind === CHIRAL ? (hand[0] === 'n' ? -1 : 1) : cifNumber(values[i]),
        sigma: kind === CHIRAL ? CHIRAL_SIGMA : cifNumber(sigmas[i]),
        period: kind === CHIRAL ? (hand[0] === 'b' ? 2 : 1) : cifNumber(periods[i]),
      });
    }
  }
  const table = block.table(owner === 'link' ? 'chem_link_plane' : `chem_${owner}_plane_atom`);
  const [names, sides, actions] = [table.column('atom_id'), table.column('atom_comp_id'), actionsOf(table)];
  const sigmas = table.numbers('dist_esd', 'new_dist_esd');
  table.column('plane_id').forEach((id = '', i) => {
    const action = actions[i];
    let plane = rules.find((rule) => rule.kind === PLANE && rule.id === id && rule.action === action);
    if (!plane)
      rules.push((plane = { kind: PLANE, action, id, atoms: [], sides: [], ideal: 0, sigma: sigmas[i], period: 0 }));
    plane.atoms.push(names[i] ?? '');
    plane.sides.push(Number(sides[i] === '2'));
  });
  return rules;
}

export function readMonomer(block: CifBlock, name: string, group: string | undefined, file: string): Monomer {
  const table = block.table('chem_comp_atom');
  const [elements, types] = [table.column('type_symbol'), table.column('type_energy')];
  const [x, y, z] = [...'xyz'].map((axis) => table.numbers(axis));
  const atoms = table
    .column('atom_id')
    .map((atom = '', i): MonomerAtom => ({
      name: atom,
      element: elementSymbol(elements[i] ?? '') ?? 'X',
      type: types[i] ?? '',
      xyz: Number.isNaN(x[i] + y[i] + z[i]) ? undefined : [x[i], y[i], z[i]],
    }));
  const rules = readRules(block, 'comp');
  const bonds = rules.filter(({ kind }) => kind === BOND);
  if (atoms.length > 1 && !bonds.some(({ ideal }) => ideal > 0))
    throw new InputError(
      `${file}: ${name} has no bond lengths, so this is not a restraint dictionary. Make one with AceDRG, Grade or eLBOW.`,
    );
  const known = new Set(atoms.map((atom) => atom.name));
  for (const { kind, atoms: names, ideal, sigma } of rules) {
    const stranger = names.find((atom) => !known.has(atom));
    if (stranger !== undefined)
      throw new InputError(`${file}: a restraint of ${name} names the atom '${stranger}', which it does not list`);
    const isIncomplete = kind <= ANGLE ? !(ideal > 0 && sigma >= 0) : sigma > 0 && Number.isNaN(ideal);
    if (isIncomplete)
      throw new InputError(`${file}: the restraint ${names.join('-')} of ${name} lacks its value or its esd`);
  }
  const alias = block.table('chem_comp_alias');
  const own = alias.column('atom_id');
  return {
    name,
    groups: [group, ...alias.column('group')].map((text) => groupName(text) ?? 'non-polymer'),
    aliases: new Map(alias.column('atom_id_standard').map((standard, i) => [standard ?? '', own[i] ?? ''])),
    atoms,
    rules,
  };
}

export function readLinkTypes(list: CifBlock, blockOf: (name: string) => CifBlock | undefined): LinkType[] {
  const table = list.table('chem_link');
  const [first, second] = ['1', '2'].map((n) => {
    const [groups, modifications] = [table.column(`group_comp_${n}`), table.column(`mod_id_${n}`)];
    return table
      .column(`comp_id_${n}`)
      .map((monomer, i): LinkSide => ({ monomer, group: groupName(groups[i]), modification: modifications[i] }));
  });
  return table.column('id').map((id = '', i) => {
    let rules: Rule[] | undefined;
    const read = (block = blockOf(`link_${id}`)): Rule[] => (block ? readRules(block, 'link') : []);
    return { id, sides: [first[i], second[i]], rules: () => (rules ??= read()) };
  });
}

export function readModification(block: CifBlock): Modification {
  const table = block.table('chem_mod_atom');
  const [names, newNames, elements, types] = ['atom_id', 'new_atom_id', 'new_type_symbol', 'new_type_energy'].map(
    (tag) => table.column(tag),
  );
  const atoms = actionsOf(table).map((action, i) => ({
    action,
    name: (action === 'add' ? (newNames[i] ?? names[i]) : names[i]) ?? '',
    newName: newNames[i],
    element: elementSymbol(elements[i] ?? ''),
    type: types[i],
  }));
  return { atoms, rules: readRules(block, 'mod') };
}

function sameRule(a: Rule, b: Rule): boolean {
  if (a.kind !== b.kind) return false;
  if (a.kind === PLANE) return a.id === b.id;
  if (a.kind === CHIRAL) return a.atoms[0] === b.atoms[0];
  return a.atoms.every((atom, i) => atom === b.atoms[i]) || a.atoms.every((atom, i) => atom === b.atoms.at(-1 - i));
}

/** The monomer's name for an atom that a link or a modification names. */
export const ownName = ({ aliases }: Monomer, standard: string): string => aliases.get(standard) ?? standard;

export function modified(monomer: Monomer, modification: Modification): Monomer {
  let { atoms, rules } = monomer;
  for (const { action, element, type, ...names } of modification.atoms) {
    const name = ownName(monomer, names.name);
    const old = atoms.find((atom) => atom.name === name);
    if (action === 'delete') {
      atoms = atoms.filter((atom) => atom !== old);
      rules = rules.flatMap((rule) => {
        if (!rule.atoms.includes(name)) return rule;
        return rule.kind === PLANE ? { ...rule, atoms: rule.atoms.filter((atom) => atom !== name) } : [];
      });
    } else if (old) {
      const newName = names.newName === undefined ? name : ownName(monomer, names.newName);
      const changed = { ...old, name: newName, element: element ?? old.element, type: type ?? old.type };
      atoms = atoms.map((atom) => (atom === old ? changed : atom));
      if (newName !== name)
        rules = rules.map((rule) => ({ ...rule, atoms: rule.atoms.map((atom) => (atom === name ? newName : atom)) }));
    } else if (action === 'add') atoms = [...atoms, { name, element: element ?? 'X', type: type ?? '' }];
  }
  for (const { action, ...stated } of modification.rules) {
    const change = { ...stated, atoms: stated.atoms.map((atom) => ownName(monomer, atom)) };
    const old = rules.find((rule) => sameRule(rule, change));
    if (!old) {
      if (action === 'add') rules = [...rules, change];
      continue;
    }
    const kept = (key: 'ideal' | 'sigma' | 'period'): number => (Number.isNaN(change[key]) ? old[key] : change[key]);
    const replacement = {
      ...change,
      id: change.id || old.id,
      ideal: kept('ideal'),
      sigma: kept('sigma'),
      period: kept('period'),
    };
    if (old.kind === PLANE) {
      const others = old.atoms.filter((atom) => !change.atoms.includes(atom));
      replacement.atoms = action === 'delete' ? others : [...others, ...change.atoms];
    }
    rules = rules.flatMap((rule) =>
      rule !== old ? rule : action === 'delete' && old.kind !== PLANE ? [] : replacement,
    );
  }
  return { ...monomer, atoms, rules };
}
