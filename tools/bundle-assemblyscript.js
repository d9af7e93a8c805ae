// Bundles the AssemblyScript compiler with its builtins. Usage: node tools/bundle-assemblyscript.js OUTFILE
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

const [outfile] = process.argv.slice(2);
const read = (path) => readFileSync(join('node_modules', path), 'utf8');
const licences = ['assemblyscript/NOTICE', 'assemblyscript/LICENSE', 'binaryen/LICENSE', 'long/LICENSE'].map(read);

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
  charset: 'utf8',
  external: ['node:*'],
  legalComments: 'none',
  logLevel: 'error',
  banner: { js: `/*! AssemblyScript, Binaryen and long.js\n${licences.join('\n').replaceAll('*/', '* /')}*/` },
});
