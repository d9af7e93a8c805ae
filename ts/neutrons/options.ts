// The options of `trace`.
import * as z from 'zod/mini';
import { required, commandOptions, option, type OptionsOf, text, texts, wholeBetween } from '../job/option-schemas.js';
import type { Instrument } from './instrument.js';

/** A program may give the instrument itself, which is checked as it is built. */
const INSTRUMENT = z.union([text, z.looseObject({})]) as z.ZodMiniType<string | Instrument>;

const TRACE_FLAGS = {
  rays: option('n', wholeBetween(1, 1e15), 'the rays to launch, as in 1e8 (default: 1e6, or all of an MCPL source)'),
  param: option(
    'name=value',
    z.union([texts, z.record(z.string(), z.union([z.number(), z.string()]))]),
    'the same as an assignment (may be repeated)',
  ),
  scan: option('name=first:last:points', texts, 'run at each value of a parameter (several move together)'),
};

export const TRACE_COMMAND = commandOptions(
  'trace neutrons through an instrument and its sample',
  {
    instrument: required('file', INSTRUMENT, 'a McStas .instr file'),
    assignments: option('NAME=VALUE', texts, 'values of its parameters, as NAME=VALUE'),
  },
  { 'The run:': TRACE_FLAGS },
);
export type TraceOptions = OptionsOf<typeof TRACE_COMMAND.shape>;
