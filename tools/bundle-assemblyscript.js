// Bundles the AssemblyScript compiler so that it starts quickly. Usage: node tools/bundle-assemblyscript.js OUTFILE
// Its npm package holds Binaryen's WebAssembly as a 13 MB string, which takes half a second to parse and decode. Here
// that becomes a file beside the bundle.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { build } from 'esbuild';

const [outfile] = process.argv.slice(2);
const read = (path) => readFileSync(join('node_modules', path), 'utf8');
const licences = ['assemblyscript/NOTICE', 'assemblyscript/LICENSE', 'binaryen/LICENSE', 'long/LICENSE'].map(read);

mkdirSync(dirname(outfile), { recursive: true });
const { instantiate } = WebAssembly;
WebAssembly.instantiate = (bytes, imports) => {
  writeFileSync(join(dirname(outfile), 'binaryen.wasm'), bytes);
  return instantiate(bytes, imports);
};
await import('binaryen');

const READ_BINARY = `
async function readBinary() {
  const url = new URL('binaryen.wasm', import.meta.url);
  if (url.protocol === 'file:') return (await import('node:fs/promises')).readFile(url);
  return new Uint8Array(await (await fetch(url)).arrayBuffer());
}`;

function withoutBinary(source) {
  const call = /[\w$]+\(`\\0asm/.exec(source);
  if (!call) throw new Error("Binaryen's package no longer holds its WebAssembly as it did");
  let end = call.index + call[0].length;
  while (source[end] !== '`') end += source[end] === '\\' ? 2 : 1;
  return `${source.slice(0, call.index)}await readBinary()${source.slice(end + '`)'.length)}${READ_BINARY}`;
}

const splitBinary = {
  name: 'split-binary',
  setup: ({ onLoad }) =>
    onLoad({ filter: /binaryen.index\.js$/ }, () => ({ contents: withoutBinary(read('binaryen/index.js')) })),
};

// Its one import serves only the parsing of strings.
const builtins = JSON.stringify(read('assemblyscript/std/assembly/builtins.ts').replace(/^import .*|^\s*\/\/.*/gm, ''));
await build({
  stdin: {
    contents: `export * as compiler from 'assemblyscript'; export const BUILTINS = ${builtins};`,
    resolveDir: '.',
  },
  outfile,
  bundle: true,
  format: 'esm',
  target: 'es2022',
  minifyWhitespace: true,
  external: ['node:*'],
  legalComments: 'none',
  logLevel: 'error',
  plugins: [splitBinary],
  banner: { js: `/*! AssemblyScript, Binaryen and long.js\n${licences.join('\n').replaceAll('*/', '* /')}*/` },
});
