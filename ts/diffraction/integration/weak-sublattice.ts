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
/** Each I/σ is clipped to this range, so that a few places on ice or on another crystal's spots do not count for much. */
const SIGNAL_LIMITS = [-4, 4] as const;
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
  const digit = (axis: number): number => ((hkl[at + axis] % prime) + prime) % prime;
  return (digit(0) * prime + digit(1)) * prime + digit(2);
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
  return [...members].flatMap(([kind, reflections]) =>
    thinned(reflections, kind === ON_LATTICE ? Infinity : perClass).map((n) => ({
      kind,
      partials: range(firstPartial[n + 1] - firstPartial[n])
        .map((i) => firstPartial[n] + i)
        .map((i) => ({ frame: frame[i], partiality: partiality[i], x: centre[2 * i], y: centre[2 * i + 1] })),
    })),
  );
}

/** The partials that hold most of a reflection. Fainter ones add more noise than signal. */
function withoutTails({ kind, partials }: Place): Place {
  const largest = Math.max(...partials.map(({ partiality }) => partiality));
  return { kind, partials: partials.filter(({ partiality }) => partiality > 0.3 * largest) };
}

/** Gives a test of whether a place is `clearance` pixels from all of the lattice's own spots. */
function clearOf(own: readonly Place[], clearance: number): (place: Place) => boolean {
  // Each spot is listed in its own band of rows and the two beside it, so a place need look in one band only.
  const bands: Place['partials'][] = [];
  const bandOf = (y: number): number => Math.max(Math.floor(y / clearance), 0) + 1;
  for (const spot of own.flatMap(({ partials }) => partials))
    for (const next of [-1, 0, 1]) (bands[bandOf(spot.y) + next] ??= []).push(spot);
  const isClear = ({ frame, x, y }: Place['partials'][number]): boolean =>
    (bands[bandOf(y)] ?? []).every(
      (spot) => Math.abs(spot.frame - frame) > 1 || square(spot.x - x) + square(spot.y - y) > square(clearance),
    );
  return ({ partials }) => partials.every(isClear);
}

/** Fits the learnt profiles at the places. The lattice's own spots must be among them, to be kept out of the background. */
async function measurePlaces(
  runtime: Runtime,
  { integrator }: LearntSweep,
  run: Run,
  places: readonly Place[],
): Promise<Measurement[]> {
  const partials = places.flatMap((place) => place.partials);
  if (partials.length === 0) return [];
  using predicted = runtime.own({
    frame: await runtime.upload(
      'i32',
      Int32Array.from(partials, ({ frame }) => frame),
    ),
    partiality: await runtime.upload(
      'f32',
      Float32Array.from(partials, ({ partiality }) => partiality),
    ),
    centre: await runtime.upload('f32', Float32Array.from(partials.flatMap(({ x, y }) => [x, y]))),
  });
  const { measured } = await integrator.measure({ first: run.first, end: run.end, predicted });
  const { fit, fitVariance, flags } = await runtime.take(measured);
  let next = 0;
  return places.flatMap(({ kind, partials: own }) => {
    const rows = own.map((_, i) => next + i);
    next += own.length;
    if (!rows.every((row) => flags[row] & PartialFlag.fitted)) return [];
    const counts = sum(rows.map((row) => fit[row]));
    const signal = counts / Math.sqrt(sum(rows.map((row) => fitVariance[row])));
    return [{ kind, counts, signal: clamp(signal, ...SIGNAL_LIMITS) }];
  });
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
    const between = [...halves, ...thirds].filter(({ kind }) => kind !== ON_LATTICE).map(withoutTails);
    const isClear = clearOf(own, CLEARANCE * largestSpot(learnt.integrator.sizes, dMin));
    measurements.push(await measurePlaces(runtime, learnt, run, [...own, ...between.filter(isClear)]));
  }
  const all = measurements.flat();
  const meanCounts = (some: readonly Measurement[]): number => sum(some.map(({ counts }) => counts)) / some.length;
  const ownCounts = meanCounts(all.filter(({ kind }) => kind === ON_LATTICE));
  return FRACTIONS.flatMap((fraction, kind) => {
    const members = all.filter((measurement) => measurement.kind === kind);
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
