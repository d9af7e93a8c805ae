// The packing test: how much of a pose's trace runs into its symmetry mates or the copies already placed.
import type { SpaceGroup } from '../../crystal/space-group.js';
import type { UnitCell } from '../../crystal/unit-cell.js';
import { range } from '../../numeric/linalg.js';
import { add, apply } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import { symmetryParams, toCartesian } from '../grid.js';
import { positionOf } from '../model.js';
import { packPoses, type Pose } from '../placement/body.js';
import { clashesEngine } from '../placement/engines.js';
import type { Copy, SearchBody } from './search-body.js';

/** By default, this share of a trace may clash, as a homologue's loops may differ. */
export const USUAL_MOST_CLASHES = 0.1;
/** Before refinement a right pose may clash this much more. */
export const UNREFINED_ALLOWANCE = 0.15;
/** A pose with this share of clashes lies on top of another copy. */
export const OVERLAID = 0.5;
/** Points of two traces clash within this many ångströms. */
const CLASH_DISTANCE = 3;

function traceInPlace({ component: { trace }, pose }: Copy): number[] {
  const points = range(trace.length / 3).map((i) => positionOf({ xyz: trace }, i));
  return points.flatMap((point) => add(apply(pose.rotation, point), pose.centre));
}

export class Packing {
  /** The highest TFZ among the poses that were turned down, for the message of a failed search. */
  clashingZ = 0;
  private readonly placedPoints: Float32Array;

  constructor(
    private readonly runtime: Runtime,
    private readonly cell: UnitCell,
    private readonly component: SearchBody,
    placed: readonly Copy[],
    private readonly mostClashes: number,
  ) {
    this.placedPoints = new Float32Array(placed.flatMap(traceInPlace));
  }

  /** For each pose, the share of its trace that clashes. */
  async clashesOf(group: SpaceGroup, poses: Pose[]): Promise<number[]> {
    const { probes, trace } = this.component;
    const { clashes } = await this.runtime.evaluate(
      clashesEngine,
      { symmetry: symmetryParams(group), toCartesian: toCartesian(this.cell), distance: CLASH_DISTANCE },
      { poses: packPoses(poses), probes, trace, placed: this.placedPoints },
    );
    return Array.from(clashes, (count) => (3 * count) / probes.length);
  }

  /** Whether a pose packs. One that does not is remembered in `clashingZ`, unless it merely repeats a placed copy. */
  admits(translationZ: number, clashes: number, allowance = 0): boolean {
    if (clashes <= this.mostClashes + allowance) return true;
    if (clashes < OVERLAID) this.clashingZ = Math.max(this.clashingZ, translationZ);
    return false;
  }
}
