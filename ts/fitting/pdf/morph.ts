// Shapes between shapes that are known at a few values of a parameter.
import { type Expr, real, select, total } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { range, square, sum } from '../../numeric/linalg.js';
import { binCentre, binWidth } from '../stages/axis.js';
import { around, GAUSSIAN_STEPS } from '../stages/features.js';
import type { Arguments, ShapeKind } from './arguments.js';
import { sumOfDensities } from './combine.js';
import { type HistogramData, smoothHistogram } from './histogram-data.js';
import { type Shape, withClosedForm } from './shape.js';

/** |u|, rounded off within ±1 by HistFactory's polynomial, so that the likelihood has no kink. */
const roundedAbs = (u: Expr): Expr => select(u.abs().lt(1), f`${u}^2 * (15 + ${u}^2 * (3 * ${u}^2 - 10)) / 8`, u.abs());

/** Each node's weight in straight lines through the nodes, which go on beyond the ends and are rounded at the others. */
function interpolatingWeights(p: Expr, nodes: readonly number[]): Expr[] {
  const gaps = nodes.slice(1).map((node, k) => node - nodes[k]);
  // How far p lies beyond each node.
  const ramps = nodes.map((node, k) => {
    if (k === 0) return p.sub(node);
    if (k === gaps.length) return real(0);
    const reach = Math.min(gaps[k - 1], gaps[k]);
    return f`(${p} - ${node} + ${reach} * ${roundedAbs(p.sub(node).div(reach))}) / 2`;
  });
  const progress = [real(1), ...gaps.map((gap, k) => ramps[k].sub(ramps[k + 1]).div(gap)), real(0)];
  return nodes.map((_, k) => progress[k].sub(progress[k + 1]));
}

/** Weights of the two nearest nodes alone, which are never negative and have no kink. */
function blendingWeights(p: Expr, nodes: readonly number[]): Expr[] {
  const steps = nodes.slice(1).map((node, k) => {
    const u = f`min(max((${p} - ${nodes[k]}) / ${node - nodes[k]}, 0), 1)`;
    return f`${u}^2 * (3 - 2 * ${u})`;
  });
  const progress = [real(1), ...steps, real(0)];
  return nodes.map((_, k) => progress[k].sub(progress[k + 1]));
}

/** It is one shape to its user, so its terms are not drawn. */
const asOne = (shape: Shape): Shape => ({
  ...shape,
  components: undefined,
  within: shape.within && ((region) => asOne(shape.within?.(region) as Shape)),
});

function vertical(args: Arguments, weights: readonly Expr[], shapes: readonly Shape[]): Shape {
  const shares = weights.map((weight, k) => weight.mul(shapes[k].total ?? 1));
  const terms = shapes.map((shape, k) => ({ name: '', shape, share: shares[k] }));
  return asOne(sumOfDensities(args.builder, terms, shapes[0].total ? total(shares) : real(1)));
}

function momentsOf({ axes: [axis], contents }: HistogramData): { size: number; mean: number; spread: number } {
  const filled = contents.map((content) => Math.max(content, 0));
  const size = sum(filled);
  const meanOf = (value: (bin: number) => number): number =>
    sum(filled.map((content, bin) => content * value(bin))) / size;
  const mean = meanOf((bin) => binCentre(axis, bin));
  return {
    size,
    mean,
    spread: Math.sqrt(meanOf((bin) => square(binCentre(axis, bin) - mean) + square(binWidth(axis, bin)) / 12)),
  };
}

/** Each template is moved and stretched to the interpolated mean and width (Baak et al., 2015, doi:10.1016/j.nima.2014.10.033). */
function byMoments(args: Arguments, p: Expr, nodes: readonly number[], shapes: readonly Shape[]): Shape {
  const { observables, box } = shapes[0];
  const [x] = observables;
  if (shapes.some((shape) => !shape.histogram || shape.observables.length !== 1 || shape.observables[0] !== x))
    args.refuse('morphing by moments needs templates or kernel estimates of one observable');
  const histograms = shapes.map(({ histogram }) => histogram as HistogramData);
  const moments = histograms.map(momentsOf);
  const weights = interpolatingWeights(p, nodes);
  const mean = total(weights.map((weight, k) => weight.mul(moments[k].mean)));
  const width = total(weights.map((weight, k) => weight.mul(moments[k].spread)));
  const spread = select(width.gt(0), width, NaN);
  const shares = blendingWeights(p, nodes).map((share, k) => share.div(moments[k].size));
  const curves = histograms.map(({ axes, contents }) => smoothHistogram(args.builder.computation, axes[0], contents));
  const placeIn = (k: number, at: Expr): Expr =>
    f`${moments[k].mean} + (${at} - ${mean}) * (${moments[k].spread} / ${spread})`;
  const below = (at: Expr): Expr => total(curves.map((curve, k) => curve.below(placeIn(k, at)).mul(shares[k])));
  const [low, high] = box.get(x) as [number, number];
  return {
    observables,
    box,
    raw: total(
      curves.map((curve, k) => curve.density(placeIn(k, x)).mul(shares[k].mul(moments[k].spread).div(spread))),
    ),
    ...withClosedForm(low, high, (from, to) => below(to).sub(below(from)).max(0)),
    marks: new Map([[x, around(mean, spread, [1, ...GAUSSIAN_STEPS])]]),
  };
}

function morph(args: Arguments): Shape {
  const p = args.number('parameter');
  const nodes = args.items('values').map((value) => args.constant(value));
  const shapes = args.all('shapes').map((source) => args.shape(source));
  if (nodes.length < 2 || nodes.length !== shapes.length || range(nodes.length).some((k) => nodes[k] <= nodes[k - 1]))
    args.refuse('it needs two or more shapes, and a rising value for each');
  if (shapes.some((shape) => !shape.total !== !shapes[0].total)) args.refuse('either all shapes have yields, or none');
  if (args.choice('method') === 'moments') return byMoments(args, p, nodes, shapes);
  const weights = interpolatingWeights(p, nodes);
  const yields = shapes[0].total && total(weights.map((weight, k) => weight.mul(shapes[k].total as Expr)));
  return { ...vertical(args, weights, shapes), total: yields };
}

export const MORPHS: Readonly<Record<string, ShapeKind>> = {
  morph: { signature: 'parameter, values, ...shapes, method=vertical|moments', build: morph },
};
