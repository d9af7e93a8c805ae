// A small sweep with nothing aligned, from which the engines' conformance cases are made.
import { basisOfCell } from '../crystal/unit-cell.js';
import { range } from '../numeric/linalg.js';
import { inverse, multiply, rotation, unit } from '../numeric/vec3.js';
import { type Experiment, flatDetector, type Panel } from './experiment.js';

export function exampleSweep(knots: number, step = 1.5): Experiment {
  const orientation = inverse(basisOfCell([21, 27, 33, 84, 101, 95]));
  return {
    geometry: {
      detector: flatDetector({
        width: 131,
        height: 119,
        pixelSize: [0.172, 0.172],
        origin: [-11, 10.5, -30],
        fast: unit([1, 0.01, 0]),
        slow: unit([0.01, -1, 0.02]),
        sensorThickness: 0.45,
        sensorAttenuation: 4.2,
        gain: 1,
      }),
      beam: { wavelength: 1, direction: unit([0.002, 0, -1]), polarisationFraction: 0.99, polarisationAxis: [1, 0, 0] },
      goniometer: { axis: unit([1, 0.02, 0.01]), mounting: rotation([0, 1, 0], 0.3), axisStated: true },
      scan: { start: 17, step, frames: 5 },
    },
    crystal: { knots: range(knots).map((k) => multiply(rotation(unit([1, 2, 3]), 0.7 + 0.001 * k), orientation)) },
  };
}

/** The same with its lower rows on a second panel, which is set back and turned. */
export function withSecondPanel({ geometry, crystal }: Experiment): Experiment {
  const [whole] = geometry.detector.panels;
  const lower: Panel = { ...whole, corner: [0, 70], height: 49, origin: [-10, -2, -33], slow: unit([0.01, -1, 0.4]) };
  return {
    crystal,
    geometry: { ...geometry, detector: { ...geometry.detector, panels: [{ ...whole, height: 70 }, lower] } },
  };
}
