// The unmerged file: every accepted observation on the common scale, with a header for each batch.
import {
  apply,
  cross,
  dot,
  fromRows,
  inverse,
  multiply,
  scale,
  subtract,
  transpose,
  unit,
  type Mat3,
  type Vec3,
} from '../../../runtime/vec3.js';
import { BATCH_FLOATS, BATCH_INTS, MTZ_PREAMBLE, type MtzBatch } from '../../crystal/mtz.js';
import { mtzEnvelope } from '../../crystal/mtz-writer.js';
import { indexOperators } from '../../crystal/space-group.js';
import { basisOfCell, cellOfMetric, reciprocalMetric } from '../../crystal/unit-cell.js';
import type { Sweep } from '../dataset.js';
import { rangesEngine, unmergedEngine } from '../engines.js';
import type { Setting } from '../setting.js';
import { mtzHeader } from './merged-mtz.js';
import type { Products } from './outputs.js';

const COLUMNS = {
  H: 'H',
  K: 'H',
  L: 'H',
  'M/ISYM': 'Y',
  BATCH: 'B',
  I: 'J',
  SIGI: 'Q',
  SCALEUSED: 'R',
  XDET: 'R',
  YDET: 'R',
  ROT: 'R',
};
/** Values come from the backend in parts of this many, so that only the file itself is held whole. */
const PART = 1 << 22;
const LARGEST_FILE = 0xfff00000;

/** Busing and Levy's U, in the Cambridge frame: z along the rotation axis and x as near the beam as that allows. */
function cambridgeGeometry(
  { orientation, axis, beam }: NonNullable<Sweep['mounting']>,
  { change, cell }: Setting,
): { u: Mat3; source: Vec3 } {
  const x = unit(subtract(beam, scale(axis, dot(beam, axis))));
  const toCambridge = fromRows(x, cross(axis, x), axis);
  const b = transpose(basisOfCell(cellOfMetric(reciprocalMetric(cell))));
  const nearly = multiply(toCambridge, multiply(multiply(orientation, inverse(change)), inverse(b)));
  // The cell has had symmetry imposed, which leaves this a little short of a rotation.
  const first = unit([nearly[0], nearly[1], nearly[2]]);
  const third = unit(cross(first, [nearly[3], nearly[4], nearly[5]]));
  return { u: fromRows(first, cross(third, first), third), source: scale(apply(toCambridge, unit(beam)), -1) };
}

/** The positions are those of `MTZBAT` in CCP4's mtzdata.h. */
function batchHeaders(sweep: Sweep, setting: Setting): MtzBatch[] {
  const ints = new Array<number>(BATCH_INTS).fill(0);
  const floats = new Float64Array(BATCH_FLOATS);
  ints.splice(0, 3, BATCH_INTS + BATCH_FLOATS, BATCH_INTS, BATCH_FLOATS);
  Object.assign(ints, { 12: 1, 14: 2, 15: 1, 17: 1, 19: 1, 20: 1 }); // Crystal, 3-D data, scan axis, axes, detectors, data set.
  floats.set(setting.cell);
  floats.set([0, 0, 1], 38);
  floats.set([0, 0, 1], 59);
  floats.set([-1, 0, 0, -1, 0, 0, sweep.wavelength], 80);
  floats[43] = 1;
  floats[47] = sweep.step;
  if (sweep.mounting) {
    const { u, source } = cambridgeGeometry(sweep.mounting, setting);
    floats.set(transpose(u), 6);
    floats.set(source, 83);
  }
  if (sweep.detector)
    floats[111] = Math.abs(dot(sweep.detector.origin, cross(sweep.detector.fast, sweep.detector.slow)));
  if (sweep.detectorSize) floats.set([0, sweep.detectorSize[0], 0, sweep.detectorSize[1]], 113);
  return Array.from({ length: sweep.frames }, (_, frame) => {
    floats.set([sweep.start + frame * sweep.step, sweep.start + (frame + 1) * sweep.step], 36);
    return { number: sweep.firstBatch + frame, ints, floats: Array.from(floats) };
  });
}

export interface UnmergedRow {
  /** As measured, in the output's basis. */
  hkl: Vec3;
  sweep: number;
  batch: number;
  intensity: number;
  sigma: number;
  x: number;
  y: number;
  angle: number;
}

export interface Unmerged {
  file: Uint8Array;
  rows(): Generator<UnmergedRow>;
}

function* rowsOf(values: Float32Array, width: number, { set }: Products): Generator<UnmergedRow> {
  const inverses = indexOperators(set.setting.group).map(inverse);
  const sweepOf = new Map(
    set.job.dataset.sweeps.flatMap(({ firstBatch, frames }, i) =>
      Array.from({ length: frames }, (_, frame) => [firstBatch + frame, i] as const),
    ),
  );
  for (let at = 0; at < values.length; at += width) {
    const [h, k, l, isym, batch, intensity, sigma, , x, y, angle] = values.subarray(at, at + width);
    const hkl = scale(apply(inverses[(isym - 1) >> 1], [h, k, l]), isym % 2 ? 1 : -1);
    yield { hkl, sweep: sweepOf.get(batch)!, batch, intensity, sigma, x, y, angle };
  }
}

/** Undefined where the file would be larger than one array can be. */
export async function unmergedMtz(products: Products): Promise<Unmerged | undefined> {
  const { set, scaling, limit } = products;
  const { runtime, dataset } = set.job;
  const extras = dataset.extras?.columns ?? [];
  const columns = [...Object.entries(COLUMNS), ...extras.map(({ label, type }): [string, string] => [label, type])];
  const width = columns.length;
  const header = {
    ...mtzHeader(products, 'Unmerged intensities', columns),
    sortedBy: 4,
    batches: dataset.sweeps.flatMap((sweep) => batchHeaders(sweep, set.setting)),
  };
  const limits = Float64Array.from({ length: 2 * width + 2 }, (_, i) => (i % 2 ? -Infinity : Infinity));
  const room = MTZ_PREAMBLE + 4 * width * set.observations + 1024 * header.batches.length + 80 * 512;
  if (room > LARGEST_FILE) return undefined;

  const file = new Uint8Array(room);
  const values = new Float32Array(file.buffer, MTZ_PREAMBLE, width * set.observations);
  const labels = Float32Array.from(
    dataset.sweeps.flatMap(({ frames, firstBatch, start, step }) =>
      Array.from({ length: frames }, (_, frame) => [firstBatch + frame, step ? start : NaN, step]).flat(),
    ),
  );
  const { params, inputs } = scaling.model.forEngines(scaling.errors);
  let filled = 0;
  for (const range of set.ranges) {
    const { rows } = await runtime.call(
      unmergedEngine,
      { ...params, extraColumns: extras.length, greatestInverseDSquared: limit },
      { ...inputs, ...range, labels, extras: dataset.extras?.values ?? new Float32Array() },
    );
    const { ranges } = await runtime.evaluate(rangesEngine, { width }, { rows });
    ranges.forEach((value, i) => (limits[i] = (i % 2 ? Math.max : Math.min)(limits[i], value)));
    for (let first = 0; first < rows.length; first += PART)
      values.set(await runtime.read(rows, first, Math.min(PART, rows.length - first)), filled + first);
    filled += rows.length;
    runtime.free(rows);
  }
  limits.set(products.extentWithAbsences, 2 * width);
  const [before, after] = mtzEnvelope(
    header,
    filled / width,
    limits.map((value) => (Number.isFinite(value) ? value + 0 : 0)),
  );
  const end = MTZ_PREAMBLE + 4 * filled;
  file.set(before);
  file.set(after, end);
  return {
    file: file.subarray(0, end + after.length),
    rows: () => rowsOf(values.subarray(0, filled), width, products),
  };
}
