// Inputs for the conformance suite. Engines that read the same kind of data share their cases.
import { findSpaceGroup } from '../../crystal/space-group.js';
import { reciprocalMetric } from '../../crystal/unit-cell.js';
import {
  DIRECTION_SIDE,
  MERGED,
  MERGED_WIDTH,
  OBSERVATION_WORDS,
  PIXEL_SIDE,
  type IndexParams,
  type ModelParams,
  type MtzRowParams,
  type PARTIALS,
  type SCALED_RUNS,
  type SelectionParams,
  type TABLE,
} from '../../diffraction/merging/engines.js';
import * as declared from '../../diffraction/merging/engines.js';
import { ABSORPTION_SURFACE, curve, MODULATION_SURFACE } from '../../diffraction/merging/scaling/terms.js';
import { symmetryParams } from '../../diffraction/merging/setting.js';
import { sum } from '../../numeric/linalg.js';
import type { Random } from '../../numeric/random.js';
import { IDENTITY, matrixOf, type Mat3 } from '../../numeric/vec3.js';
import type { ParamsOf } from '../../runtime/engine.js';
import { type Case, withCases } from '../run-cases.js';

type Floats<Name extends string> = Record<Name, 'f32'>;
type Cases<Params, In extends Record<string, 'f32' | 'i32' | 'u32' | 'u64' | 'u8' | 'f64'>> = Case<Params, In>[];

const SIZES = [0, 1, 33, 2500];
const GROUPS = ['P1', 'I2', 'P43212', 'Fd-3m'];
const FRAMES = 13;

const floats = (length: number, make: (i: number) => number): Float32Array =>
  Float32Array.from({ length }, (_, i) => make(i));
const integers = (length: number, make: (i: number) => number): Int32Array =>
  Int32Array.from({ length }, (_, i) => make(i));

async function indexParams(example: number): Promise<IndexParams> {
  const symmetry = symmetryParams(await findSpaceGroup(GROUPS[example]));
  return { symmetry, metric: reciprocalMetric([30, 30, 30, 90, 90, 90]), box: [9, 9, 8] };
}

export function indexCases(random: Random): Promise<Cases<IndexParams, Floats<'edges'>>> {
  const edges = floats(7, () => random.uniform(0, 0.1)).sort();
  return Promise.all(GROUPS.map(async (_, i) => ({ params: await indexParams(i), inputs: { edges } })));
}

export async function tableCases(
  random: Random,
): Promise<
  Cases<
    SelectionParams & Record<'firstRow' | 'first' | 'stride', number>,
    typeof TABLE & Floats<'sweeps' | 'beams' | 'excludedBands'> & { excludedFrames: 'u8' }
  >
> {
  const indexing = await Promise.all(GROUPS.map((_, i) => indexParams(i)));
  const halved: Mat3 = [6, 6, 0, -6, 6, 0, 0, 0, 12];
  return SIZES.map((size, i) => ({
    params: {
      ...indexing[i],
      changeInTwelfths: i === 2 ? halved : matrixOf((j) => 12 * IDENTITY[j]),
      resolution: [0.002, 0.15],
      lots: [0, i === 3 ? 0.7 : 1],
      columns: [5, 350],
      everyAxis: true,
      seed: 7,
      firstRow: 5,
      first: i,
      stride: 7,
    },
    inputs: {
      hkl: integers(3 * size, () => random.integer(21) - 10),
      intensity: floats(size, (row) => (row % 29 === 28 ? NaN : random.uniform(-50, 1000))),
      sigma: floats(size, () => random.uniform(-1, 30)),
      position: floats(3 * size, (j) => (j % 3 === 2 ? random.uniform(-1, 9) : random.uniform(-10, 500))),
      sweep: integers(size, () => random.integer(2)),
      sweeps: Float32Array.from(
        [
          [0, 5],
          [5, FRAMES - 5],
        ].flatMap((span) => [...span, 480, 450, ...floats(9, () => random.uniform(-0.03, 0.03))]),
      ),
      beams: floats(3 * FRAMES, () => random.uniform(-1, 1)),
      excludedFrames: Uint8Array.from({ length: i === 3 ? FRAMES : 0 }, (_, frame) => Number(frame % 5 === 3)),
      excludedBands: Float32Array.from(i < 2 ? [] : [0.03, 0.04, 0.1, 0.11]),
    },
  }));
}

export async function sortCases(random: Random): Promise<Cases<IndexParams, { keys: 'u64'; records: 'u32' }>> {
  const indexing = await Promise.all(GROUPS.map((_, i) => indexParams(i)));
  return SIZES.map((length, i) => ({
    params: indexing[i],
    inputs: {
      keys: BigUint64Array.from({ length }, () => BigInt(random.integer(700) * 8 * 128 + 1 + random.integer(8))),
      records: new Uint32Array(floats(OBSERVATION_WORDS * length, () => random.uniform()).buffer),
    },
  }));
}

/** Runs of 1 to 60 equivalents, with a few wild values among them. */
function randomRuns(
  random: Random,
  count: number,
): Case<object, Omit<typeof SCALED_RUNS, 'terms' | 'surfaces'>>['inputs'] {
  const first = integers(count + 1, () => 0);
  for (let u = 0; u < count; u++) first[u + 1] = first[u] + 1 + random.integer(u % 50 === 7 ? 60 : 6);
  const observations = new Uint32Array(OBSERVATION_WORDS * first[count]);
  const uniques = new Uint32Array(5 * count);
  const [values, uniqueValues] = [new Float32Array(observations.buffer), new Float32Array(uniques.buffer)];
  for (let u = 0; u < count; u++) {
    uniques.set([u % 17, u >> 4, 3, 0, (u % 11 ? 1 : 2) | (u % 5 ? 0 : 1 << 8) | (u % 23 === 22 ? 1 << 16 : 0)], 5 * u);
    uniqueValues[5 * u + 3] = random.uniform(0.01, 0.3);
    const level = random.uniform(0, 40) * random.uniform(0, 40);
    for (let i = first[u], isym = 1; i < first[u + 1]; i++, isym = Math.min(48, isym + random.integer(3))) {
      const error = (20 + level / 20) * random.uniform(-1, 1) * (i % 37 === 36 ? 400 : 1);
      values.set(
        [level + error, random.uniform(10, 20), 0, 0, random.uniform(0, 400), 77, random.uniform(0, 5)],
        OBSERVATION_WORDS * i,
      );
      observations[OBSERVATION_WORDS * i + 2] = (random.integer(FRAMES) << 8) | isym;
      observations[OBSERVATION_WORDS * i + 3] =
        random.integer(DIRECTION_SIDE * DIRECTION_SIDE) | (random.integer(PIXEL_SIDE * PIXEL_SIDE) << 16);
      observations[OBSERVATION_WORDS * i + 7] = first[count] - 1 - i;
    }
  }
  return {
    observations,
    uniques,
    first,
    rejections: Uint8Array.from({ length: first[count] }, (_, i) => Number(i % 19 === 18)),
  };
}

type RunParams = ModelParams &
  Record<'curvature' | 'matesApart', boolean> &
  Record<
    | 'wilsonStep'
    | 'cap'
    | 'limit'
    | 'anomalous'
    | 'wilsonLimit'
    | 'freshB'
    | 'fadedDecay'
    | 'signalLimit'
    | 'seed'
    | 'steps'
    | 'crystals'
    | 'extraColumns'
    | 'greatestInverseDSquared',
    number
  >;
type RunInputs = typeof SCALED_RUNS &
  Floats<'wilson' | 'before' | 'labels' | 'extras'> &
  Record<'relations' | 'badFrames', 'u8'> &
  Record<'doses' | 'crystalOfFrame', 'i32'>;

export function runCases(random: Random): Cases<RunParams, RunInputs> {
  const absorption = 2 * FRAMES;
  const modulation = absorption + DIRECTION_SIDE * DIRECTION_SIDE;
  const terms = floats(modulation + PIXEL_SIDE * PIXEL_SIDE, () => random.uniform(-0.05, 0.05));
  return [0, 1, 33, 1100].map((count, i) => {
    const runs = randomRuns(random, count);
    const rows = runs.rejections.length;
    return {
      params: {
        pivot: 0.1,
        a: 1.2,
        b: 0.03,
        c: 0.4,
        curvature: i !== 2,
        matesApart: i !== 2,
        wilsonStep: 0.1,
        cap: 6,
        limit: 6,
        anomalous: 0.001,
        wilsonLimit: 3,
        freshB: -0.05,
        fadedDecay: 0.005,
        signalLimit: 0.26,
        seed: 3,
        steps: 7,
        crystals: 5,
        extraColumns: i,
        greatestInverseDSquared: 0.25,
      },
      inputs: {
        ...runs,
        terms,
        surfaces: integers(2 * FRAMES, (j) => (j < 6 ? 0 : j % 2 ? modulation : absorption)),
        wilson: Float32Array.of(700, 400, i === 3 ? 10 : 200),
        relations: Uint8Array.from({ length: 24 * 24 }, (_, j) => j % 23),
        badFrames: Uint8Array.from({ length: FRAMES }, (_, frame) => Number(frame === 4)),
        doses: integers(FRAMES, (frame) => frame >> 1),
        crystalOfFrame: integers(FRAMES, (frame) => Math.floor(frame / 3)),
        before: new Float32Array(rows),
        labels: floats(3 * FRAMES, (j) => j / 3),
        extras: floats(i * rows, (j) => j),
      },
    };
  });
}

/** The second case has the totals of one pass, and must ask for the next. */
function fitCases(
  random: Random,
): Cases<ParamsOf<typeof declared.fitScalesEngine>, typeof SCALED_RUNS & Record<'parameters' | 'earlier', 'f64'>> {
  const terms = [
    curve(FRAMES, { width: 2, drift: 0.1, level: 10 }),
    curve(FRAMES, { width: 5, drift: 1, level: 30 }),
    ABSORPTION_SURFACE,
    MODULATION_SURFACE,
  ];
  const parts = terms.map(({ form }, i) => ({ ...form, offset: sum(terms.slice(0, i).map(({ cells }) => cells)) }));
  return runCases(random).map(({ params, inputs }, i) => ({
    params: { ...params, parts, evaluations: 5, tolerance: 1e-6, hasEveryRange: i !== 1 },
    inputs: {
      ...inputs,
      terms: new Float32Array(inputs.terms.length),
      parameters: new Float64Array(sum(terms.map(({ size }) => size))),
      earlier: Float64Array.from({ length: i === 1 ? 2 * inputs.terms.length + 2 : 0 }, () => random.uniform(0, 9)),
    },
  }));
}

type RowParams = IndexParams & { changeInTwelfths: Mat3 } & Record<
    'width' | 'wilsonStep' | 'seed' | 'freeFraction',
    number
  >;

export async function rowCases(random: Random): Promise<Cases<RowParams, Floats<'rows' | 'merged' | 'wilson'>>> {
  const indexing = await Promise.all(GROUPS.map((_, i) => indexParams(i)));
  const valueOf = (column: number): number => {
    if (column <= MERGED.l) return random.integer(21) - 10;
    if (column === MERGED.inverseDSquared) return random.uniform(0, 0.3);
    if (column < MERGED.intensity) return random.integer(2) + Number(column === MERGED.epsilon);
    if (column % 2 === MERGED.sigma % 2) return random.uniform(1, 30);
    return random.integer(9) ? random.uniform(-1, 9) * random.uniform(0, 9) * random.uniform(0, 30) : NaN;
  };
  return [0, 1, 33, 700].map((size, i) => {
    const rows = floats(MERGED_WIDTH * size, (j) => valueOf(j % MERGED_WIDTH));
    return {
      params: {
        ...indexing[i],
        changeInTwelfths: matrixOf((j) => 12 * IDENTITY[j]),
        width: MERGED_WIDTH,
        wilsonStep: 0.1,
        seed: 2,
        freeFraction: i === 2 ? 0 : 0.05,
      },
      inputs: { rows, merged: rows, wilson: Float32Array.of(700, 40, 0.5) },
    };
  });
}

export function partialCases(
  random: Random,
): Cases<{ leastZeta: number; preferFit: boolean; leastFraction: number }, typeof PARTIALS & Floats<'expected'>> {
  return SIZES.map((size, i) => {
    const position = floats(3 * size, () => random.uniform(1, FRAMES - 1));
    const counts = (j: number): number => random.uniform(-20, j % 3 === 1 ? 3000 : 500);
    return {
      params: { leastZeta: 0.05, preferFit: i !== 2, leastFraction: 0.5 },
      inputs: {
        position,
        zeta: floats(size, () => random.uniform(-1, 1)),
        d: floats(size, () => random.uniform(2, 20)),
        correction: floats(size, () => random.uniform(0.1, 1)),
        expected: floats(size, () => random.uniform(-100, 2000)),
        sweep: new Int32Array(size),
        firstPartial: integers(size + 1, (row) => 3 * row),
        frame: integers(3 * size, (j) => Math.floor(position[j - (j % 3) + 2]) + (j % 3) - 1),
        sum: floats(3 * size, counts),
        fit: floats(3 * size, counts),
        sumVariance: floats(3 * size, () => random.uniform(50, 900)),
        fitVariance: floats(3 * size, () => random.uniform(50, 900)),
        flags: Uint8Array.from({ length: 3 * size }, () => (random.integer(10) ? 3 : random.integer(8))),
        sweeps: Float32Array.of(0, FRAMES, 0.005, 0.001, 0.0001),
        states: floats(3 * FRAMES, (j) => (j === 14 ? 0 : random.uniform(-0.2, 0.2) + (j % 3 ? 1 : 0))),
      },
    };
  });
}

export function mtzCases(
  random: Random,
): Cases<MtzRowParams, { rows: 'u8'; inverses: 'i32'; sweepOfBatch: 'i32'; sweeps: 'f64' }> {
  const width = 9;
  return SIZES.map((size, i) => {
    const bigEndian = i === 2;
    const view = new DataView(new ArrayBuffer(4 * width * size));
    for (let row = 0; row < size; row++) {
      const [batch, isym] = [
        1 + random.integer(40),
        1 + random.integer(row === 2000 ? 200 : 4) + (row % 90 === 89 ? 256 : 0),
      ];
      const index = [0, 1, 2].map(() => random.integer(30) - 9);
      const values = [
        ...index,
        isym,
        batch,
        row % 31 ? random.uniform(-9, 900) : -999,
        random.uniform(1, 9),
        random.uniform(0, 2),
        batch / 4 + random.uniform(),
      ];
      values.forEach((value, column) => view.setFloat32(4 * (row * width + column), value, !bigEndian));
    }
    return {
      params: {
        width,
        columns: [0, 1, 2, 3, 4, 5, 6, -1, -1, 7, 7, -1, 6, 7, 8],
        bigEndian,
        missing: [-999],
        batchEnd: 100,
      },
      inputs: {
        rows: new Uint8Array(view.buffer),
        inverses: Int32Array.of(...IDENTITY, -1, 0, 0, 0, 1, 0, 0, 0, -1),
        sweepOfBatch: integers(41, (batch) => Number(batch > 20)),
        sweeps: Float64Array.of(1, 360, 0.25, 21, 0, 0),
      },
    };
  });
}

export const mergingEngines = [
  withCases(declared.surveyEngine, tableCases),
  withCases(declared.sampleEngine, tableCases),
  withCases(declared.mtzRowsEngine, mtzCases),
  withCases(declared.censusEngine, tableCases),
  withCases(declared.selectEngine, tableCases),
  withCases(declared.sortEngine, sortCases),
  withCases(declared.possibleEngine, indexCases),
  withCases(declared.scaleSumsEngine, runCases),
  withCases(declared.fitScalesEngine, fitCases),
  withCases(declared.halfCorrelationsEngine, async (random) =>
    (await rowCases(random)).map(({ params, inputs }) => ({
      params: { ...params, mostPairs: 250, leastInShell: 9, mostShells: 4 },
      inputs,
    })),
  ),
  withCases(declared.frameSumsEngine, runCases),
  withCases(declared.operatorSumsEngine, runCases),
  withCases(declared.deviationSumsEngine, runCases),
  withCases(declared.bijvoetSumsEngine, runCases),
  withCases(declared.doseSumsEngine, runCases),
  withCases(declared.crystalSumsEngine, runCases),
  withCases(declared.rejectEngine, runCases),
  withCases(declared.mergeEngine, runCases),
  withCases(declared.expectedEngine, runCases),
  withCases(declared.unmergedEngine, runCases),
  withCases(declared.rangesEngine, rowCases),
  withCases(declared.fileRowsEngine, rowCases),
  withCases(declared.rockingSumsEngine, partialCases),
  withCases(declared.partialScaleSumsEngine, partialCases),
  withCases(declared.combineEngine, partialCases),
];
