// The beam centre from the scattering that is the same all round the beam: background, or powder rings.
import { median, sum } from '../../../numeric/linalg.js';
import { cos, sin } from '../../../numeric/math.js';
import type { Runtime } from '../../../runtime/runtime.js';
import { referencePanel } from '../../experiment.js';
import { beamCentreOf, withBeamCentre } from '../placement.js';
import type { BeamCentre } from '../result-schemas.js';
import { MAX_SYMMETRY_SIDE, MAX_SYMMETRY_VALUE, symmetryCentres, type Binning } from '../ring-engines.js';
import { chordRange, ringGeometry, WHOLE_TURN, type BinSums, type Instrument } from '../rings.js';
import { MASKED } from '../sweep.js';
import { inCells, withCellSums, type Background } from './background.js';

const PLACES = MAX_SYMMETRY_SIDE * MAX_SYMMETRY_SIDE;

/** Each usable value's rank, from −127 to 127, so that no bright ring or spot outweighs the rest. */
function ranked(image: Int32Array): Int32Array {
  // Each value sorts with its place in the bits below it.
  const keys = new Float64Array(image.length);
  let count = 0;
  for (let i = 0; i < image.length; i++) if (image[i] >= 0) keys[count++] = image[i] * PLACES + i;
  keys.subarray(0, count).sort();
  const ranks = new Int32Array(image.length).fill(MASKED);
  for (let first = 0, end = 0; first < count; first = end) {
    const base = Math.floor(keys[first] / PLACES) * PLACES;
    while (end < count && keys[end] < base + PLACES) end++;
    const rank = Math.round(MAX_SYMMETRY_VALUE * ((first + end) / count - 1));
    for (let i = first; i < end; i++) ranks[keys[i] - base] = rank;
  }
  return ranks;
}

/** The best centres of symmetry, wherever the header puts the beam. The cells must be at most 256 a side. */
export async function centresOfSymmetry(
  runtime: Runtime,
  instrument: Instrument,
  { cell, image }: Background,
): Promise<BeamCentre[]> {
  const { width, height } = inCells(instrument, cell).detector;
  const { centres } = await runtime.call(
    symmetryCentres,
    { width, height, peaks: 3 },
    { values: ranked(await runtime.read(image)) },
  );
  const peaks = Array.from({ length: centres.length / 3 }, (_, i) => centres.slice(3 * i, 3 * i + 3));
  // What lies on the flank of a better peak is not a peak. Peaks are at least 6 cells apart.
  const apart = ([x, y]: number[], [u, v]: number[]): boolean => (x - u) * (x - u) + (y - v) * (y - v) > 8 * 8;
  return peaks
    .filter((peak, i) => peak[2] > 0.7 * peaks[0][2] && peaks.slice(0, i).every((better) => apart(peak, better)))
    .map(([x, y]) => ({ x: x * cell, y: y * cell, method: 'symmetry', uncertainty: cell }));
}

const SECTORS = 36;
const FEWEST_SECTORS = 8;
/** Over how many rings on each side a profile's slope is taken. Sharp rings want few, and a weak background many. */
const SLOPE_SPANS = [1, 3, 9, 27];
/** tan 60°. Beyond it, absorption spoils the symmetry. */
const MAX_TANGENT = 1.73;
const MAX_ROUNDS = 8;

/** The ratio of two sums over the sectors that `takes` accepts; NaN where they have no pixels. */
function profileOf(
  counts: Float64Array,
  weights: Float64Array,
  takes: (sector: number) => boolean = () => true,
): Float64Array {
  const rings = counts.length / SECTORS;
  const [total, weight] = [new Float64Array(rings), new Float64Array(rings)];
  for (let sector = 0; sector < SECTORS; sector++) {
    if (!takes(sector)) continue;
    for (let ring = 0; ring < rings; ring++) {
      total[ring] += counts[sector * rings + ring];
      weight[ring] += weights[sector * rings + ring];
    }
  }
  return total.map((value, ring) => value / weight[ring]);
}

function slopeOf(profile: Float64Array, span: number): Float64Array {
  return profile.map((_, ring) => {
    let [rise, run] = [0, 0];
    for (let k = 1; k <= span && ring >= k && ring + k < profile.length; k++) {
      const difference = profile[ring + k] - profile[ring - k];
      if (Number.isNaN(difference)) continue;
      rise += k * difference;
      run += 2 * k * k;
    }
    return rise / run;
  });
}

/** What the sectors have in common, and how each differs. NaN where there are no pixels. */
interface Profiles {
  mean: Float64Array;
  /** The mean of the even sectors, and of the odd ones. Not corrected: the corrections move with the trial centre. */
  halves: Float64Array[];
  /** What corrects a ring's mean. */
  correction: Float64Array;
  /** Sector by sector. */
  residuals: Float64Array;
  weights: Float64Array;
}

function compareSectors(sums: BinSums, rings: number): Profiles {
  const mean = profileOf(sums.counts, sums.polarised);
  const residuals = sums.counts.map((count, bin) => count / sums.polarised[bin] - mean[bin % rings]);
  const sizes = new Float64Array(SECTORS);
  for (let ring = 0; ring < rings; ring++) {
    // A spot or a grain moves one sector of one ring, which counts only as far as the others differ too.
    let usable = 0;
    for (let bin = ring; bin < residuals.length; bin += rings)
      if (Number.isFinite(residuals[bin])) sizes[usable++] = Math.abs(residuals[bin]);
    const limit = 4 * sizes.subarray(0, usable).sort()[usable >> 1];
    for (let bin = ring; bin < residuals.length; bin += rings)
      residuals[bin] = Math.max(-limit, Math.min(limit, residuals[bin]));
  }
  const halves = [0, 1].map((parity) => profileOf(sums.counts, sums.pixels, (sector) => sector % 2 === parity));
  return { mean, halves, correction: profileOf(sums.pixels, sums.polarised), residuals, weights: sums.polarised };
}

/** Whether two halves of the data slope the same way beyond chance. A flat background says nothing of its centre. */
function slopesAgree(one: Float64Array, other: Float64Array, span: number): boolean {
  const rings = [...one.keys()].filter((ring) => Number.isFinite(one[ring] + other[ring]));
  const [agreement, independent] = [
    sum(rings.map((ring) => Math.sign(one[ring] * other[ring]))) / rings.length,
    rings.length / span,
  ];
  return independent >= 8 && agreement > Math.min(0.7, 3 / Math.sqrt(independent));
}

/**
 * How far out, in rings, each sector's profile lies from the mean one, allowing each its own scale. The slope of the odd
 * sectors is multiplied by that of the even ones, so that their noise does not shrink the result.
 */
function sectorShifts(
  { mean, halves, correction, residuals, weights }: Profiles,
  span: number,
): { angle: number; shift: number; weight: number }[] {
  const slopes = (over: number): Float64Array[] =>
    halves.map((half) => slopeOf(half, over).map((slope, ring) => slope * correction[ring]));
  const [[wideEven, wideOdd], [fineEven, fineOdd]] = [slopes(span), slopes(1)];
  if (!slopesAgree(wideEven, wideOdd, span)) return [];
  const shifts = [];
  for (let sector = 0; sector < SECTORS; sector++) {
    // Weighted sums of products of the level, the fine and the wide slope, and the residual.
    let [ll, lf, wl, wf, lr, wr] = [0, 0, 0, 0, 0, 0];
    for (let ring = 0, bin = sector * mean.length; ring < mean.length; ring++, bin++) {
      const level = mean[ring];
      const wide = (wideEven[ring] + wideOdd[ring]) / 2;
      const fine = (fineEven[ring] + fineOdd[ring]) / 2;
      if (!(level > 0 && Number.isFinite(residuals[bin] + wide + fine))) continue;
      const weight = weights[bin] / level;
      ll += weight * level * level;
      lf += weight * level * fine;
      wl += weight * wide * level;
      wf += (weight * (wideEven[ring] * fineOdd[ring] + wideOdd[ring] * fineEven[ring])) / 2;
      lr += weight * level * residuals[bin];
      wr += weight * wide * residuals[bin];
    }
    const weight = wf - (wl * lf) / ll;
    if (weight > 0)
      shifts.push({
        angle: (2 * Math.PI * (sector + 0.5)) / SECTORS - Math.PI,
        shift: ((wl * lr) / ll - wr) / weight,
        weight,
      });
  }
  return shifts;
}

/** The offset whose projections the shifts are, with Tukey's weights against the sectors that disagree. */
function fitOffset(shifts: ReturnType<typeof sectorShifts>): { offset: number[]; error: number } | undefined {
  if (shifts.length < FEWEST_SECTORS) return undefined;
  const usual = median(shifts.map(({ weight }) => weight));
  const rows = shifts.map(({ angle, shift, weight }) =>
    [cos(angle), sin(angle), shift].map((value) => value * Math.sqrt(Math.min(1, weight / usual))),
  );
  let trust = rows.map(() => 1);
  let fit = { offset: [0, 0], error: Infinity };
  for (let round = 0; round < 6; round++) {
    const moment = (i: number, j: number): number =>
      rows.reduce((total, row, k) => total + trust[k] * row[i] * row[j], 0);
    const [xx, xy, yy, xs, ys] = [moment(0, 0), moment(0, 1), moment(1, 1), moment(0, 2), moment(1, 2)];
    const determinant = xx * yy - xy * xy;
    const offset = [(yy * xs - xy * ys) / determinant, (xx * ys - xy * xs) / determinant];
    const misfits = rows.map(([x, y, shift]) => Math.abs(shift - x * offset[0] - y * offset[1]));
    const spread = 1.4826 * median(misfits) + 1e-9;
    fit = { offset, error: spread * Math.sqrt((xx + yy) / determinant) };
    trust = misfits
      .map((misfit) => Math.max(0, 1 - (misfit * misfit) / (22 * spread * spread)))
      .map((root) => root * root);
  }
  return Number.isFinite(fit.error) ? fit : undefined;
}

/** One step of the fit, in cells. */
async function stepToCentre(
  runtime: Runtime,
  cells: Instrument,
  { image }: Background,
): Promise<{ step: number[]; error: number } | undefined> {
  const [{ fast: fastStep, slow: slowStep, origin }] = ringGeometry(cells).panels;
  const [x, y] = beamCentreOf(cells.detector, cells.beam.direction) ?? [NaN, NaN];
  const [ringWidth, alongBeam] = [
    referencePanel(cells.detector).pixelSize[0],
    origin[2] + x * fastStep[2] + y * slowStep[2],
  ];
  const [low, high] = chordRange(cells).map((chord) => {
    const cosine = Math.max(0.01, 1 - (chord * chord) / 2);
    return Math.min(MAX_TANGENT, Math.sqrt(1 - cosine * cosine) / cosine);
  });
  const rings = Math.min(2048, Math.ceil(((high - low) * alongBeam) / ringWidth));
  if (!(rings > 8)) return undefined;
  const radialRange = [low, low + (rings * ringWidth) / alongBeam];
  const binning: Binning = {
    radial: 'tangent',
    radialRange,
    rings,
    sectors: SECTORS,
    azimuthRange: WHOLE_TURN,
    corrections: true,
  };
  const profiles = await withCellSums(runtime, cells, image, binning, (sums) => compareSectors(sums, rings));
  const fits = SLOPE_SPANS.flatMap((span) => fitOffset(sectorShifts(profiles, span)) ?? []);
  if (fits.length === 0) return undefined;
  const { offset, error } = fits.reduce((best, fit) => (fit.error < best.error ? fit : best));
  const perCell = (fastStep[0] * slowStep[1] - fastStep[1] * slowStep[0]) / ringWidth;
  const step = [
    (offset[0] * slowStep[1] - offset[1] * slowStep[0]) / perCell,
    (offset[1] * fastStep[0] - offset[0] * fastStep[1]) / perCell,
  ];
  return { step, error };
}

/** Moves a trial centre until every sector has the same radial profile. Undefined if the background does not say where. */
export async function centreOfBackground(
  runtime: Runtime,
  instrument: Instrument,
  background: Background,
  start: readonly number[],
): Promise<BeamCentre | undefined> {
  const { cell } = background;
  const { detector, beam } = instrument;
  const longestStep = Math.max(detector.width, detector.height) / cell / 20;
  let [x, y] = start;
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const fit = await stepToCentre(
      runtime,
      inCells({ beam, detector: withBeamCentre(detector, [x, y], beam.direction) }, cell),
      background,
    );
    if (!fit || fit.error > longestStep) return undefined;
    const length = Math.sqrt(fit.step[0] * fit.step[0] + fit.step[1] * fit.step[1]);
    const taken = cell * Math.min(1, longestStep / length);
    [x, y] = [x + taken * fit.step[0], y + taken * fit.step[1]];
    if (length < Math.max(0.2, fit.error)) return { x, y, method: 'background', uncertainty: cell * fit.error };
  }
  return undefined;
}
