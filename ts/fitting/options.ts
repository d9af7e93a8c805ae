// The options of the fitting commands, with their flags. It loads nothing heavy, as --help reads it.
import type { TableOptions } from '../io/table/table.js';
import type { Flags } from '../job/flags.js';

type Numbers = readonly (number | null)[];

/** As on the command line, `['mean=91:85:97']`, or by name, `{ mean: [91, 85, 97] }`. */
export type Assignments = readonly string[] | Readonly<Record<string, number | string | Numbers | readonly Numbers[]>>;

export interface DataOptions extends TableOptions {
  /** Formulas that a row must satisfy. */
  cut?: readonly string[];
}

export interface ModelOptions {
  /** A file that holds any of the model's options. Those given directly come after it, and win. */
  model?: string;
  /** `P=START[:LO:HI]`. */
  param?: Assignments;
  /** `P` or `P=VALUE`. */
  fix?: Assignments;
  /** `FORMULA=MEAN:SIGMA`. */
  constrain?: Assignments;
  /** `NAME=FORMULA`. */
  define?: Assignments;
  /** An earlier result.json, whose values become the starting ones. */
  start?: string;
  /** The relative error allowed in numerical integrals. */
  accuracy?: number;
}

export interface PdfOptions {
  pdf?: string;
  /** `X=LO:HI`. Several for one observable are all kept, as in `{ x: [[0, 2], [6, 10]] }`. */
  range?: Assignments;
  /** `N` or `X=N` for equal bins, or `X=E0:E1:…` with their edges. */
  bins?: Assignments | number;
  statistic?: 'likelihood' | 'chi2';
  /** A formula of columns. */
  weight?: string;
  /** The column of counts, in a table whose rows are bins. */
  counts?: string;
  /** `X=LOW,HIGH`: the columns that hold the edges of those bins. */
  edges?: Assignments;
  /** GiB. */
  memory?: number;
}

export interface ErrorOptions {
  minos?: boolean;
  /** Parameters. */
  profile?: readonly string[];
  /** `P,Q`. */
  contour?: readonly string[];
}

export interface CurveModelOptions {
  /** `y ~ FORMULA`. */
  formula?: string;
  /** A formula of columns, or a number. */
  sigma?: string;
  /** A file with the data's covariance matrix, which adds to the squares of `sigma`. */
  covariance?: string;
  loss?: 'squares' | 'huber' | 'soft-l1' | 'cauchy';
  lossScale?: number;
}

export interface PosteriorOptions {
  /** `P=normal(MEAN,SIGMA)`, `P=logUniform()`, or `P=` any formula for the density. */
  prior?: Assignments;
  /** `P`, or `P=LO:HI:N`. */
  marginalize?: Assignments;
}

export interface ScanSettings {
  /** `P=LO:HI:N`. */
  grid?: Assignments;
  surface?: 'auto' | 'all' | 'none';
}

export interface SamplerSettings {
  sampler?: 'ensemble' | 'nuts';
  steps?: number;
  warmUp?: number;
  walkers?: number;
  thin?: number;
  /** The folder of an earlier run, whose chains go on. */
  resume?: string;
}

export interface GenerationSettings {
  events?: number;
}

export const DATA_FLAGS: Flags<DataOptions> = {
  cut: {
    value: 'formula',
    list: true,
    help: `keep the rows where it holds, as in "pt > 20 && type == 'GG'" (may be repeated)`,
  },
  columns: { value: 'a,b,…', text: true, help: "names for the columns, in place of the file's" },
  separator: {
    value: 'name',
    text: ['comma', 'semicolon', 'tab', 'bar', 'space'],
    help: 'between the cells of a text table (default: detected)',
  },
  decimal: { value: 'mark', text: ['point', 'comma'], help: 'the decimal mark (default: detected)' },
  tree: { value: 'name', text: true, help: 'the tree of a ROOT file that has several' },
};

export const MODEL_FLAGS: Flags<ModelOptions> = {
  model: { value: 'file', text: true, help: "a file of the model's options, one to a line, without their dashes" },
  param: {
    value: 'P=START[:LO:HI]',
    list: true,
    help: 'a free parameter; either limit may be left empty (may be repeated)',
  },
  fix: { value: 'P[=VALUE]', list: true, help: 'hold a parameter (may be repeated)' },
  constrain: {
    value: 'P=MEAN:SIGMA',
    list: true,
    help: 'a Gaussian constraint on a parameter, or on a formula of several (may be repeated)',
  },
  define: { value: 'NAME=formula', list: true, help: 'name a formula or a shape (may be repeated)' },
  start: { value: 'result.json', text: true, help: "start from an earlier result's values" },
  accuracy: { value: 'fraction', range: [1e-15, 1e-2], help: 'of numerical integrals (default: 1e-9)' },
};

export const PDF_FLAGS: Flags<PdfOptions> = {
  pdf: { value: 'shape', text: true, help: 'the density, as in "add(f, gaussian(M, mean, sigma), exponential(M, c))"' },
  range: {
    value: 'X=LO:HI',
    list: true,
    help: "an observable's range, ends included (may be repeated, also for sidebands)",
  },
  bins: { value: '[X=]N', list: true, help: 'a binned fit, with N equal bins or the edges E0:E1:… (may be repeated)' },
  statistic: { value: 'name', text: ['likelihood', 'chi2'], help: 'what a binned fit minimises (default: likelihood)' },
  weight: { value: 'formula', text: true, help: "each event's weight; errors are corrected for it" },
  counts: { value: 'column', text: true, help: 'the rows are bin centres, and this column has their counts' },
  edges: {
    value: 'X=LOW,HIGH',
    list: true,
    help: "with --counts, the columns that hold the bins' edges (may be repeated)",
  },
  memory: {
    value: 'GiB',
    range: [0, 1e6],
    help: 'the most that events may hold on each device; the rest is copied for each evaluation',
  },
};

export const ERROR_FLAGS: Flags<ErrorOptions> = {
  minos: { value: '', switch: true, help: 'asymmetric errors from the profile likelihood' },
  profile: { value: 'P', list: true, help: 'scan the profile likelihood of a parameter (may be repeated)' },
  contour: { value: 'P,Q', list: true, help: 'the 68% and 95% contours of two parameters (may be repeated)' },
};

export const CURVE_FLAGS: Flags<CurveModelOptions> = {
  formula: { value: 'y ~ formula', text: true, help: 'the model, as in "flux ~ a*time + b"' },
  sigma: { value: 'column', text: true, help: 'the errors of y: a column, a formula of columns or a number' },
  covariance: { value: 'file', text: true, help: "the data's covariance matrix, added to the squares of --sigma" },
  loss: {
    value: 'name',
    text: ['squares', 'huber', 'soft-l1', 'cauchy'],
    help: 'a robust loss gives outliers less weight (default: squares)',
  },
  lossScale: {
    value: 'errors',
    range: [1e-300, 1e300],
    help: 'the residual at which a robust loss sets in (default: the one that keeps 95% efficiency)',
  },
};

export const POSTERIOR_FLAGS: Flags<PosteriorOptions> = {
  prior: {
    value: 'P=density',
    list: true,
    help: 'normal(MEAN, SIGMA), logNormal(MU, SIGMA), logUniform() or a formula (default: flat; may be repeated)',
  },
  marginalize: {
    value: 'P[=LO:HI:N]',
    list: true,
    help: 'integrate a parameter out: in closed form where it is linear, else on a grid (may be repeated)',
  },
};

export const SCAN_FLAGS: Flags<ScanSettings> = {
  grid: { value: 'P=LO:HI:N', list: true, help: 'an axis of the grid, ends included (may be repeated)' },
  surface: {
    value: 'when',
    text: ['auto', 'all', 'none'],
    help: 'write every point to surface.npy; auto does so up to 17 million',
  },
};

export const SAMPLER_FLAGS: Flags<SamplerSettings> = {
  sampler: { value: 'name', text: ['ensemble', 'nuts'], help: 'default: ensemble' },
  steps: {
    value: 'n',
    range: [10, 1e8],
    whole: true,
    help: 'after the warm-up (default: 3000 for ensemble, 2000 for nuts)',
  },
  warmUp: { value: 'n', range: [0, 1e8], whole: true, help: 'steps that are discarded (default: 400)' },
  walkers: {
    value: 'n',
    range: [2, 1e5],
    whole: true,
    help: 'walkers or chains (default: 64 or more for ensemble, 4 for nuts)',
  },
  thin: { value: 'n', range: [1, 1e6], whole: true, help: 'keep every nth step' },
  resume: { value: 'dir', text: true, help: "add --steps to an earlier run's chains" },
};

export const GENERATION_FLAGS: Flags<GenerationSettings> = {
  events: {
    value: 'n',
    range: [1, 2e9],
    whole: true,
    help: "how many (default: a Poisson number about the model's yields)",
  },
};
