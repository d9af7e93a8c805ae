// Whether the answer of `process` can be trusted: merging's verdict, and what only indexing knows.
import { sum } from '../../numeric/linalg.js';
import { fixed, percent } from '../../report/numbers.js';
import type { Indexing } from '../indexing/index-sweeps.js';
import { reservationsOf } from '../merging/diagnosis/findings.js';
import { type MergingVerdict, failedVerdict, verdictWith } from '../merging/verdict.js';
import type { SweepsResult } from '../result-schemas.js';

/** With less than this share of the spots indexed, the verdict says so. */
const MOST_SPOTS = 0.7;
/** Below this probability, the verdict calls the Laue group undecided. */
const DECIDED = 0.9;
/**
 * In degrees. Beams are set square to the axis more closely than this, while an origin that is one lattice point off
 * along the axis tilts the beam by more, for any axis under 115 wavelengths long.
 */
const MOST_UNEXPLAINED_BEAM_TILT = 0.5;

/** What is wrong with the indices, although the merging statistics may not show it. */
function indexingFault({ symmetry }: SweepsResult, indexing: Indexing, isCellGiven: boolean): string | undefined {
  if (symmetry.pseudoTranslations.some(({ exact }) => exact))
    return `a whole class of reflections is absent, so the cell is too large. ${isCellGiven ? 'Leave out --cell' : 'Give the true one with --cell'}`;
  const isChecked = indexing.originConfirmed || symmetry.operators.some(({ inGroup, cc }) => inGroup && cc > DECIDED);
  if (!isChecked && indexing.tilts.beam > MOST_UNEXPLAINED_BEAM_TILT)
    return `the indices may all be off by one: they need the beam tilted by ${indexing.tilts.beam.toFixed(1)}° towards the axis, and too few reflections repeat to confirm them. Check the beam centre`;
  return undefined;
}

/** What a user of trustworthy data must still know. */
function reservations(
  { symmetry, sweeps, lattices, spots, indexed, diagnostics }: SweepsResult,
  { fraction: ofFirst }: Indexing,
): (string | false)[] {
  const blank = sum(sweeps.map(({ blankFrames }) => blankFrames.length));
  const fraction = Math.max(ofFirst, indexed / spots);
  const isUndecided = symmetry.source === 'intensities' && symmetry.laueGroups[0].probability < DECIDED;
  return [
    isUndecided && `the Laue group could also be ${symmetry.laueGroups[1].name}`,
    sweeps.some(({ jumps }) => jumps.length > 0) && 'the crystal jumped and was followed',
    blank > 0 && (blank === 1 ? 'a blank frame was left out' : `${blank} blank frames were left out`),
    lattices.length > 1 && `${lattices.length} crystals were in the beam, and their overlaps were left out`,
    fraction < MOST_SPOTS && `only ${percent(fraction, 1)} of the spots are indexed`,
    ...reservationsOf({ diagnostics }),
  ];
}

function shortSweepVerdict({ lattice, cell }: SweepsResult, { originConfirmed }: Indexing): string {
  const untested = originConfirmed ? 'its symmetry' : 'its symmetry and the origin of its indices';
  return `The lattice is ${lattice}, with the cell ${fixed(cell, 1)}. The data are too few to merge, or to test ${untested}.`;
}

export function processVerdict(
  merging: MergingVerdict,
  result: SweepsResult,
  indexing: Indexing,
  isCellGiven: boolean,
): MergingVerdict {
  // A sweep too short to merge lists even the faintest partials, unscaled, so their agreement says nothing.
  const isShort = result.symmetry.operators.length === 0;
  const failure = (isShort ? undefined : merging.failure) ?? indexingFault(result, indexing, isCellGiven);
  if (failure) return failedVerdict(failure);
  const finding = isShort ? shortSweepVerdict(result, indexing) : merging.verdict;
  return verdictWith(finding, reservations(result, indexing));
}
