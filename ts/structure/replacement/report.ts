// What `mr` tells its user.
import type { Block, Section } from '../../report/report.js';
import { isNearRandom } from '../agreement.js';
import { fixed } from '../formats/fixed.js';
import { agreementFacts, agreementSections, dataFacts, dataLine, rLine, twinningLines } from '../report.js';
import type { Agreement } from '../result-schemas.js';
import { LEAST_ORIENTATION_Z, LEAST_PLACE_Z } from './acceptance.js';
import type { ReplacementResult } from './result-schemas.js';

/** Of a solved search. */
export function searchVerdict({
  placements,
  spaceGroup,
  solventContent,
  rWork,
  rFree,
  randomR,
}: ReplacementResult): string {
  const copies = `${placements.length} ${placements.length > 1 ? 'copies' : 'copy'}`;
  const solution = `Solved in ${spaceGroup}: ${copies}, ${(100 * solventContent).toFixed(0)}% solvent, ${rLine({ rWork: rWork!, rFree })}.`;
  return isNearRandom(rWork!, randomR!)
    ? `${solution} That R is near a random model's: the likelihood shows the place to be right, but the model is distant or incomplete.`
    : solution;
}

function pseudoTranslationLines({ pseudoTranslation }: ReplacementResult): string[] {
  if (!pseudoTranslation) return [];
  const { vector, height } = pseudoTranslation;
  return [
    `Translational NCS is allowed for: the Patterson map has ${(100 * height).toFixed(0)}% of its origin at ${vector.map((x) => fixed(x, 3)).join(', ')}`,
  ];
}

export const searchSummary = (result: ReplacementResult): string =>
  [
    dataLine(result),
    ...result.placements.map(
      ({ model, chains, llg, translationZ, nullTest, placeTest }) =>
        `  ${model} as chain ${chains.join(', ')}: log-likelihood gain ${llg.toFixed(0)}, TFZ ${translationZ.toFixed(1)}, z = ${nullTest.z.toFixed(1)} against random orientations${placeTest ? ` and ${placeTest.z.toFixed(1)} against random places` : ''}`,
    ),
    ...pseudoTranslationLines(result),
    ...twinningLines(result.twinning),
  ].join('\n');

function placementBlocks({ placements }: ReplacementResult): Block[] {
  if (!placements.length) return [];
  return [
    {
      kind: 'table',
      title: 'Placements',
      columns: ['Model', 'Chains', 'RFZ', 'TFZ', 'LLG', 'z', 'z of place', 'Clashes', 'Error (Å)'],
      rows: placements.map(({ model, chains, rotationZ, translationZ, llg, nullTest, placeTest, clashes, rms }) => [
        ...[model, chains.join(' '), fixed(rotationZ, 1), fixed(translationZ, 1), fixed(llg, 0)],
        ...[
          fixed(nullTest.z, 1),
          placeTest ? fixed(placeTest.z, 1) : '',
          `${(100 * clashes).toFixed(1)}%`,
          rms.toFixed(2),
        ],
      ]),
      caption: `LLG is the log-likelihood that a copy added, and z its distance from random orientations, of which ${LEAST_ORIENTATION_Z} is needed. Its place needs ${LEAST_PLACE_Z} against random ones.`,
    },
    {
      kind: 'plot',
      title: 'Each copy and its null',
      x: { label: 'Copy', min: 0.5, max: placements.length + 0.5 },
      y: { label: '√(2·LLG)', min: 0 },
      series: [
        {
          name: 'placed',
          x: placements.map((_, i) => i + 1),
          y: placements.map(({ nullTest }) => nullTest.score),
          style: 'points',
        },
        {
          name: 'random orientations',
          x: placements.flatMap(({ nullTest }, i) => nullTest.replicates.map(() => i + 1)),
          y: placements.flatMap(({ nullTest }) => nullTest.replicates),
          style: 'points',
        },
      ],
      caption: 'Each replicate had the same translation search and refinement.',
    },
  ];
}

export function searchSections(result: ReplacementResult, agreement?: Agreement): Section[] {
  const { components, attempts, searchResolution } = result;
  return [
    {
      title: 'Molecular replacement',
      blocks: [
        ...twinningLines(result.twinning).map((line): Block => ({ kind: 'text', text: `${line}.` })),
        ...placementBlocks(result),
        ...(agreement ? [agreementFacts(agreement)] : []),
        dataFacts(result),
      ],
    },
    {
      title: 'The search',
      blocks: [
        {
          kind: 'table',
          title: 'Search models',
          columns: ['Model', 'Mass (kDa)', 'Copies given', 'Likely', 'Found'],
          rows: components.map(({ model, mass, copiesGiven, copiesLikely, copiesFound }) => [
            model,
            (mass / 1000).toFixed(1),
            `${copiesGiven ?? 'none'}`,
            `${copiesLikely}`,
            `${copiesFound}`,
          ]),
        },
        {
          kind: 'table',
          title: 'Steps',
          columns: ['Copy', 'Model', 'Resolution (Å)', 'Orientations', 'Groups, with their best LLG', 'Final LLG', 'z'],
          rows: attempts.map(({ copy, component, dMin, orientations, groups, llg, z }) => [
            ...[`${copy}`, components[component].model, dMin.toFixed(1), `${orientations}`],
            groups.map((group) => `${group.spaceGroup}: ${fixed(group.llg, 0)}`).join('; '),
            ...(llg === null || z === null ? ['none packs', ''] : [fixed(llg, 0), fixed(z, 1)]),
          ]),
          marked: attempts.flatMap(({ accepted }, i) => (accepted ? [i] : [])),
          caption: `Each step's best poses were refined and judged at ${searchResolution.toFixed(1)} Å. The marked steps placed a copy.`,
        },
      ],
    },
    ...(agreement ? agreementSections(agreement) : []),
  ];
}
