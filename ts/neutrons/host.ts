// Components that run on the host, between two legs of the kernel.
import { Random } from '../numeric/random.js';
import { MOST_ON_HOST, type Station } from './beamline.js';
import type { HostRay } from './component.js';
import { faultOf } from './instrument.js';
import { RAY_LENGTH } from './mcpl.js';

/** The rays that reached a station in one launch. Slot s is copy s % copies of ray first + ⌊s / copies⌋. */
export interface Handover {
  rays: Float64Array;
  slots: Int32Array;
  first: number;
  items: number;
  copies: number;
}

/** Every slot's ray for the next leg. One without weight is lost. `place` keeps the stations' random numbers apart. */
export function passOnHost(station: Station, place: number, seed: number, handover: Handover): Float64Array {
  const { rays, slots, first, items, copies } = handover;
  const passed = new Float64Array(items * copies * RAY_LENGTH);
  slots.forEach((slot, i) => {
    const [x, y, z, vx, vy, vz, sx, sy, sz, time, weight] = rays.subarray(i * RAY_LENGTH, (i + 1) * RAY_LENGTH);
    let random: Random | undefined;
    // The kernel's streams count up from zero, and these count down.
    const stream = -1 - (place + MOST_ON_HOST * (slot % copies));
    const uniform = (): number => (random ??= new Random(seed, first + Math.floor(slot / copies), stream)).uniform();
    const ray: HostRay = { position: [x, y, z], velocity: [vx, vy, vz], spin: [sx, sy, sz], time, weight, uniform };
    station.component.host!(ray);
    if (ray.weight === 0) return;
    const values = [...ray.position, ...ray.velocity, ...ray.spin, ray.time, ray.weight];
    if (values.length !== RAY_LENGTH || !values.every(Number.isFinite))
      throw faultOf(station.entry, 'it left a ray with a value that is not a finite number');
    passed.set(values, slot * RAY_LENGTH);
  });
  return passed;
}
