// Table 1 of a paper: the crystal, and the statistics overall and in the inner and outer shells.
import { fixed } from '../../report/numbers.js';
import type { Block, Facts, Table } from '../../report/report.js';
import type { Sweep } from './dataset.js';
import type { MergingResult, ShellStatistics } from './result-schemas.js';
import { isaText } from './summary.js';

const LIMIT_REASONS = {
  ccHalf: 'where CC½ falls to its limit',
  iOverSigma: 'where I/σ fades, as there are too few repeats for CC½',
  edge: 'the edge of the data',
  none: 'the edge of the data',
  option: 'as asked',
};

/** As 41.012(3): the error is in units of the last digit. */
function withError(value: number, error: number | undefined, usualDecimals: number): string {
  if (!error) return usualDecimals > 0 ? value.toFixed(usualDecimals) : String(Number(value.toFixed(3)));
  let [decimals, digits] = [0, error];
  for (; digits < 1.95 && decimals < 4; digits *= 10) decimals++;
  return `${value.toFixed(decimals)}(${Math.max(1, Math.round(digits))})`;
}

/** The rows of Table 1 that have a value for each shell. */
const SHELL_ROWS: [name: string, key: keyof ShellStatistics, decimals: number, factor?: number][] = [
  ['Observations', 'observations', 0],
  ['Unique reflections', 'unique', 0],
  ['Multiplicity', 'multiplicity', 1],
  ['Completeness (%)', 'completeness', 1, 100],
  ['⟨I/σ(I)⟩', 'iOverSigma', 1],
  ['Rmerge', 'rMerge', 3],
  ['Rmeas', 'rMeas', 3],
  ['Rpim', 'rPim', 3],
  ['CC½', 'ccHalf', 3],
  ['CC*', 'ccStar', 3],
  ['Anomalous completeness (%)', 'anomalousCompleteness', 1, 100],
  ['Anomalous multiplicity', 'anomalousMultiplicity', 1],
  ['Rmeas within I(+) and I(−)', 'anomalousRMeas', 3],
  ['CCanom', 'ccAnom', 3],
  ['Bijvoet excess, ⟨(ΔI/σ)²⟩ − 1', 'bijvoetExcess', 2],
];

function statisticsTable(title: string, { overall, shells }: Pick<MergingResult, 'overall' | 'shells'>): Table {
  const columns = [overall, shells[0], shells[shells.length - 1]];
  return {
    kind: 'table',
    title,
    columns: ['', 'Overall', 'Inner shell', 'Outer shell'],
    rows: [
      ['Resolution (Å)', ...columns.map(({ dMax, dMin }) => `${fixed(dMax, 2)}–${fixed(dMin, 2)}`)],
      ...SHELL_ROWS.map(([name, key, decimals, factor = 1]) => [
        name,
        ...columns.map((shell) => fixed(factor * shell[key], decimals)),
      ]),
    ],
  };
}

function crystalFacts(result: MergingResult, sweeps: readonly Sweep[]): Facts {
  const { cell, cellErrors, errorModel, rows, twinning } = result;
  const frames = result.frames.filter(({ excluded }) => !excluded);
  const used = [...new Set(frames.map(({ sweep }) => sweeps[sweep - 1]))];
  const degrees = frames.reduce((sum, { sweep }) => sum + Math.abs(sweeps[sweep - 1].step), 0);
  const wavelengths = [...new Set(used.map(({ wavelength }) => (wavelength ? wavelength.toFixed(5) : 'unknown')))];
  const parameters = cell.map((value, i) => withError(value, cellErrors?.[i], i < 3 ? 3 : 0));
  const errors = `a = ${fixed(errorModel.a, 3)}, b = ${fixed(errorModel.b, 4)}${errorModel.c ? `, c = ${errorModel.c.toPrecision(3)}` : ''}`;
  return {
    kind: 'facts',
    title: 'Crystal and processing',
    rows: [
      ['Wavelength (Å)', wavelengths.slice(0, 6).join(', ')],
      ['Space group', result.spaceGroup],
      ['a, b, c (Å)', parameters.slice(0, 3).join(', ')],
      ['α, β, γ (°)', parameters.slice(3).join(', ')],
      [
        'Frames',
        `${frames.length} in ${used.length} sweep${used.length > 1 ? 's' : ''}${degrees ? `, ${Number(degrees.toFixed(2))}°` : ''}`,
      ],
      ['Resolution limit', LIMIT_REASONS[result.resolution.by]],
      ['Wilson B (Å²)', fixed(result.wilsonB, 1)],
      ['Error model', result.scaled ? errors : 'as given'],
      ['ISa', isaText(errorModel.isa)],
      ['Twinning test, ⟨|L|⟩', twinning ? fixed(twinning.meanL, 3) : 'too few acentric reflections'],
      ['Rows given', String(rows.given)],
      ['Without a usable measurement', String(rows.unmeasured)],
      ['Beyond the resolution limits', String(rows.beyondLimits)],
      ['Excluded', String(rows.excluded)],
      ['Systematically absent', String(rows.absent)],
      ['Outliers: discordant, beyond Wilson', `${rows.discordant}, ${rows.beyondWilson}`],
      ['On frames left out', String(rows.onBadFrames)],
      ['Faded into noise by radiation damage', String(rows.faded)],
    ],
  };
}

export const tableOne = (result: MergingResult, sweeps: readonly Sweep[]): Block[] => [
  ...result.wavelengths.map((own) => statisticsTable(`Data collection at ${own.wavelength.toFixed(5)} Å`, own)),
  statisticsTable(result.wavelengths.length > 0 ? 'All wavelengths together' : 'Data collection', result),
  crystalFacts(result, sweeps),
];
