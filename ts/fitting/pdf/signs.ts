// A function that is negative anywhere in its range is no density, even where no event lies. Most models cannot be;
// the others are tested on a lattice that has the range's ends and every mark among its points.
import { type Expr, int, real } from '../../formula/expression.js';
import { substitute } from '../../formula/graph.js';
import { range, thinnedRange } from '../../numeric/linalg.js';
import { pow } from '../../numeric/math.js';
import type { Vector } from '../../numeric/matrix.js';
import type { Rule } from '../stages/gauss-legendre.js';
import { gridOf, PieceRule } from '../stages/grid.js';
import { Points } from '../stages/points.js';
import { valuesAtPoints } from '../stages/stages.js';
import type { Density } from './density.js';
import { axesOf, limitsOf } from './shape.js';

/** The lattice's points in all: for one fit, and for every point of a posterior. */
export const LATTICE_POINTS = { once: 1 << 14, often: 1 << 8 };
/** Of the values that the density is conditional on, so many are tried. */
const MOST_CONDITIONS = 16;
const ROWS_SEARCHED = 10_000;
/** As a share of the mean density: less than this below zero is rounding. */
const ROUNDING = 1e-9;

function evenRule(count: number): Rule {
  const nodes = Float64Array.from(range(count), (i) => i / (count - 1));
  return { nodes, weights: nodes.map(() => 1 / count) };
}

/** A few of the different rows of the columns, with those of the lowest and the highest values. */
function differentRows(columns: readonly Float64Array[]): number[] {
  if (columns.length === 0) return [0];
  const byValues = new Map(
    thinnedRange(columns[0].length, ROWS_SEARCHED).map((row) => [columns.map((values) => values[row]).join(), row]),
  );
  const rows = [...byValues.values()];
  const extremes = columns.flatMap((values) => {
    const rising = rows.toSorted((a, b) => values[a] - values[b]);
    return [rising[0], rising[rising.length - 1]];
  });
  return rows.length === 0
    ? []
    : [...new Set([...extremes, ...thinnedRange(rows.length, MOST_CONDITIONS).map((k) => rows[k])])];
}

export interface SignTest {
  /** The lattice. Its expressions are of the computation's index. */
  points: Points;
  /** 1 where the density is negative, and otherwise 0. */
  isNegative: Expr;
  /** Says where the density is lowest, if it is negative there. */
  failureAt(values: Vector): Promise<string | undefined>;
}

/** Undefined for a model that cannot be negative. `data` has the density's columns, for those that it is conditional on. */
export function signTestOf(
  density: Density,
  data: readonly Float64Array[],
  latticePoints: number,
): SignTest | undefined {
  const { shape, computation, columns } = density;
  const dimensions = shape.observables.length;
  const rows = differentRows(data.slice(dimensions));
  if (!shape.signed || rows.length === 0) return undefined;

  // An infinite range is tested as far as the data reach.
  const box = new Map(
    shape.observables.map((x, d) => {
      const [low, high] = limitsOf(shape, x);
      const reach = (pick: typeof Math.min): number => data[d].reduce((a, b) => pick(a, b), data[d][0] ?? 0);
      return [
        x,
        [Number.isFinite(low) ? low : reach(Math.min), Number.isFinite(high) ? high : reach(Math.max)] as const,
      ];
    }),
  );
  const condition = int(computation.index.remainder(rows.length));
  const conditions = new Map(
    range(columns.length)
      .slice(dimensions)
      .map((j) => [columns[j].symbol, computation.lookUp(rows.map((row) => data[j][row]))(condition)]),
  );
  // The marks of a peak move with its conditions, such as an event's own resolution.
  const axes = axesOf({ ...shape, box }).map((axis) => {
    const [low, high, ...marks] = substitute([axis.low, axis.high, ...axis.marks], conditions);
    return { ...axis, low, high, marks };
  });
  const rule = new PieceRule(computation, 2, evenRule);
  const grid = gridOf(computation, axes, rule, computation.index.quotient(rows.length));
  // An odd number, so that the middle of a peak's central piece is among them.
  rule.setNodeCount(Math.max(3, Math.round(pow(latticePoints / grid.pieces, 1 / dimensions)) | 1));
  const at = new Map([...grid.at, ...conditions]);

  const points = new Points(computation, [], computation.derivedSetting(grid.count.mul(rows.length)));
  const [value] = substitute([density.value], at);
  const volume = [...box.values()].reduce((all, [low, high]) => all * (high - low), 1);
  const least = -ROUNDING / volume;
  async function failureAt(values: Vector): Promise<string | undefined> {
    const places = columns.map(({ symbol }) => at.get(symbol) as Expr);
    const [heights, ...coordinates] = await valuesAtPoints('fitting.signs', points, [value, ...places])({ values });
    const lowest = heights.reduce((best, height, i) => (height < (heights[best] ?? least) ? i : best), -1);
    if (lowest < 0) return undefined;
    const place = columns.flatMap(({ name, labels }, j) =>
      labels ? [] : [`${name} = ${+coordinates[j][lowest].toPrecision(6)}`],
    );
    return `the density is negative at ${place.join(', ')}. Limit the parameters that make it so, or choose a shape that stays positive`;
  }
  return { points, isNegative: real(value.lt(least)), failureAt };
}
