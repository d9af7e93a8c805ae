// Writes a model as PDBx/mmCIF, with the entities and label_ identifiers that the format adds to the author's names.
import { cellCategories } from '../../diffraction/crystal/cif.js';
import { findAtoms, isAnisotropic, isWater, polymerResidues, samePosition } from '../model.js';
import type { Model, ResidueId } from '../model.js';
import { cifLoop, cifPairs, cifText } from '../../io/cif.js';
import { fixed } from './model-parts.js';

interface Label {
  asym: string;
  entity: number;
  seq: number | '.';
}

const letters = (n: number): string =>
  (n < 26 ? '' : letters(Math.floor(n / 26) - 1)) + String.fromCharCode(65 + (n % 26));

/** A chain's polymer, its waters and each of its ligands are one label_asym_id each. Like ones share an entity. */
function labelsOf(model: Model): { labels: Label[]; entities: string[]; asyms: (string | number)[][] } {
  const polymer = polymerResidues(model);
  const units = new Map<string, { type: string; members: number[] }>();
  model.residues.forEach((residue, r) => {
    const type = polymer[r] ? 'polymer' : isWater(residue) ? 'water' : 'non-polymer';
    const key = `${type} ${type === 'non-polymer' ? r : residue.chain}`;
    if (!units.has(key)) units.set(key, { type, members: [] });
    units.get(key)!.members.push(r);
  });
  const labels: Label[] = [];
  const kinds: string[] = [];
  const asyms = [...units.values()].map(({ type, members }, n) => {
    const kind = `${type} ${type === 'water' ? '' : members.map((r) => model.residues[r].name).join()}`;
    const entity = kinds.indexOf(kind) + 1 || kinds.push(kind);
    let seq = 0;
    for (const r of members) {
      if (!seq || !samePosition(model.residues[r - 1], model.residues[r])) seq++;
      labels[r] = { asym: letters(n), entity, seq: type === 'polymer' ? seq : '.' };
    }
    return [letters(n), entity];
  });
  return { labels, entities: kinds.map((kind) => kind.split(' ')[0]), asyms };
}

/** `categories` is further CIF text, such as `_refine`, made with `cifPairs` or `cifLoop`. */
export function writeMmcif(model: Model, categories = ''): string {
  const { atoms, residues, cell } = model;
  const { labels, entities, asyms } = labelsOf(model);
  const identify = (id: ResidueId, r: number): (string | number)[] => [
    cifText(id.name),
    labels[r]?.asym ?? '?',
    labels[r]?.seq ?? '?',
    cifText(id.insertion),
    cifText(id.chain, '.'),
    id.number,
  ];
  const identities = residues.map((residue, r) => identify(residue, r).join(' '));
  const sites = atoms.name.map((name, i) => [
    residues[atoms.residue[i]].hetero ? 'HETATM' : 'ATOM',
    i + 1,
    atoms.element[i].toUpperCase(),
    cifText(name),
    cifText(atoms.altloc[i], '.'),
    identities[atoms.residue[i]],
    labels[atoms.residue[i]].entity,
    ...[0, 1, 2].map((axis) => fixed(atoms.xyz[3 * i + axis], 3)),
    fixed(atoms.occupancy[i], 3),
    fixed(atoms.b[i], 2),
    atoms.charge[i] || '?',
    1,
  ]);
  const tensors = atoms.element.flatMap((element, i) =>
    isAnisotropic(atoms, i)
      ? [[i + 1, element.toUpperCase(), ...Array.from(atoms.u!.subarray(6 * i, 6 * i + 6), (u) => fixed(u, 4))]]
      : [],
  );
  const types = { disulfide: 'disulf', covalent: 'covale', metal: 'metalc' };
  const links = model.links.map(({ kind, ends, distance, id }, n) => [
    `${types[kind]}${n + 1}`,
    types[kind],
    ...ends.flatMap((end) => [
      ...identify(end, atoms.residue[findAtoms(model, end)[0]]),
      ...[end.atom, end.altloc, end.image].map((text) => cifText(text)),
    ]),
    distance === undefined ? '?' : fixed(distance, 3),
    cifText(id),
  ]);
  const partner = (p: string): string =>
    `${p}_label_comp_id ${p}_label_asym_id ${p}_label_seq_id pdbx_${p}_PDB_ins_code ${p}_auth_asym_id ${p}_auth_seq_id
     ${p}_label_atom_id pdbx_${p}_label_alt_id ${p}_symmetry`;
  const cis = model.cisPeptides.map(({ ends, omega }, n) => [
    n + 1,
    ...ends.flatMap((end) =>
      identify(
        end,
        residues.findIndex((residue) => samePosition(residue, end)),
      ),
    ),
    '.',
    1,
    omega === undefined ? '?' : fixed(omega, 2),
  ]);
  const residueTags = 'label_comp_id label_asym_id label_seq_id pdbx_PDB_ins_code auth_asym_id auth_seq_id';
  /** The parents of the names in the loops. */
  const distinct = (category: string, tag: string, values: string[]): string =>
    cifLoop(
      category,
      tag,
      [...new Set(values)].map((value) => [cifText(value)]),
    );
  return [
    'data_model\n#\n',
    cifPairs('entry', { id: 'model' }),
    cell ? cellCategories('model', cell, model.spaceGroup ?? 'P 1') : '',
    categories,
    cifLoop(
      'entity',
      'id type',
      entities.map((type, n) => [n + 1, type]),
    ),
    cifLoop(
      'chem_comp',
      'id type',
      [...new Set(residues.map(({ name }) => name))].map((name) => [cifText(name), '.']),
    ),
    distinct(
      'atom_type',
      'symbol',
      [...new Set(atoms.element)].map((element) => element.toUpperCase()),
    ),
    distinct(
      'struct_conn_type',
      'id',
      model.links.map(({ kind }) => types[kind]),
    ),
    cifLoop('struct_asym', 'id entity_id', asyms),
    cifLoop(
      'struct_conn',
      `id conn_type_id ${partner('ptnr1')} ${partner('ptnr2')} pdbx_dist_value ccp4_link_id`,
      links,
    ),
    cifLoop(
      'struct_mon_prot_cis',
      `pdbx_id ${residueTags} ${residueTags.replace(/(?:pdbx_)?(\S+)/g, 'pdbx_$1_2')} label_alt_id pdbx_PDB_model_num pdbx_omega_angle`,
      cis,
    ),
    cifLoop(
      'atom_site',
      `group_PDB id type_symbol label_atom_id label_alt_id ${residueTags} label_entity_id Cartn_x Cartn_y Cartn_z
       occupancy B_iso_or_equiv pdbx_formal_charge pdbx_PDB_model_num`,
      sites,
    ),
    cifLoop('atom_site_anisotrop', 'id type_symbol U[1][1] U[2][2] U[3][3] U[1][2] U[1][3] U[2][3]', tensors),
  ].join('');
}
