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

const maybe = z.number().nullable();
const Convention = z.enum(['radio', 'optical', 'relativistic']).nullable();

export const Source = z
  .object({
    id: z.number().describe('Its value in the mask, from 1.'),
    x: z.number().describe('The centroid, in pixels and channels from 0.'),
    y: z.number(),
    z: z.number(),
    ra: z.number().nullable().describe("Degrees, in the cube's own equatorial system, or else in the ICRS."),
    dec: z.number().nullable(),
    frequency: z.number().nullable().describe('Hz and m/s.'),
    velocity: z.number().nullable(),
    flux: z.number().describe("In the result's `fluxUnit`. Negative for an absorption line."),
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
    score: z
      .number()
      .describe(
        "The S/N of the best template, evened out over sizes and widths; for a source of the user's mask, `snr`.",
      ),
    reliability: z.number().nullable(),
    flags: z
      .number()
      .describe(
        '1: touches the edge of the field; 2: of the band; 4: has blank, flagged or bad voxels; 8: touches another source; 16: ripples or sidelobes; 32: a baseline was taken off.',
      ),
    name: z.string().nullable().describe('From its position, as J100000.00-300000.0.'),
    l: maybe.describe('Galactic longitude and latitude, in degrees.'),
    b: maybe,
    xError: maybe.describe('Standard errors, in the units of their values.'),
    yError: maybe,
    zError: maybe,
    eastError: maybe.describe("In arcseconds, along the cube's own longitude and latitude."),
    northError: maybe,
    velocityError: maybe,
    velocityConvention: Convention.describe('That of `velocity`, of the widths in m/s and of `fluxKms`.'),
    velocityRadio: maybe,
    velocityOptical: maybe,
    redshift: maybe,
    fluxKms: maybe.describe('The flux in Jy km/s.'),
    fluxKmsError: maybe,
    w20Error: maybe,
    w50Error: maybe,
    w20VelocityError: maybe,
    w50VelocityError: maybe,
    kinematicAngle: maybe.describe(
      'Of the receding side, in degrees from north through east. Null without a significant gradient.',
    ),
    distance: maybe.describe(
      'For HI in emission: the luminosity distance in Mpc, the mass in solar masses, and the peak in atoms per cm².',
    ),
    hiMass: maybe,
    columnDensity: maybe,
  })
  .describe('Null where the header does not allow a value.');
export type Source = z.infer<typeof Source>;

export const CubeFindings = z.object({
  badChannels: z
    .array(z.array(z.number()))
    .describe('The first and last of each stretch with interference or other patterns.'),
  offset: z
    .number()
    .describe("In the cube's unit: the median of what was taken off whole channels, and the furthest from that."),
  offsetVariation: z.number(),
  continuumShare: z.number().describe('Of the pixels, that a continuum was taken off.'),
  ripples: z.array(z.array(z.number())).describe('The x and y of each line of sight where a ripple was found.'),
  correlatedPixels: z.number().describe("The full width of the noise's correlation on the sky."),
  correlatedChannels: z
    .number()
    .describe('The factor by which correlation raises the variance of a sum along the band.'),
});
export type CubeFindings = z.infer<typeof CubeFindings>;

export const Injection = z.object({
  injected: z.number(),
  found: z.number(),
  bins: z.array(
    z.object({
      snr: z.array(z.number()).describe('Its limits.'),
      injected: z.number(),
      found: z.number(),
      completeness: maybe,
      completenessError: maybe,
      fluxRatio: maybe.describe('The median of the measured flux over the true one.'),
      fluxRatioError: maybe,
    }),
  ),
});
export type Injection = z.infer<typeof Injection>;

export const SourcesResult = z.object({
  sources: z.number().describe('The rows of the catalogue.'),
  absorbers: z.number().describe('Those among them with a negative flux.'),
  detections: z
    .object({ positive: z.number(), negative: z.number() })
    .describe('Within the size limits, before the cut on reliability.'),
  reliabilityJudged: z
    .boolean()
    .describe('False where too few detections are negative, so that Gaussian noise is assumed.'),
  fluxUnit: z.string(),
  velocityConvention: Convention,
  velocityFrame: z.string().nullable().describe('As SPECSYS names it.'),
  ...CubeFindings.shape,
  filters: z.array(FilterNoise),
  injection: Injection.optional(),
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
