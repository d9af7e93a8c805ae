// The baseline along one source's line of sight: a continuum too faint for the background to hold, or a ripple.
import { indicesWhere, median, quantile, range, square, sum } from '../../numeric/linalg.js';
import { cos, sin } from '../../numeric/math.js';
import { continuumPixels } from '../background/model.js';
import { boxAround, type Box, perAxis, type Stamp } from '../box.js';
import { fitWaveformEngine } from '../engines.js';
import { sharedOver } from '../noise-shape.js';
import { APERTURE } from './aperture.js';
import { type Scene, standardisedBox } from './scene.js';
import { skySigma, type Template } from './template.js';
import { meansUnder } from './template-fit.js';

export interface LocalBaseline {
  /** What takes it off. */
  stamp: Stamp;
  isRipple: boolean;
  /** The channels that it was fitted to, which sets its own error. */
  freeChannels: number;
}

/** The channels on each side of the line that are looked at, and the fewest that can show a baseline. */
const REACH = 112;
const FEWEST_FREE = 24;
const STEEP_MARGIN = 12;
/** The free channels are judged in this many blocks, of which those 3σ from the median hold other lines. */
const BLOCKS = 16;
const OUTLYING = 3;
/** The S/N that a level needs, and that each side of the line needs with the same sign. */
const LEVEL_SNR = 3;
const SIDE_SNR = 1;
/** The χ² that a ripple must explain, among some hundred periods, and the share of that which it may leave. */
const RIPPLE_CHI2 = 24;
const MOST_LEFT = 0.4;
/** Lines in a row have a mean of over half their wave's amplitude, and a ripple has under this share. */
const MOST_LEVEL = 0.35;
/** The S/N that its crests need, and its troughs. */
const CREST_SNR = 2.5;
/** The share of its amplitude that each half of the channels must show. */
const LEAST_IN_HALF = 0.5;
const FEWEST_CYCLES = 1.75;
const MORE_THAN_HORNS = 3.5;
const SHORTEST_PERIOD = 10;
/** In fewer channels, or fewer free ones, the rest of a rotating galaxy's own line could pass for a ripple. */
const FEWEST_FOR_RIPPLE = { all: 96, free: 56 };

/** A spectrum under a template, in units of the noise of broad features, and its channels outside the line. */
interface Sightline {
  values: Float32Array;
  free: number[];
  centre: number;
  /** Of one channel, which is under 1 if channels are correlated. */
  variance: number;
}

/** A baseline's shape at every channel, and the channels to fit it to. */
interface Waveform {
  values: number[];
  free: number[];
  isRipple: boolean;
}

function blocksOf(free: readonly number[], most: number): number[][] {
  const count = Math.min(most, free.length >> 2);
  return range(count).map((k) =>
    free.slice(Math.floor((k * free.length) / count), Math.floor(((k + 1) * free.length) / count)),
  );
}

/** The quartiles of Gaussian noise are this many σ apart. Those of so many blocks must be this many times further. */
const QUARTILE_RANGE = 1.349;
const ROUGHNESS = { blocks: 24, fewestBlocks: 16, least: 1.7 };

/** The noise of broad features along the sight, over what it should be; 1 unless that is significant. */
function roughnessOf({ values, free }: Sightline): number {
  const snrs = blocksOf(free, ROUGHNESS.blocks).map(
    (block) => sum(block.map((z) => values[z])) / Math.sqrt(block.length),
  );
  const [low, high] = [quantile(snrs, 0.25), quantile(snrs, 0.75)];
  // Other lines along the sight lie to one side of zero only.
  const spread = (2 * Math.min(high, -low)) / QUARTILE_RANGE;
  return snrs.length >= ROUGHNESS.fewestBlocks && spread > ROUGHNESS.least ? spread : 1;
}

function findLevel({ values, free, centre }: Sightline, isExpected: boolean): Waveform | undefined {
  const blocks = blocksOf(free, BLOCKS);
  const totalOf = (channels: number[]): number => sum(channels.map((z) => values[z]));
  const middle = median(blocks.map((block) => totalOf(block) / block.length));
  const hasLine = blocks.map(
    (block) => Math.abs(totalOf(block) - middle * block.length) > OUTLYING * Math.sqrt(block.length),
  );
  // A line's wings reach into the next blocks.
  const kept = blocks.filter((_, k) => !(hasLine[k - 1] || hasLine[k] || hasLine[k + 1])).flat();
  const snrOf = (channels: number[]): number => totalOf(channels) / Math.sqrt(channels.length);
  const sides = [kept.filter((z) => z < centre), kept.filter((z) => z > centre)].filter(
    (side) => 2 * side.length >= FEWEST_FREE,
  );
  const level = snrOf(kept);
  const isSeen = Math.abs(level) > LEVEL_SNR && sides.every((side) => Math.sign(level) * snrOf(side) > SIDE_SNR);
  if (2 * kept.length < free.length || !(isSeen || isExpected)) return undefined;
  return { values: Array.from(values, () => 1), free: kept, isRipple: false };
}

/** Over the free channels, the sums of the cosine c and the sine s of a frequency in cycles a channel: c, s, c², cs, yc and ys. */
function waveSums({ values, free }: Sightline, frequency: number): Float64Array {
  const stepCos = cos(2 * Math.PI * frequency);
  const stepSin = sin(2 * Math.PI * frequency);
  const sums = new Float64Array(6);
  for (let z = 0, n = 0, c = 1, s = 0; n < free.length; z++) {
    if (z === free[n]) {
      sums[0] += c;
      sums[1] += s;
      sums[2] += c * c;
      sums[3] += c * s;
      sums[4] += values[z] * c;
      sums[5] += values[z] * s;
      n++;
    }
    const next = c * stepCos - s * stepSin;
    s = s * stepCos + c * stepSin;
    c = next;
  }
  return sums;
}

interface Wave extends Record<'frequency' | 'level' | 'cosine' | 'sine', number> {
  /** What the sinusoid explains. */
  chi2: number;
}

/** `mean` is that of the free channels. */
function fitWave(sightline: Sightline, mean: number, frequency: number): Wave {
  const sums = waveSums(sightline, frequency);
  const count = sightline.free.length;
  const cc = sums[2] - square(sums[0]) / count;
  const cs = sums[3] - (sums[0] * sums[1]) / count;
  const ss = count - sums[2] - square(sums[1]) / count;
  const yc = sums[4] - mean * sums[0];
  const ys = sums[5] - mean * sums[1];
  const cosine = (ss * yc - cs * ys) / (cc * ss - cs * cs);
  const sine = (cc * ys - cs * yc) / (cc * ss - cs * cs);
  return {
    frequency,
    cosine,
    sine,
    level: mean - (cosine * sums[0] + sine * sums[1]) / count,
    chi2: cosine * yc + sine * ys || 0,
  };
}

function findRipple(sightline: Sightline, hasContinuum: boolean): Waveform | undefined {
  const { values, free, variance } = sightline;
  if (values.length < FEWEST_FOR_RIPPLE.all || free.length < FEWEST_FOR_RIPPLE.free) return undefined;
  const mean = sum(free.map((z) => values[z])) / free.length;
  const bestOf = (cycles: number[]): Wave =>
    cycles.map((each) => fitWave(sightline, mean, each / values.length)).reduce((a, b) => (b.chi2 > a.chi2 ? b : a));
  const rough = bestOf(range(3 * (values.length / SHORTEST_PERIOD - FEWEST_CYCLES)).map((k) => FEWEST_CYCLES + k / 3));
  if (rough.chi2 < 0.9 * RIPPLE_CHI2) return undefined;
  const { frequency, level, cosine, sine, chi2 } = bestOf(
    range(21).map((k) => rough.frequency * values.length + (k - 10) / 50),
  );
  const wave = range(values.length).map(
    (z) => cosine * cos(2 * Math.PI * frequency * z) + sine * sin(2 * Math.PI * frequency * z),
  );
  // Other lines along the same sight give power too, but they are in one place, and a sinusoid leaves most of them.
  const isEverywhere = [free.slice(0, free.length >> 1), free.slice(free.length >> 1)].every(
    (half) =>
      sum(half.map((z) => wave[z] * (values[z] - level))) > LEAST_IN_HALF * sum(half.map((z) => square(wave[z]))),
  );
  const left = sum(free.map((z) => square(values[z] - level - wave[z]))) - variance * free.length;
  const isExplained = left < MOST_LEFT * chi2 + 2 * Math.sqrt(2 * variance * free.length);
  const amplitude = Math.sqrt(square(cosine) + square(sine));
  const goesFarTo = (side: number): boolean => {
    const crests = free.filter((z) => side * wave[z] > amplitude / 2);
    return side * sum(crests.map((z) => values[z])) > CREST_SNR * Math.sqrt(crests.length);
  };
  // A fitted continuum may have moved a ripple off zero. Two crests off zero may as well be the horns of a line.
  const mayBeMoved = hasContinuum && frequency * values.length > MORE_THAN_HORNS;
  const swingsBothWays = mayBeMoved
    ? Math.abs(level) < amplitude
    : Math.abs(level) < MOST_LEVEL * amplitude && [1, -1].every(goesFarTo);
  const isRipple = chi2 > RIPPLE_CHI2 && isEverywhere && isExplained && swingsBothWays;
  return isRipple ? { values: wave.map((value) => level + value), free, isRipple } : undefined;
}

/** Fits the waveform to each pixel, as the source of the baseline need not be where the line's is. */
async function stampOf(scene: Scene, box: Box, { values, free }: Waveform): Promise<Stamp> {
  using arrays = await standardisedBox(scene, box, { weighted: true });
  const waveform = new Float32Array(values.length);
  for (const z of free) waveform[z] = values[z];
  const { amplitudes } = await scene.runtime.evaluate(fitWaveformEngine, { size: box.size }, { ...arrays, waveform });
  return { ...box, values: amplitudes, spectrum: new Float32Array(values.map((value) => -value)) };
}

/** Above this S/N a source's own wings would pass for a baseline, and a faint one could not matter to it. */
const BRIGHT = 50;

/** A detection over more than this share of the channels may be a continuum as well as a line. */
export const WIDEST_LINE = 0.6;

/** The baseline, if there is one to take off; and the factor on the noise for ripples that have no simple form. */
export async function examineSightline(
  scene: Scene,
  template: Template,
  detected: Box,
): Promise<{ baseline?: LocalBaseline; roughness: number }> {
  const { input, background, shape } = scene;
  const { x, y, z, spot, profile } = template;
  const halfLength = APERTURE.halfLength[profile.kind] * profile.channels;
  // A wide line with steep sides ends near its fitted edges, and a generous margin would leave no channels to judge by.
  const lineReach = Math.min(
    1.2 * halfLength + 2,
    profile.kind === 'gaussian' ? Infinity : profile.channels / 2 + STEEP_MARGIN,
  );
  const around = (pixels: number, channels: number): Box =>
    boxAround([x, y, z], perAxis([pixels, channels]), input.cube.size);
  // The background's continuum was fitted without knowing where the line is, so its level is fitted again.
  const isExpected = continuumPixels(background, around(spot.spread, 0)).length > 0;
  if (!background.subtracts || template.snr > BRIGHT) return { roughness: 1 };
  const box = around(spot.pixels + 1, lineReach + REACH);
  const everyChannel = { step: [1, 1, 1], count: [1, 1, box.size[2]] } as const;
  const means = await meansUnder(scene, box, { x, y, z: box.origin[2], spot }, everyChannel);
  const shared = sharedOver(shape.bandCorrelations(REACH));
  const sigma = shape.unit * skySigma(template) * Math.sqrt(shared);
  const values = means.map((value) => value / sigma);
  const centre = z - box.origin[2];
  const front = detected.origin[2] - box.origin[2];
  const isLineOnly = detected.size[2] < WIDEST_LINE * values.length;
  const isInLine = (k: number): boolean =>
    Math.abs(k - centre) <= lineReach || (isLineOnly && k >= front && k < front + detected.size[2]);
  const free = indicesWhere(values.length, (k) => !isInLine(k) && values[k] !== 0);
  if (free.length < Math.max(FEWEST_FREE, profile.channels / 4)) return { roughness: 1 };
  const sightline = { values, free, centre, variance: 1 / shared };
  const waveform = findRipple(sightline, isExpected) ?? findLevel(sightline, isExpected);
  const roughness = waveform?.isRipple ? 1 : roughnessOf(sightline);
  if (!waveform || roughness > 1) return { roughness };
  const stamp = await stampOf(
    scene,
    around(APERTURE.radius * spot.spread + 1.5 * input.beam, lineReach + REACH),
    waveform,
  );
  return { baseline: { stamp, isRipple: waveform.isRipple, freeChannels: waveform.free.length }, roughness };
}
