// The merging sections of a report page.
import { fixed } from '../../report/numbers.js';
import type { Block, Facts, Plot, Section, Series, Table } from '../../report/report.js';
import type { Sweep } from './dataset.js';
import type { WilsonCurve } from './merged.js';
import type { FrameResult, MergingResult } from './result-schemas.js';
import type { ShellStatistics } from './result-schemas.js';
import type { ResolutionLimit } from './statistics.js';
import { SHELL_COLUMNS, isaText } from './summary.js';
import { symmetryBlocks } from './symmetry/report.js';

export interface ReportData {
  result: MergingResult;
  sweeps: readonly Sweep[];
  wilson: WilsonCurve;
  curve: ResolutionLimit['curve'];
}

const RESOLUTION = { label: 'Resolution (Å)', scale: 'resolution', min: 0 } as const;
const LIMIT_REASONS = {
  ccHalf: 'where CC½ falls to its limit',
  iOverSigma: 'where I/σ fades, as there are too few repeats for CC½',
  edge: 'the edge of the data',
  none: 'the edge of the data',
  option: 'as asked',
};

function tableOne({ result, sweeps }: ReportData): Facts[] {
  const { overall, shells, cell, errorModel, rows, twinning } = result;
  const both = (text: (shell: ShellStatistics) => string): string =>
    `${text(overall)} (${text(shells[shells.length - 1])})`;
  const figure = (key: keyof ShellStatistics, decimals: number, factor = 1): string =>
    both((shell) => fixed(factor * shell[key], decimals));
  const degrees = sweeps.reduce((sum, { frames, step }) => sum + frames * Math.abs(step), 0);
  const wavelengths = [...new Set(sweeps.map(({ wavelength }) => (wavelength ? wavelength.toFixed(5) : 'unknown')))];
  return [
    {
      kind: 'facts',
      title: 'Data collection (outer shell in parentheses)',
      rows: [
        ['Wavelength (Å)', wavelengths.slice(0, 6).join(', ')],
        ['Space group', result.spaceGroup],
        [
          'a, b, c (Å)',
          cell
            .slice(0, 3)
            .map((value) => value.toFixed(3))
            .join(', '),
        ],
        [
          'α, β, γ (°)',
          cell
            .slice(3)
            .map((value) => Number(value.toFixed(3)))
            .join(', '),
        ],
        ['Resolution (Å)', both((shell) => `${fixed(shell.dMax, 2)}–${fixed(shell.dMin, 2)}`)],
        ['Observations', figure('observations', 0)],
        ['Unique reflections', figure('unique', 0)],
        ['Multiplicity', figure('multiplicity', 1)],
        ['Completeness (%)', figure('completeness', 1, 100)],
        ['⟨I/σ(I)⟩', figure('iOverSigma', 1)],
        ['Rmerge', figure('rMerge', 3)],
        ['Rmeas', figure('rMeas', 3)],
        ['Rpim', figure('rPim', 3)],
        ['CC½', figure('ccHalf', 3)],
        ['CC*', figure('ccStar', 3)],
        ['Wilson B (Å²)', fixed(result.wilsonB, 1)],
      ],
    },
    {
      kind: 'facts',
      title: 'Anomalous signal and processing',
      rows: [
        ['Anomalous completeness (%)', figure('anomalousCompleteness', 1, 100)],
        ['Anomalous multiplicity', figure('anomalousMultiplicity', 1)],
        ['Rmeas within I(+) and I(−)', figure('anomalousRMeas', 3)],
        ['CCanom', figure('ccAnom', 3)],
        ['Bijvoet excess, ⟨(ΔI/σ)²⟩ − 1', figure('bijvoetExcess', 2)],
        [
          'Frames',
          `${result.frames.length} in ${sweeps.length} sweep${sweeps.length > 1 ? 's' : ''}${degrees ? `, ${Number(degrees.toFixed(2))}°` : ''}`,
        ],
        ['Resolution limit', LIMIT_REASONS[result.resolution.by]],
        [
          'Error model',
          result.scaled
            ? `a = ${fixed(errorModel.a, 3)}, b = ${fixed(errorModel.b, 4)}${errorModel.c ? `, c = ${errorModel.c.toPrecision(3)}` : ''}`
            : 'as given',
        ],
        ['ISa', isaText(errorModel.isa)],
        ['Twinning test, ⟨|L|⟩', twinning ? fixed(twinning.meanL, 3) : 'too few reflections'],
        ['Rows given', String(rows.given)],
        ['Without a usable measurement', String(rows.unmeasured)],
        ['Beyond the resolution limits', String(rows.beyondLimits)],
        ['Systematically absent', String(rows.absent)],
        ['Outliers: discordant, beyond Wilson', `${rows.discordant}, ${rows.beyondWilson}`],
        ['On frames left out', String(rows.onBadFrames)],
        ['Faded into noise by radiation damage', String(rows.faded)],
      ],
    },
  ];
}

function againstResolution({ result: { shells, overall, resolution }, wilson, curve }: ReportData): Block[] {
  const x = shells.map(({ dMin, dMax }) => (1 / (dMin * dMin) + 1 / (dMax * dMax)) / 2);
  const series = (name: string, key: keyof ShellStatistics, factor = 1): Series => ({
    name,
    x,
    y: shells.map((shell) => factor * shell[key]),
  });
  const fine = (name: string, key: 'ccHalf' | 'iOverSigma'): Series => ({
    name,
    x: curve.map((point) => point.inverseDSquared),
    y: curve.map((point) => point[key]),
  });
  const plot = (title: string, y: Plot['y'], lines: Series[], guides?: Plot['guides']): Plot => ({
    kind: 'plot',
    title,
    x: { ...RESOLUTION, max: 1 / (resolution.edge * resolution.edge) },
    y,
    series: lines,
    guides,
  });
  const cut =
    resolution.dMin > resolution.edge * 1.001 ? [{ x: 1 / (resolution.dMin * resolution.dMin), label: 'limit' }] : [];
  const table: Table = {
    kind: 'table',
    columns: SHELL_COLUMNS.map(([name]) => name),
    rows: [...shells, overall].map((shell) => SHELL_COLUMNS.map(([, text]) => text(shell))),
    marked: [shells.length],
  };
  const means = { x: wilson.shells.map((shell) => shell.inverseDSquared), y: wilson.shells.map(({ mean }) => mean) };
  return [
    table,
    plot(
      'Correlation between half sets',
      { label: 'CC', max: 1 },
      [fine('CC½', 'ccHalf'), series('CCanom', 'ccAnom')],
      [{ y: 0 }, ...cut],
    ),
    plot('Signal to noise', { label: '⟨I/σ⟩' }, [{ ...fine('', 'iOverSigma'), name: undefined }], [{ y: 0 }, ...cut]),
    plot('R factors', { label: 'R', min: 0 }, [
      series('Rmerge', 'rMerge'),
      series('Rmeas', 'rMeas'),
      series('Rpim', 'rPim'),
    ]),
    plot('Completeness', { label: '%', min: 0, max: 100 }, [
      series('All', 'completeness', 100),
      series('Both Friedel mates', 'anomalousCompleteness', 100),
    ]),
    plot('Multiplicity', { label: 'Observations per reflection', min: 0 }, [
      series('All', 'multiplicity'),
      series('Mates apart', 'anomalousMultiplicity'),
    ]),
    plot('Wilson plot', { label: '⟨I/ε⟩', scale: 'log' }, [means]),
  ];
}

function againstFrame({ result: { frames, corrections, scaled }, sweeps }: ReportData): Block[] {
  const single = sweeps.length === 1;
  const rotated = sweeps[0].step !== 0;
  // With a gap between sweeps.
  const places = frames.flatMap((frame, i) => (i > 0 && frames[i - 1].sweep !== frame.sweep ? [NaN, i] : i));
  const x = places.map((i) => (single ? frames[i].batch : i + 1));
  const plot = (title: string, y: Plot['y'], value: (frame: FrameResult) => number, caption?: string): Plot => {
    const values = (used: boolean): number[] =>
      places.map((i) => (frames[i]?.used === used && (rotated || frames[i].observations) ? value(frames[i]) : NaN));
    const series: Series[] = [{ x, y: values(true), style: rotated ? 'line' : 'points' }];
    if (frames.some(({ used }) => !used)) series.push({ name: 'Left out', x, y: values(false), style: 'points' });
    return {
      kind: 'plot',
      title,
      x: { label: single ? 'Frame' : 'Frame, counted through all sweeps' },
      y,
      series,
      caption,
    };
  };
  const trials: Table = {
    kind: 'table',
    title: 'Corrections tried',
    columns: ['Term', 'Gain (%)', 'Kept'],
    rows: corrections.map(({ term, gain, kept }) => [term, fixed(100 * gain, 2), kept ? 'yes' : 'no']),
    marked: corrections.flatMap(({ kept }, i) => (kept ? [i] : [])),
    caption: 'The gain is the fall in χ² of the quarter of the reflections that were held out of the fit.',
  };
  return [
    ...(scaled
      ? [
          plot(
            'Scale',
            { label: 'Scale' },
            (frame) => frame.scale,
            'Observed over merged intensity, at low resolution.',
          ),
          plot('Decay', { label: 'Relative B (Å²)' }, (frame) => frame.b, 'Intensities fall as exp(−B/2d²).'),
        ]
      : []),
    plot('Agreement', { label: 'Rmerge', min: 0 }, (frame) => frame.rMerge),
    plot('Correlation with the other frames', { label: 'CC', max: 1 }, (frame) => frame.cc),
    plot('Signal to noise', { label: '⟨I/σ⟩ of observations' }, (frame) => frame.iOverSigma),
    ...(corrections.length > 0 ? [trials] : []),
  ];
}

function distributions({ result: { errorModel, twinning } }: ReportData): Block[] {
  const bins = errorModel.bins;
  const errors: Plot = {
    kind: 'plot',
    title: 'Error model',
    x: { label: 'Intensity', scale: 'log' },
    y: { label: 'Variance of normalised deviations', min: 0 },
    series: [
      {
        x: bins.map(({ intensity }) => intensity),
        y: bins.map(({ variance }) => variance),
        error: bins.map(({ variance, count }) => variance * Math.sqrt(2 / count)),
        style: 'points',
      },
    ],
    guides: [{ y: 1 }],
    caption: `It is 1 where the standard deviations are right. Friedel mates were ${errorModel.matesApart ? 'kept apart' : 'taken together'}.`,
  };
  if (!twinning) return [errors];
  const x = twinning.cumulative.map((_, i, all) => i / (all.length - 1));
  const series: Series[] = [
    { name: 'Observed', x, y: twinning.cumulative },
    { name: 'Untwinned', x, y: x, style: 'dashed' },
    { name: 'Perfect twin', x, y: x.map((l) => (l * (3 - l * l)) / 2), style: 'dashed' },
  ];
  const caption = `⟨|L|⟩ = ${fixed(twinning.meanL, 3)} and ⟨I²⟩/⟨I⟩² = ${fixed(twinning.secondMoment, 2)}: 0.5 and 2 untwinned, 0.375 and 1.5 for a perfect twin.`;
  return [
    errors,
    {
      kind: 'plot',
      title: 'L test for twinning',
      x: { label: '|L|' },
      y: { label: 'Share of pairs below' },
      series,
      caption,
    },
  ];
}

export function mergingSections(data: ReportData): Section[] {
  const first = { title: 'Table 1', blocks: tableOne(data) };
  const symmetry = { title: 'Symmetry', blocks: symmetryBlocks(data.result.symmetry) };
  if (data.result.symmetry.operators.length === 0) return [first, symmetry];
  return [
    first,
    { title: 'Against resolution', blocks: againstResolution(data) },
    { title: 'Against frame', blocks: againstFrame(data) },
    symmetry,
    { title: 'Errors and twinning', blocks: distributions(data) },
  ];
}
