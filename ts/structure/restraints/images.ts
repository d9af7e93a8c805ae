// Symmetry images of atoms in Cartesian ångströms, coded as in kernels/structure/restraints/images.hpp.
import { type SpaceGroup, TRANSLATION_PARTS } from '../../crystal/space-group.js';
import { type UnitCell, basisOfCell } from '../../crystal/unit-cell.js';
import type { Mat3, Vec3 } from '../../numeric/vec3.js';
import { add, apply, inverse, matrixOf, multiply, norm, scale, subtract, transpose } from '../../numeric/vec3.js';
import { type Transform, transformPositions } from '../model.js';

export interface NearImage {
  /** 0 is the atom itself. */
  image: number;
  distance: number;
}

const shiftOf = (image: number): Vec3 => [(image << 16) >> 24, (image << 8) >> 24, image >> 24];

export class CodedImages {
  /** The engines' `symmetry` array. */
  readonly table: Float64Array;
  private readonly toCartesian: Mat3;
  private readonly toFractional: Mat3;
  private readonly operators: Transform[];

  constructor(
    cell: UnitCell,
    private readonly group: SpaceGroup,
  ) {
    this.toCartesian = transpose(basisOfCell(cell));
    this.toFractional = inverse(this.toCartesian);
    this.operators = group.operators.map(({ rotation, translation }) => ({
      rotation: multiply(this.toCartesian, multiply(rotation, this.toFractional)),
      translation: apply(this.toCartesian, scale(translation, 1 / TRANSLATION_PARTS)),
    }));
    this.table = Float64Array.from([
      ...this.toCartesian,
      ...this.operators.flatMap(({ rotation, translation }) => [...rotation, ...translation]),
    ]);
  }

  apply(image: number, x: Vec3): Vec3 {
    if (image === 0) return x;
    const { rotation, translation } = this.operators[image & 255];
    const shift = apply(this.toCartesian, shiftOf(image));
    return add(apply(rotation, add(x, shift)), translation);
  }

  /** As model files write it, such as `2_655`: the operator's number, and the lattice shift that follows it. */
  codeOf(image: number): string {
    const shift = apply(this.group.operators[image & 255].rotation, shiftOf(image));
    return shift.every((cells) => Math.abs(cells) < 5)
      ? `${(image & 255) + 1}_${shift.map((cells) => cells + 5).join('')}`
      : '';
  }

  /** For each operator, the image of `x` nearest to `target`, if it is within `radius`; the nearest first. */
  near(x: Vec3, target: Vec3, radius: number): NearImage[] {
    const found: NearImage[] = [];
    this.operators.forEach(({ rotation, translation }, op) => {
      const back = apply(transpose(rotation), subtract(target, translation));
      const apart = apply(this.toFractional, subtract(back, x));
      const shift: Vec3 = [Math.round(apart[0]), Math.round(apart[1]), Math.round(apart[2])];
      const distance = norm(apply(this.toCartesian, subtract(apart, shift)));
      if (distance < radius)
        found.push({ image: op | ((shift[0] & 255) << 8) | ((shift[1] & 255) << 16) | (shift[2] << 24), distance });
    });
    return found.sort((a, b) => a.distance - b.distance);
  }

  /**
   * The pairs k ≤ l of these points where an image of l may be within `radius` of k, other than a point with itself.
   * With `ownOnly`, just those with k = l. It is a quick sieve for `near`.
   */
  nearPairs(xyz: Float64Array, radius: number, ownOnly = false): [number, number][] {
    const [f, pairs] = [this.toFractional, [] as [number, number][]];
    const [limitA, limitB, limitC] = [0, 3, 6].map((at) => radius * norm([f[at], f[at + 1], f[at + 2]]));
    const offLattice = (value: number): number => Math.abs(value - Math.round(value));
    const points = transformPositions(xyz, { rotation: f, translation: [0, 0, 0] });
    const operators = this.group.operators.map(({ rotation, translation }) =>
      Float64Array.of(...rotation, ...scale(translation, 1 / TRANSLATION_PARTS)),
    );
    for (let l = 0; l < points.length; l += 3) {
      const a = points[l],
        b = points[l + 1],
        c = points[l + 2];
      for (let k = ownOnly ? l : 0; k <= l; k += 3)
        for (let op = Number(k === l); op < operators.length; op++) {
          const m = operators[op];
          if (offLattice(m[0] * a + m[1] * b + m[2] * c + m[9] - points[k]) > limitA) continue;
          if (offLattice(m[3] * a + m[4] * b + m[5] * c + m[10] - points[k + 1]) > limitB) continue;
          if (offLattice(m[6] * a + m[7] * b + m[8] * c + m[11] - points[k + 2]) > limitC) continue;
          pairs.push([k / 3, l / 3]);
          break;
        }
    }
    return pairs;
  }

  /** The symmetry element within reach of `x`: the nearest point on it, and the projection onto its directions. */
  site(x: Vec3, radius: number): { position: Vec3; projector: Mat3; multiplicity: number } {
    // The second pass starts on the element, and so finds the whole group of the site.
    let [position, images] = [x, [] as number[]];
    for (let pass = 0; pass < 2; pass++) {
      images = this.near(position, position, radius).map(({ image }) => image);
      position = scale(images.map((image) => this.apply(image, position)).reduce(add), 1 / images.length);
    }
    const projector = matrixOf(
      (i) => images.reduce((sum, image) => sum + this.operators[image & 255].rotation[i], 0) / images.length,
    );
    return { position, projector, multiplicity: images.length };
  }
}
