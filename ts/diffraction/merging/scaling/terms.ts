// The kinds of term in ln G. kernels/diffraction/merging/scale_terms.cpp has their functions and restraints.
import { DIRECTION_SIDE, HARMONIC_ORDER, PIXEL_SIDE, type ScalePart } from '../engines.js';
import type { Smoothness } from './band-matrix.js';

export interface Term {
  /** The numbers of its cells in the engines' table, and of its parameters. */
  cells: number;
  size: number;
  form: Omit<ScalePart, 'offset'>;
}

/** A value for each frame. */
export const curve = (frames: number, smoothness: Smoothness): Term => ({
  cells: frames,
  size: frames,
  form: { shape: 'curve', points: frames, ...smoothness },
});

/** Over the diffracted beam's direction in the crystal. The incident beam's absorption is part of the frame's scale. */
export const ABSORPTION_SURFACE: Term = {
  cells: DIRECTION_SIDE * DIRECTION_SIDE,
  size: HARMONIC_ORDER * (HARMONIC_ORDER + 2),
  form: { shape: 'harmonics', points: 1, width: 0, drift: 0, level: 0.04 },
};

/** Over the detector's face, bilinear between knots. `level` is the standard deviation expected of each beforehand. */
const detectorSurface = (knots: number, level: number): Term => ({
  cells: PIXEL_SIDE * PIXEL_SIDE,
  size: knots * knots,
  form: { shape: 'grid', points: knots, width: 0, drift: 0, level },
});

export const MODULATION_SURFACE = detectorSurface(9, 0.03);
/** For shadows and uneven modules. */
export const FINE_MODULATION_SURFACE = detectorSurface(25, 0.05);
