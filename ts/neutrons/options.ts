// The options of `trace`.
import * as z from 'zod/mini';
import {
  required,
  commandOptions,
  onSwitch,
  option,
  type OptionsOf,
  text,
  texts,
  wholeBetween,
} from '../job/option-schemas.js';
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
  scan: option(
    'name=first:last:points',
    texts,
    'run at each value of a parameter, or at those of a list a,b,c (several move together)',
  ),
  grid: onSwitch("run every combination of the scans' values"),
  optimise: option(
    'name=low:high',
    texts,
    'find the value of a parameter that gives the highest merit (may be repeated)',
  ),
  merit: option(
    'formula',
    text,
    "what to make highest, as in beam_I / beam_dX (default: the last monitor's intensity)",
  ),
  gravity: onSwitch('let rays fall, at 9.81 m/s² toward -y'),
  losses: onSwitch('count the beam after each component'),
  compile: onSwitch("compile the file with McStas's own components, even if isobit has them all"),
  mcstas: option(
    'folder',
    text,
    "McStas's library of components and data (default: $MCSTAS, or that of the mcstas on PATH)",
  ),
  log: onSwitch("plot the monitors' intensities on logarithmic scales"),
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
