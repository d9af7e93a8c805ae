// Bundles the part of JSROOT that reads trees. Usage: node tools/bundle-jsroot.js JSROOT_FOLDER OUTFILE
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

const [folder, outfile] = process.argv.slice(2);
const modules = join(folder, 'modules');
const licences = [join(folder, 'LICENSE'), 'node_modules/fzstd/LICENSE'].map((path) => readFileSync(path, 'latin1'));

// Zstandard comes from a smaller decoder. What would reach files or the network is left out.
const ZSTD = `import { decompress } from 'fzstd'; export const ZstdInit = async () => ({ ZstdStream: { decompress } });`;
const replaceImports = {
  name: 'replace-imports',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /zstd-js$|zstd\.mjs$|^(fs|zlib|xhr2|tmp|jsdom)$/ }, ({ path }) => ({
      path,
      namespace: 'ours',
    }));
    onLoad({ filter: /./, namespace: 'ours' }, ({ path }) => ({
      contents: path.includes('zstd') ? ZSTD : 'export default undefined;',
      resolveDir: '.',
    }));
  },
};

await build({
  stdin: {
    contents: `export { openFile, FileProxy } from './io.mjs'; export { TSelector, treeProcess } from './tree.mjs';`,
    resolveDir: modules,
  },
  outfile,
  bundle: true,
  format: 'esm',
  target: 'es2022',
  minifyWhitespace: true,
  define: { 'import.meta': 'undefined' },
  logLevel: 'error',
  plugins: [replaceImports],
  banner: { js: `/*! JSROOT and fzstd\n${licences.join('\n')}*/` },
});
