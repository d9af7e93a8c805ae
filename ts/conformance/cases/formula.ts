// The programs of the compiler's conformance cases.
import { apply, ELEMENTARY, type Expr, int, real, select, sums, uniforms } from '../../formula/expression.js';
import { compileProgram } from '../../formula/kernel.js';
import { defineProgram, type Program } from '../../formula/program.js';
import { compiledWithCases } from '../run-cases.js';
import { mathArguments } from './core.js';

/** Every operation on reals, as a function of two. */
export function everyOperation(a: Expr, b: Expr): Expr[] {
  const [i, j] = [int(a), int(b)];
  const names = Object.keys(ELEMENTARY) as (keyof typeof ELEMENTARY)[];
  return [
    ...names.map((name) => apply(name, ...[a, b].slice(0, ELEMENTARY[name].length))),
    ...[a.add(b), a.sub(b), a.mul(b), a.div(b), a.neg(), a.abs(), a.sqrt(), a.floor(), a.min(b), a.max(b)],
    ...[i.add(j), i.sub(j), i.mul(j), i.quotient(j), i.remainder(j), i.min(j), i.max(j), i.lt(j), i.le(j), i.eq(j)],
    ...[a.lt(b), a.le(b), a.eq(b), a.lt(0).and(b.gt(1)), a.lt(0).or(b.ne(1)), select(a.ge(b), i, j)],
    ...[a.min(-0), a.max(Infinity), a.add(NaN), a.mul(5e-324), i.max(-2147483648), i.commonBits(j)],
  ].map(real);
}

// Once for each item, and once for what all items share, which is scalar code.
export function operationsProgram(): Program {
  return defineProgram('formula.operations', (k) => {
    const [first, second, write] = [k.input('first'), k.input('second'), k.output('values')];
    const last = int(k.parameter('last'));
    const values = [k.item, last].flatMap((at) => everyOperation(first(at), second(at)));
    values.forEach((value, i) => write(k.item.mul(values.length).add(i), value));
  });
}

// A random walk that may leave its loop or end early, over a table of weights.
export function walkProgram(): Program {
  return defineProgram('formula.walk', (k) => {
    const [seed, first, drift] = ['seed', 'first', 'drift'].map((name) => k.parameter(name));
    const [weight, limit, count] = [k.input('weights', 'f32'), k.input('limits', 'i32'), k.tally('visits')];
    const [addPlace, addSeries, writeSteps] = [k.sum(), k.sum(), k.output('steps', 'i32')];
    const [place, steps, turned] = [k.variable(0), k.variable(int(0)), k.variable(real(1).lt(0))];
    k.loop(limit(k.item.remainder(7)), (round) => {
      const [u, v, w, z] = uniforms(seed, first.add(k.item), k.row, round);
      k.if(
        u.lt(0.5),
        () => {
          place.value = place.value.add(v.mul(drift.exp()));
          k.stop(w.lt(0.02));
        },
        () => {
          k.loop(3, (inner) => {
            k.break(v.mul(3).lt(inner));
            place.value = place.value.sub(w);
          });
          turned.value = turned.value.not();
          k.break(z.lt(0.1));
        },
      );
      steps.value = steps.value.add(1);
      count(place.value.add(8), z.sub(0.25).mul(1e12));
    });
    const end = place.value;
    const [plain, nested] = sums(5, (i) => [weight(i).mul(end), sums(i, (j) => [weight(j).add(end.sin())])[0]]);
    addPlace(select(turned.value, end, plain));
    addSeries(nested);
    k.if(k.row.eq(0), () => writeSteps(k.item, steps.value));
  });
}

export const operationsEngine = compiledWithCases(
  'formula.operations',
  { first: 'f64', second: 'f64' },
  (random) => [{ params: {}, inputs: mathArguments(random) }],
  async (runtime, _, inputs) => {
    const program = operationsProgram();
    const items = inputs.first.length;
    using kernel = await compileProgram(runtime, program);
    const values = await runtime.allocate('f64', items * program.body.statements.length);
    await kernel.run({ items, arrays: { ...inputs, values }, parameters: { last: items - 1 } });
    return { values };
  },
);

export const walkEngine = compiledWithCases(
  'formula.walk',
  { weights: 'f32', limits: 'i32' },
  (random) =>
    [0, 1, 131, 70_001].map((items) => ({
      params: { items, seed: 1e15 + items, first: 4294967290, drifts: [0, -0.7] },
      inputs: {
        weights: Float32Array.from({ length: 5 }, () => random.normal()),
        limits: Int32Array.of(3, 0, 9, 1, -2, 12, 5),
      },
    })),
  async (runtime, { items, seed, first, drifts }, inputs) => {
    using kernel = await compileProgram(runtime, walkProgram(), { rows: true });
    const outputs = { visits: await runtime.allocate('i64', 12), steps: await runtime.allocate('i32', items) };
    const rows = drifts.map((drift) => ({ seed, first, drift }));
    const totals = await kernel.run({ items, arrays: { ...inputs, ...outputs }, rows });
    return { ...outputs, sums: totals };
  },
);

export const formulaEngines = [operationsEngine, walkEngine];
