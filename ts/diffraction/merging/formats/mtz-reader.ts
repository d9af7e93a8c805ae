// Unmerged MTZ files, as DIALS, MOSFLM, POINTLESS, AIMLESS and isobit write them.
import { InputError } from '../../../base/errors.js';
import type { ByteSource } from '../../../base/source.js';
import { MTZ_PREAMBLE, cellOfColumn, findColumn, type MtzBatch, type OpenMtz } from '../../../crystal/mtz.js';
import { cellVolume, isUnitCell } from '../../../crystal/unit-cell.js';
import { inverse, transpose } from '../../../numeric/vec3.js';
import type { Runtime } from '../../../runtime/runtime.js';
import type { Sweep, Table } from '../dataset.js';
import { MTZ_FIELDS, mtzRowsEngine } from '../engines.js';
import { MOST_FRAMES, emptyTable, type HostTable, type Input, type Placement } from '../observations.js';

export interface ReadOptions {
  /** Divides an MTZ file's intensities by its SCALEUSED column. */
  unscale?: boolean;
}

/** The volumes of the batches' own cells, unless they all give the same. */
function volumesOf(headers: (MtzBatch | undefined)[]): number[] | undefined {
  const volumes = headers
    .map((header) => Array.from(header?.floats.subarray(0, 6) ?? []))
    .flatMap((cell) => (isUnitCell(cell) ? cellVolume(cell) : []));
  return volumes.some((volume) => volume !== volumes[0]) ? volumes : undefined;
}

/** Batches are one sweep while their angles run on evenly, also across a gap in their numbers. */
function sweepsOf({ batches, datasets }: OpenMtz, used: Set<number>): Sweep[] {
  const headers = new Map(batches.map((batch) => [batch.number, batch]));
  const sweeps: (Sweep & { dataset: number })[] = [];
  for (const number of [...new Set([...used, ...headers.keys()])].sort((a, b) => a - b)) {
    const { floats = [], ints = [] } = headers.get(number) ?? {};
    const [start, step, dataset] = [floats[36] ?? 0, (floats[37] ?? 0) - (floats[36] ?? 0), ints[20] ?? 0];
    const last = sweeps.at(-1);
    const ahead = last ? number - last.firstBatch : 0;
    // Angles may wrap at 360°.
    const slip = last ? start - last.start - ahead * last.step : NaN;
    const turns = 360 * Math.round(slip / 360);
    const evenly =
      last &&
      Math.abs(step - last.step) <= 0.02 * Math.abs(step) &&
      (step ? Math.abs(slip - turns) <= 0.3 * Math.abs(step) : ahead - last.frames < 10);
    if (last && evenly && dataset === last.dataset) {
      last.frames = ahead + 1;
      if (step) last.step = (start + step - turns - last.start) / last.frames;
    } else {
      const wavelength =
        floats[86] || datasets.find(({ id }) => id === dataset)?.wavelength || datasets.at(-1)?.wavelength || 0;
      sweeps.push({ firstBatch: number, frames: 1, start, step, wavelength, dataset });
    }
  }
  const tidy = (value: number): number => Number(value.toPrecision(6));
  return sweeps
    .filter(({ firstBatch, frames }) => Array.from({ length: frames }).some((_, frame) => used.has(firstBatch + frame)))
    .map(({ firstBatch, frames, start, step, wavelength }) => ({
      firstBatch,
      frames,
      start: tidy(start),
      step: tidy(step),
      wavelength: tidy(wavelength),
      volumes: volumesOf(Array.from({ length: frames }, (_, frame) => headers.get(firstBatch + frame))),
    }));
}

/** The limits on the recorded fraction within which MOSFLM's partials are taken to be a whole reflection. */
const WHOLE = [0.95, 1.05];

/** Adds up the rows flagged M = 1, which have a fraction: one reflection's parts lie on consecutive batches. */
function sumPartials({ hkl, intensity, sigma, position, sweep }: HostTable, fractions: Float32Array): void {
  const parts = [...fractions.keys()].filter((row) => fractions[row] !== -1);
  const z = (row: number): number => position[3 * row + 2];
  const order = (a: number, b: number): number =>
    hkl[3 * a] - hkl[3 * b] ||
    hkl[3 * a + 1] - hkl[3 * b + 1] ||
    hkl[3 * a + 2] - hkl[3 * b + 2] ||
    sweep[a] - sweep[b];
  parts.sort((a, b) => order(a, b) || z(a) - z(b));
  for (let start = 0, end = 1; start < parts.length; start = end++) {
    while (end < parts.length && order(parts[start], parts[end]) === 0 && z(parts[end]) === z(parts[end - 1]) + 1)
      end++;
    let [sum, variance, fraction, moment] = [0, 0, 0, 0];
    for (const row of parts.slice(start, end)) {
      sum += intensity[row];
      variance += sigma[row] > 0 ? sigma[row] * sigma[row] : NaN;
      fraction += fractions[row];
      moment += fractions[row] * z(row);
      sigma[row] = 0;
    }
    const row = parts[start];
    if (fraction >= WHOLE[0] && fraction <= WHOLE[1])
      [intensity[row], sigma[row], position[3 * row + 2]] = [sum, Math.sqrt(variance), moment / fraction];
  }
}

/** The position of each field's column; −1 for one that the file lacks. */
function layoutOf(mtz: OpenMtz, name: string, { unscale }: ReadOptions): Record<(typeof MTZ_FIELDS)[number], number> {
  const at = (...labels: string[]): number => findColumn(mtz, ...labels);
  const [isym, batch, scale, intensity] = [
    at('M/ISYM', 'M_ISYM'),
    at('BATCH'),
    at('SCALEUSED'),
    at('I', 'IOBS', 'I-obs', 'IPR'),
  ];
  const sigma = intensity < 0 ? -1 : at(`SIG${mtz.columns[intensity].label}`, 'SIGI');
  const labels = mtz.columns.map(({ label }) => label).join(' ');
  if (isym < 0 || batch < 0)
    throw new InputError(
      `${name}: has no M/ISYM and BATCH columns, so it is already merged (its columns are ${labels})`,
    );
  if (sigma < 0) throw new InputError(`${name}: has no I and SIGI columns (its columns are ${labels})`);
  if (unscale && scale < 0) throw new InputError(`${name}: has no SCALEUSED column for --unscale to divide out`);
  // In a scaled file, I is the best estimate. Before scaling, the profile fit is.
  const [profile, profileSigma] = scale < 0 && at('IPR') >= 0 ? [at('IPR'), at('SIGIPR')] : [-1, -1];
  const others = { fraction: at('FRACTIONCALC'), flag: at('FLAG'), x: at('XDET'), y: at('YDET'), angle: at('ROT') };
  return {
    h: mtz.indices[0],
    k: mtz.indices[1],
    l: mtz.indices[2],
    isym,
    batch,
    intensity,
    sigma,
    profile,
    profileSigma,
    scale: unscale ? scale : -1,
    ...others,
  };
}

interface Decoded {
  tables: Table[];
  /** For each table that holds partials. */
  fractions: (Float32Array | undefined)[];
  used: Set<number>;
}

async function decode(
  runtime: Runtime,
  source: ByteSource,
  mtz: OpenMtz,
  columns: number[],
  sweeps: Sweep[],
  { resident, partRows }: Placement,
): Promise<Decoded> {
  const width = mtz.columns.length;
  const params = {
    width,
    columns,
    bigEndian: mtz.bigEndian,
    missing: mtz.missing === null ? [] : [mtz.missing],
    batchEnd: MOST_FRAMES,
  };
  const sweepOfBatch = new Int32Array(
    sweeps.reduce((end, { firstBatch, frames }) => Math.max(end, firstBatch + frames), 1),
  );
  sweeps.forEach(({ firstBatch, frames }, i) => sweepOfBatch.fill(i, firstBatch, firstBatch + frames));
  const constants = {
    inverses: Int32Array.from(mtz.operators.flatMap(({ rotation }) => inverse(transpose(rotation)))),
    sweepOfBatch,
    sweeps: sweeps.length
      ? Float64Array.from(sweeps.flatMap(({ firstBatch, start, step }) => [firstBatch, start, step]))
      : new Float64Array(3),
  };
  const decoded: Decoded = { tables: [], fractions: [], used: new Set() };
  for (let first = 0; first < mtz.rows; first += partRows) {
    const length = 4 * width * Math.min(partRows, mtz.rows - first);
    using rows = await runtime.load(length, [
      { source, offset: MTZ_PREAMBLE + 4 * width * first, length, destination: 0 },
    ]);
    const { firstFault, hasPartials, fractions, batches, ...table } = await runtime.call(mtzRowsEngine, params, {
      ...constants,
      rows,
    });
    if (firstFault < table.sweep.length) {
      const view = new DataView((await runtime.read(rows, 4 * width * firstFault, 4 * width)).buffer);
      const [h, k, l, isym, batch] = columns.slice(0, 5).map((column) => view.getFloat32(4 * column, !mtz.bigEndian));
      throw new InputError(
        `${source.name}: row ${first + firstFault + 1} is damaged: index ${h} ${k} ${l}, batch ${batch}, M/ISYM ${isym} of ${mtz.operators.length} operators`,
      );
    }
    using read = runtime.own({ fractions, batches });
    (await runtime.read(read.batches)).forEach((word, i) => {
      for (let bit = 0; word !== 0 && bit < 32; bit++) if ((word >>> bit) & 1) decoded.used.add(32 * i + bit);
    });
    decoded.fractions.push(hasPartials ? await runtime.read(fractions) : undefined);
    decoded.tables.push(resident ? table : await runtime.take(table));
  }
  return decoded;
}

/** On the host and in one table, as a reflection's parts may lie anywhere in the file. */
async function withPartialsSummed(runtime: Runtime, { tables, fractions }: Decoded, rows: number): Promise<HostTable> {
  const whole = emptyTable(rows);
  const allFractions = new Float32Array(rows).fill(-1);
  let first = 0;
  for (const [i, table] of tables.entries()) {
    const part = (await runtime.take(table)) as HostTable;
    for (const key of Object.keys(whole) as (keyof HostTable)[])
      whole[key].set(part[key], (first * whole[key].length) / rows);
    allFractions.set(fractions[i] ?? [], first);
    first += part.sweep.length;
  }
  sumPartials(whole, allFractions);
  return whole;
}

export async function readUnmergedMtz(
  runtime: Runtime,
  source: ByteSource,
  mtz: OpenMtz,
  options: ReadOptions,
  place: (rows: number) => Placement,
): Promise<Input> {
  const { name } = source;

  const layout = layoutOf(mtz, name, options);
  const strayHeader = mtz.batches.find(({ number }) => !(number >= 0 && number < MOST_FRAMES));
  if (strayHeader) throw new InputError(`${name}: has a header for batch ${strayHeader.number}`);
  const decodeFor = (sweeps: Sweep[]): Promise<Decoded> =>
    decode(
      runtime,
      source,
      mtz,
      MTZ_FIELDS.map((field) => layout[field]),
      sweeps,
      place(mtz.rows),
    );

  // The headers nearly always describe just the batches that the rows use. If not, the rows are read again.
  const stated = sweepsOf(mtz, new Set(mtz.batches.map(({ number }) => number)));
  let decoded = await decodeFor(stated);
  const sweeps = sweepsOf(mtz, decoded.used);
  if (JSON.stringify(sweeps) !== JSON.stringify(stated)) {
    runtime.free(decoded.tables);
    decoded = await decodeFor(sweeps);
  }
  const hasPartials = decoded.fractions.some(Boolean);
  if (hasPartials && layout.fraction < 0)
    throw new InputError(`${name}: holds partials (M = 1) but no FRACTIONCALC column to add them up by`);
  const tables = hasPartials ? [await withPartialsSummed(runtime, decoded, mtz.rows)] : decoded.tables;
  return { name, cell: cellOfColumn(mtz, layout.intensity), group: mtz.spaceGroup, sweeps, tables };
}
