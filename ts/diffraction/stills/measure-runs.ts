// Measures every run of stills. A unit of work is a block of frames.
import type { AnalysisContext } from '../../job/analysis.js';
import { divide, once, perGroup } from '../../job/units.js';
import { keepingWarnings } from '../../job/warnings.js';
import { sum } from '../../numeric/linalg.js';
import type { Mat3 } from '../../numeric/vec3.js';
import { scanIfAsked } from '../images/commands/common.js';
import type { Sweep } from '../images/sweep.js';
import { type Lesson, type MeasuredBlock, blockCount } from './blocks.js';
import type { StillsOptions } from './options.js';
import { StillRun } from './still-run.js';
import { refineOverAllStills } from './whole-run.js';

export interface MeasuredRun {
  /** As its headers describe it. */
  sweep: Sweep;
  /** With the pre-scan's mask. A gather has to scan again for it. */
  scanned(): Promise<Sweep>;
  /** The frames of the runs before it. */
  framesBefore: number;
  blocks: MeasuredBlock[];
  /** Absent if no still is indexed. */
  lesson?: Lesson;
}

/** `given` is the user's primitive cell. Without it, the first run that shows a lattice gives the others theirs. */
export async function measureRuns(
  context: AnalysisContext,
  sweeps: readonly Sweep[],
  given: Mat3 | undefined,
  options: StillsOptions,
): Promise<MeasuredRun[]> {
  // Its warnings wait for the sweep's turn.
  const scanned = perGroup(context, async (group) => {
    const own = keepingWarnings({ ...context, warn() {} });
    const [sweep, found] = await scanIfAsked(own, sweeps[group], options.prescan ?? true);
    const beamCentres = (found?.beamCentres ?? []).map(({ x, y }) => [x, y] as const);
    return { sweep, beamCentres, warnings: own.warnings };
  });
  const cellFor = once(async (group: number): Promise<Mat3 | undefined> =>
    given || group === 0 ? given : ((await cellFor(group - 1)) ?? (await runOf(group - 1)).cell),
  );
  const runOf = perGroup(context, async (group): Promise<StillRun> => {
    const cell = await cellFor(group);
    const { sweep, beamCentres } = await scanned(group);
    return StillRun.learn(context, sweep, { cell, beamCentres }, options);
  });
  const blocks = divide(context, {
    stage: 'blocks of stills',
    counts: sweeps.map(blockCount),
    most: 1,
    async compute({ runtime, group, first, advance }) {
      advance(0);
      const warnings = first === 0 ? (await scanned(group)).warnings : [];
      return { warnings, block: await (await runOf(group)).measure(runtime, first) };
    },
  });

  const runs = sweeps.map((sweep, group): MeasuredRun => ({
    sweep,
    scanned: async () => (await scanned(group)).sweep,
    framesBefore: sum(sweeps.slice(0, group).map(({ scan }) => scan.frames)),
    blocks: [],
  }));
  for await (const { group, value } of blocks) {
    value.warnings.forEach((warning) => context.warn(warning));
    runs[group].blocks.push(value.block);
    runs[group].lesson ??= value.block.taught;
  }
  for (const run of runs) {
    const { lesson } = run;
    if (lesson) Object.assign(run, await refineOverAllStills(context, run.scanned, { ...run, lesson }, options));
  }
  const dropped = sum(runs.flatMap((run) => run.blocks.map((block) => block.dropped)));
  if (dropped > 0) context.warn(`${dropped} reflections were left out on crowded frames: see --max-per-frame.`);
  return runs;
}
