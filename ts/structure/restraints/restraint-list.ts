// The model's restraints as the engines take them: each a kind, a target and a run of slots, one for each of its atoms.
import { sum } from '../../numeric/linalg.js';
import { cos } from '../../numeric/math.js';
import { DEGREE } from '../../numeric/vec3.js';
import { isMetal } from '../elements.js';
import { type Model, isHydrogen } from '../model.js';
import { ANGLE, BOND, CHIRAL, METAL, PLANE, type Rule, ownName } from './dictionary.js';
import type { ResidueLink } from './links.js';
import { type Matching, isRestrained } from './templates.js';

export interface RestraintList {
  /** The kind, plus 256 times the period. Restraints of a kind stand together. */
  kinds: Int32Array;
  /** The ideal value and sigma of each. */
  targets: Float64Array;
  /** Where each one's slots start. */
  starts: Int32Array;
  slotAtoms: Int32Array;
  slotImages: Int32Array;
  /** Each atom's slots. */
  atomStarts: Int32Array;
  atomSlots: Int32Array;
}

/** Some dictionaries give an esd of 0. */
const LEAST_SIGMA = [0.005, 0.5, 1, 0.05, 0.005, 0.005];
const USUAL_SIGMA = [0.02, 3, 10, 0.2, 0.02, 0.1];

/** For each of `count` owners, the places in `owners` that name it, in order. */
export function inverted(owners: ArrayLike<number>, count: number): { starts: Int32Array; items: Int32Array } {
  const starts = new Int32Array(count + 2);
  for (let k = 0; k < owners.length; k++) starts[owners[k] + 2]++;
  for (let i = 2; i < starts.length; i++) starts[i] += starts[i - 1];
  const items = new Int32Array(owners.length);
  for (let k = 0; k < owners.length; k++) items[starts[owners[k] + 1]++] = k;
  return { starts: starts.slice(0, count + 1), items };
}

/** The restraints of one kind. */
class Pile {
  readonly periods: number[] = [];
  readonly targets: number[] = [];
  readonly ends: number[] = [];
  readonly atoms: number[] = [];
  readonly images: number[] = [];
}

class Builder {
  private readonly piles = LEAST_SIGMA.map(() => new Pile());
  /** For each residue and conformation: its atom at each place of its template, or −1. */
  private readonly conformers: Map<string, Int32Array>[];

  constructor(
    private readonly model: Model,
    { templates, places }: Matching,
  ) {
    const { altloc } = model.atoms;
    this.conformers = model.residues.map(({ first, end }, r) => {
      const conformers = new Map([['', new Int32Array(templates[r].places.size).fill(-1)]]);
      for (let i = first; i < end; i++) if (!altloc[i]) conformers.get('')![places[i]] = i;
      for (let i = first; i < end; i++) {
        if (!altloc[i]) continue;
        if (!conformers.has(altloc[i])) conformers.set(altloc[i], conformers.get('')!.slice());
        conformers.get(altloc[i])![places[i]] = i;
      }
      return conformers;
    });
  }

  /** Restrains each conformation of a residue, or of two. `sides` tells which residue each place is in. */
  add(
    rules: readonly { rule: Rule; places: number[]; sides?: number[] }[],
    first: number,
    second = first,
    image = 0,
    only = '',
  ): void {
    const [mine, theirs] = [this.conformers[first], this.conformers[second]];
    const altlocs =
      mine.size + theirs.size === 2 ? [''] : only ? [only] : [...new Set([...mine.keys(), ...theirs.keys()])].slice(1);
    const { altloc: altlocOf, element } = this.model.atoms;
    for (let turn = 0; turn < altlocs.length; turn++) {
      const [here, there] = [mine.get(altlocs[turn]) ?? mine.get('')!, theirs.get(altlocs[turn]) ?? theirs.get('')!];
      for (const { rule, places, sides } of rules) {
        let { kind } = rule;
        if (
          kind === BOND &&
          sides &&
          (isMetal(element[(sides[0] ? there : here)[places[0]]] ?? 'C') ||
            isMetal(element[(sides[1] ? there : here)[places[1]]] ?? 'C'))
        )
          kind = METAL;
        const { atoms, images, periods, targets, ends } = this.piles[kind];
        const start = atoms.length;
        let isNew = turn === 0;
        for (let k = 0; k < places.length; k++) {
          const atom = (sides?.[k] ? there : here)[places[k]];
          if (atom < 0) continue;
          atoms.push(atom);
          images.push(sides?.[k] ? image : 0);
          isNew ||= altlocOf[atom] !== '';
        }
        if (!isNew || atoms.length - start < (kind === PLANE ? 4 : places.length) || Number.isNaN(rule.ideal)) {
          atoms.length = images.length = start;
          continue;
        }
        periods.push(rule.period || 0);
        targets.push(
          rule.ideal,
          Number.isNaN(rule.sigma) ? USUAL_SIGMA[kind] : Math.max(rule.sigma, LEAST_SIGMA[kind]),
        );
        ends.push(atoms.length);
      }
    }
  }

  finish(): RestraintList {
    const total = (key: keyof Pile): number => this.piles.reduce((sum, pile) => sum + pile[key].length, 0);
    const [kinds, starts] = [new Int32Array(total('ends')), new Int32Array(total('ends') + 1)];
    const [slotAtoms, slotImages] = [new Int32Array(total('atoms')), new Int32Array(total('atoms'))];
    const targets = new Float64Array(total('targets'));
    let r = 0;
    this.piles.forEach((pile, kind) => {
      const slot = starts[r];
      slotAtoms.set(pile.atoms, slot);
      slotImages.set(pile.images, slot);
      targets.set(pile.targets, 2 * r);
      for (let k = 0; k < pile.ends.length; k++) {
        kinds[r] = kind + 256 * pile.periods[k];
        starts[++r] = slot + pile.ends[k];
      }
    });
    const { starts: atomStarts, items: atomSlots } = inverted(slotAtoms, this.model.atoms.count);
    return { kinds, targets, starts, slotAtoms, slotImages, atomStarts, atomSlots };
  }
}

/** Turns each chiral centre's sign into the volume that its ideal bonds and angles span. */
function setChiralVolumes({ kinds, targets, starts, slotAtoms, atomStarts, atomSlots }: RestraintList): void {
  const owners = new Int32Array(slotAtoms.length);
  for (let r = 0; r < kinds.length; r++) for (let s = starts[r]; s < starts[r + 1]; s++) owners[s] = r;
  for (let r = 0; r < kinds.length; r++) {
    if ((kinds[r] & 255) !== CHIRAL) continue;
    const centre = slotAtoms[starts[r]];
    const arms = [slotAtoms[starts[r] + 1], slotAtoms[starts[r] + 2], slotAtoms[starts[r] + 3]];
    const [lengths, cosines] = [
      [1.5, 1.5, 1.5],
      [-1 / 3, -1 / 3, -1 / 3],
    ];
    for (let k = atomStarts[centre]; k < atomStarts[centre + 1]; k++) {
      const other = owners[atomSlots[k]];
      const [a, b] = [arms.indexOf(slotAtoms[starts[other]]), arms.indexOf(slotAtoms[starts[other + 1] - 1])];
      if (kinds[other] === BOND && Math.max(a, b) >= 0) lengths[Math.max(a, b)] = targets[2 * other];
      if (kinds[other] === ANGLE && a >= 0 && b >= 0) cosines[3 - a - b] = cos(targets[2 * other] * DEGREE);
    }
    const [x, y, z] = cosines;
    targets[2 * r] *=
      lengths[0] * lengths[1] * lengths[2] * Math.sqrt(Math.max(0, 1 - x * x - y * y - z * z + 2 * x * y * z));
  }
}

export function listRestraints(model: Model, matching: Matching, links: readonly ResidueLink[]): RestraintList {
  const { templates } = matching;
  const builder = new Builder(model, matching);
  templates.forEach(({ restraints }, r) => builder.add(restraints, r));

  const numbers = new Map(
    [...new Set<object>([...templates, ...links.map(({ type }) => type)])].map((item, i) => [item, i]),
  );
  const resolved = new Map<string, Parameters<Builder['add']>[0]>();
  for (const { type, atoms, image, altloc } of links) {
    const [r, s] = [model.atoms.residue[atoms[0]], model.atoms.residue[atoms[1]]];
    const key = `${numbers.get(type)} ${numbers.get(templates[r])} ${numbers.get(templates[s])}`;
    const resolve = (rule: Rule): { rule: Rule; places: number[]; sides: number[] }[] => {
      const [places, sides]: number[][] = [[], []];
      rule.atoms.forEach((name, k) => {
        const side = rule.sides[k];
        const { monomer, places: own } = templates[side ? s : r];
        const place = type.id ? own.get(ownName(monomer, name)) : matching.places[atoms[side]];
        if (place === undefined || isHydrogen(monomer.atoms[place].element)) return;
        places.push(place);
        sides.push(side);
      });
      return isRestrained(rule) && (rule.kind === PLANE || places.length === rule.atoms.length)
        ? [{ rule, places, sides }]
        : [];
    };
    if (!resolved.has(key)) resolved.set(key, type.rules().flatMap(resolve));
    builder.add(resolved.get(key)!, r, s, image, altloc);
  }
  const list = builder.finish();
  setChiralVolumes(list);
  return list;
}

/** A restraint that no dictionary gave, within one copy of the model. */
export interface FurtherRestraint {
  kind: number;
  atoms: number[];
  ideal: number;
  sigma: number;
}

export function withFurther(list: RestraintList, further: readonly FurtherRestraint[], atoms: number): RestraintList {
  const count = list.kinds.length;
  const kinds = new Int32Array(count + further.length);
  const targets = new Float64Array(2 * kinds.length);
  const starts = new Int32Array(kinds.length + 1);
  const slotAtoms = new Int32Array(list.slotAtoms.length + sum(further.map((restraint) => restraint.atoms.length)));
  const slotImages = new Int32Array(slotAtoms.length);
  const longer = { kinds, targets, starts, slotAtoms, slotImages };
  for (const key of Object.keys(longer) as (keyof typeof longer)[]) longer[key].set(list[key]);
  further.forEach((restraint, n) => {
    const r = count + n;
    kinds[r] = restraint.kind;
    targets[2 * r] = restraint.ideal;
    targets[2 * r + 1] = restraint.sigma;
    slotAtoms.set(restraint.atoms, starts[r]);
    starts[r + 1] = starts[r] + restraint.atoms.length;
  });
  const { starts: atomStarts, items: atomSlots } = inverted(slotAtoms, atoms);
  return { ...longer, atomStarts, atomSlots };
}
