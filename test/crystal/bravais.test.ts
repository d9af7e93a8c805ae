import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { generatedGroups } from '#dist/crystal/point-group.js';
import { reducingChange } from '#dist/crystal/reduction.js';
import { TO_PRIMITIVE } from '#dist/crystal/unit-cell.js';
import { basisOfCell, bravaisLattices, cellOfBasis, cellVolume } from '#dist/index.js';
import { IDENTITY, apply, determinant, inverse, multiply, transpose } from '#dist/numeric/vec3.js';

const CELLS = {
  aP: [31, 42, 53, 95, 101, 107],
  mP: [31, 72, 53, 90, 101, 90],
  mC: [91, 42, 53, 90, 104, 90],
  oP: [31, 42, 53, 90, 90, 90],
  oC: [41, 92, 33, 90, 90, 90],
  oI: [31, 47, 83, 90, 90, 90],
  oF: [31, 47, 83, 90, 90, 90],
  tP: [79, 79, 38, 90, 90, 90],
  tI: [50, 50, 131, 90, 90, 90],
  hP: [60, 60, 45, 90, 90, 120],
  hR: [80, 80, 34, 90, 90, 120],
  cP: [70, 70, 70, 90, 90, 90],
  cI: [78, 78, 78, 90, 90, 90],
  cF: [180, 180, 180, 90, 90, 90],
};

const shear = fc
  .tuple(fc.constantFrom(1, 2, 3, 5, 6, 7), fc.integer({ min: -3, max: 3 }))
  .map(([at, by]) => IDENTITY.with(at, by));
const unimodular = fc.array(shear, { maxLength: 5 }).map((shears) => shears.reduce(multiply, IDENTITY));
const primitiveBasis = (symbol) => multiply(TO_PRIMITIVE[symbol[1]], basisOfCell(CELLS[symbol]));
const expectCell = (cell, expected) => cell.forEach((value, i) => expect(value).toBeCloseTo(expected[i], 5));

describe('Bravais lattices', () => {
  test.each(Object.keys(CELLS))('%s is found from any primitive basis', (symbol) => {
    const property = fc.property(unimodular, (change) => {
      const basis = multiply(change, primitiveBasis(symbol));
      const [best] = bravaisLattices(basis, 0.5);
      expect(best.symbol).toBe(symbol);
      expectCell(best.cell, CELLS[symbol]);
      expectCell(cellOfBasis(multiply(best.toConventional, basis)), CELLS[symbol]);
      // The centring is the named one (obverse, for R): its primitive cell is a cell of the lattice.
      const back = multiply(TO_PRIMITIVE[symbol[1]], best.toConventional);
      back.forEach((value) => expect(value).toBeCloseTo(Math.round(value), 9));
      expect(determinant(back)).toBeCloseTo(1, 9);
    });
    fc.assert(property, { seed: 1, numRuns: 6 });
  });

  test('a cubic lattice has the sublattices and subgroups of the tables', () => {
    const lattices = bravaisLattices(primitiveBasis('cI'), 1);
    const count = (symbol) => lattices.filter((lattice) => lattice.symbol === symbol).length;
    expect(['cI', 'tI', 'hR', 'oI', 'oF', 'mC', 'aP'].map(count)).toEqual([1, 3, 4, 1, 3, 9, 1]);
    expect(generatedGroups(lattices[0].rotations)).toHaveLength(30);
  });

  test('the misfit of a nearly orthorhombic cell is its excess of β', () => {
    const lattices = bravaisLattices(basisOfCell([31, 42, 53, 90, 90.1, 90]), 1);
    expect(lattices.map(({ symbol }) => symbol)).toEqual(['oP', 'mP', 'mP', 'mP', 'aP']);
    expect(lattices[0].misfit).toBeCloseTo(0.1, 6);
    expectCell(lattices[1].cell, [31, 42, 53, 90, 90.1, 90]);
  });

  test('rotations keep the resolution of a reflection', () => {
    const basis = primitiveBasis('hR');
    const length = (h) => Math.hypot(...apply(inverse(basis), h));
    for (const rotation of bravaisLattices(basis, 1)[0].rotations)
      expect(length(apply(rotation, [1, 2, 5]))).toBeCloseTo(length([1, 2, 5]), 12);
  });

  test('reduction makes a left-handed basis right-handed and keeps the volume', () => {
    const basis = multiply(transpose([1, 4, 0, 0, 1, 7, 0, 0, -1]), primitiveBasis('aP'));
    expect(determinant(multiply(reducingChange(basis), basis))).toBeCloseTo(cellVolume(CELLS.aP), 5);
  });
});
