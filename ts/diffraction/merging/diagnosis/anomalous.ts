// Whether Friedel mates differ by more than noise, and how far out.
import { clamp, risingOrder, square } from '../../../numeric/linalg.js';
import { MERGED, MERGED_WIDTH } from '../engines.js';
import type { Merged } from '../merged.js';
import { Correlation, falling } from '../statistics.js';
import type { AnomalousSignal } from './result-schemas.js';

const MOST_ROWS = 20_000;
/** Shells have at least this many pairs, which give a correlation to 0.1, and there are at most this many. */
const SHELL = { leastPairs: 100, most: 12 };
/** The signal ends where CCanom falls below the first. Substructures are usually found where it is above the second. */
const CC = { least: 0.15, forPhasing: 0.3 };
/** In ångströms. Sites are seldom resolved by differences that end sooner. */
const PHASING_RESOLUTION = 4.5;
/** In standard errors of a correlation. The inner shells are chosen for their signal, so this is more than the usual 3. */
const SIGNIFICANT = 4;
/** Uncorrected absorption alone can give an excess of a few tenths. */
const EXCESS_OF_ERRORS = 0.2;
/** No difference counts as more than this many σ. */
const GREATEST = 8;

/** The rows with both mates, in order of resolution. */
function pairedRows(merged: Merged, needsHalves: boolean): number[] {
  const column = needsHalves ? MERGED.firstDifference : MERGED.minus;
  const other = needsHalves ? MERGED.secondDifference : MERGED.plus;
  const { values } = merged;
  const sample = merged.sample(MOST_ROWS);
  const rows: number[] = [];
  const keys = new Float32Array(sample.length);
  for (let i = 0; i < sample.length; i++) {
    const at = sample[i] * MERGED_WIDTH;
    if (Number.isNaN(values[at + column] + values[at + MERGED.plus]) || Number.isNaN(values[at + other])) continue;
    keys[rows.length] = values[at + MERGED.inverseDSquared];
    rows.push(sample[i]);
  }
  return risingOrder(keys.subarray(0, rows.length)).map((i) => rows[i]);
}

const sigmaOfDifference = (merged: Merged, row: number): number =>
  Math.sqrt(square(merged.at(row, MERGED.plusSigma)) + square(merged.at(row, MERGED.minusSigma)));

/** Of the two halves' differences, each in units of its error, so that strong reflections do not decide. */
function halfSetCorrelation(merged: Merged, rows: readonly number[]): number {
  const correlation = new Correlation();
  for (const row of rows) {
    const sigma = Math.SQRT2 * sigmaOfDifference(merged, row);
    correlation.add(
      clamp(merged.at(row, MERGED.firstDifference) / sigma, -GREATEST, GREATEST),
      clamp(merged.at(row, MERGED.secondDifference) / sigma, -GREATEST, GREATEST),
    );
  }
  return correlation.value();
}

/** The CCanom that the excess of (ΔI/σ)² over 1 stands for, where mates are too seldom repeated to be halved. */
function correlationOfExcess(merged: Merged, rows: readonly number[]): number {
  let squares = 0;
  for (const row of rows) {
    const difference = merged.at(row, MERGED.plus) - merged.at(row, MERGED.minus);
    squares += square(Math.min(GREATEST, Math.abs(difference) / sigmaOfDifference(merged, row)));
  }
  const excess = Math.max(0, squares / rows.length - 1 - EXCESS_OF_ERRORS);
  return excess / (excess + 2);
}

/** `errorsHold` says that the errors were fitted with the mates apart, so that they have not swallowed the signal. */
export function anomalousSignal(merged: Merged, errorsHold: boolean): AnomalousSignal {
  const [halved, paired] = [pairedRows(merged, true), errorsHold ? pairedRows(merged, false) : []];
  const byHalves = halved.length >= Math.max(3 * SHELL.leastPairs, paired.length / 5);
  const [rows, measure] = byHalves ? [halved, halfSetCorrelation] : [paired, correlationOfExcess];
  const from = byHalves ? 'ccAnom' : 'bijvoetExcess';
  const count = Math.min(SHELL.most, Math.floor(rows.length / SHELL.leastPairs));
  if (count < 2) return { signal: 'unknown', from, cc: NaN, dMin: NaN };

  // The inner shells are the thinner, as a weak signal is only there.
  const endOf = (shell: number): number =>
    Math.round(shell * SHELL.leastPairs + (rows.length - count * SHELL.leastPairs) * square(shell / count));
  const shells = Array.from({ length: count }, (_, i) => rows.slice(endOf(i), endOf(i + 1)));
  const curve = falling(shells.map((own, at) => ({ at, value: measure(merged, own) || 0, weight: own.length })));
  const rowsAbove = (least: number): number[] =>
    rows.slice(0, endOf(curve.find(({ value }) => value < least)?.first ?? count));
  const limitOf = (some: readonly number[]): number => 1 / Math.sqrt(merged.at(some.at(-1)!, MERGED.inverseDSquared));

  const [withSignal, strong] = [rowsAbove(CC.least), rowsAbove(CC.forPhasing)];
  const cc = withSignal.length > 0 ? measure(merged, withSignal) : NaN;
  if (!(cc * Math.sqrt(withSignal.length) > SIGNIFICANT))
    return { signal: 'none', from, cc: measure(merged, rows), dMin: NaN };
  const isStrong = strong.length > 0 && limitOf(strong) <= PHASING_RESOLUTION;
  return { signal: isStrong ? 'strong' : 'weak', from, cc, dMin: limitOf(withSignal) };
}
