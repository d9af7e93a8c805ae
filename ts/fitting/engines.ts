// The fitting engines in C++: a grid's marginals, and HistFactory models. The rest of the field's arithmetic is compiled
// from the user's formulas.
import { defineEngine, definePart, type ParamsOf } from '../runtime/engine.js';
import { flag, list, SEED, whole } from '../runtime/params.js';

export const projectEngine = defineEngine(
  {
    name: 'fitting.project',
    params: {
      /** A block's shape, and for each projection how many neighbours it joins along each axis. */
      shape: list(whole(1, 1 << 28)),
      projections: list(list(whole(1, 1 << 28))),
    },
    inputs: { chi2: 'f64', logMass: 'f64' },
    outputs: { mass: 'f64', least: 'f64' },
    results: { scale: 'number', best: 'numbers', undefinedPoints: 'number' },
  },
  (_, { chi2 }) => 24 * chi2,
);

export type Projected = ParamsOf<typeof projectEngine>;

/** The most working memory that the teams of one call on a binned model have together. */
export const BINNED_WORKING_BYTES = 536870912;

/** kernels/fitting/binned_layout.hpp describes the lists. */
export const binnedModel = definePart({
  name: 'BinnedModel',
  inputs: { channels: 'i32', modifiers: 'i32', nominal: 'f64', coefficients: 'f64', sigma: 'f64', tau: 'f64' },
});

/** For each row of `values`: half the deviance of one data set, its gradient, and what each bin, or each cell, expects. */
export const binnedLikelihoodEngine = defineEngine(
  {
    name: 'fitting.binnedLikelihood',
    parts: [binnedModel],
    params: { withCells: flag },
    inputs: { data: 'f64', values: 'f64' },
    outputs: { misfits: 'f64', gradients: 'f64', rates: 'f64', cells: 'f64' },
  },
  () => BINNED_WORKING_BYTES,
);

/** Fits each data set from each start, within that start's limits. Outputs are [start][data set], with `kept` values each. */
export const binnedFitsEngine = defineEngine(
  {
    name: 'fitting.binnedFits',
    parts: [binnedModel],
    params: { firstKept: whole(0), kept: whole(0) },
    inputs: { data: 'f64', starts: 'f64', low: 'f64', high: 'f64' },
    outputs: { misfits: 'f64', converged: 'u8', values: 'f64' },
  },
  () => BINNED_WORKING_BYTES,
);

/** Toys `first` to before `first + count`. A measurement is Gaussian where its sigma is above 0, and otherwise Poisson. */
export const binnedToysEngine = defineEngine(
  {
    name: 'fitting.binnedToys',
    params: { seed: SEED, stream: whole(0), first: whole(0), count: whole(0, 1 << 24) },
    inputs: { means: 'f64', sigmas: 'f64' },
    outputs: { data: 'f64' },
  },
  ({ count }, { means }) => 8 * count * means,
);
