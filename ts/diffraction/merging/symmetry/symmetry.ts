// The course of the symmetry decision: lattice, Laue group, screw axes, and the user's or a reference's say.
import { AnalysisError, InputError } from '../../../base/errors.js';
import { isSubgroup, sameGroup, type RotationGroup } from '../../../crystal/point-group.js';
import { findSpaceGroup, type SpaceGroup } from '../../../crystal/space-group.js';
import type { UnitCell } from '../../../crystal/unit-cell.js';
import { sum as sumOf } from '../../../numeric/linalg.js';
import { IDENTITY, type Mat3 } from '../../../numeric/vec3.js';
import { sampleShare, type Job } from '../job.js';
import { WilsonCurve, mergeSet, type Merged } from '../merged.js';
import { ReflectionSet } from '../reflection-set.js';
import { wilsonScales } from '../scaling/frames.js';
import { ERRORS_AS_GIVEN, ScaleModel } from '../scaling/model.js';
import { FIRST_SCALE_WIDTH, scaleRoughly, type Scaling } from '../scaling/scaling.js';
import { settingOf, type Setting } from '../setting.js';
import { Lattice, cellDistance, isWithoutScrews } from './lattice.js';
import {
  rankLaueGroups,
  scoreOperators,
  type LaueCandidate,
  type OperatorScore,
  LEAST_SUPPORT,
  supportFor,
} from './laue.js';
import { findWeakClasses, type WeakClass } from './pseudo-translation.js';
import { rankIndexings, type Indexing, type Reference } from './reference.js';
import { chooseGroup, nearestFirst, type GroupChoice } from './space-group-choice.js';
import { withoutTwinLaws } from './twinned-group.js';

/** What is known beforehand. */
export interface Expectations {
  group?: SpaceGroup;
  /** Chooses among the settings of the group. */
  cell?: UnitCell;
  reference?: Reference;
  tooFew?: boolean;
}

export interface SymmetryDecision extends GroupChoice {
  lattice: Lattice;
  source: 'intensities' | 'option' | 'reference' | 'file' | 'metric';
  operators: OperatorScore[];
  candidates: LaueCandidate[];
  indexings: Indexing[];
  weakClasses: WeakClass[];
  /** A first scaling, unless the data are too few. */
  scaling?: Scaling;
  /** A sample of the reflections under that scaling. */
  merged?: Merged;
}

/** In degrees. Intensities can overrule a lattice that is too symmetric, but a short sweep has only its metric. */
const METRIC_TOLERANCE = 2;
const SHORT_METRIC_TOLERANCE = 1.5;
/** With less rotation, in degrees, or fewer repeated reflections, the intensities cannot test a symmetry. */
const LEAST_DEGREES = 4;
const LEAST_REPEATS = 30;
/** A cell within this distance of the user's, as `cellDistance` measures it, is the one that they mean. */
const SAME_CELL = 0.05;
/** One indexing beats another if its CC is higher by this many standard errors. */
const CLEAR_INDEXING = 4;
/** Crystals of one form correlate better than this. */
const LEAST_REFERENCE_CC = 0.3;
/** Among the places for an imposed group, the file's own counts this many times. */
const PREFERENCE_FOR_STATED = 2;

export const cellText = (cell: UnitCell): string => cell.map((value) => Number(value.toFixed(2))).join(', ');

export const isNarrow = (sweeps: Job['dataset']['sweeps']): boolean =>
  sweeps.every(({ step }) => step !== 0) &&
  sumOf(sweeps.map(({ frames, step }) => frames * Math.abs(step))) < LEAST_DEGREES;

/** A shell counts as its squared I/σ, within these limits. */
const SHELL_WEIGHT = { least: 0.01, most: 400 };

/** The 1/d² at which the data fix a scale best, so that scale and B are nearly independent there. */
function pivotOf({ shells }: WilsonCurve): number {
  const weights = shells.map(
    ({ signal, count }) => count * Math.min(SHELL_WEIGHT.most, signal * signal + SHELL_WEIGHT.least),
  );
  return sumOf(shells.map(({ inverseDSquared }, i) => weights[i] * inverseDSquared)) / sumOf(weights) || 0;
}

/** A first look, which needs no symmetry: the fall-off with resolution and the frames' rough scales. */
export async function normalise(set: ReflectionSet): Promise<{ model: ScaleModel; wilson: WilsonCurve }> {
  const unit = new ScaleModel(set.job.dataset.sweeps, 0);
  const plain = new WilsonCurve(await mergeSet(set, unit, ERRORS_AS_GIVEN));
  const model = new ScaleModel(unit.sweeps, pivotOf(plain)).withCurves(
    'scale',
    FIRST_SCALE_WIDTH,
    await wilsonScales(set, unit, ERRORS_AS_GIVEN, plain),
  );
  return { model, wilson: new WilsonCurve(await mergeSet(set, model, ERRORS_AS_GIVEN)) };
}

/** The indexings of a job's data that match a reference, best first. */
async function matchReference(job: Job, reference: Reference): Promise<Indexing[]> {
  const asGiven = settingOf(await findSpaceGroup(1), IDENTITY, job.dataset.cell);
  using set = await ReflectionSet.sort(job, asGiven, { lots: [0, sampleShare(job)] });
  const { model, wilson } = await normalise(set);
  const merged = await mergeSet(set, model, ERRORS_AS_GIVEN);
  const indexings = rankIndexings(reference, new Lattice(job.dataset, METRIC_TOLERANCE), merged, wilson);
  if (indexings.length === 0)
    throw new InputError(
      `the cell of the data (${cellText(job.dataset.cell)}, ${job.dataset.group.centring}) is not that of ${reference.name} ` +
        `(${cellText(reference.cell)}, ${reference.group.centring}) in any setting`,
    );
  const [best, second] = indexings;
  if (second && !(best.cc - second.cc > CLEAR_INDEXING / Math.sqrt(best.pairs)))
    job.context.warn(
      `There are ${indexings.length} ways to index the data like ${reference.name}, and the intensities do not tell which is right.`,
    );
  else if (best.cc < LEAST_REFERENCE_CC)
    job.context.warn(
      `The intensities of the data hardly correlate with ${reference.name} (CC ${best.cc.toFixed(2)}): is it the same crystal form?`,
    );
  return indexings;
}

interface Trial {
  rotations: RotationGroup;
  scaling: Scaling;
  merged: Merged;
  setting: Setting;
}

async function scaleUnder(
  job: Job,
  lattice: Lattice,
  rotations: RotationGroup,
  start: Pick<Scaling, 'model' | 'wilson'>,
): Promise<Trial> {
  const { setting } = await lattice.laueClass(rotations);
  using set = await ReflectionSet.sort(job, setting, { lots: [0, sampleShare(job)], everyAxis: true });
  const scaling = await scaleRoughly(set, start.model, start.wilson);
  const merged = await mergeSet(set, scaling.model, scaling.errors);
  return { rotations, scaling: { ...scaling, wilson: new WilsonCurve(merged) }, merged, setting };
}

/** The Laue groups on which an imposed space group can sit: those that give the expected cell, if any do. */
function groupsFor(
  lattice: Lattice,
  { group, cell }: Expectations & { group: SpaceGroup },
  dataset: Job['dataset'],
): RotationGroup[] {
  const placed = lattice
    .subgroups()
    .map((rotations) => ({ rotations, settings: lattice.placements(group, rotations) }));
  const fitting = placed.filter(({ settings }) => settings.length > 0);
  if (fitting.length === 0)
    throw new InputError(
      `space group ${group.name} does not fit the cell ${cellText(dataset.cell)} (${dataset.group.centring}), whose lattice is at most ${lattice.symbol}`,
    );
  const near = fitting.filter(
    ({ settings }) => cell && settings.some((setting) => cellDistance(setting.cell, cell) < SAME_CELL),
  );
  return (near.length > 0 ? near : fitting).map(({ rotations }) => rotations);
}

/** For data too few to test a symmetry on: what was asked for, or stated, or the least that the metric implies. */
async function decideFromMetric(job: Job, expected: Expectations, indexings: Indexing[]): Promise<SymmetryDecision> {
  const { dataset } = job;
  const lattice = new Lattice(dataset, expected.group ? METRIC_TOLERANCE : SHORT_METRIC_TOLERANCE);
  const nothing = {
    lattice,
    operators: [],
    candidates: [],
    axes: [],
    possible: [],
    indexings,
    weakClasses: [],
    smallMolecule: null,
  };
  const { group } = expected;
  if (indexings.length > 0) return { ...nothing, setting: indexings[0].setting, source: 'reference' };
  if (group) {
    const settings = groupsFor(lattice, { ...expected, group }, dataset).flatMap((rotations) =>
      lattice.placements(group, rotations),
    );
    return {
      ...nothing,
      setting: nearestFirst(settings, expected.cell ?? (dataset.keepAxes ? dataset.cell : undefined))[0],
      source: 'option',
    };
  }
  if (dataset.keepAxes)
    return { ...nothing, setting: settingOf(dataset.group, IDENTITY, dataset.cell), source: 'file' };
  const rotations = lattice.leastGroup();
  const { setting } = await lattice.laueClass(rotations);
  return {
    ...nothing,
    setting: nearestFirst(lattice.placements(setting.group, rotations), expected.cell)[0],
    source: 'metric',
  };
}

export async function decideSymmetry(job: Job, expected: Expectations): Promise<SymmetryDecision> {
  const { dataset } = job;
  const { reference } = expected;
  const indexings = reference
    ? await matchReference(job, { ...reference, group: expected.group ?? reference.group })
    : [];
  if (expected.tooFew || isNarrow(dataset.sweeps) || job.measured === 0)
    return decideFromMetric(job, expected, indexings);
  const lattice = new Lattice(dataset, METRIC_TOLERANCE);
  using latticeSet = await ReflectionSet.sort(job, (await lattice.laueClass(lattice.rotations)).setting, {
    lots: [0, sampleShare(job)],
  });
  if (latticeSet.repeats < LEAST_REPEATS) return await decideFromMetric(job, expected, indexings);
  const start = await normalise(latticeSet);
  const subgroups = lattice.subgroups();
  // Scaling needs a symmetry, and a sharp test of symmetry needs scales. So a lenient test comes first.
  const unscaled = await scoreOperators(latticeSet, lattice, start.model, start.wilson);
  let trial = await scaleUnder(job, lattice, rankLaueGroups(unscaled, subgroups, 'unscaled')[0].rotations, start);
  const operators = await scoreOperators(latticeSet, lattice, trial.scaling.model, trial.scaling.wilson);
  let candidates = rankLaueGroups(operators, subgroups);
  if (!expected.group && !reference) {
    const likeliest = candidates[0].rotations;
    if (!sameGroup(likeliest, trial.rotations)) trial = await scaleUnder(job, lattice, likeliest, start);
    candidates = withoutTwinLaws(candidates, operators, { ...trial, wilson: trial.scaling.wilson });
  }

  const { rotations, source } = chooseRotations(job, lattice, candidates, expected, indexings[0]?.setting);
  if (!sameGroup(rotations, trial.rotations)) trial = await scaleUnder(job, lattice, rotations, start);
  const group = expected.group ?? reference?.group ?? (dataset.keepAxes ? dataset.group : undefined);
  const { wilson } = trial.scaling;
  const weakClasses = findWeakClasses(trial.merged, trial.setting, wilson, lattice);
  const wanted = {
    group,
    cell: expected.cell,
    imposed: source !== 'intensities',
    asItIs: job.options.scaling === false && job.options.rejection === false,
    setting: indexings[0]?.setting,
  };
  return {
    lattice,
    source,
    operators,
    candidates,
    indexings,
    weakClasses,
    scaling: trial.scaling,
    merged: trial.merged,
    ...(await chooseGroup(lattice, { ...trial, wilson, weakClasses }, wanted)),
  };
}

/** The Laue group: the reference's, the user's, the file's if the intensities allow it, or else the most probable. */
function chooseRotations(
  { dataset }: Job,
  lattice: Lattice,
  candidates: LaueCandidate[],
  expected: Expectations,
  matched: Setting | undefined,
): { rotations: RotationGroup; source: SymmetryDecision['source'] } {
  if (matched) {
    const rotations: Mat3[] = lattice.rotationsOf(matched);
    if (isSubgroup(rotations, lattice.rotations)) return { rotations, source: 'reference' };
    throw new AnalysisError(`the cell ${cellText(dataset.cell)} is too far from the symmetry of ${matched.group.name}`);
  }
  const stated = lattice.rotationsOf({ group: dataset.group, change: IDENTITY });
  if (expected.group) {
    const merit = (rotations: RotationGroup): number =>
      supportFor(rotations, candidates) * (sameGroup(rotations, stated) ? PREFERENCE_FOR_STATED : 1);
    const groups = groupsFor(lattice, { ...expected, group: expected.group }, dataset);
    return { rotations: groups.toSorted((a, b) => merit(b) - merit(a))[0], source: 'option' };
  }
  const { rotations: best } = candidates[0];
  // A group without screw axes is what integration programs write before the symmetry is known.
  const isDeliberate = !isWithoutScrews(dataset.group) && !sameGroup(stated, best);
  const isCredible = supportFor(stated, candidates) > LEAST_SUPPORT && (isDeliberate || !isSubgroup(stated, best));
  if (dataset.keepAxes && isCredible) return { rotations: stated, source: 'file' };
  return { rotations: best, source: 'intensities' };
}
