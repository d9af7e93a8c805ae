// The posterior at every point of a block, in whichever way suits the model.
import { Expr } from '../../formula/expression.js';
import { indicesWhere, range, sum } from '../../numeric/linalg.js';
import { evaluatorOf, innerPointsOf, logWeightsOf } from '../posterior/evaluate.js';
import { axesOf, type Posterior } from '../posterior/posterior.js';
import { stagedSummer } from '../posterior/summer.js';
import { type Block, type BlockValues, type GridEvaluator, indicesOf, pointsIn, powerOfTwoBelow } from './blocks.js';
import { byItems } from './one-program.js';

/** Below this many data, one thread for each point of the grid beats many. */
const MOST_DATA_IN_A_THREAD = 200_000;
const ROWS_AT_ONCE = 1 << 14;

/** A block's values on the host, and the places among them that are still to be computed. */
interface Draft {
  chi2: Float64Array;
  logMass: Float64Array;
  pending: number[];
}

/** For any model: the host prepares each point, and the backend sums over the data. `first` may settle most points. */
function byRows(posterior: Posterior, first?: GridEvaluator): GridEvaluator {
  const { runtime } = posterior.points.computation;
  const axes = axesOf(posterior);
  const logWeights = axes.map(logWeightsOf);
  const evaluateAll = evaluatorOf(posterior, false);

  async function draftOf(block: Block): Promise<Draft> {
    const count = pointsIn(block.size);
    if (!first) return { chi2: new Float64Array(count), logMass: new Float64Array(count), pending: range(count) };
    const [chi2, logMass] = await first.evaluate(block, (values) =>
      Promise.all([runtime.read(values.chi2), runtime.read(values.logMass)]),
    );
    return { chi2, logMass, pending: indicesWhere(count, (i) => Number.isNaN(logMass[i])) };
  }

  async function evaluate<T>(block: Block, use: (values: BlockValues) => Promise<T>): Promise<T> {
    const { chi2, logMass, pending } = await draftOf(block);
    for (let from = 0; from < pending.length; from += ROWS_AT_ONCE) {
      const places = pending.slice(from, from + ROWS_AT_ONCE);
      const points = places.map((place) => indicesOf(place, block.size).map((i, d) => block.first[d] + i));
      const results = await evaluateAll(points.map((indices) => indices.map((i, d) => axes[d][i])));
      for (const [k, place] of places.entries()) {
        chi2[place] = results[k].chi2;
        logMass[place] = results[k].log + sum(points[k].map((i, d) => logWeights[d][i]));
      }
    }
    using values = runtime.own({
      chi2: await runtime.upload('f64', chi2),
      logMass: await runtime.upload('f64', logMass),
    });
    return await use(values);
  }

  let previous: Promise<unknown> = Promise.resolve();
  return {
    pointsInABlock:
      first?.pointsInABlock ?? powerOfTwoBelow(Math.max(1, ROWS_AT_ONCE / innerPointsOf(posterior).length)),
    evaluate: (block, use) => (previous = previous.then(() => evaluate(block, use))) as ReturnType<typeof use>,
  };
}

export async function gridEvaluatorOf(posterior: Posterior): Promise<GridEvaluator> {
  const { computation } = posterior.points;
  const terms: Expr[] = [];
  function noted(term: Expr): Expr {
    terms.push(term);
    return Expr.symbol('a sum');
  }
  const { kept } = stagedSummer(posterior.points, false);
  const { log, limits } = posterior.terms({ kept, sum: noted, sumAt: (_, term) => noted(term) });
  const needsStages = [log, ...terms].some((root) => computation.needsStages(root));
  if (needsStages || posterior.count > MOST_DATA_IN_A_THREAD) return byRows(posterior);
  if (!limits) return byItems(posterior);
  // One program settles the points at which the limits do not matter, unless it would have to mix them with others.
  return byRows(posterior, posterior.inner.length === 0 ? await byItems(posterior) : undefined);
}
