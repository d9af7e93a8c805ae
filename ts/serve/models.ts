// Likelihoods and posteriors that stay loaded, for a client's own minimiser or sampler.
import type * as z from 'zod/mini';
import { InputError } from '../base/errors.js';
import { FIT_COMMAND, SAMPLE_COMMAND } from '../fitting/commands.js';
import { type LoadedModel, openLikelihood, openPosterior } from '../fitting/fit/interactive.js';
import { range } from '../numeric/linalg.js';

export type { LoadedModel };

const FLOAT_BYTES = 8;

export const MODELS: Record<string, { options: z.ZodMiniObject; open(options: object): Promise<LoadedModel> }> = {
  likelihood: { options: FIT_COMMAND, open: openLikelihood },
  posterior: { options: SAMPLE_COMMAND, open: openPosterior },
};

/** Takes rows of the free parameters as float64. Gives for each the value, and then its gradient. */
export async function evaluateRows({ parameters, evaluate }: LoadedModel, bytes: Uint8Array): Promise<Uint8Array> {
  const width = parameters.length;
  const rows = bytes.length / (width * FLOAT_BYTES);
  if (!Number.isInteger(rows)) throw new InputError(`points must be rows of ${width} float64 values`);
  const points = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const answers = await Promise.all(
    range(rows).map((row) => {
      const values: Record<string, number> = {};
      parameters.forEach(({ name }, i) => (values[name] = points.getFloat64(FLOAT_BYTES * (row * width + i), true)));
      return evaluate(values);
    }),
  );
  const numbers = answers.flatMap(({ nll, gradient }) => [nll, ...parameters.map(({ name }) => gradient[name])]);
  return new Uint8Array(Float64Array.from(numbers).buffer);
}
