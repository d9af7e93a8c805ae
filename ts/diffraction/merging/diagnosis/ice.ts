// Ice rings in the intensities. A ring raises the errors of the reflections on it, adds to their intensities, and takes
// from those whose background it raises. All equivalents suffer alike, so no agreement shows it: only a comparison with
// the reflections on either side does (Thorn et al., Acta Cryst. D73, 729, 2017).
import { once } from '../../../job/units.js';
import { range, square } from '../../../numeric/linalg.js';
import { log } from '../../../numeric/math.js';
import { solvePositive } from '../../../numeric/matrix.js';
import { ICE_RINGS } from '../../images/ice-rings.js';
import { MERGED } from '../engines.js';
import type { Band } from '../exclusions.js';
import type { Merged } from '../merged.js';

export interface Ice {
  /** The spacings in Å of the rings that the spots, the errors or the intensities show. */
  rings: number[];
  /** The rings that distort the intensities, and the bands that hold them. */
  harmful: number[];
  bands: Band[];
}

/** In 1/Å, from a ring's middle: its core; how far its harm is taken to reach, at least and at most; and its surroundings. */
const REACH = { core: 0.002, least: 0.003, most: 0.007, step: 0.001, surroundings: 0.024 };
/** The strongest rings of cubic ice, which hexagonal ice has too, and those of hexagonal ice alone. */
const STRONG = { cubic: [3.661, 2.249, 1.916], hexagonal: [3.895, 3.438, 2.068] };
/** In standard errors: what proves a ring; what proves harm on a ring that is known; and on a further one after that. */
const EVIDENCE = { proof: 5.5, harm: 3, furtherHarm: 2.5 };
/** A Wilson plot has bends of its own, which shift the mean of a logarithm by about this much. */
const BENDS = { intensity: 0.04, error: 0.02 };
const LEAST_REFLECTIONS = { core: 8, surroundings: 40 };
/** More reflections would add little, as the bends then make half of a ring's error. */
const MOST_REFLECTIONS = 25_000;
/** Intensities are compared on a scale that is linear up to this share of their mean, and logarithmic beyond. */
const LINEAR_UP_TO = 0.25;

const MIDDLES = ICE_RINGS.map((spacing) => 1 / spacing);

/** The reflections around a ring. */
interface Neighbours {
  rows: number[];
  /** Of their 1/d from the ring's. */
  offsets: number[];
  /** Whether each is off this ring and every other. */
  isClear: boolean[];
}

function neighboursOf(merged: Merged): Neighbours[] {
  const all = MIDDLES.map((): Neighbours => ({ rows: [], offsets: [], isClear: [] }));
  for (const row of merged.sample(MOST_REFLECTIONS)) {
    if (merged.at(row, MERGED.absent) || merged.at(row, MERGED.epsilon) > 1) continue;
    const inverseD = Math.sqrt(merged.at(row, MERGED.inverseDSquared));
    // The rings are in order of 1/d.
    let first = 0;
    while (first < MIDDLES.length && inverseD - MIDDLES[first] > REACH.surroundings) first++;
    let end = first;
    let isClear = true;
    for (; end < MIDDLES.length && MIDDLES[end] - inverseD <= REACH.surroundings; end++)
      isClear &&= Math.abs(inverseD - MIDDLES[end]) > REACH.least;
    for (let ring = first; ring < end; ring++) {
      all[ring].rows.push(row);
      all[ring].offsets.push(inverseD - MIDDLES[ring]);
      all[ring].isClear.push(isClear);
    }
  }
  return all;
}

/** A quantity around a ring, less its trend on the clear reflections. */
class Departure {
  private readonly residuals: number[];
  private readonly variance: number;
  private readonly clear: number;

  /** The trend is a constant plus a multiple of each of `terms`. */
  constructor(
    private readonly neighbours: Neighbours,
    values: readonly number[],
    terms: readonly (readonly number[])[],
    private readonly bends: number,
  ) {
    const { isClear } = neighbours;
    const columns = [values.map(() => 1), ...terms];
    const product = (a: readonly number[], b: readonly number[]): number => {
      let total = 0;
      for (let i = 0; i < a.length; i++) if (isClear[i]) total += a[i] * b[i];
      return total;
    };
    const factors = solvePositive(
      columns.flatMap((a) => columns.map((b) => product(a, b))),
      columns.map((a) => product(a, values)),
    );
    this.residuals = [...values];
    columns.forEach((column, k) => {
      for (let i = 0; i < column.length; i++) this.residuals[i] -= (factors?.[k] ?? NaN) * column[i];
    });
    this.clear = product(columns[0], columns[0]);
    this.variance = product(this.residuals, this.residuals) / this.clear;
  }

  /** By how many standard errors the reflections from one distance to another from the ring lie above the trend. */
  excess(from: number, to: number): number {
    const { mean, count } = this.meanBetween(from, to);
    return this.inErrors(mean, count, this.clear);
  }

  /** The same for the core over what lies just beside it, where a thin ring has raised the background alone. */
  sharpness(): number {
    const [core, beside] = [this.meanBetween(0, REACH.core), this.meanBetween(REACH.least, REACH.most)];
    return this.inErrors(core.mean - beside.mean, core.count, beside.count);
  }

  private meanBetween(from: number, to: number): { mean: number; count: number } {
    const { offsets } = this.neighbours;
    let [total, count] = [0, 0];
    for (let i = 0; i < offsets.length; i++) {
      if (Math.abs(offsets[i]) < from || Math.abs(offsets[i]) >= to) continue;
      total += this.residuals[i];
      count++;
    }
    return { mean: total / count, count };
  }

  private inErrors(difference: number, count: number, otherCount: number): number {
    if (Math.min(count, otherCount) < LEAST_REFLECTIONS.core) return 0;
    return difference / Math.sqrt(this.variance * (1 / count + 1 / otherCount) + square(this.bends)) || 0;
  }
}

/** In standard errors: how far a ring raises the errors, and the intensities. `reach` is that of its harm, in 1/Å. */
interface RingTest {
  background: number;
  harm: number;
  reach: number;
}

function testRing(merged: Merged, neighbours: Neighbours): RingTest {
  const { rows, offsets, isClear } = neighbours;
  const clear = rows.filter((_, i) => isClear[i]);
  if (clear.length < LEAST_REFLECTIONS.surroundings) return { background: 0, harm: 0, reach: REACH.least };
  const usual = clear.reduce((total, row) => total + Math.abs(merged.at(row, MERGED.intensity)), 0) / clear.length;
  // On this scale a small shift of the weakest intensities counts, and a few strong ones do not.
  const compressed = rows.map((row) => {
    const relative = merged.at(row, MERGED.intensity) / (LINEAR_UP_TO * usual);
    return Math.sign(relative) * log(1 + Math.abs(relative));
  });
  const intensities = new Departure(neighbours, compressed, [offsets], BENDS.intensity);
  // The variance of one observation, which also grows with its intensity.
  const variances = rows.map((row) => log(square(merged.at(row, MERGED.sigma)) * merged.observations(row)));
  const strengths = compressed.map((value) => Math.max(0, value));
  const errors = new Departure(neighbours, variances, [offsets, strengths, strengths.map(square)], BENDS.error);
  const steps = Math.round((REACH.most - REACH.least) / REACH.step);
  const isSoundFrom = (reach: number): boolean =>
    Math.abs(intensities.excess(reach, reach + 2 * REACH.step)) < EVIDENCE.furtherHarm;
  return {
    background: errors.excess(0, REACH.core),
    harm: Math.max(intensities.excess(0, REACH.core), intensities.sharpness()),
    reach:
      range(steps)
        .map((step) => REACH.least + step * REACH.step)
        .find(isSoundFrom) ?? REACH.most,
  };
}

/** `ringsOfSpots` are the spacings of the rings that the frames' spots show, if there were frames. */
export function findIce(merged: Merged, ringsOfSpots: readonly number[] = []): Ice {
  const neighbours = neighboursOf(merged);
  const testOf = once((d: number) => testRing(merged, neighbours[ICE_RINGS.indexOf(d)]));
  const isKnown = (d: number): boolean =>
    ringsOfSpots.includes(d) || Math.max(testOf(d).background, testOf(d).harm) > EVIDENCE.proof;
  // Ice that shows at all shows in a strong ring, so sound data are spared the others.
  const isIcy = ringsOfSpots.length > 0 || [...STRONG.cubic, ...STRONG.hexagonal].some(isKnown);
  const known = isIcy ? ICE_RINGS.filter(isKnown) : [];
  if (!known.some((d) => testOf(d).harm > EVIDENCE.harm)) return { rings: known, harmful: [], bands: [] };

  // The inner rings are the strongest, and shift weak reflections by many σ, but among strong ones that does not show.
  const shown = ICE_RINGS.filter((d) => testOf(d).harm > EVIDENCE.furtherHarm);
  const isHexagonal = known.some((d) => STRONG.hexagonal.includes(d));
  const implied = [...STRONG.cubic, ...(isHexagonal ? STRONG.hexagonal : [])].filter((d) => d > shown.at(-1)!);
  const harmful = ICE_RINGS.filter((d) => shown.includes(d) || implied.includes(d));
  const bands = harmful.map((d): Band => [square(1 / d - testOf(d).reach), square(1 / d + testOf(d).reach)]);
  return { rings: ICE_RINGS.filter((d) => harmful.includes(d) || known.includes(d)), harmful, bands };
}
