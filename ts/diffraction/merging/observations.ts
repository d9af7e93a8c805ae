// Unmerged intensities on the host, as readers and callers give them, and their way to a `Dataset`.
import { InputError } from '../../base/errors.js';
import { sameMatrix } from '../../crystal/point-group.js';
import { findSpaceGroup, type SpaceGroup } from '../../crystal/space-group.js';
import { isUnitCell, type UnitCell } from '../../crystal/unit-cell.js';
import { IDENTITY, apply, inverse, multiply, type Mat3 } from '../../numeric/vec3.js';
import type { HostArrays } from '../../runtime/engine.js';
import { isDeviceArray, type Runtime } from '../../runtime/runtime.js';
import { rowsOf, type Sweep, type Table } from './dataset.js';
import { sampleEngine, type TABLE } from './engines.js';
import { findMounting, type Sighting } from './mounting.js';
import { inTwelfths, settingOf } from './setting.js';
import { cellDistance } from './symmetry/lattice.js';

/** Corrected but unscaled intensities of whole reflections. Every array has one element for each, but `hkl` three. */
export interface Observations {
  cell: readonly number[];
  /** What is known of the symmetry, which must at least give the cell's centring. P1 by default. */
  spaceGroup?: string;
  sweeps: readonly {
    frames: number;
    /** Degrees. */
    start: number;
    step: number;
    wavelength?: number;
  }[];
  /** As measured, not reduced to an asymmetric unit. */
  hkl: ArrayLike<number>;
  intensity: ArrayLike<number>;
  /** A row whose σ is not positive, or that has a NaN, is counted and skipped. */
  sigma: ArrayLike<number>;
  /** In frames from the start of the sweep: the first frame spans 0 to 1. */
  z: ArrayLike<number>;
  /** From 0. May be left out where there is one sweep. */
  sweep?: ArrayLike<number>;
  /** In pixels. Without them there is no modulation surface. */
  x?: ArrayLike<number>;
  y?: ArrayLike<number>;
}

export type HostTable = { -readonly [Name in keyof typeof TABLE]: HostArrays<typeof TABLE>[Name] };

/** One file's worth of data. */
export interface Input {
  name: string;
  cell: UnitCell;
  group: SpaceGroup;
  sweeps: Sweep[];
  tables: Table[];
}

/** Where a source's rows go. A card keeps them. WebAssembly copies each part in when it is needed. */
export interface Placement {
  resident: boolean;
  partRows: number;
}

export const MOST_FRAMES = 1_000_000;

export function emptyTable(rows: number): HostTable {
  const [hkl, sweep] = [3 * rows, rows].map((length) => new Int32Array(length));
  const [intensity, sigma, position] = [rows, rows, 3 * rows].map((length) => new Float32Array(length));
  return { hkl, intensity, sigma, position, sweep };
}

export function sliceTable(
  { hkl, intensity, sigma, position, sweep }: HostTable,
  first: number,
  end: number,
): HostTable {
  return {
    hkl: hkl.subarray(3 * first, 3 * end),
    intensity: intensity.subarray(first, end),
    sigma: sigma.subarray(first, end),
    position: position.subarray(3 * first, 3 * end),
    sweep: sweep.subarray(first, end),
  };
}

async function placed(runtime: Runtime, table: Table, { resident, partRows }: Placement): Promise<Table[]> {
  if (isDeviceArray(table.sweep)) return [table];
  const parts: Table[] = [];
  for (let first = 0; first < table.sweep.length; first += partRows) {
    const part = sliceTable(table as HostTable, first, first + partRows);
    if (!resident) parts.push(part);
    else {
      const [hkl, sweep] = await Promise.all([part.hkl, part.sweep].map((array) => runtime.upload('i32', array)));
      const [intensity, sigma, position] = await Promise.all(
        [part.intensity, part.sigma, part.position].map((array) => runtime.upload('f32', array)),
      );
      parts.push({ hkl, sweep, intensity, sigma, position });
    }
  }
  return parts;
}

const SAMPLED_ROWS = 30_000;
const SIGHTINGS = 400;

/** Checks the cell against the group, places the rows, and works out from them what the headers do not say. */
export async function completeInput(
  runtime: Runtime,
  input: Input,
  place: (rows: number) => Placement,
): Promise<Input> {
  const { name, cell, group } = input;
  const rows = rowsOf(input);
  if (rows === 0) throw new InputError(`${name}: holds no reflections`);
  if (!isUnitCell(cell)) throw new InputError(`${name}: ${(cell as number[]).join(', ')} is not a unit cell`);
  if (cellDistance(settingOf(group, IDENTITY, cell).cell, cell) > 0.015)
    throw new InputError(`${name}: the cell ${cell.join(', ')} does not have the symmetry of ${group.name}`);
  const tables: Table[] = [];
  for (const table of input.tables) tables.push(...(await placed(runtime, table, place(rows))));

  const all = input.sweeps.map((): Sighting[] => []);
  const extent = [0, 0];
  // A stride with no small factor does not fall in step with the order of the rows.
  const stride = 6 * Math.floor(rows / (6 * Math.max(SAMPLED_ROWS, SIGHTINGS * all.length))) + 1;
  let first = 0;
  for (const table of tables) {
    const { sample } = await runtime.evaluate(sampleEngine, { first, stride }, table);
    first += (sample.length / 7) * stride - table.sweep.length;
    for (let at = 0; at < sample.length; at += 7) {
      all[sample[at + 6]]?.push({ hkl: [sample[at], sample[at + 1], sample[at + 2]], z: sample[at + 5] });
      for (let i = 0; i < 2; i++)
        if (sample[at + 3 + i] > extent[i] && sample[at + 3 + i] < 1e5) extent[i] = sample[at + 3 + i];
    }
  }
  const sightings = all.map((list) => list.filter((_, i) => i % Math.ceil(list.length / SIGHTINGS) === 0));
  const measuredSize =
    extent[0] > 0 && extent[1] > 0 ? ([Math.ceil(extent[0]), Math.ceil(extent[1])] as const) : undefined;
  const sweeps = input.sweeps.map((stated, i) => {
    const mounting = findMounting(cell, stated, sightings[i], stated.mounting);
    const detectorSize = measuredSize && (stated.detectorSize ?? measuredSize);
    return { ...stated, mounting, detectorSize, detector: mounting === stated.mounting ? stated.detector : undefined };
  });
  return { ...input, sweeps, tables };
}

export async function inputOf(observations: Observations): Promise<Input> {
  const name = 'observations';
  const fail = (problem: string): never => {
    throw new InputError(`${name}: ${problem}`);
  };
  if (typeof observations !== 'object' || observations === null) fail('must be an object');
  const { hkl, intensity, sigma, z, sweep, x, y, sweeps } = observations;
  if (!Array.isArray(sweeps) || sweeps.length === 0) fail('sweeps must list at least one sweep');
  sweeps.forEach(({ frames, start, step }, i) => {
    if (!(Number.isInteger(frames) && frames > 0 && frames <= MOST_FRAMES && Number.isFinite(start + step)))
      fail(`sweeps[${i}] needs a whole number of frames, a start and a step`);
  });
  const rows = intensity?.length ?? fail('intensity is missing');
  for (const [key, array] of Object.entries({
    hkl,
    sigma,
    z,
    ...(sweeps.length > 1 || sweep ? { sweep } : {}),
    ...(x || y ? { x, y } : {}),
  }))
    if (array?.length !== (key === 'hkl' ? 3 : 1) * rows)
      fail(`${key} has ${array?.length ?? 'no'} values for ${rows} intensities`);
  if (!isUnitCell(Array.from(observations.cell ?? []))) fail(`${observations.cell} is not a unit cell`);

  // Arrays of the right type are used as they are: nothing changes them.
  const table: HostTable = {
    hkl: hkl instanceof Int32Array ? hkl : Int32Array.from(hkl),
    intensity: intensity instanceof Float32Array ? intensity : Float32Array.from(intensity),
    sigma: sigma instanceof Float32Array ? sigma : Float32Array.from(sigma),
    sweep: sweep instanceof Int32Array ? sweep : sweep ? Int32Array.from(sweep) : new Int32Array(rows),
    position: new Float32Array(3 * rows),
  };
  for (let i = 0; table.hkl !== hkl && i < hkl.length; i++)
    if (table.hkl[i] !== hkl[i]) fail(`hkl[${i}] is ${hkl[i]}, not a whole number`);
  for (let row = 0; row < rows; row++) {
    const { frames } =
      sweeps[sweep ? sweep[row] : 0] ??
      fail(`sweep[${row}] is ${sweep?.[row]}, but sweeps are counted from 0 to ${sweeps.length - 1}`);
    // A reflection cut by the end of a sweep can have its centre well beyond it.
    if (z[row] < -frames - 100 || z[row] > 2 * frames + 100)
      fail(`z[${row}] is ${z[row]}, far outside its sweep of ${frames} frames`);
    table.position[3 * row] = x ? x[row] : NaN;
    table.position[3 * row + 1] = y ? y[row] : NaN;
    table.position[3 * row + 2] = z[row];
  }
  const cell = Array.from(observations.cell) as unknown as UnitCell;
  const group = await findSpaceGroup(observations.spaceGroup ?? 1, cell);
  return {
    name,
    cell,
    group,
    tables: [table],
    sweeps: sweeps.map(({ frames, start, step, wavelength = 0 }) => ({
      frames,
      start,
      step,
      wavelength,
      firstBatch: 1,
    })),
  };
}

/** In place, on an input that is on the host. A row that the change takes off the lattice becomes unmeasured. */
export function reindexInput({ tables, sweeps }: Input, change: Mat3): void {
  const m = inTwelfths(change);
  for (const { hkl, sigma } of tables as HostTable[]) {
    for (let row = 0; row < sigma.length; row++) {
      const h = hkl[3 * row];
      const k = hkl[3 * row + 1];
      const l = hkl[3 * row + 2];
      for (let i = 0; i < 3; i++) {
        const twelfths = m[3 * i] * h + m[3 * i + 1] * k + m[3 * i + 2] * l;
        hkl[3 * row + i] = twelfths / 12;
        if (twelfths % 12 !== 0) sigma[row] = 0;
      }
    }
  }
  for (const { mounting } of sweeps)
    if (mounting) mounting.orientation = multiply(mounting.orientation, inverse(change));
}

/** With each sweep's indices changed to another basis of the lattice. The tables that are given stay as they are. */
export async function reindexSweeps(
  runtime: Runtime,
  { tables, sweeps }: Pick<Input, 'tables' | 'sweeps'>,
  changes: readonly Mat3[],
): Promise<Pick<Input, 'tables' | 'sweeps'>> {
  const inUse = changes.map((change) => (sameMatrix(change, IDENTITY) ? undefined : inTwelfths(change)));
  if (!inUse.some(Boolean)) return { tables, sweeps };
  const reindexed: Table[] = [];
  for (const table of tables) {
    const hkl = isDeviceArray(table.hkl) ? await runtime.read(table.hkl) : table.hkl.slice();
    const sweep = isDeviceArray(table.sweep) ? await runtime.read(table.sweep) : table.sweep;
    for (let row = 0; row < sweep.length; row++) {
      const m = inUse[sweep[row]];
      if (!m) continue;
      const [h, k, l] = [hkl[3 * row], hkl[3 * row + 1], hkl[3 * row + 2]];
      const twelfths = apply(m, [h, k, l]);
      // A reflection that the centring forbids may leave the lattice, and then becomes 0 0 0, which is no measurement.
      const isWhole = twelfths[0] % 12 === 0 && twelfths[1] % 12 === 0 && twelfths[2] % 12 === 0;
      for (let i = 0; i < 3; i++) hkl[3 * row + i] = isWhole ? twelfths[i] / 12 : 0;
    }
    reindexed.push({ ...table, hkl });
  }
  const turned = ({ mounting }: Sweep, change: Mat3): Sweep['mounting'] =>
    mounting && { ...mounting, orientation: multiply(mounting.orientation, inverse(change)) };
  return { tables: reindexed, sweeps: sweeps.map((sweep, i) => ({ ...sweep, mounting: turned(sweep, changes[i]) })) };
}

/** The parts of several inputs on the host as those of one, with their sweeps numbered through. */
export async function joinInputs(
  runtime: Runtime,
  inputs: Input[],
  place: (rows: number) => Placement,
): Promise<Table[]> {
  const placement = place(inputs.reduce((rows, input) => rows + rowsOf(input), 0));
  const tables: Table[] = [];
  let before = 0;
  for (const input of inputs) {
    for (const table of input.tables as HostTable[])
      tables.push(
        ...(await placed(runtime, { ...table, sweep: table.sweep.map((sweep) => sweep + before) }, placement)),
      );
    before += input.sweeps.length;
  }
  return tables;
}
