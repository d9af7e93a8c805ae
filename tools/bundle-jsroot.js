// Bundles the part of JSROOT that reads trees, histograms and the descriptions of RNTuples. Usage: node tools/bundle-jsroot.js JSROOT_FOLDER OUTFILE
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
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

// JSROOT skips the checksums of what it inflates. Its reader of trees is given a function that checks them too.
const CHECKED = `import { R__unzip as unzip } from './io.mjs';
export * from './io.mjs';
export const inflated = { check: async () => {} };
export async function R__unzip(stored, size, quiet, offset = 0) {
  const content = await unzip(stored, size, true, offset);
  if (content) await inflated.check(stored, offset, content);
  return content;
}`;
const checkBaskets = {
  name: 'check-baskets',
  setup({ onResolve, onLoad }) {
    const checked = { path: 'checked', namespace: 'checked' };
    onResolve({ filter: /^checked$/ }, () => checked);
    onResolve({ filter: /\/io\.mjs$/ }, ({ importer }) => (importer.endsWith('tree.mjs') ? checked : undefined));
    onLoad({ filter: /./, namespace: 'checked' }, () => ({ contents: CHECKED, resolveDir: modules }));
  },
};

/**
 * For each module, texts and what takes their place. Leaves of packed floats get the streamer of such members; an object
 * with a streamer of its own, such as a TVector2, is read with its header; and a class is exported.
 */
const AMENDMENTS = {
  'tree.mjs': [
    [
      "case 'TLeafC': datakind",
      "case 'TLeafD32': datakind = kDouble32; break; case 'TLeafF16': datakind = kFloat16; break; $&",
    ],
    ['const elem = createStreamerElement(name || leaf.fName, datakind);', '$& Object.assign(elem, leaf.$$packing);'],
    [
      "if (branch._typename === 'TBranchObject') {",
      "if (branch._typename === 'TBranchObject' || (branch.fType === -1 && !/string|</i.test(branch.fClassName))) {",
    ],
  ],
  'rntuple.mjs': [['class RNTupleDescriptorBuilder', 'export $&']],
};

const amend = {
  name: 'amend',
  setup({ onLoad }) {
    onLoad({ filter: /\/(tree|rntuple)\.mjs$/ }, ({ path }) => ({
      contents: AMENDMENTS[basename(path)].reduce(
        (source, [text, replacement]) => {
          if (!source.includes(text)) throw new Error(`${path} no longer has "${text}"`);
          return source.replace(text, replacement);
        },
        readFileSync(path, 'utf8'),
      ),
    }));
  },
};

await build({
  stdin: {
    contents: `export { openFile, FileProxy, inflated, R__unzip } from 'checked'; export { TSelector, treeProcess } from './tree.mjs';
export { RNTupleDescriptorBuilder } from './rntuple.mjs';`,
    resolveDir: modules,
  },
  outfile,
  bundle: true,
  format: 'esm',
  target: 'es2022',
  minifyWhitespace: true,
  define: { 'import.meta': 'undefined' },
  logLevel: 'error',
  plugins: [replaceImports, checkBaskets, amend],
  // It reports damage on the console as well as to its caller.
  drop: ['console'],
  banner: { js: `/*! JSROOT and fzstd\n${licences.join('\n')}*/` },
});
