// The placed copies as one compact model.
import { baseName } from '../../base/source.js';
import { sum } from '../../numeric/linalg.js';
import { apply, determinant, multiply, norm, subtract, type Mat3, type Vec3 } from '../../numeric/vec3.js';
import { Images, nearestIntegers } from '../images.js';
import { joinModels, transformModel, type Model } from '../model.js';
import { transformOf, type Pose } from '../placement/body.js';
import type { ReflectionData } from '../reflections.js';
import { inCellOf } from '../validation/place-model.js';
import type { Placement } from './result-schemas.js';
import type { SearchBody } from './search-body.js';
import type { AcceptedCopy } from './strategy.js';

/** In fractions of the cell. The first copy goes to its lattice image nearest to this, so that one at the origin stays there. */
const FIRST_CENTRE: Vec3 = [0.4, 0.4, 0.4];

/** Puts the first copy in the cell, and each other at its symmetry image that is nearest to those before it. */
function gathered(placed: readonly AcceptedCopy[], images: Images): Pose[] {
  const { toCartesian, toFractional, group } = images;
  const poses: Pose[] = [];
  for (const { pose } of placed) {
    const outside = nearestIntegers(subtract(apply(toFractional, pose.centre), FIRST_CENTRE));
    let best = {
      distance: Infinity,
      rotation: pose.rotation,
      centre: subtract(pose.centre, apply(toCartesian, outside)),
    };
    for (const other of poses) {
      images.near(pose.centre, other.centre).forEach((centre, op) => {
        const turn: Mat3 = multiply(multiply(toCartesian, group.operators[op].rotation), toFractional);
        const distance = norm(subtract(centre, other.centre));
        if (distance < best.distance - 1e-3 && determinant(turn) > 0)
          best = { distance, rotation: multiply(turn, pose.rotation), centre };
      });
    }
    poses.push({ ...pose, rotation: best.rotation, centre: best.centre });
  }
  return poses;
}

/** A link to a symmetry image belongs to the place that a model came from. */
export const withoutLinksToImages = (model: Model): Model => ({
  ...model,
  links: model.links.filter(({ ends }) => (ends[0].image || '1_555') === (ends[1].image || '1_555')),
});

/** In the order of the components. */
export function assembleCopies(
  placed: readonly AcceptedCopy[],
  components: readonly SearchBody[],
  data: ReflectionData,
): { model: Model; placements: Placement[] } {
  const ordered = placed.toSorted((a, b) => components.indexOf(a.component) - components.indexOf(b.component));
  const transforms = gathered(ordered, new Images(data.cell, data.spaceGroup)).map((pose, i) =>
    transformOf(ordered[i].body, pose),
  );
  const joined = joinModels(ordered.map(({ component }, i) => transformModel(component.model, transforms[i])));
  // A search model's header and TLS groups describe another crystal, and often another molecule.
  const model = inCellOf(withoutLinksToImages({ ...joined, source: undefined, tls: undefined }), data);
  const chainsOf = (copy: number): string[] => {
    const sizes = ordered.map(({ component }) => component.model.residues.length);
    const first = sum(sizes.slice(0, copy));
    return [...new Set(model.residues.slice(first, first + sizes[copy]).map(({ chain }) => chain))];
  };
  const placements = ordered.map(({ component, pose, found, orientationTest, placeTest }, i) => ({
    model: baseName(component.model.name),
    component: components.indexOf(component),
    chains: chainsOf(i),
    rotation: [0, 3, 6].map((at) => transforms[i].rotation.slice(at, at + 3)),
    translation: transforms[i].translation,
    llg: found.gain,
    rotationZ: found.rotationZ,
    translationZ: found.translationZ,
    nullTest: orientationTest,
    placeTest: placeTest ?? null,
    clashes: found.clashes,
    rms: pose.rms,
  }));
  return { model, placements };
}
