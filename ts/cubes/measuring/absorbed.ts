// Absorption against a galaxy's nucleus lies within its emission, and each hides part of the other. The absorber is a
// point source, so its depth follows from one sight, across which the emission is interpolated. The rest is the galaxy's.
import { range, square, sum } from '../../numeric/linalg.js';
import { exp } from '../../numeric/math.js';
import { type Block, BoxIndex, grown, placeIn, type Triple } from '../box.js';
import { FWHM_PER_SIGMA } from '../filters.js';
import { boxOfMask, Canvas, type Mask, sharedVoxels, union, voxelsIn } from '../sources/mask.js';
import { readCleaned, type Scene } from '../sources/scene.js';
import { type Candidate, isPointAbsorber } from '../sources/vetting.js';

/** What a source shares with another: its mask with those voxels, and the stamps that take the other off them. */
export interface Blend {
  mask: Mask;
  stamps: Block[];
  /** The σ that the interpolation adds to the sum over the mask. */
  sumError: number;
}

/** The emission is read from so many channels on each side of the absorber's mask. */
const ANCHORS = 3;
/** The absorber lies within a galaxy whose mask has this share of the voxels around its own. */
const LEAST_ENCLOSED = 0.2;
/** A line may curve under the absorber, so the interpolated emission is known to about this share. */
const INTERPOLATION_ERROR = 0.4;

/** The beam about a place, in each pixel of a block. */
function beamImage({ origin, size }: Block, [x, y]: Triple, beam: number): number[] {
  return range(size[0] * size[1]).map((i) => {
    const distance = square(origin[0] + (i % size[0]) - x) + square(origin[1] + Math.floor(i / size[0]) - y);
    return exp(-distance / (2 * square(beam / FWHM_PER_SIGMA)));
  });
}

/** The amplitude of an image in each channel of a block, by least squares. */
function amplitudesOf({ size, values }: Block, image: readonly number[]): number[] {
  const power = sum(image.map(square));
  return range(size[2]).map((k) => sum(image.map((weight, i) => weight * values[k * image.length + i] || 0)) / power);
}

/** The absorber alone, and the rest, within its mask. Undefined at the band's edge. */
async function separated(
  scene: Scene,
  mask: Mask,
  { template }: Candidate,
): Promise<(Record<'withoutAbsorber' | 'withoutEmission', Block> & { sumError: number }) | undefined> {
  const extent = boxOfMask(mask);
  const box = grown(extent, [0, 0, ANCHORS], scene.input.cube.size);
  if (box.size[2] < extent.size[2] + 2 * ANCHORS) return undefined;
  const block = await readCleaned(scene, box);
  const image = beamImage(block, [template.x, template.y, template.z], scene.input.beam);
  const amplitudes = amplitudesOf(block, image);
  const [before, after] = [amplitudes.slice(0, ANCHORS), amplitudes.slice(-ANCHORS)].map((side) => sum(side) / ANCHORS);
  const emissionAt = (k: number): number =>
    before + ((after - before) * (k - (ANCHORS - 1) / 2)) / (box.size[2] - ANCHORS);
  const [absorber, emission] = [0, 1].map(() => new Float32Array(block.values.length));
  let interpolated = 0;
  for (let i = 0; i < mask.length; i += 4) {
    const k = mask[i] - box.origin[2];
    for (let x = mask[i + 2]; x < mask[i + 3]; x++) {
      const at = placeIn(box, x, mask[i + 1], mask[i]);
      absorber[at] = (amplitudes[k] - emissionAt(k)) * image[at % image.length];
      emission[at] = block.values[at] - absorber[at] || 0;
      interpolated += emissionAt(k) * image[at % image.length];
    }
  }
  const negated = (values: Float32Array): Block => ({ ...box, values: values.map((value) => -value) });
  return {
    withoutAbsorber: negated(absorber),
    withoutEmission: negated(emission),
    sumError: INTERPOLATION_ERROR * Math.abs(interpolated),
  };
}

/** For each absorber that lies within a galaxy, and each such galaxy. */
export async function blendsOf<Source extends { mask: Mask; candidate?: Candidate }>(
  scene: Scene,
  sources: readonly Source[],
): Promise<Map<Source, Blend>> {
  const { beam, cube } = scene.input;
  const blends = new Map<Source, Blend>();
  const absorbers = sources.filter(({ candidate }) => candidate && isPointAbsorber(candidate, beam));
  if (absorbers.length === 0) return blends;
  const galaxies = new BoxIndex<Source>();
  for (const source of sources) if (source.candidate?.sign === 1) galaxies.add(boxOfMask(source.mask), source);
  for (const absorber of absorbers) {
    const box = grown(boxOfMask(absorber.mask), [1, 1, 1], cube.size);
    const around = new Canvas(box).paint(absorber.mask, 1).paint(absorber.mask, 2, [1, 1, 1]).maskOf(2);
    const host = galaxies
      .overlapping(box)
      .find(({ mask }) => sharedVoxels(around, mask) > LEAST_ENCLOSED * voxelsIn(around));
    const parts = host && (await separated(scene, absorber.mask, absorber.candidate!));
    if (!host || !parts) continue;
    blends.set(absorber, { mask: absorber.mask, stamps: [parts.withoutEmission], sumError: parts.sumError });
    const earlier = blends.get(host) ?? { mask: host.mask, stamps: [], sumError: 0 };
    blends.set(host, {
      mask: union([earlier.mask, absorber.mask]),
      stamps: [...earlier.stamps, parts.withoutAbsorber],
      sumError: earlier.sumError + parts.sumError,
    });
  }
  return blends;
}
