// Conformance cases for the engines that judge a cube's channels, and those that work on one source.
import { channelLevelsEngine, channelOffsetsEngine, type TileLayout } from '../../cubes/background/engines.js';
import { type Box, type Triple, volume } from '../../cubes/box.js';
import { bankCall, gaussianBank, haloOf, paddedSize, SLACK } from '../../cubes/filters.js';
import { NoiseShape } from '../../cubes/noise-shape.js';
import * as declared from '../../cubes/sources/engines.js';
import { Canvas, type Mask } from '../../cubes/sources/mask.js';
import { tablesOf, TemplateFamily } from '../../cubes/sources/template.js';
import { range, square } from '../../numeric/linalg.js';
import { exp, sin } from '../../numeric/math.js';
import type { Random } from '../../numeric/random.js';
import { type Case, withCases } from '../run-cases.js';

/** Noise that rises along the rows, with a ripple, an empty channel and a channel of stripes where there are enough. */
function tileCases(random: Random): Case<TileLayout, { moments: 'f32' }>[] {
  const layouts = [
    { across: 1, rows: 1, bands: 1, channels: 1 },
    { across: 13, rows: 2, bands: 4, channels: 41 },
    { across: 17, rows: 1, bands: 4, channels: 90 },
  ];
  return layouts.map((params, n) => {
    const { across, rows, bands, channels } = params;
    const moments = Array.from({ length: across * rows * bands * channels }, (_, i) => {
      const z = Math.floor(i / across / rows) % channels;
      const sigma = 1 + (n === 2 ? (i % across) / 8 : 0);
      if (z === 7 || random.integer(30) === 0) return [NaN, NaN];
      return [
        sigma * (2 * sin(z / 5) + (z === 20 ? 6 : 1) * random.normal()),
        square(sigma) * random.uniform(0.5, 1.5),
      ];
    });
    return { params, inputs: { moments: Float32Array.from(moments.flat()) } };
  });
}

const BOX: Box = { origin: [5, 2, 9], size: [27, 23, 41] };
const CENTRE: Triple = [18, 13, 29];
const CORRELATIONS = { sky: [1, 0.8, 0.4, 0.1], band: [1, 0.3], excess: 1.1 };
const HIDDEN = Int32Array.of(25, 11, 0, 17, 90, 3, 1, 2);
const STRENGTHS = [0, 2, -30];

/** Noise and a rotating source in the middle of an array, which has the slack that a bank needs. */
function sourceIn(random: Random, size: Triple, peak: number): Float32Array {
  return new Float32Array(volume(size) + SLACK).map((_, i) => {
    const z = Math.floor(i / size[0] / size[1]) - size[2] / 2;
    const x = (i % size[0]) - size[0] / 2 - z / 4;
    const y = (Math.floor(i / size[0]) % size[1]) - size[1] / 2;
    return random.normal() + peak * exp(-(square(x) + square(y)) / 12 - square(square(z / 9)));
  });
}

const maskAbout = (pixels: number, channels: number): Mask =>
  new Canvas(BOX)
    .paint(Int32Array.of(CENTRE[2], CENTRE[1], CENTRE[0], CENTRE[0] + 1), 1, [pixels, channels, channels])
    .maskOf(1);

const signOf = (peak: number): number => (peak < 0 ? -1 : 1);

export const cubeSourceEngines = [
  withCases(channelLevelsEngine, (random) =>
    tileCases(random).map(({ params, inputs }, n) => ({ params: { ...params, robust: n !== 1 }, inputs })),
  ),
  withCases(channelOffsetsEngine, tileCases),
  withCases(declared.fitTemplateEngine, (random) => {
    const family = new TemplateFamily(new NoiseShape(3, new Map(), new Map()), 3, { pixels: 9, channels: 30 });
    return STRENGTHS.map((peak) => ({
      params: { ...BOX, place: peak === 0 ? BOX.origin : CENTRE, sign: signOf(peak), refusesSpikes: true },
      inputs: { signal: sourceIn(random, BOX.size, peak), hidden: HIDDEN, ...tablesOf(family) },
    }));
  }),
  withCases(declared.segmentEngine, (random) => {
    const bank = gaussianBank([0, 2, 4], [2.5]);
    const corner = haloOf(bank);
    const padded = paddedSize(BOX.size, corner);
    const [filters, tables] = bankCall(bank, { padded, corner, size: BOX.size }, ({ widths }) => {
      const sigma = 0.5 / (1 + widths![0]);
      return { cut: 3 * sigma, sigma, bonus: 0 };
    });
    const steps = [1, 2].map((groups) => ({ groups, sigma: 0.4, dimmed: 0.2, bridge: 0.3 }));
    return [...STRENGTHS, 30].map((peak) => ({
      params: { ...filters, origin: BOX.origin, centre: CENTRE, sign: peak === 2 ? 1 : -1, marginPixels: 2, steps },
      inputs: { signal: sourceIn(random, padded, peak), precision: new Float32Array(), hidden: HIDDEN, ...tables },
    }));
  }),
  withCases(declared.growMaskEngine, (random) =>
    STRENGTHS.map((peak) => ({
      params: {
        ...BOX,
        ...CORRELATIONS,
        ...{ limits: [32, 25, 50] as const, sign: signOf(peak), pixels: 1, channels: 2, depth: 5, unit: 1 },
        ...{ floor: 0.01, baselineChannels: 100, isCore: peak === 0 },
      },
      inputs: { signal: sourceIn(random, BOX.size, peak), mask: maskAbout(2, 2), others: HIDDEN },
    })),
  ),
  withCases(declared.maskVarianceEngine, () =>
    [0, 5].map((reach) => ({ params: CORRELATIONS, inputs: { mask: maskAbout(reach, reach) } })),
  ),
  withCases(declared.measureEngine, (random) =>
    STRENGTHS.map((peak, n) => {
      const mask = maskAbout(4 * n, 7 * n);
      const window = n === 1 ? { centre: CENTRE, sigmas: [2, 3, 6] as const } : undefined;
      const sigmas = new Float64Array(mask.length / 4).map(() => random.uniform(0.5, 2));
      const usage = new Float64Array(BOX.size[2]).map((_, k) => Number(k !== 18));
      return {
        params: { ...BOX, ...CORRELATIONS, window },
        inputs: { values: sourceIn(random, BOX.size, peak), mask, sigmas, usage },
      };
    }),
  ),
  withCases(declared.lineWidthsEngine, (random) =>
    [[], [1, 37, 50]].map((lengths) => {
      const spectra = lengths.flatMap((length) =>
        [3, 300].map((peak) => {
          const sigmas = range(length).map((k) => Number(k > 4));
          const values = sigmas.map((sigma, k) => sigma * (random.normal() + peak * exp(-square(square(k / 9 - 2.5)))));
          return { values, sigmas };
        }),
      );
      return {
        params: { lines: spectra.map(({ values }) => ({ channels: values.length, band: CORRELATIONS.band })) },
        inputs: {
          values: Float64Array.from(spectra.flatMap(({ values }) => values)),
          sigmas: Float64Array.from(spectra.flatMap(({ sigmas }) => sigmas)),
        },
      };
    }),
  ),
];
