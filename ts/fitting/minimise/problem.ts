// What the minimisers work on.
import type { Matrix, Vector } from '../../numeric/matrix.js';

export interface Slope {
  /** Not finite where the parameters make no model. */
  value: number;
  gradient: Vector;
}

export interface Point extends Slope {
  x: Vector;
}

/** A negative log-likelihood, or half a χ²: a rise of ½ is one standard error. */
export interface Problem {
  /** Calls made together are evaluated together. */
  evaluate(x: Vector): Promise<Slope>;
  low: Vector;
  high: Vector;
}

export interface Minimum extends Point {
  converged: boolean;
  /** The estimated distance to the minimum, in the function's value. */
  edm: number;
  /** The second derivatives, as far as they are known. */
  metric: Matrix;
}

export const isFinitePoint = ({ value, gradient }: Slope): boolean =>
  Number.isFinite(value) && gradient.every(Number.isFinite);

export const pointAt = async (problem: Problem, x: Vector): Promise<Point> => ({ ...(await problem.evaluate(x)), x });

/**
 * Makes one function of `evaluateAll`, gathering the calls that are made together. A result never depends on which
 * others it was gathered with.
 */
export function batched<In, Out>(evaluateAll: (inputs: In[]) => Promise<Out[]>): (input: In) => Promise<Out> {
  let waiting: { input: In; resolve(output: Out): void; reject(error: unknown): void }[] = [];
  let running = false;
  async function drain(): Promise<void> {
    for (;;) {
      // Callers that were just answered need a few turns to ask again.
      for (let quiet = 0, seen = -1; quiet < 12; quiet++) {
        if (waiting.length !== seen) [quiet, seen] = [0, waiting.length];
        await undefined;
      }
      const batch = waiting;
      waiting = [];
      running = batch.length > 0;
      if (!running) return;
      await evaluateAll(batch.map(({ input }) => input)).then(
        (outputs) => batch.forEach(({ resolve }, i) => resolve(outputs[i])),
        (error) => batch.forEach(({ reject }) => reject(error)),
      );
    }
  }
  return (input) =>
    new Promise((resolve, reject) => {
      waiting.push({ input, resolve, reject });
      if (running) return;
      running = true;
      void drain();
    });
}
