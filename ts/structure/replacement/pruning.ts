// Prunes a homologue to the sequence in the crystal (Schwarzenbacher and others, Acta Cryst. D60, 1229, 2004). Residues that
// the sequence lacks go, those that differ end at their γ atom, and atoms that are likely to have moved count less (Bunkóczi and Read, D67, 303, 2011).
import { InputError } from '../../base/errors.js';
import type { FileSystem } from '../../base/source.js';
import { readText } from '../../io/compression.js';
import { sum, clamp } from '../../numeric/linalg.js';
import { exp } from '../../numeric/math.js';
import { type AtomRecord, type Model, positionOf, atomRecords, type Residue, assemble } from '../model.js';
import type { SearchOptions } from '../options.js';
import { polymersOf, sequenceOf, align } from '../sequences.js';
import { Surroundings } from '../surroundings.js';

export interface Sequence {
  name: string;
  residues: string[];
}

// prettier-ignore
const AMINO_ACIDS: Record<string, string> = {
  A: 'ALA', R: 'ARG', N: 'ASN', D: 'ASP', C: 'CYS', Q: 'GLN', E: 'GLU', G: 'GLY', H: 'HIS', I: 'ILE', L: 'LEU', K: 'LYS',
  M: 'MET', F: 'PHE', P: 'PRO', S: 'SER', T: 'THR', W: 'TRP', Y: 'TYR', V: 'VAL',
};
/** The γ atom that continues the chain, where that is not CG. */
const GAMMA: Record<string, string> = {
  GLY: '',
  ALA: '',
  UNK: '',
  SER: 'OG',
  CYS: 'SG',
  THR: 'OG1',
  VAL: 'CG1',
  ILE: 'CG1',
};
/** Below this share of identical residues an alignment is chance. */
const LEAST_IDENTITY = 0.15;
/** An atom is buried with this many others within this many ångströms. */
const BURIAL = { atoms: 70, radius: 7 };
/** In Å²: the further B of an atom with no neighbours, of a stretch with no identical residue, and of a γ atom of another type. */
const DOUBT_IN_B = { exposed: 40, unlike: 30, gamma: 80 };
/** A residue's stretch reaches this many either way. */
const STRETCH = 3;

/** FASTA or PIR, or bare letters. Digits, spaces and gaps are skipped. */
export function parseSequences(text: string, file: string): Sequence[] {
  const sequences: Sequence[] = [];
  let isDescription = false;
  for (const [n, line] of text.split(/\r\n?|\n/).entries()) {
    const title = /^\s*>(.*)/.exec(line)?.[1];
    const isSkipped = isDescription || /^\s*([;#]|$)/.test(line);
    isDescription = /^[A-Z]\w;/.test(title ?? '');
    if (title !== undefined) sequences.push({ name: title.trim(), residues: [] });
    if (title !== undefined || isSkipped) continue;
    const letters = line.replace(/[\s\d*.-]/g, '').toUpperCase();
    if (/[^A-Z]/.test(letters))
      throw new InputError(`${file}, line ${n + 1}: a sequence has only the letters of amino acids`);
    if (!sequences.length) sequences.push({ name: '', residues: [] });
    for (const letter of letters) sequences.at(-1)!.residues.push(AMINO_ACIDS[letter] ?? 'UNK');
  }
  const filled = sequences.filter(({ residues }) => residues.length);
  if (!filled.length) throw new InputError(`${file}: holds no sequence`);
  return filled;
}

export const openSequences = async (files: FileSystem, { sequence }: SearchOptions): Promise<Sequence[] | undefined> =>
  sequence === undefined ? undefined : parseSequences(await readText(files, sequence), sequence);

/** The atoms of one conformation that a residue of another type shares, under that type's names. `unlike` is the share of its stretch that differs. */
function prunedResidue(own: readonly AtomRecord[], name: string, number: number, unlike: number): AtomRecord[] {
  const single = own.filter((record, n) => own.findIndex(({ atom }) => atom === record.atom) === n);
  const renamed = single.map((record) => ({
    ...record,
    name,
    number,
    insertion: '',
    altloc: '',
    occupancy: 1,
    hetero: false,
    b: record.b + DOUBT_IN_B.unlike * unlike,
  }));
  if (own[0].name === name) return renamed;
  const gamma = GAMMA[name] ?? 'CG';
  // A proline's ring holds its γ atom where no other residue's lies.
  const keepsGamma = gamma && name !== 'PRO' && own[0].name !== 'PRO';
  return renamed.flatMap((record) => {
    if (/^(N|CA|C|O)$/.test(record.atom) || (record.atom === 'CB' && name !== 'GLY')) return record;
    return keepsGamma && record.atom === (GAMMA[own[0].name] ?? 'CG')
      ? { ...record, atom: gamma, element: gamma[0], b: record.b + DOUBT_IN_B.gamma }
      : [];
  });
}

function withSurfaceBlurred(model: Model): Model {
  const { atoms } = model;
  const surroundings = Surroundings.alone(atoms, () => true);
  const exposure = (atom: number): number =>
    Math.max(0, 1 - surroundings.near(positionOf(atoms, atom), BURIAL.radius).length / BURIAL.atoms);
  return {
    ...model,
    atoms: { ...atoms, u: undefined, b: atoms.b.map((b, atom) => b + DOUBT_IN_B.exposed * exposure(atom)) },
  };
}

/** Each protein chain follows the sequence most like it. Nucleic acids stay as they are, and ligands go. */
export function pruned(model: Model, sequences: readonly Sequence[]): { model: Model; identity: number } {
  const records = atomRecords(model);
  const recordsOf = ({ first, end }: Residue): AtomRecord[] => records.slice(first, end);
  const kept: AtomRecord[] = [];
  let identical = 0;
  let aligned = 0;
  for (const polymer of polymersOf(model)) {
    const own = sequenceOf(polymer);
    if (!own.some((name) => Object.values(AMINO_ACIDS).includes(name))) {
      kept.push(...polymer.residues.flatMap(recordsOf));
      continue;
    }
    const { partners, identity, residues } = sequences
      .map((sequence) => ({ ...sequence, ...align(own, sequence.residues) }))
      .reduce((best, other) => (other.identity > best.identity ? other : best));
    if (identity < LEAST_IDENTITY) continue;
    const isIdentical = own.map((name, n) => Number(name === residues[partners[n]]));
    // Where the sequence has a shortcut, the residues at both its ends must lie elsewhere.
    const linesCut = (n: number, step: number): boolean =>
      partners[n + step] === -1 && partners[n] + step >= 0 && partners.includes(partners[n] + step);
    partners.forEach((partner, n) => {
      if (partner < 0 || linesCut(n, 1) || linesCut(n, -1)) return;
      const stretch = isIdentical.slice(Math.max(0, n - STRETCH), n + STRETCH + 1);
      kept.push(
        ...prunedResidue(
          recordsOf(polymer.residues[n]),
          residues[partner],
          partner + 1,
          1 - sum(stretch) / stretch.length,
        ),
      );
      aligned++;
      identical += isIdentical[n];
    });
  }
  if (!aligned)
    throw new InputError(`${model.name}: none of its protein chains is like a sequence that --sequence gives`);
  return {
    model: withSurfaceBlurred({ ...model, ...assemble(kept), links: [], cisPeptides: [] }),
    identity: identical / aligned,
  };
}

/** In ångströms. A distant homologue's further error is already in the B that pruning has given it. */
const ERROR_LIMITS = [0.6, 0.85];

/** In ångströms rms, for a pruned homologue with this share of identical residues (Chothia and Lesk, EMBO J. 5, 823, 1986). */
export const errorAtIdentity = (identity: number): number =>
  clamp(0.35 * exp(1.87 * (1 - identity)), ERROR_LIMITS[0], ERROR_LIMITS[1]);
