// The engine that reads the plain rows of a text table: kernels/tables/rows.cpp.
import { defineEngine, type Engine, shape } from '../../runtime/engine.js';

/** A text's value is its offset times this, plus its length. */
export const LONGEST_TEXT = 256;

export const rowsEngine = defineEngine({
  name: 'tables.rows',
  /** Character codes. */
  params: shape<{ separator: number; mark: number }>(),
  inputs: { text: 'u8', targets: 'i32', isText: 'i32' },
  outputs: { values: 'f64', unusual: 'i32' },
  results: shape<{ lines: number }>(),
  agreement: 'exact',
  memory: (_, { text, isText }) => text * (12 + 8 * isText),
  cases: async (random) => (await import('./engine-cases.js')).rowsCases(random),
});

export const tableEngines: Engine[] = [rowsEngine];
