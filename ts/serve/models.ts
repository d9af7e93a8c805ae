// Likelihoods and posteriors that stay loaded, for a client's own minimiser or sampler.
import type * as z from 'zod/mini';
import { InputError } from '../base/errors.js';
import { FIT_COMMAND, SAMPLE_COMMAND } from '../fitting/commands.js';
import { type LoadedModel, openLikelihood, openPosterior } from '../fitting/fit/interactive.js';
import { CURVE_FLAGS, DATA_FLAGS, MODEL_FLAGS, PDF_FLAGS, POSTERIOR_FLAGS } from '../fitting/options.js';
import { layoutOf } from '../job/flags.js';
import { commandOptions, type OptionShape } from '../job/option-schemas.js';
import { RUN_FLAGS } from '../job/run-flags.js';
import { range } from '../numeric/linalg.js';
import type { Command } from './commands.js';

export type { LoadedModel };

const FLOAT_BYTES = 8;

/** A command's operands, with the options that make its model. The others are for what it then does. */
function modelOptions(description: string, command: z.ZodMiniObject, flags: OptionShape): z.ZodMiniObject {
  const operands = Object.fromEntries(layoutOf(command).operands.map((name) => [name, command.shape[name]]));
  return commandOptions(description, operands, { 'The model:': { ...flags, ...MODEL_FLAGS, ...DATA_FLAGS } });
}

const { backend, devices, threads, seed } = RUN_FLAGS;
const common = { backend, devices, threads, seed };

export const MODELS: Record<string, Omit<Command, 'run'> & { open(options: object): Promise<LoadedModel> }> = {
  likelihood: {
    options: modelOptions(
      'load the negative log-likelihood of `fit`, for iminuit, emcee or SciPy',
      FIT_COMMAND,
      PDF_FLAGS,
    ),
    common,
    open: openLikelihood,
  },
  posterior: {
    options: modelOptions(
      'load the negative log-posterior of `sample`: a curve or a density, with priors',
      SAMPLE_COMMAND,
      { ...CURVE_FLAGS, ...PDF_FLAGS, ...POSTERIOR_FLAGS },
    ),
    common,
    open: openPosterior,
  },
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
