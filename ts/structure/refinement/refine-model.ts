// Refines a model against merged data, in stretches of macro-cycles. Between stretches it gains its displacement model and
// its waters.
import { InputError, AnalysisError } from '../../base/errors.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { sum, indicesWhere, square } from '../../numeric/linalg.js';
import { norm, subtract } from '../../numeric/vec3.js';
import { Runtime } from '../../runtime/runtime.js';
import { withWatersRevised } from '../building/waters.js';
import { type Model, isWater, positionOf, type TlsSelection } from '../model.js';
import type { ReflectionData } from '../reflections.js';
import { LIKENESS } from '../restraints/dictionary.js';
import { findCopies, withDistanceRestraints } from '../restraints/distances.js';
import type { Geometry } from '../restraints/geometry.js';
import type { Library } from '../restraints/library.js';
import type { Topology } from '../restraints/topology.js';
import type { Scaled } from '../scale.js';
import { type Method, tlsGroupsFor } from './choices.js';
import { type RefinementHistory, type Stretch, runCycles } from './cycles.js';
import { planDevices, reserveFor } from './memory.js';
import { type RefinementOptions, DEFAULT_CYCLES } from './options.js';
import type { Freedoms } from './parameters/atom-parameters.js';
import type { Placed } from './parts.js';
import { movedTopology, refinedModel } from './refined-model.js';
import { openRefiner } from './refiner.js';
import { type Restrained, restrain } from './restrained.js';
import type { ModelStatistics, Outlier, Clash } from './result-schemas.js';
import { TRIALS_IN_A_SET, WeightSearch } from './weights.js';

export interface RefinedModel {
  model: Model;
  /** With the riding hydrogens, where those scatter. */
  fit: Scaled;
  statistics: ModelStatistics;
}

export type RefiningContext = Pick<AnalysisContext, 'runtime' | 'progress' | 'note'> &
  Partial<Pick<AnalysisContext, 'runtimes'>>;

/** What stays the same through a refinement. */
export interface Course {
  library: Library;
  data: ReflectionData;
  method: Method;
  options: RefinementOptions;
}

const MOST_LISTED = 50;
const FEWEST_WORKING = 50;
/**
 * In ångströms. With X-rays at lower resolution, hydrogens that are not written only repel: their scattering no longer lowers R-free,
 * and the other atoms would be fitted to make room for it.
 */
const HYDROGENS_SCATTER_TO = 2.5;
/** An isotropic model settles for this many cycles before it gets shapes, which would otherwise cover for misplaced atoms, or a jelly, which would hold them. */
const SETTLING_CYCLES = 2;
/** Waters are revised after this many cycles each time, but not in the last few, which they need to settle. */
const WATER_CYCLES = { every: 2, last: 2 };

function checkRefinable({ model }: Topology, data: ReflectionData): void {
  const working = data.count - sum(data.free);
  if (working < FEWEST_WORKING)
    throw new InputError(`${data.name}: ${working} working reflections are too few to refine against`);
  if (!model.atoms.occupancy.some((share) => share > 0)) throw new InputError(`${model.name}: every occupancy is zero`);
}

/** WebAssembly's calls keep every thread busy, one call at a time, so there trials gain nothing side by side. */
function trialsAtOnce({ backend }: Runtime, options: RefinementOptions): number {
  if (options.weightTrials === 'off') return 1;
  const usual = backend === 'wasm' ? 1 : TRIALS_IN_A_SET;
  return Math.min(options.trialsAtOnce ?? usual, TRIALS_IN_A_SET);
}

/** A model after a stretch of cycles. */
interface Advanced extends RefinementHistory {
  /** With its atoms moved. */
  restrained: Restrained;
  placed: Placed;
  geometry: Geometry;
  outliers: Outlier[];
  clashes: Clash[];
  ncsRestraints: number;
}

async function advance(
  context: RefiningContext,
  restrained: Restrained,
  { data, method, options }: Course,
  {
    freedoms,
    jellyBody,
    search,
    ...stretch
  }: Stretch & { freedoms: Freedoms; jellyBody: boolean; search: WeightSearch },
): Promise<Advanced> {
  const { writeHydrogens } = restrained;
  const copies = method.ncs ? findCopies(restrained.topology.model) : [];
  const topology = withDistanceRestraints(restrained.topology, { copies, reference: method.reference, jellyBody });
  const hydrogensScatter = writeHydrogens || data.radiation === 'neutron' || data.dMin < HYDROGENS_SCATTER_TO;
  const job = { topology, data, hydrogensScatter, freedoms, domains: method.domains, effective: method.effective };
  // The plan is told once, as later stretches need much the same.
  const planning = stretch.first ? { ...context, note() {} } : context;
  const devices = planDevices(planning, reserveFor(topology, data), trialsAtOnce(context.runtime, options));
  const refiners = await Promise.all(devices.map((device) => openRefiner(context, device, job)));
  try {
    const history = await runCycles(context, refiners, search, stretch);
    if (!Number.isFinite(history.fit.rWork))
      throw new AnalysisError(`${topology.model.name} cannot be scaled to ${data.name}`);
    const {
      parametrisation,
      restraints,
      spaces: [space],
    } = refiners[0];
    const [placed, geometry, outliers, clashes] = await Promise.all([
      parametrisation.read(space, history.parameters),
      restraints.geometry(space),
      restraints.outliers(space),
      restraints.clashes(space),
    ]);
    const ncsRestraints = topology.arrays.kinds.filter((kind) => kind === LIKENESS).length;
    return {
      ...history,
      placed,
      geometry,
      outliers,
      clashes,
      ncsRestraints,
      restrained: { ...restrained, topology: movedTopology(restrained.topology, placed) },
    };
  } finally {
    for (const refiner of refiners) refiner[Symbol.dispose]();
  }
}

const modelOf = ({ restrained: { topology, images, writeHydrogens }, placed }: Advanced): Model =>
  refinedModel(topology, images, placed, writeHydrogens);

/** In ångströms rms, over the atoms of the start that are still there. */
function shiftBetween(start: Model, end: Model): number {
  const kept = ({ atoms, residues }: Model): number[] =>
    indicesWhere(
      atoms.count,
      (atom) => start.atoms.count === end.atoms.count || !isWater(residues[atoms.residue[atom]]),
    );
  const [before, after] = [start, end].map(kept);
  const squares = before.map((atom, n) =>
    square(norm(subtract(positionOf(start.atoms, atom), positionOf(end.atoms, after[n])))),
  );
  return Math.sqrt(sum(squares) / Math.max(squares.length, 1));
}

function statisticsOf(start: Model, stretches: readonly Advanced[]): ModelStatistics {
  const { restrained, geometry, outliers, clashes, ncsRestraints } = stretches.at(-1)!;
  const { model, hydrogens } = restrained.topology;
  const cycles = stretches.flatMap((stretch) => stretch.cycles);
  const { weight, bWeight } = cycles.at(-1)!;
  return {
    bondRmsd: geometry.bond.rmsd,
    angleRmsd: geometry.angle.rmsd,
    atoms: model.atoms.count,
    waters: model.residues.filter(isWater).length,
    ridingHydrogens: hydrogens.name.length,
    tlsGroups: model.tls?.length ?? 0,
    ncsRestraints,
    meanB: sum(model.atoms.b) / model.atoms.count,
    shift: shiftBetween(start, model),
    weight,
    bWeight,
    geometry,
    outlierCount: outliers.length,
    outliers: outliers.slice(0, MOST_LISTED),
    clashCount: clashes.length,
    clashes: clashes.slice(0, MOST_LISTED),
    cycles,
    trials: stretches.flatMap((stretch) => stretch.trials),
    evaluations: sum(stretches.map((stretch) => stretch.evaluations)),
  };
}

export async function refineModel(context: RefiningContext, start: Restrained, course: Course): Promise<RefinedModel> {
  const { library, data, method, options } = course;
  checkRefinable(start.topology, data);
  const { cycles: count = DEFAULT_CYCLES, weight, bWeight } = options;
  const search = new WeightSearch({ weight, bWeight, weightTrials: options.weightTrials }, count, data);
  const gainsShapes = (method.displacements === 'anisotropic' || method.tls !== 'off') && !start.topology.model.atoms.u;
  const settled = gainsShapes || method.jellyBody ? Math.min(SETTLING_CYCLES, Math.floor(count / 2)) : 0;
  const revisesWaters = (cycle: number): boolean =>
    method.waters && cycle % WATER_CYCLES.every === 0 && cycle <= count - WATER_CYCLES.last;
  const stops = [...indicesWhere(count, (cycle) => cycle > 0 && (cycle === settled || revisesWaters(cycle))), count];

  const stretches: Advanced[] = [];
  let restrained = start;
  let tlsGroups: TlsSelection[][] | undefined;
  for (const [n, last] of stops.entries()) {
    const first = stops[n - 1] ?? 0;
    const isSettling = first < settled;
    const isPlain = isSettling && gainsShapes;
    if (!isPlain) tlsGroups ??= tlsGroupsFor(restrained.topology.model, method);
    const displacements = isPlain && method.displacements === 'anisotropic' ? 'isotropic' : method.displacements;
    const freedoms = { displacements, tlsGroups: tlsGroups ?? [], occupancies: method.occupancies && !isSettling };
    const stretch = await advance(context, restrained, course, {
      first,
      last,
      count,
      scale: stretches.at(-1)?.fit.scale,
      freedoms,
      jellyBody: method.jellyBody && !isSettling,
      search,
    });
    stretches.push(stretch);
    restrained = stretch.restrained;
    if (last === count || !revisesWaters(last)) continue;
    const revised = await withWatersRevised(context.runtime, modelOf(stretch), data, stretch.fit);
    restrained = restrain(revised, library, data, options);
  }
  const end = stretches.at(-1)!;
  return { model: modelOf(end), fit: end.fit, statistics: statisticsOf(start.topology.model, stretches) };
}
