// The refinement of several rigid bodies, each in turn beside the others.
import { sum } from '../../numeric/linalg.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Body, Pose } from './body.js';
import { Target, type Normalised, type Scored } from './target.js';

export interface Placed {
  body: Body;
  pose: Pose;
}

/** The strength that is left for one more body. */
export const spareStrength = (placed: readonly Placed[]): number =>
  Math.sqrt(Math.max(0.01, 0.98 - sum(placed.map(({ pose }) => pose.strength * pose.strength))));

/** Each result's scores are those of the whole, as it stood after that body's last turn. */
export async function refineJointly<T extends Placed>(
  runtime: Runtime,
  normalised: Normalised,
  bodies: readonly T[],
  rounds: number,
): Promise<(T & { pose: Scored })[]> {
  const current = [...bodies];
  for (let turn = 0; turn < (current.length > 1 ? rounds * current.length : 1); turn++) {
    const moving = current[turn % current.length];
    const others = current.filter((other) => other !== moving);
    using target = await Target.open(runtime, normalised, moving.body, others);
    const [pose] = await target.refine([moving.pose], {
      steps: 30,
      mostStrength: spareStrength(others),
      tolerance: 0.002,
    });
    current[turn % current.length] = { ...moving, pose };
  }
  return current as (T & { pose: Scored })[];
}
