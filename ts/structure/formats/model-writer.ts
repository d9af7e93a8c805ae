// Writes a model as PDB or mmCIF with gemmi, within whatever still holds of the file that it was read from.
import { callGemmi } from '../../crystal/gemmi.js';
import { cifText } from '../../io/cif.js';
import { freeChainName, isAnisotropic, type Link, type Model, type ResidueId } from '../model.js';
import { fixed } from './fixed.js';
import { tlsCategories, tlsRemarks } from './tls-records.js';

/** The request of wasm/gemmi/model_writer.hpp. A list starts with its length. */
type Field = string | number;

/** As `Connection::Type` and `Asu` in gemmi. */
const LINK_TYPES = { covalent: 0, disulfide: 1, metal: 3 };
const IMAGES = { same: 0, different: 1, any: 2 };
const LINK_NAMES = { covalent: 'covale', disulfide: 'disulf', metal: 'metalc' };

const NO_CRYSTAL = [1, 1, 1, 90, 90, 90];
/** The six fields of an atom without a tensor. */
const ISOTROPIC = [0, 0, 0, 0, 0, 0].join('\0');

/** The starts of the categories that describe coordinates, and so end with any move of the atoms. */
const OF_COORDINATES = [
  '_refine',
  '_pdbx_refine',
  '_pdbx_validate_',
  '_ccp4_refine',
  '_pdbx_xplor_file',
  '_pdbx_reflns_twin',
];
/** The same for those that describe one crystal's measurements. */
const OF_CRYSTAL = ['_reflns', '_diffrn', '_exptl_crystal', '_pdbx_diffrn', '_pdbx_serial_crystallography'];
/** REMARKs of those two kinds, by number. */
const REMARKS_OF_COORDINATES = [2, 3, 500, 525, 620];
const REMARKS_OF_CRYSTAL = [200, 230, 240, 280, 290];

/** The header's records in their order. gemmi knows only some, so a PDB file's own lines are kept. */
// prettier-ignore
const HEADER_RECORDS = [
  'HEADER', 'OBSLTE', 'TITLE', 'SPLIT', 'CAVEAT', 'COMPND', 'SOURCE', 'KEYWDS', 'EXPDTA', 'MDLTYP', 'AUTHOR', 'REVDAT',
  'SPRSDE', 'JRNL', 'REMARK', 'DBREF', 'SEQADV', 'SEQRES', 'MODRES', 'HET', 'HETNAM', 'HETSYN', 'FORMUL', 'HELIX', 'SHEET',
];

/** An atom's number, rounded to one part in `precision`, in units of 1/10,000. */
const inParts = (value: number, precision: number): number => Math.round(value * precision) * (1e4 / precision);

const residueFields = ({ chain, number, insertion, name }: ResidueId): Field[] => [chain, number, insertion, name];

function imagesOf({ ends }: Link): number {
  if (!ends[0].image || !ends[1].image) return IMAGES.any;
  return ends[0].image === ends[1].image ? IMAGES.same : IMAGES.different;
}

function modelFields(model: Model): Field[] {
  const { atoms, residues, links, cisPeptides, source } = model;
  const fields: Field[] = [Number(source?.format === 'mmcif'), source?.text ?? '', residues.length];
  for (const residue of residues) {
    fields.push(...residueFields(residue), residue.hetero ? 'H' : 'A', residue.end - residue.first);
    for (let i = residue.first; i < residue.end; i++) {
      fields.push(atoms.name[i], atoms.altloc[i], atoms.element[i], atoms.charge[i]);
      for (let axis = 0; axis < 3; axis++) fields.push(inParts(atoms.xyz[3 * i + axis], 1e3));
      fields.push(inParts(atoms.occupancy[i], 1e3), inParts(atoms.b[i], 1e2));
      if (isAnisotropic(atoms, i)) for (let e = 0; e < 6; e++) fields.push(inParts(atoms.u![6 * i + e], 1e4));
      else fields.push(ISOTROPIC);
    }
  }
  fields.push(links.length);
  links.forEach((link, n) => {
    fields.push(`${LINK_NAMES[link.kind]}${n + 1}`, LINK_TYPES[link.kind], imagesOf(link), link.id ?? '');
    for (const end of link.ends) fields.push(...residueFields(end), end.atom, end.altloc);
  });
  fields.push(cisPeptides.length);
  for (const { ends, omega } of cisPeptides)
    fields.push(...ends.flatMap(residueFields), omega === undefined ? '?' : fixed(omega, 2));
  fields.push(...(model.cell ?? NO_CRYSTAL).map((value) => fixed(value, 4)), model.spaceGroup ?? 'P 1');
  return fields;
}

function write(format: 'pdb' | 'mmcif', fields: Field[]): string {
  const { attachment } = callGemmi('writeModel', `${fields.join('\0')}\0`, Number(format === 'mmcif'));
  return new TextDecoder().decode(attachment);
}

/** Whether the model has another cell or group than its file had. */
function isInAnotherCrystal({ cell, spaceGroup, source }: Model): boolean {
  const before = source?.cell;
  if (!cell || !before) return false;
  return spaceGroup !== source.spaceGroup || cell.some((value, i) => Math.abs(value / before[i] - 1) > 1e-3);
}

/** The PDB format has two columns for a chain's name. */
function withShortChainNames(model: Model): { model: Model; remarks: string[] } {
  const taken = new Set(model.residues.map(({ chain }) => chain));
  const short = new Map<string, string>();
  for (const chain of [...taken].filter(({ length }) => length > 2)) {
    short.set(chain, freeChainName(taken));
    taken.add(short.get(chain)!);
  }
  if (!short.size) return { model, remarks: [] };
  const renamed = <T extends ResidueId>(item: T): T => ({ ...item, chain: short.get(item.chain) ?? item.chain });
  return {
    model: {
      ...model,
      residues: model.residues.map(renamed),
      links: model.links.map((link) => ({ ...link, ends: [renamed(link.ends[0]), renamed(link.ends[1])] })),
      cisPeptides: model.cisPeptides.map((cis) => ({ ...cis, ends: [renamed(cis.ends[0]), renamed(cis.ends[1])] })),
    },
    remarks: [...short].map(([long, name]) => `${name} STANDS FOR ${long}`),
  };
}

const recordOf = (line: string): string =>
  line
    .slice(0, 6)
    .trimEnd()
    .replace(/^DBREF./, 'DBREF');
const remarkNumber = (line: string): number => (line.startsWith('REMARK') ? Number(line.slice(6, 10)) || 0 : -1);
/** Nearly all lines are atoms, which are set aside first. */
const isAtom = (line: string): boolean =>
  line.startsWith('ATOM') || line.startsWith('HETATM') || line.startsWith('ANISOU');
const isHeader = (line: string): boolean => !isAtom(line) && HEADER_RECORDS.includes(recordOf(line));
const inHeaderOrder = (a: string, b: string): number =>
  HEADER_RECORDS.indexOf(recordOf(a)) - HEADER_RECORDS.indexOf(recordOf(b)) || remarkNumber(a) - remarkNumber(b);

/** `remarks` become REMARK 3 records, in place of the remarks that described the source's coordinates. */
export function writePdb(given: Model, remarks: readonly string[] = []): string {
  const { model, remarks: renamings } = withShortChainNames(given);
  const written = write('pdb', modelFields(model)).trimEnd().split('\n');
  const sourceLines =
    model.source?.format === 'pdb' ? model.source.text.split('\n').filter((line) => !isAtom(line)) : undefined;
  const outdated = [
    ...(remarks.length ? REMARKS_OF_COORDINATES : []),
    ...(isInAnotherCrystal(model) ? REMARKS_OF_CRYSTAL : []),
  ];
  const kept = (sourceLines ?? written).filter((line) => isHeader(line) && !outdated.includes(remarkNumber(line)));
  const tls = remarks.length || !sourceLines ? tlsRemarks(model) : [];
  // Readers look for TLS groups only after this line.
  const opening = tls.length && !remarks.length ? [' DATA USED IN REFINEMENT.'] : [];
  const own = [...remarks, ...opening, ...tls, ...renamings].map((text) =>
    `REMARK   3 ${text.replace(/[^ -~]/g, '?')}`.slice(0, 80),
  );
  const body = written.filter((line) => !isHeader(line));
  const sitesAt = body.findIndex((line) => !/^(SSBOND|LINK|CISPEP)/.test(line));
  body.splice(sitesAt, 0, ...(sourceLines ?? []).filter((line) => recordOf(line) === 'SITE'));
  return [...[...kept, ...own].sort(inHeaderOrder), ...body].map((line) => `${line.padEnd(80)}\n`).join('');
}

/**
 * `categories` is further CIF text, such as `_refine`, in place of the categories that described the source's
 * coordinates. `software` is a row to add to `_software`.
 */
export function writeMmcif(model: Model, categories = '', software: Record<string, string> = {}): string {
  const refinement = /^_refine\.pdbx_refine_id +(.*\S)/m.exec(categories || (model.source?.text ?? ''))?.[1] ?? '1';
  const added = categories + tlsCategories(model, refinement);
  const dropped = [
    '_pdbx_refine_tls',
    ...new Set(added.match(/^_\w+\./gm)),
    ...(categories ? OF_COORDINATES : []),
    ...(isInAnotherCrystal(model) ? OF_CRYSTAL : []),
  ];
  const program = Object.entries(software).flatMap(([tag, value]) => [tag, cifText(value)]);
  const text = write('mmcif', [...modelFields(model), dropped.length, ...dropped, program.length / 2, ...program]);
  return text.replace(/^loop_\n_atom_site\./m, (start) => added + start);
}

/** The identifier that a written mmCIF's categories refer to. */
export function entryOf({ source }: Model): string {
  const pattern = source?.format === 'mmcif' ? /^_entry\.id\s+['"]?([\w.-]+)/m : /^HEADER.{56}(\w{1,4})/m;
  return pattern.exec(source?.text ?? '')?.[1] ?? 'model';
}
