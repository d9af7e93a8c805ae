// Scaling and merging for `process`, on the tables that integration left on the backend.
import { InputError } from '../../base/errors.js';
import { findSpaceGroup, type SpaceGroup } from '../../crystal/space-group.js';
import { cellOfOrientation, changeCell, type UncertainCell, type UnitCell } from '../../crystal/unit-cell.js';
import { exp } from '../../numeric/math.js';
import { cross, DEGREE, determinant, dot, IDENTITY, type Mat3, multiply, scale } from '../../numeric/vec3.js';
import type { Plot } from '../../report/report.js';
import { referencePanel } from '../experiment.js';
import type { Sweep as ImageSweep } from '../images/sweep.js';
import type { IntegratedData, IntegratedSweep } from '../integrated.js';
import { planeOf } from '../panel-plane.js';
import { changeTo } from './crystals/common-cell.js';
import { type Crystal, type Dataset, type Sweep, firstFrames, withDistinctBatches } from './dataset.js';
import { checkExclusions, excludedFrames } from './exclusions.js';
import type { MergingContext } from './job.js';
import { reindexSweeps } from './observations.js';
import { checkResolutionLimits, type MergingOptions, type PartialOptions } from './options.js';
import { type CombineCounts, type Fulls, Partials } from './partials.js';
import { loadReference, type MergingOutput, scaleAndMerge } from './pipeline.js';
import type { MergingResult } from './result-schemas.js';

export interface IntegratedOptions extends MergingOptions, PartialOptions {
  /** The conventional cell that the user expects, which chooses among the settings of the group. */
  cell?: readonly number[];
  /** Refines the crystal under these rotations of the primitive indices, and gives its cell in that basis. */
  refineCell?(rotations: Mat3[]): Promise<UncertainCell>;
  /** The spacings in Å of the ice rings whose spots integration avoided. */
  iceRings?: readonly number[];
  /** For the first sweeps and the first crystals of the data. Any others are further lattices on their frames. */
  firstBatches?: readonly number[];
  names?: readonly string[];
}

export interface IntegratedOutput extends MergingOutput {
  /** `partials` counts the reflections that were made whole, and those that could not be. */
  result: MergingResult & { partials: CombineCounts };
}

/** ISUM and SIGISUM are corrected and made whole like I, but not scaled. */
const EXTRA_COLUMNS = Object.entries({ FRACTIONCALC: 'R', LP: 'R', ISUM: 'J', SIGISUM: 'Q' }).map(([label, type]) => ({
  label,
  type,
}));
const LEAST_LISTED_FRACTION = 0.02;

/** On single frames no partial can be checked against the rest of its reflection, so more of each must be recorded. */
const leastFractionFor = ({ sweeps }: IntegratedData): number =>
  sweeps.every(({ geometry }) => geometry.scan.frames === 1) ? 0.75 : 0.5;

function sweepOf({
  geometry: { scan, beam, goniometer, detector },
  orientation,
  crystal = 0,
  knots,
  rocking,
  spotWidth = 0,
}: IntegratedSweep): Sweep {
  const panel = referencePanel(detector);
  const distance = Math.abs(dot(panel.origin, cross(panel.fast, panel.slow)));
  return {
    ...scan,
    firstBatch: 1,
    crystal,
    volumes: knots?.map((knot) => 1 / Math.abs(determinant(knot))),
    wavelength: beam.wavelength,
    mounting: {
      orientation: multiply(goniometer.mounting, orientation),
      axis: goniometer.axis,
      beam: scale(beam.direction, 1 / beam.wavelength),
    },
    divergence: (spotWidth * panel.pixelSize[0]) / distance / DEGREE,
    mosaicity: rocking.spread / DEGREE,
    detectorSize: [detector.width, detector.height],
    detector: { ...panel, origin: planeOf(panel).origin },
  };
}

/** If there are several: the crystals, each with the change from its own reduced cell to the first's. */
function crystalsOf(
  { sweeps }: IntegratedData,
  group: SpaceGroup,
  names: readonly string[] = [],
): Crystal[] | undefined {
  const cells = sweeps
    .filter(({ crystal }, s) => sweeps.findIndex((other) => other.crystal === crystal) === s)
    .map(({ orientation }) => cellOfOrientation(orientation));
  if (cells.length < 2) return undefined;
  return cells.map((cell, i) => {
    const change = changeTo({ cell: cells[0], group }, { cell, group }) ?? IDENTITY;
    return { name: names[i] ?? `lattice ${i + 1}`, cell: changeCell(change, cell), change };
  });
}

function rockingPlot({ logWidening }: Partials): Plot {
  const series = [{ x: logWidening.map((_, frame) => frame + 1), y: logWidening.map(exp) }];
  const caption = 'The width of the rocking curves that the partials show, over the width that integration used.';
  return {
    kind: 'plot',
    title: 'Mosaicity',
    x: { label: 'Frame' },
    y: { label: 'Relative width' },
    series,
    guides: [{ y: 1 }],
    caption,
  };
}

/** Finds what is wrong with the options before any image is read. */
export async function checkIntegratedOptions(context: MergingContext, options: IntegratedOptions): Promise<void> {
  checkResolutionLimits(options);
  checkExclusions(options);
  if (options.spaceGroup !== undefined) await findSpaceGroup(options.spaceGroup);
  await loadReference(context, options);
}

/** How the frames of the sweeps that were given are numbered. */
export const batchesOf = (sweeps: readonly ImageSweep[]): Pick<Sweep, 'frames' | 'firstBatch'>[] =>
  withDistinctBatches(sweeps.map(({ scan }) => ({ frames: scan.frames, firstBatch: 1 })));

/** The sweeps with the frames of `--exclude-frames` missing, so that no step reads them. */
export function withoutExcludedFrames(sweeps: readonly ImageSweep[], options: MergingOptions): ImageSweep[] {
  const batches = batchesOf(sweeps);
  const [excluded, first] = [excludedFrames(batches, options), firstFrames(batches)];
  return sweeps.map((sweep, s) => {
    const frames = sweep.frames.map((frame, i) => (excluded[first[s] + i] ? undefined : frame));
    if (!frames.some(Boolean))
      throw new InputError(`${sweep.name}: --exclude-frames leaves nothing of this sweep, so leave its files out`);
    return { ...sweep, frames, missing: [...frames.keys()].filter((i) => !frames[i]) };
  });
}

/** Leaves `data` as it is, for the caller to free. */
export async function mergeIntegrated(
  context: MergingContext,
  data: IntegratedData,
  options: IntegratedOptions = {},
): Promise<IntegratedOutput> {
  checkResolutionLimits(options);
  const { runtime } = context;
  const partials = new Partials(runtime, data, options);
  await partials.fitRocking();

  const group = await findSpaceGroup(1);
  const crystals = crystalsOf(data, group, options.names);
  const form = { cell: cellOfOrientation(data.sweeps[0].orientation), group, keepAxes: false, crystals };
  const sweeps = withDistinctBatches(
    data.sweeps.map((sweep, s) => ({ ...sweepOf(sweep), firstBatch: options.firstBatches?.[s] ?? 1 })),
  );
  const changes = sweeps.map(({ crystal = 0 }) => crystals?.[crystal].change ?? IDENTITY);
  let latest: { fulls: Fulls; counts: CombineCounts } | undefined;
  const combine = async (leastFraction = options.minFraction ?? leastFractionFor(data)): Promise<Dataset> => {
    runtime.free(latest);
    latest = await partials.combine(leastFraction);
    const { intensity, sigma, centroid, extras } = latest.fulls;
    const table = { hkl: data.reflections.hkl, sweep: data.reflections.sweep, intensity, sigma, position: centroid };
    return {
      ...form,
      ...(await reindexSweeps(runtime, { sweeps, tables: [table] }, changes)),
      appliedScales: partials.scale.slice(),
      extras: { columns: EXTRA_COLUMNS, values: extras },
    };
  };

  try {
    const output = await scaleAndMerge(context, await combine(), options, {
      cell: options.cell as UnitCell | undefined,
      refineCell: options.refineCell,
      iceRings: options.iceRings,
      overloads: () => latest!.counts.overloaded,
      withEveryPartial: () => combine(options.minFraction ?? LEAST_LISTED_FRACTION),
      rescale: async (expected) => ((await partials.fitFrameScales(expected)) ? combine() : undefined),
    });
    const { counts } = latest!;
    const sections = output.sections.map((section) =>
      section.title === 'Against frame' ? { ...section, blocks: [...section.blocks, rockingPlot(partials)] } : section,
    );
    return { ...output, sections, result: { ...output.result, partials: counts } };
  } finally {
    runtime.free(latest);
  }
}
