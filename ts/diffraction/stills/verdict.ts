// Whether the answer of `stills` can be trusted: merging's verdict, and what only indexing knows.
import { square, thinned, thinnedRange } from '../../numeric/linalg.js';
import type { Vec3 } from '../../numeric/vec3.js';
import { percent } from '../../report/numbers.js';
import { type MeasuredCrystal, faultOfMultipleCell } from '../indexing/smaller-cell.js';
import { type MergingVerdict, failedVerdict, verdictWith } from '../merging/verdict.js';
import type { MeasuredBlock } from './blocks.js';
import type { StillsResult } from './result-schemas.js';

/** With the right cell and geometry, more than this share of the frames with spots are usually indexed. */
const USUAL_INDEXING_RATE = 0.3;
/** Crystals in random orientations give a `variety` above this. */
const USUAL_VARIETY = 0.7;
/** These show whether a class of its reflections is absent. */
const ROWS_OF_A_CRYSTAL = 600;

function measuredCrystal({ lattices, reflections }: MeasuredBlock, n: number): MeasuredCrystal {
  const { first, hkl, counts, sigma } = reflections!;
  const rows = thinnedRange(first[n + 1] - first[n], ROWS_OF_A_CRYSTAL).map((i) => {
    const row = first[n] + i;
    const index: Vec3 = [hkl[3 * row], hkl[3 * row + 1], hkl[3 * row + 2]];
    return { index, counts: counts[row], variance: square(sigma[row]) };
  });
  return { basis: lattices[n].basis, rows };
}

export function faultOfCell(blocks: readonly MeasuredBlock[]): string | undefined {
  const crystals = blocks.flatMap((block) => block.lattices.map((_, n) => ({ block, n })));
  return faultOfMultipleCell((count) => thinned(crystals, count).map(({ block, n }) => measuredCrystal(block, n)));
}

/** `isMerged` is false for stills too few to scale, which are only listed. Their agreement then says nothing. */
export function stillsVerdict(
  { verdict, failure }: MergingVerdict,
  { hits, indexed, partiality }: Pick<StillsResult, 'hits' | 'indexed' | 'partiality'>,
  isMerged: boolean,
): MergingVerdict {
  const fewIndexed =
    indexed < USUAL_INDEXING_RATE * hits &&
    `only ${percent(indexed, hits)} of the hits are indexed, as when the cell, the beam centre or the detector's tilt is wrong`;
  if (!isMerged)
    return fewIndexed
      ? failedVerdict(fewIndexed)
      : { verdict: `The cell fits ${indexed} of ${hits} hits. They are too few to merge, or to test their symmetry.` };
  if (failure) return failedVerdict(fewIndexed ? `${fewIndexed}, and ${failure}` : failure);
  const sharesOrientations = (partiality?.variety ?? 1) < USUAL_VARIETY;
  return verdictWith(verdict, [
    fewIndexed,
    sharesOrientations && 'many stills share an orientation, so CC½ and the errors flatter the data',
  ]);
}
