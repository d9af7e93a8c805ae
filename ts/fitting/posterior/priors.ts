// Priors, each normalised between its parameter's limits for every value of the parameters that it depends on.
import { InputError } from '../../base/errors.js';
import { type Expr, real, select, total } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { LOG_ROOT_TWO_PI } from '../../formula/functions.js';
import { dependenceOn, substitute } from '../../formula/graph.js';
import { exp, log } from '../../numeric/math.js';
import { assignmentsOf } from '../model/assignments.js';
import { type Names, refuse, sourceOf } from '../model/names.js';
import { type Parameter, placeOf } from '../model/parameters.js';
import type { PosteriorOptions } from '../options.js';
import { gaussianArea } from '../pdf/peaks.js';
import { compositeRule } from '../stages/gauss-legendre.js';
import { NormalBetween } from './normal-tails.js';

export interface Prior {
  log: Expr;
  /** False where it has no finite integral, or none that is known. */
  proper: boolean;
  isFlat?: boolean;
  normal?: { mean: Expr; sigma: Expr };
  /** The value below which a share of the prior lies, where that has a closed form. */
  quantile?(share: number): number;
}

/** ln ∫ exp(−z²/2) dz between (low − mean)/sigma and (high − mean)/sigma, also far out in a tail. */
export function logGaussianArea(low: number, high: number, mean: Expr, sigma: Expr): Expr {
  if (low === -Infinity && high === Infinity) return real(LOG_ROOT_TWO_PI);
  const [from, to] = [low, high].map((limit) =>
    Number.isFinite(limit) ? real(limit).sub(mean).div(sigma) : real(Math.sign(limit) * 1e100),
  );
  const far = from.max(to.neg());
  return select(
    far.gt(30),
    f`log((1 - 1 / ${far}^2 + 3 / ${far}^4) / ${far}) - ${far}^2 / 2`,
    gaussianArea(from, to).log(),
  );
}

const logNormal = (x: Expr, low: number, high: number, mean: Expr, sigma: Expr): Expr =>
  f`-0.5 * ((${x} - ${mean}) / ${sigma})^2 - log(${sigma})`.sub(logGaussianArea(low, high, mean, sigma));

/** Undefined for a prior that depends on other parameters. */
function normalQuantile(low: number, high: number, mean: Expr, sigma: Expr): Prior['quantile'] {
  if (mean.op !== 'constant' || sigma.op !== 'constant') return undefined;
  const between = new NormalBetween((low - mean.value) / sigma.value, (high - mean.value) / sigma.value);
  return (share) => mean.value + sigma.value * between.quantile(share);
}

function flat({ low, high }: Parameter): Prior {
  const proper = Number.isFinite(high - low);
  return { log: real(proper ? -log(high - low) : 0), proper, isFlat: true };
}

function priorOf(names: Names, parameter: Parameter, text: string): Prior {
  const { symbol: x, low, high, name } = parameter;
  const source = sourceOf(text);
  const { tree } = source;
  const kind = tree.kind === 'call' ? tree.name.replaceAll('_', '').toLowerCase() : '';
  const args = (count: number): Expr[] =>
    tree.kind === 'call' && tree.args.length === count
      ? tree.args.map((arg) => real(names.expression({ tree: arg, text })))
      : refuse(source, `it takes ${count} arguments; limits come from --param or --grid`);
  if (kind === 'uniform' || kind === 'flat') return (args(0), flat(parameter));
  if (kind === 'normal' || kind === 'gaussian' || kind === 'lognormal') {
    const [mean, sigma] = args(2);
    if (sigma.value <= 0) refuse(source, 'sigma must be above 0');
    if (kind !== 'lognormal')
      return {
        log: logNormal(x, low, high, mean, sigma),
        proper: true,
        normal: { mean, sigma },
        quantile: normalQuantile(low, high, mean, sigma),
      };
    const logLow = log(Math.max(low, 0));
    const ofLogarithm = normalQuantile(logLow, log(high), mean, sigma);
    return {
      log: select(x.gt(0), logNormal(x.log(), logLow, log(high), mean, sigma).sub(x.log()), -Infinity),
      proper: true,
      quantile: ofLogarithm && ((share) => exp(ofLogarithm(share))),
    };
  }
  if (kind === 'loguniform') {
    if (!(args(0) && low > 0 && high < Infinity)) refuse(source, `${name} needs limits above 0`);
    return {
      log: x
        .mul(log(high / low))
        .log()
        .neg(),
      proper: true,
      quantile: (share) => low * exp(share * log(high / low)),
    };
  }
  const density = real(names.expression(source));
  if (!Number.isFinite(high - low)) return { log: density.log(), proper: false };
  // A prior of one parameter folds into a number, so it can afford many nodes.
  const isConditional = dependenceOn(names.free.map(({ symbol }) => symbol).filter((symbol) => symbol !== x))(density);
  const { nodes, weights } = compositeRule(isConditional ? 64 : 2048, false);
  const area = total(
    Array.from(nodes, (node, i) =>
      substitute([density], new Map([[x, real(low + node * (high - low))]]))[0].mul(weights[i] * (high - low)),
    ),
  );
  if (area.op === 'constant' && !(area.value > 0 && area.value < Infinity))
    refuse(source, `its integral between the limits of ${name} is ${area.value}`);
  return { log: density.div(area).log(), proper: true };
}

/** One for each free parameter. */
export function priorsOf(names: Names, { prior }: PosteriorOptions): Prior[] {
  const priors = names.free.map(flat);
  for (const { name, value, shown } of assignmentsOf('prior', prior)) {
    const place = placeOf(names.free, name, '--prior');
    priors[place] = priorOf(names, names.free[place], value);
    if (names.columnsIn([priors[place].log]).length > 0)
      throw new InputError(`${shown}: a prior may not depend on a column`);
  }
  return priors;
}
