// Finds the atoms near a point in a crystal, symmetry mates included.
import type { SpaceGroup } from '../crystal/space-group.js';
import { clamp, square } from '../numeric/linalg.js';
import { type Vec3, norm, row, IDENTITY, apply, subtract, inverse, add } from '../numeric/vec3.js';
import { triple } from './grid.js';
import { Images, moved } from './images.js';
import { type Atoms, positionOf } from './model.js';
import type { ReflectionData } from './reflections.js';

/** In ångströms: the least width of a bin. */
const BIN = 4;

/** An image of an atom near a point. */
export interface Neighbour {
  atom: number;
  distance: number;
  /** Where the image is. */
  position(): Vec3;
  /** Carries any point from beside the image to beside the atom itself. */
  beside(point: Vec3): Vec3;
}

export class Surroundings {
  private readonly images: Images;
  private readonly bins: Vec3;
  /** The share of each edge that one ångström can span. */
  private readonly perAngstrom: Vec3;
  /** Lists of the images in each bin: its latest entry, and each entry's predecessor. */
  private readonly latest: Int32Array;
  private readonly previous: number[] = [];
  /** Each entry's fractional position within the cell, its atom and its operator. */
  private readonly fractional: number[] = [];
  private readonly atoms: number[] = [];
  private readonly operators: number[] = [];
  private readonly positions = new Map<number, Vec3>();

  constructor({ cell, spaceGroup }: Pick<ReflectionData, 'cell' | 'spaceGroup'>) {
    this.images = new Images(cell, spaceGroup);
    this.perAngstrom = triple((axis) => norm(row(this.images.toFractional, axis)));
    this.bins = triple((axis) => clamp(Math.floor(1 / (BIN * this.perAngstrom[axis])), 1, 128));
    this.latest = new Int32Array(this.bins[0] * this.bins[1] * this.bins[2]).fill(-1);
  }

  static of(
    crystal: Pick<ReflectionData, 'cell' | 'spaceGroup'>,
    atoms: Atoms,
    keep: (atom: number) => boolean,
  ): Surroundings {
    const surroundings = new Surroundings(crystal);
    for (let atom = 0; atom < atoms.count; atom++) if (keep(atom)) surroundings.add(atom, positionOf(atoms, atom));
    return surroundings;
  }

  /** Of the model alone, in a cell too large for it to touch its neighbours. */
  static alone(atoms: Atoms, keep: (atom: number) => boolean): Surroundings {
    const edges = triple((axis) => {
      const values = atoms.xyz.filter((_, at) => at % 3 === axis).sort();
      return values.at(-1)! - values[0] + 4 * BIN;
    });
    const spaceGroup = { operators: [{ rotation: IDENTITY, translation: [0, 0, 0] }] } as unknown as SpaceGroup;
    return Surroundings.of({ cell: [...edges, 90, 90, 90], spaceGroup }, atoms, keep);
  }

  add(atom: number, position: Vec3): void {
    this.positions.set(atom, position);
    const own = apply(this.images.toFractional, position);
    this.images.group.operators.forEach((operator, op) => {
      const image = moved(operator, own);
      let bin = 0;
      for (let axis = 0; axis < 3; axis++) {
        const within = image[axis] - Math.floor(image[axis]);
        bin = bin * this.bins[axis] + Math.min(Math.floor(within * this.bins[axis]), this.bins[axis] - 1);
        this.fractional.push(within);
      }
      this.previous.push(this.latest[bin]);
      this.latest[bin] = this.atoms.push(atom) - 1;
      this.operators.push(op);
    });
  }

  /** The nearest first. */
  near(point: Vec3, radius: number): Neighbour[] {
    const { bins, fractional, latest, previous } = this;
    const [xx, xy, xz, , yy, yz, , , zz] = this.images.toCartesian;
    const at = apply(this.images.toFractional, point);
    const low = triple((axis) => Math.floor((at[axis] - radius * this.perAngstrom[axis]) * bins[axis]));
    const high = triple((axis) => Math.floor((at[axis] + radius * this.perAngstrom[axis]) * bins[axis]));
    const found: Neighbour[] = [];
    for (let a = low[0]; a <= high[0]; a++)
      for (let b = low[1]; b <= high[1]; b++)
        for (let c = low[2]; c <= high[2]; c++) {
          const cellA = Math.floor(a / bins[0]);
          const cellB = Math.floor(b / bins[1]);
          const cellC = Math.floor(c / bins[2]);
          const bin = ((a - cellA * bins[0]) * bins[1] + b - cellB * bins[1]) * bins[2] + c - cellC * bins[2];
          for (let entry = latest[bin]; entry >= 0; entry = previous[entry]) {
            const u = at[0] - cellA - fractional[3 * entry];
            const v = at[1] - cellB - fractional[3 * entry + 1];
            const w = at[2] - cellC - fractional[3 * entry + 2];
            const squared = square(xx * u + xy * v + xz * w) + square(yy * v + yz * w) + square(zz * w);
            if (squared < radius * radius) found.push(this.neighbourOf(entry, point, [u, v, w], Math.sqrt(squared)));
          }
        }
    return found.sort((a, b) => a.distance - b.distance);
  }

  /** `offset` is fractional, from the image to `from`. */
  private neighbourOf(entry: number, from: Vec3, offset: Vec3, distance: number): Neighbour {
    const { toCartesian, toFractional, group } = this.images;
    const atom = this.atoms[entry];
    const position = (): Vec3 => subtract(from, apply(toCartesian, offset));
    const beside = (point: Vec3): Vec3 => {
      const back = inverse(group.operators[this.operators[entry]].rotation);
      return add(
        this.positions.get(atom)!,
        apply(toCartesian, apply(back, apply(toFractional, subtract(point, position())))),
      );
    };
    return { atom, distance, position, beside };
  }
}
