// Restrains a model, and refines its positions and B against merged data.
import { AnalysisError, InputError } from '../../base/errors.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { square, sum } from '../../numeric/linalg.js';
import type { Runtime } from '../../runtime/runtime.js';
import { type Model, isHydrogen, selectAtoms } from '../model.js';
import type { ReflectionData } from '../reflections.js';
import { CodedImages } from '../restraints/images.js';
import type { Library } from '../restraints/library.js';
import { type Topology, buildTopology } from '../restraints/topology.js';
import type { Scaled } from '../scale.js';
import { splitDisplacements } from '../scatterers.js';
import { type RefinementHistory, runCycles } from './cycles.js';
import { planDevices, reserveFor } from './memory.js';
import { DEFAULT_CYCLES, type RefinementOptions } from './options.js';
import { type Placed, refinedModel } from './refined-model.js';
import { type Refiner, openRefiner } from './refiner.js';
import type { ModelStatistics } from './result-schemas.js';
import { TRIALS_IN_A_SET, WeightSearch } from './weights.js';

export interface RefinedModel {
  model: Model;
  /** With the riding hydrogens, where those scatter. */
  fit: Scaled;
  statistics: ModelStatistics;
}

export interface Restrained {
  topology: Topology;
  images: CodedImages;
  writeHydrogens: boolean;
  notes: string[];
}

const MOST_OUTLIERS = 50;
const FEWEST_WORKING = 50;
/**
 * In ångströms. With X-rays at lower resolution, hydrogens that are not written only repel: their scattering no longer lowers R-free,
 * and the other atoms would be fitted to make room for it.
 */
const HYDROGENS_SCATTER_TO = 2.5;

/** Hydrogens only ride, so a model's own are set aside before its residues are looked up. */
export function withoutHydrogens(model: Model): Model {
  if (!model.atoms.element.some(isHydrogen)) return model;
  const heavy = selectAtoms(model, (i) => !isHydrogen(model.atoms.element[i]));
  if (heavy.atoms.count === 0) throw new InputError(`${model.name}: has no atoms but hydrogens`);
  return heavy;
}

/** Needs no backend. The model takes the data's cell and space group. */
export function restrain(
  given: Model,
  library: Library,
  { cell, spaceGroup, radiation }: Pick<ReflectionData, 'cell' | 'spaceGroup' | 'radiation'>,
  { hydrogens }: RefinementOptions,
): Restrained {
  const heavy = withoutHydrogens(given);
  const atoms = { ...heavy.atoms, b: splitDisplacements(heavy.atoms).b };
  const model = { ...heavy, atoms, cell, spaceGroup: spaceGroup.mtzName };
  const hadHydrogens = atoms.count < given.atoms.count;
  const keepsOwn = hadHydrogens && radiation === 'neutron' && hydrogens !== 'none';
  const notes: string[] = [];
  if (hadHydrogens && !keepsOwn)
    notes.push(`${model.name}: its hydrogens are ${hydrogens === 'none' ? 'left out' : 'replaced by riding ones'}`);
  if (atoms.u) notes.push(`${model.name}: its atoms keep their anisotropy, and their isotropic part is refined`);
  const images = new CodedImages(cell, spaceGroup);
  const fromDictionary = radiation === 'neutron' || radiation === 'electron' ? 'nuclei' : true;
  const topology = buildTopology(model, library, images, keepsOwn ? given : hydrogens !== 'none' && fromDictionary);
  // Neutrons see hydrogen as well as any atom, so a model without it would not be the one that was refined.
  const writeHydrogens = hydrogens ? hydrogens === 'write' : hadHydrogens || radiation === 'neutron';
  return { topology, images, writeHydrogens, notes };
}

function checkRefinable({ model }: Topology, data: ReflectionData): void {
  const working = data.count - sum(data.free);
  if (working < FEWEST_WORKING)
    throw new InputError(`${data.name}: ${working} working reflections are too few to refine against`);
  if (!model.atoms.occupancy.some((share) => share > 0)) throw new InputError(`${model.name}: every occupancy is zero`);
}

/** WebAssembly's calls keep every thread busy, one call at a time, so there trials gain nothing side by side. */
function trialsAtOnce({ backend }: Runtime, options: RefinementOptions): number {
  const usual = backend === 'wasm' ? 1 : TRIALS_IN_A_SET;
  return Math.min(options.trialsAtOnce ?? usual, TRIALS_IN_A_SET);
}

/** The atoms that the cycles left in the leading device's first workspace, and their statistics. */
async function readRefined(
  { restraints, spaces: [space] }: Refiner,
  { cycles, trials, evaluations }: RefinementHistory,
): Promise<{ placed: Placed; statistics: ModelStatistics }> {
  const { runtime, topology } = restraints;
  const [xyz, b, geometry, outliers] = await Promise.all([
    runtime.read(space.positions),
    runtime.read(space.bFactors),
    restraints.geometry(space),
    restraints.outliers(space),
  ]);
  const { count, xyz: before } = topology.model.atoms;
  const { weight, bWeight } = cycles.at(-1)!;
  const statistics: ModelStatistics = {
    bondRmsd: geometry.bond.rmsd,
    angleRmsd: geometry.angle.rmsd,
    atoms: count,
    ridingHydrogens: topology.hydrogens.name.length,
    meanB: sum(b.subarray(0, count)) / count,
    shift: Math.sqrt(sum(before.map((x, k) => square(xyz[k] - x))) / count),
    weight,
    bWeight,
    geometry,
    outlierCount: outliers.length,
    outliers: outliers.slice(0, MOST_OUTLIERS),
    cycles,
    trials,
    evaluations,
  };
  return { placed: { xyz, b }, statistics };
}

export async function refineModel(
  context: Pick<AnalysisContext, 'runtime' | 'progress' | 'note'> & Partial<Pick<AnalysisContext, 'runtimes'>>,
  { topology, images, writeHydrogens }: Restrained,
  data: ReflectionData,
  options: RefinementOptions,
): Promise<RefinedModel> {
  checkRefinable(topology, data);
  const { cycles = DEFAULT_CYCLES, weight, bWeight } = options;
  const hydrogensScatter = writeHydrogens || data.radiation === 'neutron' || data.dMin < HYDROGENS_SCATTER_TO;
  const devices = planDevices(context, reserveFor(topology, data), trialsAtOnce(context.runtime, options));
  const refiners = await Promise.all(
    devices.map((device) => openRefiner(context, device, { topology, data, hydrogensScatter })),
  );
  try {
    const history = await runCycles(context, refiners, new WeightSearch({ weight, bWeight }, cycles, data), cycles);
    const { fit } = history;
    if (!Number.isFinite(fit.rWork)) throw new AnalysisError(`${topology.model.name} cannot be scaled to ${data.name}`);
    const { placed, statistics } = await readRefined(refiners[0], history);
    return { model: refinedModel(topology, images, placed, writeHydrogens), fit, statistics };
  } finally {
    for (const refiner of refiners) refiner[Symbol.dispose]();
  }
}
