// Faults of whole input files that scaling would not notice: one given twice, and an index far beyond the rest.
import { InputError } from '../../base/errors.js';
import { reciprocalMetric } from '../../crystal/unit-cell.js';
import { apply, dot, type Mat3, type Vec3 } from '../../numeric/vec3.js';
import { isDeviceArray, type Runtime } from '../../runtime/runtime.js';
import { rowsOf } from './dataset.js';
import { sampleEngine, surveyEngine } from './engines.js';
import type { HostTable, Input } from './observations.js';

/** About this many rows of a file are looked at. */
const SAMPLED_ROWS = 20_000;
/** Two measurements share an index, an intensity and a σ by chance in far fewer rows than this. */
const MOST_SHARED = 0.05;
const LEAST_SHARED_ROWS = 3;

/** Rows are chosen by their intensity's bits, so that copies give the same sample in any order. */
function sampleOfRows({ tables }: Input, oneIn: number): Set<string> {
  const sample = new Set<string>();
  for (const { hkl, intensity, sigma } of tables as HostTable[]) {
    const bits = new Uint32Array(intensity.buffer, intensity.byteOffset, intensity.length);
    for (let row = 0; row < bits.length; row++) {
      if ((Math.imul(bits[row], 0x9e3779b1) >>> 8) % oneIn !== 0 || !(sigma[row] > 0)) continue;
      // This form of the index survives the usual reindexings.
      const index = Array.from(hkl.subarray(3 * row, 3 * row + 3), Math.abs).sort();
      sample.add(`${index} ${intensity[row]} ${sigma[row]}`);
    }
  }
  return sample;
}

/** Refuses inputs, all on the host, of which one repeats another's observations. */
export function checkDistinct(inputs: readonly Input[]): void {
  const oneIn = Math.ceil(Math.min(...inputs.map(rowsOf)) / SAMPLED_ROWS);
  const owners = new Map<string, { name: string; size: number }>();
  for (const input of inputs) {
    const sample = sampleOfRows(input, oneIn);
    const itself = { name: input.name, size: sample.size };
    const shared = new Map<typeof itself, number>();
    for (const row of sample) {
      const owner = owners.get(row);
      if (owner) shared.set(owner, (shared.get(owner) ?? 0) + 1);
      else owners.set(row, itself);
    }
    for (const [{ name, size }, count] of shared) {
      const possible = Math.min(size, sample.size);
      if (count >= Math.min(LEAST_SHARED_ROWS, possible) && count > MOST_SHARED * possible)
        throw new InputError(`${input.name}: repeats observations of ${name}, which would count them twice`);
    }
  }
}

/** The corners of a detector reach about 1.3 times as far in 1/d as all but a hundredth of its reflections. */
const WILD_FACTOR = 2;
const BULK = 0.99;
const LEAST_ROWS_FOR_BULK = 200;

const inverseDSquaredOf = (metric: Mat3, index: Vec3): number => dot(index, apply(metric, index));

function indexBeyond({ tables }: Input, metric: Mat3, limit: number): string {
  for (const { hkl } of tables)
    for (let at = 0; !isDeviceArray(hkl) && at < hkl.length; at += 3) {
      const index: Vec3 = [hkl[at], hkl[at + 1], hkl[at + 2]];
      if (inverseDSquaredOf(metric, index) > limit) return `the index ${index.join(' ')}`;
    }
  return 'an index';
}

/** Refuses a reflection far beyond the resolution of every sweep's bulk, as a damaged row gives. */
export async function checkIndices(runtime: Runtime, input: Input): Promise<void> {
  const metric = reciprocalMetric(input.cell);
  const stride = 6 * Math.floor(rowsOf(input) / (6 * SAMPLED_ROWS)) + 1;
  const bySweep = input.sweeps.map((): number[] => []);
  let highest = 0;
  for (const table of input.tables) {
    highest = Math.max(highest, (await runtime.call(surveyEngine, { metric }, table)).greatestInverseDSquared);
    const { sample } = await runtime.evaluate(sampleEngine, { first: 0, stride }, table);
    for (let at = 0; at < sample.length; at += 7)
      bySweep[sample[at + 6]]?.push(inverseDSquaredOf(metric, [sample[at], sample[at + 1], sample[at + 2]]));
  }
  const bulkOf = (values: number[]): number =>
    Float64Array.from(values).sort()[Math.floor(BULK * (values.length - 1))] ?? 0;
  const bulk = bySweep.reduce((most, values) => Math.max(most, bulkOf(values)), 0);
  const limit = WILD_FACTOR * WILD_FACTOR * bulk;
  if (rowsOf(input) < LEAST_ROWS_FOR_BULK || highest <= limit) return;
  const resolution = (inverseDSquared: number): string => `${(1 / Math.sqrt(inverseDSquared)).toPrecision(3)} Å`;
  throw new InputError(
    `${input.name}: ${indexBeyond(input, metric, limit)} lies far beyond the other reflections, which end near ${resolution(bulk)}. Correct or delete that row, or give --d-min`,
  );
}
