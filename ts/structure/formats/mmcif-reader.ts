// Models in PDBx/mmCIF. Chains and residues go by the author's names, as in the PDB format.
import { cifCell, cifSpaceGroup } from '../../diffraction/crystal/cif.js';
import { InputError } from '../../runtime/errors.js';
import { matrixOf } from '../../runtime/vec3.js';
import { elementSymbol, guessElement } from '../elements.js';
import type { AtomAddress, AtomRecord, CisPeptide, Link, Model, ResidueId, Transform } from '../model.js';
import { cifNumber, parseCif, type CifBlock, type CifTable, type CifValue } from '../../io/cif.js';
import { finishModel } from './model-parts.js';

const TENSOR = ['[1][1]', '[2][2]', '[3][3]', '[1][2]', '[1][3]', '[2][3]'];

/** `tag` makes a column's name from one such as `auth_seq_id`. */
function residuesOf(
  table: CifTable,
  tag: (name: string) => string,
  ...insertionTags: string[]
): (row: number) => ResidueId {
  const either = (name: string): CifValue[] => table.column(tag(`auth_${name}`), tag(`label_${name}`));
  const [chain, number, name] = [either('asym_id'), either('seq_id'), either('comp_id')];
  const insertion = table.column(...insertionTags);
  return (i) => ({
    chain: chain[i] ?? '',
    number: parseInt(number[i] ?? '') || 0,
    insertion: insertion[i] ?? /[A-Za-z]$/.exec(number[i] ?? '')?.[0] ?? '',
    name: name[i] ?? 'UNK',
  });
}

function tensorsOf(block: CifBlock): Map<CifValue, number[]> {
  const separate = block.table('atom_site_anisotrop');
  const [table, prefix] = separate.rows ? [separate, ''] : [block.table('atom_site'), 'aniso_'];
  const letter = ['U', 'B'].find((name) => table.has(prefix + name + TENSOR[0]));
  if (!letter) return new Map();
  const unit = letter === 'B' ? 8 * Math.PI * Math.PI : 1;
  const columns = TENSOR.map((element) => table.numbers(prefix + letter + element));
  const rows = table.column('id').map((id, i) => [id, columns.map((column) => column[i] / unit)] as const);
  return new Map(rows.filter(([id, u]) => id && u.every(Number.isFinite)));
}

function atomsOf(block: CifBlock, file: string): { records: AtomRecord[]; models: number } {
  const table = block.table('atom_site');
  const residue = residuesOf(table, (name) => name, 'pdbx_PDB_ins_code');
  const [id, group, symbol, altloc, model, charge] = [
    'id',
    'group_PDB',
    'type_symbol',
    'label_alt_id',
    'pdbx_PDB_model_num',
    'pdbx_formal_charge',
  ].map((tag) => table.column(tag));
  const names = table.column('auth_atom_id', 'label_atom_id');
  const tensors = tensorsOf(block);
  const fail = (i: number, cause: string): never => {
    throw new InputError(`${file}: row ${i + 1} of _atom_site (from line ${table.line}): ${cause}`);
  };
  const numbers = (tag: string, missing?: number): ((i: number) => number) => {
    const column = table.column(tag);
    return (i) => {
      const value = column[i] === undefined ? (missing ?? fail(i, `${tag} is missing`)) : cifNumber(column[i]);
      return Number.isNaN(value) ? fail(i, `${tag} is '${column[i]}', not a number`) : value;
    };
  };
  const [x, y, z] = ['Cartn_x', 'Cartn_y', 'Cartn_z'].map((tag) => numbers(tag));
  const [occupancy, b] = [numbers('occupancy', 1), numbers('B_iso_or_equiv', 20)];
  const records: AtomRecord[] = [];
  for (let i = 0; i < table.rows; i++) {
    if (model[i] !== model[0]) continue;
    const { name, chain, number, insertion } = residue(i);
    const atom = names[i] ?? '';
    const element = symbol[i] ? elementSymbol(symbol[i]!.replace(/[\d+-]/g, '')) : guessElement(atom, name);
    records.push({
      name,
      chain,
      number,
      insertion,
      atom,
      altloc: altloc[i] ?? '',
      hetero: group[i] === 'HETATM',
      element: element ?? fail(i, `the element of atom '${atom}' is unknown`),
      charge: cifNumber(charge[i]) || 0,
      xyz: [x(i), y(i), z(i)],
      occupancy: occupancy(i),
      b: b(i),
      u: tensors.get(id[i]),
    });
  }
  return { records, models: new Set(model).size };
}

function linksOf(table: CifTable): Link[] {
  const [first, second] = ['ptnr1', 'ptnr2'].map((p) => {
    const residue = residuesOf(table, (name) => `${p}_${name}`, `pdbx_${p}_PDB_ins_code`);
    const atom = table.column(`${p}_label_atom_id`, `${p}_auth_atom_id`);
    const [altloc, image] = [table.column(`pdbx_${p}_label_alt_id`), table.column(`${p}_symmetry`)];
    return (i: number): AtomAddress => ({
      ...residue(i),
      atom: atom[i] ?? '',
      altloc: altloc[i] ?? '',
      image: image[i] ?? '',
    });
  });
  const [distance, id] = [table.numbers('pdbx_dist_value'), table.column('ccp4_link_id')];
  return table.column('conn_type_id').flatMap((type = '', i): Link[] => {
    const kind = ({ disulf: 'disulfide', covale: 'covalent', metalc: 'metal' } as const)[
      type.slice(0, 6).toLowerCase()
    ];
    return kind ? [{ kind, ends: [first(i), second(i)], distance: distance[i] || undefined, id: id[i] }] : [];
  });
}

function cisPeptidesOf(table: CifTable): CisPeptide[] {
  const first = residuesOf(table, (name) => name, 'pdbx_PDB_ins_code');
  const second = residuesOf(table, (name) => `pdbx_${name}_2`, 'pdbx_PDB_ins_code_2');
  return Array.from(table.numbers('pdbx_omega_angle'), (omega, i) => ({
    ends: [first(i), second(i)],
    omega: omega || undefined,
  }));
}

function transformsOf(table: CifTable, prefix: string): Transform[] {
  const matrix = Array.from({ length: 9 }, (_, i) =>
    table.numbers(`${prefix}matrix[${Math.floor(i / 3) + 1}][${(i % 3) + 1}]`),
  );
  const [x, y, z] = [1, 2, 3].map((i) => table.numbers(`${prefix}vector[${i}]`));
  return Array.from({ length: table.rows }, (_, row) => ({
    rotation: matrixOf((i) => matrix[i][row]),
    translation: [x[row] || 0, y[row] || 0, z[row] || 0],
  }));
}

export function readMmcif(text: string, name: string): Model {
  const blocks = parseCif(text, name);
  const block = blocks.find((candidate) => candidate.table('atom_site').rows);
  if (!block) {
    const hint = blocks.some((other) => other.table('refln').rows) ? ' It holds reflections: is it the data file?' : '';
    throw new InputError(`${name}: no atoms (_atom_site).${hint}`);
  }
  const whole = ({ rotation }: Transform): boolean => rotation.every(Number.isFinite);
  const operators = block.table('struct_ncs_oper');
  const codes = operators.column('code');
  return finishModel({
    name,
    cell: cifCell(block),
    spaceGroup: cifSpaceGroup(block),
    ...atomsOf(block, name),
    links: linksOf(block.table('struct_conn')),
    cisPeptides: cisPeptidesOf(block.table('struct_mon_prot_cis')),
    fractional: transformsOf(block.table('atom_sites'), 'fract_transf_').find(whole),
    copies: transformsOf(operators, '').filter((copy, i) => codes[i] === 'generate' && whole(copy)),
  });
}
