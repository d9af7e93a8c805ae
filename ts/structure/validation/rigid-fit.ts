// A model as a rigid body: the indexing in which it fits best, where it settles, and how it compares with its nulls.
import type { SpaceGroup } from '../../crystal/space-group.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { range } from '../../numeric/linalg.js';
import { Random } from '../../numeric/random.js';
import { IDENTITY } from '../../numeric/vec3.js';
import type { Indexing } from '../indexings.js';
import type { Model } from '../model.js';
import { finestFor, outlineOf, transformBody, type Body, type Outline, type Pose } from '../placement/body.js';
import { ROW } from '../placement/engines.js';
import { nullTest } from '../placement/null-test.js';
import { randomRotation } from '../placement/orientations.js';
import { Target, inGroup, normalise, resolutionOfCount, truncate, type Scored } from '../placement/target.js';
import { bestPlaces, gainToBeat, randomPlaces, screwVariants } from '../placement/wrong-places.js';
import { inSetting, workingSetTo, type ReflectionData } from '../reflections.js';
import type { RigidNullTest } from '../result-schemas.js';

export interface RigidFit {
  outline: Outline;
  pose: Scored;
  indexing: Indexing;
  /** The correlation in each indexing that was tried. */
  tried: (Indexing & { correlation: number })[];
  /** Against random orientations. */
  nullTest: RigidNullTest;
  /** Against its own orientation in random places. Null in P 1, where every place is right. */
  placeTest: RigidNullTest | null;
  /** Another place for its orientation, in this group or another, that is clearly better. */
  rival: { spaceGroup: string; correlation: number; llg: number; ownLlg: number } | null;
}

/** A fit beats a null at this z. */
export const SIGNIFICANT = 5;
const REPLICATES = 10;
const NULL_PURPOSE = 61;
/** The reflections of each stage, and the resolution in ångströms that it must reach to see past a molecule's envelope. */
const COARSE = { reflections: 700, dMin: 9 };
const FINE = { reflections: 2800, dMin: 6 };
const MOST_STRENGTH = 0.99;
/**
 * What is assumed of a model until its errors are refined: its σA at low resolution, and its rms error in ångströms. In a
 * small cell even the coarse data reach atomic resolution, where an error of 1 Å would leave no signal to refine on.
 */
const FIRST_ERROR = { strength: 0.8, rms: 1, shareOfResolution: 1 / 3 };

/** The body against the data in one indexing. Each list has the coarse stage and then the fine one. */
interface Attempt {
  indexing: Indexing;
  stages: Target[];
  poses: Scored[];
}

/** Brings in poses from afar on the coarse data, with the errors held, and then refines all of them. */
async function settle(stages: Target[], poses: Pose[]): Promise<Scored[][]> {
  const outcomes = [await stages[0].refine(poses, { steps: 12, tolerance: 0.2 })];
  for (const stage of stages.slice(1))
    outcomes.push(await stage.refine(outcomes.at(-1)!, { steps: 12, mostStrength: MOST_STRENGTH, tolerance: 0.2 }));
  return outcomes;
}

const reflectionsOf = ({ normalised }: Target): number => Math.max(1, normalised.rows.length / ROW);

/** Another indexing than the first must be clearly better, as in a twin both fit. */
function bestAttempt([given, ...others]: readonly Attempt[]): Attempt {
  // A change of point group changes the number of reflections, and the gain with it.
  const gainOf = ({ stages, poses }: Attempt): number =>
    (poses[1].llg * reflectionsOf(given.stages[1])) / reflectionsOf(stages[1]);
  const better = others.filter((other) => gainOf(other) > gainToBeat(gainOf(given)));
  return better.reduce((best, other) => (gainOf(other) > gainOf(best) ? other : best), given);
}

/** The replicates get the model's own refinement. The coarse data settle a clear case. */
async function testAgainst(replicates: Pose[], { stages, poses }: Attempt): Promise<RigidNullTest> {
  const testAt = async (depth: number): Promise<RigidNullTest> => {
    const settled = (await settle(stages.slice(0, depth + 1), replicates))[depth];
    const scores = settled.map(({ correlation }) => correlation);
    const noise = 1 / Math.sqrt(reflectionsOf(stages[depth]));
    return { ...nullTest(poses[depth].correlation, scores, noise), dMin: stages[depth].normalised.dMin };
  };
  const coarse = await testAt(0);
  return coarse.z < 2 * SIGNIFICANT ? testAt(1) : coarse;
}

/** The best place for the body's orientation among the groups of its point group, if that beats its own. */
async function findRival({
  indexing,
  stages,
  poses,
}: Attempt): Promise<{ group: SpaceGroup; pose: Scored } | undefined> {
  const { runtime, normalised, body } = stages[1];
  const found = await Promise.all(
    (await screwVariants(indexing.group)).map(async (group) => {
      using target = await Target.open(runtime, inGroup(normalised, group), body);
      const places = await bestPlaces(target, poses[1], MOST_STRENGTH);
      return places.map((pose) => ({ group, pose }));
    }),
  );
  const rivals = found.flat().filter(({ pose }) => pose.llg > gainToBeat(poses[1].llg));
  return rivals.sort((a, b) => b.pose.llg - a.pose.llg)[0];
}

/** Holds the body and its targets on the backend. */
class RigidFitter implements Disposable {
  private readonly opened: Target[] = [];
  private readonly start: Pose;
  private readonly low: ReflectionData;

  constructor(
    private readonly context: Pick<AnalysisContext, 'runtime' | 'seed'>,
    private readonly body: Body,
    data: ReflectionData,
    private readonly limits: { coarse: number; fine: number },
  ) {
    const rms = Math.min(FIRST_ERROR.rms, FIRST_ERROR.shareOfResolution * limits.coarse);
    this.start = { rotation: IDENTITY, centre: body.centre, strength: FIRST_ERROR.strength, rms };
    this.low = workingSetTo(data, limits.fine);
  }

  async attempt(indexing: Indexing): Promise<Attempt> {
    const { low, limits } = this;
    const isGiven = indexing.change === IDENTITY && indexing.group === low.spaceGroup;
    const normalised = normalise(
      isGiven || !low.count ? low : inSetting(low, indexing.group, indexing.change),
      limits.fine,
    );
    const stages = await Promise.all(
      [limits.coarse, limits.fine].map((dMin) =>
        Target.open(this.context.runtime, truncate(normalised, dMin), this.body),
      ),
    );
    this.opened.push(...stages);
    return { indexing, stages, poses: (await settle(stages, [this.start])).flat() };
  }

  async nullTests(attempt: Attempt): Promise<Pick<RigidFit, 'nullTest' | 'placeTest'>> {
    const random = new Random(this.context.seed, 0, NULL_PURPOSE);
    const turned = range(REPLICATES).map(() => ({ ...this.start, rotation: randomRotation(random) }));
    const oriented = { ...this.start, rotation: attempt.poses[1].rotation };
    const moved = randomPlaces(attempt.stages[0], oriented, REPLICATES, random);
    const [nullTest, placeTest] = await Promise.all([
      testAgainst(turned, attempt),
      moved.length ? testAgainst(moved, attempt) : null,
    ]);
    return { nullTest, placeTest };
  }

  [Symbol.dispose](): void {
    for (const target of this.opened) target[Symbol.dispose]();
    this.context.runtime.free(this.body.transform);
  }
}

/** With `otherScrews`, the group may also change to another of its point group in which the model fits where it is. */
export async function fitRigidly(
  context: Pick<AnalysisContext, 'runtime' | 'seed'>,
  model: Model,
  data: ReflectionData,
  indexings: Indexing[],
  otherScrews: boolean,
): Promise<RigidFit> {
  const outline = outlineOf(model.atoms, model.name);
  const fine = Math.max(Math.min(resolutionOfCount(data, FINE.reflections), FINE.dMin), finestFor(outline), data.dMin);
  const coarse = Math.max(Math.min(resolutionOfCount(data, COARSE.reflections), COARSE.dMin), fine);
  const body = await transformBody(context.runtime, model.atoms, outline, fine, data.radiation);
  using fitter = new RigidFitter(context, body, data, { coarse, fine });
  const attempts = await Promise.all(indexings.map((indexing) => fitter.attempt(indexing)));
  let best = bestAttempt(attempts);
  let rival = await findRival(best);
  if (rival && otherScrews && rival.group !== best.indexing.group) {
    const relabelled = await fitter.attempt({ group: rival.group, change: best.indexing.change });
    attempts.push(relabelled);
    if (rival.pose.llg <= gainToBeat(relabelled.poses[1].llg)) {
      best = relabelled;
      rival = undefined;
    }
  }
  const [, pose] = best.poses;
  return {
    outline,
    pose,
    indexing: best.indexing,
    tried: attempts.map(({ indexing, poses }) => ({ ...indexing, correlation: poses[1].correlation })),
    ...(await fitter.nullTests(best)),
    rival: rival
      ? { spaceGroup: rival.group.name, correlation: rival.pose.correlation, llg: rival.pose.llg, ownLlg: pose.llg }
      : null,
  };
}
