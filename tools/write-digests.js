// Rewrites ts/conformance/digests/ from this build, for every area of engines or those named, and says which engines changed.
// Also rewrites the table of engines.
import { writeFileSync } from 'node:fs';
import { DIGESTS } from '../dist/conformance/digests/index.js';
import { ENGINE_AREAS } from '../dist/conformance/engines.js';
import { casesOf, outcomesDigest, runCase } from '../dist/conformance/run-cases.js';
import { openWasm } from '../dist/runtime/wasm/node.js';
import { engineTable } from './engine-table.js';

const runtime = await openWasm();
for (const area of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(ENGINE_AREAS)) {
  if (!ENGINE_AREAS[area]) throw new Error(`the areas are ${Object.keys(ENGINE_AREAS).join(', ')}`);
  let lines = '';
  for (const engine of ENGINE_AREAS[area]) {
    const outcomes = [];
    for (const example of await casesOf(engine)) outcomes.push(await runCase(runtime, engine, example));
    const digest = await outcomesDigest(outcomes);
    if (digest !== DIGESTS[engine.name]) console.log(`${engine.name}: ${DIGESTS[engine.name] ? 'changed' : 'new'}`);
    lines += `  '${engine.name}': '${digest}',\n`;
  }
  const text = `// Written by \`make digests\`.\n// prettier-ignore\nexport default {\n${lines}};\n`;
  writeFileSync(new URL(`../ts/conformance/digests/${area}.ts`, import.meta.url), text);
}
await runtime.close();
writeFileSync(new URL('../docs/engines.md', import.meta.url), engineTable());
