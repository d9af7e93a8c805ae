// What result.json holds for `mr`.
// Analyses import only the types, so no run loads the schemas.
import * as z from 'zod';
import { vector } from '../../job/result-schemas.js';
import { Agreement, DataSummary, NullTest, Twinning } from '../result-schemas.js';

export const Placement = z.object({
  model: z.string().describe("The search model's file, and its place among those given."),
  component: z.number(),
  chains: z.array(z.string()).describe('Its chains in placed.pdb.'),
  rotation: z
    .array(z.array(z.number()))
    .describe(
      "x′ = rotation·x + translation takes the search model's own coordinates to their place. Rows of the matrix.",
    ),
  translation: vector,
  llg: z.number().describe('The log-likelihood that it added when it was found.'),
  rotationZ: z.number(),
  translationZ: z.number(),
  nullTest: NullTest.describe('Against random orientations, on the scale √(2·llg).'),
  placeTest: NullTest.nullable().describe(
    'Against its own orientation in random places. Null for a first copy in P 1, where every place is right.',
  ),
  clashes: z.number().describe('The share of its trace that clashes.'),
  rms: z.number().describe('The coordinate error that the likelihood ascribes to it, in Å.'),
});
export type Placement = z.infer<typeof Placement>;

export const SearchAttempt = z.object({
  component: z.number(),
  copy: z.number(),
  dMin: z.number(),
  orientations: z.number(),
  groups: z
    .array(z.object({ spaceGroup: z.string(), llg: z.number() }))
    .describe('The greatest log-likelihood gain in each group, at `dMin`.'),
  llg: z.number().nullable().describe('Of the best pose at the finest resolution; null if none packs.'),
  z: z.number().nullable(),
  accepted: z.boolean(),
});
export type SearchAttempt = z.infer<typeof SearchAttempt>;

export const ReplacementResult = z
  .object({
    ...DataSummary.shape,
    ...Agreement.partial().omit({ rWork: true, rFree: true }).shape,
    solved: z.boolean(),
    rWork: z.number().nullable(),
    rFree: z.number().nullable(),
    placements: z.array(Placement).describe('Empty unless it is solved.'),
    components: z.array(
      z.object({
        model: z.string(),
        mass: z.number(),
        residues: z.number(),
        members: z.number().describe('More than one in an ensemble.'),
        copiesGiven: z.number().nullable(),
        copiesLikely: z.number(),
        copiesFound: z.number(),
      }),
    ),
    betterSpaceGroup: z
      .string()
      .nullable()
      .describe('The group in which a copy fits far better, if that is why it is not solved.'),
    randomR: z
      .number()
      .optional()
      .describe(
        'If it is solved: the R of a model that is unrelated to the data, and the twinning, which is null for a single crystal.',
      ),
    twinning: Twinning.nullable().optional(),
    solventContent: z.number().describe('With the copies found.'),
    pseudoTranslation: z
      .object({
        vector: vector.describe('Fractional.'),
        height: z.number().describe("Its Patterson peak, as a share of the origin's."),
      })
      .nullable()
      .describe('If the search allowed for one.'),
    searchResolution: z.number(),
    attempts: z.array(SearchAttempt),
  })
  .describe('The figures of `Agreement` are there only if it is solved; `rWork` and `rFree` are otherwise null.');
export type ReplacementResult = z.infer<typeof ReplacementResult>;
