// What result.json holds for the fitting commands.
// Analyses import only the types, so no run loads the schemas.
import * as z from 'zod';

export const Estimate = z.object({
  value: z.number(),
  error: z
    .number()
    .nullable()
    .describe(
      '0 for a fixed parameter; null where there is none. On a limit, the distance inward at which −2 ln L has risen by 1.',
    ),
  minos: z
    .tuple([z.number().nullable(), z.number().nullable()])
    .optional()
    .describe(
      'From the value, down and up. A side that stops at a limit gives the distance to it; one that failed, null.',
    ),
  fixed: z.literal(true).optional(),
  atLimit: z.literal(true).optional(),
  blinded: z.literal(true).optional().describe('Set if the value holds a secret offset.'),
});
export type Estimate = z.infer<typeof Estimate>;

export const Estimates = z.object({
  valid: z.boolean(),
  edm: z.number().describe('The estimated distance to the minimum.'),
  parameters: z.record(z.string(), Estimate),
  free: z.array(z.string()).describe("The order of the matrices' rows."),
  covariance: z.array(z.array(z.number())).nullable(),
  correlation: z.array(z.array(z.number())).nullable(),
  profiles: z
    .record(z.string(), z.object({ values: z.array(z.number()), rises: z.array(z.number()) }))
    .optional()
    .describe('`rises` are of the negative log-likelihood, or of half the χ².'),
  contours: z
    .array(
      z.object({
        parameters: z.tuple([z.string(), z.string()]),
        probability: z.number(),
        x: z.array(z.number()),
        y: z.array(z.number()),
      }),
    )
    .optional(),
});
export type Estimates = z.infer<typeof Estimates>;

export const RowAccount = z
  .object({
    read: z.number(),
    used: z.number(),
    empty: z.number().describe('Left out for an empty cell in a column that is used.'),
    cut: z.number().describe('Left out by a cut.'),
    outside: z.number().describe('Left out as they lie outside a range.'),
  })
  .describe('The last four add up to `read`.');
export type RowAccount = z.infer<typeof RowAccount>;

export const Derived = z
  .record(z.string(), z.object({ value: z.number().nullable(), error: z.number().nullable() }))
  .describe('Functions of the parameters, with their errors to first order.');
export type Derived = z.infer<typeof Derived>;

export const GoodnessOfFit = z.object({
  statistic: z
    .enum(['pearson', 'deviance'])
    .describe(
      "Pearson's χ² in bins joined to expect 5 events, or for a workspace −2 ln of the ratio to the saturated likelihood.",
    ),
  value: z.number(),
  degreesOfFreedom: z.number(),
  pValue: z.number(),
  toys: z.number().optional().describe('Set if the p-value is from toys, and not from the χ² distribution.'),
});
export type GoodnessOfFit = z.infer<typeof GoodnessOfFit>;

export const Limit = z.object({
  upper: z.number().nullable().describe('By CLs. Null if no value within the limits of the parameter is excluded.'),
  upperError: z.number().optional().describe('From the number of toys.'),
  expected: z.array(z.number().nullable()).describe('Without a signal, from −2σ to +2σ.'),
  confidence: z.number(),
  method: z.enum(['asymptotic', 'toys', 'exact']),
  toys: z.number().optional(),
  scan: z.array(z.object({ value: z.number(), cls: z.number(), expected: z.array(z.number()) })),
});
export type Limit = z.infer<typeof Limit>;

export const Interval = z.object({
  lower: z.number(),
  upper: z.number().nullable(),
  confidence: z.number(),
  method: z.enum(['asymptotic', 'toys']),
  toys: z.number().optional(),
});
export type Interval = z.infer<typeof Interval>;

const Shifts = z.array(z.number().nullable());

export const Impacts = z.object({
  parameter: z.string(),
  asimov: z
    .number()
    .optional()
    .describe('Where its estimate is on a limit: its value in the Asimov data that were ranked.'),
  ranking: z
    .array(z.object({ name: z.string(), postFit: Shifts, preFit: Shifts.optional() }))
    .describe(
      'Its shifts with another parameter held down and up: by its fitted error, and by that of its constraint.',
    ),
});
export type Impacts = z.infer<typeof Impacts>;

export const Inference = z.object({
  limits: z.record(z.string(), Limit).optional(),
  feldmanCousins: z.record(z.string(), Interval).optional(),
  significance: z.number().optional().describe('In standard deviations, one-sided. 0 for a deficit.'),
  discovery: z
    .object({
      parameter: z.string(),
      q0: z.number(),
      pValue: z.number(),
      expected: z
        .number()
        .nullable()
        .describe('The median significance, asymptotically, with the parameter at `expectedAt`.'),
      expectedAt: z.number(),
      method: z.enum(['asymptotic', 'toys']),
      toys: z.number().optional(),
    })
    .optional(),
  pulls: z
    .record(z.string(), z.object({ pull: z.number(), error: z.number().nullable() }))
    .optional()
    .describe(
      "Each constrained parameter's distance from its measurement, and its fitted error, in errors of that measurement.",
    ),
  impacts: Impacts.optional(),
});
export type Inference = z.infer<typeof Inference>;

export const FitResult = z.object({
  ...Estimates.shape,
  ...Inference.shape,
  derived: Derived.optional(),
  fitFractions: Derived.optional(),
  goodnessOfFit: GoodnessOfFit.optional().describe('Absent where there are too few bins.'),
  nll: z.number().describe('At the minimum, with any constraints. In a χ² fit, half the χ².'),
  nllAtStart: z.number(),
  chi2: z.number().optional(),
  events: z.number().describe('How many were fitted.'),
  sumOfWeights: z.number(),
  rows: RowAccount.describe('Of a workspace, its bins.'),
  goodness: z
    .record(z.string(), z.object({ chi2: z.number(), bins: z.number() }))
    .describe("Pearson's χ² of each plotted observable or channel, over the bins that expect any events."),
});
export type FitResult = z.infer<typeof FitResult>;

export const CurveResult = z.object({
  ...Estimates.shape,
  chi2: z.number().describe('Without errors, the residual sum of squares; with a robust loss, the sum of that.'),
  points: z.number().describe('How many rows were used.'),
  rows: RowAccount,
  degreesOfFreedom: z.number(),
  pValue: z.number().optional().describe('Of χ², where the errors are known and the loss is the squares.'),
  derived: Derived.optional(),
  residualSd: z
    .number()
    .optional()
    .describe(
      "Where the data have no errors: the residuals' standard deviation, by which the parameters' errors are scaled.",
    ),
});
export type CurveResult = z.infer<typeof CurveResult>;

export const Summary = z.object({
  mean: z.number(),
  sd: z.number(),
  median: z.number(),
  interval68: z.tuple([z.number(), z.number()]).describe('The 16th and 84th percentiles.'),
  interval95: z.tuple([z.number(), z.number()]),
});
export type Summary = z.infer<typeof Summary>;

export const GridInterval = z.object({
  ...Summary.shape,
  profile: z
    .tuple([z.number().nullable(), z.number().nullable()])
    .describe('Where the profile of χ² has risen by 1; null beyond the grid.'),
  cutOff: z
    .array(z.enum(['lower', 'upper']))
    .optional()
    .describe('The ends of the grid that cut off the marginal, other than declared limits.'),
  unresolved: z.literal(true).optional().describe("Set if the posterior is too narrow for the grid's steps."),
});
export type GridInterval = z.infer<typeof GridInterval>;

export const ScanResult = z.object({
  best: z
    .record(z.string(), z.number())
    .describe('The grid point of least χ², with any nuisance parameters at their most probable there.'),
  bestIndex: z.array(z.number()),
  chi2: z.number().describe('There. For a density, or errors that are fitted, it is −2 ln L.'),
  intervals: z.record(z.string(), GridInterval),
  logEvidence: z
    .number()
    .nullable()
    .describe(
      "ln ∫ likelihood × prior, the likelihood being the normalised density of the data. Null where there is none: for weighted events, and for Cauchy's loss at a scale of 1 or less.",
    ),
  grid: z
    .array(z.object({ name: z.string(), first: z.number(), last: z.number(), points: z.number() }))
    .describe('The axes of surface.npy, in its order.'),
  contours: z
    .array(
      z.object({
        parameters: z.array(z.string()),
        probability: z.number(),
        curves: z.array(z.object({ x: z.array(z.number()), y: z.array(z.number()) })),
      }),
    )
    .describe('Closed curves around the smallest region of each pair that holds the probability.'),
});
export type ScanResult = z.infer<typeof ScanResult>;

export const Mixing = z.object({
  autocorrelationTime: z.number().describe('In steps.'),
  effectiveSamples: z.number(),
  rHat: z.number(),
});
export type Mixing = z.infer<typeof Mixing>;

export const SampledParameter = z.object({
  ...Summary.shape,
  ...Mixing.shape,
  value: z.number().describe('The mean and the standard deviation again, under the names that a fit gives them.'),
  error: z.number(),
  meanError: z.number().describe('The Monte Carlo error of the mean.'),
});
export type SampledParameter = z.infer<typeof SampledParameter>;

export const SampleResult = z.object({
  converged: z.boolean(),
  parameters: z.record(z.string(), SampledParameter),
  covariance: z.array(z.array(z.number())),
  mode: z.record(z.string(), z.number()).describe('The most probable values, in the mode that holds most.'),
  modes: z
    .array(z.object({ values: z.record(z.string(), z.number()), share: z.number() }))
    .describe(
      'The peak of each separate mode that the chains visited, and its share of the draws. The greatest share comes first.',
    ),
  derived: z.record(z.string(), Summary).optional(),
  logEvidence: z.number().nullable().optional().describe('From nested sampling: as that of `scan`.'),
  logEvidenceError: z.number().optional(),
  information: z.number().optional().describe('From nested sampling: of the posterior relative to the prior, in nats.'),
  sampler: z.enum(['ensemble', 'nuts', 'nested']),
  walkers: z.number().describe('In nested sampling, the live points.'),
  steps: z.number().describe('After the warm-up. In nested sampling, the points that were replaced.'),
  acceptance: z.number(),
  divergent: z.number().describe('Trajectories of NUTS that lost their energy.'),
});
export type SampleResult = z.infer<typeof SampleResult>;

export const PullSummary = z.object({
  truth: z.number(),
  mean: z.number().describe('Of the fitted values and their errors.'),
  spread: z.number(),
  meanError: z.number(),
  pullMean: z.number().describe('Of (value − truth) / error, with their standard errors.'),
  pullMeanError: z.number(),
  pullWidth: z.number(),
  pullWidthError: z.number(),
});
export type PullSummary = z.infer<typeof PullSummary>;

export const ToysResult = z.object({
  toys: z.number(),
  valid: z.number().describe('How many fits were valid. Only they are summarised.'),
  parameters: z.record(z.string(), PullSummary),
});
export type ToysResult = z.infer<typeof ToysResult>;

export const SimulatedEvents = z.object({
  events: z.number(),
  file: z.string(),
  pdf: z.string(),
  ranges: z.record(z.string(), z.array(z.number().nullable())),
  parameters: z.record(z.string(), z.object({ value: z.number() })).describe('The truth, as `--start` reads it.'),
});
export type SimulatedEvents = z.infer<typeof SimulatedEvents>;
