// The summary of a refinement, and its sections of a report.
import type { Plot, Section, Table } from '../../report/report.js';
import { alignedText } from '../../report/text-table.js';
import { fixed } from '../formats/fixed.js';
import { type DataSummary, agreementFacts, agreementSections, dataFacts, rLine, rText } from '../report.js';
import { KIND_NAMES, OUTLIER_Z, type Outlier } from '../restraints/geometry.js';
import type { Cycle } from './cycles.js';
import type { Refinement } from './refine-model.js';

const CYCLE_COLUMNS = ['Cycle', 'R-work', 'R-free', 'Bonds (Å)', 'Angles (°)', 'Weight', 'B weight'];
const cycleRow = ({ cycle, rWork, rFree, bondRmsd, angleRmsd, weight, bWeight }: Cycle): string[] => [
  ...[`${cycle}`, rText(rWork), rText(rFree), bondRmsd.toFixed(4), angleRmsd.toFixed(2)],
  ...[weight, bWeight].map((value) => (cycle ? value.toFixed(2) : '')),
];

export function refinementSummary(result: Refinement): string {
  const { cycles, bondRmsd, angleRmsd, outlierCount, asWritten, rWork } = result;
  const table = alignedText([CYCLE_COLUMNS, ...cycles.map(cycleRow)]).map((line) => line.trimEnd());
  return [
    ...table,
    `${rLine(result)}${asWritten.rWork === rWork ? '' : ` (as written, without hydrogens: ${rText(asWritten.rWork)}, ${rText(asWritten.rFree)})`}`,
    `rms deviations: bonds ${bondRmsd.toFixed(4)} Å, angles ${angleRmsd.toFixed(2)}°; ${outlierCount} beyond ${OUTLIER_Z}σ`,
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

export function refinementSections(result: Refinement, data: DataSummary): Section[] {
  const { cycles, trials, geometry, asWritten } = result;
  const [x, cycleAxis] = [cycles.map(({ cycle }) => cycle), { label: 'Cycle' }];
  const course = (title: string, label: string, y: number[]): Plot => ({
    kind: 'plot',
    title,
    x: cycleAxis,
    y: { label, scale: 'log' },
    series: [{ x, y }],
  });
  const free = result.rFree === null ? [] : [{ name: 'R-free', x, y: cycles.map(({ rFree }) => rFree ?? NaN) }];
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
      title: 'Refined model',
      blocks: [
        agreementFacts(result),
        {
          kind: 'facts',
          title: 'Model',
          rows: [
            ['Atoms', `${result.atoms}, and ${result.ridingHydrogens} riding hydrogens`],
            ['R-work, R-free as written', `${rText(asWritten.rWork)}, ${rText(asWritten.rFree)}`],
            ['Bonds, rms deviation (Å)', result.bondRmsd.toFixed(4)],
            ['Angles, rms deviation (°)', measure('angle', result.angleRmsd)],
            ['Mean B (Å²)', result.meanB.toFixed(1)],
            ['Rms shift (Å)', result.shift.toFixed(2)],
          ],
        },
        dataFacts(data),
      ],
    },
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
  ];
}
