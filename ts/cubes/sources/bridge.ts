// Decides whether two sources are parts of one galaxy, by the emission between them: the two horns of a line have a
// bridge, as do a disc and a cloud at its edge, and two galaxies have none beyond their own skirts.
import { clamp, range, square, sum } from '../../numeric/linalg.js';
import { exp, log } from '../../numeric/math.js';
import { BAD_DAMPING, perChannel } from '../background/model.js';
import { type Block, grown, perAxis, type Triple, triple } from '../box.js';
import { CORE, cylinderOf, modelOver } from './aperture.js';
import type { Extracted } from './extract.js';
import { boxOfMask, Canvas, holds, type Mask, sharedVoxels, sumOver, union, voxelsIn } from './mask.js';
import { varianceOver } from './mask-noise.js';
import { readStandardised, type Scene } from './scene.js';
import { marginOf } from './segment.js';
import { isVast, type Template } from './template.js';

/** The brightness that the bridge within one galaxy may have, as a share of its fainter part's. Between two it is dark. */
const BRIDGE_SHARES = [0.1, 0.17, 0.3, 0.5, 0.8];
/** A share is only so well known, for the skirts of the parts. */
const SHARE_TOLERANCE = 0.025;
/**
 * The logarithm of the odds of one galaxy, before its bridge is seen. Chance seldom puts two galaxies on one line of
 * sight with lines that touch, or that are as alike as horns. Nor does it often make two large sources overlap.
 */
const PRIOR_ODDS = { aligned: 1.6, large: 0.7, horns: -1.5, touching: -3.5, apart: -5.5 };
/** Parts are aligned up to this distance on the sky, in the sum of their σ. Each further one lowers the odds so much. */
const ALIGNED = { within: 1.15, fall: 3 };
/** The sides of one disc differ in brightness by less than this factor. */
const MOST_LOPSIDED = 4;
const HORNS = { spreads: 4, fluxRatio: 2.5, widthRatio: 2.5 };
/** In beams: the size of a template from which a source is well resolved. */
const LARGE = 1.4;
/** Half of a bridge with this much evidence against it is a gap, however bright the skirt in the other half is. */
const DARK_HALF = -2;
/** A source with this many times the significant voxels of its template's core is more than the template shows. */
const EXTENDED = 4;

const templateOf = ({ candidate }: Extracted): Template => candidate.template;
const centreOf = ({ x, y, z }: Template): Triple => [x, y, z];
export const brightnessOf = (part: Extracted): number => templateOf(part).snr * templateOf(part).sigma;
const fluxOf = ({ snr, sigma, spot, profile }: Template): number =>
  snr * sigma * square(spot.spread) * profile.channels;
const ratioOf = (a: number, b: number): number => Math.max(a / b, b / a);
const apartOnSky = (a: Triple, b: Triple): number => Math.sqrt(square(a[0] - b[0]) + square(a[1] - b[1]));

/** Distances count pixels and channels in units of a source's own size. */
function nearestVoxel(mask: Mask, { x, y, z, spot, profile }: Template): Triple {
  let nearest: Triple = [x, y, z];
  for (let i = 0, least = Infinity; i < mask.length; i += 4) {
    const column = clamp(x, mask[i + 2], mask[i + 3] - 1);
    const onSky = (square(column - x) + square(mask[i + 1] - y)) / square(2 * spot.spread);
    const distance = onSky + square((mask[i] - z) / profile.channels);
    if (distance >= least) continue;
    least = distance;
    nearest = [column, mask[i + 1], mask[i]];
  }
  return nearest;
}

/** The voxels on the straight line between two places. */
function pathBetween(from: Triple, to: Triple, limits: Triple): Triple[] {
  const steps = Math.ceil(Math.max(1, ...triple((i) => Math.abs(to[i] - from[i]))));
  return range(steps + 1).map((k) =>
    triple((i) => clamp(Math.round(from[i] + ((to[i] - from[i]) * k) / steps), 0, limits[i] - 1)),
  );
}

/** The voxels within so many pixels and channels of a path. */
function tubeAround(path: readonly Triple[], [pixels, channels]: readonly number[], limits: Triple): Mask {
  if (path.length === 0) return new Int32Array();
  const runs = Int32Array.from(path.toSorted((a, b) => a[2] - b[2]).flatMap(([x, y, z]) => [z, y, x, x + 1]));
  return new Canvas(grown(boxOfMask(runs), perAxis([pixels, channels]), limits))
    .paint(runs, 1, [pixels, channels, channels])
    .maskOf(1);
}

function touches({ input }: Scene, small: Mask, large: Mask): boolean {
  const growth = marginOf(input.beam);
  const box = grown(boxOfMask(small), perAxis(growth), input.cube.size);
  return sharedVoxels(new Canvas(box).paint(small, 1, growth).maskOf(1), large) > 0;
}

/** Two sources of one sign. */
interface Pair {
  larger: Extracted;
  smaller: Extracted;
  /** Of their templates, the smaller's first. */
  cores: readonly Mask[];
  /** Whether the larger is much more than its template. */
  isExtended: boolean;
}

/** The logarithm of the likelihood that a tube is lit as within one galaxy, over that it has only their skirts. */
async function evidenceIn(scene: Scene, block: Block, tube: Mask, pair: Pair): Promise<number> {
  const { larger, smaller, isExtended } = pair;
  if (tube.length === 0) return 0;
  const perSum = 1 / (voxelsIn(tube) * Math.min(brightnessOf(larger), brightnessOf(smaller)));
  const share = Math.min(perSum * smaller.candidate.sign * sumOver(block, tube), BRIDGE_SHARES.at(-1)!);
  const skirts = (isExtended ? [smaller] : [smaller, larger]).map(templateOf);
  const dark = Math.min(perSum * sum(skirts.map((skirt) => modelOver(skirt, tube))), BRIDGE_SHARES.at(-1)!);
  const variance = square(perSum * scene.shape.unit) * (await varianceOver(scene, tube)) + square(SHARE_TOLERANCE);
  const ratios = BRIDGE_SHARES.map((each) =>
    exp(Math.min(50, (square(share - dark) - square(share - Math.max(each, dark))) / (2 * variance))),
  );
  return log(sum(ratios) / ratios.length);
}

const areHorns = (a: Template, b: Template): boolean =>
  apartOnSky(centreOf(a), centreOf(b)) < HORNS.spreads * Math.max(a.spot.spread, b.spot.spread) &&
  ratioOf(fluxOf(a), fluxOf(b)) < HORNS.fluxRatio &&
  ratioOf(a.profile.channels, b.profile.channels) < HORNS.widthRatio &&
  Math.abs(a.z - b.z) > a.profile.channels;

const misalignment = (a: Template, b: Template): number =>
  Math.max(0, apartOnSky(centreOf(a), centreOf(b)) / (a.spot.spread + b.spot.spread) - ALIGNED.within);

function priorOdds(scene: Scene, { larger, smaller, cores, isExtended }: Pair): number {
  const [small, large] = [smaller, larger].map(templateOf);
  const isTouching = touches(scene, smaller.mask, larger.mask);
  const largeOnes = [small, large].filter(({ spot }) => spot.pixels > LARGE * scene.input.beam).length;
  const isPieceOfVast =
    [small, large].some((each) => isVast(each, scene.input.beam)) &&
    ratioOf(brightnessOf(larger), brightnessOf(smaller)) < 2 * MOST_LOPSIDED &&
    (isTouching || (largeOnes === 2 && misalignment(small, large) < ALIGNED.within));
  const overlap = sharedVoxels(cores[0], larger.mask) + sharedVoxels(cores[1], smaller.mask) > 0;
  const areAlike = isTouching && ratioOf(brightnessOf(larger), brightnessOf(smaller)) < MOST_LOPSIDED;
  return Math.max(
    isTouching ? PRIOR_ODDS.touching : PRIOR_ODDS.apart,
    areAlike ? PRIOR_ODDS.aligned - ALIGNED.fall * misalignment(small, large) : -Infinity,
    isPieceOfVast || (isTouching && isExtended) || (overlap && largeOnes >= (areAlike ? 1 : 2))
      ? PRIOR_ODDS.large
      : -Infinity,
    areHorns(small, large) ? PRIOR_ODDS.horns : -Infinity,
  );
}

/** Whether most of what lies between two sources cannot show a bridge, as absorption or bad channels cover it. */
function isCovered(
  { background, input }: Scene,
  between: readonly Triple[],
  { larger, smaller }: Pair,
  others: readonly Extracted[],
): boolean {
  const absorbers = others.filter(({ candidate }) => candidate.sign < 0 && smaller.candidate.sign > 0);
  const damping = perChannel(
    background,
    { origin: [0, 0, 0], size: input.cube.size },
    (segment, k) => segment.damping[k],
  );
  const mayCrossChannels = misalignment(templateOf(smaller), templateOf(larger)) === 0;
  const covered = between.filter(
    (voxel) =>
      absorbers.some(({ mask }) => holds(mask, voxel)) || (mayCrossChannels && !(damping[voxel[2]] < BAD_DAMPING)),
  );
  return 2 * covered.length > between.length;
}

/** The voxels that join two sources; undefined if they are two galaxies. `others` are the sources around them. */
export async function bridgeOf(
  scene: Scene,
  larger: Extracted,
  smaller: Extracted,
  others: readonly Extracted[],
): Promise<Mask | undefined> {
  const limits = scene.input.cube.size;
  const [small, large] = [smaller, larger].map(templateOf);
  const cores = [small, large].map((template) => cylinderOf(template, CORE, limits));
  const isExtended = larger.followsNoise && voxelsIn(larger.core) > EXTENDED * Math.min(...cores.map(voxelsIn));
  const pair = { larger, smaller, cores, isExtended };
  const [from, to] = [centreOf(small), isExtended ? nearestVoxel(larger.core, small) : centreOf(large)];
  const whole = pathBetween(from, to, limits);
  const spread = Math.min(small.spot.spread, large.spot.spread);
  const joining = (): Mask => tubeAround(whole, [Math.round(2 * spread), 1], limits);
  // A template that runs into the outline of a larger source was fitted to that source's outskirts.
  const isOutskirt = larger.followsNoise && !smaller.followsNoise && sharedVoxels(cores[0], larger.mask) > 0;
  const between = whole.filter((voxel) => !cores.some((core) => holds(core, voxel)));
  if ((isExtended && isOutskirt) || between.length === 0 || isCovered(scene, between, pair, others)) return joining();

  // A path across the sky has the line's width to spare, and one along the band has none.
  const channels = Math.min(small.profile.channels, large.profile.channels);
  const isAlongBand = Math.abs(to[2] - from[2]) / channels > apartOnSky(from, to) / (2 * spread);
  const radii = [Math.round(spread), isAlongBand ? 0 : Math.round(channels / 3)];
  const tubeOf = (path: readonly Triple[]): Mask =>
    union([tubeAround(path, radii, limits)], [...cores, ...others.map(({ mask }) => mask)]);
  const tube = tubeOf(between);
  if (tube.length === 0) return undefined;
  const block = await readStandardised(scene, boxOfMask(tube));
  if (priorOdds(scene, pair) + (await evidenceIn(scene, block, tube, pair)) <= 0) return undefined;
  for (const half of [between.slice(0, between.length >> 1), between.slice(between.length >> 1)])
    if ((await evidenceIn(scene, block, tubeOf(half), pair)) <= DARK_HALF) return undefined;
  return joining();
}
