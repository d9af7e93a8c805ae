// The search, from a cube to the masks of its sources: detect, vet, judge, draw masks, and join what belongs together.
import { InputError } from '../base/errors.js';
import type { AnalysisContext } from '../job/analysis.js';
import { square } from '../numeric/linalg.js';
import { log } from '../numeric/math.js';
import { continuumPixels } from './background/model.js';
import { contains, perAxis, volume } from './box.js';
import { detect } from './detect.js';
import { liveChannels } from './filtering.js';
import { type FilterGroup, gaussianBank, generalFilter } from './filters.js';
import { openCube, readBox } from './fits/cube.js';
import type { Input } from './input.js';
import { type Detection, link, runsOf } from './link.js';
import { sharedOver } from './noise-shape.js';
import type { SourceOptions } from './options.js';
import type { FilterNoise } from './result-schemas.js';
import { memoryOf, sectionVoxels } from './sections.js';
import { type Extracted, extractSources, type Judge } from './sources/extract.js';
import { joinParts } from './sources/join.js';
import { WIDEST_LINE } from './sources/local-baseline.js';
import { boxOfMask, type Mask } from './sources/mask.js';
import { reliabilityOf } from './sources/reliability.js';
import type { Scene } from './sources/scene.js';
import { withSkirts } from './sources/skirt.js';
import { TemplateFamily } from './sources/template.js';
import { TemplateFitter } from './sources/template-fit.js';
import { type Candidate, vet } from './sources/vetting.js';

/** In beams and in channels. The bank only has to notice a source, as its template then measures it, so it can be coarse. */
const USUAL_SPATIAL_FILTERS = [0.55, 1.6];
const USUAL_SPECTRAL_FILTERS = [2.8, 7, 16, 36];
export const USUAL_LINK_RADIUS = [2, 2];
const USUAL_RELIABILITY = 0.95;
/** Artefacts pass for absorption more often than for emission. */
const ABSORBER_RELIABILITY = 0.99;
const MAX_KERNEL = 32_768;
/** The noise map's least detail in beams, and the channels of a segment. */
const USUAL_WINDOW = [1.5, 256];
/** The detections that are vetted reach down to about this many of noise of each sign, which measure its tail well. */
const VETTED_NOISE = 18;
/** However large the cube, detections are vetted from this score, or faint sources would be lost. */
const HIGHEST_CUT = 5.2;
/** The threshold rises in a cube beyond so many voxels, which keeps the detections of noise to a few hundred. */
const THRESHOLD = { lowest: 4, highest: 4.8, voxels: 8e6 };
/** Vetting raises a score by up to this much, so the candidates are complete only that far above the weakest vetted. */
const VETTING_GAIN = 0.65;
/** So many are vetted at once, which hides a sidecar's round trips. */
const BATCH = 16;

export interface Searched {
  scene: Scene;
  sources: Extracted[];
  filters: FilterNoise[];
  detections: Detection[];
  candidates: Candidate[];
  judge: Judge;
}

const spatialFiltersOf = (options: SourceOptions, beam: number): readonly number[] =>
  options.spatialFilters ?? USUAL_SPATIAL_FILTERS.map((beams) => beams * beam);

export async function bankOf(
  { runtime, files }: AnalysisContext,
  options: SourceOptions,
  beam: number,
): Promise<FilterGroup[]> {
  const bank = gaussianBank(spatialFiltersOf(options, beam), options.spectralFilters ?? USUAL_SPECTRAL_FILTERS);
  if (options.kernel === undefined) return bank;
  const kernel = await openCube(files, options.kernel);
  if (volume(kernel.size) > MAX_KERNEL)
    throw new InputError(
      `${options.kernel}: a kernel may have up to ${MAX_KERNEL} voxels, not ${kernel.size.join(' × ')}`,
    );
  const values = await readBox(runtime, kernel, { origin: [0, 0, 0], size: kernel.size });
  if (!values.some(Boolean)) throw new InputError(`${options.kernel}: the kernel is all zeros`);
  return [...bank, generalFilter(values, kernel.size)];
}

/** Templates reach nearly three times as far as the widest filters. */
function familyOf({ input, shape }: Scene, options: SourceOptions): TemplateFamily {
  const pixels = 2.7 * Math.max(...spatialFiltersOf(options, input.beam));
  const channels = 2.9 * Math.max(4, ...(options.spectralFilters ?? USUAL_SPECTRAL_FILTERS));
  return new TemplateFamily(shape, input.beam, {
    pixels: Math.max(pixels, 1.2 * input.beam),
    channels: Math.min(channels, input.cube.size[2]),
  });
}

/** Smoothing along the band hardly lessens the chances of templates, which are wider still. */
function independentVoxels({ input, background, shape }: Scene): number {
  const [width, height, depth] = input.cube.size;
  const area = Math.max(square(sharedOver(shape.skyCorrelations(0))), square(input.beam) / 2);
  return (width * height * liveChannels(background, { first: 0, end: depth }).length) / area;
}

const thresholdFor = (voxels: number): number =>
  Math.min(THRESHOLD.highest, Math.sqrt(square(THRESHOLD.lowest) + 2 * log(Math.max(1, voxels / THRESHOLD.voxels))));

/** The score from which detections are vetted. Absorption lines and artefacts cannot raise it far. */
function vettingCut(detections: readonly Detection[], threshold: number): number {
  const negatives = detections.map(({ peak }) => -peak).filter((score) => score > 0 && score < threshold + 1.2);
  return Math.max(threshold, Math.min(HIGHEST_CUT, negatives.sort((a, b) => b - a)[VETTED_NOISE] ?? threshold));
}

async function vetAll(
  context: AnalysisContext,
  scene: Scene,
  fitter: TemplateFitter,
  detections: readonly Detection[],
): Promise<Map<Detection, Candidate>> {
  const vetted = new Map<Detection, Candidate>();
  for (let first = 0; first < detections.length; first += BATCH) {
    const batch = detections.slice(first, first + BATCH);
    const leads = batch.map(({ peak, place, origin, size }) => ({
      sign: Math.sign(peak),
      place,
      box: { origin, size },
    }));
    const candidates = await Promise.all(leads.map((lead) => vet(scene, fitter, lead)));
    candidates.forEach((candidate, n) => vetted.set(batch[n], candidate));
    context.progress('vetting', vetted.size, detections.length);
  }
  return vetted;
}

/** A faint detection beside a source may get that source's template, and must not count as a second one. */
const isOnItsOwn = ({ template: { x, y, z, profile }, box }: Candidate): boolean => {
  const slack = Math.ceil(profile.channels / 4);
  const around = {
    origin: [box.origin[0] - 3, box.origin[1] - 3, box.origin[2] - slack],
    size: [box.size[0] + 6, box.size[1] + 6, box.size[2] + 2 * slack],
  } as const;
  return contains(around, { origin: [x, y, z], size: [0, 0, 0] });
};

/** Absorption over most of the band, where a continuum was taken off, shows only that the continuum was a line. */
function isOversubtraction({ input, background }: Scene, { candidate, mask }: Extracted): boolean {
  const box = boxOfMask(mask);
  return (
    candidate.sign < 0 &&
    box.size[2] > WIDEST_LINE * input.cube.size[2] &&
    candidate.template.profile.channels > input.cube.size[2] / 4 &&
    continuumPixels(background, box).length > 0
  );
}

export interface SearchPlan {
  options: SourceOptions;
  bank: readonly FilterGroup[];
  /** The masks that the user gave. */
  given: readonly Mask[];
  /** That of an earlier search, in place of one from this cube's own candidates. */
  judge?: Judge;
}

export async function searchCube(context: AnalysisContext, input: Input, plan: SearchPlan): Promise<Searched> {
  const { options, bank, given } = plan;
  const { cube, beam } = input;
  const { threshold = thresholdFor(volume(cube.size)), reliability: least = USUAL_RELIABILITY } = options;
  const window = options.noiseWindow ?? [USUAL_WINDOW[0] * beam, USUAL_WINDOW[1]];
  const { found, filters, background, shape } = await detect(context, {
    input,
    bank,
    threshold,
    settings: { window, robust: options.statistics !== 'plain', subtracts: options.mean !== 'zero' },
    searches: !input.mask || options.maskUse === 'add',
    voxelsOn: (each) => sectionVoxels(input, memoryOf(each, cube, options.memory)),
  });
  const scene = { runtime: context.runtime, input, background, shape };

  context.progress('linking');
  const [smallest, largest] = [perAxis(options.minSize ?? [1, 1]), perAxis(options.maxSize ?? [Infinity, Infinity])];
  const detections = link(found, perAxis(options.linkRadius ?? USUAL_LINK_RADIUS)).filter(({ size }) =>
    size.every((length, i) => length >= smallest[i] && length <= largest[i]),
  );
  using fitter = await TemplateFitter.of(context.runtime, familyOf(scene, options));
  const cut = vettingCut(detections, threshold);
  const vetted = await vetAll(
    context,
    scene,
    fitter,
    detections.filter(({ peak }) => Math.abs(peak) >= cut || (least === 0 && peak > 0)),
  );
  const candidates = [...vetted.values()].filter(isOnItsOwn);
  const judge = plan.judge ?? {
    reliability: reliabilityOf(candidates, cut + VETTING_GAIN, independentVoxels(scene)),
    // A low limit is for looking at faint emission, and not at its mirror image in the noise.
    least: (sign: number) => (sign > 0 ? least : Math.max(least, ABSORBER_RELIABILITY)),
  };
  const growth = options.grow && ([options.grow[0], options.grow[1], options.grow[1]] as const);
  const parts = await extractSources(context, scene, vetted, {
    fitter,
    judge,
    given,
    growth,
    maskOf: (detection) => runsOf(found, detection),
  });
  const joined = await joinParts(scene, parts, given, growth);
  const sources = joined
    .filter(({ candidate, reliability }) => reliability >= judge.least(candidate.sign))
    .filter((source) => !isOversubtraction(scene, source));
  return {
    scene,
    sources: growth ? sources : withSkirts(scene, sources, given),
    filters,
    detections,
    candidates,
    judge,
  };
}
