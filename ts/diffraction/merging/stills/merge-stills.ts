// Symmetry, post-refinement and merging for `stills`.
import { changeGroup, cosetLeaders, roundMatrix, type RotationGroup } from '../../../crystal/point-group.js';
import { findSpaceGroup, type SpaceGroup } from '../../../crystal/space-group.js';
import { type UnitCell, cellOfBasis } from '../../../crystal/unit-cell.js';
import { median, range, thinned } from '../../../numeric/linalg.js';
import { DEGREE, IDENTITY, inverse, type Mat3, multiply } from '../../../numeric/vec3.js';
import type { PartialityResult, StillsAmbiguity } from '../../stills/result-schemas.js';
import type { Dataset } from '../dataset.js';
import { excludedFrames } from '../exclusions.js';
import type { MergingContext } from '../job.js';
import type { MergingOptions } from '../options.js';
import { scaleAndMerge, type MergingOutput } from '../pipeline.js';
import { type Setting, describeChange } from '../setting.js';
import { Lattice } from '../symmetry/lattice.js';
import { failedVerdict } from '../verdict.js';
import {
  type Resolution,
  comparedStills,
  findPointGroup,
  isClearlyResolved,
  isGuessed,
  isResolved,
  rankGroups,
  resolveAmbiguity,
  resolvedSubgroup,
} from './ambiguity.js';
import { PostRefinement, type Stills } from './post-refinement.js';
import { Stage } from './terms.js';

export interface StillsToMerge extends Stills {
  /** For each row: x, y, and its crystal's batch less ½. */
  position: Float32Array;
  /** For each crystal, from 1. */
  batches: readonly number[];
  batchCount: number;
  /** From the primitive indices to those of the user's cell, if there is one. */
  toGiven?: Mat3;
  group?: SpaceGroup;
}

export interface StillsOutput extends MergingOutput {
  /** `ambiguity` is null where there is only one way to index a still, and `partiality` without post-refinement. */
  result: MergingOutput['result'] & { ambiguity: StillsAmbiguity | null; partiality: PartialityResult | null };
  setting: Setting;
  /** False for stills too few to merge, which are only listed. */
  isMerged: boolean;
  /** `change` takes a crystal's primitive indices, and its basis, to those of the merged data. */
  crystals: (ReturnType<PostRefinement['crystal']> & { change: Mat3; used: boolean })[];
}

const LEAST_CRYSTALS = 10;
/** Only a clear case refutes a given group, and this many stills show one. */
const STILLS_TO_REFUTE = 100;
/** In degrees: how nearly a lattice must have a symmetry for an indexer to confuse its settings. */
const CONFUSABLE = 1.5;

const MIXED_INDEXINGS =
  'the stills could not be told apart by their ways of indexing, and merge like a twin. They are too weak, or the crystals are twinned';

const GUESSED_INDEXINGS =
  'the stills have too few reflections in common to tell their ways of indexing apart. Collect more';
const ONE_ORIENTATION =
  'the stills repeat too few orientations. A reflection is seen at much the same partiality each time, so its repeats agree whatever that partiality is. Collect other orientations, or rotate the crystal';
/** With less variety than this, the repeats of a reflection span too little of its rocking curve to refine that. */
const LEAST_VARIETY = 0.25;

function medianCell({ crystals }: Stills, changes: readonly Mat3[]): UnitCell {
  const cells = crystals.map(({ orientation }, n) => cellOfBasis(multiply(changes[n], inverse(orientation))));
  return range(6).map((i) => median(cells.map((cell) => cell[i]))) as unknown as UnitCell;
}

/** The symmetry of the lattice, and each place on it for the user's group. Without a group there is none. */
async function symmetriesOf(stills: StillsToMerge): Promise<{ lattice: Lattice; places: RotationGroup[] }> {
  const { group, toGiven } = stills;
  const cell = medianCell(
    stills,
    stills.crystals.map(() => IDENTITY),
  );
  const lattice = new Lattice({ cell, group: await findSpaceGroup(1), keepAxes: false }, CONFUSABLE);
  if (!group) return { lattice, places: [] };
  if (toGiven) return { lattice, places: [lattice.rotationsOf({ group, change: toGiven })] };
  return {
    lattice,
    places: lattice.subgroups().filter((rotations) => lattice.placements(group, rotations).length > 0),
  };
}

type Refined = Indexing & { isAmbiguous: boolean };

interface Indexing {
  /** Absent where there is only one way to index a still. */
  resolution?: Resolution;
  /** Under a subgroup of the user's group, if the stills refute that. */
  refutation?: Resolution;
}

/** Finds the crystals' point group, or tests the given one, and then each still's way of indexing. */
async function settleIndexing(
  { runtime }: MergingContext,
  stills: StillsToMerge,
  refinement: PostRefinement,
  { lattice, places }: Awaited<ReturnType<typeof symmetriesOf>>,
): Promise<Indexing> {
  if (lattice.rotations.length === 1) return {};
  const compared = await comparedStills(refinement, stills.table.hkl);
  let [rotations] = places;
  if (places.length === 0) rotations = await findPointGroup(runtime, compared, lattice);
  if (places.length > 1) [{ rotations }] = await rankGroups(runtime, compared, places, lattice.rotations);
  const lower =
    places.length > 0
      ? await resolvedSubgroup(runtime, thinned(compared, STILLS_TO_REFUTE), rotations, lattice)
      : undefined;
  const hasOneWay = cosetLeaders(rotations, lattice.rotations).length < 2;
  return {
    resolution: hasOneWay ? undefined : await resolveAmbiguity(runtime, compared, rotations, lattice.rotations),
    refutation: lower && isClearlyResolved(lower) ? lower : undefined,
  };
}

/**
 * Stills that are indexed at random agree well once there are many, as a perfect twin's do. Where every way fits because
 * the symmetry is higher, the intensities keep the distribution of an untwinned crystal.
 */
function faultOfIndexing(
  { resolution, refutation, isAmbiguous }: Refined,
  { spaceGroup, twinning }: MergingOutput['result'],
): string | undefined {
  if (refutation)
    return `the crystals have less symmetry than ${spaceGroup}: their stills fall into ${refutation.ways.length} ways of indexing (CC ${refutation.cc.toFixed(2)}, next best ${refutation.nextCc.toFixed(2)}). Leave out --space-group`;
  if (isAmbiguous && twinning?.suspected) return MIXED_INDEXINGS;
  return resolution && isGuessed(resolution) ? GUESSED_INDEXINGS : undefined;
}

function describeAmbiguity({ ways, choices, cc, nextCc }: Resolution, toGiven: Mat3): StillsAmbiguity {
  const counts = ways.map((_, way) => choices.filter((choice) => choice === way).length);
  return {
    ways: changeGroup(toGiven, ways).map((way, i) => ({ reindex: describeChange(way), stills: counts[i] })),
    cc,
    nextCc,
  };
}

/** Until the stills are indexed alike, the lattice's symmetry stands in for the crystals'. */
async function postRefine(
  context: MergingContext,
  stills: StillsToMerge,
  refinement: PostRefinement,
): Promise<Refined> {
  const progress = (): void => context.progress('post-refinement');
  const symmetries = await symmetriesOf(stills);
  await refinement.group(symmetries.lattice.rotations);
  await refinement.refine(Stage.scales, progress);
  await refinement.refine(Stage.outline, progress);
  context.progress('indexing ambiguity');
  const { resolution, refutation } = await settleIndexing(context, stills, refinement, symmetries);
  if (resolution) {
    const { rotations, ways, choices } = resolution;
    await refinement.group(
      rotations,
      Array.from(choices, (way) => ways[way]),
    );
  }
  await refinement.refine(Stage.details, progress);
  const couldBeMixed = !stills.group && symmetries.lattice.rotations.length > symmetries.lattice.leastGroup().length;
  return { resolution, refutation, isAmbiguous: resolution ? !isResolved(resolution) : couldBeMixed };
}

async function datasetOf(
  stills: StillsToMerge,
  refinement: PostRefinement,
  changes: readonly Mat3[],
): Promise<Omit<Dataset, 'tables'>> {
  const { batches, batchCount, group, toGiven } = stills;
  const [appliedScales, appliedB] = [new Float64Array(batchCount).fill(1), new Float64Array(batchCount)];
  batches.forEach((batch, n) => ({ scale: appliedScales[batch - 1], b: appliedB[batch - 1] } = refinement.crystal(n)));
  const keepAxes = group !== undefined && toGiven !== undefined;
  return {
    cell: medianCell(stills, changes),
    group: keepAxes ? group : await findSpaceGroup(1),
    keepAxes,
    sweeps: [{ frames: batchCount, firstBatch: 1, start: 0, step: 0, wavelength: stills.crystals[0].wavelength }],
    appliedScales,
    appliedB,
  };
}

export async function mergeStills(
  context: MergingContext,
  stills: StillsToMerge,
  options: MergingOptions,
): Promise<StillsOutput> {
  const { group, toGiven = IDENTITY, position } = stills;
  using refinement = await PostRefinement.start(context.runtime, stills);
  const tooFew = stills.crystals.length < LEAST_CRYSTALS;
  const isScaled = !tooFew && options.scaling !== false;
  // The ways of indexing are compared on a common scale, even where the intensities are to stay off it.
  using trial = isScaled || tooFew ? undefined : await PostRefinement.start(context.runtime, stills);
  const excluded = excludedFrames([{ firstBatch: 1, frames: stills.batchCount }], options);
  stills.batches.forEach((batch, n) => excluded[batch - 1] && (trial ?? refinement).leaveOut(n));
  const refined: Refined = tooFew ? { isAmbiguous: false } : await postRefine(context, stills, trial ?? refinement);
  const { resolution, isAmbiguous } = refined;
  if (group && resolution && isAmbiguous)
    context.warn(
      `The stills fit ${resolution.ways.length} ways of indexing nearly alike (CC ${resolution.cc.toFixed(2)} and ${resolution.nextCc.toFixed(2)}): they are too few or too weak, or the symmetry is higher than ${group.name}.`,
    );

  const changes = stills.crystals.map((_, n) => multiply(toGiven, resolution?.ways[resolution.choices[n]] ?? IDENTITY));
  const { arrays, bins } = await refinement.wholes(changes, isScaled && options.rejection !== false);
  using held = arrays;
  const dataset: Dataset = {
    ...(await datasetOf(stills, refinement, changes)),
    tables: [
      {
        hkl: held.hkl,
        intensity: held.whole,
        sigma: held.wholeSigma,
        position,
        sweep: new Int32Array(held.whole.length),
      },
    ],
    extras: { columns: [{ label: 'FRACTIONCALC', type: 'R' }], values: held.fractions },
  };
  const output = await scaleAndMerge(context, dataset, options, {
    cell: stills.toGiven && dataset.cell,
    tooFew,
    scaled: true,
    withEveryPartial: async () => dataset,
  });

  const variety = tooFew ? null : await (trial ?? refinement).variety();
  const fault = (variety ?? 1) < LEAST_VARIETY ? ONE_ORIENTATION : faultOfIndexing(refined, output.result);
  const { spread, ...curve } = refinement.meanCurve();
  return {
    ...output,
    ...(fault && (refined.refutation || !output.failure) && failedVerdict(fault)),
    result: {
      ...output.result,
      ambiguity: resolution ? describeAmbiguity(resolution, toGiven) : null,
      partiality: isScaled ? { mosaicity: spread / DEGREE, ...curve, variety, bins } : null,
    },
    isMerged: output.result.scaled || output.result.symmetry.operators.length > 0,
    crystals: changes.map((change, n) => ({
      ...refinement.crystal(n),
      change: roundMatrix(multiply(output.setting.change, change), 12),
      used: output.result.frames[stills.batches[n] - 1].used,
    })),
  };
}
