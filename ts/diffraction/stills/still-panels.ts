// Refines the single panels of a detector against the crystals on stills.
import { sum, thinned } from '../../numeric/linalg.js';
import { apply, inverse, norm, scale, subtract } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { SweepGeometry } from '../experiment.js';
import { panelNumberAt } from '../images/placement.js';
import { type Pattern, pixelsPerStep, positionOf } from '../panels/equations.js';
import { SPOTS_FOR_PANELS, refinePanels } from '../panels/refine-panels.js';
import { type Crystal, type FittedCrystal, type SpotErrors, spotsNearSphere } from './fit-crystals.js';
import { vectorOf } from './placed-spots.js';
import { type Calibrated, modelOf, placedAgain, refineGeometry } from './refine-geometry.js';

function patternOf(geometry: SweepGeometry, errors: SpotErrors, crystal: FittedCrystal): Pattern {
  const { detector, beam } = geometry;
  const { shot, basis } = crystal;
  const orientation = inverse(basis);
  const spots = spotsNearSphere(crystal, errors).map((spot) => {
    const [x, y] = shot.places.subarray(3 * spot, 3 * spot + 2);
    const panel = panelNumberAt(detector, x, y);
    const position = positionOf(detector.panels[panel], x, y);
    const vector = vectorOf(shot, spot);
    const [h, k, l] = apply(basis, vector).map(Math.round);
    const step = scale(subtract(vector, apply(orientation, [h, k, l])), norm(position) * beam.wavelength);
    const [alongFast, alongSlow] = apply(pixelsPerStep(detector.panels[panel], position), step);
    return { panel, x, y, miss: [alongFast, alongSlow] as const };
  });
  return { geometry, spots };
}

/** As many crystals, from all over the list, as have enough spots for the panels. */
export const sampleForPanels = <Own extends Pick<Crystal, 'spots'>>(crystals: readonly Own[]): Own[] =>
  thinned(crystals, Math.ceil((crystals.length * SPOTS_FOR_PANELS) / sum(crystals.map(({ spots }) => spots.length))));

/** With only a sample of the crystals. Undefined unless the spots ask for the panels to move. */
export async function withRefinedPanels(
  runtime: Runtime,
  { calibration, crystals }: Calibrated,
): Promise<Calibrated | undefined> {
  const { detector } = calibration.header;
  if (detector.panels.length === 1) return undefined;
  const start = { calibration, crystals: sampleForPanels(crystals) };
  const refined = await refinePanels<Calibrated>(
    {
      detector,
      async patternsOf(state) {
        const { geometry, errors } = modelOf(state.calibration);
        return state.crystals.map((crystal) => patternOf(geometry, errors, crystal));
      },
      async refitted(state, panelMotions) {
        const moved = { ...state.calibration, panelMotions };
        return refineGeometry(runtime, moved, await placedAgain(runtime, modelOf(moved), state.crystals), 2);
      },
    },
    start,
    calibration.panelMotions,
  );
  return refined === start ? undefined : refined;
}
