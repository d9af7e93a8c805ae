// The engines' conformance cases, with small analyses whose numbers every backend must give alike.
import { memoryFileSystem } from '../../base/source.js';
import type { Projected } from '../../fitting/engines.js';
import * as declared from '../../fitting/engines.js';
import { type BinnedModel, binnedModelOf } from '../../fitting/histfactory/model.js';
import type { Modifier, Workspace } from '../../fitting/histfactory/workspace.js';
import type { Context } from '../../fitting/model/rows.js';
import { posteriorOf } from '../../fitting/posterior/build.js';
import { scanGrid } from '../../fitting/scan/grid.js';
import { toyModelOf } from '../../fitting/toys/model.js';
import { toyFitterOf } from '../../fitting/toys/toy-fits.js';
import { range } from '../../numeric/linalg.js';
import type { Random } from '../../numeric/random.js';
import type { Runtime } from '../../runtime/runtime.js';
import { compiledWithCases, type TestedEngine, withCases } from '../run-cases.js';

type Sample = Workspace['channels'][number]['samples'][number];

export const projectCases = (
  random: Random,
): { params: Projected; inputs: Record<'chi2' | 'logMass', Float64Array> }[] =>
  [[1], [3, 5], [7, 130, 9], [2, 4099]].map((sizes) => {
    const chi2 = Float64Array.from({ length: sizes.reduce((a, b) => a * b) }, (_, i) =>
      i % 97 === 5 ? NaN : random.integer(4000) / 16,
    );
    const projections = [...range(sizes.length).map((d) => sizes.with(d, 1)), sizes.map(() => 4), sizes.map(() => 128)];
    return {
      params: { shape: sizes, projections },
      inputs: { chi2, logMass: chi2.map((value) => random.normal() - value / 2) },
    };
  });

/** Every kind of modifier, in channels whose bins fill no whole number of vectors or teams. */
function workspaceCase(random: Random, sizes: readonly number[], variations: number): BinnedModel {
  const channels = sizes.map((bins, c) => {
    const sample = (name: string, size: number, others: (data: number[]) => Modifier[]): Sample => {
      const data = range(bins).map(() => random.uniform(0.2, 1) * size);
      const varied = (): number[] => data.map((value) => value * random.uniform(0.9, 1.1));
      const shared = range(variations).flatMap((k): Modifier[] => [
        { name: `alpha${k}`, type: 'normsys', data: { hi: random.uniform(0.95, 1.2), lo: random.uniform(0.8, 1.05) } },
        { name: `alpha${k + 1}`, type: 'histosys', data: { hi_data: varied(), lo_data: varied() } },
      ]);
      return { name, data, modifiers: [...others(data), ...shared] };
    };
    const errorsOf = (data: number[]): number[] => data.map((value) => value * random.uniform(0.02, 0.5));
    const samples = [
      sample('signal', 4, () => [{ name: 'mu', type: 'normfactor' }]),
      sample('simulated', c === 0 ? 2 : 150, (data) => [
        { name: `stat${c}`, type: 'staterror', data: errorsOf(data) },
        { name: `shape${c}`, type: 'shapesys', data: errorsOf(data) },
      ]),
      sample('fakes', 3, () => (c === 1 ? [{ name: 'free', type: 'shapefactor' }] : [])),
    ];
    return { name: `channel${c}`, samples };
  });
  const observations = channels.map(({ name, samples }) => ({
    name,
    data: samples[1].data.map((value) => Math.floor((value + 1) * random.uniform(0.3, 1.6))),
  }));
  return binnedModelOf(
    { channels, observations, measurements: [{ name: '', config: { poi: 'mu', parameters: [] } }] },
    '',
  );
}

/** Each model with rows of values about its start, and data sets about its observations. */
function binnedCases(random: Random, sets: number): { model: BinnedModel; data: Float64Array; values: Float64Array }[] {
  return [workspaceCase(random, [1], 0), workspaceCase(random, [3, 2, 37], 6), workspaceCase(random, [5], 34)].map(
    (model) => {
      const { counts, parameters } = model;
      const data = range(sets).flatMap(() => [
        ...counts.map((count) => Math.max(count + random.integer(5) - 2, 0)),
        ...parameters.map(({ auxiliary }) => auxiliary * random.uniform(0.9, 1.1)),
      ]);
      const values = range(3).flatMap(() =>
        parameters.map(({ start, low }) => start + random.uniform(-1, 1) * (low < 0 ? 1.5 : 0.2)),
      );
      return { model, data: Float64Array.from(data), values: Float64Array.from(values) };
    },
  );
}

const binnedEngines = [
  withCases(declared.binnedLikelihoodEngine, (random) =>
    binnedCases(random, 1).map(({ model, data, values }, k) => ({
      params: { withCells: k > 0 },
      inputs: { ...model.arrays, data, values },
    })),
  ),
  withCases(declared.binnedFitsEngine, (random) =>
    binnedCases(random, 23).map(({ model: { arrays, parameters }, data, values: starts }, k) => {
      const width = parameters.length;
      // The second start holds the signal's strength.
      const limits = (side: 'low' | 'high'): Float64Array =>
        starts.map((start, i) => (i === width ? start : parameters[i % width][side]));
      return {
        params: k === 2 ? { firstKept: 1, kept: 2 } : { firstKept: 0, kept: width },
        inputs: { ...arrays, data, starts, low: limits('low'), high: limits('high') },
      };
    }),
  ),
  withCases(declared.binnedToysEngine, () =>
    [0, 301].map((count) => ({
      params: { seed: 7, stream: 3, first: 1000, count },
      inputs: {
        means: Float64Array.of(0, 0.3, 9, 63.9, 64, 700, 4e9, -1, 1),
        sigmas: Float64Array.of(0, 0, 0, 0, 0, 0, 0, 0, 0.1),
      },
    })),
  ),
];

const TABLE = 'x,y,e\n0.1,0.4,0.1\n0.5,0.9,0.2\n1.1,1.1,0.1\n1.7,1.6,0.3\n2.5,1.7,0.2\n';

async function toys(context: Context): Promise<number[]> {
  const options = {
    pdf: 'add(150, convolve(breitWigner(x, m, 0.6), gaussian(x, 0, s)), b, argus(x, 5, -1))',
    range: ['x=0.5:5'],
    param: ['m=2', 's=0.3:0.01:2', 'b=100'],
    accuracy: 1e-6,
  };
  const fits = await (await toyFitterOf(await toyModelOf(options, 3, context), options, context))(0, 3);
  return fits.flatMap(({ nll, values, errors }) => [nll, ...values, ...errors]);
}

async function scan(context: Context): Promise<number[]> {
  const model = { data: 'table.csv', formula: 'y ~ c + a * integral(1 / (1 + t)^p, t, 0, x)', sigma: 'e' };
  const options = { ...model, grid: ['a=0:3:37'], marginalize: ['c', 'p=0:2:9'], prior: ['p=normal(a / 2, 0.5)'] };
  const { totals } = await scanGrid(await posteriorOf(options, true, context), false, context);
  return [totals.scale, ...totals.projections.flatMap(({ mass, least }) => [...mass, ...least])];
}

function runTask(runtime: Runtime, task: string): Promise<number[]> {
  const files = memoryFileSystem([['table.csv', new TextEncoder().encode(TABLE)]]);
  const quiet = (): void => {};
  return (task === 'toys' ? toys : scan)({ runtime, files, seed: 1, warn: quiet, note: quiet, progress: quiet });
}

/** Between them, the two small analyses run every kind of stage. */
const analysisAs = (name: string, task: string): TestedEngine =>
  compiledWithCases(
    name,
    {},
    () => [{ params: {}, inputs: {} }],
    async (runtime) => ({ numbers: await runTask(runtime, task) }),
  );

export const fittingEngines = [
  analysisAs('fitting.likelihood', 'toys'),
  analysisAs('fitting.grid', 'scan'),
  withCases(declared.projectEngine, projectCases),
  ...binnedEngines,
];
