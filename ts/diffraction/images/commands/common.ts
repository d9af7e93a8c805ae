// What `spots` and `azint` share: opening the images, the pre-scan, and the parts of a report that describe a sweep.
import type { FileSystem } from '../../../io/source.js';
import type { Facts, Overlay, Picture } from '../../../report/report.js';
import type { AnalysisContext, JobSize } from '../../../runtime/analysis.js';
import { readFrame } from '../frames.js';
import { countMasked } from '../masks.js';
import { estimateImages } from '../open.js';
import { IMAGE_FLAGS, type ImageOverrides } from '../options.js';
import { beamCentreOf, detectorDistance } from '../placement.js';
import { prescan, type Prescan } from '../prescan/prescan.js';
import { MASKED, type Quantity, type Sweep } from '../sweep.js';

export interface ImageOptions extends ImageOverrides {
  /** Files, folders or HDF5 master files. */
  images: readonly string[];
  /** Masks hot pixels and the beam stop's shadow first, and looks for the beam centre. */
  prescan?: boolean;
}

export const IMAGE_OPTION_NAMES = ['images', 'prescan', ...Object.keys(IMAGE_FLAGS)];

export interface SweepSummary {
  /** The first file's. */
  name: string;
  frames: number;
  /** Counted from 1. */
  missingFrames: number[];
  startAngle: number;
  oscillation: number;
  /** Each is absent where neither header nor flags gave it. */
  wavelength?: number;
  distance?: number;
  beamCentre?: number[];
  maskedPixels: number;
  prescan?: Omit<Prescan, 'sweep'>;
}

export const estimate = ({ images }: ImageOptions, files: FileSystem): Promise<JobSize> =>
  estimateImages(files, images);

/** A context that also keeps its warnings, for the report. */
export function keepingWarnings(context: AnalysisContext): AnalysisContext & { warnings: string[] } {
  const warnings: string[] = [];
  const warn = (message: string): void => {
    warnings.push(message);
    context.warn(message);
  };
  return { ...context, warnings, warn };
}

export async function scanIfAsked(
  context: AnalysisContext,
  sweep: Sweep,
  asked: boolean | undefined,
): Promise<[Sweep, SweepSummary['prescan']]> {
  if (!asked) return [sweep, undefined];
  const { sweep: masked, ...found } = await prescan(context, sweep);
  return [masked, found];
}

export function summarise(sweep: Sweep, found: SweepSummary['prescan']): SweepSummary {
  const known = <T>(quantity: Quantity, value: T): T | undefined =>
    sweep.unknown.includes(quantity) ? undefined : value;
  return {
    name: sweep.name,
    frames: sweep.scan.frames,
    missingFrames: sweep.missing.map((frame) => frame + 1),
    startAngle: sweep.scan.start,
    oscillation: sweep.scan.step,
    wavelength: known('wavelength', sweep.beam.wavelength),
    distance: known('distance', detectorDistance(sweep.detector)),
    beamCentre: known('beamCentre', beamCentreOf(sweep.detector, sweep.beam.direction)),
    maskedPixels: countMasked(sweep.mask),
    prescan: found,
  };
}

const rounded = (value: number, decimals: number): string => String(Number(value.toFixed(decimals)));
export const pointText = (point: readonly number[]): string => point.map((value) => value.toFixed(1)).join(', ');
export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

export function scanText({ frames, startAngle, oscillation }: SweepSummary): string {
  return oscillation === 0
    ? counted(frames, 'still')
    : `${counted(frames, 'frame')} of ${rounded(oscillation, 4)}° from ${rounded(startAngle, 4)}°`;
}

export function prescanText({ hotPixels, shadowPixels, beamCentres: [centre] }: Omit<Prescan, 'sweep'>): string {
  const beam = centre
    ? `the beam seems to be at ${pointText([centre.x, centre.y])}`
    : 'the background does not show where the beam is';
  return `${counted(hotPixels, 'hot pixel')}, ${shadowPixels} in shadow; ${beam}`;
}

export function sweepFacts({ detector }: Sweep, summary: SweepSummary, more: [string, string][]): Facts {
  const { wavelength, distance, beamCentre } = summary;
  const rows: [string, string][] = [
    ['Frames', scanText(summary)],
    ['Detector', `${detector.width} × ${detector.height} pixels`],
    ['Wavelength', wavelength ? `${rounded(wavelength, 5)} Å` : 'unknown'],
    ['Distance', distance ? `${rounded(distance, 3)} mm` : 'unknown'],
    ['Beam centre', beamCentre ? `${pointText(beamCentre)} pixels` : 'unknown'],
    ['Masked pixels', `${summary.maskedPixels}`],
  ];
  if (summary.prescan) rows.push(['Pre-scan', prescanText(summary.prescan)]);
  return { kind: 'facts', rows: [...rows, ...more] };
}

export async function framePicture(
  { runtime }: AnalysisContext,
  sweep: Sweep,
  frame: number,
  overlays: Overlay[] = [],
): Promise<Picture> {
  const { width, height } = sweep.detector;
  const values = await readFrame(runtime, sweep, frame);
  const mask = new Uint8Array(values.length);
  for (let i = 0; i < mask.length; i++) mask[i] = +(values[i] === MASKED);
  const [x, y] = (!sweep.unknown.includes('beamCentre') && beamCentreOf(sweep.detector, sweep.beam.direction)) || [];
  const beam: Overlay[] =
    x === undefined || y === undefined
      ? []
      : [{ name: 'Beam centre', shape: 'cross', x: [x], y: [y], radius: width / 60 }];
  return {
    kind: 'picture',
    title: `Frame ${frame + 1}`,
    width,
    height,
    values,
    mask,
    colours: 'grey',
    overlays: [...overlays, ...beam],
  };
}

/** A report has a section for each of this many sweeps. The data files have them all. */
export const MAX_SECTIONS = 8;

/** An empty cell stands for a value that does not exist. */
export const cell = (value: number, digits = 8): string =>
  Number.isFinite(value) ? String(Number(value.toPrecision(digits))) : '';

/** Quoted, and never a formula to a spreadsheet. */
export const textCell = (text: string): string =>
  `"${text.replace(/^(?=\s*[=+\-@]|[\t\r])/, "'").replaceAll('"', '""')}"`;
