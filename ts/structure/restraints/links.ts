// Finds the bonds between residues, from the chain, the model's records and its geometry, and the library's link for each.
import { InputError } from '../../base/errors.js';
import { type Vec3, cross, dot, norm, subtract } from '../../numeric/vec3.js';
import { isMetal } from '../elements.js';
import {
  type Link,
  type Model,
  type ResidueId,
  atomLabel,
  findAtoms,
  positionOf,
  residueLabel,
  samePosition,
} from '../model.js';
import type { ChainBreak } from '../refinement/result-schemas.js';
import { coordination, singleBondLength } from './atom-types.js';
import { BOND, CHIRAL, METAL, type LinkSide, type LinkType, type Monomer, type Rule, ownName } from './dictionary.js';
import type { CodedImages } from './images.js';
import type { Library } from './library.js';

export interface ResidueLink {
  type: LinkType;
  /** The bonded atoms (of one conformation, if there are several), in the order of the link's sides. */
  atoms: [number, number];
  /** The symmetry image of the second residue. */
  image: number;
  /** The only conformation that has the link, or empty. */
  altloc: string;
  /** Follows from the order of the chain, or else from a record of the model or from its geometry. */
  origin: 'chain' | 'record' | 'geometry';
  /** The record gave the type's name. */
  named?: boolean;
}

/** In ångströms. Bonds are recognised in models with errors of a few tenths. */
const REACH = { consecutive: 3, chain: 2.2, disulfide: 2.6, sugar: 2, record: 4 };

const isPeptide = (group: string): boolean => group.endsWith('peptide');
const fits = ({ monomer, group }: LinkSide, { name, groups }: Monomer): boolean =>
  monomer === undefined
    ? groups.some((own) => own === group || (group === 'peptide' && isPeptide(own)))
    : monomer === name;

export class LinkFinder {
  readonly links: ResidueLink[] = [];
  /** Records that gave no restraint. */
  readonly unusedLinks: Link[] = [];
  readonly chainBreaks: ChainBreak[] = [];
  readonly warnings: string[] = [];
  private readonly bonded = new Set<string>();
  private readonly byId: Map<string, LinkType>;
  private readonly statedCis: Set<string>;

  constructor(
    private readonly model: Model,
    private readonly library: Library,
    private readonly images: CodedImages,
  ) {
    this.byId = new Map(library.links.toReversed().map((type) => [type.id, type]));
    this.statedCis = new Set(model.cisPeptides.map(({ ends }) => residueLabel(ends[1])));
    const { residues } = model;
    // Several residues stand at one position where conformations differ in type.
    for (let before = 0, start = 0, end = 0; start < residues.length; before = start, start = end) {
      while (end < residues.length && samePosition(residues[start], residues[end])) end++;
      for (let r = before; r < start; r++) for (let s = start; s < end; s++) this.followChain(r, s);
    }
    for (const link of model.links) this.followRecord(link);
    this.findUnstated();
  }

  private monomer(residue: number): Monomer {
    return this.library.monomers.get(this.model.residues[residue].name)!;
  }

  /** By a link's name for it; −1 if it is missing. */
  private atom(residue: number, standard: string, altloc = ''): number {
    const [{ atoms, residues }, name] = [this.model, ownName(this.monomer(residue), standard)];
    for (let i = residues[residue].first; i < residues[residue].end; i++)
      if (atoms.name[i] === name && (!altloc || !atoms.altloc[i] || atoms.altloc[i] === altloc)) return i;
    return -1;
  }

  private position(atom: number, image = 0): Vec3 {
    return this.images.apply(image, positionOf(this.model.atoms, atom));
  }

  private distance(a: number, b: number): number {
    return norm(subtract(this.position(a), this.position(b)));
  }

  private followChain(r: number, s: number): void {
    const { atoms, residues } = this.model;
    if (residues[r].chain !== residues[s].chain) return;
    const nucleic = this.monomer(r).groups.includes('dna/rna') || this.monomer(s).groups.includes('dna/rna');
    const [from, to] = nucleic ? ["O3'", 'P'] : ['C', 'N'];
    const altloc = atoms.altloc[this.atom(r, from)] || atoms.altloc[this.atom(s, to)];
    const [a, b] = [this.atom(r, from, altloc), this.atom(s, to, altloc)];
    if (a < 0 || b < 0) return;
    const isConsecutive = residues[s].number === residues[r].number + 1;
    const distance = this.distance(a, b);
    const type = this.polymerType(a, b, 0);
    if (type && distance < (isConsecutive ? REACH.consecutive : REACH.chain))
      this.add({ type, atoms: [a, b], image: 0, altloc: '', origin: 'chain' });
    // Caps and chromophores have links of their own.
    else if (distance < REACH.chain) this.addMatching(a, b, 0, '', 'chain');
    // It is not closed, as a residue may be missing from a chain that was numbered through. A free amino acid, and
    // whatever follows a terminal oxygen, start a molecule of their own.
    else if (type && isConsecutive && !(residues[r].hetero && residues[s].hetero) && this.atom(r, 'OXT') < 0)
      this.chainBreaks.push({ from: atomLabel(this.model, a), to: atomLabel(this.model, b), distance });
  }

  private polymerType(a: number, b: number, image: number): LinkType | undefined {
    const [r, s] = [this.model.atoms.residue[a], this.model.atoms.residue[b]];
    const [first, second] = [this.monomer(r), this.monomer(s)];
    const joins = (from: string, to: string): boolean =>
      this.model.atoms.name[a] === ownName(first, from) && this.model.atoms.name[b] === ownName(second, to);
    const group = second.groups.find(isPeptide);
    let id: string | undefined;
    if (first.groups.includes('dna/rna') && second.groups.includes('dna/rna') && joins("O3'", 'P')) id = 'p';
    else if (group && first.groups.some(isPeptide) && joins('C', 'N')) {
      // Older libraries have proline among the other amino acids.
      const prefix = group === 'p-peptide' || /^(PRO|HYP)$/.test(second.name) ? 'P' : group === 'm-peptide' ? 'NM' : '';
      id = prefix + (this.isCis(a, b, image, prefix !== '') ? 'CIS' : 'TRANS');
    }
    if (id && !this.byId.has(id)) throw new InputError(`the monomer library lacks the link ${id}`);
    return id === undefined ? undefined : this.byId.get(id);
  }

  /**
   * The next Cα is 1 Å farther from this Cα than from this O in a trans peptide, and 0.7 Å nearer in a cis one. Between
   * those, a record or a substituted nitrogen tips the balance.
   */
  private isCis(c: number, n: number, image: number, substituted: boolean): boolean {
    const { atoms, residues } = this.model;
    const [r, s, altloc] = [atoms.residue[c], atoms.residue[n], atoms.altloc[c] || atoms.altloc[n]];
    const stated = this.statedCis.size > 0 && this.statedCis.has(residueLabel(residues[s]));
    const [alpha, oxygen, next] = [this.atom(r, 'CA', altloc), this.atom(r, 'O', altloc), this.atom(s, 'CA', altloc)];
    if (alpha < 0 || oxygen < 0 || next < 0) return stated;
    const from = (atom: number): number => norm(subtract(this.position(next, image), this.position(atom)));
    return from(alpha) - from(oxygen) < (stated ? 0.6 : substituted ? 0 : -0.4);
  }

  private followRecord(record: Link): void {
    const { ends, id } = record;
    const { atoms } = this.model;
    const label = ends.map((end: ResidueId & { atom: string }) => `${residueLabel(end)}/${end.atom}`).join(' to ');
    const toMate = Boolean(ends[0].image && ends[1].image) && ends[0].image !== ends[1].image;
    const pairs = findAtoms(this.model, ends[0]).flatMap((a) => findAtoms(this.model, ends[1]).map((b) => [a, b]));
    let made = false;
    const before = this.links.length;
    for (const [a, b] of pairs) {
      // The file's numbering of operators is its own, so the nearest image is the one meant.
      const near = this.images.near(this.position(b), this.position(a), REACH.record);
      const itself = toMate || a === b ? undefined : near.find(({ image }) => image === 0);
      const image = (itself ?? near.find(({ image }) => image !== 0 || a !== b))?.image;
      if (image === undefined || (atoms.altloc[a] && atoms.altloc[b] && atoms.altloc[a] !== atoms.altloc[b])) continue;
      const altloc = atoms.altloc[a] || atoms.altloc[b];
      if (this.addMatching(a, b, image, altloc, 'record', id) || this.addPlain(a, b, image, altloc)) made = true;
    }
    // Around a metal on a special position, the records of further mates repeat one restraint.
    if (made && toMate && this.links.length === before) this.unusedLinks.push(record);
    if (made) return;
    this.unusedLinks.push(record);
    this.warnings.push(
      `The link from ${label} is not restrained: ${pairs.length ? 'its atoms are too far apart for a bond' : 'the model lacks one of its atoms'}.`,
    );
  }

  /** Disulfides and glycosidic bonds that have no record. */
  private findUnstated(): void {
    const { atoms, residues } = this.model;
    const taken = new Set(this.links.flatMap((link) => (link.origin === 'chain' ? [] : link.atoms)));
    const sulfurs: number[] = [];
    for (let i = 0; i < atoms.count; i++)
      if (atoms.name[i] === 'SG' && !taken.has(i) && /^(CYS|DCY)$/.test(residues[atoms.residue[i]].name))
        sulfurs.push(i);
    const join = (a: number, b: number, image: number): void => {
      const compatible = !atoms.altloc[a] || !atoms.altloc[b] || atoms.altloc[a] === atoms.altloc[b];
      if (compatible) this.addMatching(a, b, image, atoms.altloc[a] || atoms.altloc[b], 'geometry');
    };
    const xyz = Float64Array.from(sulfurs.flatMap((i) => this.position(i)));
    for (const [k, l] of this.images.nearPairs(xyz, REACH.disulfide)) {
      const [a, b] = [sulfurs[k], sulfurs[l]];
      for (const { image, distance } of this.images.near(this.position(b), this.position(a), REACH.disulfide))
        if (distance > 1.2) join(a, b, image);
    }
    residues.forEach((_, r) => {
      const number = { pyranose: 1, ketopyranose: 2 }[this.monomer(r).groups[0]];
      const anomeric = number && this.atom(r, `O${number}`) < 0 ? this.atom(r, `C${number}`) : -1;
      if (anomeric < 0 || taken.has(anomeric)) return;
      for (let i = 0; i < atoms.count; i++)
        if (Math.abs(atoms.xyz[3 * i] - atoms.xyz[3 * anomeric]) < REACH.sugar && atoms.residue[i] !== r)
          if (this.distance(i, anomeric) < REACH.sugar) join(anomeric, i, 0);
    });
  }

  private key(a: number, b: number, image: number, altloc: string): string {
    const { residue, name } = this.model.atoms;
    return [`${residue[a]} ${name[a]}`, `${residue[b]} ${name[b]}`].sort().join(' ') + ` ${image !== 0} ${altloc}`;
  }

  private has(a: number, b: number, image: number, altloc: string): boolean {
    const { residue, name } = this.model.atoms;
    const same = (i: number, j: number): boolean => residue[i] === residue[j] && name[i] === name[j];
    const joins = ({ origin, atoms: [i, j] }: ResidueLink): boolean =>
      origin === 'chain' && ((same(i, a) && same(j, b)) || (same(i, b) && same(j, a)));
    return this.bonded.has(this.key(a, b, image, altloc)) || (image === 0 && this.links.some(joins));
  }

  private add(link: ResidueLink): void {
    this.links.push(link);
    if (link.origin !== 'chain') this.bonded.add(this.key(...link.atoms, link.image, link.altloc));
  }

  /** Adds the library's best link between two atoms, if it has one. */
  private addMatching(
    a: number,
    b: number,
    image: number,
    altloc: string,
    origin: ResidueLink['origin'],
    id?: string,
  ): boolean {
    if (this.has(a, b, image, altloc)) return true;
    const { name, residue } = this.model.atoms;
    const reverse =
      image &&
      this.images.near(this.position(a), this.position(b), REACH.record).find((near) => near.image !== 0)!.image;
    let [best, bestScore]: [ResidueLink | undefined, number] = [undefined, -Infinity];
    for (const [i, j, imageOfSecond] of [
      [a, b, image],
      [b, a, reverse],
    ]) {
      const monomers = [this.monomer(residue[i]), this.monomer(residue[j])];
      const polymer = this.polymerType(i, j, imageOfSecond);
      for (const type of this.library.links) {
        if (!type.sides.every((side, k) => fits(side, monomers[k]))) continue;
        const bond = type.rules()[0];
        if (
          bond?.kind !== BOND ||
          bond.atoms.some((atom, k) => ownName(monomers[bond.sides[k]], atom) !== name[[i, j][bond.sides[k]]])
        )
          continue;
        const link: ResidueLink = { type, atoms: [i, j], image: imageOfSecond, altloc, origin, named: type.id === id };
        const named = type.sides.filter(({ monomer }) => monomer).length;
        const score =
          1000 * Number(type.id === id) + 100 * Number(type === polymer) + 10 * named + this.handsAgreeing(link);
        if (score > bestScore) [best, bestScore] = [link, score];
      }
    }
    if (best) this.add(best);
    return best !== undefined;
  }

  /**
   * Tells an α link from a β one, by the chiral volumes in the model. Where those are nearly flat the dictionary's
   * conformer decides, with its leaving atom in the other residue's place.
   */
  private handsAgreeing({ type, atoms, image, altloc }: ResidueLink): number {
    const volume = ([centre, u, v, w]: Vec3[]): number =>
      dot(subtract(u, centre), cross(subtract(v, centre), subtract(w, centre)));
    const residues = atoms.map((atom) => this.model.atoms.residue[atom]);
    let agreeing = 0;
    for (const { kind, period, atoms: names, sides, ideal } of type.rules()) {
      if (kind !== CHIRAL || period === 2) continue;
      const found = names.map((name, k) => this.atom(residues[sides[k]], name, altloc));
      if (found.includes(-1)) continue;
      const own = this.monomer(residues[sides[0]]).atoms;
      const drawn = names.map(
        (name, k) => own.find((atom) => atom.name === (sides[k] === sides[0] ? name : names[0].replace('C', 'O')))?.xyz,
      );
      const expected = drawn.every((xyz) => xyz !== undefined) ? Math.sign(volume(drawn)) : 0;
      agreeing +=
        ideal * Math.sign(volume(found.map((atom, k) => this.position(atom, sides[k] * image))) + 1.5 * expected);
    }
    return agreeing;
  }

  /** A bond with no angles, for a link that the library lacks. Its type has no id. */
  private addPlain(a: number, b: number, image: number, altloc: string): boolean {
    const { element, name } = this.model.atoms;
    const metal = isMetal(element[a]) || isMetal(element[b]);
    const present = norm(subtract(this.position(a), this.position(b, image)));
    const target = metal
      ? (coordination(element[a], element[b]) ??
        coordination(element[b], element[a]) ?? { ideal: present, sigma: 0.15 })
      : { ideal: singleBondLength(element[a], element[b]), sigma: 0.02 };
    const label = `${atomLabel(this.model, a)} to ${atomLabel(this.model, b)}`;
    // Some programs write hydrogen bonds as links.
    if (!metal && present > target.ideal + 0.9) return false;
    if (!metal)
      this.warnings.push(
        `The library has no link from ${label}, so only its length is restrained, to ${target.ideal.toFixed(2)} Å. A link dictionary given with --ligand would add its angles.`,
      );
    const rule: Rule = {
      kind: metal ? METAL : BOND,
      id: '',
      atoms: [name[a], name[b]],
      sides: [0, 1],
      period: 0,
      ...target,
    };
    this.add({
      type: { id: '', sides: [{}, {}], rules: () => [rule] },
      atoms: [a, b],
      image,
      altloc,
      origin: 'record',
    });
    return true;
  }
}
