// Takes each source in turn through its cutout and its measurements.
import { square } from '../../numeric/linalg.js';
import { BoxIndex, grown, volume } from '../box.js';
import type { Input } from '../input.js';
import type { Source } from '../result-schemas.js';
import type { Window } from '../sources/engines.js';
import { boxOfMask, Canvas, type Mask, sharedVoxels, shifted, typicalDepth } from '../sources/mask.js';
import { type Scene, withStamps } from '../sources/scene.js';
import { skirtOf } from '../sources/skirt.js';
import type { Template } from '../sources/template.js';
import type { Candidate } from '../sources/vetting.js';
import { type Blend, blendsOf } from './absorbed.js';
import { cutOut, type Cutout } from './cutout.js';
import { describeSource } from './describe.js';
import { lineWidths } from './line-widths.js';
import { type Measured, measure, withWidths } from './measure.js';
import type { Projections } from './projections.js';
import { type Refit, refitContinuum } from './refit-continuum.js';

/** A source that the search found has a candidate, and one of the user's mask has its number. */
export interface Masked {
  mask: Mask;
  id?: number;
  candidate?: Candidate;
  reliability?: number;
  followsNoise?: boolean;
}

export interface MeasuredSource {
  source: Source;
  /** Its voxels in the mask of the field: those of its cutout, less any of an absorber within it. */
  labelled: Mask;
  cutout: Cutout;
  projections: Projections;
  measured: Measured;
}

export const FLAGS = { fieldEdge: 1, bandEdge: 2, gaps: 4, neighbour: 8, artefacts: 16, baseline: 32 };

/** The S/N at which the first or the last channel holds part of a line. */
const EDGE_SNR = 3;
/** The factor on the errors where a mask's edge moves with the noise, from the scatter of simulated discs. */
const EDGE_ERROR = 1.2;
/** Where a skirt is a beam wide, noise decides how much of it a mask takes in: this share of the flux, over the score. */
const SKIRT_ERROR = 1.6;

function edgeFlags({ cube }: Input, { origin }: Cutout, { spectrum }: Projections, measured: Measured): number {
  const { extent, widths, sign, spectrumErrors } = measured;
  const endsOf = (axis: number): number[] =>
    [cube.corner[axis], cube.corner[axis] + cube.size[axis] - 1].filter(
      (end) => end === extent.origin[axis] || end === extent.origin[axis] + extent.size[axis] - 1,
    );
  const holdsLine = (z: number): boolean =>
    sign * spectrum[z - origin[2]] > EDGE_SNR * spectrumErrors[z - origin[2]] ||
    Math.abs(z - widths[0].centre) <= widths[0].width / 2;
  return (
    (endsOf(0).length + endsOf(1).length > 0 ? FLAGS.fieldEdge : 0) + (endsOf(2).some(holdsLine) ? FLAGS.bandEdge : 0)
  );
}

/** A window's σ in full widths of a profile: the best for a Gaussian, and wide enough to hold horns well inside. */
const WINDOW_WIDTHS = { gaussian: 0.47, box: 0.5, horns: 0.7 };

function windowOf({ cube: { corner } }: Input, { x, y, z, spot, profile, shear }: Template): Window {
  const [alongX, alongY] = shear.map((each) => Math.sqrt(square(spot.spread) + square(each)));
  return {
    centre: [corner[0] + x, corner[1] + y, corner[2] + z + profile.middle],
    sigmas: [alongX, alongY, Math.max(1, WINDOW_WIDTHS[profile.kind] * profile.channels)],
  };
}

function touchesAnother({ cube }: Input, all: BoxIndex<Mask>, mask: Mask): boolean {
  const box = grown(boxOfMask(mask), [1, 1, 1], cube.size);
  const others = all.overlapping(box).filter((other) => other !== mask);
  if (others.length === 0) return false;
  const around = new Canvas(box).paint(mask, 1, [1, 1, 1]).maskOf(1);
  return others.some((other) => sharedVoxels(around, other) > 0);
}

/**
 * What is left of the baseline: as vetting found it along the sight, or else from the voxels outside the masks. Vetting
 * knew only the template's line, and an outline may reach into the channels that it took for free.
 */
async function baselineUnder(
  scene: Scene,
  { mask, candidate, followsNoise }: Masked,
  all: BoxIndex<Mask>,
): Promise<Refit | undefined> {
  const vetted = candidate?.baseline;
  if (!vetted || (followsNoise && !vetted.isRipple))
    return refitContinuum(scene, mask, (box) => all.overlapping(box), vetted?.stamp);
  const { stamp, freeChannels } = vetted;
  return { stamp, errorFactor: Math.sqrt(1 + typicalDepth(mask) / freeChannels) };
}

/** A source with all but its widths, and the flag of the band's edge that depends on them. */
interface Examined extends Awaited<ReturnType<typeof measure>> {
  masked: Masked;
  labelled: Mask;
  cutout: Cutout;
  template?: Template;
  flags: number;
}

/** Undefined if the mask holds no source after all. */
async function examine(
  scene: Scene,
  masked: Masked,
  all: BoxIndex<Mask>,
  blend?: Blend,
): Promise<Examined | undefined> {
  const { input } = scene;
  const { mask, candidate, followsNoise } = masked;
  // The emission that is taken off an absorber includes any baseline.
  const baseline = blend && candidate?.sign === -1 ? undefined : await baselineUnder(scene, masked, all);
  const stamps = [...(baseline ? [baseline.stamp] : []), ...(blend?.stamps ?? [])];
  const cutout = await cutOut(withStamps(scene, stamps), blend?.mask ?? mask);
  // A mask may lie wholly on blank voxels.
  if (cutout.mask.length === 0) return undefined;
  const isLarge = candidate && skirtOf(candidate.template, input.beam) >= input.beam;
  const factors = {
    excess: candidate?.excess ?? 1,
    edge: followsNoise ? EDGE_ERROR : 1,
    skirtShare: isLarge ? SKIRT_ERROR / candidate.score : 0,
    baseline: baseline?.errorFactor ?? 1,
    blendedSum: blend?.sumError ?? 0,
  };
  const template = followsNoise ? undefined : candidate?.template;
  const aperture = template && { window: windowOf(input, template), template };
  const { measured, projections, line } = await measure(scene, cutout, { aperture, factors });
  // A template can match noise whose sum has the other sign.
  if (candidate && candidate.sign !== measured.sign) return undefined;
  const flags =
    (cutout.hasGaps ? FLAGS.gaps : 0) +
    (touchesAnother(input, all, mask) ? FLAGS.neighbour : 0) +
    (candidate?.baseline?.isRipple || factors.excess > 1 ? FLAGS.artefacts : 0) +
    (baseline ? FLAGS.baseline : 0);
  const labelled = blend ? shifted(mask, input.cube.corner) : cutout.mask;
  return { masked, labelled, cutout, projections, measured, line, template, flags };
}

/** So many sources are measured at once, which hides a sidecar's round trips, unless their boxes exceed so many voxels. */
const BATCH = { sources: 32, voxels: 1 << 22 };

function batchesOf(sources: readonly Masked[]): Masked[][] {
  const batches: Masked[][] = [];
  let voxels = Infinity;
  for (const source of sources) {
    const own = volume(boxOfMask(source.mask).size);
    if (voxels + own > BATCH.voxels || batches.at(-1)!.length === BATCH.sources) {
      batches.push([]);
      voxels = 0;
    }
    batches.at(-1)!.push(source);
    voxels += own;
  }
  return batches;
}

/** The user's sources come first. Those that were found are numbered on from them, in the order of their first voxels. */
export async function* measureSources(
  scene: Scene,
  sources: readonly Masked[],
  distance?: number,
): AsyncGenerator<MeasuredSource> {
  const all = new BoxIndex<Mask>();
  for (const { mask } of sources) all.add(boxOfMask(mask), mask);
  const ordered = sources.toSorted(
    (a, b) =>
      (a.id ?? Infinity) - (b.id ?? Infinity) ||
      a.mask[0] - b.mask[0] ||
      a.mask[1] - b.mask[1] ||
      a.mask[2] - b.mask[2],
  );
  const blends = await blendsOf(scene, sources);
  let lastId = 0;
  for (const batch of batchesOf(ordered)) {
    const results = await Promise.all(batch.map((each) => examine(scene, each, all, blends.get(each))));
    const examined = results.filter((each) => each !== undefined);
    const widths = await lineWidths(
      scene.runtime,
      examined.map(({ line }) => line),
    );
    for (const [n, { masked, labelled, cutout, projections, template, ...rest }] of examined.entries()) {
      const { id, candidate, reliability = null } = masked;
      const measured = withWidths(rest.measured, widths[n], cutout.origin[2], template);
      lastId = id ?? lastId + 1;
      const source = describeSource(scene.input.whole, measured, projections, {
        id: lastId,
        score: candidate ? candidate.sign * candidate.score : measured.flux / measured.fluxError || 0,
        reliability,
        flags: rest.flags + edgeFlags(scene.input, cutout, projections, measured),
        distance,
      });
      yield { source, labelled, cutout, projections, measured };
    }
  }
}
