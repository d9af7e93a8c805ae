// The options of the fitting commands.
import * as z from 'zod/mini';
import { between, oneOf, onSwitch, option, type OptionsOf, text, texts, wholeBetween } from '../job/option-schemas.js';

type Numbers = readonly (number | null)[];

/** As on the command line, `['mean=91:85:97']`, or by name, `{ mean: [91, 85, 97] }`. */
export type Assignments = readonly string[] | Readonly<Record<string, number | string | Numbers | readonly Numbers[]>>;

/** `assignmentsOf` checks what they say. */
const ASSIGNMENTS = z.union([texts, z.looseObject({})]) as z.ZodMiniType<Assignments>;

export const DATA_FLAGS = {
  cut: option('formula', texts, `keep the rows where it holds, as in "pt > 20 && type == 'GG'" (may be repeated)`),
  columns: option('a,b,…', text, "names for the columns, in place of the file's"),
  separator: option(
    'name',
    oneOf(['comma', 'semicolon', 'tab', 'bar', 'space']),
    'between the cells of a text table (default: detected)',
  ),
  decimal: option('mark', oneOf(['point', 'comma']), 'the decimal mark (default: detected)'),
  table: option('name', text, 'the one to read of a file that has several: an extension, group, RNTuple or histogram'),
  tree: option('name', text, 'the same, as ROOT calls it'),
};
export type DataOptions = OptionsOf<typeof DATA_FLAGS>;

export const MODEL_FLAGS = {
  model: option('file', text, "a file of the model's options, one to a line, without their dashes"),
  param: option('P=START[:LO:HI]', ASSIGNMENTS, 'a free parameter; either limit may be left empty (may be repeated)'),
  fix: option('P[=VALUE]', ASSIGNMENTS, 'hold a parameter (may be repeated)'),
  constrain: option(
    'P=MEAN:SIGMA',
    ASSIGNMENTS,
    'a Gaussian constraint on a parameter, or on a formula of several (may be repeated)',
  ),
  define: option('NAME=formula', ASSIGNMENTS, 'name a formula or a shape (may be repeated)'),
  start: option('result.json', text, "start from an earlier result's values"),
  accuracy: option('fraction', between(1e-15, 1e-2), 'of numerical integrals (default: 1e-9)'),
};
export type ModelOptions = OptionsOf<typeof MODEL_FLAGS>;

export const PDF_FLAGS = {
  pdf: option('shape', text, 'the density, as in "add(f, gaussian(M, mean, sigma), exponential(M, c))"'),
  range: option('X=LO:HI', ASSIGNMENTS, "an observable's range, ends included (may be repeated, also for sidebands)"),
  bins: option(
    '[X=]N',
    z.union([ASSIGNMENTS, z.number()]),
    'a binned fit, with N equal bins or the edges E0:E1:… (may be repeated)',
  ),
  statistic: option('name', oneOf(['likelihood', 'chi2']), 'what a binned fit minimises (default: likelihood)'),
  weight: option('formula', text, "each event's weight; errors are corrected for it"),
  counts: option('column', text, 'the rows are bin centres, and this column has their counts'),
  edges: option(
    'X=LOW,HIGH',
    ASSIGNMENTS,
    "with --counts, the columns of the bins' edges; or lower, upper or centres for what X holds",
  ),
  variances: option('column', text, "with --counts, the sums of the squared weights, if the bins' events have weights"),
  memory: option(
    'GiB',
    between(0, 1e6),
    'the most that events may hold on each device; the rest is copied for each evaluation',
  ),
};
export type PdfOptions = OptionsOf<typeof PDF_FLAGS>;

export const ERROR_FLAGS = {
  minos: onSwitch('asymmetric errors from the profile likelihood'),
  profile: option('P', texts, 'scan the profile likelihood of a parameter (may be repeated)'),
  contour: option('P,Q', texts, 'the 68% and 95% contours of two parameters (may be repeated)'),
};
export type ErrorOptions = OptionsOf<typeof ERROR_FLAGS>;

export const DERIVED_FLAGS = {
  derive: option('NAME=formula', ASSIGNMENTS, 'a function of the parameters, with its error (may be repeated)'),
};
export type DerivedOptions = OptionsOf<typeof DERIVED_FLAGS>;

export const BLIND_FLAGS = {
  blind: option('P=SCALE', ASSIGNMENTS, 'report a parameter plus a secret offset within ±SCALE (may be repeated)'),
  secret: option('file', text, 'a file with the phrase that the offsets follow from'),
};
export type BlindOptions = OptionsOf<typeof BLIND_FLAGS>;

export const LIMIT_FLAGS = {
  limit: option(
    'P',
    texts,
    'the CLs upper limit of a signal strength or yield, with its expected band (may be repeated)',
  ),
  significance: option('P', text, 'the significance with which it is above 0'),
  feldmanCousins: option('P', texts, "Feldman and Cousins's interval, from toys (may be repeated)"),
  confidence: option('level', between(0.5, 0.9999999), 'of limits and intervals (default: 0.95)'),
  method: option('name', oneOf(['asymptotic', 'toys']), 'default: asymptotic for limits and significances'),
  toys: option('n', wholeBetween(100, 1e8), 'use so many toys for each hypothesis (default: 2000)'),
  points: option('n', wholeBetween(4, 1000), 'values of the parameter in the scan of a limit (default: 20)'),
  impacts: option('P', text, 'rank all other parameters by how far they move this one'),
};
export type LimitOptions = OptionsOf<typeof LIMIT_FLAGS>;

export const WORKSPACE_FLAGS = {
  patch: option('file', texts, 'a JSON patch or a patch set, applied first (may be repeated)'),
  patchName: option('name', texts, 'the patch to take from a set (may be repeated)'),
  measurement: option('name', text, 'default: the first'),
};
export type WorkspaceOptions = OptionsOf<typeof WORKSPACE_FLAGS>;

export const CURVE_FLAGS = {
  formula: option('y ~ formula', text, 'the model, as in "flux ~ a*time + b"'),
  sigma: option('column', text, 'the errors of y: a column, a formula of columns or a number'),
  sigmaX: option(
    '[X=]column',
    z.union([ASSIGNMENTS, text]),
    'the errors of a column on the right of ~ (may be repeated)',
  ),
  separate: option('P', texts, 'a parameter that each data set has its own of (may be repeated)'),
  by: option('column', text, 'the column that tells the data sets apart (default: file, the number of the file)'),
  covariance: option('file', text, "the data's covariance matrix, added to the squares of --sigma"),
  loss: option(
    'name',
    oneOf(['squares', 'huber', 'soft-l1', 'cauchy']),
    'a robust loss gives outliers less weight (default: squares)',
  ),
  lossScale: option(
    'errors',
    between(1e-300, 1e300),
    'the residual at which a robust loss sets in (default: the one that keeps 95% efficiency)',
  ),
};
export type CurveModelOptions = OptionsOf<typeof CURVE_FLAGS>;

export const POSTERIOR_FLAGS = {
  prior: option(
    'P=density',
    ASSIGNMENTS,
    'normal(MEAN, SIGMA), logNormal(MU, SIGMA), logUniform() or a formula (default: flat; may be repeated)',
  ),
  marginalize: option(
    'P[=LO:HI:N]',
    ASSIGNMENTS,
    'integrate a parameter out: in closed form where it is linear, else on a grid (may be repeated)',
  ),
};
export type PosteriorOptions = OptionsOf<typeof POSTERIOR_FLAGS>;

export const SCAN_FLAGS = {
  grid: option('P=LO:HI:N', ASSIGNMENTS, 'an axis of the grid, ends included (may be repeated)'),
  surface: option(
    'when',
    oneOf(['auto', 'all', 'none']),
    'write every point to surface.npy; auto does so up to 17 million',
  ),
};
export type ScanSettings = OptionsOf<typeof SCAN_FLAGS>;

export const SAMPLER_FLAGS = {
  sampler: option('name', oneOf(['ensemble', 'nuts', 'nested']), 'default: ensemble, or nested for several modes'),
  evidenceError: option('error', between(0.005, 2), 'of ln evidence, that nested sampling must reach (default: 0.1)'),
  steps: option('n', wholeBetween(10, 1e8), 'after the warm-up (default: 3000 for ensemble, 2000 for nuts)'),
  warmUp: option('n', wholeBetween(0, 1e8), 'steps that are discarded (default: 400)'),
  walkers: option('n', wholeBetween(2, 1e5), 'walkers or chains (default: 64 or more for ensemble, 4 for nuts)'),
  thin: option('n', wholeBetween(1, 1e6), 'keep every nth step'),
  resume: option('dir', text, "add --steps to an earlier run's chains"),
};
export type SamplerSettings = OptionsOf<typeof SAMPLER_FLAGS>;

export const GENERATION_FLAGS = {
  events: option('n', wholeBetween(1, 2e9), "how many (default: a Poisson number about the model's yields)"),
};
export type GenerationSettings = OptionsOf<typeof GENERATION_FLAGS>;
