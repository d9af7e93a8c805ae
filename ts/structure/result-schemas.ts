// What result.json holds for `validate` and `simulate crystal`, and for every command that scores a model.
// Analyses import only the types, so no run loads the schemas.
import * as z from 'zod';
import { unitCell } from '../crystal/result-schemas.js';
import { vector } from '../job/result-schemas.js';

export const RFactors = z.object({
  rWork: z.number().describe('Σ|F_obs − |F_model|| / ΣF_obs'),
  rFree: z.number().nullable().describe('Null without free reflections.'),
  work: z.number(),
  free: z.number(),
});
export type RFactors = z.infer<typeof RFactors>;

export const Scale = z
  .object({
    kOverall: z.number(),
    kSol: z.number(),
    bSol: z.number(),
    bOverall: z
      .array(z.number())
      .describe('B11, B22, B33, B12, B13 and B23, Cartesian, in Å². It includes the isotropic part.'),
  })
  .describe('F_model = kOverall·exp(−sᵀ·B·s/4)·(F_calc + kSol·exp(−bSol·s²/4)·F_mask), with |s| = 1/d.');
export type Scale = z.infer<typeof Scale>;

export const ShellAgreement = z.object({
  ...RFactors.shape,
  dMax: z.number(),
  dMin: z.number(),
  meanFObs: z.number(),
  meanFModel: z.number(),
  fom: z.number().describe('The mean figure of merit.'),
});
export type ShellAgreement = z.infer<typeof ShellAgreement>;

export const DifferencePeak = z.object({
  height: z.number().describe("In multiples of the map's rms; negative where the model has too much density."),
  position: vector.describe('The image that is nearest to the model.'),
  nearestAtom: z.string(),
  distance: z.number(),
});
export type DifferencePeak = z.infer<typeof DifferencePeak>;

export const Dispersion = z
  .object({ element: z.string(), real: z.number(), imaginary: z.number() })
  .describe("An element's f′ and f″, in electrons.");
export type Dispersion = z.infer<typeof Dispersion>;

export const Blob = z.object({
  centre: vector.describe('In orthogonal ångströms, beside the model.'),
  volume: z.number().describe('In Å³.'),
  score: z.number().describe('The difference map summed over it, in σ·Å³.'),
  peak: z.number().describe("The difference map's highest point in it, in σ."),
  nearestAtom: z.string().nullable(),
  distance: z.number().nullable(),
});
export type Blob = z.infer<typeof Blob>;

export const Agreement = z.object({
  ...RFactors.shape,
  ...Scale.shape,
  correlation: z.number().describe('Of the amplitudes, over the working set.'),
  fom: z.number(),
  shells: z.array(ShellAgreement),
  sigmaA: z.array(z.object({ d: z.number(), sigmaA: z.number() })),
  peaks: z.array(DifferencePeak).describe('The largest of the mFo − DFc map.'),
});
export type Agreement = z.infer<typeof Agreement>;

export const NullTest = z.object({
  score: z.number().describe("The model's own."),
  replicates: z.array(z.number()),
  mean: z.number(),
  deviation: z.number(),
  z: z.number().describe('(score − mean) / deviation'),
});
export type NullTest = z.infer<typeof NullTest>;

export const RigidNullTest = z
  .object({ ...NullTest.shape, dMin: z.number() })
  .describe('Of the correlation, at `dMin`.');
export type RigidNullTest = z.infer<typeof RigidNullTest>;

export const Judgement = z
  .object({
    nullTest: RigidNullTest.describe('Against random orientations.'),
    placeTest: RigidNullTest.nullable().describe(
      'Against its own orientation in random places. Null in P 1, where every place is right.',
    ),
    rival: z
      .object({ spaceGroup: z.string(), correlation: z.number(), llg: z.number(), ownLlg: z.number() })
      .nullable()
      .describe('Another place for its orientation, in this group or another, that is clearly better.'),
    fits: z.boolean().describe('Whether the model beats its nulls and its rivals, with an R well below `randomR`.'),
    misfit: z.enum(['spaceGroup', 'mirrored', 'orientation', 'place', 'chain', 'rFactor']).nullable(),
    misplacedChains: z.array(z.string()).describe('With the misfit `chain`, those that do not belong where they lie.'),
    randomR: z.number().describe('What a model that is unrelated to these data would have.'),
    rigidBody: z
      .object({
        applied: z.boolean(),
        shift: z.number(),
        angle: z.number(),
        asGiven: z.object({
          rWork: z.number().describe('Σ|F_obs − |F_model|| / ΣF_obs'),
          rFree: z.number().nullable().describe('Null without free reflections.'),
        }),
      })
      .describe(
        "`applied` says whether the figures are of the moved model. `shift` is its atoms' rms, and `angle` in degrees.",
      ),
    reindexed: z.string().describe('How the data were reindexed: `h,k,l` if not at all.'),
    givenSpaceGroup: z.string().describe('The space group that the data came with.'),
    indexings: z.array(z.object({ change: z.string(), spaceGroup: z.string(), correlation: z.number() })),
  })
  .describe('For result.json.');
export type Judgement = z.infer<typeof Judgement>;

export const Twinning = z
  .object({
    ...RFactors.pick({ rWork: true, rFree: true }).shape,
    law: z.string().describe('As `k,h,-l`.'),
    fraction: z.number(),
    further: z
      .array(z.object({ law: z.string(), fraction: z.number() }))
      .describe('Any further laws that show, the largest first.'),
  })
  .describe("For result.json. The R factors are those of the model with its twin's intensities added.");
export type Twinning = z.infer<typeof Twinning>;

export const DataSummary = z
  .object({
    dMin: z.number(),
    dMax: z.number(),
    columns: z.array(z.string()).describe('The labels that were used.'),
    cell: unitCell,
    spaceGroup: z.string(),
    radiation: z.enum(['x-ray', 'neutron', 'electron']),
    reflections: z.number(),
    freeSet: z.object({ column: z.string(), flag: z.union([z.string(), z.number()]) }).nullable(),
  })
  .describe('What was read from the data file, for result.json.');
export type DataSummary = z.infer<typeof DataSummary>;

export const ValidationResult = z.object({
  ...Judgement.shape,
  ...Agreement.shape,
  ...DataSummary.shape,
  twinning: Twinning.nullable().describe('Null for a single crystal.'),
  solventFraction: z.number().describe('The share of the cell that the mask gives to solvent.'),
  atoms: z.object({ all: z.number(), hydrogens: z.number(), anisotropic: z.number(), special: z.number() }),
});
export type ValidationResult = z.infer<typeof ValidationResult>;

export const SimulatedCrystal = z.object({
  ...Scale.shape,
  cell: unitCell,
  spaceGroup: z.string(),
  atoms: z.number(),
  reflections: z.number(),
});
export type SimulatedCrystal = z.infer<typeof SimulatedCrystal>;
