// Scaling and merging for `stills`.
import { changeGroup, cosetLeaders } from '../../../crystal/point-group.js';
import { findSpaceGroup, type SpaceGroup } from '../../../crystal/space-group.js';
import type { UnitCell } from '../../../crystal/unit-cell.js';
import { IDENTITY, apply, inverse, type Mat3 } from '../../../numeric/vec3.js';
import type { MergingContext } from '../job.js';
import type { MergingOptions } from '../options.js';
import { scaleAndMerge, type MergingOutput } from '../pipeline.js';
import { describeChange, settingOf } from '../setting.js';
import { Lattice } from '../symmetry/lattice.js';
import { failedVerdict } from '../verdict.js';
import { isResolved, resolveAmbiguity } from './ambiguity.js';
import { StillScales, type StillTable } from './scale-stills.js';

export interface Stills {
  /** Its indices are changed in place. */
  table: StillTable;
  /** Of the table's indices, which are those of `group` if there is one. */
  cell: UnitCell;
  group?: SpaceGroup;
  wavelength: number;
}

export interface StillsOutput extends MergingOutput {
  /** `ambiguity` is null where there is only one way to index a still. */
  result: MergingOutput['result'] & {
    ambiguity: { ways: { reindex: string; stills: number }[]; cc: number; nextCc: number } | null;
  };
}

const LEAST_CRYSTALS = 10;
/** In degrees: how nearly a lattice must have a symmetry for an indexer to confuse its settings. */
const CONFUSABLE = 1.5;

function reindex({ hkl, first }: StillTable, choices: Uint8Array, ways: Mat3[]): void {
  choices.forEach((way, still) => {
    for (let at = 3 * first[still]; way > 0 && at < 3 * first[still + 1]; at += 3)
      hkl.set(apply(ways[way], [hkl[at], hkl[at + 1], hkl[at + 2]]).map(Math.round), at);
  });
}

const MIXED_INDEXINGS =
  'the stills could not be told apart by their ways of indexing, and merge like a twin. They are too weak, or the crystals are twinned';

/**
 * Stills that are indexed at random agree well once there are many, as a perfect twin's do. Where every way fits
 * because the symmetry is higher, the intensities keep the distribution of an untwinned crystal.
 */
function imitatesTwin(ambiguity: StillsOutput['result']['ambiguity'], { twinning }: MergingOutput['result']): boolean {
  return ambiguity !== null && !isResolved(ambiguity) && twinning !== null && twinning.suspected;
}

export async function mergeStills(
  context: MergingContext,
  { table, cell, group, wavelength }: Stills,
  options: MergingOptions,
): Promise<StillsOutput> {
  const frames = table.first.length - 1;
  const crystals = table.first.subarray(1).filter((end, still) => end > table.first[still]).length;
  const sweeps = [{ frames, firstBatch: 1, start: 0, step: 0, wavelength }];
  const crystal = { cell, group: group ?? (await findSpaceGroup(1)), keepAxes: group !== undefined, sweeps };
  using scales = new StillScales(context, table, crystal);
  const tooFew = crystals < LEAST_CRYSTALS;
  let ambiguity: StillsOutput['result']['ambiguity'] = null;
  if (!tooFew) {
    // Without a group, the least symmetry that the lattice implies is safe to assume.
    const lattice = new Lattice(crystal, CONFUSABLE);
    const setting = group ? settingOf(group, IDENTITY, cell) : (await lattice.laueClass(lattice.leastGroup())).setting;
    const rotations = lattice.rotationsOf(setting);
    const asGiven = (primitive: Mat3[]): Mat3[] => changeGroup(inverse(lattice.toPrimitive), primitive);
    const ways = asGiven(cosetLeaders(rotations, lattice.rotations));
    if (ways.length > 1) {
      context.progress('indexing ambiguity');
      const { choices, cc, nextCc } = resolveAmbiguity(table, cell, asGiven(rotations), ways);
      reindex(table, choices, ways);
      const taken = (way: number): number =>
        choices.filter((choice, still) => choice === way && table.first[still + 1] > table.first[still]).length;
      ambiguity = {
        ways: ways.map((change, way) => ({ reindex: describeChange(change), stills: taken(way) })),
        cc,
        nextCc,
      };
      if (group && !isResolved(ambiguity))
        context.warn(
          `The stills fit ${ways.length} ways of indexing nearly alike (CC ${cc.toFixed(2)} and ${nextCc.toFixed(2)}): they are too few or too weak, or the symmetry is higher than ${group.name}.`,
        );
    }
    if (options.scaling !== false) await scales.refine(setting, options);
  }
  const dataset = await scales.dataset();
  const output = await scaleAndMerge(context, dataset, options, {
    cell,
    tooFew,
    scaled: true,
    withEveryPartial: async () => dataset,
  });
  const verdict = !output.failure && imitatesTwin(ambiguity, output.result) ? failedVerdict(MIXED_INDEXINGS) : {};
  return { ...output, ...verdict, result: { ...output.result, ambiguity } };
}
