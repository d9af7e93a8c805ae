// The merging sections of a report page.
import { fixed } from '../../report/numbers.js';
import type { Block, Plot, Section, Series, Table } from '../../report/report.js';
import { crystalBlocks } from './crystals/report.js';
import type { Sweep } from './dataset.js';
import { diagnosisBlocks, momentBlocks } from './diagnosis/report.js';
import type { WilsonCurve } from './merged.js';
import type { FrameResult, MergingResult } from './result-schemas.js';
import type { ShellStatistics } from './result-schemas.js';
import type { ResolutionLimit } from './statistics.js';
import { SHELL_COLUMNS } from './summary.js';
import { symmetryBlocks } from './symmetry/report.js';
import { tableOne } from './table-one.js';

export interface ReportData {
  result: MergingResult;
  sweeps: readonly Sweep[];
  wilson: WilsonCurve;
  curve: ResolutionLimit['curve'];
}

const RESOLUTION = { label: 'Resolution (Å)', scale: 'resolution', min: 0 } as const;

function againstResolution({
  result: { shells, overall, resolution, iceRings, wavelengths },
  wilson,
  curve,
}: ReportData): Block[] {
  const middleOf = ({ dMin, dMax }: ShellStatistics): number => (1 / (dMin * dMin) + 1 / (dMax * dMax)) / 2;
  const x = shells.map(middleOf);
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
  const apart = wavelengths.map((own): Series => ({
    name: `CCanom at ${own.wavelength.toFixed(4)} Å`,
    x: own.shells.map(middleOf),
    y: own.shells.map(({ ccAnom }) => ccAnom),
  }));
  const anomalous = apart.length > 0 ? apart : [series('CCanom', 'ccAnom')];
  const means = { x: wilson.shells.map((shell) => shell.inverseDSquared), y: wilson.shells.map(({ mean }) => mean) };
  return [
    table,
    plot(
      'Correlation between half sets',
      { label: 'CC', max: 1 },
      [fine('CC½', 'ccHalf'), ...anomalous],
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
    plot(
      'Wilson plot',
      { label: '⟨I/ε⟩', scale: 'log' },
      [means],
      iceRings.map((d) => ({ x: 1 / (d * d), label: 'ice' })),
    ),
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
  const {
    crystals,
    measures: { moments },
  } = data.result;
  const first = { title: 'Table 1', blocks: tableOne(data.result, data.sweeps) };
  const symmetry = { title: 'Symmetry', blocks: symmetryBlocks(data.result.symmetry) };
  if (data.result.symmetry.operators.length === 0) return [first, symmetry];
  return [
    first,
    { title: 'Diagnosis', blocks: diagnosisBlocks(data.result) },
    ...(crystals.length > 0 ? [{ title: 'Crystals', blocks: crystalBlocks(crystals) }] : []),
    { title: 'Against resolution', blocks: againstResolution(data) },
    { title: 'Against frame', blocks: againstFrame(data) },
    symmetry,
    { title: 'Errors and twinning', blocks: [...distributions(data), ...(moments ? momentBlocks(moments) : [])] },
  ];
}
