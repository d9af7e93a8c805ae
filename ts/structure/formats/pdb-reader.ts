// The PDB format, version 3.3, with the usual extensions: two-letter chains, hybrid-36 numbers and Refmac's LINKR.
import { InputError } from '../../runtime/errors.js';
import { matrixOf } from '../../runtime/vec3.js';
import { elementSymbol, guessElement } from '../elements.js';
import type { AtomAddress, AtomRecord, Model, ResidueId, Transform } from '../model.js';
import { finishModel, type ModelParts } from './model-parts.js';

/** One record. Columns count from 1 and include both ends, as in the specification. */
class Line {
  constructor(
    readonly text: string,
    private readonly file: string,
    private readonly at: number,
  ) {}

  fail(cause: string): never {
    throw new InputError(`${this.file}, line ${this.at + 1}: ${cause}`);
  }

  field(from: number, to: number): string {
    return this.text.slice(from - 1, to).trim();
  }

  number(from: number, to: number, what: string, blank?: number): number {
    const text = this.field(from, to);
    if (!text && blank !== undefined) return blank;
    // Numbers stand at the right of their columns, so a line that ends within one has lost digits.
    if (!text || this.text.length < to) this.fail(`${what} (columns ${from}-${to}) is missing or cut short`);
    const value = Number(text);
    return Number.isFinite(value) ? value : this.fail(`${what} (columns ${from}-${to}) is '${text}', not a number`);
  }

  optional(from: number, to: number): number | undefined {
    return Number(this.field(from, to)) || undefined;
  }

  /** `name` is the first column of the residue's name, and `number` the first of its number. */
  residue(name: number, number: number): ResidueId {
    const digits = this.field(number, number + 3);
    const hybrid = /^[A-Z][A-Z\d]{3}$/.test(digits) ? parseInt(digits, 36) - 10 * 36 * 36 * 36 + 10000 : undefined;
    return {
      name: this.field(name, name + 2),
      chain: this.field(name + 3, name + 4),
      number: hybrid ?? this.number(number, number + 3, 'the residue number'),
      insertion: this.field(number + 4, number + 4),
    };
  }

  image(from: number): string {
    return /^\d{4,6}$/.test(this.field(from, from + 5)) ? this.field(from, from + 5).replace(/(?=...$)/, '_') : '';
  }
}

function readAtom(line: Line): AtomRecord {
  const { name, chain, number, insertion } = line.residue(18, 23);
  const atom = line.field(13, 16);
  // Old files have a line number where the element and the charge now stand.
  const element = elementSymbol(line.field(77, 78)) ?? guessElement(line.text.slice(12, 16), name);
  const charge = /^(\d)([+-])$/.exec(line.field(79, 80));
  return {
    name,
    chain,
    number,
    insertion,
    atom,
    altloc: line.field(17, 17),
    hetero: line.text[0] === 'H',
    element: element ?? line.fail(`the element of atom '${atom}' is unknown: give it in columns 77-78`),
    charge: charge ? Number(charge[2] + charge[1]) : 0,
    xyz: [line.number(31, 38, 'x'), line.number(39, 46, 'y'), line.number(47, 54, 'z')],
    occupancy: line.number(55, 60, 'the occupancy', 1),
    b: line.number(61, 66, 'the B factor', 20),
    u: undefined,
  };
}

const transformOf = (rows: Line[]): Transform => {
  const shift = (i: number): number => rows[i].number(46, 55, 'the translation', 0);
  return {
    rotation: matrixOf((i) => rows[Math.floor(i / 3)].number(11 + 10 * (i % 3), 20 + 10 * (i % 3), 'the matrix')),
    translation: [shift(0), shift(1), shift(2)],
  };
};

export function readPdb(text: string, name: string): Model {
  const parts: ModelParts = { name, records: [], links: [], cisPeptides: [], copies: [], models: 0 };
  const { records } = parts;
  const rows = { SCALE: [] as Line[], MTRIX: [] as Line[] };
  text.split('\n').forEach((content, at) => {
    const line = new Line(content, name, at);
    // Serial numbers beyond 99999 are sometimes written into the record's name.
    const key = content.startsWith('ATOM ') ? 'ATOM' : content.slice(0, 6).trimEnd();
    if (key === 'MODEL') parts.models++;
    else if (key === 'ATOM' || key === 'HETATM') {
      if (parts.models < 2) records.push(readAtom(line));
    } else if (key === 'ANISOU') {
      if (parts.models > 1) return;
      const atom = records[records.length - 1];
      if (atom?.atom !== line.field(13, 16)) line.fail('this ANISOU record does not follow its atom');
      atom.u = [29, 36, 43, 50, 57, 64].map((from) => line.number(from, from + 6, 'U') / 1e4);
    } else if (key === 'CRYST1') {
      parts.cell = [7, 16, 25, 34, 41, 48].map((from, i) => line.number(from, from + (i < 3 ? 8 : 6), 'the cell'));
      parts.spaceGroup = line.field(56, 66) || undefined;
    } else if (/^(SCALE|MTRIX)[123]$/.test(key)) rows[key[0] === 'S' ? 'SCALE' : 'MTRIX'].push(line);
    else if (key === 'SSBOND') {
      const end = (from: number, image: number): AtomAddress => ({
        ...line.residue(from, from + 6),
        atom: 'SG',
        altloc: '',
        image: line.image(image),
      });
      parts.links.push({ kind: 'disulfide', ends: [end(12, 60), end(26, 67)], distance: line.optional(74, 78) });
    } else if (key === 'LINK' || key === 'LINKR') {
      const end = (from: number, image: number): AtomAddress => ({
        ...line.residue(from + 5, from + 10),
        atom: line.field(from, from + 3),
        altloc: line.field(from + 4, from + 4),
        image: line.image(image),
      });
      const last = line.field(73, 80);
      const id = /[a-z]/i.test(last) ? last : undefined;
      // Refmac's records for gaps and cis peptides name no atoms.
      if (line.field(13, 16) && line.field(43, 46))
        parts.links.push({ kind: 'covalent', ends: [end(13, 60), end(43, 67)], distance: line.optional(74, 78), id });
    } else if (key === 'CISPEP')
      parts.cisPeptides.push({ ends: [line.residue(12, 18), line.residue(26, 32)], omega: line.optional(54, 59) });
  });
  if (rows.SCALE.length === 3) parts.fractional = transformOf(rows.SCALE);
  for (let i = 0; i + 3 <= rows.MTRIX.length; i += 3)
    if (rows.MTRIX[i].field(60, 60) !== '1') parts.copies.push(transformOf(rows.MTRIX.slice(i, i + 3)));
  return finishModel(parts);
}
