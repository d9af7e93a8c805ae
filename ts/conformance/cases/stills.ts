// Cases of the engines for stills.
import { basisOfCell } from '../../crystal/unit-cell.js';
import * as merging from '../../diffraction/merging/stills/engines.js';
import { fitLatticesEngine, textRowsEngine } from '../../diffraction/stills/engines.js';
import { range } from '../../numeric/linalg.js';
import type { Random } from '../../numeric/random.js';
import { turn } from '../../numeric/rotation-vectors.js';
import { IDENTITY, type Mat3, apply, inverse, multiply } from '../../numeric/vec3.js';
import type { Engine, ParamsOf } from '../../runtime/engine.js';
import { type Case, withCases } from '../run-cases.js';

type CaseOf<E extends Pick<Engine, 'inputs'>> = Case<ParamsOf<E>, E['inputs']>;
type RowCase = CaseOf<typeof merging.groupEngine> &
  CaseOf<typeof merging.sharesEngine> &
  CaseOf<typeof merging.expectationsEngine> &
  CaseOf<typeof merging.crystalStepsEngine> &
  CaseOf<typeof merging.wholesEngine> &
  CaseOf<typeof merging.bestRowsEngine>;

const CELL = basisOfCell([30, 35, 40, 90, 100, 90]);
const TWO_FOLD: Mat3 = [-1, 0, 0, 0, 1, 0, 0, 0, -1];
const CRYSTALS = [0, 1, 23];

const floats = (length: number, make: (i: number) => number): Float32Array => Float32Array.from(range(length), make);

const randomBasis = (random: Random): Mat3 => multiply(CELL, turn(range(3).map(() => random.normal())));

/** Where each crystal's rows start. Some have none. */
function offsetsOf(random: Random, crystals: number): Int32Array {
  const first = new Int32Array(crystals + 1);
  for (let n = 0; n < crystals; n++) first[n + 1] = first[n] + (n % 7 === 3 ? 0 : 1 + random.integer(150));
  return first;
}

const latticeCases = (random: Random): CaseOf<typeof fitLatticesEngine>[] =>
  CRYSTALS.map((crystals) => {
    const offsets = offsetsOf(random, crystals);
    const bases = range(crystals).map(() => randomBasis(random));
    const index = (): number => random.integer(17) - 8 + 0.03 * random.normal();
    const vectors = Float64Array.from(
      bases.flatMap((basis, n) =>
        range(offsets[n + 1] - offsets[n]).flatMap(() => apply(inverse(basis), [index(), index(), index()])),
      ),
    );
    const errors = { outwards: 1e-3, around: 2e-3, radius: 1e-3, spread: 2e-3 };
    return {
      params: { s0: [0, 0, -1] as const, cell: CELL, strain: 0.002, ...errors, rounds: 3 },
      inputs: {
        vectors,
        earlier: vectors.map((value) => 1.001 * value),
        distances: floats(offsets[crystals], () => random.uniform(80, 120)),
        offsets,
        bases: Float64Array.from(bases.flat()),
      },
    };
  });

/** The parameters and the arrays of every engine of post-refinement. The rocking curve is wide enough to reach all rows. */
const rowCases = (random: Random): RowCase[] =>
  CRYSTALS.map((crystals) => {
    const first = offsetsOf(random, crystals);
    const rows = first[crystals];
    const record = (n: number): number[] => [
      ...range(merging.STILL_TERMS).map(() => random.uniform(-0.5, 0.5)),
      n === 5 ? 0 : random.uniform(0.5, 2),
      1,
      ...inverse(randomBasis(random)),
    ];
    const runs = range(Math.ceil(rows / 5)).map((run) => 5 * run);
    return {
      params: {
        typicalLength: 0.2,
        typicalWidth: 0.03,
        variances: [1.5, 0.1, 0.2, 0.05],
        shellWidth: 0.005,
        countingVariance: 1.5,
        commonVariance: 0.1,
        dropsStrays: true,
        tallyEvery: 3,
        most: 40,
        means: range(merging.STILL_TERMS).map(() => random.uniform(-0.1, 0.1)),
        spreads: range(merging.STILL_TERMS).map((term) => (term % 5 === 4 ? 1e-3 : 0.3)),
        rotations: [IDENTITY, TWO_FOLD],
      },
      inputs: {
        first,
        hkl: Int32Array.from(range(3 * rows), () => random.integer(11) - 5),
        intensity: floats(rows, (row) => random.uniform(-50, row % 50 ? 1000 : 1e6)),
        sigma: floats(rows, (row) => (row % 31 ? random.uniform(5, 300) : 0)),
        crystals: Float32Array.from(range(crystals).flatMap(record)),
        changes: Int32Array.from(range(crystals).flatMap((n) => (n % 2 ? IDENTITY : [0, 1, 0, 1, 0, 0, 0, 0, -1]))),
        wilson: floats(merging.WILSON_SHELLS, (shell) => 900 - 10 * shell),
        shares: floats(4 * rows, (i) => random.uniform() * [2, 0.1, 0.35, 1][i % 4]),
        expectations: floats(3 * rows, (i) => random.uniform() * [900, 1e4, 900][i % 3]),
        order: Int32Array.from(range(rows), (row) => rows - 1 - row),
        runs: Int32Array.from([...runs, rows]),
      },
    };
  });

const textCases = (random: Random): CaseOf<typeof textRowsEngine>[] =>
  [0, 77].map((rows) => ({
    params: {
      columns: [
        { end: 4, width: 4, decimals: 0 },
        { end: 12, width: 7, decimals: 2 },
      ],
    },
    inputs: {
      values: floats(2 * rows, (i) => (i === 5 ? NaN : random.normal() * [0.01, 1, 300, 1e5, 30][i % 5])),
      line: Uint8Array.from(range(15), (i) => (i < 14 ? 32 : 10)),
    },
  }));

export const stillEngines = [
  withCases(fitLatticesEngine, latticeCases),
  withCases(textRowsEngine, textCases),
  withCases(merging.groupEngine, rowCases),
  withCases(merging.sharesEngine, rowCases),
  withCases(merging.expectationsEngine, rowCases),
  withCases(merging.crystalStepsEngine, rowCases),
  withCases(merging.wholesEngine, rowCases),
  withCases(merging.bestRowsEngine, rowCases),
];
