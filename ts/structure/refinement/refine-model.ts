// Refines a placed model against merged data: what `refine` and `process --model` share.
import type { AnalysisContext } from '../../runtime/analysis.js';
import { AnalysisError, InputError } from '../../runtime/errors.js';
import { sum } from '../../runtime/linalg.js';
import { Random } from '../../runtime/random.js';
import { type Agreement, type RFactors, assess } from '../agreement.js';
import { Crystal } from '../crystal.js';
import { modelFiles } from '../formats/model-output.js';
import { type Model, isHydrogen, selectAtoms } from '../model.js';
import type { MapOptions } from '../options.js';
import type { ReflectionData } from '../reflections.js';
import { type Geometry, type Outlier, geometryOf, outliersOf } from '../restraints/geometry.js';
import { CodedImages } from '../restraints/images.js';
import type { Library } from '../restraints/library.js';
import { Restraints } from '../restraints/restraints.js';
import { type Topology, buildTopology } from '../restraints/topology.js';
import { type Cycle, type Site, type Trial, runCycles } from './cycles.js';
import { DataTerm } from './data-term.js';
import { likelihoodEngine } from './engines.js';
import { makeWorkspaces, planDevices, reserveFor } from './memory.js';
import type { RefinementOptions } from './options.js';
import { refinedModel } from './refined-model.js';
import { TRIALS_IN_A_SET, type Weights } from './weights.js';

/** The R factors are those of the model with its riding hydrogens, where those scatter. */
export interface Refinement extends Agreement, Weights {
  /** Of covalent bonds between atoms other than hydrogen, in ångströms. */
  bondRmsd: number;
  /** In degrees. */
  angleRmsd: number;
  /** Of the output files, which may lack the hydrogens. */
  asWritten: Pick<RFactors, 'rWork' | 'rFree'>;
  atoms: number;
  ridingHydrogens: number;
  meanB: number;
  /** The root mean square distance that atoms moved, in ångströms. */
  shift: number;
  geometry: Geometry;
  /** How many deviate by over 4σ. */
  outlierCount: number;
  /** The worst of them. */
  outliers: Outlier[];
  cycles: Cycle[];
  trials: Trial[];
  /** Of the target and its gradient. */
  evaluations: number;
}

export interface Restrained {
  topology: Topology;
  images: CodedImages;
  writeHydrogens: boolean;
  notes: string[];
}

/** Rounding in the transforms grows as a minimiser iterates on them. */
const BETWEEN_BACKENDS = { tolerance: 0.002 };
const MOST_OUTLIERS = 50;
const FEWEST_WORKING = 50;
/**
 * In ångströms. At lower resolution hydrogens that are not written only repel: their scattering no longer lowers R-free,
 * and the other atoms would be fitted to make room for it.
 */
const HYDROGENS_SCATTER_TO = 2.5;

/** Hydrogens are made anew, so a model's own are set aside before its residues are looked up. */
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
  { cell, spaceGroup }: Pick<ReflectionData, 'cell' | 'spaceGroup'>,
  { hydrogens }: RefinementOptions,
): Restrained {
  const model = { ...withoutHydrogens(given), cell, spaceGroup: spaceGroup.mtzName };
  const hadHydrogens = model.atoms.count < given.atoms.count;
  const notes: string[] = [];
  if (hadHydrogens)
    notes.push(`${model.name}: its hydrogens are ${hydrogens === 'none' ? 'left out' : 'replaced by riding ones'}`);
  if (model.atoms.u) notes.push(`${model.name}: its anisotropic atoms are refined and written as isotropic`);
  const images = new CodedImages(cell, spaceGroup);
  const topology = buildTopology(model, library, images, hydrogens !== 'none');
  return { topology, images, writeHydrogens: hydrogens ? hydrogens === 'write' : hadHydrogens, notes };
}

/** One reflection in twenty, or 2000 of them, drawn by their indices. */
export function withNewFreeSet(data: ReflectionData, seed: number): ReflectionData {
  const { hkl, count } = data;
  const share = Math.min(0.05, 2000 / count);
  const keyOf = (r: number): number =>
    ((hkl[3 * r] + 1024) * 2048 + hkl[3 * r + 1] + 1024) * 2048 + hkl[3 * r + 2] + 1024;
  const free = data.free.map((_, r) => Number(new Random(seed, keyOf(r)).uniform() < share));
  return free.includes(1) ? { ...data, free, freeSet: { column: 'FreeR_flag', flag: 0 } } : data;
}

export async function refineModel(
  context: Pick<AnalysisContext, 'runtime' | 'progress' | 'note' | 'warn'> & Partial<Pick<AnalysisContext, 'runtimes'>>,
  { topology, images, writeHydrogens, notes }: Restrained,
  data: ReflectionData,
  options: RefinementOptions & MapOptions,
): Promise<{ result: Refinement; files: Record<string, Uint8Array | string> }> {
  const { runtime } = context;
  notes.forEach((note) => context.note(note));
  topology.warnings.forEach((warning) => context.warn(warning));
  const working = data.count - sum(data.free);
  if (working < FEWEST_WORKING)
    throw new InputError(`${data.name}: ${working} working reflections are too few to refine against`);
  if (!topology.model.atoms.occupancy.some((share) => share > 0))
    throw new InputError(`${topology.model.name}: every occupancy is zero`);
  // WebAssembly's calls keep every thread busy, one call at a time.
  const wanted = Math.min(options.trialsAtOnce ?? (runtime.backend === 'wasm' ? 1 : TRIALS_IN_A_SET), TRIALS_IN_A_SET);
  const planned = planDevices(context, reserveFor(topology, data), wanted);
  const hydrogensScatter = writeHydrogens || data.dMin < HYDROGENS_SCATTER_TO;
  const sites = await Promise.all(
    planned.map(async ({ runtime, trials }): Promise<Site> => {
      const [crystal, restraints] = await Promise.all([
        Crystal.open(runtime, data),
        Restraints.upload(runtime, topology),
      ]);
      const [term, spaces] = await Promise.all([
        DataTerm.open(crystal, topology, hydrogensScatter),
        makeWorkspaces(context, restraints, trials),
      ]);
      return { restraints, data: term, spaces };
    }),
  );
  const { fit, cycles, trials, evaluations } = await runCycles(context, sites, options);
  if (!Number.isFinite(fit.rWork)) throw new AnalysisError(`${topology.model.name} cannot be scaled to ${data.name}`);

  context.progress('maps');
  const {
    data: term,
    spaces: [main],
  } = sites[0];
  const [xyz, b, deviations, overlaps] = await Promise.all([
    runtime.read(main.positions),
    runtime.read(main.bFactors),
    runtime.read(main.deviations),
    runtime.read(main.overlaps),
  ]);
  const model = refinedModel(topology, images, { xyz, b }, writeHydrogens);
  const riding = topology.hydrogens.name.length;
  const [{ agreement, files }, written] = await Promise.all([
    assess(term.crystal, model, fit, options),
    riding && hydrogensScatter && !writeHydrogens ? term.score(model.atoms, fit.scale) : fit,
  ]);
  for (const site of sites) {
    site.restraints.runtime.free(site.spaces);
    site.data.free();
    site.restraints.free();
    site.data.crystal.close();
  }

  const [geometry, outliers] = [geometryOf(topology, deviations), outliersOf(topology, deviations, overlaps)];
  const { count, xyz: before } = topology.model.atoms;
  const { weight, bWeight } = cycles.at(-1)!;
  const { rWork, rFree, ...rest } = agreement;
  const result: Refinement = {
    ...{ rWork, rFree, bondRmsd: geometry.bond.rmsd, angleRmsd: geometry.angle.rmsd },
    asWritten: { rWork: written.rWork, rFree: written.rFree },
    ...{ atoms: count, ridingHydrogens: riding, meanB: sum(b.subarray(0, count)) / count },
    shift: Math.sqrt(sum(before.map((x, k) => (xyz[k] - x) * (xyz[k] - x))) / count),
    ...{
      weight,
      bWeight,
      geometry,
      outlierCount: outliers.length,
      outliers: outliers.slice(0, MOST_OUTLIERS),
      cycles,
      trials,
      evaluations,
    },
    ...rest,
  };
  warnOfOutcome(context, result);
  // The 1 makes the tolerance an absolute one in R.
  const rFactors = Float64Array.of(rWork, rFree ?? 0, result.bondRmsd, 1);
  await runtime.checkpoint('refined model', { name: likelihoodEngine.name, agreement: BETWEEN_BACKENDS }, { rFactors });
  return {
    result,
    files: { ...modelFiles('refined', model, data, agreement, { geometry, riding: riding > 0 }), ...files },
  };
}

function warnOfOutcome(
  { warn }: Pick<AnalysisContext, 'warn'>,
  { rWork, rFree, cycles: [start], geometry }: Refinement,
): void {
  if ((rFree ?? rWork) > 0.5)
    warn(
      'R is still above 0.5, so the model may be wrong or wrongly placed. "isobit validate" tests that, and "isobit mr" places a model.',
    );
  else if (rFree !== null && rFree > start.rFree! + 0.01)
    warn(
      `R-free rose from ${start.rFree!.toFixed(3)} to ${rFree.toFixed(3)}. The model may have been refined against these free reflections, or with anisotropic B or TLS.`,
    );
  if (geometry.bond.rmsz > 1.5)
    warn(
      `Bonds are ${geometry.bond.rmsz.toFixed(1)}σ rms from ideal. More --cycles or a lower --weight would mend that.`,
    );
}
