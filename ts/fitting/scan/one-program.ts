// A block of the grid as one program. Each item is a tile of neighbouring points, and loops over the data once for all.
import { bool, Expr, int, select, sumOver, total } from '../../formula/expression.js';
import { costOf, dependenceOn, frontier, nodesOf, substitute, valueOperands } from '../../formula/graph.js';
import { regroup, withFactorsInside, withTermsLast } from '../../formula/simplify.js';
import { once } from '../../job/units.js';
import { clamp, range, sum } from '../../numeric/linalg.js';
import { innerPointsOf, logWeightsOf } from '../posterior/evaluate.js';
import { axesOf, type Posterior, shapeOf } from '../posterior/posterior.js';
import { Points } from '../stages/points.js';
import { valuesAtPoints } from '../stages/stages.js';
import {
  type Block,
  blocksOf,
  type BlockValues,
  type GridEvaluator,
  indicesOf,
  pointsIn,
  powerOfTwoBelow,
} from './blocks.js';
import { tileOf } from './tiles.js';

/** A few hundredths of a second on a card. */
const OPERATIONS_IN_A_BLOCK = 2e11;
/** The points of a tile that share what does not depend on every axis. */
const USUAL_SHARING = 4;

/** Both follow from the model and the grid alone. `axis` is the one on which least of the work depends. */
function layoutOf(posterior: Posterior, terms: readonly Expr[]): { pointsInABlock: number; axis: number } {
  const { outer, count, points } = posterior;
  const { isPerItem, varies } = points.computation;
  const nodes = nodesOf(terms, (node) => (isPerItem(node) ? valueOperands(node) : [])).filter(isPerItem);
  const work = (counts: (node: Expr) => boolean): number => sum(nodes.filter(counts).map(costOf));
  const variesAlong = outer.map(({ symbol }) => dependenceOn([symbol]));
  const unshared = work((node) => varies(node) && variesAlong.every((test) => test(node)));
  const cost = count * Math.max(1, unshared, work(varies) / USUAL_SHARING) * innerPointsOf(posterior).length;
  const pointsInABlock = powerOfTwoBelow(clamp(OPERATIONS_IN_A_BLOCK / cost, 1 << 15, 1 << 24));
  const { size } = blocksOf(shapeOf(posterior), pointsInABlock).at(0);
  const own = variesAlong.map((test, d) => (size[d] < 16 ? Infinity : work(test)));
  return { pointsInABlock, axis: own.lastIndexOf(Math.min(...own)) };
}

/** The terms' sums as loops over the data, with what depends on the data alone computed beforehand. */
async function withLoops(posterior: Posterior): Promise<{ roots: Expr[]; tile: number[]; pointsInABlock: number }> {
  const { points, names, outer } = posterior;
  const { computation } = points;
  const terms = new Map<Expr, Expr>();
  const placeholder = (term: Expr): Expr => {
    const symbol = Expr.symbol('a sum');
    terms.set(symbol, regroup([points.readingWhole(term)], computation.isPerItem)[0]);
    return symbol;
  };
  const sumAt = (others: Points, term: Expr): Expr => {
    const index = Expr.symbol('point', 'int');
    return sumOver(index, others.count, substitute([term], new Map([[computation.index, index]]))[0]);
  };
  const { chi2, log: unlimited, limits } = posterior.terms({ sum: placeholder, sumAt, kept: (value) => value });
  // NaN leaves a point to the host.
  const log = limits ? select(limits.areFar, unlimited, NaN) : unlimited;
  const { pointsInABlock, axis } = layoutOf(posterior, [...terms.values()]);
  const symbols = outer.map(({ symbol }) => symbol);
  const [isLate, isEarly] = [dependenceOn([symbols[axis]]), dependenceOn(symbols.toSpliced(axis, 1))];
  const bodies = withFactorsInside(withTermsLast([...terms.values()], isLate), isEarly, isLate);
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
  const [roots, shape] = [substitute([chi2, log], sums), shapeOf(posterior)];
  const { size } = blocksOf(shape, pointsInABlock).at(0);
  const rounds = posterior.count * innerPointsOf(posterior).length;
  const work = { roots, terms: simple, rounds, symbols, size, points: pointsIn(shape) };
  return { roots, pointsInABlock, tile: tileOf(work, computation.runtime.backend === 'cuda') };
}

export async function byItems(posterior: Posterior): Promise<GridEvaluator> {
  const { outer, inner, points, names } = posterior;
  const { computation } = points;
  const [axes, innerPoints] = [axesOf(posterior), innerPointsOf(posterior)];
  const { roots, tile, pointsInABlock } = await withLoops(posterior);

  const [firsts, sizes] = [0, 1].map(() => axes.map(() => computation.rowInput(0)));
  const lengths = sizes.map(int);
  const indices: Expr[] = [];
  lengths.reduceRight((rest, length, d) => {
    const count = tile[d] > 1 ? length.add(tile[d] - 1).quotient(tile[d]) : length;
    indices[d] = rest.remainder(count);
    return rest.quotient(count);
  }, computation.index);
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
  const each = range(pointsIn(tile)).flatMap((t) => {
    const along = indicesOf(t, tile).map((step, d) => indices[d].mul(tile[d]).add(step));
    const within = along.map((i, d) => (tile[d] > 1 ? i.min(lengths[d].sub(1)) : i));
    const at = within.map((i, d) => i.add(int(firsts[d])));
    const [chi2, log] = substitute(
      roots,
      new Map([...outer.map(({ symbol }, d) => [symbol, valueAt[d](at[d])] as const), ...nuisances]),
    );
    const place = select(
      along.reduce((inside, i, d) => (tile[d] > 1 ? inside.and(i.lt(lengths[d])) : inside), bool(1)),
      within.reduce((outer, i, d) => outer.mul(lengths[d]).add(i)),
      -1,
    );
    return [place, total(at.map((i, d) => weightAt[d](i))), chi2, inner.length > 0 ? log.add(innerWeight) : log];
  });

  const outputs = [computation.array(), computation.array()];
  const plan = computation.planFor(each);
  await plan.ready();
  const kernel = await computation.kernel('fitting.grid', each, (k, bound) => {
    const [writeChi2, writeMass] = outputs.map((array) => k.output(array));
    let results = range(pointsIn(tile)).map((t) => bound.slice(4 * t + 2, 4 * t + 4));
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

  const arraysFor = once((length: number) =>
    Promise.all(outputs.map(() => computation.runtime.allocate('f64', length))),
  );
  async function evaluate<T>({ first, size }: Block, use: (values: BlockValues) => Promise<T>): Promise<T> {
    const [chi2, logMass] = await arraysFor(pointsIn(size));
    [...firsts, ...sizes].forEach((symbol, j) => (state[computation.slotOf(symbol)] = [...first, ...size][j]));
    const items = pointsIn(size.map((length, d) => Math.ceil(length / tile[d])));
    const ran = kernel.run([state], items, new Map([chi2, logMass].map((array, j) => [outputs[j], array])));
    return (await Promise.all([ran, use({ chi2, logMass })]))[1];
  }
  return { evaluate, pointsInABlock };
}
