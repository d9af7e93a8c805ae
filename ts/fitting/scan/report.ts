// The surfaces, profiles and corner plot of a grid.
import { range, thinnedRange } from '../../numeric/linalg.js';
import type { Block, Corner, Section } from '../../report/report.js';
import { densityAlong, planeOf } from './intervals.js';
import type { GridTotals } from './totals.js';

const MOST_SURFACES = 6;
const HIGHEST_RISE = 25;

export function gridSections(
  names: readonly string[],
  grid: readonly Float64Array[],
  { projections, best }: GridTotals,
  misfit: string,
): Section[] {
  const pairs = projections.slice(names.length);
  const surfaces = pairs.slice(0, MOST_SURFACES).flatMap((pair): Block[] => {
    const picture = (title: string, cells: Float64Array, top: number, caption: string): Block => {
      const { width, height, values, limits } = planeOf(pair, cells, grid);
      const [x, y] = pair.axes.map((d, k) => ({ label: names[d], min: limits[k][0], max: limits[k][1] }));
      const flipped = range(width * height).map(
        (i) => values[(height - 1 - Math.floor(i / width)) * width + (i % width)],
      );
      return {
        kind: 'picture',
        title,
        width,
        height,
        values: flipped,
        range: [0, top],
        colours: 'heat',
        axes: { x, y },
        caption,
      };
    };
    const [peak, others] = [pair.mass.reduce((a, b) => Math.max(a, b)), names.length > 2];
    return [
      picture(
        `${misfit} above its minimum`,
        pair.least.map((chi2) => Math.min(chi2 - best.chi2, 4 * HIGHEST_RISE)),
        4 * HIGHEST_RISE,
        others ? 'The least over the other parameters.' : '',
      ),
      picture(
        'Likelihood times prior',
        pair.mass.map((mass) => mass / peak),
        1,
        `As a share of its peak${others ? ', summed over the other parameters' : ''}.`,
      ),
    ];
  });
  const profiles = names.map((label, d): Block => {
    const near = range(grid[d].length).filter((i) =>
      [-1, 0, 1].some((step) => projections[d].least[i + step] - best.chi2 < HIGHEST_RISE),
    );
    const series = [{ x: near.map((i) => grid[d][i]), y: near.map((i) => projections[d].least[i] - best.chi2) }];
    return {
      kind: 'plot',
      title: `Profile of ${label}`,
      x: { label },
      y: { label: `Rise of ${misfit}`, min: 0, max: HIGHEST_RISE },
      series,
      guides: [
        { y: 1, label: '1σ' },
        { y: 4, label: '2σ' },
      ],
    };
  });
  const shown = range(names.length).filter((d) => d === 0 || pairs.some(({ axes }) => axes[1] === d));
  const planes = pairs.map((pair) => planeOf(pair, pair.mass, grid));
  const corner: Corner = {
    kind: 'corner',
    title: 'Marginal posteriors',
    caption: 'The regions hold 68% and 95%.',
    parameters: shown.map((d) => {
      const [min, max] = planes[d === 0 ? 0 : (d * (d - 1)) / 2]?.limits[+(d > 0)] ?? [
        grid[d][0],
        grid[d][grid[d].length - 1],
      ];
      const [density, points] = [densityAlong(grid[d], projections[d]), thinnedRange(grid[d].length, 1000)];
      return { name: names[d], min, max, x: points.map((i) => grid[d][i]), density: points.map((i) => density[i]) };
    }),
    pairs: shown.map((second) => range(second).map((first) => planes[(second * (second - 1)) / 2 + first])),
  };
  return [
    { title: 'Posterior', blocks: [corner, ...profiles] },
    ...(surfaces.length > 0 ? [{ title: 'Surfaces', blocks: surfaces }] : []),
  ];
}
