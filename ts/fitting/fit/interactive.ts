// A density or a likelihood kept on a backend, for scripts that evaluate it themselves.
import * as z from 'zod/mini';
import { host } from '#host';
import { InputError } from '../../base/errors.js';
import { type RunOptions, splitOptions } from '../../job/options.js';
import { closeAll, plan } from '../../job/plan.js';
import { FIT_COMMAND, SAMPLE_COMMAND } from '../commands.js';
import { withDataSets } from '../curve/data-sets.js';
import { estimatesOf } from '../minimise/estimates.js';
import { batched } from '../minimise/problem.js';
import { withModelFile } from '../model/assignments.js';
import { withArraysAsFiles, type WithData } from '../model/in-memory.js';
import { Names } from '../model/names.js';
import { type Parameter, parametersOf, placeOf } from '../model/parameters.js';
import { type Context, cutsOf } from '../model/rows.js';
import type { DataOptions, ErrorOptions, ModelOptions, PdfOptions } from '../options.js';
import { buildDensity, keptBy, partsAt, rangeNames, rangeTestsOf } from '../pdf/density.js';
import { posteriorOf } from '../posterior/build.js';
import { evaluatorOf } from '../posterior/evaluate.js';
import type { ModelOfData } from '../posterior/models.js';
import type { Estimates } from '../result-schemas.js';
import { loadShapes } from '../templates/load.js';
import { bestFit, likelihoodOf, type LikelihoodOptions, startOf } from './open.js';

/** Free parameters that are left out have their starting values. */
export type ParameterValues = Readonly<Record<string, number>>;

export interface LoadedModel {
  /** The free ones. A limit that was not given is infinite. */
  readonly parameters: readonly Pick<Parameter, 'name' | 'start' | 'low' | 'high'>[];
  /** Calls made together are evaluated together. The value is not finite where the parameters make no density. */
  evaluate(values?: ParameterValues): Promise<{ nll: number; gradient: Record<string, number> }>;
  close(): Promise<void>;
}

export interface OpenedLikelihood extends LoadedModel {
  fit(options?: ErrorOptions & { start?: ParameterValues }): Promise<Estimates & { nll: number }>;
}

/** A density alone needs no data. */
const OPTIONS = z.partial(FIT_COMMAND);

/** Runs `use` with a backend, which is closed if it fails. */
async function withBackend<Options extends ModelOptions, T>(
  all: Options & RunOptions,
  cpuSeconds: number,
  use: (options: Options, context: Context) => Promise<T>,
  schema: z.ZodMiniObject = OPTIONS,
): Promise<T> {
  const [own, common] = splitOptions<Options>(all, schema);
  const {
    backend: choice = 'auto',
    threads = host.cores(),
    seed = 0,
    signal = new AbortController().signal,
    onWarning: warn = () => {},
  } = common;
  const files = common.fileSystem ?? host.files();
  const options = await withModelFile(own, schema.shape, files);
  const { runtime, runtimes } = await plan(host, {
    devices: common.devices,
    choice,
    threads,
    signal,
    warn,
    estimate: async () => ({ cpuSeconds, deviceBytes: 0 }),
  });
  for (const each of runtimes) each.hooks = { signal };
  try {
    return await use(options, { runtime, runtimes, files, seed, warn, note: () => {}, progress: () => {} });
  } catch (error) {
    await closeAll(runtimes);
    throw error;
  }
}

function inOrder(free: readonly Parameter[], values: ParameterValues = {}): number[] {
  const ordered = free.map(({ start }) => start);
  for (const [name, value] of Object.entries(values)) ordered[placeOf(free, name, 'values')] = value;
  return ordered;
}

const describe = (free: readonly Parameter[]): LoadedModel['parameters'] =>
  free.map(({ name, start, low, high }) => ({ name, start, low, high }));

/** Loads the events and compiles the model once. `auto` takes a card if there is one. */
export function openLikelihood(options: WithData<LikelihoodOptions>): Promise<OpenedLikelihood> {
  return withBackend<LikelihoodOptions, OpenedLikelihood>(
    withArraysAsFiles(options),
    Infinity,
    async (merged, context) => {
      const open = await likelihoodOf(merged, context);
      const { likelihood } = open;
      const { free, parameters } = likelihood.density.names;
      const problem = likelihood.problem();
      await startOf(likelihood, context);
      return {
        parameters: describe(free),
        async evaluate(values) {
          const { value, gradient } = await problem.evaluate(inOrder(free, values));
          return { nll: value, gradient: Object.fromEntries(free.map(({ name }, i) => [name, gradient[i]])) };
        },
        async fit({ start, ...errors } = {}) {
          const outcome = await bestFit(open, await startOf(likelihood, context, inOrder(free, start)), context);
          const { estimates } = await estimatesOf(parameters, problem, outcome, errors, context);
          return { nll: outcome.best.value, ...estimates };
        },
        close: async () => void (await closeAll(context.runtimes ?? [])),
      };
    },
  );
}

/** The same for what `sample` draws from: a curve or a density, with priors. `nll` is −ln(posterior), up to a constant. */
export function openPosterior(options: WithData<ModelOfData>): Promise<LoadedModel> {
  const load = async (merged: ModelOfData, context: Context): Promise<LoadedModel> => {
    const posterior = await posteriorOf(await withDataSets(merged, context), false, context);
    const { outer } = posterior;
    const evaluate = batched(evaluatorOf(posterior, true));
    return {
      parameters: describe(outer),
      async evaluate(values) {
        const { log, gradient } = await evaluate(inOrder(outer, values));
        return { nll: -log, gradient: Object.fromEntries(outer.map(({ name }, i) => [name, -gradient[i]])) };
      },
      close: async () => void (await closeAll(context.runtimes ?? [])),
    };
  };
  return withBackend(withArraysAsFiles(options), Infinity, load, SAMPLE_COMMAND);
}

/** The normalised density at points, given as columns, with the parameters at their starting values. It is 0 outside the ranges and the cuts. */
export function densityAt(
  options: ModelOptions & PdfOptions & Pick<DataOptions, 'cut'> & RunOptions,
  points: Readonly<Record<string, ArrayLike<number>>>,
): Promise<Float64Array> {
  return withBackend(options, 0, async (merged, context) => {
    const { runtime, runtimes = [], warn } = context;
    const names = new Names(
      merged,
      await parametersOf(merged, context),
      undefined,
      [...rangeNames(merged), ...Object.keys(points)],
      true,
    );
    const whole = buildDensity([runtime], names, merged, await loadShapes(merged, names, context));
    const density = keptBy(whole, [...cutsOf(names, merged), ...rangeTestsOf(whole)]);
    const columns = density.columns.map(({ name }) => Float64Array.from(points[name] ?? []));
    const lacking = density.columns.find((_, j) => columns[j].length === 0 || columns[j].length !== columns[0].length);
    if (lacking) throw new InputError(`the points need a value of ${lacking.name} each`);
    const values = inOrder(names.free);
    await density.computation.refine({ values }, warn);
    const [result] = await partsAt(density, values, columns);
    await closeAll(runtimes);
    const limits = density.columns.map(({ symbol }) => density.shape.box.get(symbol) ?? [-Infinity, Infinity]);
    return result.map((value, i) =>
      limits.some(([low, high], j) => columns[j][i] < low || columns[j][i] > high) ? 0 : value,
    );
  });
}
