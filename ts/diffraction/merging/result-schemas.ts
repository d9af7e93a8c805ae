// What result.json holds for `merge`, and for every command that merges.
// Analyses import only the types, so no run loads the schemas.
import * as z from 'zod';
import { latticeSymbol, unitCell } from '../../crystal/result-schemas.js';
import { vector } from '../../job/result-schemas.js';
import { AnomalousSignal, Diagnostic, Measures } from './diagnosis/result-schemas.js';

export const AxisEvidence = z.object({
  axis: z.string().describe('As `00l`.'),
  periods: z
    .array(z.number())
    .describe('Reflections along it may be present at multiples of this. More than one value means undecided.'),
  verdict: z.string(),
  reflections: z.array(z.object({ index: z.number(), iOverSigma: z.number() })),
});
export type AxisEvidence = z.infer<typeof AxisEvidence>;

const ReflectionClass = z.object({ reflections: z.number(), iOverSigma: z.number() });

export const ZoneEvidence = z.object({
  zone: z.string().describe('As `h0l`.'),
  forbidden: ReflectionClass.describe('The reflections that its glide plane extinguishes.'),
  allowed: ReflectionClass,
});
export type ZoneEvidence = z.infer<typeof ZoneEvidence>;

export const PseudoTranslation = z
  .object({
    vector: vector.describe("In fractions of the output's cell."),
    strength: z
      .number()
      .describe('The mean intensity of the reflections that it would extinguish, over that of the others.'),
    exact: z
      .boolean()
      .describe(
        'Whether those are measured to be absent. The translation is then exact, and the cell is not primitive.',
      ),
  })
  .describe('As `result.json` has it.');
export type PseudoTranslation = z.infer<typeof PseudoTranslation>;

export const SymmetryResult = z.object({
  laueGroup: z.string(),
  source: z.enum(['intensities', 'option', 'reference', 'file', 'metric']).describe('What decided the Laue group.'),
  reindex: z.string().describe("The output's indices in terms of the input's, as `k,l,h`."),
  metricLattice: latticeSymbol.describe('The most symmetric lattice that the cell allows.'),
  operators: z
    .array(z.object({ name: z.string(), pairs: z.number(), cc: z.number(), inGroup: z.boolean() }))
    .describe("Axes are in the output's basis."),
  laueGroups: z.array(z.object({ name: z.string(), probability: z.number(), chosen: z.boolean() })),
  axes: z.array(AxisEvidence),
  possible: z.array(z.string()).describe('The groups that the data allow.'),
  smallMolecule: z
    .object({
      meanDeviation: z
        .number()
        .describe('⟨|E² − 1|⟩ of general reflections: 0.736 without an inversion and 0.968 with one.'),
      zones: z.array(ZoneEvidence),
    })
    .nullable()
    .describe(
      'The evidence on glide planes and an inversion. Null where the cell could hold a protein, or the group was imposed.',
    ),
  pseudoTranslations: z.array(PseudoTranslation),
  undecided: z.array(z.string()).describe('What the data cannot decide, in words.'),
  indexings: z
    .array(z.object({ reindex: z.string(), cc: z.number(), pairs: z.number() }))
    .describe('With a reference: each way to index the data, and its correlation.'),
});
export type SymmetryResult = z.infer<typeof SymmetryResult>;

export const ShellStatistics = z
  .object({
    dMax: z.number(),
    dMin: z.number(),
    observations: z.number(),
    unique: z.number(),
    repeated: z
      .number()
      .describe('The unique reflections with more than one observation, on which the R factors and CC½ rest.'),
    multiplicity: z.number(),
    completeness: z.number(),
    meanIntensity: z.number(),
    iOverSigma: z.number().describe('The mean over merged reflections.'),
    rMerge: z.number(),
    rMeas: z.number(),
    rPim: z.number(),
    ccHalf: z.number(),
    ccStar: z.number(),
    chiSquared: z.number().describe('The scatter of equivalents over what their errors predict.'),
    anomalousCompleteness: z.number().describe('The share of the possible acentric reflections that have both mates.'),
    anomalousMultiplicity: z.number(),
    anomalousRMeas: z.number(),
    ccAnom: z.number(),
    bijvoetExcess: z.number().describe('⟨(ΔI/σ)²⟩ − 1 of the Bijvoet differences: 0 for noise.'),
  })
  .describe(
    'Friedel mates count as one reflection, except where a name says anomalous. NaN, or null in JSON, is undefined.',
  );
export type ShellStatistics = z.infer<typeof ShellStatistics>;

export const Trial = z.object({
  term: z.string(),
  gain: z.number().describe("The share of the held-out reflections' χ² that the term removed."),
  kept: z.boolean(),
});
export type Trial = z.infer<typeof Trial>;

export const DeviationBin = z.object({
  intensity: z.number().describe('A typical expected intensity.'),
  count: z.number(),
  variance: z.number(),
});
export type DeviationBin = z.infer<typeof DeviationBin>;

export const Rejected = z.object({
  discordant: z.number(),
  beyondWilson: z.number(),
  onBadFrames: z.number(),
  faded: z.number().describe('Measured after radiation damage had taken the signal at their resolution.'),
});
export type Rejected = z.infer<typeof Rejected>;

export const Twinning = z.object({
  pairs: z.number(),
  meanL: z.number().describe('⟨|L|⟩: 0.5 untwinned and 0.375 for a perfect twin.'),
  meanLSquared: z.number().describe('⟨L²⟩: 0.333 and 0.2.'),
  secondMoment: z.number().describe('⟨I²⟩/⟨I⟩² of acentric reflections: 2 and 1.5.'),
  fraction: z.number().describe('The fraction of a two-domain twin that would give `meanL`.'),
  suspected: z.boolean(),
  cumulative: z.array(z.number()).describe('The share of the pairs with |L| below 0, 0.05, …, 1.'),
});
export type Twinning = z.infer<typeof Twinning>;

export const FrameStatistics = z.object({
  observations: z.number(),
  rejected: z.number(),
  iOverSigma: z.number(),
  rMerge: z.number(),
  cc: z
    .number()
    .describe('Of normalised intensities with the means of their other equivalents. NaN with too few of those.'),
  slope: z.number().describe("The slope of that comparison: 1 where the frame's scale is right."),
  slopeError: z.number().describe('Its standard error, from the scatter about that line.'),
});
export type FrameStatistics = z.infer<typeof FrameStatistics>;

export const FrameResult = z.object({
  ...FrameStatistics.omit({ slope: true, slopeError: true }).shape,
  batch: z.number(),
  sweep: z.number().describe('From 1.'),
  angle: z.number().describe('At the middle of the frame.'),
  scale: z
    .number()
    .describe('An observed intensity is scale·exp(−b/2d²) times the merged one, apart from the surfaces.'),
  b: z.number(),
  used: z.boolean(),
  excluded: z.boolean().describe('Whether it was left out before scaling, and not for what it showed there.'),
});
export type FrameResult = z.infer<typeof FrameResult>;

const ErrorModelResult = z.object({
  a: z.number(),
  b: z.number(),
  c: z.number(),
  isa: z.number(),
  matesApart: z.boolean(),
  bins: z.array(DeviationBin),
});

export const WavelengthResult = z.object({
  wavelength: z.number(),
  sweeps: z.array(z.number()).describe('From 1.'),
  suffix: z.string().describe("What its columns' labels end with in the merged file. The first has none."),
  overall: ShellStatistics,
  shells: z.array(ShellStatistics),
  errorModel: ErrorModelResult,
  anomalous: AnomalousSignal.nullable(),
});
export type WavelengthResult = z.infer<typeof WavelengthResult>;

export const CrystalResult = z.object({
  name: z.string(),
  sweeps: z.array(z.number()).describe('From 1. None for a file whose cell is of another form altogether.'),
  cell: unitCell.describe("In the output's setting, if it has sweeps."),
  reindex: z.string().describe("What took its indices to the first crystal's."),
  cluster: z.number().describe('By cell and by correlation, from 1 for the largest.'),
  cc: z.number().describe('With the rest of the largest cluster, as it would be without noise.'),
  deltaCcHalf: z
    .number()
    .describe('CC½ with it less that without it, on its own reflections, when it was last judged.'),
  leftOut: z.enum(['cell', 'correlation', 'deltaCcHalf', 'option']).nullable().describe('Why it is not merged.'),
});
export type CrystalResult = z.infer<typeof CrystalResult>;

export const MergingResult = z.object({
  cell: unitCell,
  cellErrors: unitCell
    .nullable()
    .describe('The standard uncertainties of `cell`, where it was refined or averaged here.'),
  lattice: latticeSymbol,
  spaceGroup: z.string(),
  overall: ShellStatistics,
  shells: z.array(ShellStatistics),
  scaled: z.boolean().describe('False where scaling was off, or the data were too few.'),
  resolution: z.object({
    by: z.enum(['option', 'ccHalf', 'iOverSigma', 'edge', 'none']),
    dMin: z.number(),
    edge: z.number(),
  }),
  symmetry: SymmetryResult,
  corrections: z.array(Trial).describe('Each term that was tried on held-out reflections.'),
  errorModel: ErrorModelResult,
  rows: z
    .object({
      given: z.number(),
      unmeasured: z.number(),
      beyondLimits: z.number(),
      excluded: z
        .number()
        .describe('On frames or in bands that were excluded, by an option, for ice or with their crystal.'),
      absent: z.number(),
      ...Rejected.shape,
    })
    .describe('Observations given, and those left out.'),
  wilsonB: z.number(),
  twinning: Twinning.nullable(),
  iceRings: z
    .array(z.number())
    .describe('The spacings in Å of the ice rings that the spots, the errors or the intensities show.'),
  diagnostics: z.array(Diagnostic).describe('What is wrong with the data or notable in them. Empty for ordinary data.'),
  measures: Measures,
  crystals: z
    .array(CrystalResult)
    .describe('Each file, or each sweep of one file, or each lattice. Empty if there is only one.'),
  wavelengths: z
    .array(WavelengthResult)
    .describe(
      'Each data set, if there are several. `overall`, `shells` and `errorModel` are then of all taken together.',
    ),
  frames: z.array(FrameResult),
});
export type MergingResult = z.infer<typeof MergingResult>;
