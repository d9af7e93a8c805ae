// What any sampler gives: draws of equal weight, and what it knows of them.
import type { SampledParameter, SampleResult } from '../result-schemas.js';
import type { Mode } from './modes.js';

export interface Draws {
  /** Each parameter's draws as [step][walker], and then the logarithms of the posterior. */
  columns: Float64Array[];
  walkers: number;
  thin: number;
  summaries: SampledParameter[];
  /** Those that the draws are divided among. */
  modes: readonly Mode[];
  run: Omit<SampleResult, 'converged' | 'parameters' | 'covariance' | 'mode' | 'modes' | 'derived'>;
  facts: [string, string][];
  files: Record<string, Uint8Array | string>;
  failure?: string;
  isImproper?: boolean;
}
