// The normal equations of a detector's rigid bodies, from how far spots lie from their predictions.
// Each pattern's lattice may deform freely, and is eliminated, so that no error of a crystal passes for one of a panel.
import { median, range, square } from '../../numeric/linalg.js';
import { cholesky, inner, solveLower } from '../../numeric/matrix.js';
import {
  type Mat3,
  type Vec3,
  apply,
  cross,
  dot,
  fromColumns,
  inverse,
  norm,
  row,
  scale,
  subtract,
  transpose,
} from '../../numeric/vec3.js';
import type { Panel, SweepGeometry } from '../experiment.js';
import { pointOn } from '../images/placement.js';
import type { Freedom } from './bodies.js';
import { type PanelMotion, axesOf, centreOf } from './motions.js';

export interface FittedSpot {
  /** The number of its panel. */
  panel: number;
  /** In pixels of the stored frame. */
  x: number;
  y: number;
  /** Observed less predicted, in pixels along the fast and the slow direction. */
  miss: readonly [number, number];
}

/** The spots of one lattice in about one orientation: a crystal on a still, or a few degrees of a sweep. */
export interface Pattern {
  geometry: SweepGeometry;
  spots: FittedSpot[];
}

export interface PanelEquations {
  /** The rows of its lower triangle. */
  matrix: Float64Array[];
  gradient: Float64Array;
}

/** The nine elements of the matrix that deforms a pattern's reciprocal lattice, and the standard deviation of each. */
const DEFORMATIONS = 9;
const USUAL_DEFORMATION = 0.01;
const MAD_TO_SIGMA = 1.4826;
/** In pixels: no centroid is trusted further. */
const LEAST_SCATTER = 0.05;
/** The χ² of a spot at which its weight has fallen to a half. */
const ROBUSTNESS = 6;
/** A panel with fewer spots cannot say where their middle is. */
const LEAST_FOR_MEDIAN = 5;

export const positionOf = (panel: Panel, x: number, y: number): Vec3 =>
  pointOn(panel, x - panel.corner[0], y - panel.corner[1]);

/** Its first two rows take a step in millimetres, beside a position on the panel, to the pixels by which a ray through it moves. */
export const pixelsPerStep = ({ fast, slow, pixelSize }: Panel, position: Vec3): Mat3 =>
  inverse(fromColumns(scale(fast, pixelSize[0]), scale(slow, pixelSize[1]), position));

/** Where a panel's misses gather, and how widely they scatter about that. */
interface Scatter {
  middle: number[];
  sigma: number;
}

/** A panel that is out of place keeps its weight, as its spots miss alike. One with only stray spots loses it. */
function scatterOfPanels(patterns: readonly Pattern[], count: number): Scatter[] {
  const misses = range(count).map((): FittedSpot['miss'][] => []);
  for (const { spots } of patterns) for (const { panel, miss } of spots) misses[panel].push(miss);
  const middles = misses.map((own) =>
    [0, 1].map((axis) => (own.length < LEAST_FOR_MEDIAN ? 0 : median(own.map((miss) => miss[axis])))),
  );
  const distances = misses.map((own, n) =>
    own.flatMap((miss) => miss.map((v, axis) => Math.abs(v - middles[n][axis]))),
  );
  const usual = Math.max(LEAST_SCATTER, MAD_TO_SIGMA * median(distances.flat()));
  return middles.map((middle, n) => ({ middle, sigma: Math.max(usual, MAD_TO_SIGMA * median(distances[n]) || 0) }));
}

function weightOf({ miss }: FittedSpot, { middle, sigma }: Scatter): number {
  const chi2 = (square(miss[0] - middle[0]) + square(miss[1] - middle[1])) / square(sigma);
  return 1 / (square(sigma) * (1 + chi2 / ROBUSTNESS));
}

/** One pattern's own equations, and how they are coupled with each freedom that its spots feel. */
class Deformation {
  private readonly matrix = range(DEFORMATIONS).map((i) =>
    new Float64Array(DEFORMATIONS).fill(1 / square(USUAL_DEFORMATION), i, i + 1),
  );
  private readonly gradient = new Float64Array(DEFORMATIONS);
  private readonly couplings = new Map<number, Float64Array>();

  /** A residual that changes by `direction`·δq for a change δq of the lattice point `q`, and by `slopes` with `freedoms`. */
  add(
    weight: number,
    residual: number,
    direction: Vec3,
    q: Vec3,
    freedoms: number[] = [],
    slopes: number[] = [],
  ): void {
    const own = direction.flatMap((part) => scale(q, part));
    const addOwn = (sums: Float64Array, factor: number): void => {
      for (let i = 0; i < DEFORMATIONS; i++) sums[i] += weight * factor * own[i];
    };
    this.matrix.forEach((sums, i) => addOwn(sums, own[i]));
    addOwn(this.gradient, residual);
    freedoms.forEach((freedom, i) => {
      if (!this.couplings.has(freedom)) this.couplings.set(freedom, new Float64Array(DEFORMATIONS));
      addOwn(this.couplings.get(freedom)!, slopes[i]);
    });
  }

  /** Takes from the equations what the deformation can explain: their Schur complement. */
  eliminateFrom({ matrix, gradient }: PanelEquations): void {
    const lower = cholesky(this.matrix)!;
    const pull = solveLower(lower, this.gradient);
    const freedoms = [...this.couplings.keys()].sort((a, b) => a - b);
    const whitened = freedoms.map((freedom) => solveLower(lower, this.couplings.get(freedom)!));
    freedoms.forEach((freedom, i) => {
      gradient[freedom] -= inner(whitened[i], pull);
      for (let j = 0; j <= i; j++) matrix[freedom][freedoms[j]] -= inner(whitened[i], whitened[j]);
    });
  }
}

/** The patterns' geometries have the panels moved by `motions`, if there are any. The equations are for the panels as stated. */
export function panelEquations(
  patterns: readonly Pattern[],
  freedoms: readonly Freedom[],
  motions: readonly PanelMotion[],
): PanelEquations {
  const count = patterns[0].geometry.detector.panels.length;
  const scatters = scatterOfPanels(patterns, count);
  const felt = range(count).map((n) => range(freedoms.length).filter((i) => freedoms[i].motions.has(n)));
  const equations = {
    matrix: freedoms.map((_, i) => new Float64Array(i + 1)),
    gradient: new Float64Array(freedoms.length),
  };

  function addSpot({ detector, beam }: SweepGeometry, spot: FittedSpot, deformation: Deformation): void {
    const panel = detector.panels[spot.panel];
    const position = positionOf(panel, spot.x, spot.y);
    const ray = scale(position, 1 / norm(position));
    const q = scale(subtract(ray, beam.direction), 1 / beam.wavelength);
    const millimetresPerQ = norm(position) * beam.wavelength;
    const toPanel = transpose(axesOf(panel));
    const lever = apply(toPanel, subtract(position, centreOf(panel)));
    const toPixels = pixelsPerStep(panel, position);
    const weight = weightOf(spot, scatters[spot.panel]);
    const own = felt[spot.panel];
    for (const axis of [0, 1]) {
      const byShift = apply(toPanel, row(toPixels, axis));
      const byTurn = cross(lever, byShift);
      // A spot moves against its panel.
      const slopeOf = ({ shift, turn }: PanelMotion): number => -dot(byShift, shift) - dot(byTurn, turn);
      const slopes = own.map((i) => slopeOf(freedoms[i].motions.get(spot.panel)!));
      const residual = spot.miss[axis] + (motions.length > 0 ? slopeOf(motions[spot.panel]) : 0);
      own.forEach((freedom, i) => {
        equations.gradient[freedom] += weight * slopes[i] * residual;
        for (let j = 0; j <= i; j++) equations.matrix[freedom][own[j]] += weight * slopes[i] * slopes[j];
      });
      deformation.add(weight, residual, scale(row(toPixels, axis), millimetresPerQ), q, own, slopes);
    }
    // The lattice point stays as far from the Ewald sphere as it is.
    deformation.add(weight, 0, scale(ray, millimetresPerQ / panel.pixelSize[0]), q);
  }

  for (const { geometry, spots } of patterns) {
    const deformation = new Deformation();
    for (const spot of spots) addSpot(geometry, spot, deformation);
    deformation.eliminateFrom(equations);
  }
  return equations;
}
