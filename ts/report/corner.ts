// A corner plot as SVG.
import { line } from 'd3-shape';
import { placeAxis } from './axis.js';
import { type Child, colourOf, coordinate, element, figure, type Markup } from './markup.js';
import { regionHolding } from './regions.js';
import type { Corner } from './report.js';

const [SIDE, GAP, LEFT, BOTTOM] = [190, 10, 78, 50];
const path = line().digits(1);

function drawPanel({ parameters, pairs }: Corner, row: number, column: number): Child {
  const [left, top] = [LEFT + column * (SIDE + GAP), GAP + row * (SIDE + GAP)];
  const [across, up, bottom] = [parameters[column], parameters[row], top + SIDE];
  const x = placeAxis({ ...across, label: across.name }, [], left, left + SIDE, false);
  const y = placeAxis({ ...up, label: up.name }, [], bottom, top, true);
  const colour = colourOf(0);
  const parts: Child[] = [element('path', { class: 'frame', d: `M${left} ${top}h${SIDE}v${SIDE}h${-SIDE}z` })];
  if (row === column) {
    const peak = Array.from(up.density).reduce((a, b) => Math.max(a, b), 0) || 1;
    const points = Array.from(up.x, (value, i): [number, number] => [
      x.place(value),
      bottom - (0.92 * SIDE * up.density[i]) / peak,
    ]);
    parts.push(element('path', { d: path(points) ?? '', stroke: colour, 'stroke-width': 1.7 }));
  } else
    for (const probability of [0.954, 0.683]) {
      const rings = regionHolding(pairs[row][column], probability).map((ring) =>
        path(ring.map(([u, v]) => [left + u * SIDE, bottom - v * SIDE])),
      );
      parts.push(
        element('path', {
          d: rings.join(''),
          stroke: colour,
          style: `fill:${colour};fill-opacity:0.3;fill-rule:evenodd`,
        }),
      );
    }
  const centred = { 'text-anchor': 'middle' };
  if (row === parameters.length - 1) {
    const ticks = x.ticks.filter(
      ({ at }, i, all) => at > left + 12 && at < left + SIDE - 12 && i % Math.ceil(all.length / 3) === 0,
    );
    parts.push(
      ticks.map(({ at, label }) => [
        element('path', { class: 'frame', d: `M${coordinate(at)} ${bottom}v4` }),
        element('text', { x: at, y: bottom + 17, ...centred }, label),
      ]),
    );
    parts.push(element('text', { x: left + SIDE / 2, y: bottom + 40, ...centred }, across.name));
  }
  if (column === 0 && row > 0) {
    parts.push(
      y.ticks.map(({ at, label }) => [
        element('path', { class: 'frame', d: `M${left} ${coordinate(at)}h-4` }),
        element('text', { x: left - 7, y: at + 4, 'text-anchor': 'end' }, label),
      ]),
    );
    parts.push(element('text', { x: -(top + SIDE / 2), y: 12, transform: 'rotate(-90)', ...centred }, up.name));
  }
  return parts;
}

export function drawCorner(corner: Corner): Markup {
  const side = corner.parameters.length * (SIDE + GAP);
  const panels = corner.parameters.map((_, row) =>
    corner.parameters.slice(0, row + 1).map((_, column) => drawPanel(corner, row, column)),
  );
  const frame = {
    viewBox: `0 0 ${LEFT + side} ${side + BOTTOM}`,
    role: 'img',
    'aria-label': corner.title,
    style: `max-width:${1.2 * (LEFT + side)}px`,
  };
  return figure(
    corner.parameters.length > 2 ? 'plot wide' : 'plot',
    corner.title,
    corner.caption,
    element('svg', frame, panels),
  );
}
