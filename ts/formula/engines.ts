// The backends' engines behind every compiled program (kernels/formula/). They take code, so they have no cases of their own.
import { defineEngine } from '../runtime/engine.js';
import { list, real, realOrNan, whole, word } from '../runtime/params.js';

export const MAX_PROGRAM_ITEMS = 1 << 30;

/** A sidecar's compiler. */
export const compileEngine = defineEngine(
  { name: 'formula.compile', inputs: { source: 'u8' }, outputs: { code: 'u8' } },
  () => 0,
);

/** The program's own arrays are further inputs, named by their places in `types`. */
export const runEngine = defineEngine(
  {
    name: 'formula.run',
    params: {
      /** Stands for the code, which a backend loads only once. */
      key: whole(0, Number.MAX_SAFE_INTEGER),
      items: whole(1, MAX_PROGRAM_ITEMS),
      rows: whole(1, 1 << 20),
      sums: whole(0, 512),
      /** Roughly, operations for one item. */
      cost: real(1, 1e18),
      types: list(word('f64', 'f32', 'i32', 'i64')),
      /** What does not depend on the item, row by row. */
      numbers: list(realOrNan),
    },
    inputs: { code: 'u8' },
    results: { sums: 'numbers' },
  },
  () => 0,
);
