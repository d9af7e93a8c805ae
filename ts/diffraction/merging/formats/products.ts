// What the writers of the data files are given.
import type { Merged, WilsonCurve } from '../merged.js';
import type { ReflectionSet } from '../reflection-set.js';
import type { MergingResult } from '../result-schemas.js';
import type { Scaling } from '../scaling/scaling.js';
import type { Lattice } from '../symmetry/lattice.js';
import type { Reference } from '../symmetry/reference.js';

export interface Products {
  set: ReflectionSet;
  scaling: Scaling;
  merged: Merged;
  wilson: WilsonCurve;
  result: MergingResult;
  lattice: Lattice;
  reference?: Reference;
  /** The greatest 1/d² to write, and the extent of what that leaves. Unmerged files keep the absent reflections. */
  limit: number;
  extentWithAbsences: [number, number];
  onlyUnmerged: boolean;
}
