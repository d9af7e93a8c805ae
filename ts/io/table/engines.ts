// The engines that read and write the rows of a text table: kernels/tables/.
import { defineEngine } from '../../runtime/engine.js';
import { whole } from '../../runtime/params.js';

/** A text's value is its offset times this, plus its length. */
export const LONGEST_TEXT = 256;

export const rowsEngine = defineEngine(
  {
    name: 'tables.rows',
    params: {
      /** Character codes. The decimal mark is a comma or a point. */
      separator: whole(9, 126),
      mark: whole(44, 46),
    },
    inputs: { text: 'u8', targets: 'i32', isText: 'i32' },
    outputs: { values: 'f64', unusual: 'i32' },
    results: { lines: 'number' },
  },
  (_, { text, isText }) => text * (12 + 8 * isText),
);

export const writeRowsEngine = defineEngine(
  {
    name: 'tables.writeRows',
    /** [column][row]; and for each column the most decimals, or −1 for all. */
    inputs: { values: 'f64', decimals: 'i32' },
    outputs: { text: 'u8' },
  },
  (_, { values }) => 52 * values,
);
