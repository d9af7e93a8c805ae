// How far placed copies are from reference ones, up to symmetry, the origin and their order.
import { findSpaceGroup } from '../../dist/crystal/space-group.js';
import { add, apply, inverse, norm, scale, subtract } from '../../dist/numeric/vec3.js';
import { toCartesian } from '../../dist/structure/grid.js';
import { moved, nearestIntegers } from '../../dist/structure/images.js';
import { positionOf } from '../../dist/structure/model.js';

const mean = (points) => scale(points.reduce(add), 1 / points.length);
const offLattice = (shift) => subtract(shift, nearestIntegers(shift));

/**
 * The worst rms distance, in ångströms, of a reference copy from its match. `wanted` and `found` are lists of
 * `{ model, rotation, translation }`, with the rotation as rows and a `Model` that is shared between copies.
 */
export async function placementError({ cell, spaceGroup }, wanted, found) {
  const { operators, primitiveOperators } = await findSpaceGroup(spaceGroup, cell);
  const frame = toCartesian(cell);
  const pointsOf = ({ model, rotation, translation }) =>
    [...model.atoms.name.keys()]
      .filter((i) => i % 5 === 0)
      .map((i) => apply(inverse(frame), add(apply(rotation.flat(), positionOf(model.atoms, i)), translation)));
  // For each reference copy, the shift to each image of each found one, and the rms that is left after it.
  const matches = wanted.map((reference) => {
    const goal = pointsOf(reference);
    return found
      .filter(({ model }) => model === reference.model)
      .map(pointsOf)
      .flatMap((points) =>
        operators.map((operator) => {
          const gaps = points.map((point, i) => subtract(goal[i], moved(operator, point)));
          const shift = mean(gaps);
          const squares = gaps.map((gap) => norm(apply(frame, subtract(gap, shift))) ** 2);
          return { shift, spread: Math.sqrt(squares.reduce((a, b) => a + b) / squares.length) };
        }),
      );
  });
  const rotations = operators.slice(0, primitiveOperators).map(({ rotation }) => rotation);
  const centrings = operators
    .filter((_, i) => i % primitiveOperators === 0)
    .map(({ translation }) => scale(translation, 1 / 24));
  const twelfths = Array.from({ length: 1728 }, (_, n) =>
    scale([n % 12, Math.floor(n / 12) % 12, Math.floor(n / 144)], 1 / 12),
  );
  const alongPolarAxes = (shift) => mean(rotations.map((rotation) => apply(rotation, shift)));
  const origins = twelfths.filter((origin) =>
    rotations.every((rotation) =>
      centrings.some((vector) => norm(offLattice(add(subtract(apply(rotation, origin), origin), vector))) < 1e-9),
    ),
  );
  let best = Infinity;
  for (const { shift: first } of matches[0].filter(({ spread }) => spread < 5)) {
    for (const fixed of origins) {
      const origin = add(fixed, alongPolarAxes(offLattice(subtract(first, fixed))));
      const error = ({ shift, spread }) => Math.hypot(spread, norm(apply(frame, offLattice(subtract(shift, origin)))));
      best = Math.min(best, Math.max(...matches.map((options) => Math.min(...options.map(error)))));
    }
  }
  return best;
}
