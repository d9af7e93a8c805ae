// What result.json holds of the diagnosis. Analyses import only the types, so no run loads the schemas.
import * as z from 'zod';
import { vector } from '../../../job/result-schemas.js';

export const Anisotropy = z.object({
  deltaB: z.number().describe('The B of the worst direction less that of the best, in Å².'),
  chiSquared: z.number().describe('How far the tensor is from isotropic. Chance gives up to about 20.'),
  axes: z.array(
    z.object({
      direction: z.string().describe('As `c*` or `0.82a*−0.57c*`.'),
      b: z.number().describe('Above that of the best direction, in Å².'),
      dMin: z.number().describe('The resolution limit in a cone around it. Null if too little of that was measured.'),
      atEdge: z.boolean().describe('Whether the signal lasts to the edge of the data there.'),
    }),
  ),
});
export type Anisotropy = z.infer<typeof Anisotropy>;

export const TwinLaw = z.object({
  law: z.string().describe("On the output's indices, as `k,h,-l`."),
  pairs: z.number(),
  cc: z.number().describe('Of the normalised intensities that it relates.'),
  fraction: z.number().describe('The twin fraction that would make those as alike as they are, by the H test.'),
  verdict: z
    .enum(['none', 'twin', 'pseudo-symmetry', 'merged', 'untested'])
    .describe('`merged`: a rotation of the space group that may really be the law of a nearly perfect twin.'),
});
export type TwinLaw = z.infer<typeof TwinLaw>;

export const PattersonPeak = z.object({
  vector: vector.describe("In fractions of the output's cell."),
  height: z.number().describe("As a share of the origin's."),
});

export const Damage = z.object({
  perSweep: z.boolean().describe('Whether each sweep is a fresh crystal. Frames then count from 1 in each.'),
  deltaB: z.number().describe('The rise in B from the first frame to the last, in Å².'),
  leftAtLimit: z
    .number()
    .describe('The share of their intensity that this leaves the reflections at the resolution limit.'),
  fades: z.boolean().describe('Whether B rises steadily, until less than half is left.'),
  changes: z.boolean().describe('Whether Rcp rises by more than the errors explain.'),
  onsetFrame: z.number().describe('Where the first of these sets in. Null without damage.'),
  lastFrame: z.number().describe('The suggested last frame: the onset, or later to keep 90% of the reflections.'),
  curve: z
    .array(z.object({ frame: z.number(), rcp: z.number(), reflections: z.number() }))
    .describe('Up to each frame: Rcp, and the share of the unique reflections that had been measured.'),
});
export type Damage = z.infer<typeof Damage>;

export const AnomalousSignal = z.object({
  signal: z.enum(['strong', 'weak', 'none', 'unknown']).describe('`strong` is enough to try phasing.'),
  from: z.enum(['ccAnom', 'bijvoetExcess']).describe('The second where mates are too seldom repeated to be halved.'),
  cc: z.number().describe('CCanom of differences over their errors, to `dMin` or without a signal over all the data.'),
  dMin: z.number().describe('Where CCanom falls to 0.15. Null without a signal.'),
});
export type AnomalousSignal = z.infer<typeof AnomalousSignal>;

export const Moments = z.object({
  reflections: z.number(),
  second: z.number().describe('⟨I²⟩/⟨I⟩², less the noise: 2 acentric, 3 centric, and 1.5 and 2 in a perfect twin.'),
  amplitudeRatio: z.number().describe('⟨F⟩²/⟨F²⟩: 0.785 and 0.637, and 0.885 and 0.785 in a perfect twin.'),
  meanDeviation: z.number().describe('⟨|E² − 1|⟩: 0.736 and 0.968, and 0.541 and 0.736 in a perfect twin.'),
});
export type Moments = z.infer<typeof Moments>;

export const IntensityMoments = z.object({
  acentric: Moments,
  centric: Moments,
  shells: z.array(z.object({ d: z.number(), acentric: z.number(), centric: z.number() })).describe('⟨I²⟩/⟨I⟩².'),
});
export type IntensityMoments = z.infer<typeof IntensityMoments>;

export const Diagnostic = z.object({
  kind: z.enum([
    'ice',
    'anisotropy',
    'translationalNcs',
    'twinning',
    'pseudoSymmetry',
    'radiationDamage',
    'cellGrowth',
    'overloads',
    'anomalousSignal',
  ]),
  finding: z.string().describe('What was found, with its figures.'),
  action: z.string().describe('What was done about it, and what is left to the user.'),
});
export type Diagnostic = z.infer<typeof Diagnostic>;

export const Measures = z
  .object({
    anisotropy: Anisotropy.nullable(),
    pattersonPeak: PattersonPeak.nullable().describe(
      "The highest beyond 15 Å, if it has a fifth of the origin's height.",
    ),
    twinLaws: z.array(TwinLaw),
    damage: Damage.nullable(),
    cellGrowth: z
      .number()
      .describe('The share by which the volume of the cell grew along the frames, where that is known.'),
    overloads: z.number().describe('Reflections left out for a saturated pixel, where frames were integrated.'),
    anomalous: AnomalousSignal.nullable(),
    moments: IntensityMoments.nullable(),
  })
  .describe('The figures behind `diagnostics`, which are there for sound data too.');
export type Measures = z.infer<typeof Measures>;
