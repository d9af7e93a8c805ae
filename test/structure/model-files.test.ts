import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readModel, writeMmcif, writePdb } from '#dist/index.js';
import { cifText, parseCif } from '#dist/io/cif.js';
import { atomLabel, atomRecords, joinModels } from '#dist/structure/model.js';
import { describeWithData } from '../support/data.js';
import { propertySettings } from '../support/properties.js';
import { linkOf, modelOf, peptide } from './restraints/support.js';
import { encode, globule, publicFile } from './support.js';

const PDB = `SSBOND   1 CYS A    1    CYS A    1                          1555   3555  5.55
LINK         OG ASER A   2A               ZN    ZN B   9     1555   1555  6.71
CISPEP   1 CYS A    1    SER A    2A         0         4.50
CRYST1   30.000   30.000   40.000  90.00  90.00 120.00 H 3
ATOM      1  CA  CYS A   1       1.000   2.000   3.000  1.00 20.00           C
ANISOU    1  CA  CYS A   1     2000   3000   2500   -100    200     50       C
ATOM      2  SG  CYS A   1       2.000  -2.500   3.000  1.00 21.00           S
ATOM      3  CA ASER A   2A      4.000   2.000   3.000  0.60 22.00           C
ATOM      4  CA BPRO A   2A      4.100   2.000   3.000  0.40 23.00           C
ATOM      5  OG ASER A   2A      5.000   2.000   3.000  0.60 24.00           O
ATOM      6 HG21BPRO A   2A      5.100   2.000   3.000  0.40 25.00           H
HETATM    7 ZN    ZN B   9       0.000   0.000   7.000  0.33 30.00          ZN2+
HETATM    8 CA    CA B  10       9.000   0.000   7.000  1.00 30.00          CA
END
`;
const read = (text) => readModel(encode(text), 'model');
const essence = (model) => ({
  ...model,
  source: undefined,
  atoms: atomRecords(model),
  links: model.links.map((link) => ({ ...link, distance: link.distance.toFixed(1) })),
});

test('a PDB file gives its atoms, residue types, links and cell', () => {
  const model = read(PDB);
  expect(model.atoms.name.map((_, i) => atomLabel(model, i))).toEqual([
    ...['A/CYS 1/CA', 'A/CYS 1/SG', 'A/SER 2A/CA.A', 'A/SER 2A/OG.A', 'A/PRO 2A/CA.B', 'A/PRO 2A/HG21.B'],
    ...['B/ZN 9/ZN', 'B/CA 10/CA'],
  ]);
  expect(model.atoms.element).toEqual(['C', 'S', 'C', 'O', 'C', 'H', 'Zn', 'Ca']);
  expect([...model.atoms.u.subarray(0, 7)]).toEqual([0.2, 0.3, 0.25, -0.01, 0.02, 0.005, 0]);
  expect(model.atoms.charge[6]).toBe(2);
  expect(model).toMatchObject({
    cell: [30, 30, 40, 90, 90, 120],
    spaceGroup: 'H 3',
    links: [
      { kind: 'disulfide', distance: 5.55, ends: [{ image: '1_555' }, { atom: 'SG', image: '3_555' }] },
      { kind: 'metal', ends: [{ atom: 'OG', altloc: 'A', insertion: 'A' }, { name: 'ZN' }] },
    ],
    cisPeptides: [{ omega: 4.5, ends: [{ number: 1 }, { name: 'SER' }] }],
  });
});

test.each([writePdb, writeMmcif])('%o loses nothing', (write) => {
  expect(essence(read(write(read(PDB))))).toEqual(essence(read(PDB)));
});

test('without a cell or an element column, the names decide the elements', () => {
  const bare = read(PDB.replace(/^CRYST1.*\n/m, '').replace(/^((?:ATOM|HETA).{62}).*/gm, '$1'));
  expect(bare.cell).toBeUndefined();
  expect(bare.atoms.element).toEqual(read(PDB).atoms.element);
});

test.each([
  ['Windows line ends', encode(PDB.replaceAll('\n', '\r\n'))],
  ['a byte-order mark', encode(`\ufeff${PDB}`)],
  ['UTF-16', Buffer.from(`\ufeff${PDB}`, 'utf16le')],
])('%s make no difference', (_, bytes) => expect(essence(readModel(bytes, 'model'))).toEqual(essence(read(PDB))));

test('further models are left out, and unwritten copies are made, each with a note', () => {
  const atom = 'ATOM      1  CA  GLY A   1       1.000   2.000   3.000  1.00 20.00           C\n';
  expect(read(`MODEL        1\n${atom}ENDMDL\nMODEL        2\n${atom}ENDMDL\n`)).toMatchObject({
    atoms: { count: 1 },
    notes: [expect.stringContaining('2 models')],
  });
  const copied = read(`MTRIX1   2 -1.000000  0.000000  0.000000       10.00000
MTRIX2   2  0.000000 -1.000000  0.000000        0.00000
MTRIX3   2  0.000000  0.000000  1.000000        0.00000\n${atom}`);
  expect([...copied.atoms.xyz]).toEqual([1, 2, 3, 9, -2, 3]);
  expect(copied.residues.map(({ chain }) => chain)).toEqual(['A', 'B']);
});

test('files that were joined end to end keep all their atoms, even under one name', () => {
  const molecule = PDB.split('\n')
    .filter((line) => line.startsWith('ATOM'))
    .join('\n');
  const { atoms, residues } = read(`${molecule}\nTER\nEND\n`.repeat(2));
  expect([atoms.count, residues.length]).toEqual([12, 6]);
});

test("a PDB file's header is kept, but for what described the coordinates", () => {
  const kept = [
    'COMPND    MOL_ID: 1;',
    'REMARK 465   GLY A     3',
    'SEQRES   1 A    3  CYS SER GLY',
    'FORMUL   2   ZN    ZN 2+',
  ];
  const model = read([...kept, 'REMARK   3   PROGRAM     : OTHER', 'REMARK 500 CLOSE CONTACTS', PDB].join('\n'));
  const lines = writePdb(model, ['REFINEMENT.'])
    .split('\n')
    .map((line) => line.trimEnd());
  expect(lines.slice(0, 5)).toEqual([kept[0], 'REMARK   3 REFINEMENT.', ...kept.slice(1)]);
  expect(parseCif(writeMmcif(model), 'x')[0].table('entity_poly_seq').column('mon_id')).toEqual(['CYS', 'SER', 'GLY']);
});

test('names and numbers beyond the PDB columns survive in mmCIF, and stay distinct in PDB', () => {
  const model = joinModels([globule(1, 2), globule(2, 1)]);
  Object.assign(model.residues[0], { chain: 'long', name: 'A1ABC', number: 12345 });
  expect(read(writeMmcif(model)).residues).toEqual(model.residues);
  const { residues, atoms } = read(writePdb(model));
  expect(residues.map(({ chain, number }) => `${chain}${number}`)).toEqual(['C12345', 'A2', 'B1']);
  expect(atoms.xyz).toEqual(model.atoms.xyz);
});

test.each([
  [PDB.replace('  -2.500', '  -2,500'), /model, line 7: y .* '-2,500'/],
  [PDB.slice(0, PDB.indexOf('  7.000  1.00') + 4), /line 13: z .* cut short/],
  ['', /no atoms/],
  [writeMmcif(read(PDB)).replace(' -2.5 ', ' -2,5 '), /atom 2 \(A\/CYS 1\/SG\): .* not a number/],
  ['data_x\nloop_\n_atom_site.id\n_atom_site.Cartn_x\n1 2 3', /line 2: Wrong number of values in loop _atom_site/],
  ['data_x\n_refln.index_h 1', /is it the data file/],
  ["data_x\n_a.b 'open\n", /line 2: unterminated/],
])('a faulty file is refused with its place (%#)', (text, message) => expect(() => read(text)).toThrow(message));

test('any text survives as a CIF value', () => {
  const text = fc.string({ unit: fc.constantFrom(...'ab_ \'"#;?.$', 'loop_', 'data_'), minLength: 1 });
  fc.assert(
    fc.property(text, (value) => parseCif(`data_x _a.b ${cifText(value)} _a.c 1`, 'x')[0].value('a', 'b') === value),
    propertySettings(10),
  );
});

describeWithData('deposited models', () => {
  test("an mmCIF's categories are kept, but for those that described the coordinates", () => {
    const bytes = publicFile('mr_mdm2/model.cif.gz');
    const written = writeMmcif(readModel(bytes, 'model'), '_refine.ls_R_factor_R_free 0.2\n', { name: 'isobit' });
    const [[before], [after]] = [parseCif(bytes, 'x'), parseCif(written, 'x')];
    const lost = [...before.tables.keys()].filter((category) => !after.tables.has(category));
    expect(lost).toEqual(['refine_hist', 'refine_ls_restr', 'refine_ls_shell']);
    for (const category of ['entity', 'entity_poly', 'entity_poly_seq', 'pdbx_poly_seq_scheme', 'struct_conf'])
      expect(after.table(category).columns).toEqual(before.table(category).columns);
    for (const tag of ['label_asym_id', 'label_entity_id', 'label_seq_id'])
      expect(after.table('atom_site').column(tag)).toEqual(before.table('atom_site').column(tag));
    expect(after.table('software').column('name')).toEqual([...before.table('software').column('name'), 'isobit']);
  });

  test.each([
    ['5orl/model.pdb.gz', 2388, 15],
    ['soak_baz2b/model.pdb.gz', 1070, 0],
    ['hewl/model.pdb.gz', 2306, 4],
    ['mr_mdm2/model.cif.gz', 932, 0],
  ])('%s is the same through either format', (path, atoms, links) => {
    const model = readModel(publicFile(path), 'model');
    expect([model.atoms.count, model.links.length]).toEqual([atoms, links]);
    for (const write of [writePdb, writeMmcif]) {
      const again = read(write(model));
      expect([again.atoms, again.residues, again.tls]).toEqual([model.atoms, model.residues, model.tls]);
      expect([again.links.length, again.cisPeptides.length]).toEqual([links, model.cisPeptides.length]);
    }
  });
});

test('a written mmCIF has the parents and the mandatory items that the PDBx dictionary asks for', () => {
  const records = peptide('AaC');
  const ends = [records[0], records.at(-1)];
  const model = modelOf(records, { links: [linkOf(...ends)], cisPeptides: [{ ends: [records[0], records[5]] }] });
  const [block] = parseCif(writeMmcif(model), 'x');
  for (const [child, parent] of [
    ['atom_site.type_symbol', 'atom_type.symbol'],
    ['atom_site.label_comp_id', 'chem_comp.id'],
    ['atom_site.label_asym_id', 'struct_asym.id'],
    ['struct_conn.conn_type_id', 'struct_conn_type.id'],
  ]) {
    const [used, defined] = [child, parent].map((tag) => block.table(tag.split('.')[0]).column(tag.split('.')[1]));
    expect(new Set(used)).toEqual(new Set(defined));
  }
  expect(block.table('struct_mon_prot_cis').has('label_alt_id')).toBe(true);
});
