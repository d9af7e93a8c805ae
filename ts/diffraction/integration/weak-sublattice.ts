// Looks for reflections between the points of the indexed lattice. Under a pseudo-translation a whole class of them is
// too weak for the spot finder, and the lattice of the strong ones has a smaller cell or a false centring. Integrating
// many such places shows their mean intensity.
import { clamp, median, quantile, range, square, sum, thinned } from '../../numeric/linalg.js';
import { apply, matrixOf, norm } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { IndexedSweep } from '../indexing/index-sweeps.js';
import { type LatticeFraction, latticeFractions } from '../indexing/lattice-search.js';
import type { IndexedObservations } from '../indexing/observations.js';
import { PartialFlag } from '../integrated.js';
import type { SpotSizes } from './engines.js';
import { type LearntSweep, framesIn, spreadRuns, steadyRuns } from './learn.js';
import { type Prediction, type Run, predictBlock } from './predict.js';

/** Places are measured out to the resolution within which this share of the indexed spots lie, where they are strongest. */
const INNER_SHARE = 0.35;

/** The places measured in each class of halves and of thirds. */
interface Look {
  halves: number;
  thirds: number;
  /** Thirds are 26 times as many as the lattice's points, so they are sought within this share of the 1/d of halves. */
  reachOfThirds: number;
}

/** A second look follows if the first raises suspicion. It compares all classes over one range of resolution. */
const FIRST_LOOK: Look = { halves: 250, thirds: 100, reachOfThirds: 0.6 };
const SECOND_LOOK: Look = { halves: 1500, thirds: 700, reachOfThirds: 1 };
/** The second look reads this many times the frames of the first. */
const SECOND_LOOK_FRAMES = 5;
/** In standard errors of a class's mean I/σ: what earns a second look, and what then counts as real. */
const SUSPICIOUS = 3;
const SIGNIFICANT = 7;
const LEAST_PLACES = 20;
/** A place must be this many standard deviations of a spot from the lattice's own spots, on its frames and the next. */
const CLEARANCE = 6;
/** Of a place's partials, those below this share of the largest add more noise than signal. */
const LEAST_OF_LARGEST = 0.3;
/** Each I/σ is clipped to this size, so that a few places on ice or on another crystal's spots do not count for much. */
const MOST_SIGNAL = 4;
/** A real class has this many times the signal of its controls, and this share of the lattice's own intensity. */
const OVER_CONTROLS = 3;
const LEAST_STRENGTH = 0.002;

interface Place {
  /** Its class's number in `FRACTIONS`, or `ON_LATTICE`. */
  kind: number;
  partials: { frame: number; partiality: number; x: number; y: number }[];
}

interface Measurement {
  kind: number;
  counts: number;
  signal: number;
}

const FRACTIONS = latticeFractions([2, 3]);
const ON_LATTICE = -1;

/** For each residue of the indices modulo a prime, as a number in that base, the class that it belongs to. */
function kindsByResidue(prime: number): number[] {
  const kinds = new Array<number>(prime * prime * prime).fill(ON_LATTICE);
  FRACTIONS.forEach((entry, kind) => {
    if (entry.prime !== prime) return;
    for (let multiple = 1; multiple < prime; multiple++)
      kinds[
        residueOf(
          entry.fraction.map((value) => Math.round(multiple * prime * value)),
          0,
          prime,
        )
      ] = kind;
  });
  return kinds;
}

function residueOf(hkl: ArrayLike<number>, at: number, prime: number): number {
  let residue = 0;
  for (let axis = 0; axis < 3; axis++) residue = residue * prime + (((hkl[at + axis] % prime) + prime) % prime);
  return residue;
}

/** The lattice's own reflections in a run, and up to `perClass` places of each class of a prime. */
async function predictPlaces(
  runtime: Runtime,
  run: Run,
  prediction: Prediction,
  prime: number,
  perClass: number,
): Promise<Place[]> {
  const finer = {
    geometry: run.geometry,
    crystal: { knots: run.crystal.knots.map((knot) => matrixOf((i) => knot[i] / prime)) },
  };
  const block = await predictBlock(runtime, finer, prediction, run.first, run.end);
  const { hkl, firstPartial, frame, partiality, centre } = await runtime.take(block.predicted);
  const kinds = kindsByResidue(prime);
  const members = new Map<number, number[]>(kinds.map((kind) => [kind, []]));
  for (let n = 0; n < hkl.length / 3; n++) {
    const kind = kinds[residueOf(hkl, 3 * n, prime)];
    let recorded = 0;
    for (let i = firstPartial[n]; i < firstPartial[n + 1]; i++) recorded += partiality[i];
    if (kind === ON_LATTICE || recorded > 0.5) members.get(kind)!.push(n);
  }
  const places: Place[] = [];
  for (const [kind, reflections] of members)
    for (const n of kind === ON_LATTICE ? reflections : thinned(reflections, perClass)) {
      let largest = 0;
      for (let i = firstPartial[n]; i < firstPartial[n + 1]; i++) largest = Math.max(largest, partiality[i]);
      const partials: Place['partials'] = [];
      for (let i = firstPartial[n]; i < firstPartial[n + 1]; i++)
        if (kind === ON_LATTICE || partiality[i] > LEAST_OF_LARGEST * largest)
          partials.push({ frame: frame[i], partiality: partiality[i], x: centre[2 * i], y: centre[2 * i + 1] });
      places.push({ kind, partials });
    }
  return places;
}

/** Gives a test of whether a place is `clearance` pixels from all of the lattice's own spots. */
function clearOf(own: readonly Place[], clearance: number): (place: Place) => boolean {
  // Each spot is listed in its own band of rows and the two beside it, so a place need look in one band only.
  const bands: Place['partials'][] = [];
  const bandOf = (y: number): number => Math.max(Math.floor(y / clearance), 0) + 1;
  for (const { partials } of own)
    for (const spot of partials)
      for (let band = bandOf(spot.y) - 1; band <= bandOf(spot.y) + 1; band++) (bands[band] ??= []).push(spot);
  const isClear = ({ frame, x, y }: Place['partials'][number]): boolean => {
    const spots = bands[bandOf(y)] ?? [];
    for (let i = 0; i < spots.length; i++) {
      const across = spots[i].x - x;
      if (across * across > clearance * clearance || Math.abs(spots[i].frame - frame) > 1) continue;
      if (square(across) + square(spots[i].y - y) <= square(clearance)) return false;
    }
    return true;
  };
  return ({ partials }) => partials.every(isClear);
}

/** Fits the learnt profiles at the places. The lattice's own spots must be among them, to be kept out of the background. */
async function measurePlaces(
  runtime: Runtime,
  { integrator }: LearntSweep,
  run: Run,
  places: readonly Place[],
): Promise<Measurement[]> {
  const count = sum(places.map(({ partials }) => partials.length));
  if (count === 0) return [];
  const frame = new Int32Array(count);
  const partiality = new Float32Array(count);
  const centre = new Float32Array(2 * count);
  let filled = 0;
  for (const { partials } of places)
    for (let i = 0; i < partials.length; i++, filled++) {
      frame[filled] = partials[i].frame;
      partiality[filled] = partials[i].partiality;
      centre[2 * filled] = partials[i].x;
      centre[2 * filled + 1] = partials[i].y;
    }
  const uploads = await Promise.all([
    runtime.upload('i32', frame),
    runtime.upload('f32', partiality),
    runtime.upload('f32', centre),
  ]);
  using predicted = runtime.own({ frame: uploads[0], partiality: uploads[1], centre: uploads[2] });
  const { measured } = await integrator.measure({ first: run.first, end: run.end, predicted });
  const { fit, fitVariance, flags } = await runtime.take(measured);
  const measurements: Measurement[] = [];
  let row = 0;
  for (const { kind, partials } of places) {
    let counts = 0;
    let variance = 0;
    let isFitted = true;
    for (const end = row + partials.length; row < end; row++) {
      counts += fit[row];
      variance += fitVariance[row];
      isFitted &&= (flags[row] & PartialFlag.fitted) !== 0;
    }
    const signal = clamp(counts / Math.sqrt(variance), -MOST_SIGNAL, MOST_SIGNAL);
    if (isFitted) measurements.push({ kind, counts, signal });
  }
  return measurements;
}

/** The largest standard deviation of a spot, in pixels, out to a resolution. */
function largestSpot({ maxLength, across, along }: SpotSizes, dMin: number): number {
  const shells = Math.ceil(across.length / (dMin * maxLength));
  return Math.max(...across.slice(0, shells), ...along.slice(0, shells));
}

interface ClassMean {
  fraction: LatticeFraction;
  /** The mean of the clipped I/σ, and its standard error. */
  signal: number;
  error: number;
  /** The mean counts, over those of the lattice's own reflections. */
  strength: number;
}

async function measureClasses(
  runtime: Runtime,
  learnt: LearntSweep,
  runs: readonly Run[],
  dMin: number,
  look: Look,
): Promise<ClassMean[]> {
  const prediction = { ...learnt.prediction, dMin };
  const ofThirds = { ...prediction, dMin: dMin / look.reachOfThirds };
  const measurements: Measurement[][] = [];
  for (const run of runs) {
    const share = (run.end - run.first) / framesIn(runs);
    const halves = await predictPlaces(runtime, run, prediction, 2, Math.ceil(share * look.halves));
    const thirds = await predictPlaces(runtime, run, ofThirds, 3, Math.ceil(share * look.thirds));
    const own = halves.filter(({ kind }) => kind === ON_LATTICE);
    const between = [...halves, ...thirds].filter(({ kind }) => kind !== ON_LATTICE);
    const isClear = clearOf(own, CLEARANCE * largestSpot(learnt.integrator.sizes, dMin));
    measurements.push(await measurePlaces(runtime, learnt, run, [...own, ...between.filter(isClear)]));
  }
  const byKind = new Map<number, Measurement[]>([ON_LATTICE, ...FRACTIONS.keys()].map((kind) => [kind, []]));
  for (const ofRun of measurements) for (const measurement of ofRun) byKind.get(measurement.kind)!.push(measurement);
  const meanCounts = (some: readonly Measurement[]): number => sum(some.map(({ counts }) => counts)) / some.length;
  const ownCounts = meanCounts(byKind.get(ON_LATTICE)!);
  return FRACTIONS.flatMap((fraction, kind) => {
    const members = byKind.get(kind)!;
    if (members.length < LEAST_PLACES) return [];
    const signal = sum(members.map((member) => member.signal)) / members.length;
    const variance = sum(members.map((member) => square(member.signal - signal))) / (members.length - 1);
    const error = Math.sqrt(Math.max(variance, 1) / members.length);
    return [{ fraction, signal, error, strength: meanCounts(members) / ownCounts }];
  });
}

/**
 * The signal that a class would have without reflections of its own. Ice and other crystals raise all classes, a
 * streak raises halves and thirds along its direction, and a harmonic of the wavelength raises all seven halves.
 */
function controlFor(tested: ClassMean, classes: readonly ClassMean[]): number {
  const others = classes.filter((other) => other !== tested);
  const magnitudes = ({ fraction }: ClassMean): number[] => fraction.fraction.map(Math.abs);
  const isAlongStreak = (other: ClassMean): boolean =>
    other.fraction.prime !== tested.fraction.prime &&
    magnitudes(other).every((value, axis) => (value === 0) === (magnitudes(tested)[axis] === 0));
  const halves = others.filter(({ fraction }) => fraction.prime === 2).map(({ signal }) => signal);
  const harmonic = tested.fraction.prime === 2 && halves.length > 3 ? [Math.min(...halves)] : [];
  const typical = others.length > 0 ? median(others.map(({ signal }) => signal)) : 0;
  return Math.max(typical, ...harmonic, ...others.filter(isAlongStreak).map(({ signal, error }) => signal - 2 * error));
}

/** The class that stands out the most from its controls, by so many standard errors at least. */
function outstanding(classes: readonly ClassMean[], standardErrors: number): ClassMean | undefined {
  const scores = classes.map((tested) => {
    const control = Math.max(controlFor(tested, classes), 0);
    const isStrongEnough = tested.signal > OVER_CONTROLS * control && tested.strength > LEAST_STRENGTH;
    return isStrongEnough ? (tested.signal - control) / tested.error : 0;
  });
  const best = Math.max(...scores);
  return best > standardErrors ? classes[scores.indexOf(best)] : undefined;
}

/** Where the indexed lattice lacks points, if it does, and their mean intensity as a share of its own. */
export async function findWeakSublattice(
  runtime: Runtime,
  sweep: IndexedSweep,
  { hkl }: IndexedObservations,
  learnt: LearntSweep,
): Promise<Pick<ClassMean, 'fraction' | 'strength'> | undefined> {
  const lengths = thinned(range(hkl.length / 3), 1000).map((n) =>
    norm(apply(sweep.crystal.knots[0], [hkl[3 * n], hkl[3 * n + 1], hkl[3 * n + 2]])),
  );
  const dMin = Math.max(1 / quantile(lengths, INNER_SHARE), learnt.prediction.dMin);
  if (!outstanding(await measureClasses(runtime, learnt, learnt.runs, dMin, FIRST_LOOK), SUSPICIOUS)) return undefined;
  const length = Math.ceil(framesIn(learnt.runs) / learnt.runs.length);
  const runs = spreadRuns(steadyRuns(sweep), SECOND_LOOK_FRAMES * learnt.runs.length, length);
  return outstanding(await measureClasses(runtime, learnt, runs, dMin, SECOND_LOOK), SIGNIFICANT);
}
