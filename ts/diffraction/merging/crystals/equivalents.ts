// A sample of every crystal's normalised intensities, sorted by the lattice's whole symmetry. Crystals are compared on it
// before their Laue group is known, and whichever way each was indexed.
import { contains, generatedGroups, roundMatrix, sameMatrix } from '../../../crystal/point-group.js';
import { ReflectionSymmetry, laueRotations } from '../../../crystal/space-group.js';
import { product, reciprocalMetric } from '../../../crystal/unit-cell.js';
import { clamp, indicesWhere, median, range, square, thinned } from '../../../numeric/linalg.js';
import { exp, log } from '../../../numeric/math.js';
import { inverse, multiply, type Mat3, type Vec3 } from '../../../numeric/vec3.js';
import { crystalOfFrames } from '../dataset.js';
import { unmergedEngine } from '../engines.js';
import type { Job } from '../job.js';
import { ReflectionSet } from '../reflection-set.js';
import type { Setting } from '../setting.js';
import { Lattice } from '../symmetry/lattice.js';
import { normalise } from '../symmetry/symmetry.js';

/** In degrees. Cells that differ as crystals of one form do can be confused up to about this far from a symmetry. */
const CONFUSABLE = 3;
/** Observations in the sample: for each crystal, and at least and at most in all. */
const SAMPLE = { each: 1500, least: 30_000, most: 300_000 };
/** The pairs of one reflection grow with the square of this. */
const LONGEST_RUN = 150;
/** Before scaling, even strong observations of one crystal differ by a few per cent. */
const ERRORS = { a: 1, b: 0.05, c: 0 };
/** No intensity counts as more than this many times the mean, so that none decides a correlation. */
const GREATEST = 5;
/** The sample ends where the merged data's mean I/σ falls to this. */
const LEAST_SIGNAL = 2;
const ROW = { width: 11, isym: 3, crystal: 4, intensity: 5, sigma: 6 };

/** The rotations of the lattice by their numbers. The identity is 0. */
export class Rotations {
  readonly count: number;
  /** `times[a][b]` is the number of a·b. */
  readonly times: number[][];
  readonly inverses: number[];
  private readonly matrices: Mat3[];

  constructor(private readonly setting: Setting) {
    const matrices = (this.matrices = laueRotations(setting.group));
    this.count = matrices.length;
    const numberOf = (m: Mat3): number => matrices.findIndex((other) => sameMatrix(other, roundMatrix(m)));
    this.times = matrices.map((a) => matrices.map((b) => numberOf(multiply(a, b))));
    this.inverses = this.times.map((row) => row.indexOf(0));
  }

  /** In rising order. */
  subgroups(): number[][] {
    const { matrices } = this;
    return generatedGroups(matrices).map((group) => indicesWhere(this.count, (i) => contains(group, matrices[i])));
  }

  onGivenIndices(rotation: number): Mat3 {
    const { change } = this.setting;
    return roundMatrix(multiply(inverse(change), multiply(this.matrices[rotation], change)), 12);
  }
}

export interface Entry {
  crystal: number;
  /** The rotation that takes its index to the run's. */
  rotation: number;
  inverseDSquared: number;
  /** I over its crystal's mean at that resolution, less 1; the variance of that; and a weight that falls from 1 with it. */
  value: number;
  variance: number;
  weight: number;
}

export interface Equivalents {
  rotations: Rotations;
  /** Each holds what the lattice's symmetry relates, in general positions. */
  runs: Entry[][];
  /** How many entries each crystal has. */
  counts: number[];
}

/** Divides one crystal's entries by their own fall-off, from the means of the inner and the outer half. */
function normaliseCrystal(entries: Entry[]): void {
  const middle = median(entries.map(({ inverseDSquared }) => inverseDSquared));
  const [inner, outer] = [true, false].map((isInner) => {
    const half = entries.filter(({ inverseDSquared }) => inverseDSquared < middle === isInner);
    const meanOf = (term: (entry: Entry) => number): number => half.reduce((sum, e) => sum + term(e), 0) / half.length;
    // Where there is only noise, the mean is taken to be its own standard error.
    const mean = Math.max(
      meanOf(({ value }) => value),
      Math.sqrt(meanOf(({ variance }) => variance) / half.length),
    );
    return { at: meanOf(({ inverseDSquared }) => inverseDSquared), mean };
  });
  const slope = log(outer.mean / inner.mean) / (outer.at - inner.at) || 0;
  for (const entry of entries) {
    const mean = outer.mean * exp(slope * (entry.inverseDSquared - outer.at));
    entry.value = clamp(entry.value / mean, -GREATEST, GREATEST) - 1;
    entry.variance /= square(mean);
    entry.weight = 1 / (1 + 4 * entry.variance);
  }
}

export async function sampleEquivalents(job: Job, crystals: number): Promise<Equivalents> {
  const { runtime, dataset } = job;
  const lattice = new Lattice(dataset, CONFUSABLE);
  const { setting } = await lattice.laueClass(lattice.rotations);
  const share = Math.min(1, clamp(SAMPLE.each * crystals, SAMPLE.least, SAMPLE.most) / job.measured);
  using set = await ReflectionSet.sort(job, setting, { lots: [0, share] });
  const { model, wilson } = await normalise(set);
  const { params, inputs } = model.forEngines(ERRORS);
  const own = {
    extraColumns: 0,
    greatestInverseDSquared: Math.max(wilson.limitOfSignal(LEAST_SIGNAL), job.resolution[1] / 4),
  };
  // The rows of the unmerged file, with the crystal's number for the batch's.
  const labels = Float32Array.from([...crystalOfFrames(dataset.sweeps)].flatMap((crystal) => [crystal, 0, 0]));
  const [symmetry, metric] = [new ReflectionSymmetry(setting.group), reciprocalMetric(setting.cell)];
  const runs: Entry[][] = [];
  for (const part of set.ranges) {
    const extras = new Float32Array();
    const { rows } = await runtime.evaluate(
      unmergedEngine,
      { ...params, ...own },
      { ...inputs, ...part, labels, extras },
    );
    for (let start = 0, end = 0; start < rows.length; start = end) {
      const index: Vec3 = [rows[start], rows[start + 1], rows[start + 2]];
      while (rows[end] === index[0] && rows[end + 1] === index[1] && rows[end + 2] === index[2]) end += ROW.width;
      if (symmetry.epsilon(index) > 1 || symmetry.isCentric(index)) continue;
      const inverseDSquared = product(metric, index, index);
      const mean = wilson.at(inverseDSquared);
      const places = thinned(range((end - start) / ROW.width), LONGEST_RUN).map((i) => start + i * ROW.width);
      runs.push(
        places.map((at) => ({
          crystal: rows[at + ROW.crystal],
          rotation: (rows[at + ROW.isym] - 1) >> 1,
          inverseDSquared,
          value: rows[at + ROW.intensity] / mean,
          variance: square(rows[at + ROW.sigma] / mean),
          weight: 0,
        })),
      );
    }
  }
  const byCrystal = range(crystals).map((): Entry[] => []);
  for (const run of runs) for (const entry of run) byCrystal[entry.crystal].push(entry);
  byCrystal.forEach(normaliseCrystal);
  return { rotations: new Rotations(setting), runs, counts: byCrystal.map(({ length }) => length) };
}

/** Calls `visit` with each pair of a run, and the rotation that takes the first one's index to the second's. */
export function eachPair(
  { runs, rotations }: Equivalents,
  visit: (a: Entry, b: Entry, rotation: number) => void,
): void {
  const { times, inverses } = rotations;
  for (const run of runs)
    for (let j = 1; j < run.length; j++) {
      const back = times[inverses[run[j].rotation]];
      for (let i = 0; i < j; i++) visit(run[i], run[j], back[run[i].rotation]);
    }
}
