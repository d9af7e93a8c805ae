// What result.json holds for `spots` and `azint`.
// Analyses import only the types, so no run loads the schemas.
import * as z from 'zod';

export const BeamCentre = z.object({
  x: z.number().describe('In pixels.'),
  y: z.number(),
  method: z
    .enum(['background', 'symmetry'])
    .describe(
      "`background` is the fit of the sectors' radial profiles; `symmetry` is a peak of the image's self-correlation.",
    ),
  uncertainty: z
    .number()
    .describe('In pixels. It knows only of the scatter, not of what makes the background lopsided.'),
});
export type BeamCentre = z.infer<typeof BeamCentre>;

export const SweepSummary = z.object({
  name: z.string().describe("The first file's."),
  frames: z.number(),
  missingFrames: z.array(z.number()).describe('Counted from 1.'),
  startAngle: z.number(),
  oscillation: z.number(),
  wavelength: z.number().optional().describe('Each is absent where neither header nor flags gave it.'),
  distance: z.number().optional(),
  beamCentre: z.array(z.number()).optional(),
  maskedPixels: z.number(),
  prescan: z
    .object({
      hotPixels: z.number(),
      shadowPixels: z.number(),
      beamCentres: z
        .array(BeamCentre)
        .describe('Where the beam may be, the likeliest first. None if the background is too weak to say.'),
    })
    .optional(),
});
export type SweepSummary = z.infer<typeof SweepSummary>;

export const SpotsResult = z.object({
  spots: z.number(),
  sweeps: z.array(
    z.object({
      ...SweepSummary.shape,
      spots: z.number(),
      spotsPerFrame: z.array(z.number()).describe('By the frame of the centroid.'),
      iceRings: z.array(z.number()).describe('Spacings in Å.'),
      iceSpots: z.number(),
      errorPixels: z.number().describe('Over all frames.'),
      saturatedPixels: z.number(),
    }),
  ),
});
export type SpotsResult = z.infer<typeof SpotsResult>;

export const AzintResult = z.object({
  sweeps: z.array(
    z.object({
      ...SweepSummary.shape,
      rings: z.number(),
      sectors: z.number(),
      counts: z.number().describe('Of all bins and frames.'),
      pixels: z.number(),
      strongestTwoTheta: z.number().describe('The ring with the highest corrected mean.'),
      regions: z
        .array(z.object({ name: z.string(), counts: z.number(), pixels: z.number() }))
        .optional()
        .describe('Over all frames.'),
    }),
  ),
});
export type AzintResult = z.infer<typeof AzintResult>;
