// `isobit validate` and `isobit mr` on the public cases, each checked, beside gemmi if Python has it (as $GEMMI_PYTHON).
// Usage: node bench/models.js [validate] [mr] [unrelated] [wasm] [cuda]
import assert from 'node:assert';
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { nodeFileSystem } from '../dist/io/node-files.js';
import { openSidecar } from '../dist/runtime/sidecar/node.js';
import { openWasm } from '../dist/runtime/wasm/node.js';
import { readModel } from '../dist/structure/formats/model-file.js';
import { mrAnalysis } from '../dist/structure/replacement/mr.js';
import { validateAnalysis } from '../dist/structure/validation/validate.js';
import { placementError } from '../test/support/placements.js';
import { data, hasCard, isobit, scratch } from './support/measure.js';

const wanted = (word, among) => process.argv.includes(word) || !among.some((other) => process.argv.includes(other));
const [JOBS, BACKENDS] = [
  ['validate', 'mr', 'unrelated'],
  ['wasm', 'cuda'],
];
const path = (...parts) => join(data, 'models', ...parts);
const referenceOf = (name) => JSON.parse(readFileSync(path(name, 'reference.json'), 'utf8'));

/** SOURCES.md's recipe for R factors: no files read, no maps and no null. Prints the least CPU time of three. */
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

function gemmiSeconds({ model, data }, columns) {
  const { status, stdout } = spawnSync(process.env.GEMMI_PYTHON ?? 'python3', ['-c', GEMMI, model, data, ...columns], {
    cwd: scratch,
    encoding: 'utf8',
  });
  return status === 0 ? Number(stdout) : undefined;
}

/** From reading the files to the finished outputs in memory, on a backend that is already running. The best of a few. */
async function measure(runtime, analysis, options, repeats) {
  const quiet = () => {};
  const context = {
    runtime,
    files: nodeFileSystem,
    seed: 0,
    signal: new AbortController().signal,
    progress: quiet,
    warn: quiet,
    note: quiet,
  };
  const runs = [];
  while (runs.length < repeats) {
    runtime.times.clear();
    const [start, usage] = [performance.now(), process.cpuUsage()];
    const { result, files } = await analysis.run(options, context, await analysis.prepare(options, nodeFileSystem));
    const { user, system } = process.cpuUsage(usage);
    const seconds = runtime.backend === 'wasm' ? (user + system) / 1e6 : (performance.now() - start) / 1000;
    const digest = [JSON.stringify(result), ...Object.values(files)]
      .reduce((hash, bytes) => hash.update(bytes), createHash('sha256'))
      .digest('hex');
    const engines = [...runtime.times].sort((a, b) => b[1].seconds - a[1].seconds);
    const slowest = engines.slice(0, 5).map(([name, time]) => `${name.split('.')[1]} ${time.seconds.toFixed(3)}`);
    runs.push({ result, seconds, digest, slowest: slowest.join(', ') });
  }
  assert(
    runs.every(({ digest }) => digest === runs[0].digest),
    'a run did not repeat its own bytes',
  );
  return { ...runs.toSorted((a, b) => a.seconds - b.seconds)[0], first: runs[0].seconds };
}

const describe = (runtime, { seconds, first, slowest }) =>
  `  ${runtime.backend}: ${seconds.toFixed(3)} ${runtime.backend === 'wasm' ? 'CPU ' : ''}s (first ${first.toFixed(2)}); ${slowest}`;

function checkAgreement(results) {
  const gap = Math.max(...results.map(({ rWork }) => Math.abs(rWork - results[0].rWork)));
  if (results.length > 1) console.log(`  the backends' R-work differ by ${gap.toExponential(1)}`);
  assert(gap <= 1e-4);
}

async function benchValidation(runtimes) {
  for (const name of ['5orl', '1g8a', '3io0', '4iid', 'hewl']) {
    const { gemmi_model: peer, columns } = referenceOf(name);
    const options = { model: path(name, 'model.pdb.gz'), data: path(name, 'data.mtz.gz') };
    const runs = [];
    for (const runtime of runtimes)
      runs.push(await measure(runtime, validateAnalysis, options, runtime.backend === 'wasm' ? 4 : 12));
    const [{ rWork, rFree, fits }] = runs.map(({ result }) => result);
    const seconds = gemmiSeconds(options, columns);
    console.log(
      `validate ${name}: R ${rWork.toFixed(4)}/${rFree.toFixed(4)}; gemmi ${peer.r_work}/${peer.r_free} in ${(seconds ?? peer.cpu_s.total).toFixed(2)} CPU s${seconds ? '' : ' (as recorded)'}`,
    );
    runs.forEach((run, i) => console.log(describe(runtimes[i], run)));
    assert(fits && rWork <= peer.r_work + 0.005 && rFree <= peer.r_free + 0.005);
    checkAgreement(runs.map(({ result }) => result));
    for (const { backend } of name === '5orl' ? runtimes : [])
      console.log(
        `  the whole command on ${backend}: ${isobit(name, 'validate', options.model, options.data, '--backend', backend).wall.toFixed(2)} s`,
      );
  }
}

async function benchSearches(runtimes) {
  const cases = [
    ['mr_5orl', 0],
    ['mr_1g8a', 0],
    ['mr_mdm2', 0],
    ['mr_rnase', 0],
    ['mr_rnase', 1],
    ['mr_beta_blip', 0, 1],
    ['mr_4iid', 0],
  ];
  for (const [name, ...chosen] of cases) {
    const reference = referenceOf(name);
    const searches = chosen.map((i) => reference.searches[i]);
    const options = { data: path(name, reference.data), search: searches.map(({ file }) => path(name, file)) };
    const models = options.search.map((file) => readModel(gunzipSync(readFileSync(file)), file));
    const truth = searches.flatMap(({ placements }, i) =>
      placements.map((placement) => ({ ...placement, model: models[i] })),
    );
    const results = [];
    console.log(`${name} with ${searches.map(({ file }) => file).join(' and ')}`);
    for (const runtime of runtimes) {
      const run = await measure(runtime, mrAnalysis, options, runtime.backend === 'wasm' ? 1 : 2);
      const { solved, placements, rWork } = run.result;
      assert(solved && placements.length === truth.length);
      const error = await placementError(
        run.result,
        truth,
        placements.map((placement) => ({ ...placement, model: models[placement.component] })),
      );
      const z = placements.map(({ nullTest }) => nullTest.z.toFixed(0)).join(', ');
      console.log(
        `${describe(runtime, run)}\n    ${error.toFixed(2)} Å from the reference, R ${rWork.toFixed(5)}, z ${z}`,
      );
      assert(error < 1);
      results.push(run.result);
    }
    checkAgreement(results);
  }
}

/** Each data set with the search models of the others. WebAssembly takes only one of them. */
async function benchUnrelated(runtimes) {
  const names = ['mr_rnase', 'mr_mdm2', 'mr_1g8a', 'mr_5orl', 'mr_beta_blip'];
  for (const runtime of runtimes) {
    for (const name of names) {
      for (const other of names.filter((model) => model !== name).slice(0, runtime.backend === 'wasm' ? 1 : 3)) {
        const options = {
          data: path(name, referenceOf(name).data),
          search: [path(other, referenceOf(other).searches[0].file)],
        };
        const run = await measure(runtime, mrAnalysis, options, 1);
        const z = Math.max(...run.result.attempts.map((attempt) => attempt.z ?? 0));
        const llg = Math.max(...run.result.attempts.map((attempt) => attempt.llg ?? 0));
        console.log(
          `${name} with the model of ${other}: z ${z.toFixed(1)}, LLG ${llg.toFixed(0)} at most\n${describe(runtime, run)}`,
        );
        assert(!run.result.solved);
      }
    }
  }
}

if (existsSync(path())) {
  const runtimes = [];
  if (wanted('wasm', BACKENDS)) runtimes.push(await openWasm({ threads: 1 }));
  if (wanted('cuda', BACKENDS) && hasCard()) runtimes.push(await openSidecar('cuda'));
  try {
    if (wanted('validate', JOBS)) await benchValidation(runtimes);
    if (wanted('mr', JOBS)) await benchSearches(runtimes);
    if (wanted('unrelated', JOBS)) await benchUnrelated(runtimes);
  } finally {
    await Promise.all(runtimes.map((runtime) => runtime.close()));
  }
} else console.log(`models: skipped, as there are no data at ${path()}`);
