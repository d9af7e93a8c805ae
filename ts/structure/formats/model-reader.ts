// Reads a PDB or mmCIF model with gemmi. Chains and residues go by the author's names.
import { InputError } from '../../base/errors.js';
import { callGemmi } from '../../crystal/gemmi.js';
import { isMtz } from '../../crystal/mtz.js';
import { basisOfCell, isUnitCell, type UnitCell } from '../../crystal/unit-cell.js';
import { decodeText, isCif } from '../../io/cif.js';
import { range } from '../../numeric/linalg.js';
import { IDENTITY, apply, multiply, norm, transpose } from '../../numeric/vec3.js';
import { elementSymbol, guessElement, isMetal } from '../elements.js';
import { radiationsNamedIn } from '../form-factors.js';
import { checkCell } from '../grid.js';
import {
  assemble,
  findAtoms,
  joinModels,
  residueLabel,
  transformModel,
  type AtomAddress,
  type AtomRecord,
  type CisPeptide,
  type Link,
  type Model,
  type ResidueId,
  type TlsGroup,
  type Transform,
} from '../model.js';
import { checkedPdb, withPlainSelections } from './pdb-check.js';

/** What wasm/gemmi/model_reader.hpp says of a file. The atoms are those of one of its models. */
interface Parsed {
  chains: { chain: string; residues: ParsedResidue[] }[];
  models: number;
  hasReflections: boolean;
  cell: number[];
  spaceGroup: string;
  /** From the file's Cartesian frame to fractional coordinates, if that is not the usual one. */
  fractional: Transform | null;
  /** Non-crystallographic operators whose copies the file does not list. */
  copies: Transform[];
  links: { kind: string; ends: [AtomAddress, AtomAddress]; distance: number | null; id: string }[];
  cisPeptides: { ends: [AtomAddress, AtomAddress]; omega: number | null }[];
  tls: TlsGroup[];
  method: string;
}

interface ParsedResidue extends Omit<ResidueId, 'chain'> {
  hetero: boolean;
  /** Each as `name|conformation|element`, with a space for no conformation. */
  atoms: string[];
}

/** An atom's numbers in the attachment: x, y, z, the occupancy, B, the charge and the six elements of U. */
const ATOM_NUMBERS = 12;
const TENSOR_AT = 6;

function parse(
  text: string,
  format: 'pdb' | 'mmcif',
  name: string,
  which: number,
): { parsed: Parsed; numbers: Float64Array } {
  try {
    const { reply, attachment } = callGemmi<Parsed>('readModel', text, Number(format === 'mmcif'), which);
    return { parsed: reply, numbers: new Float64Array(attachment.buffer) };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const placed = /^(?:text:|Problem in line )(\d+)[\d:()]*:? *(.*)/s.exec(error.message);
    throw new InputError(placed ? `${name}, line ${placed[1]}: ${placed[2]}` : `${name}: ${error.message}`);
  }
}

/** gemmi holds all but the position in float32, and this gives back the decimals of the file. */
const rounded = (value: number, parts: number): number => Math.round(value * parts) / parts + 0;

function recordOf(
  residue: Omit<ParsedResidue, 'atoms'>,
  chain: string,
  names: string,
  numbers: Float64Array,
  index: number,
  file: string,
): AtomRecord {
  const { number, insertion, name, hetero } = residue;
  const bar = names.lastIndexOf('|');
  const atom = names.slice(0, bar - 2);
  const symbol = names.slice(bar + 1);
  // gemmi gives X for whatever it does not know, but only the PDB's unknown atoms are meant so.
  const isKnown = symbol !== 'X' || /^UN[XKL]$/.test(name);
  const element = isKnown ? elementSymbol(symbol) : guessElement(atom, name);

  const at = ATOM_NUMBERS * index;
  let isFinite = true;
  let hasTensor = false;
  for (let k = 0; k < ATOM_NUMBERS; k++) {
    isFinite &&= Number.isFinite(numbers[at + k]);
    hasTensor ||= k >= TENSOR_AT && numbers[at + k] !== 0;
  }
  if (!isFinite || !element) {
    const label = `${residueLabel({ chain, number, insertion, name })}/${atom}`;
    const cause = isFinite ? 'its element is unknown' : 'its position, occupancy, B or U is missing or not a number';
    throw new InputError(`${file}: atom ${index + 1} (${label}): ${cause}`);
  }
  return {
    chain,
    number,
    insertion,
    name,
    hetero,
    atom,
    altloc: names[bar - 1].trim(),
    element,
    charge: numbers[at + 5],
    xyz: [numbers[at], numbers[at + 1], numbers[at + 2]],
    occupancy: rounded(numbers[at + 3], 1e6),
    b: rounded(numbers[at + 4], 1e3),
    u: hasTensor
      ? Array.from(numbers.subarray(at + TENSOR_AT, at + ATOM_NUMBERS), (value) => rounded(value, 1e5))
      : undefined,
  };
}

function recordsOf({ chains }: Parsed, numbers: Float64Array, file: string): AtomRecord[] {
  const records: AtomRecord[] = [];
  for (const { chain, residues } of chains)
    for (const residue of residues)
      for (const names of residue.atoms) records.push(recordOf(residue, chain, names, numbers, records.length, file));
  return records;
}

/** Hydrogen bonds are left out, and so are Refmac's records for gaps and cis peptides, which name no atoms. */
function linksOf(parsed: Parsed, model: Model): Link[] {
  const isMetalAtom = (end: AtomAddress): boolean => findAtoms(model, end).some((i) => isMetal(model.atoms.element[i]));
  return parsed.links.flatMap(({ kind, ends, distance, id }): Link[] => {
    if (kind !== 'covalent' && kind !== 'disulfide' && kind !== 'metal') return [];
    if (!ends[0].atom || !ends[1].atom) return [];
    return [
      { kind: ends.some(isMetalAtom) ? 'metal' : kind, ends, distance: distance || undefined, id: id || undefined },
    ];
  });
}

function cisPeptidesOf({ cisPeptides }: Parsed): CisPeptide[] {
  const residueOf = ({ chain, number, insertion, name }: AtomAddress): ResidueId => ({
    chain,
    number,
    insertion,
    name,
  });
  return cisPeptides.map(({ ends, omega }) => ({
    ends: [residueOf(ends[0]), residueOf(ends[1])],
    omega: omega || undefined,
  }));
}

const differs = ({ rotation, translation }: Transform): boolean =>
  rotation.some((value, i) => Math.abs(value - IDENTITY[i]) > 2e-3) || norm(translation) > 0.01;

function withCopies(model: Model, operators: Transform[]): Model {
  const copies = operators.filter(differs);
  if (!copies.length) return model;
  const note = `${model.name}: ${copies.length} more copies were made from its non-crystallographic operators`;
  return {
    ...joinModels([model, ...copies.map((copy) => transformModel(model, copy))]),
    notes: [...model.notes, note],
  };
}

function inUsualFrame(model: Model, cell: UnitCell, fractional: Transform): Model {
  const toCartesian = transpose(basisOfCell(cell));
  const rotation = multiply(toCartesian, fractional.rotation);
  const change = { rotation, translation: apply(toCartesian, fractional.translation) };
  const rigid = !differs({ rotation: multiply(rotation, transpose(rotation)), translation: [0, 0, 0] });
  // A matrix that is not a rotation of the cell's own is left over from another cell.
  if (!rigid || !differs(change)) return model;
  const note = `${model.name}: its own SCALE matrix was applied, to put a along x and b in the xy plane`;
  return { ...transformModel(model, change), notes: [...model.notes, note] };
}

const isComplete = ({ origin, t, l, s }: TlsGroup): boolean => [...origin, ...t, ...l, ...s].every(Number.isFinite);

/** One of a file's models, and how many it has. */
function readOneModel(bytes: Uint8Array, name: string, which: number): { model: Model; count: number } {
  if (isMtz(bytes)) throw new InputError(`${name}: this is an MTZ file of reflections, where a model is expected`);
  // A zero byte would end the text for gemmi.
  const given = decodeText(bytes).replaceAll('\0', ' ');
  const format = isCif(given) ? 'mmcif' : 'pdb';
  const text = format === 'pdb' ? checkedPdb(given, name) : given;
  const { parsed, numbers } = parse(format === 'pdb' ? withPlainSelections(text) : text, format, name, which);
  const records = recordsOf(parsed, numbers, name);
  if (!records.length) {
    const hint = parsed.hasReflections
      ? 'It holds reflections: is it the data file?'
      : 'A model is a PDB or mmCIF file.';
    throw new InputError(`${name}: no atoms. ${hint}`);
  }
  // A cube of 1 Å is the PDB's way to say that there is no crystal.
  const cell = isUnitCell(parsed.cell) && parsed.cell[0] !== 1 ? parsed.cell : undefined;
  if (cell) checkCell(name, cell);
  const spaceGroup = (cell && parsed.spaceGroup) || undefined;
  const model: Model = {
    name,
    cell,
    spaceGroup,
    ...assemble(records),
    links: [],
    cisPeptides: cisPeptidesOf(parsed),
    tls: parsed.tls.filter(isComplete),
    source: { format, text, cell, spaceGroup, radiations: radiationsNamedIn(parsed.method) },
    notes: [],
  };
  const whole = withCopies({ ...model, links: linksOf(parsed, model) }, parsed.copies);
  return {
    model: cell && parsed.fractional ? inUsualFrame(whole, cell, parsed.fractional) : whole,
    count: parsed.models,
  };
}

/** From the inflated bytes of a PDB or mmCIF file. `name` is for messages. */
export function readModel(bytes: Uint8Array, name: string): Model {
  const { model, count } = readOneModel(bytes, name, 0);
  return count > 1
    ? { ...model, notes: [`${name} holds ${count} models; only the first is used`, ...model.notes] }
    : model;
}

/** The first models of a file, up to `most`. */
export function readModels(bytes: Uint8Array, name: string, most: number): Model[] {
  const { model, count } = readOneModel(bytes, name, 0);
  return range(Math.min(count, most)).map((which) => (which ? readOneModel(bytes, name, which).model : model));
}
