// From options to a posterior, whose integrals hold where its probability lies.
import { InputError } from '../../base/errors.js';
import { total } from '../../formula/expression.js';
import type { Vector } from '../../numeric/matrix.js';
import { assignmentsOf, axisOf } from '../model/assignments.js';
import { fixedParameter, freeParameter, isBlind, type Parameter, parametersOf, placeOf } from '../model/parameters.js';
import type { Context } from '../model/rows.js';
import type { ScanSettings } from '../options.js';
import { coarseAxesAt, innerAxisOf, withFinerInnerGrid } from './inner-grid.js';
import type { Marginal } from './linear.js';
import { modelOf, type ModelOfData } from './models.js';
import type { Posterior } from './posterior.js';
import type { Summer } from './summer.js';

/** A posterior is built anew for its best values at most so often. */
const MOST_REBUILDS = 3;
/** The host lists them, in some 200 bytes each. */
const MOST_INNER_POINTS = 1 << 22;

type PosteriorSettings = ModelOfData & Pick<ScanSettings, 'grid'>;

/** The parameters. The ends of a grid stand in for limits that are not given, and a grid keeps within those that are. Those with a grid come last, in the order given. */
function withGrids(
  options: PosteriorSettings,
  given: Posterior['declared'],
  { warn }: Context,
): { parameters: Parameter[]; axes: Map<Parameter, Float64Array> } {
  const declared = new Map(given);
  const nuisances = assignmentsOf('marginalize', options.marginalize);
  const axes = new Map<Parameter, Float64Array>();
  for (const assignment of [...assignmentsOf('grid', options.grid), ...nuisances]) {
    const { name, value, shown } = assignment;
    const before = declared.get(name);
    if (before?.fixed) throw new InputError(`${shown}: ${name} is fixed`);
    if (value === '' && nuisances.includes(assignment)) {
      if (!before) declared.set(name, freeParameter(name, 0));
      continue;
    }
    const values = axisOf(assignment, before);
    const first = values[0];
    const last = values[values.length - 1];
    if (axisOf(assignment).some((value, i) => value !== values[i]))
      warn(`${shown} passes the limits of ${name}, so its points run from ${first} to ${last}`);
    const low = before && Number.isFinite(before.low) ? before.low : first;
    const high = before && Number.isFinite(before.high) ? before.high : last;
    const start = before && before.start >= first && before.start <= last ? before.start : (first + last) / 2;
    const parameter = { ...freeParameter(name, start, low, high), offset: before?.offset };
    declared.delete(name);
    declared.set(name, parameter);
    axes.set(parameter, values);
  }
  return { parameters: [...declared.values()], axes };
}

/**
 * With `onGrid`, a parameter that has no axis and is not integrated out is held at its start. `accurateAt` are values of
 * every free parameter at which the integrals must hold, beside the starting ones.
 */
export async function posteriorOf(
  options: PosteriorSettings,
  onGrid: boolean,
  context: Context,
  accurateAt: readonly Vector[] = [],
): Promise<Posterior> {
  const declared = new Map((await parametersOf(options, context)).map((parameter) => [parameter.name, parameter]));
  const { parameters: gridded, axes } = withGrids(options, declared, context);
  const nuisances = assignmentsOf('marginalize', options.marginalize);
  const isNuisance = ({ name }: Parameter): boolean => nuisances.some((nuisance) => nuisance.name === name);
  const parameters = gridded.map((parameter) => {
    if (!onGrid || parameter.fixed || axes.has(parameter) || isNuisance(parameter)) return parameter;
    context.warn(`${parameter.name} has no --grid, so it is held at ${parameter.start}`);
    return fixedParameter(parameter.name, parameter.start);
  });
  const free = parameters.filter(({ fixed }) => !fixed);
  const mayBeLinear = nuisances
    .filter(({ value }) => value === '')
    .map(({ name }) => free[placeOf(free, name, '--marginalize')]);
  const model = await modelOf({ options, parameters, mayBeLinear, accurateAt }, context);
  const { linear, priors, constraints } = model;
  const revealing = free.find(({ offset }, i) => offset !== undefined && !priors[i].isFlat);
  if (revealing) throw new InputError(`--prior: ${revealing.name} is blinded, so its prior must be flat`);
  const inner = free
    .filter((parameter) => isNuisance(parameter) && !linear.includes(parameter))
    .map((parameter) => innerAxisOf(parameter, axes.get(parameter)));
  const innerPoints = inner.reduce((all, { values }) => all * values.length, 1);
  if (innerPoints > MOST_INNER_POINTS)
    throw new InputError(
      `--marginalize: its grid has ${innerPoints} points, and ${MOST_INNER_POINTS} is the most. Use --grid, or \`isobit sample\``,
    );
  for (const { name } of linear) context.note(`${name} enters linearly, and is integrated out in closed form`);
  const outer = free.filter((parameter) => !isNuisance(parameter));
  if (outer.length === 0)
    throw new InputError(
      onGrid
        ? 'there is no grid: give --grid P=LO:HI:N'
        : 'there is no parameter to sample: give --param P=START:LO:HI',
    );

  const logPrior = total(priors.flatMap(({ log }, i) => (linear.includes(free[i]) ? [] : [log])));
  function terms(summer: Summer): Marginal {
    const marginal = model.marginal(summer);
    return { ...marginal, log: marginal.log.add(logPrior) };
  }
  // A constraint on a parameter itself acts as a normal prior.
  const unlimited = free.filter(
    ({ symbol }, i) => !priors[i].proper && !constraints.some(({ value }) => value === symbol),
  );
  function logEvidenceOf(logIntegral: number, { warn }: Pick<Context, 'warn'>): number | null {
    const logNormalisation = model.logNormalisation();
    if (!Number.isFinite(logNormalisation)) return null;
    if (unlimited.length > 0)
      warn(
        `the prior of ${unlimited.map(({ name }) => name).join(' and ')} has no limits and counts as a density of 1, so compare the evidence only between models that share it`,
      );
    return logIntegral + logNormalisation;
  }
  // A plot of the model would show what blinding hides.
  const sections = isBlind(free) ? async () => [] : model.sections;
  let posterior: Posterior = { ...model, sections, declared, outer, axes, inner, terms, unlimited, logEvidenceOf };
  for (const values of accurateAt) posterior = await withFinerInnerGrid(posterior, values);
  return posterior;
}

async function inaccuracyOf(posterior: Posterior, places: readonly Vector[]): Promise<string | undefined> {
  for (const values of places) {
    const ofIntegrals = await posterior.inaccuracyAt(values);
    if (ofIntegrals) return ofIntegrals;
    const coarse = (await coarseAxesAt(posterior, values)).find(({ isGiven }) => !isGiven);
    if (coarse)
      return `the likelihood of ${coarse.parameter.name} falls between the points of its grid: give it narrower limits`;
  }
  return undefined;
}

export interface Explored<Found> {
  posterior: Posterior;
  found: Found;
  /** Says which integral is too coarse where the probability lies, even after all that could be done. */
  failure?: string;
}

/**
 * Where the probability lies is known only once a posterior has been explored, and its integrals may prove too coarse
 * there. It is then built anew for those `places`, and explored again. `build` makes the same one on another device.
 */
export async function exploredAccurately<Found extends { places: Vector[] }>(
  options: PosteriorSettings,
  onGrid: boolean,
  context: Context,
  explore: (posterior: Posterior, build: (on: Context) => Promise<Posterior>) => Promise<Found>,
): Promise<Explored<Found>> {
  const accurateAt: Vector[] = [];
  const build = (on: Context): Promise<Posterior> =>
    posteriorOf(options, onGrid, { ...on, warn() {}, note() {} }, accurateAt);
  let posterior = await posteriorOf(options, onGrid, context);
  for (let round = 0; ; round++) {
    const found = await explore(posterior, build);
    const failure = await inaccuracyOf(posterior, found.places);
    const areNew = found.places.some((values) => !accurateAt.some((known) => known.join() === values.join()));
    if (!failure || !areNew || round === MOST_REBUILDS) return { posterior, found, failure };
    accurateAt.push(...found.places);
    posterior = await build(context);
  }
}
