// The unmerged file: every accepted observation on the common scale, with a header for each batch.
import { BATCH_FLOATS, BATCH_INTS, type MtzBatch } from '../../../crystal/mtz.js';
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
} from '../../../numeric/vec3.js';

import { indexOperators } from '../../../crystal/space-group.js';
import { basisOfCell, cellOfMetric, reciprocalMetric } from '../../../crystal/unit-cell.js';
import type { Sweep } from '../dataset.js';
import { unmergedEngine } from '../engines.js';
import type { Setting } from '../setting.js';
import { mtzHeader } from './merged-mtz.js';
import { MtzBuilder } from './mtz-builder.js';
import type { Products } from './products.js';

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
function batchHeaders(sweep: Sweep, setting: Setting, dataSet: number): MtzBatch[] {
  const ints = new Int32Array(BATCH_INTS);
  const floats = new Float32Array(BATCH_FLOATS);
  ints.set([BATCH_INTS + BATCH_FLOATS, BATCH_INTS, BATCH_FLOATS]);
  Object.assign(ints, { 12: 1, 14: 2, 15: 1, 17: 1, 19: 1, 20: dataSet }); // Crystal, 3-D data, scan axis, axes, detectors, data set.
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
    return { number: sweep.firstBatch + frame, ints, floats: floats.slice() };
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

function* rowsOf(values: Float32Array, width: number, { together: { set } }: Products): Generator<UnmergedRow> {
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
  const { together, dataSets } = products;
  const { set } = together;
  const { runtime, dataset } = set.job;
  const extras = dataset.extras?.columns ?? [];
  const columns = [...Object.entries(COLUMNS), ...extras.map(({ label, type }): [string, string] => [label, type])];

  const dataSetOf = (sweep: number): number =>
    1 +
    Math.max(
      0,
      dataSets.findIndex(({ sweeps }) => sweeps.includes(sweep)),
    );
  const header = {
    ...mtzHeader(products, 'Unmerged intensities', columns),
    // Each data set is sorted, but they follow one another.
    sortedBy: dataSets.length > 1 ? 0 : 4,
    batches: dataset.sweeps.flatMap((sweep, i) => batchHeaders(sweep, set.setting, dataSetOf(i))),
  };
  if (MtzBuilder.sizeFor(header, set.observations) > LARGEST_FILE) return undefined;

  const builder = new MtzBuilder(runtime, header, set.observations);
  const labels = Float32Array.from(
    dataset.sweeps.flatMap(({ frames, firstBatch, start, step }) =>
      Array.from({ length: frames }, (_, frame) => [firstBatch + frame, step ? start : NaN, step]).flat(),
    ),
  );
  const own = { extraColumns: extras.length, greatestInverseDSquared: together.limit.inverseDSquared };
  for (const dataSet of dataSets) {
    const { params, inputs } = dataSet.scaling.model.forEngines(dataSet.scaling.errors);
    for (const range of dataSet.set.ranges) {
      const { rows } = await runtime.call(
        unmergedEngine,
        { ...params, ...own },
        { ...inputs, ...range, labels, extras: dataset.extras?.values ?? new Float32Array() },
      );
      await builder.append(rows);
    }
  }
  return {
    file: builder.finish(together.extentWithAbsences),
    rows: () => rowsOf(builder.values, columns.length, products),
  };
}
