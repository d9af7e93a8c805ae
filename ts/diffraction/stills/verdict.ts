// Whether the answer of `stills` can be trusted: merging's verdict, and what only indexing knows.
import { percent } from '../../report/numbers.js';
import { type MergingVerdict, failedVerdict, verdictWith } from '../merging/verdict.js';
import type { StillsFindings } from './result-schemas.js';

/** With the right cell and geometry, more than this share of the frames with spots are usually indexed. */
const USUAL_INDEXING_RATE = 0.3;

/** `isMerged` is false for stills too few to scale, which are only listed. Their agreement then says nothing. */
export function stillsVerdict(
  { verdict, failure }: MergingVerdict,
  { hits, indexed }: StillsFindings,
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
  return verdictWith(verdict, [fewIndexed]);
}
