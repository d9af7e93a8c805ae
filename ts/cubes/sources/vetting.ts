// Looks closely at one detection: its best template, and whether its baseline or its surroundings explain it.
import { clamp, quantile, square, sum } from '../../numeric/linalg.js';
import { PATTERN_POWER } from '../background/levels.js';
import { BAD_DAMPING, continuumBeside, continuumChannels, perChannel } from '../background/model.js';
import { type Block, type Box, boxAround, perAxis, type Triple, volume } from '../box.js';
import { FWHM_PER_SIGMA } from '../filters.js';
import { examineSightline, type LocalBaseline, WIDEST_LINE } from './local-baseline.js';
import { type Mask, zeroIn } from './mask.js';
import { readStandardised, type Scene, withStamps } from './scene.js';
import { meritOf, skySigma, type Template, type TemplateFamily } from './template.js';
import { meanUnder, TemplateFit, underProfile } from './template-fit.js';

/** Where to look, and how far the voxels that stood out there reach. */
export interface Lead {
  sign: number;
  place: Triple;
  box: Box;
}

export interface Candidate extends Lead {
  template: Template;
  /** The template's S/N against the noise around it, with its bonuses: equally rare by chance for any template. */
  score: number;
  /** The noise around it after its filter, over what the whole cube has. 1 unless that is significant. */
  excess: number;
  baseline?: LocalBaseline;
}

/** The channels that the baseline in a candidate's box was fitted to; infinite if none was taken off. */
export const baselineChannelsOf = ({ background }: Scene, box: Box, candidate?: Candidate): number =>
  candidate?.baseline?.freeChannels ?? continuumChannels(background, box);

/** Below this score a detection is noise whatever its surroundings, so they are not looked at. */
const DOUBTFUL_BELOW = 5.1;
/** The surroundings reach this many of the smoothed image's full widths, but no more than so many beams. */
const SURROUNDING_WIDTHS = 5;
const MOST_SURROUNDING_BEAMS = 14;
/** The standard errors by which the noise there must exceed the cube's. */
const EXCESS_SIGNIFICANCE = 3;
const ROUGHNESS_MARGIN = 1.3;
/** A source as small as the beam keeps 87% of its S/N when smoothed by one. With under this share it is a spike. */
const SPIKE_SHARE = 0.45;

/** The mean and the σ of a filter around a candidate, in units of its σ in the whole cube: 0 and 1 unless significant. */
interface Surroundings {
  pedestal: number;
  excess: number;
}

/**
 * The statistics after the filter, taken locally as the Parallel Gaussian Source Finder does, in the candidate's own
 * channels. Sidelobes and stripes go both ways, so they show on the side of zero that the candidate does not reach.
 */
async function statisticsAround(scene: Scene, sign: number, template: Template): Promise<Surroundings> {
  const { input, shape } = scene;
  const { x, y, z, spot, profile, sigma } = template;
  const spread = Math.sqrt(square(shape.skyLength(spot.pixels)) + square(spot.pixels / FWHM_PER_SIGMA));
  const pixels = clamp(
    SURROUNDING_WIDTHS * FWHM_PER_SIGMA * spread,
    6 * input.beam,
    MOST_SURROUNDING_BEAMS * input.beam,
  );
  const block = await readStandardised(scene, boxAround([x, y, z], perAxis([pixels, -profile.start]), input.cube.size));
  const map = underProfile(block, template);
  const step = Math.max(2, Math.round(1.4 * spread));
  const samples: number[] = [];
  for (let j = step >> 1; j < block.size[1]; j += step)
    for (let i = step >> 1; i < block.size[0]; i += step)
      if (map[j * block.size[0] + i] !== 0)
        samples.push(sign * meanUnder(block, map, 0, { x: block.origin[0] + i, y: block.origin[1] + j, spot }));
  const [low, middle] = [0.16, 0.5].map((share) => quantile(samples, share) / sigma);
  const independent = samples.length * Math.min(1, square(step) / (2 * Math.PI * square(spread)));
  // Such a quantile's error is 1.5σ over the root of the independent samples.
  const tolerance = (EXCESS_SIGNIFICANCE * 1.5) / Math.sqrt(independent);
  return {
    pedestal: middle > tolerance && low + 1 > tolerance ? Math.min(middle, low + 1) : 0,
    excess: -low > 1 + tolerance ? -low : 1,
  };
}

/** Only where neighbouring pixels share their noise is it certain that they would share a signal. */
function isSpike(family: TemplateFamily, block: Block, sign: number, template: Template): boolean {
  const { shape, spots } = family;
  if (template.spot !== spots[0] || template.shear.some(Boolean) || shape.skyLength(0) < 0.9) return false;
  const wider = { ...template, spot: spots[3] };
  const value = sign * meanUnder(block, underProfile(block, template), 0, wider);
  return value / (shape.unit * skySigma(wider) * template.profile.sigma) < SPIKE_SHARE * template.snr;
}

/** Patterns have longer tails than the noise that they are damped down to. */
const PATTERN_TAILS = 1.5;

function isInBadChannels({ background, input }: Scene, { x, y, z, profile }: Template): boolean {
  const line = boxAround([x, y, z], [0, 0, profile.channels / 2], input.cube.size);
  return 2 * sum(perChannel(background, line, ({ damping }, k) => Number(damping[k] >= BAD_DAMPING))) > line.size[2];
}

/** The σ of a tile's mean, in that of a voxel. */
const TILE_NOISE = 0.6;
/** Of what a smooth pattern would give a template, this share counts, as most patterns are finer than that. */
const SMOOTH_SHARE = 0.7;

/** The factor on a template's noise for what is left of patterns. A large template averages the noise, but not those. */
function patternFactor(scene: Scene, template: Template): number {
  const { z, profile, sigma } = template;
  const line: Box = { origin: [0, 0, z + profile.start], size: [1, 1, profile.weights.length] };
  const left = perChannel(
    scene.background,
    line,
    ({ damping }, k) => Math.sqrt((1 - 1 / square(damping[k])) / PATTERN_POWER) || 0,
  );
  const pattern = SMOOTH_SHARE * TILE_NOISE * sum(profile.weights.map((weight, k) => weight * left[k]));
  return Math.max(Math.sqrt(1 + square(pattern / sigma)), isInBadChannels(scene, template) ? PATTERN_TAILS : 1);
}

/** The factor on a template's noise for the error of its baseline. Under a line that fills the band, that is unknown. */
function baselineFactor(
  { background, input }: Scene,
  { profile }: Template,
  box: Box,
  baseline?: LocalBaseline,
): number {
  const unchecked = profile.channels > WIDEST_LINE * input.cube.size[2] ? profile.channels : Infinity;
  const freeChannels = baseline?.freeChannels ?? Math.min(unchecked, continuumChannels(background, box));
  // A ripple has a level, an amplitude and a phase.
  return Math.sqrt(1 + ((baseline?.isRipple ? 3 : 1) * profile.channels) / freeChannels);
}

/** The S/N that a template may owe to a point source's continuum which was taken off only the next segment. */
function fadingContinuum({ background, input }: Scene, sign: number, { x, y, z, spot, sigma }: Template): number {
  const voxel = boxAround([x, y, z], [0, 0, 0], input.cube.size);
  const levels = volume(voxel.size) > 0 ? continuumBeside(background, voxel.origin) : [];
  return Math.max(0, ...levels.map((level) => sign * level)) / (1 + square(spot.pixels / input.beam)) / sigma;
}

/** Gridding folds noise and sources from beyond the field into its outermost half beam, which this factor allows for. */
const ALIASING = 1.15;

const edgeFactor = ({ input: { cube, beam } }: Scene, { x, y }: Template): number =>
  Math.min(x, y, cube.size[0] - 1 - x, cube.size[1] - 1 - y) < beam / 2 ? ALIASING : 1;

/** `hidden` are the voxels of other sources. */
export async function vet(
  scene: Scene,
  family: TemplateFamily,
  lead: Lead,
  hidden: readonly Mask[] = [],
): Promise<Candidate> {
  const { sign, place, box } = lead;
  const { beam, cube } = scene.input;
  const pixels = clamp(Math.max(box.size[0], box.size[1]) / 2 + 2 * beam, 3 * beam, family.largest.pixels + 2 * beam);
  const channels = clamp(box.size[2], 0.55 * family.largest.channels, family.largest.channels) + 4;
  async function fitIn(seen: Scene): Promise<Template> {
    const block = await readStandardised(seen, boxAround(place, perAxis([pixels, channels]), cube.size));
    for (const mask of hidden) zeroIn(block, mask);
    const template = new TemplateFit(family, block, sign, place).best();
    return isSpike(family, block, sign, template) ? { ...template, snr: 0 } : template;
  }
  const scoreOf = (template: Template, snr = template.snr): number =>
    snr > 0 ? Math.sqrt(Math.max(0, meritOf({ ...template, snr }))) : 0;

  const first = await fitIn(scene);
  if (scoreOf(first) < DOUBTFUL_BELOW) return { sign, place, box, template: first, score: scoreOf(first), excess: 1 };
  const { baseline, roughness } = await examineSightline(scene, first, box);
  const template = baseline ? await fitIn(withStamps(scene, [baseline.stamp])) : first;
  const around = await statisticsAround(scene, sign, template);
  // A ripple gives a wide template more than it gives the short blocks that measure it.
  const excess = Math.max(around.excess, roughness > 1 ? ROUGHNESS_MARGIN * roughness : 1);
  const snr =
    (template.snr - Math.max(around.pedestal, baseline ? 0 : fadingContinuum(scene, sign, template))) /
    (excess *
      baselineFactor(scene, template, box, baseline) *
      patternFactor(scene, template) *
      edgeFactor(scene, template));
  return { sign, place, box, template, score: scoreOf(template, snr), excess, baseline };
}
