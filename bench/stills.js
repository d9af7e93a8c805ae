// The known-cell indexer, on lists of 250 reciprocal vectors of which a fifth are strays.
// Usage: node bench/stills.js
import assert from 'node:assert';
import { basisOfCell } from '../dist/diffraction/crystal/unit-cell.js';
import { orientKnownCell } from '../dist/diffraction/indexing/known-cell.js';
import { Random } from '../dist/runtime/random.js';
import { host } from '../dist/runtime/run/node-host.js';
import { apply, inverse, multiply, norm, rotation, unit } from '../dist/runtime/vec3.js';
import { hasCard } from './support/measure.js';

const cell = basisOfCell([38, 79, 79, 90, 90, 90]);
const random = new Random(1);
const direction = () => unit([random.normal(), random.normal(), random.normal()]);

function still() {
  const orientation = multiply(rotation(direction(), random.uniform(0, Math.PI)), inverse(cell));
  const spots = [];
  while (spots.length < 250) {
    const p = apply(
      orientation,
      [20, 40, 40].map(
        (most) =>
          random.integer(2 * most + 1) - most + (spots.length < 200 ? 0.03 * random.normal() : random.uniform()),
      ),
    );
    if (norm(p) < 0.45 && Math.abs(norm([p[0], p[1], p[2] - 1]) - 1) < 0.002) spots.push(p);
  }
  return spots;
}

const distinct = Array.from({ length: 64 }, still);
for (const [backend, blocks] of hasCard()
  ? [
      ['wasm', 1],
      ['cuda', 20],
    ]
  : [['wasm', 1]]) {
  const runtime = await host.open(backend, { threads: 1 });
  const block = [...distinct, ...distinct, ...distinct, ...distinct];
  await orientKnownCell(runtime, cell, block.slice(0, 4));
  const start = performance.now();
  for (let i = 0; i < blocks; i++)
    assert((await orientKnownCell(runtime, cell, block)).filter(({ indexed }) => indexed >= 195).length > 250);
  console.log(
    `${runtime.info.device}: ${((1000 * blocks * block.length) / (performance.now() - start)).toFixed(0)} stills/s`,
  );
  await runtime.close();
}
