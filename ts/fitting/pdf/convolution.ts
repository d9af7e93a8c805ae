// A line shape convolved with a resolution. Both are tabulated with one step, their products are summed by the
// trapezoid rule with Gregory's corrections at the ends, and events interpolate the result with a quintic.
import { Expr, int, product, real, select, sumOver, total } from '../../formula/expression.js';
import { substitute } from '../../formula/graph.js';
import { range } from '../../numeric/linalg.js';
import type { Row } from '../stages/computation.js';
import { gaussLegendre } from '../stages/gauss-legendre.js';
import { hint } from '../stages/grid.js';
import { Points } from '../stages/points.js';
import { sumOverPoints, tabulate, valuesAtPoints } from '../stages/stages.js';
import type { Arguments, ShapeKind } from './arguments.js';
import { integralOf, limitsOf, type Shape } from './shape.js';

const FEWEST_STEPS = 256;
const MOST_LEVELS = 8;
/** The result has the line's steps across the whole range, so the range may be only so many times the line's span. */
const MOST_SPANS = 100;
const PROBES = 4099;
/** A table whose sum misses this share of its function's integral has a peak between its points. */
const MISSED_SHARE = 1e-2;
/** As a share of the mean value, at most. */
const INTERPOLATION_ERROR = 1e-4;
const STENCIL = [-2, -1, 0, 1, 2, 3];
const END_WEIGHTS = [3 / 8, 7 / 6, 23 / 24];

/** Lagrange's polynomial through the stencil's values, at `fraction` of the way from the 0th to the next. */
export const interpolated = (value: (offset: number) => Expr, fraction: Expr): Expr =>
  total(
    STENCIL.map((offset) => {
      const others = STENCIL.filter((other) => other !== offset);
      const scale = others.reduce((all, other) => all / (offset - other), 1);
      return product(others.map((other) => fraction.sub(other)))
        .mul(scale)
        .mul(value(offset));
    }),
  );

function convolve(args: Arguments): Shape {
  const { computation, names } = args.builder;
  const { index } = computation;
  const outline = args.builder.outline(args.all('line')[0], args.box);
  if (outline.observables.length !== 1) args.refuse('the line must be of one observable');
  const [x] = outline.observables;
  const [low, high] = limitsOf(outline, x);
  const from = args.has('from') ? args.constant('from') : low - (high - low) / 2;
  const to = args.has('to') ? args.constant('to') : high + (high - low) / 2;
  if (!(from < to && Number.isFinite(to - from))) args.refuse("'from' must lie below 'to'");
  if (high - low > MOST_SPANS * (to - from))
    args.refuse(`the range of ${x.name} may be at most ${MOST_SPANS} times as wide as 'from' to 'to'`);
  const line = args.shape('line', new Map(args.box).set(x, [from, to]));
  const resolution = args.shape('resolution', new Map(args.box).set(x, [low - to, high - from]));
  if (names.columnsIn([line.raw, resolution.raw]).some(({ symbol }) => symbol !== x) || resolution.observables[0] !== x)
    args.refuse(`both must be of ${x.name} alone. For a lifetime with each event's own resolution, use decay`);

  // The line is at from + j·h, the result at low + (i − 2)·h, and the resolution at their difference, for k = i − j + n.
  const n = computation.setting(FEWEST_STEPS);
  const h = real(to - from).div(n);
  const cells = real(high - low)
    .div(h)
    .floor()
    .add(1);
  const [outputs, nearest] = [cells.add(STENCIL.length), real(low - to).sub(h.mul(2))];
  const at = (shape: Shape, place: Expr): Expr => substitute([shape.raw], new Map([[x, place]]))[0];
  const counted = (count: Expr): Expr => computation.derivedSetting(count);

  // Zeros on both sides of the line let every output run over the same differences.
  const j = real(index).sub(outputs);
  const fromEnd = j.min(n.sub(j));
  const weight = END_WEIGHTS.reduce((inner, end, k) => select(fromEnd.eq(k), end, inner), real(1));
  const lineAt = tabulate(
    'fitting.table',
    computation,
    counted(n.add(outputs.mul(2)).add(1)),
    select(fromEnd.ge(0), at(line, h.mul(j).add(from)).mul(weight), 0),
  );
  const differences = n.add(outputs);
  const resolutionAt = tabulate(
    'fitting.table',
    computation,
    counted(differences),
    at(resolution, nearest.add(h.mul(index))),
  );
  const [first, end] = (resolution.reach ?? [real(-Infinity), real(Infinity)]).map((limit, side) =>
    hint(
      limit
        .sub(nearest)
        .div(h)
        .floor()
        .add(2 * side)
        .max(0)
        .min(differences),
    ),
  );
  const step = Expr.symbol('difference', 'int');
  const k = step.add(int(first));
  const term = resolutionAt(k).mul(lineAt(index.add(int(n.add(outputs)).sub(k))));
  const resultAt = tabulate(
    'fitting.convolution',
    computation,
    counted(outputs),
    sumOver(step, end.sub(first), term).mul(h),
  );

  const valueAt = (place: Expr): Expr => {
    const steps = place.sub(low).div(h);
    return interpolated((offset) => resultAt(int(steps.floor()).add(offset + 2)), steps.sub(steps.floor()));
  };
  const probe = valuesAtPoints('fitting.probe', new Points(computation, [], computation.setting(PROBES)), [
    valueAt(
      real(index)
        .add(0.5)
        .mul((high - low) / PROBES)
        .add(low),
    ),
  ]);
  // A lone peak that falls between the steps is missed at one level and not the next. One on a background may be missed at both.
  const missedShare = (shape: Shape, sum: () => Expr): Expr[] =>
    shape.components || shape.reference ? [sum().mul(h).div(integralOf(args.builder, shape)).sub(1).abs()] : [];
  const tableSum = (count: Expr, entry: (index: Expr) => Expr) => (): Expr =>
    sumOverPoints('fitting.integral', new Points(computation, [], counted(count)), hint(entry(index)));
  const withinRange = (place: Expr): Expr => place.ge(low - to).and(place.le(high - from));
  const missed = computation.onHost([
    ...missedShare(line, tableSum(n.add(outputs.mul(2)).add(1), lineAt)),
    ...missedShare(
      resolution,
      tableSum(differences, (k) => select(withinRange(nearest.add(h.mul(k))), resolutionAt(k), 0)),
    ),
  ]);
  computation.approximations.push({
    what: `the convolution in ${x.name}`,
    // This is the error summed over the range, of which a fit sees little.
    tolerance: 100 * computation.accuracy,
    level: 0,
    finestLevel: MOST_LEVELS,
    setting: n,
    roots: [line.raw, resolution.raw],
    crossCheck: async (row: Row) => Math.max(0, ...(await missed([row]))[0].filter((share) => share > MISSED_SHARE)),
    setLevel: (level) => computation.set(n, FEWEST_STEPS << level),
    probe: async (row) => (await probe(row))[0],
  });

  // Three nodes are exact for each cell's quintic.
  const { nodes, weights } = gaussLegendre(3);
  const share = real(high - low)
    .div(h)
    .sub(index)
    .min(1);
  const values = range(3).map((g) =>
    interpolated((offset) => resultAt(index.add(offset + 2)), share.mul(nodes[g])).mul(weights[g]),
  );
  const integral = sumOverPoints(
    'fitting.integral',
    new Points(computation, [], counted(cells)),
    total(values).mul(share).mul(h),
  );
  // Interpolation can take a far tail a little below zero, which is not the model's fault.
  const signed = line.signed || resolution.signed;
  const isTrulyNegative = signed ? valueAt(x).lt(integral.mul(-INTERPOLATION_ERROR / (high - low))) : 0;
  return {
    observables: [x],
    box: new Map([[x, [low, high]]]),
    raw: select(isTrulyNegative, valueAt(x), valueAt(x).max(0)),
    signed,
    marks: new Map([
      [x, [...(line.marks?.get(x) ?? []).map(hint), ...range(16).map((i) => real(low + (i * (high - low)) / 16))]],
    ]),
    integral: () => integral,
  };
}

export const CONVOLUTIONS: Readonly<Record<string, ShapeKind>> = {
  convolve: { signature: 'line, resolution, from=, to=', build: convolve },
};
