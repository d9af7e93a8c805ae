// Unmerged MTZ files, as DIALS, MOSFLM, POINTLESS, AIMLESS and isobit write them.
import { InputError } from '../../../runtime/errors.js';
import { inverse, transpose } from '../../../runtime/vec3.js';
import { findColumn, readMtz, type Mtz } from '../../crystal/mtz.js';
import type { Sweep } from '../dataset.js';
import { MOST_FRAMES, emptyTable, type HostTable, type Input } from '../observations.js';

export interface ReadOptions {
  /** Divides an MTZ file's intensities by its SCALEUSED column. */
  unscale?: boolean;
}

/** Batches are one sweep while their angles run on evenly, also across a gap in their numbers. */
function sweepsOf({ batches, datasets }: Mtz, used: Set<number>): Sweep[] {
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
    }));
}

/** The limits on the recorded fraction within which MOSFLM's partials are taken to be a whole reflection. */
const WHOLE = [0.95, 1.05];

/** Adds up the rows flagged M = 1: one reflection's parts lie on consecutive batches. */
function sumPartials(table: HostTable, parts: { row: number; batch: number; fraction: number }[]): void {
  const { hkl, intensity, sigma, position } = table;
  const order = (a: number, b: number): number =>
    hkl[3 * a] - hkl[3 * b] || hkl[3 * a + 1] - hkl[3 * b + 1] || hkl[3 * a + 2] - hkl[3 * b + 2];
  parts.sort((a, b) => order(a.row, b.row) || a.batch - b.batch);
  for (let start = 0, end = 1; start < parts.length; start = end++) {
    while (
      end < parts.length &&
      order(parts[start].row, parts[end].row) === 0 &&
      parts[end].batch === parts[end - 1].batch + 1
    )
      end++;
    let [sum, variance, fraction, z] = [0, 0, 0, 0];
    for (const part of parts.slice(start, end)) {
      sum += intensity[part.row];
      variance += sigma[part.row] > 0 ? sigma[part.row] * sigma[part.row] : NaN;
      fraction += part.fraction;
      z += part.fraction * position[3 * part.row + 2];
      sigma[part.row] = 0;
    }
    if (!(fraction >= WHOLE[0] && fraction <= WHOLE[1])) continue;
    const { row } = parts[start];
    [intensity[row], sigma[row], position[3 * row + 2]] = [sum, Math.sqrt(variance), z / fraction];
  }
}

export async function readUnmergedMtz(bytes: Uint8Array, name: string, { unscale }: ReadOptions): Promise<Input> {
  const mtz = await readMtz(bytes, name);
  const { data, columns } = mtz;
  const width = columns.length;
  const rows = data.length / width;
  const at = (...labels: string[]): number => findColumn(mtz, ...labels);
  const [isymAt, batchAt, scaleAt, fractionAt, flagAt] = [
    at('M/ISYM', 'M_ISYM'),
    at('BATCH'),
    at('SCALEUSED'),
    at('FRACTIONCALC'),
    at('FLAG'),
  ];
  const [xAt, yAt, angleAt, profileAt, profileSigmaAt] = [at('XDET'), at('YDET'), at('ROT'), at('IPR'), at('SIGIPR')];
  const plainAt = at('I', 'IOBS', 'I-obs', 'IPR');
  const plainSigmaAt = plainAt < 0 ? -1 : at(`SIG${columns[plainAt].label}`, 'SIGI');
  const labels = columns.map(({ label }) => label).join(' ');
  if (isymAt < 0 || batchAt < 0)
    throw new InputError(
      `${name}: has no M/ISYM and BATCH columns, so it is already merged (its columns are ${labels})`,
    );
  if (plainSigmaAt < 0) throw new InputError(`${name}: has no I and SIGI columns (its columns are ${labels})`);
  if (unscale && scaleAt < 0) throw new InputError(`${name}: has no SCALEUSED column for --unscale to divide out`);
  // In a scaled file, I is the best estimate. Before scaling, the profile fit is.
  const preferProfile = profileAt >= 0 && profileSigmaAt >= 0 && scaleAt < 0;

  const used = new Set<number>();
  for (let row = 0, seen = new Uint8Array(MOST_FRAMES); row < rows; row++) {
    const batch = data[row * width + batchAt];
    if (seen[batch] === undefined) throw new InputError(`${name}: row ${row + 1} has the batch number ${batch}`);
    if (seen[batch] === 0) used.add(batch);
    seen[batch] = 1;
  }
  const sweeps = sweepsOf(mtz, used);
  const sweepOfBatch = new Int32Array(MOST_FRAMES);
  sweeps.forEach(({ firstBatch, frames }, i) => sweepOfBatch.fill(i, firstBatch, firstBatch + frames));
  const inverses = Float64Array.from(mtz.operators.flatMap(({ rotation }) => inverse(transpose(rotation))));

  const table = emptyTable(rows);
  const { hkl, intensity, sigma, position } = table;
  const parts: Parameters<typeof sumPartials>[1] = [];
  for (let row = 0, from = 0; row < rows; row++, from += width) {
    const isym = data[from + isymAt] & 255;
    if (isym < 1 || isym > 2 * mtz.operators.length)
      throw new InputError(
        `${name}: row ${row + 1} has M/ISYM ${data[from + isymAt]}, but the file lists ${mtz.operators.length} symmetry operators`,
      );
    const sign = isym & 1 ? 1 : -1;
    for (let i = 0, m = 9 * ((isym - 1) >> 1); i < 3; i++, m += 3)
      hkl[3 * row + i] =
        sign * (inverses[m] * data[from] + inverses[m + 1] * data[from + 1] + inverses[m + 2] * data[from + 2]);
    const profile = preferProfile && data[from + profileSigmaAt] > 0;
    const scale = unscale ? data[from + scaleAt] : 1;
    intensity[row] = data[from + (profile ? profileAt : plainAt)] / scale;
    sigma[row] =
      flagAt >= 0 && data[from + flagAt] > 0 ? 0 : data[from + (profile ? profileSigmaAt : plainSigmaAt)] / scale;

    const batch = data[from + batchAt];
    const { firstBatch, start, step } = sweeps[(table.sweep[row] = sweepOfBatch[batch])];
    const middle = batch - firstBatch + 0.5;
    const ahead = angleAt < 0 ? NaN : data[from + angleAt] - start - middle * step;
    const frames = (ahead - 360 * Math.round(ahead / 360)) / step;
    position[3 * row] = xAt < 0 ? NaN : data[from + xAt];
    position[3 * row + 1] = yAt < 0 ? NaN : data[from + yAt];
    position[3 * row + 2] = middle + (Math.abs(frames * step) < 10 ? frames : 0);
    if (data[from + isymAt] >= 256)
      parts.push({ row, batch, fraction: fractionAt < 0 ? NaN : data[from + fractionAt] });
  }
  if (parts.length > 0 && fractionAt < 0)
    throw new InputError(`${name}: holds partials (M = 1) but no FRACTIONCALC column to add them up by`);
  sumPartials(table, parts);
  return { name, cell: mtz.cell, group: mtz.spaceGroup, sweeps, table };
}
