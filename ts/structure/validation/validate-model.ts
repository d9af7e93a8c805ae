// Validation of a model against data, both in memory.
import type { Section } from '../../report/report.js';
import type { AnalysisContext } from '../../runtime/analysis.js';
import { InputError } from '../../runtime/errors.js';
import { square } from '../../runtime/linalg.js';
import { IDENTITY } from '../../runtime/vec3.js';
import { assess, scaleModel, type Agreement, type RFactors } from '../agreement.js';
import { Crystal } from '../crystal.js';
import { modelFiles } from '../formats/model-output.js';
import { Images } from '../images.js';
import { atomLabel, isAnisotropic, isHydrogen, transformPositions, type Model } from '../model.js';
import type { ValidationOptions } from '../options.js';
import { transformOf } from '../placement/body.js';
import { angleBetween } from '../placement/orientations.js';
import { inSetting, workingRows, type ReflectionData } from '../reflections.js';
import { summariseData, type DataSummary } from '../report.js';
import { changeText, groupOfModel, indexingsFor, similarCells } from './indexings.js';
import { validationSections, validationSummary } from './report.js';
import { SIGNIFICANT, fitRigidly, polish, type RigidFit } from './rigid-fit.js';

export interface ValidationResult extends Agreement, DataSummary {
  /** Whether the fit beats its null. */
  fits: boolean;
  nullTest: RigidFit['nullTest'];
  /** The share of the cell that the mask gives to solvent. */
  solventFraction: number;
  atoms: { all: number; hydrogens: number; anisotropic: number; special: number };
  /** `applied` says whether the figures are of the moved model. `shift` is its atoms' rms, and `angle` in degrees. */
  rigidBody: { applied: boolean; shift: number; angle: number; asGiven: Pick<RFactors, 'rWork' | 'rFree'> };
  /** How the data were reindexed: `h,k,l` if not at all. */
  reindexed: string;
  indexings: { change: string; spaceGroup: string; correlation: number }[];
}

/** What a step on a model and its data leaves for the next, and for the user. */
export interface ModelOutcome<Result> {
  result: Result;
  /** In the cell and group of `data`. */
  model: Model;
  /** In the indexing and group that suit the model. */
  data: ReflectionData;
  files: Record<string, Uint8Array | string>;
  sections: Section[];
  summary: string;
}

/** A move must lower R-work by this much. */
const LEAST_GAIN = 0.002;
/** An atom this near its own image, in ångströms, is on a special position. */
const SPECIAL_DISTANCE = 0.2;
const FEWEST_REFLECTIONS = 20;

export function checkEnough(data: ReflectionData): void {
  const [{ name }, working] = [data, workingRows(data).length];
  if (working < FEWEST_REFLECTIONS)
    throw new InputError(`${name}: ${working} working reflections are too few to judge a model by`);
}

export const inCellOf = (model: Model, { cell, spaceGroup }: ReflectionData): Model => ({
  ...model,
  cell,
  spaceGroup: spaceGroup.mtzName,
});

const rmsShift = (from: Float64Array, to: Float64Array): number =>
  Math.sqrt((3 * from.reduce((sum, x, i) => sum + square(x - to[i]), 0)) / from.length);

async function settingWarnings(
  model: Model,
  given: ReflectionData,
  data: ReflectionData,
  reindexed: string,
): Promise<string[]> {
  const warnings: string[] = [];
  const [name, own] = [data.spaceGroup.name, await groupOfModel(model)];
  if (reindexed !== 'h,k,l')
    warnings.push(`The data were reindexed by ${reindexed} to match the model. maps.mtz has the new indices.`);
  if (name !== given.spaceGroup.name)
    warnings.push(
      `The data are labelled ${given.spaceGroup.name}, but fit the model in its own ${name}, which is used.`,
    );
  if (own && own.name !== name) warnings.push(`The model is in ${own.name} and the data in ${name}, which is used.`);
  if (model.cell && !similarCells(model.cell, data.cell))
    warnings.push(
      `The model's cell (${model.cell.map((value) => value.toFixed(1)).join(' ')}) is not the data's. The data's is used.`,
    );
  return warnings;
}

export async function validateModel(
  context: AnalysisContext,
  given: Model,
  givenData: ReflectionData,
  options: ValidationOptions = {},
): Promise<ModelOutcome<ValidationResult>> {
  const { runtime } = context;
  checkEnough(givenData);
  context.progress('rigid body and its null');
  const indexings = (await indexingsFor(given, givenData)).slice(0, options.indexing === 'given' ? 1 : undefined);
  const fit = await fitRigidly(context, given, givenData, indexings);
  const fits = fit.nullTest.z >= SIGNIFICANT;
  const indexing = fits ? fit.indexing : indexings[0];
  const data = indexing === indexings[0] ? givenData : inSetting(givenData, indexing.group, indexing.change);
  const reindexed = changeText(indexing.change);
  const warnings = await settingWarnings(given, givenData, data, reindexed);
  if (!fits)
    warnings.push(
      'The model fits no better than it does in random orientations. Try molecular replacement: isobit mr.',
    );

  context.progress('structure factors');
  const crystal = await Crystal.open(runtime, data);
  try {
    let model = inCellOf(given, data);
    let scaled = await scaleModel(crystal, model);
    const rigidBody = {
      applied: false,
      shift: rmsShift(given.atoms.xyz, transformPositions(given.atoms.xyz, transformOf(fit.outline, fit.pose))),
      angle: (angleBetween(fit.pose.rotation, IDENTITY, [IDENTITY]) * 180) / Math.PI,
      asGiven: { rWork: scaled.rWork, rFree: scaled.rFree },
    };
    const { rigidBody: mode = 'auto' } = options;
    // A shift that is small beside the resolution cannot change R by much.
    if (fits && (mode === 'chains' || (mode === 'auto' && rigidBody.shift > 0.03 + 0.04 * data.dMin))) {
      const moved = await polish(runtime, model, data, fit, mode === 'chains');
      const rescaled = await scaleModel(crystal, moved);
      if (rescaled.rWork < scaled.rWork - LEAST_GAIN) {
        Object.assign(rigidBody, { applied: true, shift: rmsShift(model.atoms.xyz, moved.atoms.xyz) });
        [model, scaled] = [moved, rescaled];
      }
    }
    context.progress('maps');
    const { agreement, files } = await assess(crystal, model, scaled, options);
    const shared = new Images(data.cell, data.spaceGroup).multiplicities(model.atoms.xyz, SPECIAL_DISTANCE);
    const overfull = shared.findIndex((copies, i) => copies > 1 && copies * model.atoms.occupancy[i] > 1.1);
    if (fits && overfull >= 0)
      warnings.push(
        `${atomLabel(model, overfull)} is on a special position, where its occupancy should be 1/${shared[overfull]} at most. Occupancies are used as written.`,
      );
    const count = (test: (element: string, i: number) => boolean): number => model.atoms.element.filter(test).length;
    const result: ValidationResult = {
      fits,
      ...summariseData(data),
      ...agreement,
      solventFraction: scaled.solventFraction,
      atoms: {
        all: model.atoms.count,
        hydrogens: count(isHydrogen),
        anisotropic: count((_, i) => isAnisotropic(model.atoms, i)),
        special: count((_, i) => shared[i] > 1),
      },
      nullTest: fit.nullTest,
      rigidBody,
      reindexed,
      indexings: indexings.map(({ group, change }, i) => ({
        change: changeText(change),
        spaceGroup: group.name,
        correlation: fit.correlations[i],
      })),
    };
    warnings.forEach((warning) => context.warn(warning));
    return {
      result,
      model,
      data,
      files: { ...files, ...(rigidBody.applied && modelFiles('placed', model, data, agreement)) },
      sections: validationSections(result),
      summary: validationSummary(result),
    };
  } finally {
    crystal.close();
  }
}
