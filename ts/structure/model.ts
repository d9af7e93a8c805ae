// An atomic model: what PDB and mmCIF files hold, with the atoms as parallel arrays.
import type { UnitCell } from '../crystal/unit-cell.js';
import { add, apply, multiply, transpose, type Mat3, type Vec3 } from '../numeric/vec3.js';
import type { Radiation } from './form-factors.js';

export interface ResidueId {
  /** The author's chain name; empty where the file has none. */
  chain: string;
  number: number;
  /** The insertion code, or empty. */
  insertion: string;
  name: string;
}

/** Alternative conformations of different types are neighbouring residues with one number. */
export interface Residue extends ResidueId {
  /** Was written as HETATM. */
  hetero: boolean;
  /** Its atoms are `first` to `end − 1`. */
  first: number;
  end: number;
}

export interface Atoms {
  count: number;
  name: string[];
  /** The alternative conformation, or empty. */
  altloc: string[];
  /** As `C` or `Fe`; `D` is deuterium. */
  element: string[];
  charge: Int8Array;
  /** Positions in `Model.residues`. */
  residue: Int32Array;
  /** x, y and z of each atom, in ångströms, with a along x and b in the xy plane. */
  xyz: Float64Array;
  /** As written: an atom on a special position already has its share. */
  occupancy: Float64Array;
  /** In Å². */
  b: Float64Array;
  /** U11, U22, U33, U12, U13 and U23 of each atom, Cartesian, in Å²; zeros for an isotropic one. Absent if all are. */
  u?: Float64Array;
}

export interface AtomAddress extends ResidueId {
  atom: string;
  altloc: string;
  /** The symmetry image as the file codes it, as `1_555`, or empty. Its numbering is the file's own. */
  image: string;
}

/** A LINK or SSBOND record, or a row of `_struct_conn`. */
export interface Link {
  /** A PDB file does not tell `metal` from `covalent`: there the elements decide. */
  kind: 'disulfide' | 'covalent' | 'metal';
  ends: [AtomAddress, AtomAddress];
  distance?: number;
  /** The monomer library's name for it, from a LINKR record or `ccp4_link_id`. */
  id?: string;
}

export interface CisPeptide {
  ends: [ResidueId, ResidueId];
  omega?: number;
}

/** A range of one chain's residue numbers, or else `details` in the language of the program that wrote them. */
export interface TlsSelection {
  chain: string;
  first: number | null;
  last: number | null;
  details: string;
}

/** The translation (Å²), libration (deg²) and screw (Å·deg) of a rigid group about its origin. */
export interface TlsGroup {
  selections: TlsSelection[];
  origin: Vec3;
  t: Mat3;
  l: Mat3;
  s: Mat3;
}

/** The file that a model was read from. The writers keep those of its records that still hold. */
export interface ModelSource extends Pick<Model, 'cell' | 'spaceGroup'> {
  format: 'pdb' | 'mmcif';
  text: string;
  /** Those that its experimental method names. */
  radiations: Radiation[];
}

export interface Model {
  /** The file's name, for messages. */
  name: string;
  cell?: UnitCell;
  /** The Hermann–Mauguin symbol as written. */
  spaceGroup?: string;
  residues: Residue[];
  atoms: Atoms;
  links: Link[];
  cisPeptides: CisPeptide[];
  tls?: TlsGroup[];
  source?: ModelSource;
  /** What the reader changed or left out, for the user. */
  notes: string[];
}

/** One atom as a file lists it. */
export interface AtomRecord extends Omit<AtomAddress, 'image'> {
  hetero: boolean;
  element: string;
  charge: number;
  xyz: Vec3;
  occupancy: number;
  b: number;
  u?: readonly number[];
}

/** x′ = rotation·x + translation, Cartesian. */
export interface Transform {
  rotation: Mat3;
  translation: Vec3;
}

export const isHydrogen = (element: string): boolean => element === 'H' || element === 'D';
export const isWater = ({ name }: ResidueId): boolean => /^(HOH|WAT|H2O|DOD|D2O)$/.test(name);
export const samePosition = (a: ResidueId, b: ResidueId): boolean =>
  a.number === b.number && a.chain === b.chain && a.insertion === b.insertion;
export const positionOf = ({ xyz }: { xyz: ArrayLike<number> }, i: number): Vec3 => [
  xyz[3 * i],
  xyz[3 * i + 1],
  xyz[3 * i + 2],
];
export const isAnisotropic = ({ u }: Atoms, i: number): boolean => !!u && u[6 * i] + u[6 * i + 1] + u[6 * i + 2] !== 0;

/** As `A/ASN 315`. */
export const residueLabel = ({ chain, name, number, insertion }: ResidueId): string =>
  `${chain && `${chain}/`}${name} ${number}${insertion}`;

/** As `A/ASN 315/ND2`, with `.B` for a conformation. */
export const atomLabel = ({ atoms, residues }: Model, i: number): string =>
  `${residueLabel(residues[atoms.residue[i]])}/${atoms.name[i]}${atoms.altloc[i] && `.${atoms.altloc[i]}`}`;

/** Groups records into residues. Interleaved residue types at one position are drawn apart; all else keeps its order. */
export function assemble(records: readonly AtomRecord[]): Pick<Model, 'atoms' | 'residues'> {
  const count = records.length;
  const atoms: Atoms = {
    count,
    name: [],
    altloc: [],
    element: [],
    charge: new Int8Array(count),
    residue: new Int32Array(count),
    xyz: new Float64Array(3 * count),
    occupancy: new Float64Array(count),
    b: new Float64Array(count),
  };
  const residues: Residue[] = [];
  for (let start = 0, end = 0; start < count; start = end) {
    const types: AtomRecord[] = [];
    for (; end < count && samePosition(records[start], records[end]); end++)
      if (!types.some(({ name }) => name === records[end].name)) types.push(records[end]);
    for (const { chain, number, insertion, name, hetero } of types) {
      const first = atoms.name.length;
      for (let at = start; at < end; at++) {
        const record = records[at];
        if (record.name !== name) continue;
        const i = atoms.name.push(record.atom) - 1;
        atoms.altloc.push(record.altloc);
        atoms.element.push(record.element);
        atoms.charge[i] = record.charge;
        atoms.residue[i] = residues.length;
        for (let axis = 0; axis < 3; axis++) atoms.xyz[3 * i + axis] = record.xyz[axis];
        atoms.occupancy[i] = record.occupancy;
        atoms.b[i] = record.b;
        if (record.u) (atoms.u ??= new Float64Array(6 * count)).set(record.u, 6 * i);
      }
      residues.push({ chain, number, insertion, name, hetero, first, end: atoms.name.length });
    }
  }
  return { atoms, residues };
}

/** The inverse of `assemble`, for edits that add, drop or reorder atoms. */
export function atomRecords({ atoms, residues }: Model): AtomRecord[] {
  return atoms.name.map((atom, i) => {
    const { chain, number, insertion, name, hetero } = residues[atoms.residue[i]];
    return {
      chain,
      number,
      insertion,
      name,
      hetero,
      atom,
      altloc: atoms.altloc[i],
      element: atoms.element[i],
      charge: atoms.charge[i],
      xyz: positionOf(atoms, i),
      occupancy: atoms.occupancy[i],
      b: atoms.b[i],
      u: isAnisotropic(atoms, i) ? [...atoms.u!.subarray(6 * i, 6 * i + 6)] : undefined,
    };
  });
}

export const selectAtoms = (model: Model, keep: (atom: number) => boolean): Model => ({
  ...model,
  ...assemble(atomRecords(model).filter((_, i) => keep(i))),
});

const byNumber = new WeakMap<Residue[], Map<number, Residue[]>>();

/** The residues of all chains with one number. A model's residues are indexed at the first call. */
function residuesNumbered(residues: Residue[], wanted: number): Residue[] {
  let index = byNumber.get(residues);
  if (!index) {
    byNumber.set(residues, (index = new Map()));
    for (const residue of residues) {
      if (!index.has(residue.number)) index.set(residue.number, []);
      index.get(residue.number)!.push(residue);
    }
  }
  return index.get(wanted) ?? [];
}

/** The atoms at an address: one for each conformation if it names none. */
export function findAtoms({ atoms, residues }: Model, address: Omit<AtomAddress, 'image'>): number[] {
  const found: number[] = [];
  for (const residue of residuesNumbered(residues, address.number)) {
    if (!samePosition(residue, address) || residue.name !== address.name) continue;
    for (let i = residue.first; i < residue.end; i++)
      if (atoms.name[i] === address.atom && (!address.altloc || !atoms.altloc[i] || atoms.altloc[i] === address.altloc))
        found.push(i);
  }
  return found;
}

export function transformPositions(xyz: Float64Array, { rotation, translation }: Transform): Float64Array {
  const [moved, m] = [new Float64Array(xyz.length), Float64Array.from([...rotation, ...translation])];
  for (let i = 0; i < xyz.length; i += 3)
    for (let axis = 0; axis < 3; axis++)
      moved[i + axis] =
        m[3 * axis] * xyz[i] + m[3 * axis + 1] * xyz[i + 1] + m[3 * axis + 2] * xyz[i + 2] + m[9 + axis];
  return moved;
}

/** Moves the atoms, and turns their displacement tensors and the TLS groups. */
export function transformModel(model: Model, transform: Transform): Model {
  const { rotation, translation } = transform;
  const turned = (tensor: Mat3): Mat3 => multiply(multiply(rotation, tensor), transpose(rotation));
  const u = model.atoms.u?.slice();
  for (let at = 0; u && at < u.length; at += 6) {
    const [xx, yy, zz, xy, xz, yz] = u.subarray(at, at + 6);
    const t = turned([xx, xy, xz, xy, yy, yz, xz, yz, zz]);
    u.set([t[0], t[4], t[8], t[1], t[2], t[5]], at);
  }
  const tls = model.tls?.map(({ selections, origin, t, l, s }) => ({
    selections,
    origin: add(apply(rotation, origin), translation),
    t: turned(t),
    l: turned(l),
    s: turned(s),
  }));
  return { ...model, tls, atoms: { ...model.atoms, xyz: transformPositions(model.atoms.xyz, transform), u } };
}

const CHAIN_LETTERS = [...'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789'];

/** The shortest chain name that is not taken. */
export function freeChainName(taken: ReadonlySet<string>): string {
  for (let n = 0; ; n++) {
    let name = '';
    for (let rest = n; rest >= 0; rest = Math.floor(rest / 62) - 1) name = CHAIN_LETTERS[rest % 62] + name;
    if (!taken.has(name)) return name;
  }
}

/** One model with the first's cell. A chain whose name is empty or taken gets a new one. */
export function joinModels(parts: readonly Model[]): Model {
  const taken = new Set<string>();
  const renamed = parts.map((part) => {
    const chains = new Set(part.residues.map(({ chain }) => chain));
    const names = new Map<string, string>();
    for (const chain of chains) {
      names.set(chain, chain && !taken.has(chain) ? chain : freeChainName(new Set([...taken, ...chains])));
      taken.add(names.get(chain)!);
    }
    const rename = <T extends ResidueId>(item: T): T => ({ ...item, chain: names.get(item.chain) ?? item.chain });
    return {
      records: atomRecords(part).map(rename),
      links: part.links.map((link): Link => ({ ...link, ends: [rename(link.ends[0]), rename(link.ends[1])] })),
      cis: part.cisPeptides.map((cis): CisPeptide => ({ ...cis, ends: [rename(cis.ends[0]), rename(cis.ends[1])] })),
    };
  });
  return {
    ...parts[0],
    ...assemble(renamed.flatMap(({ records }) => records)),
    links: renamed.flatMap(({ links }) => links),
    cisPeptides: renamed.flatMap(({ cis }) => cis),
  };
}
