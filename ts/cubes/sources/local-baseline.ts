// The baseline along one source's line of sight: a continuum too faint for the background to hold, or a ripple.
import { indicesWhere, median, range, square, sum } from '../../numeric/linalg.js';
import { cos, sin } from '../../numeric/math.js';
import { solvePositive } from '../../numeric/matrix.js';
import { hasContinuumIn } from '../background/model.js';
import { type Block, boxAround, type Box, perAxis } from '../box.js';
import { sharedOver } from '../noise-shape.js';
import { readCleaned, readStandardised, type Scene } from './scene.js';
import { APERTURE, skySigma, type Template, underSpot } from './template.js';

export interface LocalBaseline {
  /** What takes it off. */
  stamp: Block;
  isRipple: boolean;
  /** The channels that it was fitted to, which sets its own error. */
  freeChannels: number;
}

/** The channels on each side of the line that are looked at, and the fewest that can show a baseline. */
const REACH = 112;
const FEWEST_FREE = 24;
/** The free channels are judged in this many blocks, of which those 3σ from the median hold other lines. */
const BLOCKS = 12;
const OUTLYING = 3;
/** The S/N that a level needs, and that each side of the line needs with the same sign. */
const LEVEL_SNR = 3;
const SIDE_SNR = 1;
/** The χ² that a ripple must explain, among some hundred periods, and the S/N that its crests and its troughs each need. */
const RIPPLE_CHI2 = 24;
const HALF_WAVE_SNR = 2.5;
const FEWEST_CYCLES = 1.75;
const SHORTEST_PERIOD = 8;

/** A spectrum under a template, in units of the noise of broad features, and its channels outside the line. */
interface Sightline {
  values: Float64Array;
  free: number[];
  centre: number;
}

/** A baseline's shape at every channel, and the channels to fit it to. */
interface Waveform {
  values: number[];
  free: number[];
  isRipple: boolean;
}

function findLevel({ values, free, centre }: Sightline, isExpected: boolean): Waveform | undefined {
  const count = Math.min(BLOCKS, free.length >> 2);
  const blocks = range(count).map((k) => free.slice(Math.floor((k * free.length) / count), Math.floor(((k + 1) * free.length) / count)));
  const totalOf = (channels: number[]): number => sum(channels.map((z) => values[z]));
  const middle = median(blocks.map((block) => totalOf(block) / block.length));
  const kept = blocks.filter((block) => Math.abs(totalOf(block) - middle * block.length) < OUTLYING * Math.sqrt(block.length)).flat();
  const snrOf = (channels: number[]): number => totalOf(channels) / Math.sqrt(channels.length);
  const sides = [kept.filter((z) => z < centre), kept.filter((z) => z > centre)].filter((side) => 2 * side.length >= FEWEST_FREE);
  const level = snrOf(kept);
  const isSeen = Math.abs(level) > LEVEL_SNR && sides.every((side) => Math.sign(level) * snrOf(side) > SIDE_SNR);
  if (3 * kept.length < 2 * free.length || !(isSeen || isExpected)) return undefined;
  return { values: Array.from(values, () => 1), free: kept, isRipple: false };
}

/** The level and the sinusoid of a frequency, in cycles a channel, that fit best; and the χ² that the sinusoid explains. */
function fitWave({ values, free }: Sightline, frequency: number): { chi2: number; terms: ArrayLike<number> } {
  const [stepCos, stepSin] = [cos(2 * Math.PI * frequency), sin(2 * Math.PI * frequency)];
  let [c, s, sumC, sumS, sumCC, sumCS, sumY, sumYC, sumYS] = [1, 0, 0, 0, 0, 0, 0, 0, 0];
  for (let z = 0, n = 0; n < free.length; z++) {
    if (z === free[n]) {
      sumC += c;
      sumS += s;
      sumCC += c * c;
      sumCS += c * s;
      sumY += values[z];
      sumYC += values[z] * c;
      sumYS += values[z] * s;
      n++;
    }
    const next = c * stepCos - s * stepSin;
    s = s * stepCos + c * stepSin;
    c = next;
  }
  const count = free.length;
  const [cc, cs, ss] = [sumCC - square(sumC) / count, sumCS - (sumC * sumS) / count, count - sumCC - square(sumS) / count];
  const [yc, ys] = [sumYC - (sumY * sumC) / count, sumYS - (sumY * sumS) / count];
  const chi2 = (ss * yc * yc - 2 * cs * yc * ys + cc * ys * ys) / (cc * ss - cs * cs);
  if (!(chi2 > RIPPLE_CHI2)) return { chi2: 0, terms: [] };
  const terms = solvePositive([count, sumC, sumS, sumC, sumCC, sumCS, sumS, sumCS, count - sumCC], [sumY, sumYC, sumYS]);
  return terms ? { chi2, terms } : { chi2: 0, terms: [] };
}

function findRipple(sightline: Sightline): Waveform | undefined {
  const { values, free } = sightline;
  const frequencies = range(4 * (values.length / SHORTEST_PERIOD - FEWEST_CYCLES)).map((k) => (FEWEST_CYCLES + k / 4) / values.length);
  const bestOf = (tried: number[]): ReturnType<typeof fitWave> & { frequency: number } =>
    tried.map((frequency) => ({ frequency, ...fitWave(sightline, frequency) })).reduce((a, b) => (b.chi2 > a.chi2 ? b : a));
  const rough = bestOf(frequencies);
  if (rough.chi2 === 0) return undefined;
  const { frequency, terms } = bestOf(range(21).map((k) => rough.frequency + (k - 10) / 50 / values.length));
  const wave = range(values.length).map((z) => terms[1] * cos(2 * Math.PI * frequency * z) + terms[2] * sin(2 * Math.PI * frequency * z));
  // Another line along the same sight gives power too, but to one side of zero only, and in one place.
  const halves = [free.slice(0, free.length >> 1), free.slice(free.length >> 1)];
  const parts = [...halves, ...[1, -1].map((side) => free.filter((z) => side * wave[z] > 0))];
  const isEverywhere = parts.every((part) => {
    const power = sum(part.map((z) => square(wave[z])));
    const seen = sum(part.map((z) => wave[z] * values[z]));
    return seen > HALF_WAVE_SNR * Math.sqrt(power) && seen > 0.4 * power;
  });
  return isEverywhere ? { values: wave.map((value) => terms[0] + value), free, isRipple: true } : undefined;
}

/** Fits the waveform to each pixel, as the source of the baseline need not be where the line's is. */
async function stampOf(scene: Scene, box: Box, waveform: Waveform): Promise<Block> {
  const { values, sigmaAt } = await readCleaned(scene, box);
  const [left, top, front] = box.origin;
  const area = box.size[0] * box.size[1];
  const stamp = new Float32Array(values.length);
  for (let pixel = 0; pixel < area; pixel++) {
    let [projected, power] = [0, 0];
    for (const z of waveform.free) {
      if (!values[z * area + pixel]) continue;
      const weight = waveform.values[z] / square(sigmaAt(left + (pixel % box.size[0]), top + Math.floor(pixel / box.size[0]), front + z));
      projected += weight * values[z * area + pixel];
      power += weight * waveform.values[z];
    }
    for (let z = 0; power > 0 && z < box.size[2]; z++) stamp[z * area + pixel] = (-projected / power) * waveform.values[z];
  }
  return { ...box, values: stamp };
}

/** Above this S/N a source's own wings would pass for a baseline, and a faint one could not matter to it. */
const BRIGHT = 50;

export async function findLocalBaseline(scene: Scene, template: Template): Promise<LocalBaseline | undefined> {
  const { input, background, shape } = scene;
  const { x, y, z, spot, profile } = template;
  const lineReach = 1.2 * APERTURE.halfLength[profile.kind] * profile.channels + 2;
  const around = (pixels: number, channels: number): Box => boxAround([x, y, z], perAxis([pixels, channels]), input.cube.size);
  // The background's continuum was fitted without knowing where the line is, so its level is fitted again.
  const isExpected = hasContinuumIn(background, around(spot.spread, 0));
  if (!background.subtracts || (template.snr > BRIGHT && !isExpected)) return undefined;
  const block = await readStandardised(scene, around(spot.pixels + 1, lineReach + REACH));
  const sigma = shape.unit * skySigma(template) * Math.sqrt(sharedOver(shape.bandCorrelations(REACH)));
  const values = underSpot(block, block.values, block.size[2], template).map((value) => value / sigma);
  const centre = z - block.origin[2];
  const free = indicesWhere(values.length, (k) => Math.abs(k - centre) > lineReach && values[k] !== 0);
  if (free.length < Math.max(FEWEST_FREE, profile.channels / 2)) return undefined;
  const waveform = findRipple({ values, free, centre }) ?? findLevel({ values, free, centre }, isExpected);
  if (!waveform) return undefined;
  const stamp = await stampOf(scene, around(APERTURE.radius * spot.spread + 1.5 * input.beam, lineReach + REACH), waveform);
  return { stamp, isRipple: waveform.isRipple, freeChannels: waveform.free.length };
}
