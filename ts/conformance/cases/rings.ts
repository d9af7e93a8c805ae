// Conformance cases for the engines that work by rings. An engine takes the parameters and arrays that it names.
import type { FrameShape } from '../../diffraction/images/engines.js';
import {
  SUMS_PER_BIN,
  UNIT_WEIGHT,
  type BinCounts,
  type Binning,
  type RegionShape,
  type RingGeometry,
} from '../../diffraction/images/ring-engines.js';
import * as declared from '../../diffraction/images/ring-engines.js';
import { MASKED } from '../../diffraction/images/sweep.js';
import type { Random } from '../../numeric/random.js';
import { withCases } from '../run-cases.js';
import { frameCases, randomFlags, SHAPES } from './images.js';

type Cases<Params, Inputs> = { params: Params; inputs: Inputs }[];
type Ints<Names extends string> = Record<Names, Int32Array>;
type Size = Pick<FrameShape, 'width' | 'height'>;

const PLANE = { fast: [0.17, 0.001, -0.05], slow: [-0.002, 0.15, 0.01], left: 0, top: 0, distance: 18 } as const;

const tilted = ({ width, height }: Size): RingGeometry => ({
  width,
  height,
  panels: [
    { ...PLANE, origin: [-3.1, -4.7, 20], solidAngle: 1, right: width, bottom: Math.ceil(height / 2) },
    // It leaves the frame's last column to no panel.
    {
      ...PLANE,
      origin: [-2.3, -4.1, 22],
      solidAngle: 0.8,
      top: Math.ceil(height / 2),
      right: width - 1,
      bottom: height,
    },
  ],
  polarisation: 0.9,
});

export const binCases = (): Cases<RingGeometry & Binning, Record<never, never>> =>
  SHAPES.map((shape, i) => ({
    params: {
      ...tilted(shape),
      radial: (['twoTheta', 'chord', 'tangent'] as const)[i % 3],
      radialRange: i % 3 ? [0, 1.5] : [2, 25],
      rings: [1, 7, 3, 700, 50, 31][i],
      sectors: [1, 1, 4, 9, 1, 5][i],
      azimuthRange: i === 5 ? [100, 250] : [-180, 180],
      corrections: i !== 2,
    },
    inputs: {},
  }));

export const regionMapCases = (): Cases<RingGeometry & { regions: RegionShape[] }, Record<never, never>> => {
  const regions: RegionShape[] = [
    { kind: 'box', limits: [0.5, 1, 30, 40] },
    { kind: 'circle', limits: [20, 30, 17.5, 0] },
    { kind: 'azimuthal', limits: [3, 14, 150, 300] },
  ];
  return SHAPES.map((shape, i) => ({ params: { ...tilted(shape), regions: regions.slice(0, i) }, inputs: {} }));
};

export const regionSumCases = (
  random: Random,
): Cases<FrameShape & { regions: number }, Ints<'pixels'> & { members: Uint32Array }> =>
  frameCases(random, (i) => ({ regions: [1, 0, 32, 5, 2, 32][i] })).map(({ params, inputs }) => ({
    params,
    inputs: {
      ...inputs,
      members: Uint32Array.from({ length: params.width * params.height }, (_, i) =>
        i % 3000 > 1100 ? 0 : random.bits(),
      ),
    },
  }));

/** Rings about a corner. Every other tile's window holds only some of its bins, which a schedule must survive. */
function madeBins(
  random: Random,
  { width, height }: Size,
): { counts: BinCounts; arrays: Ints<'codes' | 'windows' | 'weights'> } {
  const codes = Int32Array.from({ length: width * height }, (_, i) => {
    const [x, y] = [i % width, Math.floor(i / width)];
    return i % 53 === 52 ? -1 : (Number(x > y) << 16) | Math.floor(Math.sqrt(x * x + y * y) / 15);
  });
  const tiles = Math.ceil(width / 64) * Math.ceil(height / 64);
  const windows = Int32Array.from({ length: 4 * tiles }, (_, i) => [0, 19, 0, 2, 4, 3, 0, 1][i % 8]);
  return {
    counts: { rings: 19, sectors: 2 },
    arrays: {
      codes,
      windows,
      weights: Int32Array.from({ length: 2 * codes.length }, () => random.integer(UNIT_WEIGHT)),
    },
  };
}

export const backgroundCases = (
  random: Random,
): Cases<FrameShape & BinCounts & { gain: number; sigma: number }, Ints<'pixels' | 'codes' | 'windows' | 'weights'>> =>
  frameCases(random, (i) => ({ gain: 1 + (i % 2), sigma: 5 })).map(({ params, inputs }) => {
    const { counts, arrays } = madeBins(random, params);
    return { params: { ...params, ...counts }, inputs: { ...inputs, ...arrays } };
  });

export const sumCases = (
  random: Random,
): Cases<
  FrameShape & BinCounts & { perFrame: boolean },
  Ints<'pixels' | 'codes' | 'windows' | 'weights'> & { sums: BigInt64Array }
> =>
  backgroundCases(random).map(({ params, inputs }, i) => ({
    params: { ...params, perFrame: i % 2 === 0 },
    inputs: {
      ...inputs,
      sums: new BigInt64Array(SUMS_PER_BIN * params.rings * params.sectors * (i % 2 ? 1 : params.frames)).fill(7n),
    },
  }));

/** Of ten frames. */
function madeProjection(random: Random, { width, height }: Size): Uint32Array {
  const projection = new Uint32Array(3 * width * height);
  const area = width * height;
  for (let i = 0; i < area; i++) {
    const maximum = random.bits() >>> (24 + random.integer(6));
    const lit = random.integer(20) ? random.integer(2) : 10;
    projection[i] = maximum + random.integer(40);
    projection[area + i] = maximum;
    projection[2 * area + i] = random.integer(11) | (lit << 16);
  }
  return projection;
}

export const thresholdCases = (
  random: Random,
): Cases<
  FrameShape & BinCounts,
  Ints<'pixels' | 'codes' | 'windows' | 'thresholds'> & { flags: Uint32Array; projection: Uint32Array }
> =>
  backgroundCases(random).map(({ params, inputs }) => {
    const thresholds = Int32Array.from({ length: params.rings * params.sectors * params.frames }, () =>
      random.integer(12),
    );
    return {
      params,
      inputs: { ...inputs, thresholds, flags: randomFlags(random, params), projection: madeProjection(random, params) },
    };
  });

export const projectionCases = (
  random: Random,
): Cases<
  Size & { fewestLit: number; alone: boolean; cell: number; gain: number },
  { projection: Uint32Array; mask: Uint8Array }
> =>
  SHAPES.map(({ width, height }, i) => ({
    params: { width, height, fewestLit: 9, alone: i % 2 === 1, cell: 1 + (i % 4), gain: 1.5 },
    inputs: {
      projection: madeProjection(random, { width, height }),
      mask: Uint8Array.from({ length: width * height }, () => +(random.integer(9) === 0)),
    },
  }));

export const shadowCases = (
  random: Random,
): Cases<
  Size & { cell: number; gain: number },
  Ints<'image' | 'exposures' | 'codes' | 'weights'> & { reference: Float64Array }
> =>
  SHAPES.map(({ width, height }, i) => {
    const cell = 1 + (i % 3);
    const cells = { width: Math.ceil(width / cell), height: Math.ceil(height / cell) };
    const { codes, weights } = madeBins(random, cells).arrays;
    const image = codes.map((_, place) =>
      place % 41 === 40 ? MASKED : random.integer(place % cells.width < 12 ? 300 : 3000),
    );
    const reference = Float64Array.from({ length: 6 }, () => random.uniform(2000, 4000));
    return {
      params: { width, height, cell, gain: 1 },
      inputs: { image, exposures: codes.map(() => 1 + random.integer(3)), codes, weights, reference },
    };
  });

export const symmetryCases = (random: Random): Cases<Size & { peaks: number }, Ints<'values'>> =>
  [
    [1, 1],
    [5, 4],
    [61, 47],
    [30, 100],
  ].map(([width, height]) => {
    const values = Int32Array.from({ length: width * height }, (_, i) => {
      const [x, y] = [(i % width) - 0.4 * width, Math.floor(i / width) - 0.6 * height];
      return i % 29 === 28
        ? MASKED
        : Math.round(Math.abs(((Math.sqrt(x * x + y * y) * 20) % 300) - 150) - 75 + random.uniform(-40, 40));
    });
    return { params: { width, height, peaks: 3 }, inputs: { values } };
  });

export const ringEngines = [
  withCases(declared.pixelBins, binCases),
  withCases(declared.azimuthalSums, sumCases),
  withCases(declared.regionMap, regionMapCases),
  withCases(declared.regionSums, regionSumCases),
  withCases(declared.ringBackground, backgroundCases),
  withCases(declared.keepAboveRings, thresholdCases),
  withCases(declared.projectFrames, thresholdCases),
  withCases(declared.hotPixels, projectionCases),
  withCases(declared.backgroundImage, projectionCases),
  withCases(declared.shadowMask, shadowCases),
  withCases(declared.symmetryCentres, symmetryCases),
];
