// The diagnosis in a report: the findings, and the measures behind them.
import { square } from '../../../numeric/linalg.js';
import { fixed } from '../../../report/numbers.js';
import type { Block, Plot, Table } from '../../../report/report.js';
import type { MergingResult } from '../result-schemas.js';
import { anomalousText } from './findings.js';
import type { Anisotropy, Damage, IntensityMoments, Moments, TwinLaw } from './result-schemas.js';

function anisotropyTable({ axes }: Anisotropy): Table {
  return {
    kind: 'table',
    title: 'Anisotropy',
    columns: ['Direction', 'B over the best (Å²)', 'Limit (Å)'],
    rows: axes.map(({ direction, b, dMin, atEdge }) => [
      direction,
      fixed(b, 1),
      fixed(dMin, 2) + (atEdge ? ' (edge)' : ''),
    ]),
    caption:
      'Each limit is found like the overall one, in a cone of 20° around the direction, or of 35° if that is nearly empty.',
  };
}

function twinTable(laws: readonly TwinLaw[]): Table {
  return {
    kind: 'table',
    title: 'Twin laws',
    columns: ['Law', 'Pairs', 'CC', 'Fraction', 'Verdict'],
    rows: laws.map(({ law, pairs, cc, fraction, verdict }) => [
      law,
      String(pairs),
      fixed(cc, 3),
      fixed(fraction, 3),
      verdict,
    ]),
    marked: laws.flatMap(({ verdict }, i) => (verdict === 'none' || verdict === 'untested' ? [] : i)),
    caption: 'Pseudo-symmetry also gives a fraction, but leaves neighbouring intensities as different as ever.',
  };
}

function damagePlots({ curve, perSweep, lastFrame }: Damage): Plot[] {
  const plot = (title: string, label: string, values: number[], caption: string): Plot => ({
    kind: 'plot',
    title,
    x: { label: perSweep ? 'Frame of each sweep' : 'Frame' },
    y: { label, min: 0 },
    series: [{ x: curve.map(({ frame }) => frame), y: values }],
    guides: Number.isFinite(lastFrame) ? [{ x: lastFrame, label: 'suggested last' }] : [],
    caption,
  });
  const rcp = curve.map((point) => point.rcp);
  const shares = curve.map(({ reflections }) => 100 * reflections);
  return [
    plot(
      'Radiation damage',
      'Rcp',
      rcp,
      'The R factor of all pairs of equivalents up to each frame. It stays level without damage.',
    ),
    plot('Reflections gathered', '% of the final number', shares, 'What ending at each frame would leave.'),
  ].filter(({ series }) => Array.from(series[0].y).some(Number.isFinite));
}

export function diagnosisBlocks({ diagnostics, measures }: MergingResult): Block[] {
  const { anisotropy, twinLaws, damage, anomalous, pattersonPeak, cellGrowth, overloads } = measures;
  const texts = diagnostics.map(({ finding, action }) => `${finding} ${action}`);
  const facts: [string, string | false][] = [
    ['Anomalous signal', anomalous !== null && anomalousText(anomalous)],
    ['Highest Patterson peak', pattersonPeak !== null && `${fixed(100 * pattersonPeak.height, 0)}% of the origin's`],
    ['Twin laws of the lattice', twinLaws.length === 0 && 'none'],
    ['Rise in B (Å²)', damage !== null && fixed(damage.deltaB, 1)],
    ["Growth of the cell's volume (%)", Number.isFinite(cellGrowth) && fixed(100 * cellGrowth, 2)],
    ['Overloaded reflections', Number.isFinite(overloads) && String(overloads)],
  ];
  return [
    ...(texts.length > 0 ? texts : ['The tests found nothing wrong.']).map((text): Block => ({ kind: 'text', text })),
    { kind: 'facts', title: 'Measures', rows: facts.filter((row): row is [string, string] => row[1] !== false) },
    ...(anisotropy ? [anisotropyTable(anisotropy)] : []),
    ...(twinLaws.length > 0 ? [twinTable(twinLaws)] : []),
    ...(damage ? damagePlots(damage) : []),
  ];
}

/** Wilson's values: acentric and centric, and acentric in a perfect twin. */
const EXPECTED: [name: string, key: keyof Moments, acentric: string, centric: string, twin: string][] = [
  ['⟨I²⟩/⟨I⟩²', 'second', '2.000', '3.000', '1.500'],
  ['⟨F⟩²/⟨F²⟩', 'amplitudeRatio', '0.785', '0.637', '0.885'],
  ['⟨|E² − 1|⟩', 'meanDeviation', '0.736', '0.968', '0.541'],
];

export function momentBlocks({ acentric, centric, shells }: IntensityMoments): Block[] {
  const x = shells.map(({ d }) => 1 / square(d));
  return [
    {
      kind: 'table',
      title: 'Intensity moments',
      columns: ['', 'Acentric', 'Expected', 'Perfect twin', 'Centric', 'Expected'],
      rows: EXPECTED.map(([name, key, ofAcentric, ofCentric, ofTwin]) => [
        name,
        fixed(acentric[key], 3),
        ofAcentric,
        ofTwin,
        fixed(centric[key], 3),
        ofCentric,
      ]),
      caption: `From ${acentric.reflections} acentric and ${centric.reflections} centric reflections, corrected for anisotropy.`,
    },
    {
      kind: 'plot',
      title: 'Second moment',
      x: { label: 'Resolution (Å)', scale: 'resolution', min: 0 },
      y: { label: '⟨I²⟩/⟨I⟩²', min: 1 },
      series: [
        { name: 'Acentric', x, y: shells.map((shell) => shell.acentric) },
        { name: 'Centric', x, y: shells.map((shell) => shell.centric), style: 'points' },
      ],
      guides: [
        { y: 1.5, label: 'perfect twin' },
        { y: 2, label: 'acentric' },
        { y: 3, label: 'centric' },
      ],
    },
  ];
}
