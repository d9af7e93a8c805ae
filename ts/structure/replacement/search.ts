// Molecular replacement on models and data in memory.
import { baseName } from '../../io/source.js';
import type { AnalysisContext } from '../../runtime/analysis.js';
import { InputError } from '../../runtime/errors.js';
import { sum } from '../../runtime/linalg.js';
import { apply, multiply, norm, subtract, type Mat3, type Vec3 } from '../../runtime/vec3.js';
import { assess, scaleModel, type Agreement } from '../agreement.js';
import { Crystal } from '../crystal.js';
import { modelFiles } from '../formats/model-output.js';
import { Images, nearestIntegers } from '../images.js';
import { joinModels, transformModel } from '../model.js';
import type { SearchOptions } from '../options.js';
import { finestFor, transformBody, transformOf, type Pose } from '../placement/body.js';
import { normaliseTransformEngine } from '../placement/engines.js';
import type { NullTest } from '../placement/null-test.js';
import { normalise, resolutionOfCount } from '../placement/target.js';
import { inSetting, type ReflectionData } from '../reflections.js';
import { summariseData, type DataSummary } from '../report.js';
import { checkEnough, inCellOf, type ModelOutcome } from '../validation/validate-model.js';
import { likelyCopies, prepareComponent, solventContent, type Component, type SearchModel } from './component.js';
import { openGroups } from './groups.js';
import { searchSections, searchSummary } from './report.js';
import type { Probe } from './step.js';
import { DECISIVE, Strategy, type Accepted, type Attempt } from './strategy.js';

export interface Placement {
  /** The search model's file, and its place among those given. */
  model: string;
  component: number;
  /** Its chains in placed.pdb. */
  chains: string[];
  /** x′ = rotation·x + translation takes the search model's own coordinates to their place. Rows of the matrix. */
  rotation: number[][];
  translation: Vec3;
  /** The log-likelihood that it added when it was found. */
  llg: number;
  rotationZ: number;
  translationZ: number;
  /** On the scale √(2·llg). */
  nullTest: NullTest;
  /** The share of its trace that clashes. */
  clashes: number;
  /** The coordinate error that the likelihood ascribes to it, in Å. */
  rms: number;
}

export interface SearchAttempt {
  component: number;
  copy: number;
  dMin: number;
  orientations: number;
  /** The greatest log-likelihood gain in each group, at `dMin`. */
  groups: { spaceGroup: string; llg: number }[];
  /** Of the best pose at the finest resolution; null if none packs. */
  llg: number | null;
  z: number | null;
  accepted: boolean;
}

/** The figures of `Agreement` are there only if it is solved; `rWork` and `rFree` are otherwise null. */
export interface ReplacementResult extends DataSummary, Omit<Partial<Agreement>, 'rWork' | 'rFree'> {
  solved: boolean;
  rWork: number | null;
  rFree: number | null;
  /** Empty unless it is solved. */
  placements: Placement[];
  components: { model: string; mass: number; copiesGiven: number | null; copiesLikely: number; copiesFound: number }[];
  /** With the copies found. */
  solventContent: number;
  searchResolution: number;
  attempts: SearchAttempt[];
}

/** Without a solution there is a `failure` that says why, and no model. */
export type SearchOutcome = Omit<ModelOutcome<ReplacementResult>, 'model'> &
  Partial<Pick<ModelOutcome<never>, 'model'>> & { failure?: string };

/** Solutions are judged on about this many reflections × symmetry operators, and between these resolutions. */
const JUDGED_TERMS = 80_000;
const [FINEST, COARSEST] = [2.3, 4.5];

async function probeOf(
  { runtime }: AnalysisContext,
  component: Component,
  prior: Probe['prior'],
  dMin: number,
): Promise<Probe> {
  const body = await transformBody(runtime, component.model.atoms, component.outline, dMin);
  const { shape, limit, transform, power } = body;
  return {
    ...component,
    body,
    prior,
    ...(await runtime.call(normaliseTransformEngine, { shape, limit }, { transform, power })),
  };
}

/** Puts the first copy in the cell, and each other at its symmetry image that is nearest to those before it. */
function gathered(placed: readonly Accepted[], images: Images): Pose[] {
  const { toCartesian, toFractional, group } = images;
  const poses: Pose[] = [];
  for (const { pose } of placed) {
    const outside = nearestIntegers(subtract(apply(toFractional, pose.centre), [0.4, 0.4, 0.4]));
    let best = {
      distance: Infinity,
      rotation: pose.rotation,
      centre: subtract(pose.centre, apply(toCartesian, outside)),
    };
    for (const other of poses) {
      images.near(pose.centre, other.centre).forEach((centre, op) => {
        const turn: Mat3 = multiply(multiply(toCartesian, group.operators[op].rotation), toFractional);
        const distance = norm(subtract(centre, other.centre));
        if (distance < best.distance - 1e-3) best = { distance, rotation: multiply(turn, pose.rotation), centre };
      });
    }
    poses.push({ ...pose, rotation: best.rotation, centre: best.centre });
  }
  return poses;
}

const describeAttempt = (
  probes: readonly Probe[],
  { probe, beside, dMin, orientations, byGroup, candidates, test, accepted }: Attempt,
): SearchAttempt => ({
  component: probes.indexOf(probe),
  copy: beside + 1,
  dMin,
  orientations: orientations.length,
  groups: byGroup.map(({ group, gain }) => ({ spaceGroup: group.name, llg: gain })),
  llg: candidates[0]?.gain ?? null,
  z: test?.z ?? null,
  accepted,
});

function failureOf({ components, attempts }: ReplacementResult): string {
  const last = attempts.slice(attempts.findLastIndex(({ accepted }) => accepted) + 1);
  const best = Math.max(...last.map(({ z }) => z ?? -Infinity));
  const cause = Number.isFinite(best)
    ? `the best pose reaches z = ${best.toFixed(1)} against its null, where ${DECISIVE} is needed`
    : 'every pose clashes';
  if (!components.some(({ copiesFound }) => copiesFound)) return `no solution: ${cause}`;
  const counts = components.map(
    ({ model, copiesGiven, copiesFound }) => `${copiesFound} of ${copiesGiven ?? 1} for ${model}`,
  );
  return `no complete solution: ${counts.join(', ')}. For the next copy ${cause}. Ask for fewer copies to get the partial solution.`;
}

export async function searchModels(
  context: AnalysisContext,
  models: readonly SearchModel[],
  given: ReflectionData,
  options: SearchOptions = {},
): Promise<SearchOutcome> {
  const { runtime } = context;
  checkEnough(given);
  const warnings: string[] = [];
  const warn = (text: string): void => {
    warnings.push(text);
    context.warn(text);
  };
  const nameOf = ({ model }: SearchModel): string => baseName(model.name);
  const components = models.map((model) =>
    prepareComponent(model, options, (text) => warn(`${nameOf(model)}: ${text}`)),
  );
  const required = solventContent(given, sum(components.map(({ mass, copies = 1 }) => mass * copies)));
  if (required < -0.1 && components.some(({ copies = 1 }) => copies > 1))
    throw new InputError(
      `the copies asked for would fill ${(100 - 100 * required).toFixed(0)}% of the cell of ${given.name}`,
    );
  if (required < 0.2)
    warn(
      `The search models fill ${(100 - 100 * required).toFixed(0)}% of the cell. Is the asymmetric unit only a part of one?`,
    );

  const likely = likelyCopies(given, components);
  const content = sum(components.map(({ mass }, i) => mass * likely[i]));
  const usual = Math.min(
    COARSEST,
    Math.max(FINEST, resolutionOfCount(given, JUDGED_TERMS / given.spaceGroup.primitiveOperators)),
  );
  const dMin = Math.max(
    options.searchResolution ?? usual,
    given.dMin,
    ...components.map(({ outline }) => finestFor(outline)),
  );
  context.progress('molecular transforms');
  // Whatever the models lack is taken to fill the cell to 60% solvent.
  const whole = content * Math.max(1, 0.4 / (1 - solventContent(given, content)));
  const probes = await Promise.all(
    components.map((component) =>
      probeOf(
        context,
        component,
        { strength: Math.sqrt((0.9 * component.mass) / whole), rms: options.rms ?? 0.9 },
        dMin,
      ),
    ),
  );
  const search = { context, normalised: normalise(given, dMin), mostClashes: options.clashes ?? 0.1 };
  const strategy = new Strategy(search, given, probes, await openGroups(given, options.groups));
  const { group, placed, attempts } = await strategy.run();
  runtime.free(probes.map(({ body, intensities }) => [body.transform, intensities]));

  const solved = probes.every((probe) => !strategy.lacking(probe));
  const data = solved && group!.name !== given.spaceGroup.name ? inSetting(given, group!) : given;
  const result: ReplacementResult = {
    solved,
    rWork: null,
    rFree: null,
    ...summariseData(data),
    placements: [],
    components: probes.map((probe, i) => ({
      model: nameOf(probe),
      mass: probe.mass,
      copiesGiven: probe.copies ?? null,
      copiesLikely: likely[i],
      copiesFound: placed.filter((copy) => copy.probe === probe).length,
    })),
    solventContent: solventContent(data, sum(placed.map(({ probe }) => probe.mass))),
    searchResolution: dMin,
    attempts: attempts.map((attempt) => describeAttempt(probes, attempt)),
  };
  if (!solved)
    return {
      result,
      data,
      files: {},
      sections: searchSections(result),
      summary: searchSummary(result),
      warnings,
      failure: failureOf(result),
    };

  if (data !== given)
    warn(
      `The data are labelled ${given.spaceGroup.name}, but the solution is in ${group!.name}. maps.mtz has the data in that group.`,
    );
  const ordered = placed.toSorted((a, b) => probes.indexOf(a.probe) - probes.indexOf(b.probe));
  const transforms = gathered(ordered, new Images(data.cell, data.spaceGroup)).map((pose, i) =>
    transformOf(ordered[i].body, pose),
  );
  const model = inCellOf(joinModels(ordered.map(({ probe }, i) => transformModel(probe.model, transforms[i]))), data);
  // A link to a symmetry image belongs to the search model's own crystal.
  model.links = model.links.filter(({ ends }) => (ends[0].image || '1_555') === (ends[1].image || '1_555'));
  let firstResidue = 0;
  result.placements = ordered.map(({ probe, pose, found, test }, i) => ({
    model: nameOf(probe),
    component: probes.indexOf(probe),
    chains: [
      ...new Set(
        model.residues.slice(firstResidue, (firstResidue += probe.model.residues.length)).map(({ chain }) => chain),
      ),
    ],
    rotation: [0, 3, 6].map((at) => transforms[i].rotation.slice(at, at + 3)),
    translation: transforms[i].translation,
    llg: found.gain,
    rotationZ: found.rotationZ,
    translationZ: found.translationZ,
    nullTest: test,
    clashes: found.clashes,
    rms: pose.rms,
  }));
  context.progress('structure factors and maps');
  const crystal = await Crystal.open(runtime, data);
  try {
    const { agreement, files } = await assess(crystal, model, await scaleModel(crystal, model), options);
    Object.assign(result, agreement);
    const written = modelFiles('placed', model, { ...agreement, dMin: data.dMin });
    return {
      result,
      model,
      data,
      files: { ...written, ...files },
      sections: searchSections(result, agreement),
      summary: searchSummary(result),
      warnings,
    };
  } finally {
    crystal.close();
  }
}
