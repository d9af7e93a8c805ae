// Writes the part of Refmac's monomer library that the package carries, as a module.
// Usage: node tools/package-restraints.js LIBRARY OUTPUT
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const AMINO_ACIDS = 'ALA ARG ASN ASP CYS GLN GLU GLY HIS ILE LEU LYS MET PHE PRO SER THR TRP TYR VAL';
const MODIFIED = 'MSE SEP TPO PTR CSO CME OCS KCX MLY HYP PCA UNK ACE NH2';
const NUCLEOTIDES = 'A C G U DA DC DG DT';
const IONS_AND_SOLVENTS =
  'SO4 PO4 NO3 CO3 SCN AZI NH4 IOD ACT ACY FMT CIT FLC TLA GOL EDO PEG PGE PG4 MPD MRD DMS BME EOH IPA IMD TRS MES EPE';

const [library, output] = process.argv.slice(2);
const read = (path) => readFileSync(join(library, path), 'latin1');

/** Without what precedes the first block, comments, padding, and the trees from which Refmac builds coordinates. */
const compact = (text) =>
  text
    .slice(text.search(/^data_/m))
    .replace(/^#.*\n/gm, '')
    .replace(/^loop_\n_chem_\w+_tree\.[^]*?(?=^loop_|^data_|(?![^]))/gm, '')
    .replace(/ +/g, ' ');

const names = [AMINO_ACIDS, MODIFIED, NUCLEOTIDES, IONS_AND_SOLVENTS].join(' ').split(' ');
const files = Object.fromEntries(
  names.map((name) => `${name[0].toLowerCase()}/${name}.cif`).map((path) => [path, compact(read(path))]),
);
const blocks = read('list/mon_lib_list.cif').split(/^(?=data_)/m);
files['list/mon_lib_list.cif'] = compact(blocks.filter((block) => /^data_(link|mod)_/.test(block)).join(''));
const types = read('ener_lib.cif');
files['ener_lib.cif'] = compact(types.slice(0, types.search(/^loop_\s+_lib_bond/m)));

mkdirSync(dirname(output), { recursive: true });
writeFileSync(output, `export default ${JSON.stringify(files)};\n`);
