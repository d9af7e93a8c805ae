// The parts of a report and a summary that every command on a model and its data shares.
import type { Facts, Section } from '../report/report.js';
import { fixed } from './formats/fixed.js';
import type { ReflectionData } from './reflections.js';
import type { Agreement, RFactors, DataSummary, Twinning } from './result-schemas.js';

export const summariseData = ({
  cell,
  spaceGroup,
  dMin,
  dMax,
  count,
  columns,
  freeSet,
  radiation = 'x-ray',
}: ReflectionData): DataSummary => ({
  cell,
  spaceGroup: spaceGroup.name,
  dMin,
  dMax,
  radiation,
  reflections: count,
  columns,
  freeSet: freeSet ?? null,
});

export const rText = (r: number | null): string => (r === null ? 'none' : r.toFixed(4));
export const rLine = ({ rWork, rFree }: Pick<RFactors, 'rWork' | 'rFree'>): string =>
  `R-work ${rText(rWork)}, R-free ${rText(rFree)}`;
const freeText = ({ freeSet }: DataSummary): string => (freeSet ? `${freeSet.column} = ${freeSet.flag}` : 'none');
const rangeText = ({ dMax, dMin }: { dMax: number; dMin: number }): string => `${dMax.toFixed(2)} – ${dMin.toFixed(2)}`;

export const dataLine = (data: DataSummary): string =>
  `${data.spaceGroup}, ${data.reflections} ${data.radiation === 'x-ray' ? '' : `${data.radiation} `}reflections to ${data.dMin.toFixed(2)} Å from ${data.columns.join(',')}; free set: ${freeText(data)}`;

/** One line for a twin, and none for a single crystal. */
export function twinningLines(twinning: Twinning | null | undefined): string[] {
  if (!twinning) return [];
  const laws = [twinning, ...twinning.further].map(
    ({ law, fraction }) => `law ${law}, fraction ${fraction.toFixed(2)}`,
  );
  return [`Twinned: ${laws.join('; ')}. With the twin added, ${rLine(twinning)}`];
}

export const dataFacts = (data: DataSummary): Facts => ({
  kind: 'facts',
  title: 'Data',
  rows: [
    ['Space group', data.spaceGroup],
    ['Cell', data.cell.map((value) => value.toFixed(2)).join(' ')],
    ['Resolution (Å)', rangeText(data)],
    ['Radiation', data.radiation],
    ['Reflections', `${data.reflections}`],
    ['Columns', data.columns.join(', ')],
    ['Free set', freeText(data)],
  ],
});

export const agreementFacts = (fit: Agreement): Facts => ({
  kind: 'facts',
  title: 'Agreement',
  rows: [
    ['R-work', `${rText(fit.rWork)} (${fit.work} reflections)`],
    ['R-free', `${rText(fit.rFree)} (${fit.free} reflections)`],
    ['Correlation of amplitudes', fit.correlation.toFixed(3)],
    ['Mean figure of merit', fit.fom.toFixed(3)],
    ['Bulk solvent', `k ${fit.kSol.toFixed(3)} e/Å³, B ${fit.bSol.toFixed(1)} Å²`],
    ['Overall B11, B22, B33, B12, B13, B23 (Å²)', fit.bOverall.map((b) => fixed(b, 1)).join(' ')],
  ],
});

/** The fit by resolution, and the difference peaks. */
export function agreementSections({ shells, sigmaA, peaks, rFree }: Agreement): Section[] {
  const x = shells.map(({ dMax, dMin }) => (1 / (dMax * dMax) + 1 / (dMin * dMin)) / 2);
  const resolution = { label: 'Resolution (Å)', scale: 'resolution' } as const;
  const freeSeries = rFree === null ? [] : [{ name: 'R-free', x, y: shells.map((shell) => shell.rFree ?? NaN) }];
  return [
    {
      title: 'By resolution',
      blocks: [
        {
          kind: 'plot',
          title: 'R factors',
          x: resolution,
          y: { label: 'R', min: 0 },
          series: [{ name: 'R-work', x, y: shells.map((shell) => shell.rWork) }, ...freeSeries],
        },
        {
          kind: 'plot',
          title: 'σA and figure of merit',
          x: resolution,
          y: { label: 'σA, ⟨m⟩', min: 0, max: 1 },
          series: [
            { name: 'σA', x: sigmaA.map(({ d }) => 1 / (d * d)), y: sigmaA.map((shell) => shell.sigmaA) },
            { name: '⟨m⟩', x, y: shells.map((shell) => shell.fom) },
          ],
        },
        {
          kind: 'plot',
          title: 'Mean amplitudes',
          x: resolution,
          y: { label: '⟨F⟩', scale: 'log' },
          series: [
            { name: 'observed', x, y: shells.map((shell) => shell.meanFObs) },
            { name: 'model', x, y: shells.map((shell) => shell.meanFModel), style: 'dashed' },
          ],
        },
        {
          kind: 'table',
          columns: ['Resolution (Å)', 'Work', 'Free', 'R-work', 'R-free', '⟨m⟩'],
          rows: shells.map((shell) => [
            rangeText(shell),
            `${shell.work}`,
            `${shell.free}`,
            rText(shell.rWork),
            rText(shell.rFree),
            shell.fom.toFixed(3),
          ]),
        },
      ],
    },
    {
      title: 'Difference peaks',
      blocks: [
        peaks.length
          ? {
              kind: 'table',
              columns: ['Height (σ)', 'x', 'y', 'z', 'Nearest atom', 'Distance (Å)'],
              rows: peaks.map(({ height, position, nearestAtom, distance }) => [
                fixed(height, 1),
                ...position.map((value) => fixed(value, 2)),
                nearestAtom,
                distance.toFixed(2),
              ]),
              caption: 'The largest peaks of the mFo−DFc map. A positive one is density that the model lacks.',
            }
          : { kind: 'text', text: 'The mFo−DFc map has no peak beyond 3σ.' },
      ],
    },
  ];
}

/** The sections of one step among several. */
export const under = (heading: string, sections: readonly Section[]): Section[] =>
  sections.map((section) => ({ ...section, title: `${heading}: ${section.title.toLowerCase()}` }));
