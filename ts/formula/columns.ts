// Expressions of columns, evaluated for every row on the backend.
import type { Runtime } from '../runtime/runtime.js';
import { type Expr } from './expression.js';
import { substitute, symbolsOf } from './graph.js';
import { compileProgram } from './kernel.js';
import { defineProgram } from './program.js';

const ROWS_AT_ONCE = 1 << 21;

export async function mapColumns(
  runtime: Runtime,
  outputs: readonly Expr[],
  columns: ReadonlyMap<Expr, Float64Array>,
  rows: number,
): Promise<Float64Array[]> {
  const results = outputs.map((output) => columns.get(output) ?? new Float64Array(rows).fill(output.value));
  const computed = outputs.flatMap((output, i) => (columns.has(output) || output.op === 'constant' ? [] : [i]));
  if (computed.length === 0) return results;
  const used = symbolsOf(computed.map((i) => outputs[i])).filter((symbol) => columns.has(symbol));
  const program = defineProgram('formula.columns', (k) => {
    const loads = new Map(used.map((symbol, j) => [symbol, k.input(`in${j}`)(k.item)]));
    substitute(
      computed.map((i) => outputs[i]),
      loads,
    ).forEach((value, j) => k.output(`out${j}`)(k.item, value));
  });
  using kernel = await compileProgram(runtime, program);
  for (let first = 0; first < rows; first += ROWS_AT_ONCE) {
    const items = Math.min(ROWS_AT_ONCE, rows - first);
    using made = runtime.own(await Promise.all(computed.map(() => runtime.allocate('f64', items))));
    const inputs = used.map((symbol, j) => [`in${j}`, columns.get(symbol)?.subarray(first, first + items)]);
    await kernel.run({ items, arrays: Object.fromEntries([...inputs, ...made.map((array, j) => [`out${j}`, array])]) });
    for (const [j, i] of computed.entries()) await runtime.readInto(results[i].subarray(first, first + items), made[j]);
  }
  return results;
}
