// What --limit, --significance, --feldman-cousins and --impacts ask for, after a fit.
import { AnalysisError, InputError } from '../../base/errors.js';
import { exp, log } from '../../numeric/math.js';
import type { Fitted } from '../minimise/minimise.js';
import { type Parameter, placeOf } from '../model/parameters.js';
import type { Context } from '../model/rows.js';
import type { LimitOptions } from '../options.js';
import { logUpperTail, upperQuantile } from '../posterior/normal-tails.js';
import type { Estimates, Inference, Interval, Limit } from '../result-schemas.js';
import { asymptoticInterval, asymptoticLimit, limitWithoutEvents, type Ratios } from './asymptotic.js';
import { type Experiment, STREAMS } from './experiment.js';
import { impactsOf, pullsOf } from './impacts.js';
import { nameOf, ProfileRatio, type Search } from './profile-ratio.js';
import { toyInterval, toyLimit, toyProbability } from './toy-limits.js';
import type { ToyPlan } from './toy-statistics.js';

const DEFAULTS = { confidence: 0.95, toys: 2000, points: 20 };
/** Without any background, the asymptotic formulae need about so many events. */
const FEWEST_EVENTS = 10;
/** A limit of fewer signal events than this rests on so few that the asymptotic formulae are over 10% too low. */
const FEWEST_EXCLUDED = 5;
/** Unless --impacts asks for all of them, so many nuisance parameters are refitted. */
const LEADING_IMPACTS = 20;

export interface Fit {
  experiment: Experiment;
  best: Fitted;
  estimates: Estimates;
  /** Of a workspace: its parameter of interest, if that is free. */
  poi?: number;
  isWorkspace: boolean;
}

const namesIn = (list: readonly string[] = []): string[] => list.flatMap((names) => names.split(','));

export const asksForTests = ({ limit, significance, feldmanCousins }: LimitOptions): boolean =>
  significance !== undefined || namesIn(limit).length + namesIn(feldmanCousins).length > 0;

export const toysAskedFor = ({ method, toys }: LimitOptions): number =>
  method === 'toys' || toys !== undefined ? (toys ?? DEFAULTS.toys) : 0;

/** How many fits the options ask for, roughly. */
export function fitsAskedFor(options: LimitOptions): number {
  const { points = DEFAULTS.points, toys = DEFAULTS.toys } = options;
  const ofLimits = 3 * points * namesIn(options.limit).length + (options.significance === undefined ? 0 : 2);
  const intervals = options.method === 'asymptotic' ? 0 : namesIn(options.feldmanCousins).length;
  return ofLimits * (1 + toysAskedFor(options)) + 4 * points * toys * intervals;
}

/** The places of the parameters that the options name. It refuses a wrong one before any work is done. */
export function testsOf(
  free: readonly Parameter[],
  options: LimitOptions,
): Record<'limits' | 'intervals' | 'discoveries' | 'ranked', number[]> {
  if (options.method === 'asymptotic' && options.toys !== undefined)
    throw new InputError('give --toys or --method asymptotic, not both');
  const tested = (flag: string, names: readonly string[]): number[] =>
    names.map((name) => {
      const place = placeOf(free, name, flag);
      const { low, high } = free[place];
      if (free.some(({ offset }) => offset !== undefined))
        throw new InputError(`${flag} would reveal what --blind hides`);
      if (!(low <= 0 && high > 0))
        throw new InputError(`${flag}: ${name} must be 0 without a signal, but its limits are ${low} and ${high}`);
      return place;
    });
  return {
    limits: tested('--limit', namesIn(options.limit)),
    intervals: tested('--feldman-cousins', namesIn(options.feldmanCousins)),
    discoveries: tested('--significance', options.significance === undefined ? [] : [options.significance]),
    ranked: options.impacts === undefined ? [] : [placeOf(free, options.impacts, '--impacts')],
  };
}

function scaleOf({ experiment, estimates, best }: Fit, place: number): number {
  const { name, start } = experiment.free[place];
  return estimates.parameters[name].error || Math.abs(best.x[place]) || Math.abs(start) || 1;
}

async function ratiosOf(fit: Fit, place: number): Promise<Ratios> {
  const { experiment, best } = fit;
  const search = { experiment, place };
  const scale = scaleOf(fit, place);
  const observed = await ProfileRatio.of(search, experiment.observed, best.x);
  const [background] = await observed.fitsAt([0]);
  const signal = observed.best.x.with(place, Math.min(observed.estimate + 2 * scale, experiment.free[place].high));
  const asimov = await ProfileRatio.of(search, await experiment.asimov(background.x, signal), background.x);
  return { ...search, observed, asimov, scale };
}

/** The events that are expected at μ, with the other parameters as they are without a signal. */
async function eventsAt({ experiment, place, observed }: Ratios, value: number): Promise<number> {
  const [background] = await observed.fitsAt([0]);
  return experiment.expectedEvents(background.x.with(place, value));
}

/** A parameter of the signal alone, such as its mass, was free to find the largest excess. */
async function warnOfLookingElsewhere({ experiment, place, observed }: Ratios, { warn }: Context): Promise<void> {
  const [background] = await observed.fitsAt([0]);
  const { gradient } = await experiment.observed.problem.evaluate(background.x);
  const idle = experiment.free.filter(
    ({ low, high }, i) =>
      i !== place && gradient[i] === 0 && !experiment.auxiliaries[i] && background.x[i] > low && background.x[i] < high,
  );
  const names = idle.map(({ name }) => name).join(' and ');
  if (idle.length > 0)
    warn(
      `the significance is local: the background does not depend on ${names}, and no look-elsewhere effect is counted`,
    );
}

class Tests {
  private readonly confidence: number;
  private readonly points: number;

  constructor(
    private readonly fit: Fit,
    private readonly options: LimitOptions,
    private readonly context: Context,
  ) {
    this.confidence = options.confidence ?? DEFAULTS.confidence;
    this.points = options.points ?? DEFAULTS.points;
  }

  async limit(ratios: Ratios): Promise<Limit> {
    const { fit, options, confidence, points } = this;
    const { events, hasConstraints } = fit.experiment;
    const asymptotic = await asymptoticLimit(ratios, confidence, points);
    const hasBackground = (await eventsAt(ratios, 0)) !== 0;
    const isTooSmall = !fit.isWorkspace && (events === 0 || (!hasBackground && events < FEWEST_EVENTS));
    const isOurChoice = options.method === undefined && options.toys === undefined;
    if (!toysAskedFor(options) && !(isOurChoice && isTooSmall)) {
      const excluded = (await eventsAt(ratios, asymptotic.upper ?? NaN)) - (await eventsAt(ratios, 0));
      if (excluded > 0 && excluded < FEWEST_EXCLUDED)
        this.context.warn(
          `the limit on ${nameOf(ratios)} is ${excluded.toFixed(1)} events, where the asymptotic formulae give too low a value: use --method toys`,
        );
      return asymptotic;
    }
    if (!isOurChoice || events > 0 || hasConstraints) return toyLimit(this.planFor(ratios), asymptotic, points);
    const upper = await limitWithoutEvents(ratios, confidence);
    if (!hasBackground)
      return { upper, expected: asymptotic.expected.map(() => upper), confidence, method: 'exact', scan: [] };
    return { ...(await toyLimit(this.planFor(ratios), asymptotic, points)), upper, upperError: 0 };
  }

  async interval(ratios: Ratios): Promise<Interval> {
    const { confidence, points } = this;
    const asymptotic = await asymptoticInterval(ratios, confidence);
    if (this.options.method === 'asymptotic') return { ...asymptotic, confidence, method: 'asymptotic' };
    const plan = this.planFor(ratios);
    return {
      ...(await toyInterval(plan, asymptotic, confidence, points)),
      confidence,
      method: 'toys',
      toys: plan.toys,
    };
  }

  async discovery(ratios: Ratios): Promise<Pick<Inference, 'significance' | 'discovery'>> {
    const parameter = nameOf(ratios);
    const q0 = await ratios.observed.twoSided(0);
    if (q0 === Infinity)
      throw new AnalysisError(
        `the data are impossible with ${parameter} at 0, so a significance needs a background there`,
      );
    await warnOfLookingElsewhere(ratios, this.context);
    const common = { parameter, q0, ...(await this.expectedSignificance(ratios)) };
    const toys = toysAskedFor(this.options);
    if (!toys) {
      const significance = Math.sqrt(q0);
      return { significance, discovery: { ...common, pValue: exp(logUpperTail(significance)), method: 'asymptotic' } };
    }
    const pValue = await toyProbability(this.planFor(ratios), 0, STREAMS.background);
    if (pValue === 0)
      this.context.warn(
        `none of the ${toys} toys has so large an excess, so the significance is a lower bound; asymptotically it is ${Math.sqrt(q0).toFixed(2)}`,
      );
    const significance = pValue < 0.5 ? upperQuantile(log(Math.max(pValue, 1 / toys))) : 0;
    return { significance, discovery: { ...common, pValue, method: 'toys', toys } };
  }

  /** The median for the nominal signal: 1 in a workspace, and otherwise the starting value. */
  private async expectedSignificance(ratios: Ratios): Promise<{ expected: number | null; expectedAt: number }> {
    const { experiment, place, observed } = ratios;
    const expectedAt = this.fit.isWorkspace ? 1 : Math.max(experiment.free[place].start, 0);
    const [{ x }] = await observed.fitsAt([expectedAt]);
    const asimov = await ProfileRatio.of(ratios, await experiment.asimov(x, x), x);
    const expected = Math.sqrt(await asimov.twoSided(0));
    return { expected: Number.isFinite(expected) ? expected : null, expectedAt };
  }

  private planFor(ratios: Ratios): ToyPlan {
    return { ratios, toys: this.options.toys ?? DEFAULTS.toys, context: this.context };
  }
}

function unreachedIn(search: Search, upper: number | null): string | undefined {
  if (upper !== null) return undefined;
  const { name, high } = search.experiment.free[search.place];
  return Number.isFinite(high)
    ? `no value of ${name} up to its limit of ${high} is excluded. Raise that limit`
    : `no value of ${name} could be excluded: the data say too little about it, or the toys are too few`;
}

/** What could be done is kept, even if a later test fails. */
export async function inferenceOf(
  fit: Fit,
  options: LimitOptions,
  context: Context,
): Promise<{ inference: Inference; failure?: string }> {
  const { experiment, best, estimates, poi } = fit;
  const { limits, intervals, discoveries, ranked } = testsOf(experiment.free, options);
  const tests = new Tests(fit, options, context);
  const inference: Inference = {};
  let failure: string | undefined;
  try {
    for (const place of new Set([...limits, ...intervals, ...discoveries])) {
      const { name } = experiment.free[place];
      context.progress(`testing ${name}`);
      const ratios = await ratiosOf(fit, place);
      if (limits.includes(place)) {
        const limit = await tests.limit(ratios);
        inference.limits = { ...inference.limits, [name]: limit };
        failure ??= unreachedIn(ratios, limit.upper);
        if (!failure && limit.expected.includes(null))
          context.warn(`part of the expected band of ${name} is out of reach`);
      }
      if (intervals.includes(place)) {
        const interval = await tests.interval(ratios);
        inference.feldmanCousins = { ...inference.feldmanCousins, [name]: interval };
        failure ??= unreachedIn(ratios, interval.upper);
      }
      if (discoveries.includes(place)) Object.assign(inference, await tests.discovery(ratios));
    }
  } catch (error) {
    if (!(error instanceof AnalysisError)) throw error;
    failure = error.message;
  }
  inference.pulls = pullsOf(experiment, estimates);
  const [place = poi] = ranked;
  const isHidden = place !== undefined && best.atLimit[place] && experiment.free[place].offset !== undefined;
  if (place !== undefined && estimates.valid && experiment.free.length > 1 && !isHidden) {
    context.progress('ranking');
    const most = ranked.length > 0 ? Infinity : LEADING_IMPACTS;
    inference.impacts = await impactsOf({ experiment, place }, best, scaleOf(fit, place), most);
  }
  return { inference, failure };
}
