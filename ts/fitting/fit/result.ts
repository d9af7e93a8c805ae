// What `fit` writes to result.json.
import type { Estimates } from '../minimise/estimates.js';
import type { RowAccount } from '../model/rows.js';

export interface FitResult extends Estimates {
  /** At the minimum, with any constraints. In a χ² fit, half the χ². */
  nll: number;
  nllAtStart: number;
  chi2?: number;
  /** How many were fitted. */
  events: number;
  sumOfWeights: number;
  rows: RowAccount;
  /** Pearson's χ² of each plotted observable, over the bins that expect any events. */
  goodness: Record<string, { chi2: number; bins: number }>;
}
