// Sorts frames into sweeps, by their geometry, their angles and the numbers in their names.
import { withoutCompressionSuffix } from '../../io/compression.js';
import type { ImageFile, ImageHeader } from './header.js';
import type { ImageOverrides } from './options.js';
import type { Frame } from './sweep.js';

/** A longer gap starts a new sweep, so that screening shots numbered by their angle stay apart. */
const MAX_GAP = 10;
/** In steps. A frame follows on if it starts this near the end of the last, or, for a readback that jitters, this near its place in the scan. */
const FOLLOWS_WITHIN = 0.1;
const JITTERS_WITHIN = 0.4;
/** The weight of each frame in the running mean of how far the start angles are from their places. */
const OFFSET_WEIGHT = 0.25;
/** A share of the wavelength. To a still such a change is one of its cell's size, which each crystal refines for itself. */
const PULSE_JITTER = 0.01;

export interface FrameGroup {
  file: ImageFile;
  frames: (Frame | undefined)[];
  doses: (number | undefined)[];
  /** Of each of its files that gives one. */
  wavelengths: number[];
  start: number;
  step: number;
  warnings: string[];
}

/** A name as text and numbers in turn. */
export const nameParts = (name: string): string[] => withoutCompressionSuffix(name).split(/(\d+)/);

/** Orders frame_9 before frame_10. */
export function compareNames(a: readonly string[], b: readonly string[]): number {
  for (let i = 0; i < a.length && i < b.length; i++) {
    if (a[i] === b[i]) continue;
    return (i % 2 ? Number(a[i]) - Number(b[i]) : 0) || (a[i] < b[i] ? -1 : 1);
  }
  return a.length - b.length;
}

/** By how much the one number that tells two names apart has grown; 0 if they differ in any other way. */
function numberGap(before: string, after: string): number {
  const [a, b] = [nameParts(before), nameParts(after)];
  const i = a.findIndex((part, k) => part !== b[k]);
  return a.length === b.length && i % 2 === 1 && a.every((part, k) => k <= i || part === b[k])
    ? Number(b[i]) - Number(a[i])
    : 0;
}

type Measure = number | readonly number[] | undefined;

function near(a: Measure, b: Measure, tolerance: number): boolean {
  if (typeof a === 'object' && typeof b === 'object') return a.every((value, i) => near(value, b[i], tolerance));
  return typeof a === 'number' && typeof b === 'number' ? Math.abs(a - b) <= tolerance : a === b;
}

/** Equal to within the jitter of a motor's readback, and for stills within that of a free-electron laser's pulses. */
function sameInstrument(a: ImageHeader, b: ImageHeader, areStills: boolean): boolean {
  return (
    a.width === b.width &&
    a.height === b.height &&
    (['encoding', 'type', 'bigEndian', 'bias'] as const).every((key) => a.format[key] === b.format[key]) &&
    near(a.pixelSize, b.pixelSize, 1e-6) &&
    near(a.distance, b.distance, 0.05) &&
    near(a.beamCentre, b.beamCentre, 0.25) &&
    near(a.twoTheta, b.twoTheta, 0.01) &&
    near(a.wavelength, b.wavelength, areStills ? PULSE_JITTER * (a.wavelength ?? 0) : 2e-4) &&
    near(a.placement?.origin, b.placement?.origin, 0.05) &&
    near(a.placement?.fast, b.placement?.fast, 2e-4) &&
    near(a.placement?.slow, b.placement?.slow, 2e-4)
  );
}

const sameRotation = (a: ImageHeader, b: ImageHeader): boolean =>
  near(a.axis, b.axis, 1e-3) && near(a.mounting, b.mounting, 1e-3) && near(a.step ?? 0, b.step ?? 0, 2e-4);

/** The difference of two angles, within half a turn. */
const turned = (from: number, to: number): number => to - from - 360 * Math.round((to - from) / 360);

interface Shot {
  file: ImageFile;
  frame: Frame | undefined;
  start: number | undefined;
  dose: number | undefined;
}

class Grouper {
  readonly groups: FrameGroup[] = [];
  private last?: Shot;
  /** The angle that the headers have advanced by since the group's first frame. */
  private travelled = 0;
  /** How far the last start angle lies beyond the scan's recent course. */
  private excess = 0;
  /** The sum of the squares by which single steps differ from the stated one. */
  private squaredSurplus = 0;
  constructor(private readonly flags: ImageOverrides) {}

  /** How many frames on from the last one a shot is; 0 if it belongs to another sweep. */
  private advance(group: FrameGroup, last: Shot, shot: Shot): number {
    const { startAngle, oscillation } = this.flags;
    const sameFile = shot.file === last.file;
    if (shot.file.mask !== group.file.mask) return 0;
    if (!sameFile && !sameInstrument(group.file.header, shot.file.header, group.step === 0)) return 0;
    if (group.step === 0) return (oscillation ?? shot.file.header.step ?? 0) === 0 ? 1 : 0;
    const gap = sameFile ? 1 : numberGap(last.file.name, shot.file.name);
    if (gap < 1 || !sameRotation(group.file.header, shot.file.header)) return 0;
    const manyInFile = last.file.frames.length > 1;
    if (startAngle !== undefined || oscillation !== undefined || shot.start === undefined || last.start === undefined) {
      return gap <= (manyInFile ? 1 : MAX_GAP + 1) ? gap : 0;
    }
    const angle = turned(last.start, shot.start);
    const fits = (frames: number, step: number): boolean =>
      Math.abs(angle - frames * step) <= FOLLOWS_WITHIN * Math.abs(step) + 1e-4 ||
      Math.abs(this.excess + angle - frames * step) <= JITTERS_WITHIN * Math.abs(step);
    const candidates = gap <= MAX_GAP + 1 && !manyInFile ? [gap, 1] : [1];
    if (group.frames.length === 1 && candidates.some((frames) => fits(frames, -group.step))) {
      group.step = -group.step;
      group.warnings.push(
        `the start angles run against the stated step, so the scan is taken to go by ${group.step}° a frame`,
      );
    }
    const frames = candidates.find((count) => fits(count, group.step)) ?? 0;
    if (frames === 0) return 0;
    this.travelled += angle;
    const surplus = angle - frames * group.step;
    this.excess = (1 - OFFSET_WEIGHT) * (this.excess + surplus);
    this.squaredSurplus += surplus * surplus;
    return frames;
  }

  add(shot: Shot): void {
    const { file } = shot;
    let group = this.groups.at(-1);
    const advance = group && this.last ? this.advance(group, this.last, shot) : 0;
    if (!group || advance === 0) {
      this.finish();
      const step = this.flags.oscillation ?? file.header.step ?? 0;
      group = {
        file,
        frames: [],
        doses: [],
        wavelengths: [],
        start: this.flags.startAngle ?? shot.start ?? 0,
        step,
        warnings: [],
      };
      this.groups.push(group);
    }
    if (file !== this.last?.file) {
      group.warnings.push(...(file.warnings ?? []));
      if (file.header.wavelength !== undefined) group.wavelengths.push(file.header.wavelength);
    }
    for (let i = 1; i <= Math.max(advance, 1); i++) {
      group.frames.push(i >= advance ? shot.frame : undefined);
      group.doses.push(i >= advance ? shot.dose : undefined);
    }
    this.last = shot;
  }

  /** A header rounds its step, which over a long sweep adds up: then the start angles know better. */
  finish(): void {
    const group = this.groups.at(-1);
    if (group && this.travelled !== 0) {
      const steps = group.frames.length - 1;
      const drift = Math.abs(this.travelled - steps * group.step);
      const jitter = Math.sqrt(this.squaredSurplus / steps);
      if (drift > Math.max(0.02 * Math.abs(group.step) + 2e-4, 3 * jitter) && steps >= 20)
        group.step = this.travelled / steps;
    }
    this.travelled = 0;
    this.excess = 0;
    this.squaredSurplus = 0;
  }
}

/** The files must be in the order of `compareNames`. */
export function groupFrames(files: readonly ImageFile[], flags: ImageOverrides): FrameGroup[] {
  const grouper = new Grouper(flags);
  for (const file of files) {
    const { start, step = 0, dose } = file.header;
    file.frames.forEach((frame, i) => {
      const planned = start === undefined ? undefined : start + i * step;
      grouper.add({ file, frame, start: file.starts?.[i] ?? planned, dose: file.doses?.[i] ?? dose });
    });
  }
  grouper.finish();
  return grouper.groups;
}
