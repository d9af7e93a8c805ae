// What `trace` asks of an instrument, whether its components are built in or compiled.
import type { AnalysisContext } from '../job/analysis.js';
import type { Station } from './beamline.js';
import type { Simulation } from './component.js';
import type { Parameters } from './instr/parameter-values.js';
import type { OutputFile } from './output/monitor-files.js';
import type { Reading } from './output/reading.js';
import type { Loss } from './result-schemas.js';

export const USUAL_RAYS = 1e6;

/** An instrument that has been run at one set of values. */
export interface Traced {
  simulation: Simulation;
  stations: Station[];
  readings: Reading[];
  /** Those that are not a monitor's tables. */
  files: OutputFile[];
  losses: Loss[];
}

export interface Session extends Disposable {
  /** For the optimiser. It throws an InputError where the instrument cannot be built. */
  trial(values: Parameters): Promise<Reading[]>;
  /** In order. The points are those of the plan, or else the optimum. */
  trace(points: readonly Parameters[]): AsyncIterable<Traced>;
}

export interface Job {
  /** For each point of the plan, the files that it is known to write. */
  outputs: string[][];
  open(context: AnalysisContext): Promise<Session>;
}
