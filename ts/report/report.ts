// What a report page can hold. Fields describe their page with these types, and page.ts draws it. All text is plain
// text: nothing given here is ever read as markup.

/** How a run ended, for the top of its report. */
export interface Verdict {
  text: string;
  failed: boolean;
}

export interface Report {
  title: string;
  subtitle?: string;
  /** `pageOf` takes it from the run. */
  verdict?: Verdict;
  /** In plain words, shown first. */
  warnings: readonly string[];
  sections: readonly Section[];
}

/** Blocks flow side by side where the window is wide enough. */
export interface Section {
  title: string;
  blocks: readonly Block[];
}

export type Block = Paragraph | Facts | Table | Plot | Picture | Corner | Ranking;

export interface Paragraph {
  kind: 'text';
  text: string;
}

/** Names and values, as in a paper's Table 1. */
export interface Facts {
  kind: 'facts';
  title?: string;
  rows: readonly (readonly [string, string])[];
}

export interface Table {
  kind: 'table';
  title?: string;
  columns: readonly string[];
  /** Cells come formatted. Columns of numbers are set flush right. */
  rows: readonly (readonly string[])[];
  /** The rows to emphasise. */
  marked?: readonly number[];
  caption?: string;
}

export interface Axis {
  label: string;
  /** On a `resolution` axis the values are 1/d² and the ticks read d in ångströms. Linear by default. */
  scale?: 'linear' | 'log' | 'resolution';
  /** Limits in place of the data's own. */
  min?: number;
  max?: number;
  /** Runs from `max` to `min`, as right ascension does. */
  reversed?: boolean;
}

/** Points that are not finite, or not positive on a log axis, leave a gap. */
export interface Series {
  /** For the legend. */
  name?: string;
  x: ArrayLike<number>;
  y: ArrayLike<number>;
  /** `steps` draws a histogram around the bin centres `x`. A line by default. */
  style?: 'line' | 'dashed' | 'points' | 'steps';
  /** The half-lengths of vertical error bars. */
  error?: ArrayLike<number>;
  /** Makes it a filled band, from `y` up to these. */
  upper?: ArrayLike<number>;
  /** In place of the next one of the page's own. */
  colour?: string;
}

/** A labelled line across the plot, at a value of x or of y. */
export type Guide = { label?: string } & ({ x: number } | { y: number });

export interface Plot {
  kind: 'plot';
  title: string;
  x: Axis;
  y: Axis;
  series: readonly Series[];
  guides?: readonly Guide[];
  /** Text that rises from points. One that would cover an earlier one is left out. */
  labels?: readonly { x: number; y: number; text: string }[];
  caption?: string;
}

/** Shares of a probability in equal cells between each parameter's limits. `values` has the first parameter fastest. */
export interface JointDensity {
  width: number;
  height: number;
  values: ArrayLike<number>;
}

/** The distribution of each parameter, and the regions that hold 68% and 95% of each pair. */
export interface Corner {
  kind: 'corner';
  title: string;
  parameters: readonly { name: string; min: number; max: number; x: ArrayLike<number>; density: ArrayLike<number> }[];
  /** `pairs[i][j]` for j < i has parameter j across and parameter i up. */
  pairs: readonly (readonly JointDensity[])[];
  caption?: string;
}

/** Nuisance parameters one below another, each with its pull and error, and with the shifts that it makes down and up. */
export interface Ranking {
  kind: 'ranking';
  title: string;
  /** The parameter that is shifted. */
  impactOn?: string;
  rows: readonly {
    name: string;
    pull?: number;
    error?: number | null;
    postFit?: readonly (number | null)[];
    preFit?: readonly (number | null)[];
  }[];
  caption?: string;
}

/** Marks that the reader can switch on and off. Pixel (i, j) of the picture is centred on (i + ½, j + ½). */
export interface Overlay {
  name: string;
  /** `path` joins the points in order and breaks at a NaN. */
  shape: 'circle' | 'square' | 'cross' | 'path';
  x: ArrayLike<number>;
  y: ArrayLike<number>;
  /** In pixels of the picture. */
  radius?: number;
}

/** The side of the squares of pixels that a picture shows as one. */
export const binOf = (width: number, height: number): number => Math.ceil(Math.max(width, height) / 1000);

/** A detector frame, a map or any other grid of values. Large ones are binned, keeping each bin's maximum. */
export interface Picture {
  kind: 'picture';
  title: string;
  width: number;
  height: number;
  /** It stands beside other blocks, as a plot does, and not across the page. */
  isSmall?: boolean;
  /** Row by row, the top row first. */
  values: ArrayLike<number>;
  /** Says that `values` are already the maxima of squares of this side, from `binOf`, with −∞ where all is masked. */
  bin?: number;
  /** The values at the two ends of the colours. By default they come from percentiles of the values. */
  range?: readonly [number, number];
  /** `grey` runs from white to black, as detector frames are shown, and `diverging` from blue to red. */
  colours?: 'grey' | 'heat' | 'diverging';
  /** With `clear`, masked pixels are simply white, and have no entry in the legend. */
  blank?: 'clear';
  /** Pixels that are not zero here, or whose value is NaN, get a colour of their own. */
  mask?: ArrayLike<number>;
  overlays?: readonly Overlay[];
  /** With these it is drawn like a plot, stretched between the limits. The top row is at y's `max`. */
  axes?: Record<'x' | 'y', Omit<Axis, 'scale'> & Record<'min' | 'max', number>>;
  caption?: string;
}
