// The engines' conformance cases, with small analyses whose numbers every backend must give alike.
import { memoryFileSystem } from '../../base/source.js';
import type { Projected } from '../../fitting/engines.js';
import * as declared from '../../fitting/engines.js';
import type { Context } from '../../fitting/model/rows.js';
import { posteriorOf } from '../../fitting/posterior/build.js';
import { scanGrid } from '../../fitting/scan/grid.js';
import { toyModelOf } from '../../fitting/toys/model.js';
import { toyFitterOf } from '../../fitting/toys/toy-fits.js';
import { range } from '../../numeric/linalg.js';
import type { Random } from '../../numeric/random.js';
import type { Runtime } from '../../runtime/runtime.js';
import { compiledWithCases, type TestedEngine, withCases } from '../run-cases.js';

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
];
