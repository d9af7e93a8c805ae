// Student's t in several dimensions, as a proposal: its heavy tails reach where a posterior is wider than it seemed.
import { sum } from '../../numeric/linalg.js';
import { log } from '../../numeric/math.js';
import { inner, type Matrix, solveLower, type Vector } from '../../numeric/matrix.js';
import type { Random } from '../../numeric/random.js';

const FREEDOM = 4;

/** The logarithm of a triangular factor's determinant. */
export const logVolumeOf = (factor: Matrix): number => sum(factor.map((row, i) => log(row[i])));

export class StudentT {
  readonly logVolume: number;

  /** `factor` is Cholesky's, of the scale matrix. */
  constructor(
    private readonly centre: Vector,
    private readonly factor: Matrix,
  ) {
    this.logVolume = logVolumeOf(factor);
  }

  draw(random: Random): number[] {
    // Two exponential numbers add up to χ² with four degrees of freedom.
    const width = Math.sqrt(FREEDOM / (-2 * log(random.uniform() * random.uniform())));
    const z = this.centre.map(() => width * random.normal());
    return this.centre.map((centre, i) => centre + inner(this.factor[i], z));
  }

  /** Up to a constant that depends only on the number of dimensions. */
  logDensity(x: Vector): number {
    const z = solveLower(
      this.factor,
      x.map((value, i) => value - this.centre[i]),
    );
    return -this.logVolume - ((FREEDOM + z.length) / 2) * log(1 + inner(z, z) / FREEDOM);
  }
}
