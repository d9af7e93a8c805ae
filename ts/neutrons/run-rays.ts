// Runs a range of an instrument's rays on a backend. Rays are keyed by their number, so ranges add up to the whole run.
import { InputError } from '../base/errors.js';
import { compileProgram, type Kernel } from '../formula/kernel.js';
import { defineProgram, type Program } from '../formula/program.js';
import type { DeviceArray } from '../runtime/device-array.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Beamline } from './beamline.js';
import { type McplFormat, packRays, RAY_LENGTH } from './mcpl.js';
import type { BeamlineProgram } from './program.js';
import { MOST_ADDITIONS, Tally } from './tally.js';

export interface RayRange {
  seed: number;
  first: number;
  count: number;
  /** The rays in the whole run, with each repeat of a listed particle. */
  total: number;
}

export interface Sums {
  /** In the order of the program's monitors. */
  tallies: Tally[];
  /** For each station, the rays that it gave up. */
  stuck: number[];
  /** For each of the program's outputs, its particles in the order of the rays. */
  particles: Uint8Array[][];
}

const FIRST_LAUNCH = 1 << 14;
/** A launch that is quicker is followed by a larger one. Their sizes do not change the result. */
const SHORT_SECONDS = 0.1;
const MOST_LAUNCHED = 1 << 30;
/** The most rays that a launch reads from a list, or has room to save. */
const MOST_HELD = 1 << 20;
const MOST_MCPL_BYTES = 2e9;

export const mcplFormatOf = (output: McplFormat & { counted: boolean }, rays: number): McplFormat => ({
  ...output,
  launched: output.counted ? rays : undefined,
});

const noSums = ({ stations }: Beamline, { monitors, outputs }: BeamlineProgram): Sums => ({
  tallies: monitors.map(({ layout }) => new Tally(layout)),
  stuck: stations.map(() => 0),
  particles: outputs.map(() => []),
});

/** Sums as a shard stores them. */
export type StoredSums = Omit<Sums, 'tallies'> & { halves: Float64Array[] };

/** Takes their arrays over. */
export const sumsOf = ({ halves, ...others }: StoredSums, { monitors }: BeamlineProgram): Sums => ({
  ...others,
  tallies: monitors.map(({ layout }, i) => new Tally(layout, halves[i])),
});

/** Adds the range of rays that follows those in `sums`. */
export function addRange(sums: Sums, { halves, stuck, particles }: StoredSums, { outputs }: BeamlineProgram): void {
  sums.tallies.forEach((tally, i) => tally.merge(halves[i]));
  sums.stuck = sums.stuck.map((before, i) => before + stuck[i]);
  sums.particles = sums.particles.map((before, i) => before.concat(particles[i]));
  if (sums.particles.flat().reduce((bytes, { length }) => bytes + length, 0) > MOST_MCPL_BYTES)
    throw new InputError(`component ${outputs.at(-1)!.station.name}: its MCPL file passes 2 GB; trace fewer rays`);
}

const gatherProgram = (): Program =>
  defineProgram('neutrons.gather', (k) => {
    const [slots, saved, write] = [k.input('slots', 'i32'), k.input('saved'), k.output('rays')];
    write(k.item, saved(slots(k.item.quotient(RAY_LENGTH)).mul(RAY_LENGTH).add(k.item.remainder(RAY_LENGTH))));
  });

/** Only the rays that reached an output are brought to the host. */
async function savedRays(
  runtime: Runtime,
  gather: Kernel,
  saved: DeviceArray,
  filled: Int32Array,
  start: number,
): Promise<Float64Array> {
  let count = 0;
  for (let i = 0; i < filled.length; i++) if (filled[i]) filled[count++] = start + i;
  if (count === 0) return new Float64Array(0);
  const rays = await runtime.allocate('f64', count * RAY_LENGTH);
  await gather.run({ items: rays.length, arrays: { slots: filled.subarray(0, count), saved, rays } });
  return (await runtime.take({ rays })).rays;
}

export async function runRays(
  runtime: Runtime,
  beamline: Beamline,
  compiled: BeamlineProgram,
  { seed, first, count, total }: RayRange,
  progress: (done: number) => void = () => {},
): Promise<Sums> {
  const { list } = beamline.source;
  const { program, numbers, tables, monitors, lengths, outputs, copies } = compiled;
  using kernel = await compileProgram(runtime, program);
  using gather = outputs.length > 0 ? await compileProgram(runtime, gatherProgram()) : undefined;
  const sums = noSums(beamline, compiled);
  const places = outputs.reduce((all, output) => all + output.count, 0);
  const between = Math.floor(MOST_ADDITIONS / copies);
  const most = Math.max(1, Math.floor(Math.min(MOST_LAUNCHED, list ? MOST_HELD : Infinity, MOST_HELD / places, count)));
  using held = runtime.own({
    tables: await runtime.upload('f64', tables),
    saved: await runtime.allocate('f64', most * places * RAY_LENGTH),
  });
  let [size, savedBytes] = [Math.ceil(FIRST_LAUNCH / copies), 0];

  async function launch(from: number, items: number, cells: Record<string, DeviceArray>): Promise<void> {
    const listed = (await list?.read(from, items)) ?? new Float64Array(0);
    using filled = gather && (await runtime.allocate('i32', items * places));
    const arrays = { ...held, ...cells, listed, ...(filled && { filled }) };
    await kernel.run({ items, parameters: [seed, from, items, ...numbers], arrays });
    for (const [i, { station, first: place, count: width }] of outputs.entries()) {
      const marks = await runtime.read(filled!, place * items, width * items);
      const rays = await savedRays(runtime, gather!, held.saved, marks, place * items);
      sums.particles[i].push(packRays(rays, mcplFormatOf(station.component.output!, total)));
      if ((savedBytes += sums.particles[i].at(-1)!.length) > MOST_MCPL_BYTES)
        throw new InputError(
          `component ${station.name}: its MCPL file passes 2 GB after ${from + items} rays; trace fewer`,
        );
    }
  }

  for (let done = 0; done < count;) {
    const cells = {
      small: await runtime.allocate('i64', lengths.small),
      large: await runtime.allocate('i64', lengths.large),
    };
    for (const end = Math.min(done + between, count); done < end; progress(done)) {
      const [items, started] = [Math.min(size, most, end - done), performance.now()];
      await launch(first + done, items, cells);
      // Reading waits for a card to finish.
      await runtime.read(cells.small, 0, 1);
      done += items;
      const seconds = (performance.now() - started) / 1000;
      if (seconds < SHORT_SECONDS) size = Math.min(size * (seconds < SHORT_SECONDS / 8 ? 8 : 2), most);
    }
    const read = await runtime.take(cells);
    monitors.forEach(({ array, offset, layout }, i) =>
      sums.tallies[i].add(read[array].subarray(offset, offset + layout.length)),
    );
    sums.stuck = sums.stuck.map((before, i) => before + Number(read.small[i]));
  }
  return sums;
}
