// A small monomer library with round numbers, and peptides built from it.
import { findSpaceGroup } from '#dist/crystal/space-group.js';
import { memoryFileSystem } from '#dist/index.js';
import { add } from '#dist/numeric/vec3.js';
import { assemble } from '#dist/structure/model.js';
import { CodedImages } from '#dist/structure/restraints/images.js';
import { openLibrary } from '#dist/structure/restraints/library.js';
import { buildTopology } from '#dist/structure/restraints/topology.js';
import { extend } from '#dist/structure/simulation/helices.js';

/** `rows` are separated by commas, and each gets `id` in front. */
const loop = (category, tags, id, rows) =>
  `loop_\n${tags.replace(/\S+ ?/g, (tag) => `_${category}.${tag.trim()}\n`)}${rows.replace(/\s*([^,]+),?/g, `${id} $1\n`)}`;
const ids = (count, sided) =>
  [1, 2, 3, 4]
    .slice(0, count)
    .map((n) => `${sided ? `atom_${n}_comp_id ` : ''}atom_id_${n}`)
    .join(' ');

export const monomerText = (name, group, { atoms, bonds, angles, torsions, chirals, planes }) =>
  [
    `data_comp_list\n${loop('chem_comp', 'id group', name, group)}data_comp_${name}\n`,
    loop('chem_comp_atom', 'comp_id atom_id type_symbol type_energy', name, atoms),
    loop('chem_comp_bond', `comp_id ${ids(2)} value_dist value_dist_esd`, name, bonds),
    angles && loop('chem_comp_angle', `comp_id ${ids(3)} value_angle value_angle_esd`, name, angles),
    torsions && loop('chem_comp_tor', `comp_id id ${ids(4)} value_angle value_angle_esd period`, name, torsions),
    chirals && loop('chem_comp_chir', `comp_id atom_id_centre ${ids(3)} volume_sign`, name, chirals),
    planes && loop('chem_comp_plane_atom', 'comp_id plane_id atom_id dist_esd', name, planes),
  ].join('');

const aminoAcid = (name, { atoms, bonds, angles, torsions }) =>
  monomerText(name, 'L-peptide', {
    atoms: `N N NT3, CA C CH1, C C C, O O O, OXT O O, CB C CH2, H H H, H2 H H, H3 H H, HA H H, HB2 H H, HB3 H H, ${atoms}`,
    bonds: `N CA 1.46 0.01, CA C 1.52 0.01, C O 1.23 0.01, C OXT 1.23 0.01, CA CB 1.53 0.01, N H 0.9 0.02, N H2 0.9 0.02,
      N H3 0.9 0.02, CA HA 1 0.02, CB HB2 1 0.02, CB HB3 1 0.02, ${bonds}`,
    angles: `N CA C 111 2, N CA CB 110 2, C CA CB 110 2, CA C O 121 2, CA C OXT 121 2, O C OXT 118 2, ${angles}`,
    torsions,
    chirals: 'CA N C CB positiv',
    planes: 'p C 0.02, p CA 0.02, p O 0.02, p OXT 0.02',
  });

const link = (id, bond, angles, torsion, plane) =>
  [
    `data_link_${id}\n`,
    loop('chem_link_bond', `link_id ${ids(2, true)} value_dist value_dist_esd`, id, bond),
    loop('chem_link_angle', `link_id ${ids(3, true)} value_angle value_angle_esd`, id, angles),
    loop('chem_link_tor', `link_id id ${ids(4, true)} value_angle value_angle_esd period`, id, torsion),
    plane && loop('chem_link_plane', 'link_id plane_id atom_comp_id atom_id dist_esd', id, plane),
  ].join('');
const peptideLink = (id, omega) =>
  link(
    id,
    '1 C 2 N 1.33 0.01',
    '1 CA 1 C 2 N 116 2, 1 O 1 C 2 N 123 2, 1 C 2 N 2 CA 122 2',
    `omega 1 CA 1 C 2 N 2 CA ${omega} 5 0`,
    'p 1 CA 0.02, p 1 C 0.02, p 1 O 0.02, p 2 N 0.02',
  );
const modification = (id, rows) =>
  `data_mod_${id}\n${loop('chem_mod_atom', 'mod_id function atom_id new_type_energy', id, rows)}`;

export const LIBRARY = {
  'a/ALA.cif': aminoAcid('ALA', { atoms: 'HB1 H H', bonds: 'CB HB1 1 0.02', angles: 'CA CB HB2 109.5 2' }),
  'c/CYS.cif': aminoAcid('CYS', {
    atoms: 'SG S S, HG H H',
    bonds: 'CB SG 1.81 0.01, SG HG 1.2 0.02',
    angles: 'CA CB SG 114 2',
    torsions: 'chi1 N CA CB SG -60 10 3',
  }),
  'ener_lib.cif': `data_energy\n${loop('lib_atom', 'type hb_type vdw_radius ion_radius', '', 'C N 1.7 ., NT3 D 1.55 1.3, NH1 D 1.55 1.3, O A 1.5 1.3, OH2 B 1.5 1.3, S A 1.8 1.7, ZN N 1.4 0.7')}`,
  'list/mon_lib_list.cif': [
    'data_link_list\n',
    loop(
      'chem_link',
      'id comp_id_1 mod_id_1 group_comp_1 comp_id_2 mod_id_2 group_comp_2',
      '',
      'TRANS . NO-OXT peptide . AMIDE peptide, CIS . NO-OXT peptide . AMIDE peptide, disulf CYS NO-HG peptide CYS NO-HG peptide',
    ),
    peptideLink('TRANS', 180),
    peptideLink('CIS', 0),
    link(
      'disulf',
      '1 SG 2 SG 2.03 0.02',
      '1 CB 1 SG 2 SG 104 2, 1 SG 2 SG 2 CB 104 2',
      'ss 1 CB 1 SG 2 SG 2 CB 90 10 2',
    ),
    modification('NO-OXT', 'delete OXT .'),
    modification('AMIDE', 'delete H2 ., delete H3 ., change N NH1'),
    modification('NO-HG', 'delete HG .'),
  ].join(''),
};

/** The library in the folder `lib`, and any other files. */
export const filesWith = (others = {}) =>
  memoryFileSystem(
    Object.entries({
      ...Object.fromEntries(Object.entries(LIBRARY).map(([name, text]) => [`lib/${name}`, text])),
      ...others,
    }).map(([name, content]) => [name, typeof content === 'string' ? new TextEncoder().encode(content) : content]),
  );

export { extend };

export const record = (name, number, atom, xyz, more = {}) => ({
  ...{ chain: 'A', number, insertion: '', name, atom, altloc: '', hetero: !/ALA|CYS/.test(name) },
  ...{ element: atom === 'ZN' ? 'Zn' : atom[0], charge: 0, xyz, occupancy: 1, b: 20, ...more },
});

/** An ideal helix of A and C. The bond before a lower-case letter is cis, within a stretch of extended chain. */
export function peptide(sequence, origin = [3, 2, 1]) {
  let [n, ca] = [origin, add(origin, [1.46, 0, 0])];
  let c = extend(add(origin, [0, 1, 0.3]), n, ca, 1.52, 111, -60);
  return [...sequence].flatMap((letter, i) => {
    const [name, cis] = [/c/i.test(letter) ? 'CYS' : 'ALA', /[ac]/.test(sequence[i + 1] ?? '')];
    const psi = cis || /[ac]/.test(letter) ? 150 : -45;
    const atoms = {
      N: n,
      CA: ca,
      C: c,
      O: extend(n, ca, c, 1.23, 121, psi + 180),
      CB: extend(c, n, ca, 1.53, 110, -122.06),
    };
    if (name === 'CYS') atoms.SG = extend(n, ca, atoms.CB, 1.81, 114, -60);
    n = extend(atoms.N, atoms.CA, atoms.C, 1.33, 116, psi);
    ca = extend(atoms.CA, atoms.C, n, 1.46, 122, cis ? 0 : 180);
    c = extend(atoms.C, n, ca, 1.52, 111, cis ? -90 : -60);
    return Object.entries(atoms).map(([atom, xyz]) => record(name, i + 1, atom, xyz));
  });
}

export const modelOf = (records, more = {}) => ({
  ...{ name: 'model.pdb', cell: [40, 41, 42, 90, 90, 90], spaceGroup: 'P 1', links: [], cisPeptides: [], notes: [] },
  ...assemble(records),
  ...more,
});

export const linkOf = (...ends) => ({ kind: 'covalent', ends: ends.map((end) => ({ image: '', ...end })) });

export async function topologyOf(model, { files = filesWith(), monlib = 'lib', ligand, hydrogens = true } = {}) {
  const images = new CodedImages(model.cell, await findSpaceGroup(model.spaceGroup, model.cell));
  return buildTopology(model, await openLibrary(files, model, { monlib, ligand }), images, hydrogens);
}

export const shaken = (records, random, sigma) =>
  records.map((atom) => ({
    ...atom,
    xyz: atom.xyz.map((x) => x + sigma * random.normal()),
    b: atom.b * (1 + 0.6 * random.uniform()),
  }));
