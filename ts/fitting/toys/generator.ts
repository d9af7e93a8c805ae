// Events from any density, by rejection from an envelope. An event depends on the seed and its number alone.
import { AnalysisError, InputError } from '../../base/errors.js';
import { type Expr, int, real, select, uniforms } from '../../formula/expression.js';
import { substitute } from '../../formula/graph.js';
import { clamp, range, sum } from '../../numeric/linalg.js';
import type { Vector } from '../../numeric/matrix.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import type { NamedColumn } from '../model/names.js';
import type { Context } from '../model/rows.js';
import type { Density } from '../pdf/density.js';
import { aliasTable } from './counts.js';
import { cellsOf, envelopeOf, type Prototypes, volumesOf } from './envelope.js';

const MOST_TRIES = 200_000;
/** Each trial run starts with so few events, which soon shows an envelope that gives none. */
const FIRST_EVENTS = 32;
/** On average for each event. The density's integral is 1, so this is the envelope's. */
const MOST_MEAN_TRIES = 10_000;
const EVENTS_AT_ONCE = 1 << 21;
/** The share of the probability that may lie above the envelope. */
const TOLERATED_EXCESS = 1e-4;
const MOST_RAISINGS = 11;
const EXCESS_UNIT = 1 / 4096;
/** Events of different streams are independent. */
const STREAM_LENGTH = 4294967296;
const PILOT_STREAMS = 1 << 20;

/** Gives `count` events of a stream from number `start`, as the density's columns. */
export type Generator = (stream: number, count: number, start?: number) => Promise<Float64Array[]>;

/** The categories that are drawn with the observables, and the columns that must come from real events. */
export function conditionsOf(density: Density, hasData: boolean): { drawn: NamedColumn[]; borrowed: NamedColumn[] } {
  const conditions = density.columns.slice(density.shape.observables.length);
  const drawn = conditions.filter(({ symbol }) => density.categories.has(symbol) && (density.shape.total || !hasData));
  const borrowed = conditions.filter((column) => !drawn.includes(column));
  if (borrowed.length > 0 && !hasData)
    throw new InputError(
      `the model is conditional on ${borrowed[0].name}: give data to take it from, or multiply the model by a shape for it`,
    );
  return { drawn, borrowed };
}

/** `events` is about how many will be wanted in all. */
export async function generatorOf(
  density: Density,
  prototypes: Prototypes,
  values: Vector,
  events: number,
  { seed, warn, progress }: Context,
): Promise<Generator> {
  const { computation, columns } = density;
  const { runtime } = computation;
  const categories = columns
    .slice(density.shape.observables.length)
    .flatMap(({ symbol }) => (prototypes.has(symbol) ? [] : [symbol]));
  progress('preparing to generate');
  const { axes, heights } = await envelopeOf(density, categories, prototypes, { values }, events);
  const volumes = volumesOf(axes);

  const [heightArray, chanceArray, aliasArray, excessArray, ...outputs] = range(4 + columns.length).map(() =>
    computation.array(),
  );
  const edges = axes.map((axis) => computation.array(Float64Array.from(axis.edges)));
  const sources = [...prototypes].map(([symbol, column]) => ({
    symbol,
    array: computation.array(column),
    length: column.length,
  }));
  const numbers = [
    computation.rowInput(0),
    ...[seed, heights.length, sources[0]?.length ?? 0, ...axes.map(cellsOf)].map((value) => computation.setting(value)),
  ];
  const plan = computation.planFor([density.value]);
  const kernel = await computation.kernel(
    'fitting.generate',
    [density.value, ...numbers],
    (k, [value, first, key, cells, rows, ...sizes]) => {
      const [height, chance, alias] = [heightArray, chanceArray, aliasArray].map((array) => k.input(array));
      const [edgeAt, write, count] = [
        edges.map((array) => k.input(array)),
        outputs.map((array) => k.output(array)),
        k.tally(excessArray),
      ];
      const event = first.add(k.item);
      const prototype = uniforms(key, event, 0, 0)[0].mul(rows);
      const held = new Map(sources.map(({ symbol, array }) => [symbol, k.input(array)(prototype)]));
      k.loop(MOST_TRIES, (round) => {
        const [pick, keep, level, ...within] = range(Math.ceil((3 + axes.length) / 4)).flatMap((block) =>
          uniforms(key, event, 1 + block, round),
        );
        const any = int(pick.mul(cells));
        const cell = int(select(keep.lt(chance(any)), any, alias(any)));
        const at = new Map(held);
        axes.reduceRight((rest, { symbol, isCategory }, d) => {
          const i = rest.remainder(int(sizes[d]));
          at.set(
            symbol,
            isCategory ? edgeAt[d](i) : edgeAt[d](i).add(within[d].mul(edgeAt[d](i.add(1)).sub(edgeAt[d](i)))),
          );
          return rest.quotient(int(sizes[d]));
        }, cell);
        const ratio = substitute([value], at)[0].div(height(cell));
        k.if(level.lt(ratio), () => {
          columns.forEach(({ symbol }, j) => write[j](k.item, at.get(symbol) as Expr));
          k.if(ratio.gt(1), () => count(cell, ratio.min(1e6).sub(1).div(EXCESS_UNIT).add(1)));
          k.stop();
        });
      });
      count(cells, real(1));
    },
  );

  /** Adds to `excess` what lay above the envelope in each cell, and last the events that were given up. */
  async function draw(from: number, count: number, excess: DeviceArray<'i64'>): Promise<Float64Array[]> {
    await plan.ready();
    const [state] = await plan.states([{ values }]);
    const results = columns.map(() => new Float64Array(count));
    for (let first = 0; first < count; first += EVENTS_AT_ONCE) {
      if (count > EVENTS_AT_ONCE) progress('generating', first, count);
      const items = Math.min(EVENTS_AT_ONCE, count - first);
      using made = runtime.own(await Promise.all(outputs.map(() => runtime.allocate('f64', items))));
      state[computation.slotOf(numbers[0])] = from + first;
      await kernel.run(
        [state],
        items,
        new Map<Expr, DeviceArray>([[excessArray, excess], ...outputs.map((array, j) => [array, made[j]] as const)]),
      );
      await Promise.all(made.map((array, j) => runtime.readInto(results[j].subarray(first, first + items), array)));
    }
    if ((await runtime.read(excess, heights.length, 1))[0] > 0)
      throw new AnalysisError('some events could not be generated: the density is all but zero for them');
    return results;
  }

  // Trial runs raise the cells that prove too low.
  const pilot = clamp(events / 4, 20_000, 200_000) | 0;
  for (let round = 0; ; round++) {
    const masses = heights.map((height, cell) => height * volumes[cell]);
    if (sum(masses) > MOST_MEAN_TRIES)
      throw new AnalysisError('no events can be generated: the density fills too little of its range. Narrow that');
    const { chance, alias } = aliasTable(masses);
    [heights.slice(), chance, alias].forEach((contents, j) =>
      computation.setArray([heightArray, chanceArray, aliasArray][j], contents),
    );
    using tally = await runtime.allocate('i64', heights.length + 1);
    const stream = (PILOT_STREAMS + round) * STREAM_LENGTH;
    await draw(stream, FIRST_EVENTS, tally);
    await draw(stream + FIRST_EVENTS, pilot - FIRST_EVENTS, tally);
    const excess = Float64Array.from(await runtime.read(tally), (units) => Number(units) * EXCESS_UNIT);
    const lost = sum(excess) / pilot;
    if (lost <= TOLERATED_EXCESS) break;
    if (round === MOST_RAISINGS) {
      const missed = `generated events miss about ${lost.toPrecision(1)} of the probability, in peaks too narrow to find`;
      // Less than half the statistical error of all the events together does not show in them.
      if (2 * lost * Math.sqrt(events) > 1) throw new AnalysisError(`${missed}. Narrow the range`);
      warn(missed);
      break;
    }
    heights.forEach(
      (height, cell) => excess[cell] > 0 && (heights[cell] = height * Math.min(1.5 + 2 * excess[cell], 10)),
    );
  }
  const none = await runtime.allocate('i64', heights.length + 1);
  return (stream, count, start = 0) => draw(stream * STREAM_LENGTH + start, count, none);
}
