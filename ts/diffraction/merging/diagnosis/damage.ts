// Radiation damage. The loss of resolution shows in the scale model's B. Changes to the structure, which no scale can
// undo, show in Rcp: the disagreement of all pairs of equivalents that were measured up to a dose.
import { range, square, sum, thinned } from '../../../numeric/linalg.js';
import { exp } from '../../../numeric/math.js';
import { firstFrames, type Sweep } from '../dataset.js';
import { DOSE_SUMS, doseSumsEngine } from '../engines.js';
import type { ReflectionSet } from '../reflection-set.js';
import type { FrameResult } from '../result-schemas.js';
import type { Scaling } from '../scaling/scaling.js';
import { Correlation } from '../statistics.js';
import type { Damage } from './result-schemas.js';

const MOST_STEPS = 1000;
const LISTED_STEPS = 60;
/** Rcp is given from this many pairs on. */
const LEAST_PAIRS = 100;
/** The crystal is spent when reflections at the resolution limit have fallen to this share, as for Henderson's dose limit. */
const SPENT = 0.5;
/** Damage only grows. B must correlate with the dose by this much, or it follows the crystal's shape. */
const STEADY = 0.8;
/** The structure has changed where late pairs have this many times the χ² of early ones, and Rcp has risen by this factor. */
const CHANGED = { chiSquared: 1.6, rcp: 1.15, earlyShare: 0.2 };
/** The suggested last frame keeps this share of the reflections, as damaged ones are worth more than none. */
const KEPT_REFLECTIONS = 0.9;

type DoseSums = Record<(typeof DOSE_SUMS)[number], number>;

/** Whether the sweeps follow each other on one crystal: each starts with the B at which the last one ended. */
function isOneHistory(sweeps: readonly Sweep[], frames: readonly FrameResult[]): boolean {
  const first = firstFrames(sweeps);
  return sweeps.slice(1).every(({ crystal }, i) => {
    const [start, end, next] = [first[i], first[i + 1] - 1, first[i + 1]].map((frame) => frames[frame].b);
    return (crystal !== undefined && crystal === sweeps[i].crystal) || Math.abs(next - end) < Math.abs(next - start);
  });
}

/** One wavelength's observations. Those of two differ without any damage, so they are never paired. */
interface Scaled {
  set: ReflectionSet;
  scaling: Scaling;
}

/** The sums up to each step of dose. */
async function cumulativeSums(
  parts: readonly Scaled[],
  doses: Int32Array,
  steps: number,
  dMin: number,
): Promise<DoseSums[]> {
  const totals = new Float64Array(steps * DOSE_SUMS.length);
  for (const { set, scaling } of parts) {
    const { wilson, wilsonStep } = scaling.wilson;
    const { params, inputs } = scaling.model.forEngines(scaling.errors);
    const own = { wilsonStep, steps, signalLimit: 1 / square(dMin), matesApart: scaling.errors.matesApart };
    const sums = await set.tally(doseSumsEngine, { ...params, ...own }, { ...inputs, wilson, doses });
    sums.forEach((value, at) => (totals[at] += value));
  }
  for (let at = DOSE_SUMS.length; at < totals.length; at++) totals[at] += totals[at - DOSE_SUMS.length];
  return range(steps).map(
    (step) => Object.fromEntries(DOSE_SUMS.map((name, i) => [name, totals[step * DOSE_SUMS.length + i]])) as DoseSums,
  );
}

const rcpOf = ({ pairs, difference, intensity }: DoseSums): number =>
  pairs < LEAST_PAIRS ? NaN : difference / intensity;

/** The step from which equivalents disagree by more than their errors explain, or −1. Weaker frames alone do not do that. */
function onsetOfChange(sums: readonly DoseSums[]): number {
  const all = sums.at(-1)!;
  const pairsOfPart = Math.max(LEAST_PAIRS, CHANGED.earlyShare * all.pairs);
  const early = sums.find(({ pairs }) => pairs >= pairsOfPart);
  const beforeLate = sums.findLast(({ pairs }) => all.pairs - pairs >= pairsOfPart);
  if (!early || !beforeLate || beforeLate.pairs < early.pairs) return -1;
  const lateChiSquared = (all.chiSquared - beforeLate.chiSquared) / (all.pairs - beforeLate.pairs);
  if (lateChiSquared < (CHANGED.chiSquared * early.chiSquared) / early.pairs) return -1;
  const limit = CHANGED.rcp * rcpOf(early);
  return rcpOf(all) > limit ? sums.findLastIndex((own) => !(rcpOf(own) > limit)) : -1;
}

/** The mean rise in B at each step of dose, from the start of each history. NaN where no frame was used. */
function risesInB(histories: readonly (readonly FrameResult[])[], stepOf: (frame: number) => number): number[] {
  const rises: number[][] = [];
  for (const history of histories) {
    const isUsed = ({ used, observations }: FrameResult): boolean => used && observations > 0;
    const fresh = history.find(isUsed)?.b ?? 0;
    history.forEach((frame, i) => isUsed(frame) && (rises[stepOf(i)] ??= []).push(frame.b - fresh));
  }
  return Array.from(rises, (values) => (values ? sum(values) / values.length : NaN));
}

/** For rotation data that were scaled to `dMin`. */
export async function findDamage(
  parts: readonly Scaled[],
  frames: readonly FrameResult[],
  dMin: number,
): Promise<Damage> {
  const { sweeps } = parts[0].set.job.dataset;
  const first = firstFrames(sweeps);
  const perSweep = !isOneHistory(sweeps, frames);
  const histories = perSweep ? sweeps.map((_, i) => frames.slice(first[i], first[i + 1])) : [frames];
  const length = Math.max(...histories.map((history) => history.length));
  const framesInStep = Math.ceil(length / MOST_STEPS);
  const stepOf = (frame: number): number => Math.floor(frame / framesInStep);
  const doses = Int32Array.from(histories.flatMap((history) => history.map((_, frame) => stepOf(frame))));
  const steps = stepOf(length - 1) + 1;
  const sums = await cumulativeSums(parts, doses, steps, dMin);
  const all = sums[steps - 1];

  const rises = risesInB(histories, stepOf);
  const trend = new Correlation();
  rises.forEach((rise, step) => trend.add(step, rise));
  const leftAt = (rise: number): number => exp(-rise / (2 * square(dMin)));
  const deltaB = rises.at(-1) ?? NaN;
  // A correlation is not given for a few frames, over which the smoothed B is a straight line anyway.
  const fades = leftAt(deltaB) < SPENT && !(trend.value() < STEADY);
  const spent = fades ? rises.findIndex((rise) => leftAt(rise) < SPENT) : -1;
  const changed = onsetOfChange(sums);
  const onset = Math.min(...[spent, changed].filter((step) => step >= 0));
  const complete = sums.findIndex(({ reflections }) => reflections >= KEPT_REFLECTIONS * all.reflections);
  const last = Math.max(onset, complete);

  const frameOf = (step: number): number => {
    const frame = Math.min(length, (step + 1) * framesInStep) - 1;
    return perSweep ? frame + 1 : frames[frame].batch;
  };
  const listed = [...thinned(range(steps - 1), LISTED_STEPS - 1), steps - 1];
  return {
    perSweep,
    deltaB,
    leftAtLimit: leftAt(deltaB),
    fades,
    changes: changed >= 0,
    onsetFrame: Number.isFinite(onset) ? frameOf(onset) : NaN,
    lastFrame: Number.isFinite(last) ? frameOf(last) : NaN,
    curve: listed.map((step) => ({
      frame: frameOf(step),
      rcp: rcpOf(sums[step]),
      reflections: sums[step].reflections / all.reflections,
    })),
  };
}
