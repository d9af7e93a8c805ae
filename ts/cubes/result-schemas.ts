// What result.json holds for `find-sources` and `simulate cube`.
// Analyses import only the types, so no run loads the schemas.
import * as z from 'zod';
import { vector } from '../job/result-schemas.js';

export const FilterNoise = z.object({
  name: z.string(),
  sigma: z.number().describe('Of its output, in units of the local noise.'),
  threshold: z.number().describe('In its own σ.'),
});
export type FilterNoise = z.infer<typeof FilterNoise>;

export const Source = z
  .object({
    id: z.number().describe('Its value in the mask, from 1.'),
    x: z.number().describe('The centroid, in pixels and channels from 0.'),
    y: z.number(),
    z: z.number(),
    ra: z
      .number()
      .nullable()
      .describe("Degrees: right ascension and declination, or the cube's own longitude and latitude."),
    dec: z.number().nullable(),
    frequency: z.number().nullable().describe('Hz and m/s.'),
    velocity: z.number().nullable(),
    flux: z.number().describe("In the result's `fluxUnit`."),
    fluxError: z.number(),
    snr: z.number(),
    sum: z
      .number()
      .describe("The plain sum over the mask, the brightest voxel and the noise nearby, in the cube's unit."),
    peak: z.number(),
    rms: z.number(),
    w20: z.number().describe('Line widths in channels, and in m/s.'),
    w50: z.number(),
    w20Velocity: z.number().nullable(),
    w50Velocity: z.number().nullable(),
    major: z
      .number()
      .describe(
        "Twice the standard deviations of the moment 0 map in pixels, and the major axis's angle from +y towards −x in degrees.",
      ),
    minor: z.number(),
    angle: z.number(),
    voxels: z.number(),
    xMin: z.number(),
    xMax: z.number(),
    yMin: z.number(),
    yMax: z.number(),
    zMin: z.number(),
    zMax: z.number(),
    score: z.number().describe('The highest score of any filter.'),
    reliability: z.number().nullable(),
    flags: z
      .number()
      .describe(
        '1: touches the edge of the field; 2: of the band; 4: touches blank or flagged voxels; 8: touches another source.',
      ),
  })
  .describe('Null where the header does not allow a value.');
export type Source = z.infer<typeof Source>;

export const SourcesResult = z.object({
  sources: z.number().describe('Their number.'),
  detections: z
    .object({ positive: z.number(), negative: z.number() })
    .describe('Within the size limits, before the cut on reliability.'),
  reliabilityJudged: z.boolean().describe('False where too few detections are negative.'),
  fluxUnit: z.string(),
  filters: z.array(FilterNoise),
  catalogue: z.array(Source),
});
export type SourcesResult = z.infer<typeof SourcesResult>;

export const Galaxy = z.object({
  x: z.number().describe('Pixels and channels from 0.'),
  y: z.number(),
  z: z.number(),
  flux: z.number().describe('Jy Hz'),
  snr: z.number().describe("The flux over the noise in the line's width and the ellipse at a fifth of the peak."),
  width: z.number().describe('Channels.'),
  extent: z.number().describe('The full width of its image at half maximum, in pixels.'),
  profile: z.enum(['gaussian', 'double horn']),
});
export type Galaxy = z.infer<typeof Galaxy>;

export const SimulatedCube = z.object({ size: vector, galaxies: z.array(Galaxy) });
export type SimulatedCube = z.infer<typeof SimulatedCube>;
