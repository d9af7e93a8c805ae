// The engines that read and write the rows of a text table: kernels/tables/.
import { defineEngine, shape } from '../../runtime/engine.js';

/** A text's value is its offset times this, plus its length. */
export const LONGEST_TEXT = 256;

export const rowsEngine = defineEngine({
  name: 'tables.rows',
  /** Character codes. */
  params: shape<{ separator: number; mark: number }>(),
  inputs: { text: 'u8', targets: 'i32', isText: 'i32' },
  outputs: { values: 'f64', unusual: 'i32' },
  results: shape<{ lines: number }>(),
  memory: (_, { text, isText }) => text * (12 + 8 * isText),
});

export const writeRowsEngine = defineEngine({
  name: 'tables.writeRows',
  params: shape<object>(),
  /** [column][row]; and for each column the most decimals, or −1 for all. */
  inputs: { values: 'f64', decimals: 'i32' },
  outputs: { text: 'u8' },
  memory: (_, { values }) => 52 * values,
});
