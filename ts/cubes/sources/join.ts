// Joins sources that are parts of one galaxy: the two horns of a line, or a disc and a cloud at its edge.
import { clamp, range, square, sum } from '../../numeric/linalg.js';
import { exp, log } from '../../numeric/math.js';
import { BAD_DAMPING, perChannel } from '../background/model.js';
import { type Block, type Box, BoxIndex, grown, perAxis, type Triple, triple } from '../box.js';
import { CORE, cylinderOf } from './aperture.js';
import { type Extracted, floorOf } from './extract.js';
import { growMask } from './grow.js';
import { boxOfMask, Canvas, type Growth, holds, type Mask, sharedVoxels, sumOver, union, voxelsIn } from './mask.js';
import { correlationsFor, varianceOver } from './mask-noise.js';
import { readStandardised, type Scene } from './scene.js';
import { marginOf } from './segment.js';

/** The masks of two parts are at most so many beams and channels apart. */
const FURTHEST = { beams: 2, channels: 80 };
/** The brightness that the bridge within one galaxy may have, as a share of its fainter part's. Between two it is dark. */
const BRIDGE_SHARES = [0.1, 0.17, 0.3, 0.5, 0.8];
/** A share is only so well known, for the skirts of the parts. */
const SHARE_TOLERANCE = 0.025;
/**
 * The logarithm of the odds of one galaxy, before its bridge is seen. Horns lie within a few σ of each other on the
 * sky, and are alike in flux; chance seldom places two galaxies so. Strong horns must still show their bridge.
 */
const PRIOR_ODDS = { closeHorns: 1, faintHorns: -0.3, horns: -1.8, touching: -1.8, apart: -4.5 };
const HORNS = { spreads: 5, fluxRatio: 3, faintSnr: 10 };
/** Half of a bridge with this much evidence against it is a gap, however bright the skirt in the other half is. */
const DARK_HALF = -2;
/** A source with under this share of the voxels of one that it touches is a cloud at that one's edge. */
const CLOUD_SHARE = 0.05;
/** Below this score, a source that touches another is more often a piece of it than a neighbour. */
const FAINT_SCORE = 7.5;
/** A source with this many times the significant voxels of its template's core is more than the template shows. */
const EXTENDED = 4;

const centreOf = ({ candidate: { template } }: Extracted): Triple => [template.x, template.y, template.z];
const brightnessOf = ({ candidate: { template } }: Extracted): number => template.snr * template.sigma;
const templateFlux = (part: Extracted): number =>
  brightnessOf(part) * square(part.candidate.template.spot.spread) * part.candidate.template.profile.channels;

/** Distances count pixels and channels in units of a source's own size. */
function nearestVoxel(mask: Mask, part: Extracted): Triple {
  const { x, y, z, spot, profile } = part.candidate.template;
  let nearest: Triple = [x, y, z];
  for (let i = 0, least = Infinity; i < mask.length; i += 4) {
    const column = clamp(x, mask[i + 2], mask[i + 3] - 1);
    const distance =
      (square(column - x) + square(mask[i + 1] - y)) / square(2 * spot.spread) +
      square((mask[i] - z) / profile.channels);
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

/** The logarithm of the likelihood that a tube is lit as within one galaxy, over that it is dark. `unit` is signed. */
function evidenceIn({ shape }: Scene, block: Block, tube: Mask, unit: number): number {
  if (tube.length === 0) return 0;
  const perSum = 1 / (voxelsIn(tube) * unit);
  const share = Math.min(perSum * sumOver(block, tube), BRIDGE_SHARES.at(-1)!);
  const variance =
    square(perSum * shape.unit) * varianceOver(tube, correlationsFor(shape, tube)) + square(SHARE_TOLERANCE);
  const ratios = BRIDGE_SHARES.map((each) => exp(Math.min(50, (each * (share - each / 2)) / variance)));
  return log(sum(ratios) / ratios.length);
}

/** The voxels that join two sources, which may be none; undefined if they are two galaxies. */
async function bridgeOf(
  scene: Scene,
  larger: Extracted,
  smaller: Extracted,
  others: readonly Mask[],
): Promise<Mask | undefined> {
  const { background, input } = scene;
  const limits = input.cube.size;
  const { sign, template } = smaller.candidate;
  const isTouching = touches(scene, smaller.mask, larger.mask);
  const isFaint = [smaller, larger].some(({ candidate }) => candidate.score < FAINT_SCORE);
  if (isTouching && (isFaint || voxelsIn(smaller.mask) < CLOUD_SHARE * voxelsIn(larger.mask))) return new Int32Array();

  const cores = [smaller, larger].map(({ candidate }) => cylinderOf(candidate.template, CORE, limits));
  const isExtended = voxelsIn(larger.core) > EXTENDED * voxelsIn(cores[1]);
  const [from, to] = [centreOf(smaller), isExtended ? nearestVoxel(larger.core, smaller) : centreOf(larger)];
  const whole = pathBetween(from, to, limits);
  const spread = Math.max(template.spot.spread, isExtended ? 0 : larger.candidate.template.spot.spread);
  const joining = (): Mask => tubeAround(whole, [Math.round(2.5 * spread), 1], limits);
  const between = whole.filter((voxel) => !cores.some((core) => holds(core, voxel)));
  if (between.length === 0) return joining();
  const skirt = Math.floor(between.length / 6);
  const path = between.slice(skirt, between.length - skirt);

  const onSky = Math.sqrt(square(to[0] - from[0]) + square(to[1] - from[1]));
  const ratio = templateFlux(smaller) / templateFlux(larger);
  const areHorns =
    onSky < HORNS.spreads * spread &&
    Math.max(ratio, 1 / ratio) < HORNS.fluxRatio &&
    Math.abs(to[2] - from[2]) > template.profile.channels;
  // A path across the sky has the line's width to spare, and one along the band has none.
  const isAlongBand = Math.abs(to[2] - from[2]) / template.profile.channels > onSky / (2 * spread);
  const radii = [Math.round(template.spot.spread), isAlongBand ? 0 : Math.round(template.profile.channels / 3)];
  const tubeOf = (part: readonly Triple[]): Mask =>
    part.length > 0 ? union([tubeAround(part, radii, limits)], [...cores, ...others]) : new Int32Array();
  const tube = tubeOf(path);
  if (tube.length === 0) return isTouching && others.length === 0 ? joining() : undefined;

  const hidden = perChannel(background, boxOfMask(tube), ({ damping }, k) => Number(!(damping[k] < BAD_DAMPING)));
  if (onSky < HORNS.spreads * spread && 2 * hidden.filter(Boolean).length > hidden.length) return joining();
  const block = await readStandardised(scene, boxOfMask(tube));
  const evidenceOf = (part: Mask): number =>
    evidenceIn(scene, block, part, sign * Math.min(brightnessOf(larger), brightnessOf(smaller)));
  const isClose = isTouching || between.length < whole.length / 3;
  const hornsKind = isClose ? 'closeHorns' : template.snr < HORNS.faintSnr ? 'faintHorns' : 'horns';
  const prior = areHorns ? PRIOR_ODDS[hornsKind] : PRIOR_ODDS[isTouching ? 'touching' : 'apart'];
  const halves = [path.slice(0, path.length >> 1), path.slice(path.length >> 1)];
  return prior + evidenceOf(tube) > 0 && halves.every((half) => evidenceOf(tubeOf(half)) > DARK_HALF)
    ? joining()
    : undefined;
}

interface Galaxy {
  parts: Extracted[];
  bridges: Mask[];
}

const peakOf = ({ parts }: Galaxy): number => Math.max(...parts.map(brightnessOf));
/** A part links two others if it has this share of the fainter one's brightness. */
const LEAST_LINK = 0.3;

/** Sources with bridges between them become one. `given` voxels stay as they are. */
export async function joinParts(
  scene: Scene,
  sources: readonly Extracted[],
  given: readonly Mask[],
  growth?: Growth,
): Promise<Extracted[]> {
  const { beam, cube } = scene.input;
  const reach = perAxis([Math.ceil(FURTHEST.beams * beam), FURTHEST.channels]);
  const masks = new BoxIndex<Mask>();
  for (const mask of [...given, ...sources.map((source) => source.mask)]) masks.add(boxOfMask(mask), mask);
  const larger = new BoxIndex<Extracted>();
  const galaxyOf = new Map<Extracted, Galaxy>();
  for (const part of sources.toSorted((a, b) => voxelsIn(b.mask) - voxelsIn(a.mask))) {
    const around = grown(boxOfMask(part.mask), reach, cube.size);
    galaxyOf.set(part, { parts: [part], bridges: [] });
    for (const other of larger.overlapping(around)) {
      const [own, host] = [galaxyOf.get(part)!, galaxyOf.get(other)!];
      if (own === host || other.candidate.sign !== part.candidate.sign) continue;
      // A faint tail that reaches two galaxies belongs to one of them, and does not make them one.
      if (own.parts.length > 1 && brightnessOf(part) < LEAST_LINK * Math.min(peakOf(own), peakOf(host))) continue;
      const others = masks.overlapping(around).filter((mask) => mask !== part.mask && mask !== other.mask);
      const bridge = await bridgeOf(scene, other, part, others);
      if (!bridge) continue;
      host.parts.push(...own.parts);
      host.bridges.push(...own.bridges, bridge);
      for (const member of own.parts) galaxyOf.set(member, host);
    }
    larger.add(boxOfMask(part.mask), part);
  }

  const joined: Extracted[] = [];
  for (const { parts, bridges } of new Set(galaxyOf.values())) {
    const strongest = parts.reduce((a, b) => (b.candidate.score > a.candidate.score ? b : a));
    if (parts.length === 1) {
      joined.push(strongest);
      continue;
    }
    const own = parts.map(({ mask }) => mask);
    const othersNear = (box: Box): Mask[] => masks.overlapping(box).filter((mask) => !own.includes(mask));
    const start = union([...own, ...bridges], othersNear(boxOfMask(union([...own, ...bridges]))));
    // The shells of a whole galaxy show what those of its parts could not.
    const request = { sign: strongest.candidate.sign, floor: floorOf(strongest.candidate), othersNear };
    const mask = growth ? start : await growMask(scene, start, request);
    masks.add(boxOfMask(mask), mask);
    joined.push({ ...strongest, mask, followsNoise: true });
  }
  return joined;
}
