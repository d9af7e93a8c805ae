// A monomer library that knows only alanine and its peptide bond, with round numbers: enough for a simulated crystal.
import { cifLoop } from '../../io/cif.js';
import { LIST_FILE, TYPES_FILE } from '../restraints/library-location.js';

/** `rows` are separated by commas, and each gets `id` in front. */
const loop = (category: string, tags: string, id: string, rows: string): string =>
  cifLoop(
    category,
    tags,
    rows.split(',').map((row) => [`${id} ${row.trim()}`.trim()]),
  );

const atomTags = (count: number, sided = false): string =>
  [1, 2, 3, 4]
    .slice(0, count)
    .map((n) => `${sided ? `atom_${n}_comp_id ` : ''}atom_id_${n}`)
    .join(' ');

const [LENGTH, ANGLE] = ['value_dist value_dist_esd', 'value_angle value_angle_esd'];

const alanine = (): string[] => [
  'data_comp_list\n',
  loop('chem_comp', 'id group', 'ALA', 'L-peptide'),
  'data_comp_ALA\n',
  loop('chem_comp_atom', 'comp_id atom_id type_symbol type_energy', 'ALA', 'N N NH1, CA C C, C C C, O O O, CB C C'),
  loop(
    'chem_comp_bond',
    `comp_id ${atomTags(2)} ${LENGTH}`,
    'ALA',
    'N CA 1.46 0.012, CA C 1.52 0.012, C O 1.23 0.012, CA CB 1.53 0.012',
  ),
  loop(
    'chem_comp_angle',
    `comp_id ${atomTags(3)} ${ANGLE}`,
    'ALA',
    'N CA C 111 2, N CA CB 110 2, C CA CB 110 2, CA C O 121 2',
  ),
  loop('chem_comp_chir', `comp_id atom_id_centre ${atomTags(3)} volume_sign`, 'ALA', 'CA N C CB positive'),
];

const peptide = (id: string, omega: number): string[] => [
  `data_link_${id}\n`,
  loop('chem_link_bond', `link_id ${atomTags(2, true)} ${LENGTH}`, id, '1 C 2 N 1.33 0.012'),
  loop(
    'chem_link_angle',
    `link_id ${atomTags(3, true)} ${ANGLE}`,
    id,
    '1 CA 1 C 2 N 116 2, 1 O 1 C 2 N 123 2, 1 C 2 N 2 CA 122 2',
  ),
  loop('chem_link_tor', `link_id id ${atomTags(4, true)} ${ANGLE} period`, id, `omega 1 CA 1 C 2 N 2 CA ${omega} 5 0`),
  loop(
    'chem_link_plane',
    'link_id plane_id atom_comp_id atom_id dist_esd',
    id,
    'p 1 CA 0.02, p 1 C 0.02, p 1 O 0.02, p 2 N 0.02',
  ),
];

const links = (): string[] => [
  'data_link_list\n',
  loop(
    'chem_link',
    'id comp_id_1 mod_id_1 group_comp_1 comp_id_2 mod_id_2 group_comp_2',
    '',
    'TRANS . . peptide . . peptide, CIS . . peptide . . peptide',
  ),
  ...peptide('TRANS', 180),
  ...peptide('CIS', 0),
];

const types = (): string[] => [
  'data_energy\n',
  loop('lib_atom', 'type hb_type vdw_radius ion_radius', '', 'C N 1.7 ., NH1 D 1.55 1.3, O A 1.5 1.3, ZN N 1.4 0.7'),
];

/** By their paths in the library. */
export const alanineLibrary = (): Record<string, string> => ({
  'a/ALA.cif': alanine().join(''),
  [LIST_FILE]: links().join(''),
  [TYPES_FILE]: types().join(''),
});
