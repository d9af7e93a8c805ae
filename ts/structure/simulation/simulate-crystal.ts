// `isobit simulate crystal`: merged data of a made-up protein, with models to validate, search with and refine.
import { InputError } from '../../base/errors.js';
import { mergedHeader, writeMtz } from '../../crystal/mtz-writer.js';
import { ReflectionSymmetry, findSpaceGroup, type SpaceGroup } from '../../crystal/space-group.js';
import { cellVolume, type UnitCell } from '../../crystal/unit-cell.js';
import type { Analysis, AnalysisContext, AnalysisOutput } from '../../job/analysis.js';
import type { RunOptions } from '../../job/options.js';
import { runAnalysis, type Run } from '../../job/run-analysis.js';
import { square, sum } from '../../numeric/linalg.js';
import { Random } from '../../numeric/random.js';
import { scaleFactors } from '../agreement.js';
import { Crystal } from '../crystal.js';
import { atomFactorsEngine } from '../engines.js';
import { writePdb } from '../formats/model-writer.js';
import { selectAtoms, transformModel, type Model } from '../model.js';
import { type CrystalSimulationOptions, SIMULATE_CRYSTAL_COMMAND } from '../options.js';
import { outlineOf, transformOf } from '../placement/body.js';
import { randomRotation } from '../placement/orientations.js';
import { reflectionData, type ReflectionData } from '../reflections.js';
import type { Scale, SimulatedCrystal } from '../result-schemas.js';
import { helicalCrystal } from './helices.js';
import { alanineLibrary } from './library.js';

const TRUE_SCALE: Scale = { kOverall: 0.5, kSol: 0.35, bSol: 45, bOverall: [0, 0, 0, 0, 0, 0] };
const MOST_REFLECTIONS = 4e6;

/** Every reflection to `dMin`, with amplitudes of 1. Every twentieth is free. */
export function completeData(cell: UnitCell, spaceGroup: SpaceGroup, dMin: number): ReflectionData {
  const symmetry = new ReflectionSymmetry(spaceGroup);
  const [H, K, L] = cell.map((edge) => Math.floor(edge / dMin));
  const indices: number[] = [];
  for (let h = -H; h <= H; h++)
    for (let k = -K; k <= K; k++) for (let l = -L; l <= L; l++) if (symmetry.isInAsu([h, k, l])) indices.push(h, k, l);
  const fObs = new Float32Array(indices.length / 3).fill(1);
  const rows = { hkl: Int32Array.from(indices), fObs, sigma: fObs.slice(), free: new Uint8Array(fObs.length) };
  const source = {
    name: 'data.mtz',
    cell,
    spaceGroup,
    columns: [],
    freeSet: { column: 'FreeR_flag', flag: 0 },
    notes: [],
  };
  const data = reflectionData(source, rows, { dMin });
  return { ...data, free: data.free.map((_, r) => Number(r % 20 === 7)) };
}

function mtzOf({ cell, spaceGroup, count, hkl, fObs, sigma, free }: ReflectionData): Uint8Array {
  const types = { H: 'H', K: 'H', L: 'H', FP: 'F', SIGFP: 'Q', FreeR_flag: 'I' };
  const rows = new Float32Array(6 * count);
  for (let r = 0; r < count; r++)
    rows.set([hkl[3 * r], hkl[3 * r + 1], hkl[3 * r + 2], fObs[r], sigma[r], 1 - free[r]], 6 * r);
  return writeMtz(mergedHeader('Simulated amplitudes', { cell, spaceGroup }, Object.entries(types)), rows);
}

/** Without the ion, with one B for all, and with errors of `shake` ångströms rms. */
function spoilt(truth: Model, shake: number, random: Random): Model {
  const model = selectAtoms(truth, (i) => i + 1 < truth.atoms.count);
  const xyz = model.atoms.xyz.map((x) => x + (shake / Math.sqrt(3)) * random.normal());
  const b = model.atoms.b.slice().fill(Math.round(sum(model.atoms.b) / model.atoms.count));
  return { ...model, atoms: { ...model.atoms, xyz, b } };
}

async function run(
  options: CrystalSimulationOptions,
  context: AnalysisContext,
): Promise<AnalysisOutput<SimulatedCrystal>> {
  const { residues = 150, dMin = 2, noise = 0.08, shake = 0.4 } = options;
  const group = await findSpaceGroup(options.spaceGroup ?? 'P 21 21 21');
  if (!group.sohncke)
    throw new InputError(`--space-group ${group.name} has a mirror or an inversion, which no protein allows`);
  const { runtime } = context;
  const random = new Random(context.seed);
  context.progress('packing helices');
  const truth = helicalCrystal(group, residues, random);
  const { cell } = truth;
  if ((2.1 * cellVolume(cell)) / (group.operators.length * dMin * square(dMin)) > MOST_REFLECTIONS)
    throw new InputError(`there would be over ${MOST_REFLECTIONS} reflections: raise --d-min, or lower --residues`);

  context.progress('structure factors');
  const data = completeData(cell, group, dMin);
  using crystal = await Crystal.open(runtime, data);
  using factors = await crystal.factorsOf(truth.atoms);
  const { amplitudes } = await scaleFactors(crystal, factors, TRUE_SCALE);
  await runtime.checkpoint('amplitudes', atomFactorsEngine, { amplitudes });
  // Half of the error is the same for all reflections, so the weak ones at high resolution are the worst measured.
  const mean = sum(amplitudes) / data.count;
  const sigma = amplitudes.map((f) => (Math.max(noise, 1e-4) * (f + mean)) / 2);
  const fObs = amplitudes.map((f, r) => Math.abs(f + (noise && sigma[r]) * random.normal()));

  const start = spoilt(truth, shake, random);
  const pose = { rotation: randomRotation(random), centre: [0, 0, 0] as const };
  const search = transformModel(start, transformOf(outlineOf(start.atoms, start.name), pose));
  for (const [path, text] of Object.entries(alanineLibrary())) await context.write(`monomers/${path}`, text);
  return {
    result: { cell, spaceGroup: group.name, atoms: truth.atoms.count, reflections: data.count, ...TRUE_SCALE },
    files: {
      'data.mtz': mtzOf({ ...data, fObs, sigma }),
      'truth.pdb': writePdb(truth),
      'start.pdb': writePdb(start),
      'search.pdb': writePdb({ ...search, cell: undefined }),
    },
    summary: `${truth.atoms.count} atoms in ${group.name} and ${data.count} reflections to ${dMin} Å: data.mtz, truth.pdb, start.pdb, search.pdb and monomers/`,
  };
}

export const simulateCrystalAnalysis: Analysis<CrystalSimulationOptions, SimulatedCrystal> = {
  name: 'simulate crystal',
  outputs: () => [
    'data.mtz',
    'truth.pdb',
    'start.pdb',
    'search.pdb',
    ...Object.keys(alanineLibrary()).map((path) => `monomers/${path}`),
  ],
  options: SIMULATE_CRYSTAL_COMMAND,
  run,
};

/** Writes the merged data of a made-up protein, its true model, a spoilt one in place and turned, and its restraints. */
export const simulateCrystal = (options: CrystalSimulationOptions & RunOptions): Promise<Run<SimulatedCrystal>> =>
  runAnalysis(simulateCrystalAnalysis, options);
