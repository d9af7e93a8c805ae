// What the runtime itself costs: start-up, a round trip, transfers, loading files and digesting them.
// Usage: node bench/runtime.js [BACKEND] [FILES of 2.5 MB]
import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fftEngine, sumEngine } from '../dist/runtime/engines.js';
import { host } from '../dist/job/node-host.js';

const [backend = 'wasm', fileCount = 100] = process.argv.slice(2);
const FILE_BYTES = 2_500_000;
const BATCH = 32;

async function time(label, work, { bytes, repeats = 1 } = {}) {
  const start = performance.now();
  let result;
  for (let i = 0; i < repeats; i++) result = await work();
  const ms = (performance.now() - start) / repeats;
  console.log(`${backend}: ${label}: ${ms.toPrecision(3)} ms${bytes ? `, ${(bytes / ms / 1e6).toFixed(1)} GB/s` : ''}`);
  return result;
}

/** As a pipeline does: one batch is read while the one before is used. */
async function loadAll(runtime, sources) {
  let previous;
  for (let first = 0; first < sources.length || previous; first += BATCH) {
    const batch = sources.slice(first, first + BATCH);
    const ranges = batch.map((source, i) => ({ source, offset: 0, length: FILE_BYTES, destination: i * FILE_BYTES }));
    const next = batch.length > 0 && (await runtime.load(batch.length * FILE_BYTES, ranges));
    if (previous) await runtime.read(previous, 0, 1);
    runtime.free(previous);
    previous = next;
  }
}

async function digestAll(sources) {
  const hasher = host.hasher(host.cores());
  await Promise.all(sources.map((source) => hasher.digest(source)));
  hasher.close();
}

const folder = mkdtempSync(join(tmpdir(), 'isobit-bench-'));
try {
  const content = randomBytes(FILE_BYTES);
  const sources = [];
  for (let i = 0; i < fileCount; i++) {
    writeFileSync(join(folder, `${i}`), content);
    sources.push(await host.files().open(join(folder, `${i}`)));
  }
  const bytes = fileCount * FILE_BYTES;
  const runtime = await time('start', () => host.open(backend, { threads: host.cores() }));
  const values = await time('first array', () => runtime.upload('f64', new Float64Array(1)));
  await time('first call', () => runtime.call(sumEngine, {}, { values }));
  await time('first load of the files', () => loadAll(runtime, sources), { bytes });
  for (const length of [1024, 4000]) {
    const params = { axes: [length], batch: 100, inverse: false };
    await time('a new transform', () =>
      runtime.evaluate(fftEngine, params, { values: new Float32Array(100 * length) }),
    );
  }
  await time('a small call', () => runtime.call(sumEngine, {}, { values }), { repeats: 1000 });
  const data = new Uint8Array(32 << 20).fill(1);
  const array = await runtime.upload('u8', data);
  await time('write', () => runtime.write(array, data), { bytes: data.length, repeats: 5 });
  await time('read', () => runtime.read(array), { bytes: data.length, repeats: 5 });
  await time('load the files', () => loadAll(runtime, sources), { bytes });
  await time('digest the files', () => digestAll(sources), { bytes });
  await time('both at once', () => Promise.all([digestAll(sources), loadAll(runtime, sources)]), { bytes });
  await time('close', () => runtime.close());
} finally {
  rmSync(folder, { recursive: true });
}
