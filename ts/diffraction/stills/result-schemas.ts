// What result.json holds for `stills`. The analysis imports only the types, so no run loads the schemas.
import * as z from 'zod';
import { unitCell } from '../../crystal/result-schemas.js';
import { matrix } from '../../job/result-schemas.js';
import { MergingResult } from '../merging/result-schemas.js';
import { PanelShifts } from '../panels/result-schemas.js';

const BASIS = 'The rows are a, b and c of the merged data in the laboratory, in ångströms.';

export const StillResult = z.object({
  spots: z.number().describe('Counts of spots.'),
  indexed: z.number(),
  lattices: z.number().describe('How many were found on the frame.'),
  cell: unitCell.nullable().describe('Of its first lattice; null if the frame is not indexed.'),
  basis: matrix.nullable().describe(BASIS),
});
export type StillResult = z.infer<typeof StillResult>;

const StillLattice = z.object({
  frame: z.number().describe('Counted from 1, through all the runs.'),
  batch: z
    .number()
    .describe("In unmerged.mtz. A frame's first lattice has the frame's number, and the others follow the last frame."),
  indexed: z.number().describe('Its number of spots.'),
  cell: unitCell,
  basis: matrix.describe(BASIS),
  scale: z.number().describe('Its intensities are the merged ones times scale·exp(−B/2d²).'),
  b: z.number(),
  mosaicity: z.number().describe("The widths of its rocking curve's core, in degrees and 1/Å."),
  pointRadius: z.number(),
});

const PLACE = {
  beamCentre: z.tuple([z.number(), z.number()]).nullable().describe('In pixels.'),
  distance: z.number().describe("In millimetres, along the detector's normal."),
};

const StillRun = z.object({
  ...PLACE,
  detectorTilt: z.number().describe('How far refinement tilted the detector from its stated place, in degrees.'),
  panels: PanelShifts,
  moves: z
    .array(z.object({ frames: z.tuple([z.number(), z.number()]).describe('The first and the last.'), ...PLACE }))
    .describe('The blocks of frames that have a geometry of their own, because the beam or the detector has moved.'),
  spotError: z.number().describe('The typical distance of a spot from its prediction, in pixels near the beam.'),
  mosaicity: z
    .number()
    .describe('The widths of the whole rocking curve, in degrees and 1/Å. They set what is integrated.'),
  pointRadius: z.number(),
});

export const StillsFindings = z.object({
  spots: z.number(),
  hits: z.number().describe('Counts of frames: those with enough spots to try, and those indexed.'),
  indexed: z.number(),
  frames: z.array(StillResult),
  lattices: z.array(StillLattice).describe('One for each that was used.'),
  runs: z.array(StillRun).describe('For each run of frames with one geometry that has an indexed still, as refined.'),
});
export type StillsFindings = z.infer<typeof StillsFindings>;

export const StillsAmbiguity = z.object({
  ways: z.array(z.object({ reindex: z.string(), stills: z.number() })),
  cc: z.number().describe("The stills' mean correlation with the rest, in the chosen way and in the next best."),
  nextCc: z.number(),
});
export type StillsAmbiguity = z.infer<typeof StillsAmbiguity>;

export const PartialityResult = z.object({
  mosaicity: z
    .number()
    .describe(
      "Standard deviations of the usual rocking curve's core: in degrees, in 1/Å, and as a share of the wavelength.",
    ),
  pointRadius: z.number(),
  bandwidth: z.number(),
  tails: z.number().describe("The core's shape, from 0 for a Gaussian to 1 for a Lorentzian."),
  halo: z.number().describe("The height of the diffuse halo over the core's, halfway to the edge."),
  variety: z
    .number()
    .nullable()
    .describe(
      "The variance of the distance from the Ewald sphere among a reflection's observations, over that among all: 1 for random orientations, 0 for one. Null if few reflections repeat.",
    ),
  bins: z
    .array(z.object({ above: z.number(), share: z.number(), ratio: z.number() }))
    .describe(
      'By falling partiality: the share of the observations, and their whole intensities over those of their equivalents.',
    ),
});
export type PartialityResult = z.infer<typeof PartialityResult>;

export const StillsResult = z.object({
  ...MergingResult.omit({ frames: true }).shape,
  ambiguity: StillsAmbiguity.nullable(),
  partiality: PartialityResult.nullable().describe('Null without post-refinement.'),
  ...StillsFindings.shape,
});
export type StillsResult = z.infer<typeof StillsResult>;
