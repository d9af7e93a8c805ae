// The words and the parts of a report that describe a sweep.
import { binOf, type Facts, type Overlay, type Picture } from '../../../report/report.js';
import { type Devices, previewFrame } from '../frames.js';
import { beamCentreOf } from '../placement.js';
import type { Prescan } from '../prescan/prescan.js';
import type { SweepSummary } from '../result-schemas.js';
import type { Sweep } from '../sweep.js';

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
  devices: Devices,
  sweep: Sweep,
  frame: number,
  overlays: Overlay[] = [],
): Promise<Picture> {
  const { width, height } = sweep.detector;
  const bin = binOf(width, height);
  const values = await previewFrame(devices, sweep, frame, bin);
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
    bin,
    colours: 'grey',
    overlays: [...overlays, ...beam],
  };
}

/** A report has a section for each of this many sweeps. The data files have them all. */
export const MAX_SECTIONS = 8;
