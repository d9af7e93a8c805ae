// A grid cut into blocks, and the posterior at every point of a block.
import { Expr, int, select, sumOver, total } from '../../formula/expression.js';
import { costOf, dependenceOn, frontier, nodesOf, substitute, valueOperands } from '../../formula/graph.js';
import { regroup, withTermsLast } from '../../formula/simplify.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import { clamp, range, sum } from '../../runtime/linalg.js';
import { evaluatorOf, innerPointsOf, logWeightsOf, stagedSummer } from '../posterior/evaluate.js';
import type { Posterior } from '../posterior/posterior.js';
import { Points } from '../stages/points.js';
import { valuesAtPoints } from '../stages/stages.js';

/** A few hundredths of a second on a card. */
const OPERATIONS_IN_A_BLOCK = 1e11;
/** Below this many data, one thread for each point of the grid beats many. */
const MOST_DATA_IN_A_THREAD = 200_000;

/** The index of its first point, and its size, along each axis. */
export interface Block {
  first: number[];
  size: number[];
}

export interface BlockValues {
  chi2: DeviceArray<'f64'>;
  /** ln(likelihood × prior × the point's weight in the trapezoid rule). */
  logMass: DeviceArray<'f64'>;
}

export interface GridEvaluator {
  /** A power of two, from the model alone. */
  pointsInABlock: number;
  evaluate(block: Block): Promise<BlockValues>;
}

export const pointsIn = (size: readonly number[]): number => size.reduce((all, length) => all * length, 1);

/** The indices of a point, from its place in row-major order. */
export function indicesOf(place: number, shape: readonly number[]): number[] {
  return shape.map((length, d) => Math.floor(place / pointsIn(shape.slice(d + 1))) % length);
}

/** In row-major order: whole last axes, a power of two along the axis before them, and one along the others. */
export function blocksOf(shape: readonly number[], most: number): { count: number; at(index: number): Block } {
  const sizes = shape.map((length, d) => {
    let size = 1;
    while (size < length && 2 * size * pointsIn(shape.slice(d + 1)) <= most) size *= 2;
    return pointsIn(shape.slice(d)) <= most ? length : size;
  });
  const counts = shape.map((length, d) => Math.ceil(length / sizes[d]));
  const at = (index: number): Block => {
    const first = indicesOf(index, counts).map((i, d) => i * sizes[d]);
    return { first, size: first.map((start, d) => Math.min(sizes[d], shape[d] - start)) };
  };
  return { count: pointsIn(counts), at };
}

const powerOfTwoBelow = (x: number): number => 1 << (31 - Math.clz32(x));
const axesOf = ({ outer, axes }: Posterior): Float64Array[] =>
  outer.map((parameter) => axes.get(parameter) as Float64Array);

/** For any model: the host prepares each point, and the backend sums over the data. */
function byRows(posterior: Posterior): GridEvaluator {
  const [axes, evaluateAll, { runtime }] = [
    axesOf(posterior),
    evaluatorOf(posterior, false),
    posterior.points.computation,
  ];
  const weights = axes.map(logWeightsOf);
  let previous: Promise<unknown> = Promise.resolve();
  async function evaluate({ first, size }: Block): Promise<BlockValues> {
    const places = range(pointsIn(size)).map((place) => indicesOf(place, size).map((i, d) => first[d] + i));
    const results = await evaluateAll(places.map((place) => place.map((i, d) => axes[d][i])));
    const logMass = Float64Array.from(results, ({ log }, k) => log + sum(places[k].map((i, d) => weights[d][i])));
    return {
      chi2: await runtime.upload(
        'f64',
        Float64Array.from(results, ({ chi2 }) => chi2),
      ),
      logMass: await runtime.upload('f64', logMass),
    };
  }
  const pointsInABlock = powerOfTwoBelow(Math.max(1, (1 << 14) / innerPointsOf(posterior).length));
  return {
    pointsInABlock,
    evaluate: (block) => (previous = previous.then(() => evaluate(block))) as Promise<BlockValues>,
  };
}

/** The terms' sums as loops over the data, with what depends on the data alone computed beforehand. */
async function withLoops(posterior: Posterior): Promise<{ roots: Expr[]; cost: number }> {
  const { points, count, names, outer } = posterior;
  const { computation } = points;
  const terms = new Map<Expr, Expr>();
  const placeholder = (term: Expr): Expr => {
    const symbol = Expr.symbol('a sum');
    terms.set(symbol, regroup([points.readingWhole(term)], computation.isPerItem)[0]);
    return symbol;
  };
  const { chi2, log } = posterior.terms({ sum: placeholder, kept: (value) => value });
  const bodies = withTermsLast([...terms.values()], dependenceOn([outer[outer.length - 1].symbol]));
  const work = (roots: Expr[]): number =>
    sum(nodesOf(roots, (node) => (computation.isPerItem(node) ? valueOperands(node) : [])).map(costOf));
  const isInLoop = dependenceOn(nodesOf(bodies).flatMap(({ op, args }) => (op === 'sum' ? [args[0]] : [])));
  const known = frontier(bodies, (node) => !computation.varies(node)).filter(
    (node) => node.type === 'real' && computation.isPerItem(node) && node.op !== 'load' && !isInLoop(node),
  );
  const columns =
    known.length > 0
      ? await valuesAtPoints(
          'fitting.columns',
          new Points(computation, [], points.count),
          known,
        )({ values: names.free.map(({ start }) => start) })
      : [];
  const row = Expr.symbol('row', 'int');
  const simple = substitute(
    bodies,
    new Map([
      [computation.index, row],
      ...known.map((node, j) => [node, computation.lookUp(columns[j])(row)] as const),
    ]),
  );
  const sums = new Map([...terms.keys()].map((symbol, j) => [symbol, sumOver(row, points.count, simple[j])]));
  return { roots: substitute([chi2, log], sums), cost: count * work(simple) };
}

/** Each item is a few neighbouring points, which share what does not depend on the last axis. */
async function byItems(posterior: Posterior): Promise<GridEvaluator> {
  const { outer, inner, points, names, count } = posterior;
  const { computation } = points;
  const [axes, innerPoints] = [axesOf(posterior), innerPointsOf(posterior)];
  const { roots, cost } = await withLoops(posterior);
  const tile =
    pointsIn(axes.map(({ length }) => length)) < 1 << 18 || axes[axes.length - 1].length < 16
      ? 1
      : cost / count < 24
        ? 8
        : cost / count < 200
          ? 2
          : 1;

  const [firsts, sizes] = [0, 1].map(() => axes.map(() => computation.rowInput(0)));
  const last = axes.length - 1;
  const tiles = int(sizes[last])
    .add(tile - 1)
    .quotient(tile);
  const indices: Expr[] = [];
  const line = computation.index.quotient(tiles);
  range(last).reduceRight(
    (rest, d) => ((indices[d] = rest.remainder(int(sizes[d]))), rest.quotient(int(sizes[d]))),
    line,
  );
  const [valueAt, weightAt] = [
    axes.map((values) => computation.lookUp(values)),
    axes.map((values) => computation.lookUp(logWeightsOf(values))),
  ];
  const round = Expr.symbol('inner point', 'int');
  const nuisances = inner.map(
    ({ parameter }, j) =>
      [parameter.symbol, computation.lookUp(innerPoints.map(({ values }) => values[j]))(round)] as const,
  );
  const innerWeight = computation.lookUp(innerPoints.map(({ logWeight }) => logWeight))(round);
  const each = range(tile).flatMap((t) => {
    const along = computation.index.remainder(tiles).mul(tile).add(t);
    const at = [...indices, along.min(int(sizes[last]).sub(1))].map((i, d) => i.add(int(firsts[d])));
    const [chi2, log] = substitute(
      roots,
      new Map([...outer.map(({ symbol }, d) => [symbol, valueAt[d](at[d])] as const), ...nuisances]),
    );
    const place = select(along.lt(int(sizes[last])), line.mul(int(sizes[last])).add(along), -1);
    return [place, total(at.map((i, d) => weightAt[d](i))), chi2, inner.length > 0 ? log.add(innerWeight) : log];
  });

  const outputs = [computation.array(), computation.array()];
  const plan = computation.planFor(each);
  await plan.ready();
  const kernel = await computation.kernel('fitting.grid', each, (k, bound) => {
    const [writeChi2, writeMass] = outputs.map((array) => k.output(array));
    let results = range(tile).map((t) => bound.slice(4 * t + 2, 4 * t + 4));
    if (inner.length > 0) {
      // The least χ², and the logarithm of a sum, kept as its greatest term and the sum's ratio to that.
      const held = results.map(() => [NaN, -Infinity, 0].map((value) => k.variable(value)));
      k.loop(innerPoints.length, (index) => {
        const now = substitute(results.flat(), new Map([[round, index]]));
        held.forEach(([least, peak, ratio], t) => {
          const [chi2, log, lowest, highest, sofar] = [
            now[2 * t],
            now[2 * t + 1],
            least.value,
            peak.value,
            ratio.value,
          ];
          const [share, counts, rises] = [log.sub(highest).abs().neg().exp(), log.abs().lt(Infinity), log.gt(highest)];
          least.value = select(chi2.lt(lowest).or(lowest.ne(lowest)), chi2, lowest);
          ratio.value = select(counts, select(rises, sofar.mul(share).add(1), sofar.add(share)), sofar);
          peak.value = select(counts.and(rises), log, highest);
        });
      });
      results = held.map(([least, peak, ratio]) => [least.value, peak.value.add(ratio.value.log())]);
    }
    results.forEach(
      ([chi2, log], t) => (writeChi2(bound[4 * t], chi2), writeMass(bound[4 * t], log.add(bound[4 * t + 1]))),
    );
  });
  const [state] = await plan.states([{ values: names.free.map(({ start }) => start) }]);

  async function evaluate({ first, size }: Block): Promise<BlockValues> {
    const [chi2, logMass] = await Promise.all(outputs.map(() => computation.runtime.allocate('f64', pointsIn(size))));
    [...firsts, ...sizes].forEach((symbol, j) => (state[computation.slotOf(symbol)] = [...first, ...size][j]));
    await kernel.run(
      [state],
      pointsIn(size.with(last, Math.ceil(size[last] / tile))),
      new Map([
        [outputs[0], chi2],
        [outputs[1], logMass],
      ]),
    );
    return { chi2, logMass };
  }
  return {
    evaluate,
    pointsInABlock: powerOfTwoBelow(clamp(OPERATIONS_IN_A_BLOCK / (cost * innerPoints.length), 1 << 15, 1 << 24)),
  };
}

export async function gridEvaluatorOf(posterior: Posterior): Promise<GridEvaluator> {
  const { computation } = posterior.points;
  const terms: Expr[] = [];
  const { log } = posterior.terms({
    ...stagedSummer(posterior, false),
    sum: (term) => (terms.push(term), Expr.symbol('a sum')),
  });
  const isSelfContained = ![log, ...terms].some((root) => computation.needsStages(root));
  return isSelfContained && posterior.count <= MOST_DATA_IN_A_THREAD ? byItems(posterior) : byRows(posterior);
}
