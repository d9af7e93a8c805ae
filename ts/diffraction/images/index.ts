import type { RunOptions } from '../../job/options.js';
import { runAnalysis, type Run } from '../../job/run-analysis.js';
import type { AzintOptions } from './options.js';
import type { SpotsOptions } from './options.js';
import type { AzintResult } from './result-schemas.js';
import type { SpotsResult } from './result-schemas.js';

export type { AzintOptions, AzintResult, SpotsOptions, SpotsResult };
export type { AzimuthalOptions, ImageOverrides, SpotOptions } from './options.js';

/** `isobit spots`: finds the strong spots in detector images. */
export const spots = async (options: SpotsOptions & RunOptions): Promise<Run<SpotsResult>> =>
  runAnalysis((await import('./commands/spots.js')).spotsAnalysis, options);

/** `isobit azint`: integrates detector images azimuthally, and sums regions of interest. */
export const azint = async (options: AzintOptions & RunOptions): Promise<Run<AzintResult>> =>
  runAnalysis((await import('./commands/azint.js')).azintAnalysis, options);
