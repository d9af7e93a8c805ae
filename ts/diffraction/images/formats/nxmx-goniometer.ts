// The goniometer of an NXmx entry: which axis turns, by how much, and where the others stand.
import { InputError } from '../../../base/errors.js';
import type { Hdf5Object } from '../../../io/hdf5/object.js';
import { sum } from '../../../numeric/linalg.js';
import { goniometerOf } from '../axes.js';
import { finite } from '../header.js';
import { chainAt, measures, readChain, steady, textOf, type Transformation, type Varying } from './nexus.js';

/** In degrees: how far the readback of a motor that stands still may wander. */
const JITTER = 0.05;
/** In degrees a frame. Less is no scan. */
const LEAST_STEP = 2e-4;
/** An axis that moves by less than this share of another's step only jitters. */
const LEAST_SHARE = 0.02;
/** Of a slow scan's steps, at least this share go the same way. A standing motor's go both ways. */
const ONE_WAY = 0.9;
/** Frames that start this many widths apart are screening shots, whose width only the stated step tells. */
const SCREENING_GAP = 1.5;
/** So many like steps in a row are no jitter. */
const STEADY_FRAMES = 3;

type Rotation = Pick<Transformation, 'parent' | 'name' | 'setting' | 'settings'>;

export interface NxmxGoniometer extends Varying {
  /** Each frame's start angle, where the file lists them. */
  starts?: number[];
}

/** The step that the fields beside a rotation state, or 0. */
async function statedStep({ parent, name, setting }: Rotation): Promise<number> {
  const field = async (suffix: string): Promise<number | undefined> =>
    finite((await measures(await parent?.get(name + suffix)))[0]);
  return (
    (await field('_increment_set')) ??
    (await field('_range_average')) ??
    (await field('_increment')) ??
    ((await field('_end')) ?? setting) - setting
  );
}

/** The longest stretch of angles that follow one another by about `step`. */
function longestRun(angles: readonly number[], step: number): readonly number[] {
  let best = { first: 0, end: 1 };
  for (let first = 0, end = 2; end <= angles.length; end++) {
    if (Math.abs(angles[end - 1] - angles[end - 2] - step) > Math.abs(step) / 2) first = end - 1;
    if (end - first > best.end - best.first) best = { first, end };
  }
  return angles.slice(best.first, best.end);
}

/** The slope of a line through the angles. A scan is ordered in round numbers, so it has only the digits that they tell. */
function fittedStep(angles: readonly number[]): number {
  const places = angles.map((_, i) => i - (angles.length - 1) / 2);
  const mean = sum(angles) / angles.length;
  const spread = sum(places.map((place) => place * place));
  const slope = sum(places.map((place, i) => place * (angles[i] - mean))) / spread;
  const residuals = angles.map((angle, i) => angle - mean - slope * places[i]);
  const error = Math.sqrt(sum(residuals.map((value) => value * value)) / Math.max(angles.length - 2, 1) / spread);
  for (let digits = 1; digits < 12; digits++) {
    const rounded = Number(slope.toPrecision(digits));
    if (Math.abs(rounded - slope) <= 3 * error) return rounded;
  }
  return Number(slope.toPrecision(12));
}

/** From the listed angles alone; 0 for an axis that stands still for most frames. */
function observedStep(settings: readonly number[]): number {
  const steps = settings.slice(1).map((angle, i) => angle - settings[i]);
  const median = steps.toSorted((a, b) => a - b)[steps.length >> 1];
  if (!(Math.abs(median) > LEAST_STEP)) return 0;
  const goesOneWay = steps.filter((step) => step * median > 0).length >= ONE_WAY * steps.length;
  if (!goesOneWay && settings.every((angle) => Math.abs(angle - settings[0]) < JITTER)) return 0;
  return fittedStep(longestRun(settings, median));
}

async function stepOf(axis: Rotation): Promise<number> {
  const stated = await statedStep(axis);
  const width = Math.abs(stated) > LEAST_STEP ? stated : 0;
  if (axis.settings.length < 2) return width;
  const observed = observedStep(axis.settings);
  return width !== 0 && Math.abs(observed) > SCREENING_GAP * Math.abs(width) ? width : observed;
}

/** The index of the axis that turns during the frames, or −1. */
function scannedAxis(name: string, chain: readonly Transformation[], steps: readonly number[]): number {
  const moving = [...chain.keys()].filter((i) => steps[i] !== 0);
  // An axis with one setting stands still beside one that lists its angles, whatever increment it states.
  const listing = moving.filter((i) => chain[i].settings.length > 1);
  const candidates = listing.length > 0 ? listing : moving;
  const largest = Math.max(...candidates.map((i) => Math.abs(steps[i])));
  const turning = candidates.filter((i) => Math.abs(steps[i]) > LEAST_SHARE * largest);
  if (turning.length > 1) {
    const names = turning.map((i) => chain[i].name).join(' and ');
    throw new InputError(`${name}: more than one goniometer axis turns at once (${names})`);
  }
  return turning[0] ?? -1;
}

/** Whether an axis turns steadily for some frames, and not just from one wedge to the next. */
function turnsSomewhere({ settings }: Rotation): boolean {
  let run = 0;
  for (let i = 2; i < settings.length; i++) {
    const step = settings[i] - settings[i - 1];
    const isSteady = Math.abs(step - (settings[i - 1] - settings[i - 2])) < Math.abs(step) / 2;
    run = isSteady ? run + 1 : 0;
    if (run >= STEADY_FRAMES && Math.abs(settings[i] - settings[i - run - 1]) > JITTER) return true;
  }
  return false;
}

/** Before NXmx, the angles stood in a group of their own, with no direction. */
async function olderGoniometer(sample: Hdf5Object): Promise<NxmxGoniometer | undefined> {
  const parent = await sample.get('goniometer');
  for (const name of ['omega', 'phi']) {
    const settings = await measures(await parent?.get(name));
    const start = settings[0] ?? (await measures(await parent?.get(`${name}_start`)))[0] ?? 0;
    const step = await stepOf({ parent, name, setting: start, settings });
    if (step) return { ...steady({ start, step }), starts: settings };
  }
  return undefined;
}

export async function readGoniometer(sample: Hdf5Object | undefined, warnings: string[]): Promise<NxmxGoniometer> {
  if (!sample) return steady({});
  const { links: chain, fault } = await readChain(sample, textOf(await (await sample.get('depends_on'))?.values()));
  const steps = await Promise.all(chain.map((axis) => (axis.rotates && !fault ? stepOf(axis) : 0)));
  const scanned = scannedAxis(sample.name, chain, steps);
  if (scanned >= 0) {
    const others = chain.filter(({ rotates }, i) => rotates && i !== scanned);
    const second = others.find(turnsSomewhere);
    if (second)
      throw new InputError(
        `${sample.name}: ${second.name} turns during some frames, beside ${chain[scanned].name}; only one axis may be scanned`,
      );
    return {
      tracks: others.map(({ settings }) => ({ settings, tolerance: JITTER })),
      headerAt: (frame) => ({ ...goniometerOf(chainAt(chain, frame), scanned), step: steps[scanned] }),
      starts: chain[scanned].settings,
    };
  }
  const older = await olderGoniometer(sample);
  if (older && fault) warnings.push(`${fault}, so the angles of its goniometer group are used`);
  if (older) return older;
  if (fault) return steady({ goniometerFault: fault });
  const outermost = chain.findLastIndex(({ rotates }) => rotates);
  return steady(outermost < 0 ? {} : goniometerOf(chain, outermost));
}
