// What result.json holds for `process`, and the table of every command's schema.
// Analyses import only the types, so no run loads the schemas.
import * as z from 'zod';
import { SimulatedCube, SourcesResult } from '../cubes/result-schemas.js';
import { AzintResult, SpotsResult } from '../diffraction/images/result-schemas.js';
import { MergingResult } from '../diffraction/merging/result-schemas.js';
import { SimulatedSweep, SweepsResult } from '../diffraction/result-schemas.js';
import { StillsResult } from '../diffraction/stills/result-schemas.js';
import {
  CurveResult,
  FitResult,
  SampleResult,
  ScanResult,
  SimulatedEvents,
  ToysResult,
} from '../fitting/result-schemas.js';
import { TraceResult } from '../neutrons/result-schemas.js';
import { RefineResult, Refinement, Findings } from '../structure/refinement/result-schemas.js';
import { ReplacementResult } from '../structure/replacement/result-schemas.js';
import { SimulatedCrystal, ValidationResult } from '../structure/result-schemas.js';

export const ModelResult = z.object({
  ...Refinement.pick({ rWork: true, rFree: true, bondRmsd: true, angleRmsd: true }).shape,
  validation: ValidationResult.describe('Of the model as given.'),
  search: ReplacementResult.optional().describe('Only if the model did not fit.'),
  refinement: Refinement,
});
export type ModelResult = z.infer<typeof ModelResult>;

export const ProcessResult = z
  .object({ ...SweepsResult.shape, ...ModelResult.partial().shape })
  .describe('The keys on validation, the search and refinement are there only with a model.');
export type ProcessResult = z.infer<typeof ProcessResult>;

const Outcome = z.object({
  rWork: z.number().nullable().describe('Null if no model was refined.'),
  rFree: z.number().nullable(),
  ...Findings.shape,
});

export const SolvedDataSet = z.object({
  ...RefineResult.partial().shape,
  ...Outcome.shape,
  merging: z.union([SweepsResult, MergingResult]).optional().describe('Only for frames and unmerged data.'),
  search: ReplacementResult.optional().describe('Only if the model did not fit.'),
});
export type SolvedDataSet = z.infer<typeof SolvedDataSet>;

export const RankedDataSet = z.object({
  ...Outcome.shape,
  name: z.string().describe('Also that of its folder.'),
  failure: z.string().nullable(),
  spaceGroup: z.string().nullable(),
  dMin: z.number().nullable(),
});
export type RankedDataSet = z.infer<typeof RankedDataSet>;

export const SolveResult = z
  .object({ ...SolvedDataSet.shape, dataSets: z.array(RankedDataSet).optional() })
  .describe(
    'With several data sets it has `dataSets`, the best first, and otherwise only the R factors, blobs and ligand of that one.',
  );
export type SolveResult = z.infer<typeof SolveResult>;

/** By the names of ANALYSES. */
export const RESULT_SCHEMAS: Record<string, z.ZodType> = {
  'find-sources': SourcesResult,
  'simulate cube': SimulatedCube,
  fit: FitResult,
  curve: CurveResult,
  scan: ScanResult,
  sample: SampleResult,
  toys: ToysResult,
  'simulate events': SimulatedEvents,
  spots: SpotsResult,
  azint: AzintResult,
  stills: StillsResult,
  process: ProcessResult,
  refine: RefineResult,
  solve: SolveResult,
  merge: MergingResult,
  validate: ValidationResult,
  mr: ReplacementResult,
  'simulate sweep': SimulatedSweep,
  'simulate crystal': SimulatedCrystal,
  trace: TraceResult,
};
