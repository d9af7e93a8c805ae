// The posterior at every point of a block, in whichever way suits the model.
import { Expr } from '../../formula/expression.js';
import { range, sum } from '../../numeric/linalg.js';
import { evaluatorOf, innerPointsOf, logWeightsOf, stagedSummer } from '../posterior/evaluate.js';
import { axesOf, type Posterior } from '../posterior/posterior.js';
import { type Block, type BlockValues, type GridEvaluator, indicesOf, pointsIn, powerOfTwoBelow } from './blocks.js';
import { byItems } from './one-program.js';

/** Below this many data, one thread for each point of the grid beats many. */
const MOST_DATA_IN_A_THREAD = 200_000;

/** For any model: the host prepares each point, and the backend sums over the data. */
function byRows(posterior: Posterior): GridEvaluator {
  const [axes, evaluateAll, { runtime }] = [
    axesOf(posterior),
    evaluatorOf(posterior, false),
    posterior.points.computation,
  ];
  const weights = axes.map(logWeightsOf);
  let previous: Promise<unknown> = Promise.resolve();
  async function evaluate<T>({ first, size }: Block, use: (values: BlockValues) => Promise<T>): Promise<T> {
    const places = range(pointsIn(size)).map((place) => indicesOf(place, size).map((i, d) => first[d] + i));
    const results = await evaluateAll(places.map((place) => place.map((i, d) => axes[d][i])));
    const logMass = Float64Array.from(results, ({ log }, k) => log + sum(places[k].map((i, d) => weights[d][i])));
    const chi2 = Float64Array.from(results, (result) => result.chi2);
    const values = { chi2: await runtime.upload('f64', chi2), logMass: await runtime.upload('f64', logMass) };
    return use(values).finally(() => runtime.free(values));
  }
  const pointsInABlock = powerOfTwoBelow(Math.max(1, (1 << 14) / innerPointsOf(posterior).length));
  return {
    pointsInABlock,
    evaluate: (block, use) => (previous = previous.then(() => evaluate(block, use))) as ReturnType<typeof use>,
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
