// The posterior of a curve or a density, for grids and samplers.
import { type Expr, total } from '../../formula/expression.js';
import type { Section } from '../../report/report.js';
import { InputError } from '../../base/errors.js';
import { clamp, range } from '../../numeric/linalg.js';
import type { Vector } from '../../numeric/matrix.js';
import { Random } from '../../numeric/random.js';
import { Curve, type CurveData, readCurve } from '../curve/model.js';
import { curveSection } from '../curve/report.js';
import { likelihoodOf, type LikelihoodOptions } from '../fit/open.js';
import { projectionsOf } from '../fit/projections.js';
import { projectionSections } from '../fit/report.js';
import { assignmentsOf, axisOf } from '../model/assignments.js';
import type { Names } from '../model/names.js';
import { fixedParameter, freeParameter, type Parameter, parametersOf, placeOf } from '../model/parameters.js';
import type { Context } from '../model/rows.js';
import type { PosteriorOptions, ScanSettings } from '../options.js';
import type { Points } from '../stages/points.js';
import { linearAmong, type Marginal, marginalOf, type Summer } from './linear.js';
import { type Prior, priorsOf } from './priors.js';

const INNER_POINTS = 101;
const TRIALS = 16;

export type ModelOfData = CurveData & LikelihoodOptions & PosteriorOptions;

/** What a curve and a density have in common. */
interface Model {
  names: Names;
  points: Points;
  count: number;
  /** Whether `chi2` is one, or is −2 ln L. */
  isChi2: boolean;
  linear: Parameter[];
  marginal(summer: Summer): Marginal;
  explainFailure(values: Vector): Promise<never>;
  /** The model beside the data. */
  sections(values: Vector): Promise<Section[]>;
}

export interface GridAxis {
  parameter: Parameter;
  values: Float64Array;
}

export interface Posterior extends Model {
  /** Those that are scanned or sampled. */
  outer: Parameter[];
  /** Of those that have one. */
  axes: Map<Parameter, Float64Array>;
  /** Integrated out on a grid. */
  inner: GridAxis[];
  /** The parameters whose priors have no finite integral. */
  improper: string[];
  /** With every prior in its `log`. It still depends on the inner parameters. */
  terms(summer: Summer): Marginal;
}

/** The grid's values along each outer parameter. */
export const axesOf = ({ outer, axes }: Posterior): Float64Array[] =>
  outer.map((parameter) => axes.get(parameter) as Float64Array);

export const shapeOf = (posterior: Posterior): number[] => axesOf(posterior).map(({ length }) => length);

/** Values spread over the limits. */
function trialsOf(free: readonly Parameter[]): Vector[] {
  const random = new Random(0);
  const anywhere = ({ start, low, high }: Parameter): number =>
    Number.isFinite(high - low) ? low + (high - low) * clamp(random.uniform(-0.5, 1.5), 0.01, 0.99) : start;
  return range(TRIALS).map(() => free.map(anywhere));
}

async function modelOf(
  options: ModelOfData,
  parameters: Parameter[],
  mayBeLinear: Parameter[],
  priors: Prior[],
  context: Context,
): Promise<Model> {
  const prepare = (names: Names): void => void priors.push(...priorsOf(names, options));
  if ((options.formula === undefined) === (options.pdf === undefined))
    throw new InputError('give either --formula or --pdf');
  const stray = (
    options.pdf === undefined
      ? ['range', 'bins', 'statistic', 'weight', 'counts', 'edges']
      : ['sigma', 'covariance', 'loss']
  ).find((name) => name in options);
  if (stray) throw new InputError(`--${stray} goes with ${options.pdf === undefined ? '--pdf' : '--formula'}`);
  if (options.pdf !== undefined) {
    const { likelihood, sample, binning } = await likelihoodOf(options, context, parameters, prepare);
    const { density, points, form } = likelihood;
    if (sample.weightScale !== undefined && !form.chi2)
      context.warn('weighted events make no true likelihood, so the posterior is not of the right width');
    const marginal = ({ sum }: Summer): Marginal =>
      ((nll) => ({ chi2: nll.mul(2), log: nll.neg(), values: [] }))(likelihood.valueWith(sum));
    const sections = async (values: Vector): Promise<Section[]> =>
      projectionSections(await projectionsOf(density, sample, binning, values, context));
    return {
      names: density.names,
      points,
      count: sample.count,
      isChi2: form.chi2,
      linear: [],
      marginal,
      sections,
      explainFailure: (values) => likelihood.explainFailure(values),
    };
  }
  if (options.sigma === undefined && options.covariance === undefined)
    throw new InputError(
      "a likelihood needs the data's errors: give --sigma, which may be a parameter, or --covariance",
    );
  const source = await readCurve(options, parameters, context, prepare);
  const curve = new Curve(source, [source.names.free.map(({ start }) => start)], context, trialsOf(source.names.free));
  const linear = linearAmong(curve, mayBeLinear, priors);
  function marginal(summer: Summer): Marginal {
    const widths = curve.logSigma.is(0) ? curve.logSigma : summer.sum(curve.logSigma);
    const chi2 =
      linear.length > 0 ? undefined : curve.chi2With(summer.sum, curve.whitened(summer.kept(curve.residual)));
    const plain = chi2 ? { chi2, log: chi2.mul(-0.5), values: [] } : marginalOf(curve, linear, priors, summer);
    return { ...plain, chi2: plain.chi2.add(widths.mul(2)), log: plain.log.sub(widths) };
  }
  async function sections(values: Vector): Promise<Section[]> {
    if (!curve.checks.every((isGood) => isGood(values)))
      context.warn('an integral is too coarse at the best values: start nearer to them, or lower --accuracy');
    return [await curveSection(curve, values, context)];
  }
  return {
    names: source.names,
    points: curve.points,
    count: source.rows.count,
    isChi2: !source.fittedSigma,
    linear,
    marginal,
    sections,
    explainFailure: (values) => curve.explainFailure(values),
  };
}

/** With `onGrid`, a parameter that has no axis and is not integrated out is held at its start. */
export async function posteriorOf(
  options: ModelOfData & Pick<ScanSettings, 'grid'>,
  onGrid: boolean,
  context: Context,
): Promise<Posterior> {
  const declared = new Map(
    (await parametersOf(options, context.files)).map((parameter) => [parameter.name, parameter]),
  );
  const [grid, nuisances] = [assignmentsOf('grid', options.grid), assignmentsOf('marginalize', options.marginalize)];
  const axes = new Map<Parameter, Float64Array>();
  for (const assignment of [...grid, ...nuisances]) {
    const { name, value, shown } = assignment;
    const before = declared.get(name);
    if (before?.fixed) throw new InputError(`${shown}: ${name} is fixed`);
    if (value === '' && nuisances.includes(assignment)) {
      if (!before) declared.set(name, freeParameter(name, 0));
      continue;
    }
    const values = axisOf(assignment);
    const [low, high] = [values[0], values[values.length - 1]];
    const parameter = freeParameter(
      name,
      before && before.start >= low && before.start <= high ? before.start : (low + high) / 2,
      low,
      high,
    );
    // The axes go in the order of --grid.
    declared.delete(name);
    axes.set(declared.set(name, parameter).get(name) as Parameter, values);
  }
  const isNuisance = ({ name }: Parameter): boolean => nuisances.some((nuisance) => nuisance.name === name);
  for (const parameter of declared.values()) {
    if (!onGrid || parameter.fixed || axes.has(parameter) || isNuisance(parameter)) continue;
    context.warn(`${parameter.name} has no --grid, so it is held at ${parameter.start}`);
    declared.set(parameter.name, fixedParameter(parameter.name, parameter.start));
  }

  const parameters = [...declared.values()];
  const free = parameters.filter(({ fixed }) => !fixed);
  const priors: Prior[] = [];
  const model = await modelOf(
    options,
    parameters,
    nuisances.filter(({ value }) => value === '').map(({ name }) => free[placeOf(free, name, '--marginalize')]),
    priors,
    context,
  );
  const inner = free
    .filter((parameter) => isNuisance(parameter) && !model.linear.includes(parameter))
    .map((parameter): GridAxis => {
      const { name, low, high } = parameter;
      if (!Number.isFinite(high - low))
        throw new InputError(
          `--marginalize ${name}: it has no closed form, so it needs a grid, as in --marginalize ${name}=LO:HI:N`,
        );
      return {
        parameter,
        values: axes.get(parameter) ?? axisOf({ name, value: `${low}:${high}:${INNER_POINTS}`, shown: name }),
      };
    });
  for (const { name } of model.linear) context.note(`${name} enters linearly, and is integrated out in closed form`);
  const outer = free.filter((parameter) => !isNuisance(parameter));
  if (outer.length === 0)
    throw new InputError(
      onGrid
        ? 'there is no grid: give --grid P=LO:HI:N'
        : 'there is no parameter to sample: give --param P=START:LO:HI',
    );
  const logPrior: Expr = total(priors.flatMap(({ log }, i) => (model.linear.includes(free[i]) ? [] : [log])));
  const terms = (summer: Summer): Marginal =>
    ((marginal) => ({ ...marginal, log: marginal.log.add(logPrior) }))(model.marginal(summer));
  return {
    ...model,
    outer,
    axes,
    inner,
    terms,
    improper: free.filter((_, i) => !priors[i].proper).map(({ name }) => name),
  };
}
