// An ensemble of homologues as one search model. Their mean density keeps what they share, and blurs where they differ
// (Read, Acta Cryst. D57, 1373, 2001).
import { InputError } from '../../base/errors.js';
import { sum, range } from '../../numeric/linalg.js';
import { atan2 } from '../../numeric/math.js';
import { eigensystem, inner } from '../../numeric/matrix.js';
import { turn } from '../../numeric/rotation-vectors.js';
import { type Vec3, scale, add, matrixOf, subtract, apply, IDENTITY, norm } from '../../numeric/vec3.js';
import { type Atoms, type Transform, type Model, positionOf, transformModel, atomRecords, assemble } from '../model.js';
import { polymersOf, matchAtoms, align, sequenceOf } from '../sequences.js';
import { Surroundings } from '../surroundings.js';

/** In ångströms. The superposition follows the pairs within each of these in turn. */
const CORE_LIMITS = [Infinity, 4, 2.5, 2];
const FEWEST_PAIRS = 8;
/** In ångströms. A residue stays if most other members have a trace atom this near to its own. */
const SHARED = 3;

const isTrace = ({ name, element, altloc }: Atoms, atom: number): boolean =>
  altloc[atom] <= 'A' && (name[atom] === 'P' || (name[atom] === 'CA' && element[atom] === 'C'));

/** The rigid move that best lays each pair's first point on its second (Horn, J. Opt. Soc. Am. A4, 629, 1987). */
export function superposition(pairs: readonly Vec3[][]): Transform {
  const [from, to] = [0, 1].map((side) => scale(pairs.map((pair) => pair[side]).reduce(add), 1 / pairs.length));
  const [xx, xy, xz, yx, yy, yz, zx, zy, zz] = matrixOf((at) =>
    sum(pairs.map(([a, b]) => subtract(a, from)[Math.floor(at / 3)] * subtract(b, to)[at % 3])),
  );
  const { values, vectors } = eigensystem([
    [xx + yy + zz, yz - zy, zx - xz, xy - yx],
    [yz - zy, xx - yy - zz, xy + yx, zx + xz],
    [zx - xz, xy + yx, yy - xx - zz, yz + zy],
    [xy - yx, zx + xz, yz + zy, zz - xx - yy],
  ]);
  const [w, ...axis] = vectors[values.indexOf(Math.max(...values))];
  const sine = Math.sqrt(inner(axis, axis));
  const rotation = turn(axis.map((part) => (2 * atan2(sine, w) * part) / (sine || 1)));
  return { rotation, translation: subtract(to, apply(rotation, from)) };
}

/** The chains are paired in their order. */
function laidOn(member: Model, first: Model): Model {
  const theirs = polymersOf(first);
  let pairs = polymersOf(member).flatMap((own, n) => {
    const matches = theirs[n]
      ? matchAtoms(member, own, first, theirs[n], align(sequenceOf(own), sequenceOf(theirs[n])))
      : [];
    return [...matches]
      .filter(([atom]) => isTrace(member.atoms, atom))
      .map(([a, b]) => [positionOf(member.atoms, a), positionOf(first.atoms, b)]);
  });
  let move: Transform = { rotation: IDENTITY, translation: [0, 0, 0] };
  for (const limit of CORE_LIMITS) {
    const { rotation, translation } = move;
    pairs = pairs.filter(([a, b]) => norm(subtract(add(apply(rotation, a), translation), b)) < limit);
    if (pairs.length < FEWEST_PAIRS)
      throw new InputError(`${member.name}: it has no core in common with ${first.name}, so they make no ensemble`);
    move = superposition(pairs);
  }
  return transformModel(member, move);
}

/** All the members' atoms, laid on the first, each with its share of the occupancy. */
export function meanOfEnsemble([first, ...others]: readonly Model[]): Atoms {
  const members = [first, ...others.map((member) => laidOn(member, first))];
  const traces = members.map(({ atoms }) => Surroundings.alone(atoms, (atom) => isTrace(atoms, atom)));
  // Members from other crystals have B of their own, which would weight them unevenly.
  const meanB = ({ atoms }: Model): number => sum(atoms.b) / atoms.count;
  const records = members.flatMap((member, n) => {
    const { atoms, residues } = member;
    const isShared = residues.map(({ first: start, end }) => {
      const atom =
        range(end - start)
          .map((k) => start + k)
          .find((own) => isTrace(atoms, own)) ?? start;
      const near = traces.filter((trace) => trace.near(positionOf(atoms, atom), SHARED).length > 0);
      return 2 * near.length > members.length;
    });
    const shift = meanB(first) - meanB(member);
    return atomRecords(member)
      .filter((_, atom) => isShared[atoms.residue[atom]])
      .map((record) => ({
        ...record,
        chain: `${n}/${record.chain}`,
        u: undefined,
        b: record.b + shift,
        occupancy: record.occupancy / members.length,
      }));
  });
  return assemble(records).atoms;
}
