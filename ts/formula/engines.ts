// The compiler's own conformance cases: one program with every operation, and one with every statement.
import { defineEngine, type Engine, shape } from '../runtime/engine.js';
import { mathArguments } from '../runtime/engines.js';
import { operationsProgram, walkProgram } from '../conformance/cases/formula.js';
import { compileProgram } from './kernel.js';

export const operationsEngine = defineEngine({
  name: 'formula.operations',
  params: shape<object>(),
  inputs: { first: 'f64', second: 'f64' },
  outputs: { values: 'f64' },
  memory: (_, { first }) => 800 * first,
  cases: (random) => [{ params: {}, inputs: mathArguments(random) }],
  async perform(runtime, _, inputs) {
    const program = operationsProgram();
    const items = inputs.first.length;
    const kernel = await compileProgram(runtime, program);
    const values = await runtime.allocate('f64', items * program.body.statements.length);
    await kernel.run({ items, arrays: { ...inputs, values }, parameters: { last: items - 1 } });
    kernel.free();
    return { values };
  },
});

export const walkEngine = defineEngine({
  name: 'formula.walk',
  params: shape<{ items: number; seed: number; first: number; drifts: number[] }>(),
  inputs: { weights: 'f32', limits: 'i32' },
  outputs: { visits: 'i64', steps: 'i32' },
  results: shape<{ sums: number[] }>(),
  memory: ({ items }) => 4 * items,
  cases: (random) =>
    [0, 1, 131, 70_001].map((items) => ({
      params: { items, seed: 1e15 + items, first: 4294967290, drifts: [0, -0.7] },
      inputs: {
        weights: Float32Array.from({ length: 5 }, () => random.normal()),
        limits: Int32Array.of(3, 0, 9, 1, -2, 12, 5),
      },
    })),
  async perform(runtime, { items, seed, first, drifts }, inputs) {
    const kernel = await compileProgram(runtime, walkProgram(), { rows: true });
    const outputs = { visits: await runtime.allocate('i64', 12), steps: await runtime.allocate('i32', items) };
    const rows = drifts.map((drift) => ({ seed, first, drift }));
    const totals = await kernel.run({ items, arrays: { ...inputs, ...outputs }, rows });
    kernel.free();
    return { ...outputs, sums: totals };
  },
});

export const formulaEngines: Engine[] = [operationsEngine, walkEngine];
