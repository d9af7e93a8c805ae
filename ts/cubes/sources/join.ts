// Joins sources that are parts of one galaxy, and draws one mask for them.
import { type Box, BoxIndex, grown, perAxis } from '../box.js';
import { bridgeOf, brightnessOf } from './bridge.js';
import { type Extracted, floorOf } from './extract.js';
import { growMask } from './grow.js';
import { boxOfMask, type Growth, type Mask, union, voxelsIn } from './mask.js';
import type { Scene } from './scene.js';
import { baselineChannelsOf } from './vetting.js';

/** The masks of two parts are at most so many beams and channels apart. */
const FURTHEST = { beams: 2, channels: 80 };
/** A part links two others if it has this share of the fainter one's brightness. */
const LEAST_LINK = 0.3;

interface Galaxy {
  parts: Extracted[];
  bridges: Mask[];
}

const peakOf = ({ parts }: Galaxy): number => Math.max(...parts.map(brightnessOf));

/** Only pairs with a member in `changed` are tried. */
async function galaxiesOf(
  scene: Scene,
  sources: readonly Extracted[],
  changed: ReadonlySet<Extracted>,
): Promise<Set<Galaxy>> {
  const { beam, cube } = scene.input;
  const reach = perAxis([Math.ceil(FURTHEST.beams * beam), FURTHEST.channels]);
  const all = new BoxIndex<Extracted>();
  const ordered = sources.toSorted((a, b) => voxelsIn(b.mask) - voxelsIn(a.mask));
  for (const source of ordered) all.add(boxOfMask(source.mask), source);
  const galaxyOf = new Map<Extracted, Galaxy>();
  for (const part of ordered) {
    const near = all.overlapping(grown(boxOfMask(part.mask), reach, cube.size)).filter((other) => other !== part);
    galaxyOf.set(part, { parts: [part], bridges: [] });
    for (const other of near.filter((each) => galaxyOf.has(each) && each.candidate.sign === part.candidate.sign)) {
      const own = galaxyOf.get(part)!;
      const host = galaxyOf.get(other)!;
      // A faint tail that reaches two galaxies belongs to one of them, and does not make them one.
      const isTail = own.parts.length > 1 && brightnessOf(part) < LEAST_LINK * Math.min(peakOf(own), peakOf(host));
      if (own === host || isTail || !(changed.has(part) || changed.has(other))) continue;
      const bridge = await bridgeOf(
        scene,
        other,
        part,
        near.filter((each) => each !== other),
      );
      if (!bridge) continue;
      host.parts.push(...own.parts);
      host.bridges.push(...own.bridges, bridge);
      for (const member of own.parts) galaxyOf.set(member, host);
    }
  }
  return new Set(galaxyOf.values());
}

/** `masks` are those of all sources, and any that must stay as they are. */
async function wholeOf(
  scene: Scene,
  { parts, bridges }: Galaxy,
  masks: BoxIndex<Mask>,
  growth?: Growth,
): Promise<Extracted> {
  const strongest = parts.reduce((a, b) => (b.candidate.score > a.candidate.score ? b : a));
  const { candidate } = strongest;
  const othersNear = (box: Box): Mask[] =>
    masks.overlapping(box).filter((mask) => !parts.some((part) => part.mask === mask));
  // A template that stands for a piece of a galaxy says little of its outline. The shells of the whole show that.
  const outlines = [...parts.map(({ mask, core, followsNoise }) => (followsNoise || growth ? mask : core)), ...bridges];
  const box = boxOfMask(union(outlines));
  const start = union(outlines, othersNear(box));
  const request = {
    sign: candidate.sign,
    floor: floorOf(candidate),
    baselineChannels: baselineChannelsOf(scene, box, candidate),
    isCore: !strongest.followsNoise,
    othersNear,
  };
  const mask = growth ? start : await growMask(scene, start, request);
  return { ...strongest, mask, start, core: union([...parts.map(({ core }) => core), ...bridges]), followsNoise: true };
}

/** Sources with bridges between them become one, which may then reach further parts. `given` voxels stay as they are. */
export async function joinParts(
  scene: Scene,
  parts: readonly Extracted[],
  given: readonly Mask[],
  growth?: Growth,
): Promise<Extracted[]> {
  let sources = [...parts];
  for (let changed = new Set(parts); changed.size > 0;) {
    const masks = new BoxIndex<Mask>();
    for (const mask of [...given, ...sources.map((source) => source.mask)]) masks.add(boxOfMask(mask), mask);
    const galaxies = [...(await galaxiesOf(scene, sources, changed))];
    changed = new Set();
    for (const galaxy of galaxies.filter((each) => each.parts.length > 1)) {
      const whole = await wholeOf(scene, galaxy, masks, growth);
      masks.add(boxOfMask(whole.mask), whole.mask);
      changed.add(whole);
    }
    sources = [...galaxies.flatMap((each) => (each.parts.length === 1 ? each.parts : [])), ...changed];
  }
  return sources;
}
