// What scaling and merging put in result.json. A figure that the data do not define is NaN, or null in the file.
import type { LatticeSymbol } from '../../crystal/conventional.js';
import type { UnitCell } from '../../crystal/unit-cell.js';
import type { Twinning } from './intensity-tests.js';
import type { DeviationBin } from './scaling/error-model.js';
import type { FrameStatistics } from './scaling/frames.js';
import type { Rejected, Trial } from './scaling/scaling.js';
import type { ResolutionLimit, ShellStatistics } from './statistics.js';
import type { AxisEvidence } from './symmetry/absences.js';
import type { PseudoTranslation } from './symmetry/pseudo-translation.js';
import type { SymmetryDecision } from './symmetry/symmetry.js';

export interface SymmetryResult {
  laueGroup: string;
  /** What decided the Laue group. */
  source: SymmetryDecision['source'];
  /** The output's indices in terms of the input's, as `k,l,h`. */
  reindex: string;
  /** The most symmetric lattice that the cell allows. */
  metricLattice: LatticeSymbol;
  /** Axes are in the output's basis. */
  operators: { name: string; pairs: number; cc: number; inGroup: boolean }[];
  laueGroups: { name: string; probability: number; chosen: boolean }[];
  axes: AxisEvidence[];
  /** The Sohncke groups that the absences allow. */
  possible: string[];
  pseudoTranslations: PseudoTranslation[];
  /** What the data cannot decide, in words. */
  undecided: string[];
  /** With a reference: each way to index the data, and its correlation. */
  indexings: { reindex: string; cc: number; pairs: number }[];
}

export interface FrameResult extends Omit<FrameStatistics, 'slope' | 'slopeError'> {
  batch: number;
  /** From 1. */
  sweep: number;
  /** At the middle of the frame. */
  angle: number;
  /** An observed intensity is scale·exp(−b/2d²) times the merged one, apart from the surfaces. */
  scale: number;
  b: number;
  used: boolean;
}

export interface MergingResult {
  cell: UnitCell;
  lattice: LatticeSymbol;
  spaceGroup: string;
  overall: ShellStatistics;
  shells: ShellStatistics[];
  /** False where scaling was off, or the data were too few. */
  scaled: boolean;
  resolution: { by: ResolutionLimit['by'] | 'option'; dMin: number; edge: number };
  symmetry: SymmetryResult;
  /** Each term that was tried on held-out reflections. */
  corrections: Trial[];
  errorModel: { a: number; b: number; c: number; isa: number; matesApart: boolean; bins: DeviationBin[] };
  /** Observations given, and those left out. */
  rows: { given: number; unmeasured: number; beyondLimits: number; absent: number } & Rejected;
  wilsonB: number;
  twinning: Twinning | null;
  frames: FrameResult[];
}

/** A copy with seven significant digits, which is all that float32 intensities give. */
export function rounded<T>(value: T): T {
  if (typeof value === 'number')
    return (Number.isInteger(value) ? value + 0 : Number.isFinite(value) ? Number(value.toPrecision(7)) : NaN) as T;
  if (Array.isArray(value)) return value.map(rounded) as T;
  if (typeof value !== 'object' || value === null) return value;
  const copy = { ...value };
  for (const key in copy) copy[key] = rounded(copy[key]);
  return copy;
}
