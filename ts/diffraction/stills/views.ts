// A run of stills for the frame viewer, gathered from its blocks.
import type { Mat3 } from '../../numeric/vec3.js';
import type { ViewedSweep } from '../frame-views.js';
import type { SpotOptions } from '../images/options.js';
import type { Sweep } from '../images/sweep.js';
import type { MeasuredBlock } from './blocks.js';
import { predictStills } from './integrate-stills.js';

export class StillViews implements ViewedSweep {
  readonly sweep: Sweep;
  /** Of each frame that was indexed. */
  private readonly bases: (Mat3 | undefined)[] = [];
  private lesson: MeasuredBlock['lesson'];

  constructor(
    sweep: Sweep,
    readonly search: SpotOptions,
  ) {
    this.sweep = { ...sweep, scan: { ...sweep.scan, step: 0 } };
  }

  /** The blocks come in order. */
  add({ stills, lesson }: MeasuredBlock): void {
    this.bases.push(...stills.map(({ basis }) => basis));
    this.lesson ??= lesson;
  }

  readonly instrumentAt: ViewedSweep['instrumentAt'] = () => this.lesson?.geometry;

  readonly predict: ViewedSweep['predict'] = (runtime, frame) => {
    const { lesson } = this;
    const basis = this.bases[frame];
    return lesson && basis && predictStills(runtime, lesson.geometry, lesson.window, [{ frame, basis }]);
  };
}
