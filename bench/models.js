// `isobit validate` and `isobit mr` on the public cases, each checked, with gemmi beside the first on the CPU.
// Jobs: validate and mr. On request: all, for every case; unrelated, for searches that must fail.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { findSpaceGroup } from '../dist/crystal/space-group.js';
import { readModel } from '../dist/structure/formats/model-reader.js';
import { mrAnalysis } from '../dist/structure/replacement/mr.js';
import { validateAnalysis } from '../dist/structure/validation/validate.js';
import { placementError } from '../test/support/placements.js';
import { best, isobit, scratch, slowestEngines } from './support/measure.js';
import { check, clock, named, onCard, row, runFlags, wanted } from './support/rows.js';
import {
  addWork,
  casePath,
  inflated,
  openBackend,
  partsOf,
  present,
  python,
  referenceOf,
  warm,
} from './support/structure.js';

/** The recipe of the cases' SOURCES.md for R factors: no files read, no maps and no null. Prints the least CPU time of three. */
const GEMMI = `
import gemmi, sys, time, numpy as np
st, mtz, labels = gemmi.read_structure(sys.argv[1]), gemmi.read_mtz_file(sys.argv[2]), sys.argv[3:5]
st.cell, st.spacegroup_hm = mtz.cell, mtz.spacegroup.hm
st.setup_cell_images()
obs, times = mtz.get_value_sigma(*labels), []
for _ in range(3):
    start = time.process_time()
    dc = gemmi.DensityCalculatorX()
    dc.d_min, dc.rate = mtz.resolution_high() - 1e-6, 1.5
    dc.set_refmac_compatible_blur(st[0]); dc.grid.setup_from(st); dc.put_model_density_on_grid(st[0])
    calc = gemmi.transform_map_to_f_phi(dc.grid, half_l=True).prepare_asu_data(dmin=dc.d_min, unblur=dc.blur)
    grid = gemmi.FloatGrid(); grid.setup_from(st, spacing=min(0.6, dc.d_min / 2))
    gemmi.SolventMasker(gemmi.AtomicRadiiSet.Refmac).put_mask_on_float_grid(grid, st[0])
    mask = gemmi.transform_map_to_f_phi(grid, half_l=True).prepare_asu_data(dmin=dc.d_min)
    scaling = gemmi.Scaling(st.cell, mtz.spacegroup); scaling.use_solvent = True
    scaling.prepare_points(calc, obs, mask); scaling.fit_isotropic_b_approximately(); scaling.fit_parameters()
    scaling.scale_data(calc, mask)
    times.append(time.process_time() - start)
print(min(times))`;

function gemmi({ model, data }, columns) {
  const { status, stdout } = spawnSync(python, ['-c', GEMMI, model, data, ...columns], {
    cwd: scratch,
    encoding: 'utf8',
  });
  return status === 0 ? { name: 'gemmi, R factors only', seconds: Number(stdout) } : undefined;
}

const bytesOf = (...paths) => paths.reduce((total, path) => total + statSync(path).size, 0);

/** A pose is 100 operations for each reflection and operator. */
const poseWork = async ({ spaceGroup }, poses, reflections) => ({
  f32: 100 * poses * reflections * (await findSpaceGroup(spaceGroup)).primitiveOperators,
});

function scoringWork(result, atoms) {
  const { factors, mask, scale, maps } = partsOf(result, atoms);
  return addWork(factors, mask(Math.min(0.6, result.dMin / 2)), scale, maps);
}

async function validation(runtime, name) {
  const options = { model: casePath(name, 'model.pdb.gz'), data: casePath(name, 'data.mtz.gz') };
  if (!present(options.model, options.data)) return;
  const { gemmi_model: theirs, columns } = referenceOf(name);
  const holds = ({ fits, rWork, rFree }) => fits && rWork <= theirs.r_work + 0.005 && rFree <= theirs.r_free + 0.005;
  const { result, seconds, note } = await warm(runtime, validateAnalysis, options, onCard ? 12 : 8);
  // The model and its ten null replicates take twelve steps against 700 reflections.
  const work = addWork(scoringWork(result, result.atoms.all), await poseWork(result, 11 * 12, 700), {
    files: bytesOf(options.model, options.data),
    trips: 12,
  });
  const job = `\`validate\`: ${name.toUpperCase()}, ${result.atoms.all.toLocaleString('en')} atoms at ${result.dMin.toFixed(1)} Å`;
  row({
    job: `${job}, without start-up`,
    holds: holds(result),
    seconds,
    peer: onCard ? undefined : gemmi(options, columns),
    target: onCard ? (name === '5orl' ? { seconds: 0.1 } : undefined) : { timesPeer: 1 / 1.5 },
    work,
    note: `R ${result.rWork.toFixed(4)}/${result.rFree.toFixed(4)}; ${note}`,
  });
  if (name !== '5orl') return;
  const whole = best(3, () => isobit(name, 'validate', options.model, options.data, ...runFlags), clock);
  row({
    job,
    holds: holds(whole.result),
    seconds: whole[clock],
    work: { ...work, command: true },
    note: slowestEngines(whole.run),
  });
}

async function search(runtime, name, ...chosen) {
  if (!present(casePath(name))) return;
  const reference = referenceOf(name);
  const searches = chosen.map((i) => reference.searches[i]);
  const options = { data: casePath(name, reference.data), search: searches.map(({ file }) => casePath(name, file)) };
  if (!present(options.data)) return;
  const models = options.search.map((file) => readModel(inflated(file), file));
  const truth = searches.flatMap(({ placements }, i) =>
    placements.map((placement) => ({ ...placement, model: models[i] })),
  );
  const { result, seconds, note } = await warm(runtime, mrAnalysis, options, onCard ? 3 : 1);
  check(result.solved && result.placements.length === truth.length, `${name} is solved`);
  const found = result.placements.map((placement) => ({ ...placement, model: models[placement.component] }));
  const error = await placementError(result, truth, found);
  const atoms = found.reduce((total, { model }) => total + model.atoms.count, 0);
  // For each copy, on 1,200 reflections: the 20,000 orientations of a 9° grid at 20 operations a reflection, a map of
  // 16 points a reflection for each of 24 orientations and 12 replicates, and ten steps for 28 poses.
  const copies = found.length;
  const work = addWork(scoringWork(result, atoms), await poseWork(result, copies * 280, 1200), {
    f32: copies * 1200 * (20_000 * 20 + 36 * 16 * 55),
    files: bytesOf(options.data, ...options.search),
    trips: 30 * copies,
  });
  row({
    job: `\`mr\`: ${name.slice(3).toUpperCase()}, ${copies === 1 ? 'one copy' : `${copies} copies`} in ${result.spaceGroup}, without start-up`,
    holds: error < 1,
    seconds,
    target: copies === 1 ? { seconds: onCard ? 2 : 60 } : onCard ? { seconds: 10 } : undefined,
    work,
    note: `${error.toFixed(2)} Å from the reference, R ${result.rWork.toFixed(5)}, z ${found.map(({ nullTest }) => nullTest.z.toFixed(0))}; ${note}`,
  });
}

/** Each data set with the search models of the others. WebAssembly takes only one of them. */
async function unrelated(runtime) {
  const names = ['mr_rnase', 'mr_mdm2', 'mr_1g8a', 'mr_5orl', 'mr_beta_blip'];
  for (const name of names)
    for (const other of names.filter((model) => model !== name).slice(0, onCard ? 3 : 1)) {
      const options = {
        data: casePath(name, referenceOf(name).data),
        search: [casePath(other, referenceOf(other).searches[0].file)],
      };
      const { result, seconds } = await warm(runtime, mrAnalysis, options, 1);
      const [z, llg] = ['z', 'llg'].map((key) => Math.max(...result.attempts.map((attempt) => attempt[key] ?? 0)));
      console.error(
        `${name} with the model of ${other}: z ${z.toFixed(1)}, LLG ${llg.toFixed(0)} at most; ${seconds.toFixed(1)} s`,
      );
      check(!result.solved, 'an unrelated model is not placed');
    }
}

const runtime = await openBackend();
const all = named('all');
if (all || wanted('validate'))
  for (const name of ['5orl', '4iid', ...(all ? ['1g8a', '3io0', 'hewl'] : [])]) await validation(runtime, name);
const SEARCHES = [
  ['mr_5orl', 0],
  ['mr_mdm2', 0],
  ['mr_beta_blip', 0, 1],
];
const FURTHER = [
  ['mr_1g8a', 0],
  ['mr_rnase', 0],
  ['mr_rnase', 1],
  ['mr_4iid', 0],
];
if (all || wanted('mr')) for (const chosen of [...SEARCHES, ...(all ? FURTHER : [])]) await search(runtime, ...chosen);
if (named('unrelated')) await unrelated(runtime);
await runtime.close();
