// Checks a PDB file's text before gemmi reads it, as gemmi takes a mistyped number for zero or for its first digits.
import { InputError } from '../../base/errors.js';
import { elementSymbol, guessElement } from '../elements.js';

/** Columns count from 1 and include both ends, as in the specification. `blank` stands for an empty field. */
interface NumberField {
  what: string;
  from: number;
  to: number;
  blank?: string;
}

const fieldsOf = (what: string, from: number, width: number, count: number): NumberField[] =>
  Array.from({ length: count }, (_, i) => ({ what, from: from + i * width, to: from + (i + 1) * width - 1 }));

const ATOM_FIELDS: NumberField[] = [
  { what: 'x', from: 31, to: 38 },
  { what: 'y', from: 39, to: 46 },
  { what: 'z', from: 47, to: 54 },
  { what: 'the occupancy', from: 55, to: 60, blank: '  1.00' },
  { what: 'the B factor', from: 61, to: 66, blank: ' 20.00' },
];
const TENSOR_FIELDS = fieldsOf('U', 29, 7, 6);
const CELL_FIELDS = [...fieldsOf('the cell', 7, 9, 3), ...fieldsOf('the cell', 34, 7, 3)];
const MATRIX_FIELDS = fieldsOf('the matrix', 11, 10, 3);

const NUMBER = /^ *[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)? *$/i;
/** Decimal, or hybrid-36 beyond 9999. */
const RESIDUE_NUMBER = /^( *-?\d+ *|[A-Z][A-Z\d]{3})$/;
/** Nearly every line is an uncharged light atom in the standard columns, which one expression can check. */
const PLAIN_ATOM =
  /^.{22}(?=[ \d]{3}\d) *\d+(?<=^.{26}).{4}(?:(?=.{4}\.) *-?\d+\.\d{3}){3}(?:(?=.{3}\.) *\d+\.\d\d){2}.{10} [HCNOPS] {0,2}$/;
/** gemmi stops at any other range of a TLS group, though it means to skip it. */
const TLS_RANGE = /RESIDUE RANGE :.{5} *-?\d+[A-Z]? +.{0,5} +-?\d+[A-Z]? *$/;

function withNumbersChecked(line: string, fields: readonly NumberField[]): string {
  let checked = line;
  for (const { what, from, to, blank } of fields) {
    const text = checked.slice(from - 1, to);
    // Numbers stand at the right of their columns, so a line that ends within one has lost digits.
    if (checked.length >= to && NUMBER.test(text)) continue;
    if (blank && !text.trim()) {
      checked = checked.slice(0, from - 1).padEnd(from - 1) + blank + checked.slice(to);
      continue;
    }
    const fault = text.trim() && checked.length >= to ? `'${text.trim()}', not a number` : 'missing or cut short';
    throw new InputError(`${what} (columns ${from}-${to}) is ${fault}`);
  }
  return checked;
}

/** With its element and charge in their columns. Old files have a line number there, and others nothing. */
function checkedAtom(given: string): string {
  if (PLAIN_ATOM.test(given)) return given.slice(0, 78);
  const line = withNumbersChecked(given, ATOM_FIELDS).padEnd(80);
  if (!RESIDUE_NUMBER.test(line.slice(22, 26)))
    throw new InputError(`the residue number (columns 23-26) is '${line.slice(22, 26).trim()}', not a number`);
  const name = line.slice(12, 16);
  const element = elementSymbol(line.slice(76, 78).trim()) ?? guessElement(name, line.slice(17, 20).trim());
  if (!element) throw new InputError(`the element of atom '${name.trim()}' is unknown: give it in columns 77-78`);
  const charge = /^(\d[+-]|[+-]\d)$/.test(line.slice(78, 80)) ? line.slice(78, 80) : '';
  return line.slice(0, 76) + element.padStart(2) + charge;
}

function checkedLine(line: string, before: string): string {
  if (/^(ATOM |HETATM)/.test(line)) return checkedAtom(line);
  if (line.startsWith('ANISOU')) {
    if (line.slice(12, 16).trim() !== before.slice(12, 16).trim())
      throw new InputError('this ANISOU record does not follow its atom');
    return withNumbersChecked(line, TENSOR_FIELDS);
  }
  if (line.startsWith('CRYST1')) return withNumbersChecked(line, CELL_FIELDS).padEnd(80);
  if (/^(SCALE|MTRIX)[123]/.test(line)) return withNumbersChecked(line, MATRIX_FIELDS).padEnd(80);
  if (/^ *(ATOM|HETATM)\s+\d+\s/i.test(line))
    throw new InputError('an atom must start with ATOM or HETATM in capitals, and keep to the columns, with no tabs');
  // Files that were joined end to end have atoms after an END, where gemmi would stop.
  if (line.trim() === 'END') return '';
  if (line.startsWith('REMARK   3    RESIDUE RANGE :') && !TLS_RANGE.test(line)) return '';
  return line;
}

/** The text for gemmi, with the same lines. `name` is for messages. */
export function checkedPdb(text: string, name: string): string {
  let before = '';
  const lines = text.split('\n').map((line, at) => {
    try {
      const checked = checkedLine(line, before);
      if (line.trim()) before = line;
      return checked;
    } catch (error) {
      throw error instanceof InputError ? new InputError(`${name}, line ${at + 1}: ${error.message}`) : error;
    }
  });
  return `${lines.join('\n')}\n`;
}

/**
 * With the selections of TLS groups as gemmi reads them whole. It ends a continued line at its first colon, and takes
 * the selections of anomalous scatterers for those of the last group.
 */
export const withPlainSelections = (text: string): string =>
  text
    .replace(/^(REMARK {3}3 +ANOMALOUS SCATTERER GROUP *:.*\n).*SELECTION:.*/gm, '$1')
    .replace(
      /^(REMARK {3}3 {4}SELECTION:.*\n)((?:REMARK {3}3 {8,}\S.*\n)+)/gm,
      (_, first: string, rest: string) =>
        first + rest.replace(/^(REMARK {3}3 +):/gm, '$1 ').replaceAll(':', ' through '),
    );
