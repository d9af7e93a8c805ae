// The result in a few lines for the terminal, and what deserves a warning.
import { fixed } from '../../report/numbers.js';
import { alignedText } from '../../report/text-table.js';
import { crystalLines } from './crystals/report.js';
import { anomalousText } from './diagnosis/findings.js';
import type { MergingResult } from './result-schemas.js';
import type { ShellStatistics } from './result-schemas.js';
import { describePseudoTranslation } from './symmetry/pseudo-translation.js';

/** Data cannot tell a systematic error of less than half a per cent from none. */
export const isaText = (isa: number): string => (isa > 200 ? 'above 200' : fixed(isa, 1));

type Column = readonly [heading: string, text: (shell: ShellStatistics) => string];

export const SHELL_COLUMNS: readonly Column[] = [
  ['d max', (s) => fixed(s.dMax, 2)],
  ['d min', (s) => fixed(s.dMin, 2)],
  ['Observed', (s) => String(s.observations)],
  ['Unique', (s) => String(s.unique)],
  ['Mult.', (s) => fixed(s.multiplicity, 1)],
  ['Compl. %', (s) => fixed(100 * s.completeness, 1)],
  ['I/σ', (s) => fixed(s.iOverSigma, 1)],
  ['Rmerge', (s) => fixed(s.rMerge, 3)],
  ['Rmeas', (s) => fixed(s.rMeas, 3)],
  ['Rpim', (s) => fixed(s.rPim, 3)],
  ['CC½', (s) => fixed(s.ccHalf, 3)],
  ['CCanom', (s) => fixed(s.ccAnom, 3)],
];

export const cellLine = ({ cell }: MergingResult): string =>
  cell.map((value, i) => value.toFixed(i < 3 ? 3 : 2)).join(' ');

function correctionsLine({ scaled, corrections, frames }: MergingResult): string {
  if (!scaled) return 'Not scaled';
  if (frames.every(({ scale }) => scale === 1)) return 'The intensities are on one scale as they are';
  const kept = corrections.filter((trial) => trial.kept).map(({ term }) => term);
  return `Corrected for: ${['frame scales', ...kept].join(', ')}`;
}

function diagnosisLines({ diagnostics, measures: { anomalous } }: MergingResult): string[] {
  const isListed = diagnostics.some(({ kind }) => kind === 'anomalousSignal');
  return [
    ...(anomalous && !isListed ? [`Anomalous signal: ${anomalousText(anomalous)}`] : []),
    ...diagnostics.flatMap(({ finding, action }, i) => [
      ...(i === 0 ? ['', 'Diagnosis'] : []),
      `- ${finding}`,
      `  ${action}`,
    ]),
    ...(diagnostics.length > 0 ? [''] : []),
  ];
}

export function summaryOf(result: MergingResult, onlyUnmerged: boolean): string {
  const { overall, shells, errorModel, symmetry, rows, twinning, wavelengths } = result;
  const heading = `Space group ${result.spaceGroup} (${result.lattice}), cell ${cellLine(result)}`;
  if (onlyUnmerged)
    return `${heading}\n${overall.observations} unscaled intensities from ${fixed(overall.dMax, 2)} to ${fixed(overall.dMin, 2)} Å\n`;
  const table = [
    SHELL_COLUMNS.map(([name]) => name),
    ...[...shells, overall, ...wavelengths.map((own) => own.overall)].map((shell) =>
      SHELL_COLUMNS.map(([, text]) => text(shell)),
    ),
  ];
  const lines = alignedText(table);
  const names = [
    wavelengths.length > 0 ? 'all wavelengths together' : 'overall',
    ...wavelengths.map(({ wavelength, suffix }) => `${wavelength.toFixed(5)} Å, as IMEAN${suffix}`),
  ];
  const facts = [
    result.scaled && `ISa ${isaText(errorModel.isa)}`,
    `${rows.discordant + rows.beyondWilson} outliers`,
    rows.excluded > 0 && `${rows.excluded} observations excluded`,
    Number.isFinite(result.wilsonB) && `Wilson B ${fixed(result.wilsonB, 1)} Å²`,
    twinning && `⟨|L|⟩ ${fixed(twinning.meanL, 3)}`,
  ];
  return [
    heading,
    ...crystalLines(result.crystals),
    ...symmetry.pseudoTranslations.map(describePseudoTranslation),
    ...symmetry.undecided,
    '',
    ...lines.slice(0, shells.length + 1),
    ...lines.slice(shells.length + 1).map((line, i) => `${line}  ${names[i]}`),
    '',
    correctionsLine(result),
    facts.filter(Boolean).join(', '),
    ...diagnosisLines(result),
    '',
  ].join('\n');
}

/** As `3-7, 12`. */
export function spansOf(numbers: number[]): string {
  const starts = numbers.filter((n, i) => numbers[i - 1] !== n - 1);
  const ends = numbers.filter((n, i) => numbers[i + 1] !== n + 1);
  const spans = starts.map((start, i) => (start === ends[i] ? String(start) : `${start}-${ends[i]}`));
  return spans.length > 12 ? `${spans.slice(0, 12).join(', ')} and others` : spans.join(', ');
}

export function warningsOf({
  overall,
  shells,
  twinning,
  frames,
  rows,
  errorModel,
  scaled,
  symmetry,
  crystals,
}: MergingResult): string[] {
  const percent = (share: number): string => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
  // Stills never agree well one by one.
  const rotated = Number.isFinite(frames[0].angle);
  const unused = frames.filter(({ used, excluded }) => !used && !excluded).map(({ batch }) => batch);
  const doubtful = frames.filter(({ used, cc }) => used && cc < 0.3).map(({ batch }) => batch);
  const outliers = (rows.discordant + rows.beyondWilson) / (rows.given - rows.unmeasured - rows.excluded);
  const dropped = crystals.filter(({ leftOut }) => leftOut && leftOut !== 'option').length;
  return [
    dropped > 0 &&
      `${dropped} of ${crystals.length} crystals were left out as unlike the rest. --keep-crystals keeps those whose cells are within 5%.`,
    unused.length > 0 &&
      `${unused.length} of ${frames.length} frames were left out, as blank or as unlike the rest: ${spansOf(unused)}.`,
    scaled &&
      doubtful.length > 0 &&
      `Frames ${spansOf(doubtful)} correlate poorly with the rest. --min-image-cc 0.3 would leave them out.`,
    overall.completeness < 0.8 &&
      `The data are only ${percent(overall.completeness)} complete to ${fixed(overall.dMin, 2)} Å.`,
    outliers > 0.02 &&
      `${percent(outliers)} of the observations were rejected as outliers. Look for ice rings, shadows or a second lattice.`,
    scaled &&
      rotated &&
      (errorModel.isa < 5 || shells[0].rMeas > 0.25) &&
      `Strong equivalents agree poorly (ISa ${fixed(errorModel.isa, 1)}, Rmeas ${fixed(shells[0].rMeas, 2)} in the inner shell). Check the space group, the indexing and overloads.`,
    twinning !== null &&
      twinning.pairs > 1000 &&
      twinning.meanL > 0.57 &&
      symmetry.pseudoTranslations.length === 0 &&
      `⟨|L|⟩ is ${twinning.meanL.toFixed(3)}, as for a centrosymmetric structure (0.637) or a pseudo-translation. If the crystal has an inversion, give its group with --space-group.`,
    twinning?.suspected &&
      `The crystal may be twinned: ⟨|L|⟩ is ${twinning.meanL.toFixed(3)}, against 0.5 untwinned and 0.375 for a perfect twin. Twinning can imitate a higher Laue group.`,
  ].filter((message) => typeof message === 'string');
}
