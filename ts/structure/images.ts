// Symmetry images of positions: the nearest one, and a box that holds one of each.
import { TRANSLATION_PARTS, type SpaceGroup, type SymmetryOperator } from '../crystal/space-group.js';
import type { UnitCell } from '../crystal/unit-cell.js';
import { add, apply, inverse, norm, row, scale, subtract, type Mat3, type Vec3 } from '../numeric/vec3.js';
import { divisor, toCartesian } from './grid.js';
import { transformPositions } from './model.js';

/** On fractional coordinates. */
export const moved = ({ rotation, translation }: SymmetryOperator, x: Vec3): Vec3 =>
  add(apply(rotation, x), scale(translation, 1 / TRANSLATION_PARTS));
export const nearestIntegers = (x: Vec3): Vec3 => [Math.round(x[0]), Math.round(x[1]), Math.round(x[2])];

/** Positions are Cartesian. Distances are right up to half the cell's least width. */
export class Images {
  readonly toCartesian: Mat3;
  readonly toFractional: Mat3;

  constructor(
    cell: UnitCell,
    readonly group: SpaceGroup,
  ) {
    this.toCartesian = toCartesian(cell);
    this.toFractional = inverse(this.toCartesian);
  }

  /** The image of `point` under each operator that is nearest to `target`. */
  near(point: Vec3, target: Vec3): Vec3[] {
    const [from, to] = [apply(this.toFractional, point), apply(this.toFractional, target)];
    return this.group.operators.map((operator) => {
      const image = moved(operator, from);
      return apply(this.toCartesian, add(image, nearestIntegers(subtract(to, image))));
    });
  }

  distance(a: Vec3, b: Vec3): number {
    return Math.min(...this.near(a, b).map((image) => norm(subtract(image, b))));
  }

  /** For each position, how many operators leave it within `distance` of itself: more than one at a special position. */
  multiplicities(xyz: Float64Array, distance: number): Uint8Array {
    const fractional = transformPositions(xyz, { rotation: this.toFractional, translation: [0, 0, 0] });
    const counts = new Uint8Array(xyz.length / 3).fill(1);
    const reach = [0, 1, 2].map((axis) => distance * norm(row(this.toFractional, axis)));
    for (const { rotation, translation } of this.group.operators.slice(1)) {
      const image = transformPositions(fractional, {
        rotation,
        translation: scale(translation, 1 / TRANSLATION_PARTS),
      });
      for (let at = 0; at < image.length; at += 3) {
        let axis = 0;
        for (; axis < 3; axis++) {
          const apart = image[at + axis] - fractional[at + axis];
          if (Math.abs(apart - Math.floor(apart + 0.5)) > reach[axis]) break;
        }
        if (axis === 3) counts[at / 3]++;
      }
    }
    return counts;
  }

  /** Of the atoms at `fractional`, the one nearest to any image of `point`, and that image. */
  nearestAtom(fractional: Float64Array, point: Vec3): { atom: number; distance: number; position: Vec3 } {
    const [xx, xy, xz, , yy, yz, , , zz] = this.toCartesian;
    let [least, atom, best] = [Infinity, 0, point];
    for (const operator of this.group.operators) {
      const image = moved(operator, apply(this.toFractional, point));
      const [u0, v0, w0] = image;
      for (let at = 0; at < fractional.length; at += 3) {
        let w = fractional[at + 2] - w0;
        w -= Math.floor(w + 0.5);
        if (w * w * zz * zz >= least) continue;
        let u = fractional[at] - u0;
        let v = fractional[at + 1] - v0;
        u -= Math.floor(u + 0.5);
        v -= Math.floor(v + 0.5);
        const x = xx * u + xy * v + xz * w;
        const y = yy * v + yz * w;
        const squared = x * x + y * y + zz * zz * w * w;
        if (squared >= least) continue;
        least = squared;
        atom = at / 3;
        best = [fractional[at] - u, fractional[at + 1] - v, fractional[at + 2] - w];
      }
    }
    return { atom, distance: Math.sqrt(least), position: apply(this.toCartesian, best) };
  }
}

/** In 24ths of an edge. */
const LIMITS = [2, 3, 4, 6, 8, 12, 16, 24];
const boxes = new Map<string, Vec3>();

/** The fractional corner of a small box from the origin that holds an image of every point. */
export function asymmetricBox({ name, operators }: SpaceGroup): Vec3 {
  // The operators permute the cubes of a 24³ grid, or on hexagonal axes their halves, so one point of each decides.
  const [STEPS, EDGE] = [3, 3 * TRANSLATION_PARTS];
  const table = Int32Array.from(
    operators.flatMap(({ rotation: r, translation: t }) =>
      [0, 1, 2].flatMap((i) => [r[3 * i], r[3 * i + 1], r[3 * i + 2], STEPS * t[i] + 4 * EDGE]),
    ),
  );
  const inBox = (x: number, y: number, z: number, limit: Vec3): boolean => {
    for (let at = 0; at < table.length; at += 12) {
      let axis = 2;
      for (
        let i = at + 8;
        axis >= 0 && (table[i] * x + table[i + 1] * y + table[i + 2] * z + table[i + 3]) % EDGE < STEPS * limit[axis];
        i -= 4
      )
        axis--;
      if (axis < 0) return true;
    }
    return false;
  };
  const translations = operators.flatMap(({ translation }) => translation).reduce(divisor, 12);
  const covers = (limit: Vec3): boolean => {
    // Larger cubes do as well where the box and the translations are made of them.
    const size = limit.reduce(divisor, translations);
    const count = 24 / size;
    const cubes = count * count * count;
    // A stride that is prime to 24 finds a gap early.
    for (let n = 0, cube = 0; n < cubes; n++, cube = (cube + 5003) % cubes) {
      const x = STEPS * size * (cube % count);
      const y = STEPS * size * (((cube / count) | 0) % count);
      const z = STEPS * size * ((cube / (count * count)) | 0) + size;
      if (!inBox(x + size, y + 2 * size, z, limit) || !inBox(x + 2 * size, y + size, z, limit)) return false;
    }
    return true;
  };
  const volume = ([x, y, z]: Vec3): number => x * y * z;
  if (!boxes.has(name)) {
    const candidates = LIMITS.flatMap((z) => LIMITS.flatMap((y) => LIMITS.map((x): Vec3 => [x, y, z])));
    const large = candidates.filter((limit) => volume(limit) * operators.length >= 24 * 24 * 24);
    boxes.set(name, scale(large.sort((a, b) => volume(a) - volume(b)).find(covers)!, 1 / 24));
  }
  return boxes.get(name)!;
}
