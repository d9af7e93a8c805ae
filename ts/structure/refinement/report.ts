// The summary of a refinement, and its sections of a report.
import { flagName } from '../../job/flags.js';
import type { Block, Plot, Section, Table } from '../../report/report.js';
import { alignedText } from '../../report/text-table.js';
import { fixed } from '../formats/fixed.js';
import { agreementFacts, agreementSections, dataFacts, rLine, rText, twinningLines } from '../report.js';
import { KIND_NAMES, OUTLIER_Z } from '../restraints/geometry.js';
import type { DataSummary, DifferencePeak } from '../result-schemas.js';
import { settingLines } from '../validation/report.js';
import type { Outlier, Cycle, Refinement, Choice } from './result-schemas.js';

const CYCLE_COLUMNS = ['Cycle', 'R-work', 'R-free', 'Bonds (Å)', 'Angles (°)', 'Weight', 'B weight'];
const cycleRow = ({ cycle, rWork, rFree, bondRmsd, angleRmsd, weight, bWeight }: Cycle): string[] => [
  ...[`${cycle}`, rText(rWork), rText(rFree), bondRmsd.toFixed(4), angleRmsd.toFixed(2)],
  ...[weight, bWeight].map((value) => (cycle ? value.toFixed(2) : '')),
];

/** What was done to the model and the data before the cycles. */
function preparationLines({ placement }: Refinement, { spaceGroup }: DataSummary): string[] {
  const { applied, shift, angle, asGiven } = placement.rigidBody;
  const move = `First moved as a rigid body by ${shift.toFixed(2)} Å rms and ${angle.toFixed(1)}°, from ${rLine(asGiven)}`;
  return [...settingLines({ ...placement, spaceGroup }), ...(applied ? [move] : [])];
}

function rFactorLine(result: Refinement): string {
  const { kept, asWritten } = result;
  if (kept === 'start') return `The starting model: ${rLine(result)}`;
  const differs = rLine(asWritten) !== rLine(result);
  return `${rLine(result)}${differs ? ` (as written: ${rText(asWritten.rWork)}, ${rText(asWritten.rFree)})` : ''}`;
}

const choiceRow = ({ option, value, reason }: Choice): string[] => [flagName(option), value, reason];

const peakText = ({ height, nearestAtom, distance }: DifferencePeak): string =>
  `${height.toFixed(1)}σ, ${distance.toFixed(1)} Å from ${nearestAtom}`;

function anomalousLines({ dispersion, usesDispersion, anomalous, omitPeaks }: Refinement): string[] {
  const terms = dispersion.map(({ element, real, imaginary }) => `${element} ${real}, ${imaginary}`).join('; ');
  const highest = (peaks: DifferencePeak[]): string =>
    peaks.length ? `its highest peak is ${peakText(peaks[0])}` : 'it has no peak';
  return [
    ...(usesDispersion ? [`f′ is added. f′ and f″: ${terms}`] : []),
    ...(anomalous ? [`Anomalous map: ${highest(anomalous.peaks)}`] : []),
    ...(omitPeaks ? [`Omit map: ${highest(omitPeaks)}`] : []),
  ];
}

function furtherMapSections({ anomalous, omitPeaks, dispersion, usesDispersion }: Refinement): Section[] {
  const peakTable = (title: string, peaks: DifferencePeak[], caption?: string): Table => ({
    kind: 'table',
    title,
    columns: ['Height (σ)', 'Nearest atom', 'Distance (Å)'],
    rows: peaks.map(({ height, nearestAtom, distance }) => [height.toFixed(1), nearestAtom, distance.toFixed(1)]),
    caption: peaks.length ? caption : 'There is none.',
  });
  const termTable: Table = {
    kind: 'table',
    title: "Anomalous terms at the data's wavelength",
    columns: ['Element', 'f′', 'f″'],
    rows: dispersion.map(({ element, real, imaginary }) => [element, real.toFixed(2), imaginary.toFixed(2)]),
    caption: usesDispersion ? 'f′ was added to the form factors.' : 'f′ was too small to add, or did not lower R-work.',
  };
  const agreement = anomalous?.correlation
    ? `The differences correlate by ${anomalous.correlation.toFixed(2)} with those of the model's f″.`
    : undefined;
  const blocks = [
    ...(anomalous ? [peakTable('Anomalous peaks', anomalous.peaks, agreement)] : []),
    ...(dispersion.length && (anomalous || usesDispersion) ? [termTable] : []),
    ...(omitPeaks ? [peakTable('Peaks of the omit map', omitPeaks)] : []),
  ];
  return blocks.length ? [{ title: 'Further maps', blocks }] : [];
}

export function refinementSummary(result: Refinement, data: DataSummary): string {
  const { cycles, bondRmsd, angleRmsd, outlierCount, twinning, chainBreaks } = result;
  return [
    ...preparationLines(result, data),
    ...result.choices.map(({ option, value, reason }) => `${flagName(option)} ${value}: ${reason}`),
    ...alignedText([CYCLE_COLUMNS, ...cycles.map(cycleRow)]).map((line) => line.trimEnd()),
    rFactorLine(result),
    ...twinningLines(twinning),
    `rms deviations: bonds ${bondRmsd.toFixed(4)} Å, angles ${angleRmsd.toFixed(2)}°; ${outlierCount} beyond ${OUTLIER_Z}σ`,
    `${result.waters} waters, ${result.clashCount} clashes, ${result.ramachandran.outliers.length} Ramachandran outliers`,
    ...anomalousLines(result),
    ...chainBreaks.map(({ from, to, distance }) => `Chain break: ${from} to ${to}, ${distance.toFixed(1)} Å`),
    '',
  ].join('\n');
}

const UNITS = { bond: 'Å', angle: '°', torsion: '°', chiral: 'Å³', plane: 'Å', metal: 'Å', contact: 'Å' };
const named = (kind: Outlier['kind']): string => `${kind} (${UNITS[kind]})`;
const measure = (kind: Outlier['kind'], value: number): string => fixed(value, UNITS[kind] === '°' ? 2 : 3);

function outlierTable({ outliers, outlierCount }: Refinement): Table {
  return {
    kind: 'table',
    title: 'Worst outliers',
    columns: ['Restraint', 'Atoms', 'Ideal', 'Deviation', 'σ'],
    rows: outliers.map(({ kind, atoms, ideal, deviation, z }) => [
      named(kind),
      atoms.join(', '),
      ideal === null ? '' : measure(kind, ideal),
      measure(kind, deviation),
      fixed(z, 1),
    ]),
    caption: `${outliers.length} of the ${outlierCount} beyond ${OUTLIER_Z}σ. A contact may be with a symmetry mate.`,
  };
}

export function refinementSections(result: Refinement, data: DataSummary, quality: Section): Section[] {
  const { cycles, trials, geometry, asWritten } = result;
  const { start } = result.comparison;
  const [x, cycleAxis] = [cycles.map(({ cycle }) => cycle), { label: 'Cycle' }];
  const course = (title: string, label: string, y: number[]): Plot => ({
    kind: 'plot',
    title,
    x: cycleAxis,
    y: { label, scale: 'log' },
    series: [{ x, y }],
  });
  const free = result.rFree === null ? [] : [{ name: 'R-free', x, y: cycles.map(({ rFree }) => rFree ?? NaN) }];
  const choiceTable: Table = {
    kind: 'table',
    title: 'How it was refined',
    columns: ['Flag', 'Choice', 'Reason'],
    rows: result.choices.map(choiceRow),
  };
  const trialTable: Table = {
    kind: 'table',
    title: 'Weight trials',
    columns: CYCLE_COLUMNS,
    rows: trials.map(cycleRow),
    marked: trials.flatMap(({ chosen }, i) => (chosen ? i : [])),
    caption: "The marked trials went on. Their R factors are with the mask from the cycle's start.",
  };
  return [
    {
      title: result.kept === 'start' ? 'The starting model, which is kept' : 'Refined model',
      blocks: [
        ...[...preparationLines(result, data), ...twinningLines(result.twinning)].map((line): Block => ({
          kind: 'text',
          text: `${line}.`,
        })),
        agreementFacts(result),
        {
          kind: 'facts',
          title: 'Model',
          rows: [
            ['Atoms', `${result.atoms}, and ${result.ridingHydrogens} riding hydrogens`],
            ['R-work, R-free as written', `${rText(asWritten.rWork)}, ${rText(asWritten.rFree)}`],
            [
              `R-work, R-free at the start${result.twinning ? ', with the twin added' : ''}`,
              `${rText(start.rWork)}, ${rText(start.rFree)}`,
            ],
            ['Bonds, rms deviation (Å)', result.bondRmsd.toFixed(4)],
            ['Angles, rms deviation (°)', measure('angle', result.angleRmsd)],
            ['Waters; TLS groups', `${result.waters}; ${result.tlsGroups}`],
            ['Mean B (Å²)', result.meanB.toFixed(1)],
            ['Rms shift (Å)', result.shift.toFixed(2)],
          ],
        },
        dataFacts(data),
        ...(result.choices.length ? [choiceTable] : []),
      ],
    },
    quality,
    {
      title: 'By cycle',
      blocks: [
        {
          kind: 'plot',
          title: 'R factors',
          x: cycleAxis,
          y: { label: 'R' },
          series: [{ name: 'R-work', x, y: cycles.map(({ rWork }) => rWork) }, ...free],
        },
        course(
          'Bonds',
          'Rms deviation (Å)',
          cycles.map(({ bondRmsd }) => bondRmsd),
        ),
        course(
          'Angles',
          'Rms deviation (°)',
          cycles.map(({ angleRmsd }) => angleRmsd),
        ),
        { kind: 'table', title: 'Cycles', columns: CYCLE_COLUMNS, rows: cycles.map(cycleRow) },
        ...(trials.length ? [trialTable] : []),
      ],
    },
    {
      title: 'Geometry',
      blocks: [
        {
          kind: 'table',
          title: 'Restraints',
          columns: ['Kind', 'Number', 'Rms deviation', 'In σ'],
          rows: KIND_NAMES.filter((kind) => geometry[kind].count).map((kind) => [
            named(kind),
            `${geometry[kind].count}`,
            measure(kind, geometry[kind].rmsd),
            geometry[kind].rmsz.toFixed(2),
          ]),
        },
        result.outlierCount ? outlierTable(result) : { kind: 'text', text: `No restraint is beyond ${OUTLIER_Z}σ.` },
      ],
    },
    ...agreementSections(result),
    ...furtherMapSections(result),
  ];
}
