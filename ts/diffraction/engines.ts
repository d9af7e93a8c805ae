// A sweep and its crystal as the engines of indexing, integration and simulation take them (kernels/diffraction/sweep_model.hpp).
import { definePart } from '../runtime/engine.js';
import { list, real, record, type ValueOf, vector, whole } from '../runtime/params.js';
import { PANEL_PLANE } from './panel-plane.js';

export const DETECTOR_SIDE = whole(1, 1 << 15);
export const MOST_FRAMES = 1 << 24;

/** In the laboratory frame, in millimetres and radians. */
export const SWEEP_GEOMETRY = record('SweepGeometry', {
  s0: vector(),
  /** The first is the reference panel. */
  panels: list(PANEL_PLANE),
  thickness: real(0, 100),
  attenuation: real(0, 1e6),
  polarisationAxis: vector(),
  polarisationFraction: real(0, 1),
  width: DETECTOR_SIDE,
  height: DETECTOR_SIDE,
  axis: vector(),
  start: real(-1e4, 1e4),
  step: real(-2 * Math.PI, 2 * Math.PI),
  frames: whole(1, MOST_FRAMES),
});
export type ModelParams = ValueOf<typeof SWEEP_GEOMETRY>;

/** `knots` are those of `mountedKnots`. */
export const SWEEP_MODEL = definePart({
  name: 'SweepModel',
  params: { model: SWEEP_GEOMETRY },
  inputs: { knots: 'f64' },
});
