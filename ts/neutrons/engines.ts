// The tracer is a compiled program. It is declared as an engine for the conformance suite and the self-test.
import { defineEngine, type Engine, shape } from '../runtime/engine.js';

const traceEngine = defineEngine({
  name: 'neutrons.trace',
  params: shape<{ instrument: number; seed: number; first: number; count: number }>(),
  inputs: {},
  outputs: { sums: 'f64' },
  memory: () => 1 << 24,
  cases: () =>
    [0, 1].map((instrument) => ({ params: { instrument, seed: 7, first: 1e12 - 9000, count: 20_001 }, inputs: {} })),
  async perform(runtime, { instrument, ...range }) {
    const sums = await (await import('../conformance/cases/neutrons.js')).traceCase(runtime, instrument, range);
    return { sums: await runtime.upload('f64', sums) };
  },
});

export const neutronEngines: Engine[] = [traceEngine];
