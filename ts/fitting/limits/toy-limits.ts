// CLs limits (Read, 2002, doi:10.1088/0954-3899/28/10/313) and Feldman and Cousins's intervals (1998,
// doi:10.1103/PhysRevD.57.3873) from toys. The asymptotic answer says where to look.
import { range } from '../../numeric/linalg.js';
import { exp, log, pow } from '../../numeric/math.js';
import { logUpperTail } from '../posterior/normal-tails.js';
import type { Limit } from '../result-schemas.js';
import { BAND, highestOf } from './asymptotic.js';
import { STREAMS } from './experiment.js';
import { tailOf, type ToyPlan, toyStatistics } from './toy-statistics.js';

/** The scan covers the asymptotic limits, from this share of the lowest to this multiple of the highest. */
const SPAN = { first: 0.6, last: 1.25 };
/** It grows by a quarter of its points while a limit lies beyond it, at most so often. */
const MOST_EXTENSIONS = 12;
/** Each end of an interval is narrowed to 1/64 of the scan's step. */
const BISECTIONS = 6;

type Point = Limit['scan'][number] & { logError: number };

async function pointsAt(plan: ToyPlan, values: readonly number[]): Promise<Point[]> {
  const question = { truth: 0, tested: values, stream: STREAMS.background, isOneSided: true };
  const ofBackground = await toyStatistics(plan, question);
  const points: Point[] = [];
  for (const [k, value] of values.entries()) {
    const [signal] = await toyStatistics(plan, { ...question, truth: value, tested: [value], stream: STREAMS.signal });
    const background = ofBackground[k];
    const clsAt = (q: number): number => Math.min(tailOf(signal, q) / tailOf(background, q), 1);
    const q = await plan.ratios.observed.oneSided(value);
    const variance = (tail: number): number => (1 - tail) / (tail * plan.toys);
    points.push({
      value,
      cls: clsAt(q),
      expected: BAND.map((sigmas) => clsAt(background[Math.floor(exp(logUpperTail(sigmas)) * background.length)])),
      logError: Math.sqrt(variance(tailOf(signal, q)) + variance(tailOf(background, q))),
    });
  }
  return points;
}

/** Where CLs last falls through the level, by its logarithm. At 0 it is 1. Null if it has not by the last point. */
function crossingOf(values: readonly number[], cls: readonly number[], level: number): number | null {
  const last = cls.findLastIndex((each) => !(each <= level));
  if (last === cls.length - 1) return null;
  const from = values[last] ?? 0;
  const above = cls[last] ?? 1;
  const below = cls[last + 1];
  const share = below > 0 ? log(above / level) / log(above / below) : 1 - level / above;
  return Number.isNaN(share) ? null : from + share * (values[last + 1] - from);
}

function limitsOf(points: readonly Point[], level: number): Pick<Limit, 'upper' | 'upperError' | 'expected'> {
  const values = points.map(({ value }) => value);
  const crossing = (clsOf: (point: Point) => number): number | null => crossingOf(values, points.map(clsOf), level);
  const shifted = (errors: number): number | null =>
    crossing(({ cls, logError }) => cls && cls * exp(errors * logError));
  const upper = shifted(0);
  const down = shifted(-1);
  return {
    upper,
    ...(upper !== null && down !== null && { upperError: Math.max(upper - down, (shifted(1) ?? upper) - upper) }),
    expected: BAND.map((_, k) => crossing(({ expected }) => expected[k])),
  };
}

export async function toyLimit(plan: ToyPlan, asymptotic: Limit, count: number): Promise<Limit> {
  const { confidence } = asymptotic;
  const highest = highestOf(plan.ratios);
  const guesses = [asymptotic.upper, ...asymptotic.expected].map((limit) => limit ?? highest).filter(Number.isFinite);
  if (guesses.length === 0) return asymptotic;
  const first = SPAN.first * Math.min(...guesses);
  const growth = pow(Math.min(SPAN.last * Math.max(...guesses), highest) / first, 1 / (count - 1));
  const valuesFrom = (start: number, length: number): number[] => [
    ...new Set(range(length).map((k) => Math.min(first * pow(growth, start + k), highest))),
  ];
  const points = await pointsAt(plan, valuesFrom(0, count));
  let limits = limitsOf(points, 1 - confidence);
  for (let round = 0; round < MOST_EXTENSIONS; round++) {
    const last = points[points.length - 1];
    // Data beyond every toy of the background have no CLs, however far the scan goes.
    const isOpen = limits.expected.includes(null) || (limits.upper === null && !Number.isNaN(last.cls));
    if (!isOpen || last.value >= highest) break;
    points.push(...(await pointsAt(plan, valuesFrom(points.length, Math.ceil(count / 4)))));
    limits = limitsOf(points, 1 - confidence);
  }
  const scan = points.filter(({ cls }) => cls >= 0).map(({ value, cls, expected }) => ({ value, cls, expected }));
  return { ...limits, confidence, method: 'toys', toys: plan.toys, scan };
}

/** The share of toys at μ that fit it worse than the data do. */
export async function toyProbability(plan: ToyPlan, value: number, stream = STREAMS.signal): Promise<number> {
  const observed = await plan.ratios.observed.twoSided(value);
  if (observed === Infinity) return 0;
  const [statistics] = await toyStatistics(plan, { truth: value, tested: [value], stream, isOneSided: false });
  return tailOf(statistics, observed);
}

/** The outermost values that are accepted: with whole counts, the p-value is a sawtooth. */
export async function toyInterval(
  plan: ToyPlan,
  asymptotic: { lower: number; upper: number | null },
  confidence: number,
  count: number,
): Promise<{ lower: number; upper: number | null }> {
  const { observed, scale } = plan.ratios;
  const { estimate } = observed;
  const isAccepted = async (value: number): Promise<boolean> => (await toyProbability(plan, value)) > 1 - confidence;

  /** Steps outward until a quarter of the points in a row are refused. Null if the last one is accepted. */
  async function endToward(guess: number, end: number): Promise<number | null> {
    const step = (2 * (guess - estimate)) / count;
    const valueAt = (k: number): number => (step < 0 ? Math.max : Math.min)(estimate + k * step, end);
    let accepted = 0;
    for (let k = 1; k <= accepted + Math.ceil(count / 4) && valueAt(k - 1) !== end; k++) {
      if (k > MOST_EXTENSIONS * count) return null;
      if (await isAccepted(valueAt(k))) accepted = k;
    }
    let inside = valueAt(accepted);
    let outside = valueAt(accepted + 1);
    if (inside === end) return null;
    for (let round = 0; round < BISECTIONS; round++) {
      const middle = (inside + outside) / 2;
      if (await isAccepted(middle)) inside = middle;
      else outside = middle;
    }
    return (inside + outside) / 2;
  }

  const lower = estimate > 0 ? await endToward(asymptotic.lower, 0) : null;
  return { lower: lower ?? 0, upper: await endToward(asymptotic.upper ?? estimate + scale, highestOf(plan.ratios)) };
}
