// What each channel and sample of a workspace expects after the fit, beside the data.
import { type Cell, csvText } from '../../io/csv.js';
import { range, square, sum } from '../../numeric/linalg.js';
import { applied, inner } from '../../numeric/matrix.js';
import type { Plot, Section } from '../../report/report.js';
import type { Fitted } from '../minimise/minimise.js';
import type { FitResult } from '../result-schemas.js';
import type { WorkspaceExperiment } from './experiment.js';

/** In errors, for the slopes of the bins' rates. */
const STEP = 1e-4;
/** The largest samples of a channel are drawn. */
const MOST_SAMPLES_DRAWN = 5;
const BAND_COLOUR = '#c9d1d9';

interface Channel {
  name: string;
  data: number[];
  total: number[];
  errors: number[];
  samples: { name: string; contents: number[] }[];
}

/** Of each bin's rate, from the parameters' covariance. */
async function errorsOf(
  experiment: WorkspaceExperiment,
  { x, covariance }: Fitted,
  rates: Float64Array,
): Promise<number[]> {
  if (!covariance) return Array.from(rates, () => NaN);
  const steps = x.map((_, i) => STEP * Math.sqrt(covariance[i][i]));
  const { rates: moved } = await experiment.evaluate(steps.map((step, i) => x.with(i, x[i] + step)));
  return Array.from(rates, (rate, bin) => {
    const slopes = steps.map((step, i) => (step > 0 ? (moved[i * rates.length + bin] - rate) / step : 0));
    const acting = range(x.length).filter((i) => slopes[i] !== 0);
    const own = acting.map((i) => slopes[i]);
    const part = acting.map((i) => acting.map((j) => covariance[i][j]));
    return Math.sqrt(inner(own, applied(part, own)));
  });
}

function plotOf({ name, data, total, errors, samples }: Channel): Plot {
  const edges = data.flatMap((_, bin) => [bin, bin + 1]);
  const stepped = (values: readonly number[]): number[] => values.flatMap((value) => [value, value]);
  const drawn = samples.toSorted((a, b) => sum(b.contents) - sum(a.contents)).slice(0, MOST_SAMPLES_DRAWN);
  const least = Math.min(...total.filter((rate) => rate > 0));
  const isSteep = Math.max(...total) > 100 * least;
  return {
    kind: 'plot',
    title: name,
    x: { label: 'Bin', min: 0, max: data.length },
    y: isSteep ? { label: 'Events', scale: 'log', min: least / 10 } : { label: 'Events', min: 0 },
    series: [
      {
        x: edges,
        y: stepped(total.map((rate, bin) => Math.max(rate - errors[bin], rate / 100))),
        upper: stepped(total.map((rate, bin) => rate + errors[bin])),
        colour: BAND_COLOUR,
      },
      ...drawn.map(({ name, contents }) => ({ name, x: edges, y: stepped(contents), style: 'dashed' as const })),
      { name: 'model and its error', x: edges, y: stepped(total) },
      {
        name: 'data',
        x: data.map((_, bin) => bin + 0.5),
        y: data,
        error: data.map(Math.sqrt),
        style: 'points',
        colour: '#1c2127',
      },
    ],
  };
}

function rowsOf({ name, data, total, errors, samples }: Channel): Cell[][] {
  return data
    .flatMap((count, bin) => [
      [name, bin, 'data', '', count],
      [name, bin, 'total', '', total[bin], errors[bin]],
      ...samples.map((sample) => [name, bin, 'sample', sample.name, sample.contents[bin]]),
    ])
    .map((row) => (row.length < 6 ? [...row, undefined] : row));
}

export async function channelsAt(
  experiment: WorkspaceExperiment,
  best: Fitted,
): Promise<{ goodness: FitResult['goodness']; csv: string; section: Section }> {
  const { rates, cells } = await experiment.evaluate([best.x], { withCells: true });
  const errors = await errorsOf(experiment, best, rates);
  const channels = experiment.model.channels.map(({ name, firstBin, bins, samples }): Channel => {
    const part = (values: ArrayLike<number>, first = firstBin): number[] => range(bins).map((i) => values[first + i]);
    return {
      name,
      data: part(experiment.model.counts),
      total: part(rates),
      errors: part(errors),
      samples: samples.map((sample) => ({ name: sample.name, contents: part(cells, sample.firstCell) })),
    };
  });
  const goodness = channels.map(({ name, data, total }) => {
    const terms = total.flatMap((rate, bin) => (rate > 0 ? [square(data[bin] - rate) / rate] : []));
    return [name, { chi2: sum(terms), bins: terms.length }];
  });
  return {
    goodness: Object.fromEntries(goodness),
    csv: csvText(['channel', 'bin', 'kind', 'sample', 'events', 'error'], channels.flatMap(rowsOf)),
    section: { title: 'Channels after the fit', blocks: channels.map(plotOf) },
  };
}
