// Whether merged data can be trusted. The strongest part of the data decides: weak data end early, but agree there.
import { fixed } from '../../report/numbers.js';
import type { MergingResult, SymmetryResult } from './result-schemas.js';
import type { CoreStatistics } from './statistics.js';
import { refutesGroup, type Forbidden } from './symmetry/forbidden.js';

/** At low resolution, usable data have a CC½ above 0.9. */
const LEAST_CORE_CC = 0.7;
/** Noise has 0, and stays under this even where the mean intensity falls across the shell. */
const NOISE_CC = 0.3;
/** Unrelated intensities give about 0.7. A still records only a slice of each reflection, so stills may come near that. */
const MOST_CORE_R_MEAS = { rotation: 0.35, stills: 0.7 };
/** Weak data measured many times have a high Rmeas of their own, so it counts only with a CC½ below this. */
const HIGH_CC = 0.95;
/** Beyond this share of outliers, agreement is the result of choosing what agrees. */
const MOST_OUTLIERS = 0.15;
/** For data without enough repeats for CC½. */
const LEAST_CORE_SIGNAL = 1;

/** A rotation whose correlation is below this share of the best one's is no symmetry. A twin fraction of 0.2 gives 0.5. */
const LEAST_SHARE_OF_BEST_CC = 0.4;
/** In standard errors of a correlation. */
const SIGNIFICANT = 4;

export interface MergingVerdict {
  verdict: string;
  failure?: string;
}

const CHECK = 'Check the indexing and the space group';

/** A rotation of the space group that the intensities do not have. Many repeats under the others would hide it from CC½. */
function falseRotation({ operators }: SymmetryResult): SymmetryResult['operators'][number] | undefined {
  const leastOf = ({ cc, pairs }: { cc: number; pairs: number }): number => cc - SIGNIFICANT / Math.sqrt(pairs) || 0;
  const best = operators.reduce((most, operator) => Math.max(most, leastOf(operator)), 0);
  return operators.find(
    ({ inGroup, cc, pairs }) =>
      inGroup && cc < LEAST_SHARE_OF_BEST_CC * best && cc + SIGNIFICANT / Math.sqrt(pairs) < best,
  );
}

function faultOf({ spaceGroup, symmetry, rows, frames }: MergingResult, core: CoreStatistics): string | undefined {
  const { ccHalf, rMeas, iOverSigma, dMin } = core;
  const where = `in ${spaceGroup}, even to ${fixed(dMin, 1)} Å`;
  if (Number.isNaN(ccHalf))
    return iOverSigma < LEAST_CORE_SIGNAL ? `the data are noise: I/σ is ${fixed(iOverSigma, 1)} ${where}` : undefined;
  if (ccHalf < NOISE_CC)
    return `equivalent reflections do not agree ${where} (CC½ ${fixed(ccHalf, 2)}): the data are noise, or the indexing or the space group is wrong`;
  const rotation = falseRotation(symmetry);
  if (rotation)
    return `${spaceGroup} merges unrelated reflections: those of its rotation ${rotation.name} have a correlation of ${fixed(rotation.cc, 2)}. ${CHECK}`;
  const mostRMeas = Number.isFinite(frames[0].angle) ? MOST_CORE_R_MEAS.rotation : MOST_CORE_R_MEAS.stills;
  const isDiscordant = rMeas > mostRMeas && ccHalf < HIGH_CC;
  if (ccHalf < LEAST_CORE_CC || isDiscordant)
    return `equivalent reflections agree poorly ${where} (CC½ ${fixed(ccHalf, 2)}, Rmeas ${fixed(rMeas, 2)}). ${CHECK}`;
  const outliers = (rows.discordant + rows.beyondWilson) / (rows.given - rows.unmeasured - rows.excluded);
  if (outliers > MOST_OUTLIERS)
    return `${fixed(100 * outliers, 0)}% of the observations are outliers, so the agreement of the rest means little. ${CHECK}`;
  return undefined;
}

export const failedVerdict = (failure: string): MergingVerdict => ({
  failure,
  verdict: `Do not use these data: ${failure}.`,
});

/** The verdict on trustworthy data, with what their user must still know. A reservation that does not apply is false. */
export function verdictWith(finding: string, reservations: readonly (string | false)[]): MergingVerdict {
  const notes = reservations.filter((text) => text !== false);
  return { verdict: notes.length > 0 ? `${finding} Note that ${notes.join('; ')}.` : finding };
}

/** `tooFew` says that neither symmetry nor scales could be tried. `forbidden` is for a group that was imposed. */
export function mergingVerdict(
  result: MergingResult,
  core: CoreStatistics,
  tooFew: boolean,
  forbidden?: Forbidden,
): MergingVerdict {
  const failure = faultOf(result, core);
  if (failure) return failedVerdict(failure);
  const { spaceGroup, overall } = result;
  if (forbidden && refutesGroup(forbidden))
    return failedVerdict(
      `${forbidden.present} of ${forbidden.judged} reflections that ${spaceGroup} forbids are clearly there. Check the space group`,
    );
  const extent = `${fixed(overall.dMin, 2)} Å, ${fixed(100 * overall.completeness, 0)}% complete`;
  if (tooFew || Number.isNaN(core.ccHalf))
    return { verdict: `The data reach ${extent}, but too few reflections repeat to check them against each other.` };
  return { verdict: `The data merge soundly in ${spaceGroup} to ${extent}.` };
}
