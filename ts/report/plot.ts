// Line, point and histogram plots as SVG.
import { curveLinear, curveStep, line } from 'd3-shape';
import { placeAxis, type PlacedAxis } from './axis.js';
import { colourOf, coordinate, element, figure, swatch, type Child, type Markup } from './markup.js';
import type { Guide, Plot, Series } from './report.js';

const [WIDTH, HEIGHT] = [520, 300];
const [LEFT, RIGHT, TOP, BOTTOM] = [64, WIDTH - 18, 8, HEIGHT - 42];

type Point = [number, number];
const isFinitePoint = (point: Point): boolean => Number.isFinite(point[0] + point[1]);

/** A long line looks the same from the lowest and highest point in each half unit of x. */
function thin(points: Point[]): Point[] {
  if (points.length < 4 * WIDTH) return points;
  const kept: Point[] = [];
  for (let start = 0, end = 1; start < points.length; start = end++) {
    const column = Math.round(2 * points[start][0]);
    let [low, high] = [start, start];
    for (; isFinitePoint(points[start]) && end < points.length; end++) {
      if (!isFinitePoint(points[end]) || Math.round(2 * points[end][0]) !== column) break;
      if (points[end][1] < points[low][1]) low = end;
      if (points[end][1] > points[high][1]) high = end;
    }
    for (const i of new Set([Math.min(low, high), Math.max(low, high)])) kept.push(points[i]);
  }
  return kept;
}

function drawBand(series: Series, upper: ArrayLike<number>, colour: string, x: PlacedAxis, y: PlacedAxis): Child {
  const side = (values: ArrayLike<number>): Point[] =>
    Array.from(series.x, (value, i): Point => [x.place(value), y.place(values[i])]).filter(isFinitePoint);
  const outline = line().digits(1)([...side(series.y), ...side(upper).reverse()]);
  return element('path', { d: outline ?? '', style: `fill:${colour}` });
}

function drawSeries(series: Series, colour: string, x: PlacedAxis, y: PlacedAxis): Child {
  if (series.upper) return drawBand(series, series.upper, colour, x, y);
  const points = Array.from(series.x, (value, i): Point => [x.place(value), y.place(series.y[i])]);
  const bars = Array.from(series.error ?? [], (error, i) => {
    const [low, high] = [y.place(series.y[i] - error), y.place(series.y[i] + error)];
    if (!isFinitePoint(points[i]) || Number.isNaN(high)) return '';
    return `M${coordinate(points[i][0])} ${coordinate(Number.isNaN(low) ? BOTTOM : low)}V${coordinate(high)}`;
  });
  const dots = (): string =>
    [...new Set(points.filter(isFinitePoint).map((p) => `M${p.map(coordinate).join(' ')}h0`))].join('');
  const curve = line<Point>()
    .defined(isFinitePoint)
    .curve(series.style === 'steps' ? curveStep : curveLinear)
    .digits(1);
  return [
    bars.length > 0 && element('path', { d: bars.join(''), stroke: colour }),
    series.style === 'points'
      ? element('path', { d: dots(), stroke: colour, 'stroke-width': points.length > 300 ? 2.5 : 5 })
      : element('path', {
          d: curve(thin(points)) ?? '',
          stroke: colour,
          'stroke-width': 1.7,
          'stroke-dasharray': series.style === 'dashed' ? '5 5' : undefined,
        }),
  ];
}

function drawGuide(guide: Guide, x: PlacedAxis, y: PlacedAxis): Child {
  const at = 'x' in guide ? x.place(guide.x) : y.place(guide.y);
  if (Number.isNaN(at)) return undefined;
  const [d, label] =
    'x' in guide
      ? [`M${coordinate(at)} ${TOP}V${BOTTOM}`, { x: at - 4, y: TOP + 14, 'text-anchor': 'end' }]
      : [`M${LEFT} ${coordinate(at)}H${RIGHT}`, { x: LEFT + 6, y: at - 4 }];
  return [element('path', { class: 'guide', d }), guide.label && element('text', label, guide.label)];
}

function drawLabels({ labels = [] }: Plot, x: PlacedAxis, y: PlacedAxis): Child {
  const drawn: Point[] = [];
  return labels.map((label) => {
    const [left, top] = [x.place(label.x), y.place(label.y)];
    if (!isFinitePoint([left, top]) || drawn.some(([a, b]) => Math.abs(a - left) < 11 && Math.abs(b - top) < 80))
      return undefined;
    drawn.push([left, top]);
    // In the upper third it hangs instead, to stay within the frame.
    const hangs = top < TOP + (BOTTOM - TOP) / 3;
    const place = { x: -top + (hangs ? -6 : 6), y: left + 4, 'text-anchor': hangs ? 'end' : undefined };
    return element('text', { ...place, transform: 'rotate(-90)', 'font-size': 11 }, label.text);
  });
}

/** Axes around a drawing, which is stretched to fill them. `viewBox` is the drawing's own. */
export function framed(title: string, axes: Pick<Plot, 'x' | 'y'>, viewBox: string, drawing: Child): Markup {
  const [x, y] = [placeAxis(axes.x, [], LEFT, RIGHT, false), placeAxis(axes.y, [], BOTTOM, TOP, true)];
  const window = { x: LEFT, y: TOP, width: RIGHT - LEFT, height: BOTTOM - TOP };
  return element(
    'svg',
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: 'img', 'aria-label': title },
    drawAxes(axes, x, y),
    element('svg', { ...window, viewBox, preserveAspectRatio: 'none' }, drawing),
  );
}

function drawAxes(plot: Pick<Plot, 'x' | 'y'>, x: PlacedAxis, y: PlacedAxis): Child {
  const grid = [
    ...x.ticks.map(({ at }) => `M${coordinate(at)} ${TOP}V${BOTTOM}`),
    ...y.ticks.map(({ at }) => `M${LEFT} ${coordinate(at)}H${RIGHT}`),
  ];
  const centred = { 'text-anchor': 'middle' };
  return [
    element('path', { class: 'grid', d: grid.join('') }),
    element('path', { class: 'frame', d: `M${LEFT} ${TOP}V${BOTTOM}H${RIGHT}` }),
    x.ticks.map(({ at, label }) => element('text', { x: at, y: BOTTOM + 16, ...centred }, label)),
    y.ticks.map(({ at, label }) => element('text', { x: LEFT - 6, y: at + 4, 'text-anchor': 'end' }, label)),
    element('text', { x: (LEFT + RIGHT) / 2, y: HEIGHT - 6, ...centred }, plot.x.label),
    element('text', { x: -(TOP + BOTTOM) / 2, y: 12, transform: 'rotate(-90)', ...centred }, plot.y.label),
  ];
}

function valuesAlong(plot: Plot, axis: 'x' | 'y'): number[] {
  const values = (plot.guides ?? []).map((guide) => (guide as Partial<Record<'x' | 'y', number>>)[axis] ?? NaN);
  for (const { x, y, error, upper } of plot.series) {
    for (let i = 0; i < x.length; i++) {
      if (!Number.isFinite(x[i]) || !Number.isFinite(y[i])) continue;
      values.push(axis === 'x' ? x[i] : y[i]);
      if (axis === 'y' && upper) values.push(upper[i]);
      if (axis === 'y' && error) values.push(y[i] - error[i], y[i] + error[i]);
    }
  }
  return values;
}

export function drawPlot(plot: Plot): Markup {
  const x = placeAxis(plot.x, valuesAlong(plot, 'x'), LEFT, RIGHT, false);
  const y = placeAxis(plot.y, valuesAlong(plot, 'y'), BOTTOM, TOP, true);
  // A nested svg clips what lies beyond the axes' limits, less a margin for the points on them.
  const window = { x: LEFT - 3, y: TOP - 3, width: RIGHT - LEFT + 6, height: BOTTOM - TOP + 6 };
  const uncoloured = plot.series.filter(({ colour }) => colour === undefined);
  const colours = plot.series.map((series) => series.colour ?? colourOf(uncoloured.indexOf(series)));
  const legend = plot.series.map(({ name }, i) => name && element('span', {}, swatch(colours[i]), name));
  return figure(
    'plot',
    plot.title,
    plot.caption,
    element(
      'svg',
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: 'img', 'aria-label': plot.title },
      drawAxes(plot, x, y),
      element(
        'svg',
        { ...window, viewBox: Object.values(window).join(' ') },
        plot.series.map((series, i) => series.upper && drawSeries(series, colours[i], x, y)),
        plot.guides?.map((guide) => drawGuide(guide, x, y)),
        plot.series.map((series, i) => !series.upper && drawSeries(series, colours[i], x, y)),
      ),
      drawLabels(plot, x, y),
    ),
    legend.some(Boolean) && element('div', { class: 'legend' }, legend),
  );
}
