// Drawing and completing a free set. Reflections that twinning could overlay always share a flag.
import { ReflectionSymmetry, laueRotations } from '../crystal/space-group.js';
import { Random } from '../numeric/random.js';
import { IDENTITY, apply, multiply, type Mat3, type Vec3 } from '../numeric/vec3.js';
import { twinLaws } from './indexings.js';
import type { ReflectionData } from './reflections.js';

/** A new free set has this share of the reflections, but no more than this many. */
const NEW_SET = { share: 0.05, most: 2000 };

const keyOf = (h: number, k: number, l: number): number => ((h + 1024) * 2048 + k + 1024) * 2048 + l + 1024;
const indexOf = (hkl: Int32Array, r: number): Vec3 => [hkl[3 * r], hkl[3 * r + 1], hkl[3 * r + 2]];

/** Gives the row of any index, or of a symmetry mate of it; −1 if it was not measured. */
export function rowFinder({ hkl, count, spaceGroup }: ReflectionData): (index: Vec3) => number {
  const symmetry = new ReflectionSymmetry(spaceGroup);
  const keys = new Float64Array(count).map((_, r) => keyOf(hkl[3 * r], hkl[3 * r + 1], hkl[3 * r + 2]));
  return (index) => {
    if (!index.every(Number.isInteger)) return -1;
    const key = keyOf(...(symmetry.isInAsu(index) ? index : symmetry.toAsu(index).hkl));
    // The rows are in the order of their keys.
    let low = 0;
    let high = count;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (keys[middle] < key) low = middle + 1;
      else high = middle;
    }
    return keys[low] === key ? low : -1;
  };
}

/** For each reflection, the row of the one that a twin law lays over it; −1 if that was not measured. */
export function twinMates(data: ReflectionData, law: Mat3): Int32Array {
  const rowOf = rowFinder(data);
  return new Int32Array(data.count).map((_, r) => rowOf(apply(law, indexOf(data.hkl, r))));
}

/** Frees `share` of the rows that `isOpen` picks, by a lot that follows from their indices and is one for all twin mates. */
export function withDrawnFlags(
  data: ReflectionData,
  isOpen: (row: number) => boolean,
  share: number,
  seed: number,
): ReflectionData {
  const own = laueRotations(data.spaceGroup);
  const ofLattice = [IDENTITY, ...twinLaws(data)].flatMap((law) => own.map((rotation) => multiply(rotation, law)));
  const lotOf = (r: number): number => {
    let key = 0;
    for (const rotation of ofLattice) {
      const [h, k, l] = apply(rotation, indexOf(data.hkl, r)).map(Math.round);
      key = Math.max(key, keyOf(h, k, l), keyOf(-h, -k, -l));
    }
    return new Random(seed, key).uniform();
  };
  return { ...data, free: data.free.map((flag, r) => (isOpen(r) ? Number(lotOf(r) < share) : flag)) };
}

/** The data as they are if they are too few for any reflection to be drawn. */
export function withNewFreeSet(data: ReflectionData, seed: number): ReflectionData {
  const drawn = withDrawnFlags(data, () => true, Math.min(NEW_SET.share, NEW_SET.most / data.count), seed);
  return drawn.free.includes(1) ? { ...drawn, freeSet: { column: 'FreeR_flag', flag: 0 } } : data;
}

/** Frees the mates of the free reflections. No reflection that was free is then refined against. */
export function withMatesFree(data: ReflectionData, laws: readonly Mat3[]): ReflectionData {
  const free = data.free.slice();
  for (const law of laws) {
    const mates = twinMates(data, law);
    for (let r = 0; r < data.count; r++) if (free[r] && mates[r] >= 0) free[mates[r]] = 1;
  }
  return { ...data, free };
}
