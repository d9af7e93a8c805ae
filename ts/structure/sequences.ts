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

/** Of two lists of residue names, by gemmi with BLOSUM62. */
export function align(first: readonly string[], second: readonly string[]): Alignment {
  const partners = first.map((_, n) => n);
  if (first.join() === second.join()) return { partners, identity: 1 };
  const { reply: cigar } = callGemmi<string>('alignSequences', `${first.join(' ')}\n${second.join(' ')}`);
  partners.fill(-1);
  let inFirst = 0;
  let inSecond = 0;
  for (const [, length, step] of cigar.matchAll(/(\d+)([MID])/g))
    for (let n = 0; n < Number(length); n++) {
      if (step === 'M') partners[inFirst] = inSecond;
      inFirst += Number(step !== 'D');
      inSecond += Number(step !== 'I');
    }
  const identical = first.filter((name, n) => name === second[partners[n]]).length;
  return { partners, identity: identical / Math.min(first.length, second.length) };
}

/** For each atom of one polymer, the atom of that name in the aligned residue of another. Split atoms have none. */
export function matchAtoms(model: Model, own: Polymer, other: Model, theirs: Polymer, { partners }: Alignment): Map<number, number> {
  const matches = new Map<number, number>();
  own.residues.forEach((residue, n) => {
    const partner = theirs.residues[partners[n]];
    for (let atom = residue.first; partner && atom < residue.end; atom++) {
      const name = model.atoms.name[atom];
      const match = partner.first + other.atoms.name.slice(partner.first, partner.end).indexOf(name);
      const isShared = residue.name === partner.name || /^(N|CA|C|O|CB)$/.test(name);
      if (match >= partner.first && isShared && !model.atoms.altloc[atom] && !other.atoms.altloc[match]) matches.set(atom, match);
    }
  });
  return matches;
}
