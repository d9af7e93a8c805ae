// What `spots` and `azint` share: their options, the pre-scan, and a sweep's summary.
import type { FileSystem } from '../../../base/source.js';
import type { AnalysisContext, JobSize } from '../../../job/analysis.js';
import { countMasked } from '../masks.js';
import { estimateImages } from '../open.js';
import type { ImageOptions } from '../options.js';
import { beamCentreOf, detectorDistance } from '../placement.js';
import { prescan } from '../prescan/prescan.js';
import type { SweepSummary } from '../result-schemas.js';
import type { Quantity, Sweep } from '../sweep.js';

export const estimate = (options: ImageOptions, files: FileSystem): Promise<JobSize> => estimateImages(files, options);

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
