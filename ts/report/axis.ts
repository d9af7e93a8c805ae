// An axis's range, its ticks and its map to the page. Logarithms are the portable ones, so pages have the same bytes
// on every JavaScript engine.
import { format } from 'd3-format';
import { scaleLinear } from 'd3-scale';
import { log, pow } from '../numeric/math.js';
import type { Axis } from './report.js';

export interface PlacedAxis {
  /** NaN for a value that the axis cannot show. */
  place(value: number): number;
  ticks: { at: number; label: string }[];
}

const TICKS = 6;
const tickText = (value: number): string =>
  format(Math.abs(value) >= 1e6 || (value !== 0 && Math.abs(value) < 1e-4) ? '~e' : '~f')(value);

function decadeTicks(low: number, high: number): number[] {
  if (high - low < 0.5) return scaleLinear([pow(10, low), pow(10, high)], [0, 1]).ticks(TICKS);
  const steps = high - low < 1 ? [1, 2, 3, 4, 5, 7] : high - low < 2.5 ? [1, 2, 5] : [1];
  const stride = Math.ceil((high - low) / 8);
  const values = [];
  for (let decade = Math.floor(low); decade <= Math.ceil(high); decade += stride)
    values.push(...steps.map((step) => Number(`${step}e${decade}`)));
  return values;
}

/** Round values of d at nearly even steps of 1/d². */
function resolutionTicks(low: number, high: number): number[] {
  const spacings = Array.from({ length: TICKS }, (_, i) => 1 / Math.sqrt(low + ((high - low) * (i + 0.5)) / TICKS));
  const rounded = (digits: number): number[] => spacings.map((d) => Number(d.toPrecision(digits)));
  return new Set(rounded(2)).size === TICKS ? rounded(2) : rounded(3);
}

export function placeAxis(axis: Axis, values: Iterable<number>, from: number, to: number, nice: boolean): PlacedAxis {
  const transform = (value: number): number =>
    axis.scale !== 'log' ? value : value > 0 ? log(value) / Math.LN10 : NaN;
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    const t = transform(value);
    if (t < low && t > -Infinity) low = t;
    if (t > high && t < Infinity) high = t;
  }
  if (low > high) [low, high] = [0, 1];
  if (low === high) [low, high] = [low - (Math.abs(low) / 10 || 1), high + (Math.abs(high) / 10 || 1)];
  const scale = scaleLinear([low, high], [from, to]);
  if (nice && axis.scale !== 'log') [low, high] = scale.nice(TICKS).domain();
  else if (nice) [low, high] = [low - (high - low) / 20, high + (high - low) / 20];
  if (axis.min !== undefined) low = transform(axis.min);
  if (axis.max !== undefined) high = transform(axis.max);
  if (!(high > low)) high = low + 1;
  scale.domain([low, high]);

  const place = (value: number): number => {
    const share = (transform(value) - low) / (high - low);
    const at = from + (axis.reversed ? 1 - share : share) * (to - from);
    return Number.isFinite(at) ? at : NaN;
  };
  const ticks =
    axis.scale === 'resolution'
      ? resolutionTicks(Math.max(low, 0), high).map((d) => ({ at: place(1 / (d * d)), label: String(d) }))
      : (axis.scale === 'log' ? decadeTicks(low, high) : scale.ticks(TICKS)).map((v) => ({
          at: place(v),
          label: tickText(v),
        }));
  return { place, ticks: ticks.filter(({ at }) => at >= Math.min(from, to) - 0.01 && at <= Math.max(from, to) + 0.01) };
}
