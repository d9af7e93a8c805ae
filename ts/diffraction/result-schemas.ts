// What result.json holds for `process` without a model and `simulate sweep`.
// Analyses import only the types, so no run loads the schemas.
import * as z from 'zod';
import { unitCell } from '../crystal/result-schemas.js';
import { matrix, vector } from '../job/result-schemas.js';
import { BeamCentre } from './images/result-schemas.js';
import { MergingResult } from './merging/result-schemas.js';
import { PanelShifts } from './panels/result-schemas.js';

export const LatticeTrial = z.object({
  symbol: z.string(),
  cell: unitCell,
  misfit: z.number().describe('Degrees.'),
  rmsdRatio: z.number().describe('Its residuals over those of the triclinic cell.'),
});
export type LatticeTrial = z.infer<typeof LatticeTrial>;

export const SweepResult = z.object({
  prescan: z
    .object({
      hotPixels: z.number(),
      shadowPixels: z.number(),
      beamCentres: z
        .array(BeamCentre)
        .describe('Where the beam may be, the likeliest first. None if the background is too weak to say.'),
    })
    .optional(),
  frames: z.number(),
  framesSearched: z.number().describe('Long sweeps are searched for spots only in part.'),
  spots: z.number(),
  indexed: z.number(),
  iceRings: z.array(z.number()).describe('The spacings in Å of the ice rings that the spots show.'),
  blankFrames: z
    .array(z.number())
    .describe(
      'The frames, counted from 1, on which the crystal does not diffract or fits no orientation. They are left out.',
    ),
  jumps: z
    .array(z.object({ frame: z.number(), angle: z.number() }))
    .describe('The first frame after each jump of the crystal, counted from 1, and the angle of the jump in degrees.'),
  beamCentre: z
    .tuple([z.number(), z.number()])
    .nullable()
    .describe("As refined, in pixels; null if the beam never meets the detector's plane."),
  distance: z.number().describe('Millimetres.'),
  panels: PanelShifts,
  rotationAxis: vector,
  orientation: matrix.describe(
    'The columns are a*, b* and c* of the primitive reduced cell in the crystal frame, at mid-sweep.',
  ),
  mosaicity: z.number().describe("The rocking curve's standard deviation at 3 Å, in degrees."),
  spotSize: z.number().describe('The standard deviation of a spot halfway to the edge, in pixels.'),
  dMin: z.number().describe('The resolution to which it was integrated.'),
  predicted: z.number(),
});
export type SweepResult = z.infer<typeof SweepResult>;

export const IndexingResult = z.object({
  spots: z.number(),
  indexed: z.number(),
  indexing: z.object({
    rmsd: z.tuple([z.number(), z.number(), z.number()]).describe('x and y in pixels, z in frames.'),
    axis: z
      .enum([
        'as given',
        'reversed',
        'turned by +90° about the beam',
        'turned by −90° about the beam',
        'turned about the beam',
      ])
      .describe("How the rotation axis that won relates to the header's."),
    twoTheta: z.enum(['as given', 'reversed', 'reversed about the beam centre']),
    detectorTilt: z.number().describe('How far refinement tilted the detector from its stated place, in degrees.'),
    originConfirmed: z
      .boolean()
      .describe("Whether the symmetry of the spots' intensities confirms the origin of the indices."),
    enlargement: z
      .number()
      .describe(
        'How many times larger the cell is than that of the found spots, for reflections that only integration shows.',
      ),
    lattices: z
      .array(LatticeTrial)
      .describe("The lattices tried against the spots' positions, from the most symmetric to the one that fits."),
  }),
  lattices: z
    .array(
      z.object({
        cell: unitCell.describe('Primitive and reduced.'),
        orientation: matrix.describe(
          'The columns are its a*, b* and c* in the crystal frame, in the middle of the first sweep.',
        ),
        misorientation: z.number().describe('The least turn from the first lattice, in degrees.'),
        indexed: z.number().describe('Spots. One that lies near the points of two lattices may count for both.'),
        mosaicity: z.number(),
      }),
    )
    .describe('One for each crystal that was integrated, the strongest first.'),
  sweeps: z.array(SweepResult).describe('The geometry and the widths are those of the first lattice.'),
});
export type IndexingResult = z.infer<typeof IndexingResult>;

export const SweepsResult = z.object({
  ...MergingResult.shape,
  partials: z.object({ combined: z.number(), overloaded: z.number(), nearAxis: z.number(), tooPartial: z.number() }),
  ...IndexingResult.shape,
});
export type SweepsResult = z.infer<typeof SweepsResult>;

export const SimulatedSweep = z.object({
  cell: unitCell,
  lattice: z.string(),
  spaceGroup: z.string(),
  frames: z.number(),
  dMin: z.number(),
  distance: z.number(),
  beamCentre: z.tuple([z.number(), z.number()]),
  mosaicity: z.number(),
  orientations: z
    .array(matrix)
    .describe(
      'For a rotation one, at its start, and for stills one a frame: the columns are the conventional a*, b* and c*.',
    ),
  scales: z.array(z.number()).describe("A frame's intensities are the true ones times scale·exp(−B/2d²)."),
  bFactors: z.array(z.number()),
  hotPixels: z.array(z.tuple([z.number(), z.number()])),
});
export type SimulatedSweep = z.infer<typeof SimulatedSweep>;
