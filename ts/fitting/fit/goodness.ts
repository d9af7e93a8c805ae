// Pearson's test of a fitted density, in bins that are joined until each expects enough for the χ² distribution to hold.
import { square, sum } from '../../numeric/linalg.js';
import type { Fitted } from '../minimise/minimise.js';
import type { GoodnessOfFit } from '../result-schemas.js';
import { binCount } from '../stages/axis.js';
import { chi2Tail } from './chi2.js';
import type { OpenLikelihood } from './open.js';
import type { Projection } from './projections.js';
import type { Bins } from './sample.js';

/** Cochran's rule, in events without weights. */
const LEAST_EXPECTED = 5;

interface ComparedBins {
  data: ArrayLike<number>;
  expected: ArrayLike<number>;
  /** Of the data about the expectation. */
  variances: ArrayLike<number>;
}

/** `fitted` counts the free parameters, and the totals that a model without yields takes from the data. */
function pearsonTest(
  { data, expected, variances }: ComparedBins,
  fitted: number,
  pulls: readonly number[],
): GoodnessOfFit | undefined {
  const groups = [{ data: 0, expected: 0, variance: 0 }];
  const isFull = ({ expected, variance }: (typeof groups)[number]): boolean =>
    variance > 0 && square(expected) >= LEAST_EXPECTED * variance;
  // What is left at the end stays with the last full group.
  let left = sum(Array.from(expected));
  for (let bin = 0; bin < data.length; bin++) {
    let group = groups[groups.length - 1];
    if (isFull(group) && left * group.expected >= LEAST_EXPECTED * group.variance) {
      group = { data: 0, expected: 0, variance: 0 };
      groups.push(group);
    }
    group.data += data[bin];
    group.expected += expected[bin];
    group.variance += variances[bin];
    left -= expected[bin];
  }
  const degreesOfFreedom = groups.length + pulls.length - fitted;
  const value =
    sum(groups.map((group) => square(group.data - group.expected) / group.variance)) + sum(pulls.map(square));
  if (degreesOfFreedom < 1 || !Number.isFinite(value)) return undefined;
  return { statistic: 'pearson', value, degreesOfFreedom, pValue: chi2Tail(value, degreesOfFreedom) };
}

async function binsOfFit(
  { likelihood, density, sample }: OpenLikelihood,
  { x: values }: Fitted,
): Promise<ComparedBins | undefined> {
  const { bins } = likelihood.form;
  if (!bins) return undefined;
  const { weights, totals, weightScale = 1 } = sample as Bins;
  const scaleOf = (bin: number): number => (density.shape.total ? 1 : totals[bin]);
  const expected = (await bins.inEachBin({ values })).map((content, bin) => content * scaleOf(bin));
  const ofTemplates = await bins.templates?.variancesAt({ values });
  const variances = expected.map((mean, bin) => mean * weightScale + (ofTemplates?.[bin] ?? 0) * square(scaleOf(bin)));
  return { data: weights, expected, variances };
}

/** In the bins of a binned fit, and otherwise in those of the plot. Unbinned events of several observables have no one test. */
export async function goodnessOf(
  open: OpenLikelihood,
  best: Fitted,
  projections: readonly Projection[],
): Promise<GoodnessOfFit | undefined> {
  const { likelihood, density, sample, binning } = open;
  if (sample.sumOfWeights === 0) return undefined;
  const compared = (await binsOfFit(open, best)) ?? (projections.length === 1 ? projections[0] : undefined);
  const totals = binning ? sample.count / binCount(binning) : 1;
  const fitted = best.atLimit.filter((isHeld) => !isHeld).length + (density.shape.total ? 0 : totals);
  const [pulls] = await density.computation.onHost(likelihood.pulls)([{ values: best.x }]);
  return compared && pearsonTest(compared, fitted, pulls);
}
