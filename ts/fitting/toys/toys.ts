// `isobit toys`: the pulls of many fits to generated samples.
import { csvText } from '../../io/csv.js';
import { type Run, runAnalysis } from '../../job/run-analysis.js';
import { divide, once } from '../../job/units.js';
import { range, square, sum } from '../../numeric/linalg.js';
import { exp } from '../../numeric/math.js';
import type { Block } from '../../report/report.js';
import type { Runtime } from '../../runtime/runtime.js';
import { fittingAnalysis, type Output } from '../analysis.js';
import { TOYS_COMMAND } from '../commands.js';
import { parameterCount, pointsOf, secondsPerPoint } from '../job-size.js';
import { rounded, summaryText } from '../minimise/report.js';
import { withArraysAsFiles, type WithData } from '../model/in-memory.js';
import type { Context } from '../model/rows.js';
import type { ToysResult, PullSummary } from '../result-schemas.js';
import { type GenerationOptions, toyModelOf } from './model.js';
import { forGenerating, type ToyFit, toyFitterOf } from './toy-fits.js';

const DEFAULT_TOYS = 200;
const MOST_IN_A_PIECE = 1 << 14;
const PULL_BINS = 20;

export interface ToysOptions extends GenerationOptions {
  toys?: number;
}

function momentsOf(values: readonly number[]): [mean: number, spread: number] {
  const mean = sum(values) / values.length;
  return [mean, Math.sqrt(sum(values.map((value) => square(value - mean))) / (values.length - 1))];
}

function pullPlot(name: string, pulls: readonly number[]): Block {
  const width = 10 / PULL_BINS;
  const x = range(PULL_BINS).map((bin) => -5 + (bin + 0.5) * width);
  const y = x.map((centre) => pulls.filter((pull) => pull >= centre - width / 2 && pull < centre + width / 2).length);
  const fine = range(101).map((i) => i / 10 - 5);
  const normal = fine.map((z) => (pulls.length * width * exp((-z * z) / 2)) / Math.sqrt(2 * Math.PI));
  const series = [
    { name: 'toys', x, y, error: y.map(Math.sqrt), style: 'points' as const },
    { name: 'standard normal', x: fine, y: normal },
  ];
  return {
    kind: 'plot',
    title: `Pulls of ${name}`,
    x: { label: '(value − truth) / error' },
    y: { label: 'Toys' },
    series,
  };
}

function outputOf(
  pdf: string,
  truths: readonly { name: string; start: number }[],
  fits: readonly ToyFit[],
  { warn }: Pick<Context, 'warn'>,
): Output<ToysResult> {
  const valid = fits.filter((fit) => fit.valid);
  const pulls = truths.map(({ start }, i) =>
    valid.map(({ values, errors }) => (values[i] - start) / errors[i]).filter(Number.isFinite),
  );
  const summaries = truths.map(({ name, start }, i): [string, PullSummary] => {
    const [[mean, spread], [pullMean, pullWidth], n] = [
      momentsOf(valid.map(({ values }) => values[i])),
      momentsOf(pulls[i]),
      pulls[i].length,
    ];
    const [meanError] = momentsOf(valid.map(({ errors }) => errors[i]).filter(Number.isFinite));
    return [
      name,
      {
        truth: start,
        mean,
        spread,
        meanError,
        pullMean,
        pullMeanError: pullWidth / Math.sqrt(n),
        pullWidth,
        pullWidthError: pullWidth / Math.sqrt(2 * n - 2),
      },
    ];
  });
  if (valid.length < fits.length)
    warn(`${fits.length - valid.length} of ${fits.length} fits are invalid, and left out`);
  const columns = ['Parameter', 'Truth', 'Mean', 'Spread', 'Mean error', 'Pull mean', 'Pull width'];
  const withError = (value: number, error: number): string => `${value.toFixed(3)} ± ${error.toFixed(3)}`;
  const rows = summaries.map(([name, s]) => [
    name,
    ...[s.truth, s.mean, s.spread, s.meanError].map((value) => rounded(value, s.spread)),
    withError(s.pullMean, s.pullMeanError),
    withError(s.pullWidth, s.pullWidthError),
  ]);
  const header = ['toy', 'events', 'valid', 'nll', ...truths.flatMap(({ name }) => [name, `${name} error`])];
  const lines = fits.map(({ events, valid, nll, values, errors }, toy) => [
    toy,
    events,
    +valid,
    nll,
    ...values.flatMap((value, i) => [value, errors[i]]),
  ]);
  return {
    result: { toys: fits.length, valid: valid.length, parameters: Object.fromEntries(summaries) },
    files: { 'toys.csv': csvText(header, lines) },
    summary: `${summaryText({ columns, rows }, [])}\n${valid.length} of ${fits.length} fits are valid`,
    failure: 2 * valid.length < fits.length ? 'most of the toy fits are invalid' : undefined,
    report: {
      title: 'Toy fits',
      subtitle: pdf,
      sections: [
        {
          title: 'Result',
          blocks: [{ kind: 'table', columns, rows, caption: `From ${valid.length} valid fits of ${fits.length}.` }],
        },
        { title: 'Pulls', blocks: truths.map(({ name }, i) => pullPlot(name, pulls[i])) },
      ],
    },
  };
}

export const toysAnalysis = fittingAnalysis<ToysOptions, ToysResult>({
  name: 'toys',
  options: TOYS_COMMAND,
  outputs: () => ['toys.csv'],
  cpuSeconds: (options, rows) =>
    (options.toys ?? DEFAULT_TOYS) *
    pointsOf(options, options.events ?? (rows || 1e4)) *
    secondsPerPoint(options) *
    (8 + 4 * parameterCount(options)),
  async run(options, context) {
    const { toys = DEFAULT_TOYS } = options;
    const contextOn = (runtime: Runtime): Context => ({ ...context, runtime, runtimes: [runtime] });
    const modelOn = once((runtime: Runtime) => toyModelOf(forGenerating(options), toys, contextOn(runtime)));
    const fitterOn = once(async (runtime: Runtime) => toyFitterOf(await modelOn(runtime), options, contextOn(runtime)));
    const { free } = (await modelOn(context.runtime)).density.names;
    const pieces = divide(context, {
      stage: 'fitting toys',
      counts: [toys],
      most: MOST_IN_A_PIECE,
      turns: 2,
      compute: async ({ runtime, first, end, advance }) => (await fitterOn(runtime))(first, end, advance),
    });
    const fits: ToyFit[] = [];
    for await (const { value } of pieces) fits.push(...value);
    return outputOf(options.pdf as string, free, fits, context);
  },
});

/** Generates samples at the parameters' starting values, and fits each. */
export const fitToySamples = (options: WithData<ToysOptions>): Promise<Run<ToysResult>> =>
  runAnalysis(toysAnalysis, withArraysAsFiles(options));
