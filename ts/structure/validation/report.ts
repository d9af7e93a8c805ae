// What `validate` tells its user.
import type { Block, Section } from '../../report/report.js';
import { fixed } from '../formats/fixed.js';
import { agreementFacts, agreementSections, dataFacts, dataLine, rLine } from '../report.js';
import { SIGNIFICANT } from './rigid-fit.js';
import type { ValidationResult } from './validate-model.js';

const verdict = ({ fits, nullTest: { score, mean, deviation, z } }: ValidationResult): string =>
  `The model ${fits ? 'fits' : 'does NOT fit'}: correlation ${fixed(score, 2)}, against ${fixed(mean, 2)} ± ${deviation.toFixed(2)} in random orientations (z = ${fixed(z, 1)})`;

function rigidLine({ fits, rigidBody: { applied, shift, angle, asGiven } }: ValidationResult): string {
  const move = `${shift.toFixed(2)} Å rms and ${angle.toFixed(1)}°`;
  if (applied) return `Moved as a rigid body by ${move} to placed.pdb, from ${rLine(asGiven)}`;
  return `Left as given${fits ? `; as a rigid body it would move by ${move}` : ''}`;
}

export function validationSummary(result: ValidationResult): string {
  const [peak] = result.peaks;
  return [
    dataLine(result),
    `${rLine(result)}; bulk solvent k ${result.kSol.toFixed(2)}, B ${result.bSol.toFixed(0)} Å²`,
    verdict(result),
    rigidLine(result),
    ...(peak
      ? [`Largest difference peak: ${fixed(peak.height, 1)}σ, ${peak.distance.toFixed(1)} Å from ${peak.nearestAtom}`]
      : []),
  ].join('\n');
}

export function validationSections(result: ValidationResult): Section[] {
  const { atoms, nullTest, indexings } = result;
  const { replicates, mean, deviation } = nullTest;
  const alternatives: Block = {
    kind: 'table',
    title: 'Indexings tried',
    columns: ['Indices', 'Space group', 'Correlation'],
    rows: indexings.map(({ change, spaceGroup, correlation }) => [change, spaceGroup, fixed(correlation, 3)]),
    marked: [
      indexings.findIndex(({ change, spaceGroup }) => change === result.reindexed && spaceGroup === result.spaceGroup),
    ],
  };
  return [
    {
      title: 'The model against the data',
      blocks: [
        { kind: 'text', text: `${verdict(result)}. ${rigidLine(result)}.` },
        agreementFacts(result),
        dataFacts(result),
        {
          kind: 'facts',
          title: 'Model',
          rows: [
            ['Atoms', `${atoms.all}`],
            ['Hydrogens', `${atoms.hydrogens}`],
            ['Anisotropic atoms', `${atoms.anisotropic}`],
            ['On special positions', `${atoms.special}`],
            ['Solvent in the mask', `${(100 * result.solventFraction).toFixed(0)}%`],
          ],
        },
        {
          kind: 'plot',
          title: 'The null test',
          x: { label: 'Replicate', min: 0, max: replicates.length + 1 },
          y: { label: 'Correlation of E', max: 1 },
          series: [
            { name: 'the model', x: [0.5], y: [nullTest.score], style: 'points' },
            { name: 'random orientations', x: replicates.map((_, i) => i + 1), y: replicates, style: 'points' },
          ],
          guides: [{ y: mean + SIGNIFICANT * deviation, label: `z = ${SIGNIFICANT}` }],
          caption: `Each after the same rigid-body refinement, to ${nullTest.dMin.toFixed(1)} Å.`,
        },
        ...(indexings.length > 1 ? [alternatives] : []),
      ],
    },
    ...agreementSections(result),
  ];
}
