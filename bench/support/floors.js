// The least time that a job's bytes and operations allow. A row's `work` has any of:
//   command: true  the time is a whole command's, so Node and the card must start
//   files          bytes read from files in the page cache, or written to them
//   bytes          bytes that must pass through memory, beyond those
//   f32, f64       additions, multiplications and comparisons; integer operations count as f32
//   trips          times that the host must wait for the card before it can go on
// A division or square root counts as 4 operations, an exp or log as 20, and a sine as 25. None is fused.
import { closeSync, openSync, readSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { best, scratch, timed } from './measure.js';

/** Bytes and operations a second; `start` and `trip` in seconds. The arithmetic is 132 SMs at 1.98 GHz, and the rest was measured. */
const H100 = { start: 0.35, files: 26e9, bytes: 3e12, f32: 33.5e12, f64: 16.7e12, trip: 42e-6 };

const rateOf = (amount, work) =>
  amount /
  best(5, () => {
    const start = performance.now();
    work();
    return { wall: (performance.now() - start) / 1000 };
  }).wall;

/** Independent chains of SIMD products and sums, as many as the registers hold. */
async function operationsPerSecond() {
  const { default: binaryen } = await import('binaryen');
  const [chains, steps] = [Array.from({ length: 12 }, (_, i) => `$v${i}`), 2e7];
  const each = (text) => chains.map(text).join(' ');
  const module = binaryen.parseText(`(module (func (export "run") (param $n i32) (param $x f64) (result f64)
    (local $k v128) ${each((v) => `(local ${v} v128)`)}
    (local.set $k (f64x2.splat (local.get $x)))
    ${each((v, i) => `(local.set ${v} (f64x2.splat (f64.const ${i + 1})))`)}
    (loop $again
      ${each((v, i) => `(local.set ${v} (f64x2.${i % 2 ? 'add' : 'mul'} (local.get ${v}) (local.get $k)))`)}
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    ${each((v) => `(local.set $k (f64x2.add (local.get $k) (local.get ${v})))`)}
    (f64x2.extract_lane 0 (local.get $k))))`);
  module.setFeatures(binaryen.Features.SIMD128);
  const { run } = (await WebAssembly.instantiate(module.emitBinary())).instance.exports;
  return rateOf(2 * chains.length * steps, () => run(steps, 1));
}

async function measureOneThread() {
  const [from, to] = [0, 1].map((value) => new Uint8Array(1 << 28).fill(value));
  const path = join(scratch, 'rates');
  writeFileSync(path, from);
  const file = openSync(path);
  const files = rateOf(from.length, () => {
    for (let at = 0; at < from.length; at += 1 << 20) readSync(file, to, 0, 1 << 20, at);
  });
  closeSync(file);
  const f64 = await operationsPerSecond();
  const start = best(5, () => timed([process.execPath, '-e', '']), 'cpu').cpu;
  return { start, files, bytes: rateOf(2 * from.length, () => to.set(from)), f32: 2 * f64, f64 };
}

export const ratesOf = (backend) => (backend === 'wasm' ? measureOneThread() : H100);

/** One thread reads, then computes. A card does both at once. */
export function floorOf({ command, files = 0, bytes = 0, f32 = 0, f64 = 0, trips = 0 }, rates) {
  const reading = files / rates.files;
  const computing = Math.max(bytes / rates.bytes, f32 / rates.f32 + f64 / rates.f64);
  const busy = rates.trip ? Math.max(reading, computing + trips * rates.trip) : reading + computing;
  return (command ? rates.start : 0) + busy;
}
