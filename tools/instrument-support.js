// Prints the module that ts/neutrons/compiled/support.d.ts declares.
import { readdirSync, readFileSync } from 'node:fs';

const read = (path) => readFileSync(path, 'utf8');
const own = readdirSync('wasm/instruments').filter((name) => /\.(h|cpp)$/.test(name));
const shared = ['portable', 'math_coefficients', 'math', 'philox'].map((name) => `core/${name}.hpp`);

const texts = {
  SUPPORT_FILES: Object.fromEntries([
    ...own.map((name) => [name, read(`wasm/instruments/${name}`)]),
    ...shared.map((name) => [name, read(`kernels/${name}`)]),
  ]),
  CARD_MACHINE: ['wasm/instruments/digits.h', 'sidecar/programs/instrument.hpp']
    .map((path) => read(path).replace(/^#(include|pragma once).*/gm, ''))
    .join('\n'),
};
for (const [name, text] of Object.entries(texts)) console.log(`export const ${name} = ${JSON.stringify(text)};`);
