// Reads the measurements of an MTZ or structure-factor mmCIF file.
import { InputError } from '../../base/errors.js';
import { frenchWilson } from '../../crystal/french-wilson.js';
import { findSpaceGroup, suitsCell } from '../../crystal/space-group.js';
import { checkCell } from '../grid.js';
import type { Model } from '../model.js';
import type { DataOptions } from '../options.js';
import {
  classify,
  inverseDSquared,
  pickRows,
  reflectionData,
  rowsWhere,
  uniqueRows,
  type Measurements,
  type ReflectionData,
} from '../reflections.js';
import { interpolate, shellMeans, wilsonShells } from '../shells.js';
import { chooseObserved, observedLabels, type Observed } from './columns.js';
import { columnsToCarry } from './data-columns.js';
import { completeFreeSet, readFreeSet } from './free-column.js';
import { readReflectionTable } from './reflection-table.js';

/** In ångströms. Electrons are used at 0.02 to 0.04, and X-rays and neutrons never below 0.1. */
const LONGEST_ELECTRON_WAVELENGTH = 0.08;
/** A shell's mean intensity counts as at least this share of its mean σ, as in pure noise it can be negative. */
const LEAST_SIGNAL = 0.05;

/** Of Friedel mates, the mean of those present. NaN where none is. */
function meanOf({ parts, intensities }: Observed): Pick<Measurements, 'fObs' | 'sigma'> {
  const columns = parts.map(({ value, sigma }) => ({ values: value.values(), sigmas: sigma?.values() }));
  const { length } = columns[0].values;
  const [fObs, sigma] = [new Float32Array(length), new Float32Array(length)];
  for (let r = 0; r < length; r++) {
    let count = 0;
    let sum = 0;
    let variance = 0;
    for (let part = 0; part < columns.length; part++) {
      const value = columns[part].values[r];
      const deviation = columns[part].sigmas?.[r] ?? 0;
      // Programs without NaN write a missing value as 0 ± 0, or with a negative σ.
      if (!(Math.abs(value) < 1e18) || deviation < 0 || (value === 0 && !deviation) || (value < 0 && !intensities))
        continue;
      count++;
      sum += value;
      variance += deviation < 1e18 ? deviation * deviation : 0;
    }
    fObs[r] = sum / count;
    sigma[r] = Math.sqrt(variance) / count;
  }
  return { fObs, sigma };
}

/** The file's `fObs` hold intensities. Those without a σ are taken as exact. */
function withAmplitudes<Rows extends Measurements>(
  rows: Rows,
  { cell, spaceGroup }: Pick<ReflectionData, 'cell' | 'spaceGroup'>,
): Rows {
  const { hkl, fObs: intensity, sigma } = rows;
  const { epsilon, centric } = classify(spaceGroup, hkl);
  const s2 = inverseDSquared(cell, hkl);
  const shells = wilsonShells(s2);
  const noise = shellMeans(shells, sigma);
  const reduced = intensity.map((value, r) => value / epsilon[r]);
  const means = shellMeans(shells, reduced).map((mean, shell) => Math.max(mean, LEAST_SIGNAL * noise[shell], 1e-30));
  const expected = interpolate(shells, s2, means).map((mean, r) => mean * epsilon[r]);
  const posterior = frenchWilson({ intensity, sigma, expected, centric });
  return {
    ...rows,
    fObs: posterior.amplitude.map((amplitude, r) => (sigma[r] > 0 ? amplitude : Math.sqrt(Math.max(intensity[r], 0)))),
    sigma: posterior.sigma.map((deviation, r) => (sigma[r] > 0 ? deviation : 0)),
  };
}

function indicesOf(name: string, h: Float32Array, k: Float32Array, l: Float32Array): Int32Array {
  const hkl = new Int32Array(3 * h.length);
  for (let r = 0; r < h.length; r++) {
    hkl[3 * r] = h[r];
    hkl[3 * r + 1] = k[r];
    hkl[3 * r + 2] = l[r];
    if (hkl[3 * r] !== h[r] || hkl[3 * r + 1] !== k[r] || hkl[3 * r + 2] !== l[r])
      throw new InputError(`${name}: row ${r + 1} has ${h[r]} ${k[r]} ${l[r]} for its Miller indices`);
  }
  return hkl;
}

/** From a file's inflated bytes. `model` supplies the cell or the group if the file lacks one. */
export async function readReflections(
  bytes: Uint8Array,
  name: string,
  options: DataOptions = {},
  model?: Pick<Model, 'name' | 'cell' | 'spaceGroup'>,
): Promise<ReflectionData> {
  if ((options.dMin ?? 0) >= (options.dMax ?? Infinity)) throw new InputError('--d-min must be less than --d-max');
  const table = await readReflectionTable(bytes, name);
  const { notes } = table;
  const { observed, note } = chooseObserved(table, options.columns?.split(','));
  if (note) notes.push(note);
  const cell = observed.parts[0].value.dataset?.cell ?? table.cell ?? model?.cell;
  const symbol = options.spaceGroup ?? (table.spaceGroup ? undefined : model?.spaceGroup);
  let spaceGroup = symbol ? await findSpaceGroup(symbol, cell) : table.spaceGroup;
  if (!cell) throw new InputError(`${name} gives no unit cell`);
  checkCell(name, cell);
  if (!spaceGroup) throw new InputError(`${name} gives no space group. Give one with --space-group.`);
  if (!table.cell || (symbol && !options.spaceGroup))
    notes.push(`${name} lacks its cell or space group, so that of ${model!.name} is used`);
  if (!suitsCell(spaceGroup, cell) && spaceGroup.name[0] === 'R')
    spaceGroup = await findSpaceGroup(spaceGroup.name.replace(/:.*/, ''), cell);
  if (!suitsCell(spaceGroup, cell))
    throw new InputError(
      `${name}: the cell ${cell.map((value) => value.toFixed(2)).join(' ')} does not have the symmetry of ${spaceGroup.name}`,
    );

  const { fObs, sigma } = meanOf(observed);
  const rejected = table.rejected ? rowsWhere(fObs.length, (r) => table.rejected![r] && !Number.isNaN(fObs[r])) : [];
  for (const r of rejected) fObs[r] = NaN;
  if (rejected.length)
    notes.push(`${name}: ${rejected.length} reflections are left out, as their status is neither o nor f`);
  const [h, k, l] = table.columns.slice(0, 3).map((column) => column.values());
  const hkl = indicesOf(name, h, k, l);
  const { free, flagged, freeSet } = readFreeSet(table, options, fObs, inverseDSquared(cell, hkl), notes);
  const all = {
    hkl: hkl.slice(),
    fObs,
    sigma,
    free: free.slice(),
    fileRow: new Int32Array(fObs.length).map((_, r) => r + 1),
  };
  const rows = fObs.includes(NaN)
    ? pickRows(
        all,
        rowsWhere(fObs.length, (r) => !Number.isNaN(fObs[r])),
      )
    : all;
  const unique = uniqueRows(name, spaceGroup, rows);
  const repeats = rows.fObs.length - unique.fObs.length;
  if (repeats)
    notes.push(`${name}: ${repeats} rows repeat a reflection or a symmetry mate of one, and were averaged with it`);
  const measured = observed.intensities && unique.fObs.length ? withAmplitudes(unique, { cell, spaceGroup }) : unique;
  const used = observed.parts.flatMap(({ value, sigma }) => (sigma ? [value, sigma] : [value]));
  const wavelength = options.wavelength ?? (used[0].dataset?.wavelength || table.wavelength);
  const asIndexed = unique.fileRow!.every(
    (row, r) =>
      row > 0 &&
      hkl[3 * row - 3] === unique.hkl[3 * r] &&
      hkl[3 * row - 2] === unique.hkl[3 * r + 1] &&
      hkl[3 * row - 1] === unique.hkl[3 * r + 2],
  );
  const file = { columns: columnsToCarry(table, used), free, wavelength, asIndexed };
  const byWavelength = wavelength > 0 && wavelength < LONGEST_ELECTRON_WAVELENGTH ? 'electron' : undefined;
  const radiation = options.radiation ?? table.radiation ?? byWavelength;
  const source = { name, cell, spaceGroup, columns: observedLabels(observed), freeSet, file, radiation, notes };
  return completeFreeSet(reflectionData(source, measured, options), flagged);
}
