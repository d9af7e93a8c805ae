// Limited-memory BFGS with a backtracking line search. The problem supplies the first guess at the inverse Hessian.

export interface Evaluation {
  value: number;
  gradient: Float32Array;
}

export interface Problem {
  /** `x` stays as it is until the answer comes. */
  evaluate(x: Float64Array): Promise<Evaluation>;
  /** Multiplies by a positive definite guess at the inverse Hessian, at the point last evaluated. */
  precondition(vector: Float32Array): Promise<Float32Array>;
  /** No element of a step is longer. */
  longestStep?: number;
}

export interface Stopping {
  /** Of steps taken. */
  iterations: number;
  /** Stops after a step that lowers the value by less than this. */
  tolerance: number;
}

export interface Minimum {
  x: Float64Array;
  value: number;
  evaluations: number;
}

const PAIRS_KEPT = 6;
const SUFFICIENT_DECREASE = 1e-4;
const MOST_BACKTRACKS = 4;

function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let i = 0; i < a.length; i++) sum += a[i] * b[i];
  return sum;
}

function addScaled(to: Float32Array, factor: number, from: Float32Array): void {
  for (let i = 0; i < to.length; i++) to[i] += factor * from[i];
}

function stepped(x: Float64Array, step: Float32Array): Float64Array {
  const next = new Float64Array(x.length);
  for (let i = 0; i < x.length; i++) next[i] = x[i] + step[i];
  return next;
}

/** A step, the change in the gradient along it, and their product. */
interface Pair {
  step: Float32Array;
  change: Float32Array;
  curvature: number;
}

/** Nocedal's two loops. */
async function descent(problem: Problem, gradient: Float32Array, pairs: readonly Pair[]): Promise<Float32Array> {
  const rest = new Float32Array(gradient.length);
  addScaled(rest, -1, gradient);
  const shares = pairs.map(() => 0);
  for (let k = pairs.length - 1; k >= 0; k--) {
    shares[k] = dot(pairs[k].step, rest) / pairs[k].curvature;
    addScaled(rest, -shares[k], pairs[k].change);
  }
  const direction = await problem.precondition(rest);
  pairs.forEach(({ step, change, curvature }, k) =>
    addScaled(direction, shares[k] - dot(change, direction) / curvature, step),
  );
  return direction;
}

/** Cuts back only the elements that go too far, so that a few do not hold up the rest, unless that leads uphill. */
function limited(step: Float32Array, gradient: Float32Array, longest = Infinity): Float32Array {
  const cut = new Float32Array(step.length);
  let farthest = 0;
  for (let i = 0; i < step.length; i++) {
    cut[i] = Math.min(Math.max(step[i], -longest), longest);
    farthest = Math.max(farthest, Math.abs(step[i]));
  }
  return farthest <= longest || dot(cut, gradient) < 0 ? cut : step.map((length) => (length * longest) / farthest);
}

/** The last point that it evaluates is the one that it gives. */
export async function minimiseLbfgs(
  problem: Problem,
  start: Float64Array,
  { iterations, tolerance }: Stopping,
): Promise<Minimum> {
  let [x, here, evaluations] = [start, await problem.evaluate(start), 1];
  const pairs: Pair[] = [];
  for (let iteration = 0; iteration < iterations; iteration++) {
    const step = limited(await descent(problem, here.gradient, pairs), here.gradient, problem.longestStep);
    let slope = dot(step, here.gradient);
    let found: [Float64Array, Evaluation] | undefined;
    let tries = 0;
    for (; tries <= MOST_BACKTRACKS && slope < 0 && !found; tries++) {
      const next = stepped(x, step);
      const there = await problem.evaluate(next);
      const rise = there.value - here.value;
      if (rise <= SUFFICIENT_DECREASE * slope) found = [next, there];
      else {
        // To the minimum of the parabola, within reason. A value that is not a number takes the shortest.
        const share = Math.min(0.6, Math.max(0.1, slope / (2 * (slope - rise)) || 0));
        addScaled(step, share - 1, step);
        slope *= share;
      }
    }
    evaluations += tries;
    if (!found) {
      if (tries > 0) [here, evaluations] = [await problem.evaluate(x), evaluations + 1];
      if (pairs.splice(0).length === 0) break;
      continue;
    }
    const change = found[1].gradient.slice();
    addScaled(change, -1, here.gradient);
    const curvature = dot(step, change);
    // Where the target curves down, what was learnt elsewhere misleads.
    if (!(curvature > -0.01 * slope)) pairs.length = 0;
    else if (pairs.push({ step, change, curvature }) > PAIRS_KEPT) pairs.shift();
    const fall = here.value - found[1].value;
    [x, here] = found;
    if (fall < tolerance && tries === 1) break;
  }
  return { x, value: here.value, evaluations };
}
