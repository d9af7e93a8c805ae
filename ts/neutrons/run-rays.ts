// Runs a range of an instrument's rays on a backend. Rays are keyed by their number, so ranges add up to the whole run.
import { InputError } from '../base/errors.js';
import { compileProgram, type Kernel } from '../formula/kernel.js';
import { defineProgram, type Program } from '../formula/program.js';
import type { DeviceArray } from '../runtime/device-array.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Beamline } from './beamline.js';
import { type Handover, passOnHost } from './host.js';
import { RAY_LENGTH } from './mcpl.js';
import type { OutputPlace } from './storage.js';
import type { BeamlineProgram, Leg } from './program.js';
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
const MOST_SAVED_BYTES = 2e9;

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
  if (sums.particles.flat().reduce((bytes, { length }) => bytes + length, 0) > MOST_SAVED_BYTES)
    throw new InputError(`component ${outputs.at(-1)!.station.name}: its file passes 2 GB; trace fewer rays`);
}

const gatherProgram = (): Program =>
  defineProgram('neutrons.gather', (k) => {
    const [slots, saved, write] = [k.input('slots', 'i32'), k.input('saved'), k.output('rays')];
    write(k.item, saved(slots(k.item.quotient(RAY_LENGTH)).mul(RAY_LENGTH).add(k.item.remainder(RAY_LENGTH))));
  });

/** Only the rays that reached an output are brought to the host. `filled` marks its slots, from the one at `start` on. */
async function savedRays(
  runtime: Runtime,
  gather: Kernel,
  saved: DeviceArray,
  filled: Int32Array,
  start: number,
): Promise<Pick<Handover, 'rays' | 'slots'>> {
  let count = 0;
  for (let i = 0; i < filled.length; i++) if (filled[i]) filled[count++] = i;
  const slots = filled.subarray(0, count);
  if (count === 0) return { rays: new Float64Array(0), slots };
  const rays = await runtime.allocate('f64', count * RAY_LENGTH);
  await gather.run({ items: rays.length, arrays: { slots: slots.map((slot) => start + slot), saved, rays } });
  return { ...(await runtime.take({ rays })), slots };
}

/** Each leg's kernel, held until the end of the run. */
async function kernelsOf(runtime: Runtime, legs: readonly Leg[]): Promise<Kernel[] & Disposable> {
  const kernels: Kernel[] = [];
  const release = (): void => kernels.forEach((kernel) => kernel[Symbol.dispose]());
  try {
    for (const { program } of legs) kernels.push(await compileProgram(runtime, program));
  } catch (error) {
    release();
    throw error;
  }
  return Object.assign(kernels, { [Symbol.dispose]: release });
}

export async function runRays(
  runtime: Runtime,
  beamline: Beamline,
  compiled: BeamlineProgram,
  { seed, first, count, total }: RayRange,
  progress: (done: number) => void = () => {},
): Promise<Sums> {
  const { list } = beamline.source;
  const { legs, tables, monitors, lengths, outputs, copies } = compiled;
  const hosts = outputs.filter(({ station }) => station.component.host);
  using kernels = await kernelsOf(runtime, legs);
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
    let listed = (await list?.read(from, items)) ?? new Float64Array(0);
    using filled = gather && (await runtime.allocate('i32', items * places));
    const arrivals = async ({ first: place, count: width }: OutputPlace): ReturnType<typeof savedRays> =>
      savedRays(runtime, gather!, held.saved, await runtime.read(filled!, place * items, width * items), place * items);
    for (const [leg, { numbers }] of legs.entries()) {
      const arrays = { ...held, ...cells, listed, ...(filled && { filled }) };
      await kernels[leg].run({ items, parameters: [seed, from, items, ...numbers], arrays });
      const host = hosts.at(leg);
      if (host)
        listed = passOnHost(host.station, leg, seed, {
          ...(await arrivals(host)),
          first: from,
          items,
          copies: host.count,
        });
    }
    for (const [i, place] of outputs.entries()) {
      const { name, component } = place.station;
      if (!component.output) continue;
      sums.particles[i].push(component.output.pack((await arrivals(place)).rays, total));
      if ((savedBytes += sums.particles[i].at(-1)!.length) > MOST_SAVED_BYTES)
        throw new InputError(`component ${name}: its file passes 2 GB after ${from + items} rays; trace fewer`);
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
