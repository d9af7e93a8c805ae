// What `mr` writes to result.json.
import type { Agreement } from '../agreement.js';
import type { DataSummary } from '../report.js';
import type { Twinning } from '../twinning.js';
import type { Placement } from './assembly.js';

export interface SearchAttempt {
  component: number;
  copy: number;
  dMin: number;
  orientations: number;
  /** The greatest log-likelihood gain in each group, at `dMin`. */
  groups: { spaceGroup: string; llg: number }[];
  /** Of the best pose at the finest resolution; null if none packs. */
  llg: number | null;
  z: number | null;
  accepted: boolean;
}

/** The figures of `Agreement` are there only if it is solved; `rWork` and `rFree` are otherwise null. */
export interface ReplacementResult extends DataSummary, Omit<Partial<Agreement>, 'rWork' | 'rFree'> {
  solved: boolean;
  rWork: number | null;
  rFree: number | null;
  /** Empty unless it is solved. */
  placements: Placement[];
  components: { model: string; mass: number; copiesGiven: number | null; copiesLikely: number; copiesFound: number }[];
  /** The group in which a copy fits far better, if that is why it is not solved. */
  betterSpaceGroup: string | null;
  /** If it is solved: the R of a model that is unrelated to the data, and the twinning, which is null for a single crystal. */
  randomR?: number;
  twinning?: Twinning | null;
  /** With the copies found. */
  solventContent: number;
  searchResolution: number;
  attempts: SearchAttempt[];
}
