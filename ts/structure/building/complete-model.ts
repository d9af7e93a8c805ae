// From a placed model to a refined one with its waters, its blobs and, where one is bound, its ligand.
import type { AnalysisContext } from '../../job/analysis.js';
import { indicesWhere, sum } from '../../numeric/linalg.js';
import { scale, add } from '../../numeric/vec3.js';
import { Runtime } from '../../runtime/runtime.js';
import { Crystal } from '../crystal.js';
import { type Model, type Residue, isWater, positionOf, selectAtoms, isHydrogen, residueLabel } from '../model.js';
import type { MapOptions } from '../options.js';
import { densityFit } from '../quality/density-fit.js';
import { refinesOccupancies, continued } from '../refinement/choices.js';
import type { RefinementOptions } from '../refinement/options.js';
import { refineModel } from '../refinement/refine-model.js';
import {
  type RefinementOutcome,
  type Refined,
  type Restraining,
  runRefinement,
  concludeRefinement,
} from '../refinement/refine-placed.js';
import { restrain } from '../refinement/restrained.js';
import type { Findings, LigandFit } from '../refinement/result-schemas.js';
import type { ReflectionData } from '../reflections.js';
import type { Library } from '../restraints/library.js';
import { Surroundings } from '../surroundings.js';
import type { PlacedModel } from '../validation/place-model.js';
import { solidSurroundings, type FoundBlob, findBlobs } from './blobs.js';
import { type CellMaps, cellMaps } from './cell-maps.js';
import { type FlexibleMolecule, flexibleMolecule } from './flexible-molecule.js';
import { type LigandPose, liningB, fitIntoBlob } from './ligand-fit.js';
import { findingsSummary, findingsVerdict, findingsSection } from './report.js';
import { withResidues } from './waters.js';

export interface CompletedModel extends RefinementOutcome {
  findings: Findings;
}

/** A ligand is tried in this many of the best blobs. */
const BLOBS_TRIED = 6;
const BLOBS_LISTED = 20;
/** A pose is refined from this correlation with the density that was made without it, and this share of its atoms in it. */
const LEAST_UNBIASED = { correlation: 0.65, coverage: 0.7 };
/** It then stays if it has this real-space correlation, and this occupancy. */
const LEAST_REFINED = { correlation: 0.75, occupancy: 0.2 };
const LIGAND_CYCLES = 3;
/** Below 1, so that it is refined. */
const STARTING_OCCUPANCY = 0.85;
/** In ångströms. Waters this near to a new ligand give way. */
const DISPLACED = 2.3;

/** The molecules of the user's dictionaries that the model does not have yet. */
export const ligandsToFit = ({ given }: Library, { residues }: Model): FlexibleMolecule[] =>
  given.filter((monomer) => !residues.some(({ name }) => name === monomer.name)).map(flexibleMolecule);

function withLigand(
  model: Model,
  data: ReflectionData,
  { molecule, positions, blob }: LigandPose,
  occupancy: number,
): Model {
  const solid = solidSurroundings(model, data);
  const ligand = new Surroundings(data);
  positions.forEach((position, atom) => ligand.add(atom, position));
  const isDisplaced = (residue: Residue): boolean =>
    isWater(residue) && ligand.near(positionOf(model.atoms, residue.first), DISPLACED).length > 0;
  const cleared = selectAtoms(model, (atom) => !isDisplaced(model.residues[model.atoms.residue[atom]]));

  const b = liningB(model, solid, blob);
  const host = solid.near(blob.centre, (blob.distance ?? 0) + 1)[0]?.atom ?? 0;
  const records = molecule.atoms.map(({ name, element }, n) => ({
    name: molecule.name,
    atom: name,
    element,
    altloc: '',
    charge: 0,
    hetero: true,
    xyz: positions[n],
    occupancy,
    b,
  }));
  return withResidues(cleared, model.residues[model.atoms.residue[host]].chain, [records]);
}

/** Goes on from a refinement, with its weights, and adds the new cycles to its history. */
async function refineWithLigand(context: AnalysisContext, before: Refined, pose: LigandPose): Promise<Refined> {
  const { library, data, method, options } = before.course;
  const { weight, bWeight, cycles, trials, evaluations, shift } = before.statistics;
  const occupancies = refinesOccupancies(data, options);
  const model = withLigand(before.model, data, pose, occupancies ? STARTING_OCCUPANCY : 1);
  const refined = await refineModel({ ...context, note() {} }, restrain(model, library, data, options), {
    ...before.course,
    method: { ...continued(method, model), occupancies },
    options: { ...options, cycles: LIGAND_CYCLES, weight, bWeight },
  });
  const further = refined.statistics.cycles.slice(1).map((row) => ({ ...row, cycle: row.cycle + cycles.length - 1 }));
  const statistics = {
    ...refined.statistics,
    cycles: [...cycles, ...further],
    trials,
    shift,
    evaluations: evaluations + refined.statistics.evaluations,
  };
  return { ...before, ...refined, statistics };
}

/** The ligand is the model's last residue. */
async function judgeLigand(
  runtime: Runtime,
  { model, fit, course }: Refined,
  pose: LigandPose,
  blob: number,
): Promise<Omit<LigandFit, 'otherBlobs'>> {
  using crystal = await Crystal.open(runtime, course.data);
  const residue = model.residues.at(-1)!;
  const own = indicesWhere(residue.end, (atom) => atom >= residue.first && !isHydrogen(model.atoms.element[atom]));
  const correlation = (await densityFit(crystal, model, fit)).correlations.at(-1)!;
  const occupancy = model.atoms.occupancy[residue.first];
  return {
    name: residue.name,
    placed: correlation >= LEAST_REFINED.correlation && occupancy >= LEAST_REFINED.occupancy,
    blob,
    unbiasedCorrelation: pose.correlation,
    correlation,
    residue: residueLabel(residue),
    centre: scale(own.map((atom) => positionOf(model.atoms, atom)).reduce(add), 1 / own.length),
    occupancy,
    b: sum(own.map((atom) => model.atoms.b[atom])) / own.length,
  };
}

const isPlausible = ({ correlation, coverage }: LigandPose): boolean =>
  correlation >= LEAST_UNBIASED.correlation && coverage >= LEAST_UNBIASED.coverage;

/** Any plausible pose comes before any other. */
const merit = (pose: LigandPose): number => pose.correlation + 2 * Number(isPlausible(pose));

/** The pose of each molecule in each blob, the best first. */
async function rankedPoses(
  context: AnalysisContext,
  { model, course: { data } }: Refined,
  maps: CellMaps,
  blobs: FoundBlob[],
  molecules: FlexibleMolecule[],
): Promise<LigandPose[]> {
  const solid = solidSurroundings(model, data);
  const poses: LigandPose[] = [];
  for (const blob of blobs.slice(0, BLOBS_TRIED))
    for (const molecule of molecules)
      poses.push(await fitIntoBlob(context, molecule, blob, { maps, model, data, solid }));
  return poses.sort((a, b) => merit(b) - merit(a));
}

/** The refinement with a ligand if one is bound, and otherwise as it was. */
async function tryLigands(
  context: AnalysisContext,
  refined: Refined,
  maps: CellMaps,
  blobs: FoundBlob[],
  molecules: FlexibleMolecule[],
): Promise<{ refined: Refined; ligand: LigandFit | null }> {
  if (!molecules.length) return { refined, ligand: null };
  context.progress('fitting the ligand');
  const poses = await rankedPoses(context, refined, maps, blobs, molecules);
  const pose = poses.at(0);
  const otherBlobs = poses
    .filter((other) => other !== pose && other.molecule === pose?.molecule && isPlausible(other))
    .map((other) => blobs.indexOf(other.blob))
    .sort((a, b) => a - b);
  const blob = pose ? blobs.indexOf(pose.blob) : null;
  const unplaced = {
    placed: false,
    blob,
    otherBlobs,
    unbiasedCorrelation: pose?.correlation ?? null,
    correlation: null,
    residue: null,
    centre: null,
    occupancy: null,
    b: null,
  };
  if (!pose || !isPlausible(pose))
    return { refined, ligand: { name: (pose?.molecule ?? molecules[0]).name, ...unplaced } };
  const withIt = await refineWithLigand(context, refined, pose);
  const ligand = { ...(await judgeLigand(context.runtime, withIt, pose, blob!)), otherBlobs };
  return ligand.placed ? { refined: withIt, ligand } : { refined, ligand: { ...ligand, residue: null, centre: null } };
}

/** The blobs are those of the maps before any ligand was placed, which it cannot have biased. */
export async function completeModel(
  context: AnalysisContext,
  placed: PlacedModel,
  restraining: Restraining,
  options: RefinementOptions & MapOptions & { waters?: boolean },
): Promise<CompletedModel> {
  const molecules = ligandsToFit(restraining.library, placed.model);
  const empty = await runRefinement(context, placed, restraining, options);
  context.progress('blobs');
  const maps = await cellMaps(context.runtime, empty.course.data, empty.fit);
  const blobs = findBlobs(maps, empty.model, empty.course.data).blobs.slice(0, BLOBS_LISTED);
  const { refined, ligand } = await tryLigands(context, empty, maps, blobs, molecules);

  const keep = options.keep ?? (ligand?.placed ? 'refined' : undefined);
  const outcome = await concludeRefinement(context, refined, { ...options, keep }, ligand?.centre ?? blobs[0]?.centre);
  const findings = {
    blobs: blobs.map(({ centre, volume, score, peak, nearestAtom, distance }) => ({
      centre,
      volume,
      score,
      peak,
      nearestAtom,
      distance,
    })),
    ligand,
  };
  // What a wrong model leaves unexplained is no finding.
  if (outcome.failure) return { ...outcome, findings: { blobs: [], ligand: null } };
  return {
    ...outcome,
    findings,
    summary: outcome.summary + findingsSummary(findings),
    verdict: `${outcome.verdict} ${findingsVerdict(findings)}`,
    sections: [findingsSection(findings, blobs, maps, refined.model, refined.course.data), ...outcome.sections],
  };
}
