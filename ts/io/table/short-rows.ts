// Rows with fewer cells than the table has columns. The cells that are missing may be the last ones, which is
// harmless if those are not used, or earlier ones, which moves values into the wrong columns. The columns' contents decide.
import { median, range } from '../../numeric/linalg.js';
import { log } from '../../numeric/math.js';
import { type Decimal, isMissing, numberIn } from './cells.js';

// Misfits are in the manner of negative log-likelihoods.
const TEXT_AMONG_NUMBERS = 12;
const NUMBER_AMONG_TEXTS = 3;
const FRACTION_AMONG_WHOLE_NUMBERS = 6;
const WHOLE_NUMBER_AMONG_FRACTIONS = 2;
/** By which one placing of the cells must beat another to count as clearly better. */
const CLEAR_MARGIN = 1.5;
/** The least spread of a column, as a share of its size, so that a constant one does not rule out all other values. */
const LEAST_SPREAD = 0.05;

type Misfit = (cell: string) => number;

const hasFraction = (cell: string): boolean => /[.,eEdD]/.test(cell);

/** How badly a cell would fit among a column's cells. */
function misfitAmong(cells: readonly string[], decimal: Decimal): Misfit {
  const present = cells.filter((cell) => !isMissing(cell));
  const numbers = present.filter((cell) => Number.isFinite(numberIn(cell, decimal)));
  if (2 * numbers.length <= present.length)
    return (cell) => (Number.isFinite(numberIn(cell, decimal)) ? NUMBER_AMONG_TEXTS : 0);
  const values = numbers.map((cell) => numberIn(cell, decimal) as number);
  const centre = median(values);
  const reach = values.reduce((most, value) => Math.max(most, Math.abs(value - centre)), 0);
  const spread = Math.max(reach, LEAST_SPREAD * Math.abs(centre)) || 1;
  const fractions = numbers.filter(hasFraction).length;
  return (cell) => {
    const value = numberIn(cell, decimal);
    if (value === undefined) return TEXT_AMONG_NUMBERS;
    if (!Number.isFinite(value)) return 0;
    const distance = 2 * log(Math.max(1, Math.abs(value - centre) / spread));
    if (hasFraction(cell)) return distance + (fractions === 0 ? FRACTION_AMONG_WHOLE_NUMBERS : 0);
    return distance + (fractions === numbers.length ? WHOLE_NUMBER_AMONG_FRACTIONS : 0);
  };
}

export class ShortRows {
  private readonly misfits: Misfit[];

  /** `rows` are a sample of those that have all `width` cells. */
  constructor(rows: readonly (readonly string[])[], width: number, decimal: Decimal) {
    this.misfits = range(width).map((place) =>
      misfitAmong(
        rows.map((cells) => cells[place] ?? ''),
        decimal,
      ),
    );
  }

  /**
   * Whether the cells up to `lastUsed` stand in their own columns. A separator keeps an empty cell's place, so there
   * that is presumed; between spaces it must be shown.
   */
  standInPlace(cells: readonly string[], lastUsed: number, isPresumed: boolean): boolean {
    if (lastUsed >= cells.length) return false;
    const misfitWithGapAt = (gap: number): number =>
      cells.reduce((all, cell, place) => all + this.misfits[place < gap ? place : place + 1](cell), 0);
    const inPlace = misfitWithGapAt(cells.length);
    const shifted = Math.min(...range(lastUsed + 1).map(misfitWithGapAt));
    return shifted - inPlace > (isPresumed ? -CLEAR_MARGIN : CLEAR_MARGIN);
  }
}
