// What result.json holds for `refine`.
// Analyses import only the types, so no run loads the schemas.
import * as z from 'zod';
import { vector } from '../../job/result-schemas.js';
import { Blob, Agreement, DataSummary, Judgement, Twinning, Dispersion, DifferencePeak } from '../result-schemas.js';

export const Weights = z.object({
  weight: z.number().describe("It multiplies −ln L, beside half the sum of the restraints' squared z."),
  bWeight: z.number().describe('It multiplies the restraints on the similarity of neighbouring B.'),
});
export type Weights = z.infer<typeof Weights>;

export const Deviations = z
  .object({ count: z.number(), rmsd: z.number(), rmsz: z.number().describe('In units of sigma.') })
  .describe('In ångströms, degrees or Å³. A plane counts once, by its farthest atom.');
export type Deviations = z.infer<typeof Deviations>;

export const Outlier = z.object({
  kind: z.enum(['bond', 'angle', 'torsion', 'chiral', 'plane', 'metal', 'contact']),
  atoms: z.array(z.string()),
  deviation: z.number().describe("The model's value less the ideal one."),
  ideal: z.number().nullable().describe('Null where several values are ideal.'),
  z: z.number(),
});
export type Outlier = z.infer<typeof Outlier>;

export const Cycle = z
  .object({
    ...Weights.shape,
    cycle: z.number(),
    rWork: z.number(),
    rFree: z.number().nullable(),
    bondRmsd: z.number(),
    angleRmsd: z.number(),
  })
  .describe('The model after a macro-cycle, with the weights used in it. Cycle 0 is the start.');
export type Cycle = z.infer<typeof Cycle>;

export const Trial = z.object({ ...Cycle.shape, chosen: z.boolean() });
export type Trial = z.infer<typeof Trial>;

export const Clash = z.object({ atoms: z.array(z.string()), overlap: z.number().describe('In ångströms.') });
export type Clash = z.infer<typeof Clash>;

export const Choice = z
  .object({ option: z.string(), value: z.string(), reason: z.string() })
  .describe('`option` names the option that overrules it.');
export type Choice = z.infer<typeof Choice>;

const ResidueFit = z.object({ residue: z.string(), correlation: z.number() });

export const Quality = z.object({
  ramachandran: z.object({
    residues: z.number(),
    outliers: z.array(z.object({ residue: z.string(), phi: z.number(), psi: z.number() })),
  }),
  densityFit: z
    .object({
      median: z.number().nullable().describe('Over the residues of chains.'),
      poor: z.array(ResidueFit).describe('The worst of those under 0.8.'),
      ligands: z.array(z.object({ ...ResidueFit.shape, occupancy: z.number(), b: z.number() })),
    })
    .describe("Real-space correlations of 2mFo − DFc with the model's map."),
});
export type Quality = z.infer<typeof Quality>;

export const ModelStatistics = z.object({
  ...Weights.shape,
  bondRmsd: z.number().describe('Of covalent bonds between atoms other than hydrogen, in ångströms.'),
  angleRmsd: z.number().describe('In degrees.'),
  atoms: z.number(),
  waters: z.number(),
  ridingHydrogens: z.number(),
  tlsGroups: z.number(),
  ncsRestraints: z.number(),
  meanB: z.number(),
  shift: z.number().describe('The root mean square distance that atoms moved, in ångströms.'),
  geometry: z.object({
    bond: Deviations,
    angle: Deviations,
    torsion: Deviations,
    chiral: Deviations,
    plane: Deviations,
    metal: Deviations,
  }),
  outlierCount: z.number().describe('How many deviate by over 4σ.'),
  outliers: z.array(Outlier).describe('The worst of them.'),
  clashCount: z.number().describe('How many atoms overlap another by 0.5 Å or more.'),
  clashes: z.array(Clash).describe('The worst of them.'),
  cycles: z.array(Cycle),
  trials: z.array(Trial),
  evaluations: z.number().describe('Of the target and its gradient.'),
});
export type ModelStatistics = z.infer<typeof ModelStatistics>;

export const RPair = z.object({ rWork: z.number(), rFree: z.number().nullable() });
export type RPair = z.infer<typeof RPair>;

export const Comparison = z
  .object({
    start: RPair,
    refined: RPair,
    noise: z.number().nullable().describe('The standard error of the change in R-free. Null without a free set.'),
    startHasSeenFreeSet: z
      .boolean()
      .describe(
        'Whether the start fits the free reflections as well as the others, so that its R-free is no measure of it.',
      ),
    better: z.enum(['refined', 'start']),
  })
  .describe('Both models are scored as their files have them, as `validate` does, and in a twin with the twin added.');
export type Comparison = z.infer<typeof Comparison>;

export const ChainBreak = z
  .object({ from: z.string(), to: z.string(), distance: z.number() })
  .describe('Residues with consecutive numbers whose linking atoms are too far apart for a bond, in ångströms.');
export type ChainBreak = z.infer<typeof ChainBreak>;

export const Refinement = z
  .object({
    ...Agreement.shape,
    ...ModelStatistics.shape,
    ...Quality.shape,
    choices: z.array(Choice),
    heldResidues: z.array(z.string()).describe('Those with no dictionary, which are held to their starting geometry.'),
    dispersion: z.array(Dispersion).describe("At the data's wavelength, where that is known."),
    usesDispersion: z.boolean().describe('Whether f′ was added to the form factors.'),
    anomalous: z
      .object({
        peaks: z.array(DifferencePeak),
        correlation: z.number().nullable().describe("Of the differences with those that the model's f″ gives."),
      })
      .nullable()
      .describe('Null unless the data keep Friedel mates apart.'),
    omitPeaks: z.array(DifferencePeak).optional(),
    kept: z.enum(['refined', 'start']),
    asWritten: z
      .object({
        rWork: z.number().describe('Σ|F_obs − |F_model|| / ΣF_obs'),
        rFree: z.number().nullable().describe('Null without free reflections.'),
      })
      .describe('Of the output files, which may lack the hydrogens. A twin has its domains added.'),
    comparison: Comparison,
    placement: Judgement.describe('Of the starting model.'),
    twinning: Twinning.nullable().describe('Null for a single crystal.'),
    chainBreaks: z.array(ChainBreak),
  })
  .describe(
    "The figures are those of the model that is `kept`, with its riding hydrogens where those scatter. `cycles`, `trials` and the weights are the refinement's, whichever that is.",
  );
export type Refinement = z.infer<typeof Refinement>;

export const LigandFit = z.object({
  name: z.string(),
  placed: z.boolean().describe('Whether it is bound, and so in the model.'),
  blob: z.number().nullable().describe('The place in `blobs`, from 0, of the one that takes it best.'),
  otherBlobs: z
    .array(z.number())
    .describe('The further blobs, from 0, that pass the tests before refinement. They are left empty.'),
  unbiasedCorrelation: z.number().nullable().describe('Of its best pose with the maps that were made without it.'),
  correlation: z
    .number()
    .nullable()
    .describe('Its real-space correlation after refinement. Null if no pose was worth refining.'),
  residue: z.string().nullable(),
  centre: vector.nullable(),
  occupancy: z.number().nullable(),
  b: z.number().nullable(),
});
export type LigandFit = z.infer<typeof LigandFit>;

export const Findings = z.object({
  blobs: z.array(Blob).describe('The best first, as they were before any ligand was placed.'),
  ligand: LigandFit.nullable().describe('Null unless a molecule was given to fit.'),
});
export type Findings = z.infer<typeof Findings>;

export const RefineResult = z.object({ ...Refinement.shape, ...DataSummary.shape });
export type RefineResult = z.infer<typeof RefineResult>;
