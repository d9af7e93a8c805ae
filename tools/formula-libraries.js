// Prints the module that ts/formula/libraries.d.ts declares.
import { readFileSync } from 'node:fs';

const read = (path) => readFileSync(path, 'utf8');
// Joined in the order that they include one another.
const header = (name) => read(`kernels/${name}.hpp`).replace(/^#(include|pragma once).*/gm, '');
const headers = ['core/portable', 'core/math_coefficients', 'core/math', 'core/philox', 'formula/program'].map(header);

const libraries = {
  ASSEMBLYSCRIPT_LIBRARY: ['coefficients', 'math', 'program'].map((name) => read(`wasm/formula/${name}.as`)),
  CUDA_BEFORE: [read('sidecar/programs/before.hpp'), ...headers, read('sidecar/programs/operations.hpp')],
  CUDA_AFTER: [read('sidecar/programs/after.hpp')],
};
for (const [name, parts] of Object.entries(libraries))
  console.log(`export const ${name} = ${JSON.stringify(parts.join('\n'))};`);
