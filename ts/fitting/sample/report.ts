// The corner plot and the traces of a run's chains.
import { quantile, range, thinnedRange } from '../../numeric/linalg.js';
import type { Block, Corner, JointDensity, Section, Table } from '../../report/report.js';

const MOST_IN_THE_CORNER = 8;
const CELLS = 48;
/** At each end of an axis, so that the outermost of several narrow modes are drawn whole. */
const MARGIN_CELLS = 3;
const TRACES = 4;
/** Modes are listed down to this share of the draws. */
const LEAST_SHARE_LISTED = 0.001;
const MOST_MODES_LISTED = 12;

/** Undefined unless there are several to list. */
export function modesTable(
  modes: readonly { values: Record<string, number>; share: number }[],
  names: readonly string[],
): Table | undefined {
  const listed = modes.filter(({ share }) => share >= LEAST_SHARE_LISTED).slice(0, MOST_MODES_LISTED);
  if (listed.length < 2) return undefined;
  const rows = listed.map(({ values, share }, k) => [
    `${k + 1} of ${modes.length}`,
    `${(100 * share).toFixed(1)}%`,
    ...names.map((name) => String(+values[name].toPrecision(6))),
  ]);
  return { kind: 'table', title: 'Separate modes', columns: ['Mode', 'Share', ...names], rows };
}

/** Each cell averaged with its neighbours along one axis, by weights 1, 2, 1. */
const smoothed = (values: Float64Array, stride: number): Float64Array =>
  values.map((value, i) => {
    const along = Math.floor(i / stride) % CELLS;
    return 2 * value + values[along > 0 ? i - stride : i] + values[along < CELLS - 1 ? i + stride : i];
  });

/** `columns` hold each parameter's draws as [step][walker]. */
export function chainSections(
  names: readonly string[],
  columns: readonly Float64Array[],
  walkers: number,
  thin: number,
): Section[] {
  const axes = columns.slice(0, MOST_IN_THE_CORNER).map((values, d) => {
    const [first, last] = [0.0005, 0.9995].map((share) => quantile(values, share));
    // Whole cells are added, so that the edge of a posterior that ends on a limit stays sharp.
    const margin = (MARGIN_CELLS * (last - first)) / (CELLS - 2 * MARGIN_CELLS);
    const min = first - margin;
    const max = last + margin;
    const [cells, density] = [new Int32Array(values.length).fill(-1), new Float64Array(CELLS)];
    for (let i = 0; i < values.length; i++) {
      if (!(values[i] >= min && values[i] < max)) continue;
      cells[i] = Math.min((CELLS * (values[i] - min)) / (max - min), CELLS - 1);
      density[cells[i]]++;
    }
    return {
      name: names[d],
      min,
      max,
      x: range(CELLS).map((cell) => min + ((cell + 0.5) * (max - min)) / CELLS),
      density,
      cells,
    };
  });
  const joint = (across: Int32Array, up: Int32Array): JointDensity => {
    const counts = new Float64Array(CELLS * CELLS);
    for (let i = 0; i < up.length; i++) if (across[i] >= 0 && up[i] >= 0) counts[up[i] * CELLS + across[i]]++;
    return { width: CELLS, height: CELLS, values: smoothed(smoothed(counts, 1), CELLS) };
  };
  const caption = `The regions hold 68% and 95%.${names.length > axes.length ? ` The first ${axes.length} parameters are shown.` : ''}`;
  const corner: Corner = {
    kind: 'corner',
    title: 'Marginal posteriors',
    caption,
    parameters: axes,
    pairs: axes.map((up, i) => axes.slice(0, i).map((across) => joint(across.cells, up.cells))),
  };
  const steps = thinnedRange(columns[0].length / walkers, 300);
  const traces = names.map((label, d): Block => ({
    kind: 'plot',
    title: `Trace of ${label}`,
    x: { label: 'Step after the warm-up' },
    y: { label },
    series: range(Math.min(TRACES, walkers)).map((walker) => ({
      x: steps.map((step) => (step + 1) * thin),
      y: steps.map((step) => columns[d][step * walkers + walker]),
    })),
  }));
  return [
    { title: 'Posterior', blocks: [corner] },
    { title: 'Chains', blocks: traces },
  ];
}
