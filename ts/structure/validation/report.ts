// What `validate` tells its user.
import type { Block, Section } from '../../report/report.js';
import { fixed } from '../formats/fixed.js';
import { agreementFacts, agreementSections, dataFacts, dataLine, rLine, twinningLines } from '../report.js';
import type { Judgement } from '../result-schemas.js';
import type { RigidNullTest } from '../result-schemas.js';
import type { ValidationResult } from '../result-schemas.js';
import { SIGNIFICANT } from './rigid-fit.js';

/** Why a model does not fit, as a clause, and what to do about it. */
export function misfitText({ misfit, misplacedChains, rival, randomR }: Judgement): { cause: string; advice: string } {
  const search = 'Try molecular replacement: isobit mr.';
  switch (misfit) {
    case 'mirrored':
      return {
        cause: 'it is a mirror image, with D-amino acids',
        advice: 'Invert it, and take the other hand of the space group.',
      };
    case 'spaceGroup':
      return {
        cause: `in its orientation it fits far better in ${rival!.spaceGroup}, at another place`,
        advice: search,
      };
    case 'place':
      return { cause: 'its orientation may be right, but its place is not', advice: search };
    case 'chain':
      return {
        cause: `chain ${misplacedChains.join(' and chain ')} ${misplacedChains.length > 1 ? 'are' : 'is'} out of place`,
        advice: 'Search with each chain as a model of its own: isobit mr.',
      };
    case 'rFactor':
      return {
        cause: `its R is near a random model's ${randomR.toFixed(2)}, though its place stands out`,
        advice: 'It is distant or incomplete: try isobit refine, or isobit mr for further copies.',
      };
    default:
      return { cause: 'it scores no better than it does in random orientations', advice: search };
  }
}

export function validationVerdict(result: ValidationResult): string {
  const { fits, twinning } = result;
  if (fits && twinning) return `The model fits, and the crystal is twinned: ${rLine(twinning)} with the twin added.`;
  if (fits) return `The model fits: ${rLine(result)}.`;
  const { cause, advice } = misfitText(result);
  return `The model does NOT fit: ${cause}. ${advice}`;
}

function nullLine({ nullTest, placeTest }: Judgement): string {
  const against = ({ score, mean, deviation, z }: RigidNullTest, what: string): string =>
    `${fixed(score, 2)}, against ${fixed(mean, 2)} ± ${deviation.toFixed(2)} in random ${what} (z = ${fixed(z, 1)})`;
  return `Correlation ${against(nullTest, 'orientations')}${placeTest ? `; ${against(placeTest, 'places')}` : ''}`;
}

/** One line if the data were given another indexing or group, and otherwise none. */
export function settingLines({ reindexed, givenSpaceGroup, spaceGroup }: Judgement & { spaceGroup: string }): string[] {
  const changes = [
    ...(reindexed === 'h,k,l' ? [] : [`reindexed by ${reindexed}`]),
    ...(spaceGroup === givenSpaceGroup ? [] : [`taken from ${givenSpaceGroup} to ${spaceGroup}`]),
  ];
  return changes.length ? [`To match the model, the data were ${changes.join(' and ')}`] : [];
}

function rigidLine({ fits, rigidBody: { applied, shift, angle, asGiven } }: ValidationResult): string {
  const move = `${shift.toFixed(2)} Å rms and ${angle.toFixed(1)}°`;
  if (applied) return `Moved as a rigid body by ${move} to placed.pdb, from ${rLine(asGiven)}`;
  return `Left as given${fits ? `; as a rigid body it would move by ${move}` : ''}`;
}

export function validationSummary(result: ValidationResult): string {
  const [peak] = result.peaks;
  return [
    dataLine(result),
    ...settingLines(result),
    `${rLine(result)}; bulk solvent k ${result.kSol.toFixed(2)}, B ${result.bSol.toFixed(0)} Å²`,
    ...twinningLines(result.twinning),
    nullLine(result),
    rigidLine(result),
    ...(peak
      ? [`Largest difference peak: ${fixed(peak.height, 1)}σ, ${peak.distance.toFixed(1)} Å from ${peak.nearestAtom}`]
      : []),
  ].join('\n');
}

function nullPlot({ score, replicates, mean, deviation, dMin }: RigidNullTest, what: string): Block {
  return {
    kind: 'plot',
    title: `Against random ${what}`,
    x: { label: 'Replicate', min: 0, max: replicates.length + 1 },
    y: { label: 'Correlation of E', max: 1 },
    series: [
      { name: 'the model', x: [0.5], y: [score], style: 'points' },
      { name: `random ${what}`, x: replicates.map((_, i) => i + 1), y: replicates, style: 'points' },
    ],
    guides: [{ y: mean + SIGNIFICANT * deviation, label: `z = ${SIGNIFICANT}` }],
    caption: `Each after the same rigid-body refinement, to ${dMin.toFixed(1)} Å.`,
  };
}

export function validationSections(result: ValidationResult): Section[] {
  const { atoms, nullTest, placeTest, indexings } = result;
  const findings = [nullLine(result), rigidLine(result), ...twinningLines(result.twinning)];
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
        { kind: 'text', text: `${findings.join('. ')}.` },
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
        nullPlot(nullTest, 'orientations'),
        ...(placeTest ? [nullPlot(placeTest, 'places')] : []),
        ...(indexings.length > 1 ? [alternatives] : []),
      ],
    },
    ...agreementSections(result),
  ];
}
