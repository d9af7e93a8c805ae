// What follows from an experiment, and the form in which engines take it (kernels/diffraction/sweep_model.hpp).
import { DEGREE, type Mat3, matrixOf, multiply, norm, scale, subtract, unit } from '../numeric/vec3.js';
import type { ModelParams } from './engines.js';
import { type Experiment, referencePanel, type SweepGeometry } from './experiment.js';
import { detectorDistance, pixelPosition, pointOn } from './images/placement.js';
import { planeOf } from './panel-plane.js';

export function modelParams({ detector, beam, goniometer, scan }: SweepGeometry): ModelParams {
  const panel = referencePanel(detector);
  return {
    s0: scale(beam.direction, 1 / beam.wavelength),
    panels: detector.panels.map(planeOf),
    thickness: panel.sensorThickness,
    attenuation: panel.sensorAttenuation,
    polarisationAxis: beam.polarisationAxis,
    polarisationFraction: beam.polarisationFraction,
    width: detector.width,
    height: detector.height,
    axis: goniometer.axis,
    start: scan.start * DEGREE,
    step: scan.step * DEGREE,
    frames: scan.frames,
  };
}

/** The knots as mounted: at φ = 0 in the laboratory. */
export const mountedKnots = ({ geometry, crystal }: Experiment): Float64Array =>
  Float64Array.from(crystal.knots.flatMap((knot) => multiply(geometry.goniometer.mounting, knot)));

/** The knot before z, in frames, and the share of the next one there. */
export function knotBefore(knots: number, frames: number, z: number): [number, number] {
  const t = Math.min(Math.max(z / frames, 0), 1) * (knots - 1);
  const k = Math.max(0, Math.min(Math.floor(t), knots - 2));
  return [k, t - k];
}

export function orientationAt({ geometry, crystal: { knots } }: Experiment, z: number): Mat3 {
  const [k, t] = knotBefore(knots.length, geometry.scan.frames, z);
  return t === 0 ? knots[k] : matrixOf((i) => (1 - t) * knots[k][i] + t * knots[k + 1][i]);
}

/** In degrees. */
export const sweepWidth = ({ scan }: SweepGeometry): number => Math.abs(scan.step) * scan.frames;

/** The length in 1/Å that one pixel spans near the beam. */
export const reciprocalPixel = (geometry: SweepGeometry): number =>
  referencePanel(geometry.detector).pixelSize[0] / (detectorDistance(geometry.detector) * geometry.beam.wavelength);

/** 1/d at a place on the detector, without parallax. */
export function inverseResolutionAt({ detector, beam }: SweepGeometry, x: number, y: number): number {
  return norm(subtract(unit(pixelPosition(detector, x, y)), beam.direction)) / beam.wavelength;
}

/** The best resolution that the detector reaches, in a corner or, for one that wraps around, on an edge. */
export function detectorResolution({ detector, beam }: SweepGeometry): number {
  const shares = [0, 0.5, 1];
  const points = detector.panels.flatMap((panel) =>
    shares.flatMap((u) => shares.map((v) => pointOn(panel, u * panel.width, v * panel.height))),
  );
  return 1 / Math.max(...points.map((point) => norm(subtract(unit(point), beam.direction)) / beam.wavelength));
}
