// Writes the engines' smaller conformance cases into a folder, as inputs for sidecar/fuzz/dispatcher_target.cpp.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ENGINES } from '../dist/conformance/engines.js';
import { casesOf } from '../dist/conformance/run-cases.js';
import { encode } from '../dist/runtime/protocol.js';

const MAX_BYTES = 60_000;
const folder = process.argv[2];
mkdirSync(folder, { recursive: true });

for (const tested of ENGINES.filter(({ declaration }) => declaration))
  for (const [i, { params, inputs }] of (await casesOf(tested)).entries()) {
    const engine = tested.declaration;
    const names = Object.keys(engine.inputs);
    const arrays = names.map((name) =>
      Buffer.from(inputs[name].buffer, inputs[name].byteOffset, inputs[name].byteLength),
    );
    const numbered = (keys, first) => Object.fromEntries(keys.map((key, j) => [key, first + j]));
    const message = encode([
      ...names.flatMap((name, handle) => [
        { op: 'allocate', handle, type: engine.inputs[name], length: inputs[name].length, zeroed: true },
        {
          op: 'write',
          handle,
          offset: 0,
          length: arrays[handle].length,
          bulk: Buffer.concat(arrays.slice(0, handle)).length,
        },
      ]),
      {
        op: 'call',
        engine: engine.name,
        params,
        inputs: numbered(names, 0),
        outputs: numbered(Object.keys(engine.outputs), 50),
      },
      { op: 'read', handle: 50, offset: 0, length: 8, bulk: 0 },
      { op: 'copy', handle: 50, offset: 0, source: 0, sourceOffset: 0, length: 1 },
      { op: 'free', handle: 0 },
    ]);
    const seed = Buffer.concat([Uint8Array.of(message.length, message.length >> 8), message, ...arrays]);
    if (seed.length <= MAX_BYTES) writeFileSync(join(folder, `${engine.name}-${i}`), seed);
  }
