// The rigid bodies of a detector: the whole, the groups that its description names, and the single panels.
import { indicesWhere, range } from '../../numeric/linalg.js';
import { type Vec3, add, apply, column, cross, norm, scale, subtract, transpose } from '../../numeric/vec3.js';
import type { Detector } from '../experiment.js';
import { type PanelMotion, axesOf, centreOf, cornersOf, meanOf } from './motions.js';

/** The ways of moving that share a prior, in the order in which they are tried. The whole detector is always free. */
export const FAMILIES = ['groups in plane', 'panels in plane', 'groups out of plane', 'panels out of plane'] as const;
export type Family = (typeof FAMILIES)[number] | 'whole';

/** One way in which one body can move. A unit of it moves the body's furthest corner by about a pixel. */
export interface Freedom {
  family: Family;
  /** What a unit does to each of the body's panels, by their numbers. */
  motions: Map<number, PanelMotion>;
}

/** Panels of a finer division are too small for their spots to show these motions, and too many to solve for. */
const MOST_PANELS = { inPlane: 256, outOfPlane: 32 };
const AT_REST: Vec3 = [0, 0, 0];

/** The axes are those of the body's first panel. A family that is absent is left out. */
function freedomsOfBody({ panels }: Detector, members: number[], inPlane?: Family, outOfPlane?: Family): Freedom[] {
  const [first] = members.map((n) => panels[n]);
  const corners = members.flatMap((n) => cornersOf(panels[n]));
  const centre = meanOf(corners);
  const radius = Math.max(...corners.map((corner) => norm(subtract(corner, centre))));
  const freedom = (family: Family | undefined, shift: Vec3, turn: Vec3): Freedom[] => {
    const motionOf = (n: number): [number, PanelMotion] => {
      const toPanel = transpose(axesOf(panels[n]));
      const carried = add(shift, cross(turn, subtract(centreOf(panels[n]), centre)));
      return [n, { shift: apply(toPanel, carried), turn: apply(toPanel, turn) }];
    };
    return family ? [{ family, motions: new Map(members.map(motionOf)) }] : [];
  };
  return range(3).flatMap((axis) => {
    const step = scale(column(axesOf(first), axis), first.pixelSize[0]);
    const isNormal = axis === 2;
    return [
      ...freedom(isNormal ? outOfPlane : inPlane, step, AT_REST),
      ...freedom(isNormal ? inPlane : outOfPlane, AT_REST, scale(step, 1 / radius)),
    ];
  });
}

/** The members of each group that is more than a panel and less than the whole. Two names for one group count once. */
function groupsOf({ panels }: Detector): number[][] {
  const names = new Set(panels.flatMap(({ groups = [] }) => groups));
  const groups = [...names].map((name) => indicesWhere(panels.length, (n) => panels[n].groups?.includes(name)));
  const distinct = new Map(groups.map((members) => [members.join(), members]));
  return [...distinct.values()].filter(({ length }) => length > 1 && length < panels.length);
}

export function freedomsOf(detector: Detector): Freedom[] {
  const all = range(detector.panels.length);
  const ifFew = (bodies: unknown[], most: number, family: Family): Family | undefined =>
    bodies.length <= most ? family : undefined;
  const ofLevel = (level: 'groups' | 'panels', bodies: number[][]): Freedom[] => {
    const inPlane = ifFew(bodies, MOST_PANELS.inPlane, `${level} in plane`);
    const outOfPlane = ifFew(bodies, MOST_PANELS.outOfPlane, `${level} out of plane`);
    return bodies.flatMap((members) => freedomsOfBody(detector, members, inPlane, outOfPlane));
  };
  return [
    ...freedomsOfBody(detector, all, 'whole', 'whole'),
    ...ofLevel('groups', groupsOf(detector)),
    ...ofLevel(
      'panels',
      all.map((n) => [n]),
    ),
  ];
}

/** Each panel's motion, for so much of each freedom. That of the whole detector is left out. */
export function motionsOf(
  { panels }: Detector,
  freedoms: readonly Freedom[],
  amounts: ArrayLike<number>,
): PanelMotion[] {
  const totals = panels.map((): PanelMotion => ({ shift: AT_REST, turn: AT_REST }));
  for (const [i, { family, motions }] of freedoms.entries())
    for (const [n, { shift, turn }] of family === 'whole' ? [] : motions)
      totals[n] = {
        shift: add(totals[n].shift, scale(shift, amounts[i])),
        turn: add(totals[n].turn, scale(turn, amounts[i])),
      };
  return totals;
}
