// What the package exports of the checks. Each loads when first called: between them they reach every engine.
import type { RunOptions } from '../job/options.js';
import type { Diagnosis } from './doctor.js';
import type { Selftest, SelftestOptions } from './selftest.js';
import type { Finding, Verification, VerifyOptions } from './verify.js';

export type { Diagnosis, Finding, Selftest, SelftestOptions, Verification, VerifyOptions };

/** Reruns the run recorded in `dir`, and compares. */
export const verify = async (options: VerifyOptions): Promise<Verification> =>
  (await import('./verify.js')).verify(options);

/** Checks every engine, on every backend present, against the digests shipped with the package. */
export const selftest = async (options?: SelftestOptions): Promise<Selftest> =>
  (await import('./selftest.js')).selftest(options);

/** Says which backends work here, and how to get the others. */
export const doctor = async (options?: Pick<RunOptions, 'signal'>): Promise<Diagnosis> =>
  (await import('./doctor.js')).doctor(options);
