// Joins sources that are parts of one galaxy: the two horns of a line, or a disc and a cloud at its edge.
import { clamp, range, square, sum } from '../../numeric/linalg.js';
import { exp, log } from '../../numeric/math.js';
import { perChannel } from '../background/model.js';
import { type Box, BoxIndex, grown, hull, perAxis, type Triple, triple } from '../box.js';
import { type Extracted, floorOf } from './extract.js';
import { growMask } from './grow.js';
import { boxOfMask, Canvas, type Growth, type Mask, sharedVoxels, sumOver, union, voxelsIn } from './mask.js';
import { correlationsFor, varianceOver } from './mask-noise.js';
import { readStandardised, type Scene } from './scene.js';
import { marginOf } from './segment.js';

/** Parts are at most so many beams and channels apart. */
const FURTHEST = { beams: 4, channels: 80 };
/** The brightnesses that a bridge may have, as shares of the fainter part's: within one galaxy, and between two. */
const BRIDGE_SHARES = { one: [0.2, 0.35, 0.6, 1], two: [0, 0.05] };
/** The logarithm of the odds of one galaxy, before its bridge is seen: for masks that touch, and for those that do not. */
const PRIOR_ODDS = { touching: 0.5, apart: -3.5 };
/** The shares are only so well known, and a part of the bridge with this much evidence against it is a gap. */
const SHARE_TOLERANCE = 0.05;
const DARK_PART = -2.5;
/** A source with under this share of the voxels of one that it touches is a cloud at that one's edge. */
const CLOUD_SHARE = 0.05;
/** Channels that are damped so much can hide the bridge. */
const HIDING_DAMPING = 2;

const centreOf = ({ candidate: { template } }: Extracted): Triple => [template.x, template.y, template.z];

/** Distances count pixels and channels in units of the fainter source's own size. */
function nearestVoxel(mask: Mask, [x, y, z]: Triple, channelsPerPixel: number): Triple {
  let nearest: Triple = [x, y, z];
  for (let i = 0, least = Infinity; i < mask.length; i += 4) {
    const column = clamp(x, mask[i + 2], mask[i + 3] - 1);
    const distance = square(column - x) + square(mask[i + 1] - y) + square((mask[i] - z) / channelsPerPixel);
    if (distance >= least) continue;
    least = distance;
    nearest = [column, mask[i + 1], mask[i]];
  }
  return nearest;
}

/** The voxels near a stretch of the line between two places, from one share of its length to another. */
function tubeOf(from: Triple, to: Triple, shares: readonly number[], [pixels, channels]: readonly number[], limits: Triple): Mask {
  const steps = Math.ceil(Math.max(...triple((i) => Math.abs(to[i] - from[i])))) + 1;
  const runs = range(steps + 1).flatMap((k) => {
    const share = shares[0] + ((shares[1] - shares[0]) * k) / steps;
    const [x, y, z] = triple((i) => clamp(Math.round(from[i] + share * (to[i] - from[i])), 0, limits[i] - 1));
    return [z, y, x, x + 1];
  });
  const ends = [runs.slice(0, 4), runs.slice(-4)].map((run) => boxOfMask(Int32Array.from(run)));
  const box = grown(hull(ends[0], ends[1]), perAxis([pixels, channels]), limits);
  return new Canvas(box).paint(runs, 1, [pixels, channels, channels]).maskOf(1);
}

function touches(scene: Scene, small: Mask, large: Mask): boolean {
  const growth = marginOf(scene.input.beam);
  const box = grown(boxOfMask(small), perAxis(growth), scene.input.cube.size);
  return sharedVoxels(new Canvas(box).paint(small, 1, growth).maskOf(1), large) > 0;
}

/** The voxels that join two sources, which may be none; undefined if they are two galaxies. */
async function bridgeOf(scene: Scene, larger: Extracted, smaller: Extracted, others: readonly Mask[]): Promise<Mask | undefined> {
  const { background, input, shape } = scene;
  const { sign, template } = smaller.candidate;
  const isTouching = touches(scene, smaller.mask, larger.mask);
  if (isTouching && voxelsIn(smaller.mask) < CLOUD_SHARE * voxelsIn(larger.mask)) return new Int32Array();
  const from = centreOf(smaller);
  const to = nearestVoxel(larger.core, from, template.profile.channels / (2 * template.spot.spread));
  const radii = [Math.round(1.2 * template.spot.spread), Math.round(template.profile.channels / 4)];
  const tube = union([tubeOf(from, to, [0, 1], radii, input.cube.size)], [larger.core, smaller.core, ...others]);
  if (tube.length === 0) return isTouching ? tube : undefined;

  const box = boxOfMask(tube);
  const isAligned = square(to[0] - from[0]) + square(to[1] - from[1]) <= square(input.beam);
  const hidden = perChannel(background, box, ({ damping }, k) => Number(!(damping[k] < HIDING_DAMPING)));
  if (isAligned && 2 * hidden.filter(Boolean).length > hidden.length) return tube;

  const block = await readStandardised(scene, box);
  const faintest = Math.min(...[larger, smaller].map(({ candidate }) => candidate.template.snr * candidate.template.sigma));
  /** The logarithm of the likelihood that part of the tube is lit as in one galaxy, over that it is as dark as between two. */
  function evidenceIn(part: Mask): number {
    if (part.length === 0) return 0;
    const share = (sign * sumOver(block, part)) / voxelsIn(part) / faintest;
    const variance = (square(shape.unit / voxelsIn(part) / faintest) * varianceOver(part, correlationsFor(shape, part))) + square(SHARE_TOLERANCE);
    const likelihood = (shares: number[]): number =>
      sum(shares.map((each) => exp(-square(Math.min(share, 1) - each) / (2 * variance)))) / shares.length + 1e-300;
    return log(likelihood(BRIDGE_SHARES.one) / likelihood(BRIDGE_SHARES.two));
  }
  // The skirt of a bright source lights only its own end of the tube.
  const ends = [[0, 0.4], [0.7, 1]].map((shares) => union([tube], [tubeOf(from, to, shares, radii, input.cube.size)]));
  const prior = isTouching ? PRIOR_ODDS.touching : PRIOR_ODDS.apart;
  if (prior + evidenceIn(tube) < 0 || ends.some((part) => evidenceIn(part) < DARK_PART)) return undefined;
  const wide = [Math.round(2.5 * template.spot.spread), 2 * radii[1]];
  return tubeOf(from, to, [0, 1], wide, input.cube.size);
}

/** Each source, from the largest down, joins the first larger one that it has a bridge to. `given` voxels stay as they are. */
export async function joinParts(scene: Scene, sources: readonly Extracted[], given: readonly Mask[], growth?: Growth): Promise<Extracted[]> {
  const { beam, cube } = scene.input;
  const reach = perAxis([Math.ceil(FURTHEST.beams * beam), FURTHEST.channels]);
  const all = new BoxIndex<Pick<Extracted, 'mask'>>();
  const parts = sources.map((source) => ({ ...source })).sort((a, b) => voxelsIn(b.mask) - voxelsIn(a.mask));
  for (const part of [...parts, ...given.map((mask) => ({ mask }))]) all.add(grown(boxOfMask(part.mask), reach, cube.size), part);
  const hosts = new Map<Pick<Extracted, 'mask'>, Extracted>();
  for (const part of parts) {
    const near = all.overlapping(boxOfMask(part.mask));
    for (const host of new Set(near.flatMap((other) => hosts.get(other) ?? []))) {
      if (host.candidate.sign !== part.candidate.sign) continue;
      const others = near.filter((other) => other !== part && hosts.get(other) !== host).map(({ mask }) => mask);
      const bridge = await bridgeOf(scene, host, part, others);
      if (!bridge) continue;
      host.mask = union([host.mask, part.mask, union([bridge], others)]);
      host.core = union([host.core, part.core]);
      host.reliability = Math.max(host.reliability, part.reliability);
      if (part.candidate.score > host.candidate.score) host.candidate = part.candidate;
      hosts.set(part, host);
      break;
    }
    if (!hosts.has(part)) hosts.set(part, part);
  }
  // The shells of a whole galaxy show what those of its parts could not.
  for (const host of new Set([...hosts].filter(([part, own]) => part !== own && !growth).map(([, own]) => own))) {
    const othersNear = (box: Box): Mask[] => all.overlapping(box).filter((other) => hosts.get(other) !== host).map(({ mask }) => mask);
    host.mask = await growMask(scene, host.mask, { sign: host.candidate.sign, floor: floorOf(host.candidate), othersNear });
  }
  return parts.filter((part) => hosts.get(part) === part);
}
