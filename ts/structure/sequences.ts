// The polymers of a model, and the alignment of their sequences.
import { callGemmi } from '../crystal/gemmi.js';
import { type Residue, type Atoms, isWater, type Model, samePosition } from './model.js';

export interface Polymer {
  chain: string;
  /** One for each position. */
  residues: Residue[];
}

/** Selenomethionine aligns, and is pruned, as methionine. */
const PARENTS: Record<string, string> = { MSE: 'MET' };

export const sequenceOf = ({ residues }: Polymer): string[] => residues.map(({ name }) => PARENTS[name] ?? name);

/** An amino acid or a nucleotide, which may be a modified one. */
function isInPolymer({ name }: Atoms, residue: Residue): boolean {
  const has = (atom: string): boolean => name.slice(residue.first, residue.end).includes(atom);
  if (!residue.hetero) return !isWater(residue) && (has('CA') || has('P') || has("C1'") || has('C1*'));
  return (has('N') && has('CA') && has('C')) || (has('P') && has("C1'") && has("O3'"));
}

export function polymersOf({ atoms, residues }: Model): Polymer[] {
  const chains = new Map<string, Residue[]>();
  for (const residue of residues) {
    if (!isInPolymer(atoms, residue)) continue;
    if (!chains.has(residue.chain)) chains.set(residue.chain, []);
    const before = chains.get(residue.chain)!;
    // A free amino acid or nucleotide is written as HETATM, and numbered far from its chain.
    const isFree = residue.hetero && before.length > 0 && Math.abs(residue.number - before.at(-1)!.number) > 20;
    if (!isFree && !(before.length && samePosition(before.at(-1)!, residue))) before.push(residue);
  }
  return [...chains].map(([chain, own]) => ({ chain, residues: own }));
}

export interface Alignment {
  /** For each residue of the first sequence, its partner in the second, or −1. */
  partners: number[];
  /** The identical residues, as a share of the shorter sequence. */
  identity: number;
}

/** Residues of the first sequence from `start` to `end − 1`, which are aligned with those `shift` further on in the second. */
interface Run {
  start: number;
  end: number;
  shift: number;
}

/** gemmi charges for gaps at the ends too, and so may tear a run this short off an end to save one. */
const TORN_RUN = 5;

/** Gives such runs back to their neighbours. */
function withFreeEnds(runs: readonly Run[], length: number): Run[] {
  const isTorn = ({ start, end }: Run): boolean => end - start <= TORN_RUN;
  const whole = runs.slice(
    runs.findIndex((run) => !isTorn(run)),
    runs.findLastIndex((run) => !isTorn(run)) + 1,
  );
  if (!whole.length) return [...runs];
  return whole.map((run, n) => ({ ...run, start: n ? run.start : 0, end: n < whole.length - 1 ? run.end : length }));
}

/** Of two lists of residue names, by gemmi with BLOSUM62. */
export function align(first: readonly string[], second: readonly string[]): Alignment {
  const partners = first.map((_, n) => n);
  if (first.join() === second.join()) return { partners, identity: 1 };
  const { reply: cigar } = callGemmi<string>('alignSequences', `${first.join(' ')}\n${second.join(' ')}`);
  const runs: Run[] = [];
  let inFirst = 0;
  let inSecond = 0;
  for (const [, count, step] of cigar.matchAll(/(\d+)([MID])/g)) {
    if (step === 'M') runs.push({ start: inFirst, end: inFirst + Number(count), shift: inSecond - inFirst });
    if (step !== 'D') inFirst += Number(count);
    if (step !== 'I') inSecond += Number(count);
  }
  partners.fill(-1);
  for (const { start, end, shift } of withFreeEnds(runs, first.length))
    for (let n = Math.max(start, -shift); n < Math.min(end, second.length - shift); n++) partners[n] = n + shift;
  const identical = first.filter((name, n) => name === second[partners[n]]).length;
  return { partners, identity: identical / Math.min(first.length, second.length) };
}

/** For each atom of one polymer, the atom of that name in the aligned residue of another. Split atoms have none. */
export function matchAtoms(
  model: Model,
  own: Polymer,
  other: Model,
  theirs: Polymer,
  { partners }: Alignment,
): Map<number, number> {
  const matches = new Map<number, number>();
  own.residues.forEach((residue, n) => {
    const partner = theirs.residues[partners[n]];
    for (let atom = residue.first; partner && atom < residue.end; atom++) {
      const name = model.atoms.name[atom];
      const match = partner.first + other.atoms.name.slice(partner.first, partner.end).indexOf(name);
      const isShared = residue.name === partner.name || /^(N|CA|C|O|CB)$/.test(name);
      if (match >= partner.first && isShared && !model.atoms.altloc[atom] && !other.atoms.altloc[match])
        matches.set(atom, match);
    }
  });
  return matches;
}
