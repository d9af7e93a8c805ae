// Conformance cases of the restraint engines: a random chain in a small hexagonal cell, with restraints of every kind.
import { range } from '../../numeric/linalg.js';
import type { Random } from '../../numeric/random.js';
import { IDENTITY } from '../../numeric/vec3.js';
import { SLOT_FLOATS } from '../../structure/restraints/engines.js';
import * as declared from '../../structure/restraints/engines.js';
import { inverted } from '../../structure/restraints/restraint-list.js';
import { withCases } from '../run-cases.js';

const HALF_ROOT_3 = Math.sqrt(3) / 2;
/** P 31, in a cell of 14, 14 and 9 Å. */
const SYMMETRY = [
  [14, -7, 0, 0, 14 * HALF_ROOT_3, 0, 0, 0, 9],
  [...IDENTITY, 0, 0, 0],
  [-0.5, -HALF_ROOT_3, 0, HALF_ROOT_3, -0.5, 0, 0, 0, 1, 0, 0, 3],
  [-0.5, HALF_ROOT_3, 0, -HALF_ROOT_3, -0.5, 0, 0, 0, 1, 0, 0, 6],
].flat();
/** For each kind: its atoms, ideal value and sigma. */
const KINDS = [
  [2, 1.5, 0.02],
  [3, 110, 2],
  [4, 60, 10],
  [4, 2.5, 0.2],
  [7, 0, 0.02],
  [2, 2.1, 0.1],
  [2, 3.2, 0.1],
  [4, 0, 0.05],
];

function example(random: Random, refined: number, riding: number, count: number): Record<string, object> {
  const atoms = refined + riding;
  const floats = (length: number, low: number, high: number): number[] =>
    range(length).map(() => random.uniform(low, high));
  const integers = (length: number, end: number): Int32Array => Int32Array.from({ length }, () => random.integer(end));
  const run = (length: number, first = random.integer(refined)): number[] =>
    range(length).map((k) => (first + k) % refined);
  const imagesOf = (length: number): Int32Array =>
    integers(length, 12).map((draw) => (draw < 3 ? draw | (255 << 8) : 0));
  const walk = floats(3 * atoms, -1.4, 1.4);
  walk.forEach((_, i) => (walk[i] += walk[i - 3] ?? 0));

  const kinds = integers(count, KINDS.length);
  const members = [...kinds].map((kind) => run(KINDS[kind][0]));
  const starts = Int32Array.from(range(count + 1), (r) => members.slice(0, r).flat().length);
  const slotAtoms = Int32Array.from(members.flat());
  const slotsOf = inverted(slotAtoms, refined);
  const carriers = Int32Array.from(range(riding).flatMap(() => run(4)));
  const carriedBy = inverted(carriers, refined);
  const rows = inverted(
    [...integers(6 * atoms, atoms), ...integers(4 * refined, refined).map((i) => atoms + i)],
    2 * atoms,
  );
  const chain = range(atoms).map((i) => [i - 1, i + 1].filter((j) => j >= 0 && j < atoms).map((j) => 2 * j));

  const riders = {
    parameters: Float64Array.from(
      range(refined).flatMap((i) => [...walk.slice(3 * i, 3 * i + 3), random.uniform(-4, -2)]),
    ),
    carriers,
    offsets: Float64Array.from(range(riding).flatMap((h) => [...floats(3, -1, 1), 1 + (h % 3)])),
  };
  const placed = { positions: Float64Array.from(walk), bFactors: Float64Array.from(floats(atoms, 10, 60)) };
  const sites = { sites: integers(refined, 2), projectors: Float64Array.of(...IDENTITY, 0, 0, 0, 0, 0, 0, 0, 0, 1) };
  const tables = {
    kinds: kinds.map((kind, r) => kind + 256 * (r % 4)),
    starts,
    slotAtoms,
    atomStarts: slotsOf.starts,
    atomSlots: slotsOf.items,
    slots: Float32Array.from(floats(SLOT_FLOATS * slotAtoms.length, -0.4, 0.4)),
    overlaps: Float32Array.from(floats(2 * atoms, -1, 1)),
    contactStarts: rows.starts,
    contactAtoms: integers(rows.items.length, refined),
    contactValues: Float32Array.from(floats(rows.items.length, 2, 4)),
  };
  const symmetry = Float64Array.from(SYMMETRY);
  const atomGradient = Float64Array.from(floats(4 * atoms, -9, 9));
  const vector = Float32Array.from(floats(4 * refined, -9, 9));
  return {
    place: { params: {}, inputs: { ...riders, ...placed } },
    contacts: {
      params: { margin: 0.7, largestRadius: 1.8, neighbourRadius: 4, weights: [90, 40, 20, 5] },
      inputs: {
        positions: placed.positions,
        symmetry,
        traits: Int32Array.from(range(atoms), () => ((1 << random.integer(7)) % 64) | (random.integer(3) << 8)),
        sizes: Float32Array.from(range(atoms).flatMap(() => [random.uniform(1.2, 1.8), ...floats(2, 0.4, 1)])),
        bondStarts: Int32Array.from(range(atoms + 1), (i) => chain.slice(0, i).flat().length),
        bonds: Int32Array.from(chain.flat()),
      },
    },
    evaluate: {
      params: { refined, bWeight: 0.7 },
      inputs: {
        ...tables,
        ...placed,
        targets: Float64Array.from([...kinds].flatMap((kind) => KINDS[kind].slice(1))),
        slotImages: imagesOf(slotAtoms.length),
        contactImages: imagesOf(rows.items.length),
        symmetry,
        atomGradient,
        deviations: new Float32Array(count),
      },
    },
    collect: {
      params: {},
      inputs: {
        ...riders,
        ...sites,
        carriedStarts: carriedBy.starts,
        carried: carriedBy.items,
        atomGradient,
        gradient: vector,
      },
    },
    precondition: {
      params: { degree: 7, bWeight: 0.7, dataWeight: 2, damping: [3, 1] },
      inputs: { ...tables, ...sites, curvatures: Float32Array.from(floats(2 * refined, 1, 9)), vector },
    },
  };
}

/** By engine, for each of a few sizes. */
export const restraintCases = (random: Random): Record<string, object>[] => [
  example(random, 0, 0, 0),
  example(random, 9, 0, 1),
  example(random, 203, 131, 411),
];

/** An example holds a case for each engine. */
const partOf =
  (name: string) =>
  (random: Random): never[] =>
    restraintCases(random).map((example) => example[name] as never);

export const restraintEngines = [
  withCases(declared.placeEngine, partOf('place')),
  withCases(declared.contactsEngine, partOf('contacts')),
  withCases(declared.evaluateEngine, partOf('evaluate')),
  withCases(declared.collectEngine, partOf('collect')),
  withCases(declared.preconditionEngine, partOf('precondition')),
];
