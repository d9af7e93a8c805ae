// Looks closely at one detection: its best template, and whether its baseline or its surroundings explain it.
import { clamp, quantile, square, sum } from '../../numeric/linalg.js';
import { PATTERN_POWER } from '../background/engines.js';
import { BAD_DAMPING, continuumBeside, continuumChannels, perChannel } from '../background/model.js';
import { type Box, boxAround, perAxis, type Triple, volume } from '../box.js';
import { FWHM_PER_SIGMA } from '../filters.js';
import { examineSightline, type LocalBaseline, WIDEST_LINE } from './local-baseline.js';
import type { Mask } from './mask.js';
import { type Scene, withStamps } from './scene.js';
import type { Template } from './template.js';
import { meansUnder, type TemplateFitter } from './template-fit.js';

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

/** Absorption against an unresolved source has a template of up to so many beams. From this score it is no sidelobe. */
const POINT_ABSORBER = { beams: 0.9, score: 8 };

export const isPointAbsorber = ({ sign, score, template }: Candidate, beam: number): boolean =>
  sign < 0 && score >= POINT_ABSORBER.score && template.spot.pixels <= POINT_ABSORBER.beams * beam;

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
  const box = boxAround([x, y, z], perAxis([pixels, -profile.start]), input.cube.size);
  const step = Math.max(2, Math.round(1.4 * spread));
  const inset = step >> 1;
  const [across, down] = [0, 1].map((i) => Math.max(0, Math.ceil((box.size[i] - inset) / step)));
  const corner = { x: box.origin[0] + inset, y: box.origin[1] + inset, z, spot, profile };
  const means = await meansUnder(scene, box, corner, { step: [step, step, 1], count: [across, down, 1] });
  const samples = means.filter(Boolean).map((mean) => sign * mean);
  const [low, middle] = [0.16, 0.5].map((share) => quantile(samples, share) / sigma);
  const independent = samples.length * Math.min(1, square(step) / (2 * Math.PI * square(spread)));
  // Such a quantile's error is 1.5σ over the root of the independent samples.
  const tolerance = (EXCESS_SIGNIFICANCE * 1.5) / Math.sqrt(independent);
  return {
    pedestal: middle > tolerance && low + 1 > tolerance ? Math.min(middle, low + 1) : 0,
    excess: -low > 1 + tolerance ? -low : 1,
  };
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
  fitter: TemplateFitter,
  lead: Lead,
  hidden: readonly Mask[] = [],
): Promise<Candidate> {
  const { sign, place, box } = lead;
  const { beam, cube } = scene.input;
  const { largest } = fitter.family;
  const pixels = clamp(Math.max(box.size[0], box.size[1]) / 2 + 2 * beam, 3 * beam, largest.pixels + 2 * beam);
  const channels = clamp(box.size[2], 0.55 * largest.channels, largest.channels) + 4;
  const seenBox = boxAround(place, perAxis([pixels, channels]), cube.size);
  const fitIn = (seen: Scene): Promise<Template> => fitter.fit(seen, seenBox, lead, hidden);
  const scoreOf = (template: Template, snr = template.snr): number =>
    snr > 0 ? Math.sqrt(Math.max(0, square(snr) + template.bonus)) : 0;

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
