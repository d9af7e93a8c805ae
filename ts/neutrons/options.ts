// The options of `trace`. It loads nothing heavy, as --help reads it.
import type { Flags } from '../job/flags.js';
import type { Instrument } from './instrument.js';

export interface TraceOptions {
  /** A McStas .instr file, or the instrument itself. */
  instrument: string | Instrument;
  /** A million by default. An MCPL source has its own number. */
  rays?: number;
  /** The values of a file's parameters, by name or as "NAME=VALUE". */
  param?: Record<string, number | string> | readonly string[];
  /** The same as a list, as McStas's command line has them. */
  assignments?: readonly string[];
  /** Each as "NAME=FIRST:LAST:POINTS". Several move together. */
  scan?: readonly string[];
}

export const TRACE_FLAGS: Flags<Pick<TraceOptions, 'rays' | 'param' | 'scan'>> = {
  rays: {
    value: 'n',
    range: [1, 1e15],
    whole: true,
    help: 'the rays to launch, as in 1e8 (default: 1e6, or all of an MCPL source)',
  },
  param: { value: 'name=value', list: true, help: 'the same as an assignment (may be repeated)' },
  scan: {
    value: 'name=first:last:points',
    list: true,
    help: 'run at each value of a parameter (several move together)',
  },
};
