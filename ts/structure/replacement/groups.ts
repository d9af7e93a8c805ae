// The space groups that a data set leaves open: those of its point group that its axial reflections do not rule out.
import type { SpaceGroup } from '../../crystal/space-group.js';
import type { SearchOptions } from '../options.js';
import { absencesOf, screwVariants } from '../placement/wrong-places.js';
import {
  classify,
  inverseDSquared,
  pickRows,
  rowsWhere,
  type Measurements,
  type ReflectionData,
} from '../reflections.js';
import { shellMeans, wilsonShells } from '../shells.js';

export interface OpenGroups {
  /** Its own first, then those with at least its absences. */
  likely: SpaceGroup[];
  /** Those that would have reflections which the file lacks, or which are weak. */
  possible: SpaceGroup[];
}

/** A reflection is clearly present if its amplitude is this many σ, and its intensity this share of its shell's mean. */
const PRESENT = { sigmas: 6, share: 0.3 };
/** This share of a group's absences may be present, as a strong reflection among many may be a fault. */
const STRAY_SHARE = 0.1;

/** Of the rows that a screw axis could extinguish, which are clearly present. */
function axialRows(data: ReflectionData): { hkl: Int32Array; present: boolean[] } {
  const shells = wilsonShells(data.s2);
  const means = shellMeans(
    shells,
    data.fObs.map((f, r) => (f * f) / data.epsilon[r]),
  );
  const judge = ({ hkl, fObs, sigma }: Measurements): boolean[] =>
    Array.from(inverseDSquared(data.cell, hkl), (s2, r) => {
      const shell = shells.edges.findLastIndex((edge, i) => i === 0 || (edge <= s2 && i < shells.count));
      return fObs[r] > PRESENT.sigmas * sigma[r] && fObs[r] * fObs[r] > PRESENT.share * means[shell];
    });
  const axial = pickRows(
    data,
    rowsWhere(data.count, (r) => data.epsilon[r] > 1),
  );
  return {
    hkl: Int32Array.from([...axial.hkl, ...data.absent.hkl]),
    present: [...judge(axial), ...judge(data.absent)],
  };
}

export async function openGroups(data: ReflectionData, choice: SearchOptions['groups']): Promise<OpenGroups> {
  const own = data.spaceGroup;
  if (choice === 'given') return { likely: [own], possible: [] };
  const others = (await screwVariants(own)).slice(1);
  if (choice === 'all') return { likely: [own, ...others], possible: [] };

  const { hkl, present } = axialRows(data);
  const contradicted = (group: SpaceGroup): boolean => {
    const { absent } = classify(group, hkl);
    const predicted = rowsWhere(present.length, (r) => absent[r]);
    return predicted.filter((r) => present[r]).length > STRAY_SHARE * predicted.length;
  };
  const open = others.filter((group) => !contradicted(group));
  const ownAbsences = absencesOf(own);
  const isLikely = (group: SpaceGroup): boolean =>
    contradicted(own) || absencesOf(group).every((absent, i) => absent >= ownAbsences[i]);
  return { likely: [own, ...open.filter(isLikely)], possible: open.filter((group) => !isLikely(group)) };
}
