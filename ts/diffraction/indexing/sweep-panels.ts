// Refines the single panels of a detector against the spots of a crystal's sweeps.
import { range } from '../../numeric/linalg.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Detector, SweepGeometry } from '../experiment.js';
import { panelNumberAt } from '../images/placement.js';
import type { Pattern } from '../panels/equations.js';
import { withPanelsMoved } from '../panels/motions.js';
import { SPOTS_FOR_PANELS, refinePanels } from '../panels/refine-panels.js';
import { type Model, sweepOf } from './model.js';
import { type Observations, sampleOf } from './observations.js';
import { refine } from './refine.js';
import { assign, solve } from './solution.js';
import { spotsOfStretches, type Stretch } from './stretches.js';

/** The spots of this many degrees count as one pattern. */
const PATTERN_DEGREES = 10;
/** In pixels. A spot that is further from its prediction has none. */
const MOST_MISS = 50;

const layoutOf = ({ panels }: Detector): string => JSON.stringify(panels.map(({ corner }) => corner));

/** `positions` and `residuals` have three numbers for each spot. */
function patternsOfSweep(geometry: SweepGeometry, positions: Float64Array, residuals: Float64Array): Pattern[] {
  const patterns = new Map<number, Pattern>();
  for (const n of range(positions.length / 3)) {
    const [x, y, z] = positions.subarray(3 * n, 3 * n + 3);
    const miss = [residuals[3 * n], residuals[3 * n + 1]] as const;
    if (!miss.every((pixels) => Math.abs(pixels) < MOST_MISS)) continue;
    const wedge = Math.floor((z * geometry.scan.step) / PATTERN_DEGREES);
    if (!patterns.has(wedge)) patterns.set(wedge, { geometry, spots: [] });
    patterns.get(wedge)!.spots.push({ panel: panelNumberAt(geometry.detector, x, y), x, y, miss });
  }
  return [...patterns.values()];
}

/** `spots` are those of each sweep, and the model has an experiment for each stretch. The sweeps share the panels' motions. */
export async function withRefinedPanels(
  runtime: Runtime,
  start: Model,
  spots: readonly Observations[],
  stretches: readonly Stretch[],
): Promise<Model> {
  const [{ detector }] = start.headers;
  const isOneDetector = start.headers.every((header) => layoutOf(header.detector) === layoutOf(detector));
  if (detector.panels.length === 1 || !isOneDetector) return start;
  const sample = spotsOfStretches(sampleOf(spots, SPOTS_FOR_PANELS), stretches);
  return refinePanels<Model>(
    {
      detector,
      async patternsOf(model) {
        const { indexed } = await assign(runtime, model, sample);
        const { residuals } = await refine(runtime, model, indexed, 0);
        return indexed.flatMap(({ positions }, s) =>
          patternsOfSweep(sweepOf(model, s).geometry, positions, residuals[s]),
        );
      },
      async refitted(model, motions) {
        const headers = start.headers.map((own) => ({ ...own, detector: withPanelsMoved(own.detector, motions) }));
        return (await solve(runtime, { ...model, headers }, sample, 1)).model;
      },
    },
    start,
  );
}
