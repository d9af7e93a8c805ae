// Nuisance parameters one below another as SVG: each one's pull, and any impacts on a parameter of interest.
import { placeAxis, type PlacedAxis } from './axis.js';
import { type Child, colourOf, coordinate, element, figure, type Markup, swatch } from './markup.js';
import type { Ranking } from './report.js';

const WIDTH = 520;
const LEFT = 200;
const RIGHT = WIDTH - 16;
const ROW = 17;
/** The room for an axis with its label. */
const MARGIN = 40;
const LONGEST_NAME = 32;
/** A longer name is fitted to its room, which capitals would overrun. */
const LONGEST_IN_CAPITALS = 27;
const LEAST_PULL_SHOWN = 2.5;
const WAYS = [
  { name: 'held down', colour: colourOf(4) },
  { name: 'held up', colour: colourOf(5) },
];

type Row = Ranking['rows'][number];

const shortened = (name: string): string =>
  name.length <= LONGEST_NAME ? name : `${name.slice(0, LONGEST_NAME / 2)}…${name.slice(1 - LONGEST_NAME / 2)}`;

const symmetricAxis = (label: string, reach: number): PlacedAxis =>
  placeAxis({ label, min: -reach, max: reach }, [], LEFT, RIGHT, false);

function drawAxis({ ticks }: PlacedAxis, label: string, tickY: number, labelY: number): Child {
  const centred = { 'text-anchor': 'middle' };
  return [
    ticks.map(({ at, label }) => element('text', { x: at, y: tickY, ...centred }, label)),
    element('text', { x: (LEFT + RIGHT) / 2, y: labelY, ...centred }, label),
  ];
}

function drawName({ name }: Row, y: number): Child {
  const squeezed = name.length > LONGEST_IN_CAPITALS && { textLength: LEFT - 8, lengthAdjust: 'spacingAndGlyphs' };
  return element(
    'text',
    { x: LEFT - 6, y: y + 4, 'text-anchor': 'end', 'font-size': 10.5, ...squeezed },
    shortened(name),
  );
}

function drawImpacts({ postFit = [], preFit = [] }: Row, axis: PlacedAxis, y: number): Child {
  const bar = (shift: number | null, way: number, isFilled: boolean): Child =>
    shift !== null &&
    element('path', {
      d: `M${coordinate(axis.place(0))} ${y - 6}H${coordinate(axis.place(shift))}v12H${coordinate(axis.place(0))}z`,
      stroke: WAYS[way].colour,
      style: isFilled ? `fill:${WAYS[way].colour};fill-opacity:0.75` : undefined,
    });
  return [preFit.map((shift, way) => bar(shift, way, false)), postFit.map((shift, way) => bar(shift, way, true))];
}

function drawPull({ pull, error }: Row, axis: PlacedAxis, y: number): Child {
  if (pull === undefined) return undefined;
  const at = (value: number): string => coordinate(axis.place(value));
  return [
    element('path', { d: `M${at(pull - (error ?? 0))} ${y}H${at(pull + (error ?? 0))}`, stroke: '#1c2127' }),
    element('path', { d: `M${at(pull)} ${y}h0`, stroke: '#1c2127', 'stroke-width': 6 }),
  ];
}

export function drawRanking({ title, caption, impactOn, rows }: Ranking): Markup {
  const top = impactOn === undefined ? 4 : MARGIN;
  const bottom = top + ROW * rows.length;
  const reaches = rows.map(({ pull = 0, error }) => Math.abs(pull) + (error ?? 0));
  const pulls = symmetricAxis('', Math.max(LEAST_PULL_SHOWN, ...reaches));
  const shifts = rows.flatMap(({ postFit = [], preFit = [] }) => [...postFit, ...preFit]);
  const impacts = symmetricAxis('', 1.05 * Math.max(0, ...shifts.map((shift) => Math.abs(shift ?? 0))) || 1);
  const upright = (pull: number): string => `M${coordinate(pulls.place(pull))} ${top}V${bottom}`;
  const drawing = [
    element('path', { class: 'frame', d: `M${LEFT} ${top}H${RIGHT}V${bottom}H${LEFT}z` }),
    element('path', { class: 'guide', d: [-1, 0, 1].map(upright).join('') }),
    impactOn !== undefined && drawAxis(impacts, `Shift of ${impactOn}`, top - 6, 12),
    drawAxis(pulls, '(estimate − measurement) / its error', bottom + 15, bottom + MARGIN - 6),
    rows.map((row, i) => {
      const y = top + ROW * (i + 0.5);
      return [drawName(row, y), drawImpacts(row, impacts, y), drawPull(row, pulls, y)];
    }),
  ];
  const legend = WAYS.map(({ name, colour }) => element('span', {}, swatch(colour), name));
  return figure(
    'plot',
    title,
    caption,
    element('svg', { viewBox: `0 0 ${WIDTH} ${bottom + MARGIN}`, role: 'img', 'aria-label': title }, drawing),
    impactOn !== undefined && element('div', { class: 'legend' }, legend),
  );
}
