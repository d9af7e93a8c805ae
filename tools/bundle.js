// Joins the built modules into few files. Usage: node tools/bundle.js cli | browser
import { copyFileSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, join, relative, resolve } from 'node:path';
import { build } from 'esbuild';

const COMMON = { bundle: true, target: 'es2022', logLevel: 'warning', metafile: true, minifyWhitespace: true };

/** The licences of the packages that went into a bundle, as they ask. */
function writeNotices({ metafile }, path) {
  const folders = Object.keys(metafile.inputs).flatMap(
    (input) => input.match(/.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? [],
  );
  const notices = [...new Set(folders)].sort().map((folder) => {
    const licences = readdirSync(folder).filter((name) => /^licen[cs]e/i.test(name));
    return [folder.split('node_modules/').at(-1), ...licences.map((name) => readFileSync(join(folder, name), 'utf8'))];
  });
  writeFileSync(path, notices.flat().join('\n\n'));
}

/** The packages that a bundle loads from node_modules, which a copy of it must take along. */
function externalPackages({ metafile }) {
  const imports = Object.values(metafile.outputs).flatMap(({ imports }) => imports.filter(({ external }) => external));
  const names = imports.flatMap(({ path }) => (isBuiltin(path) ? [] : (path.match(/^(?:@[^/]+\/)?\w[^/]*/) ?? [])));
  return [...new Set(names)].filter((name) => existsSync(join('node_modules', name))).sort();
}

// Node is slow both to load the modules one by one and to parse them all, so a command loads a few chunks that hold what it uses.
async function bundleCli(launcher) {
  const outdir = join(dirname(launcher), 'chunks');
  rmSync(outdir, { recursive: true, force: true });
  // Each module goes on finding its workers, WebAssembly and sidecars from where it stands in dist/.
  const keepUrls = {
    name: 'keep-urls',
    setup: ({ onLoad }) =>
      onLoad({ filter: /\.js$/ }, ({ path }) => {
        if (!path.startsWith(resolve('dist'))) return undefined;
        const url = `new URL(${JSON.stringify(relative(outdir, path))}, import.meta.url).href`;
        return { contents: readFileSync(path, 'utf8').replaceAll('import.meta.url', url) };
      }),
  };
  // The package holds the compiler once.
  const keepCompiler = {
    name: 'keep-compiler',
    setup: ({ onResolve }) =>
      onResolve({ filter: /\/asc\.js$/ }, () => ({ path: '../../formula/asc.js', external: true })),
  };
  const made = await build({
    ...COMMON,
    entryPoints: ['dist/cli/main.js'],
    outdir,
    platform: 'node',
    format: 'esm',
    splitting: true,
    external: ['undici', 'h5wasm', 'jschardet'],
    plugins: [keepUrls, keepCompiler],
    // Some libraries are CommonJS.
    banner: {
      js: "import { createRequire as requireAt } from 'node:module'; const require = requireAt(import.meta.url);",
    },
  });
  writeNotices(made, join(outdir, 'LICENSES.txt'));
  writeFileSync(join(outdir, 'external.json'), JSON.stringify(externalPackages(made)));
  writeFileSync(launcher, "#!/usr/bin/env node\nimport('./chunks/main.js');\n");
}

// The static page and the library, as one flat folder that any host can serve.
async function bundleBrowser(outdir) {
  rmSync(outdir, { recursive: true, force: true });
  const entryPoints = {
    isobit: 'dist/index.js',
    page: 'dist/page/page.js',
    job: 'dist/page/job.js',
    'browser-worker': 'dist/runtime/wasm/browser-worker.js',
  };
  // AssemblyScript imports these only in Node.
  const external = ['fs', 'module', 'path', 'url', 'node:*'];
  const made = await build({ ...COMMON, entryPoints, outdir, format: 'esm', splitting: true, external });
  writeNotices(made, join(outdir, 'LICENSES.txt'));
  copyFileSync('dist/NOTICES.txt', join(outdir, 'NOTICES.txt'));
  copyFileSync('LICENSE', join(outdir, 'LICENSE'));
  copyFileSync('dist/runtime/wasm/isobit.wasm', join(outdir, 'isobit.wasm'));
  // A service worker is a plain script, which imports nothing.
  copyFileSync('dist/page/isolation-worker.js', join(outdir, 'isolation-worker.js'));
  for (const name of ['page.css', 'index.html']) copyFileSync(join('ts/page', name), join(outdir, name));
}

await (process.argv[2] === 'browser' ? bundleBrowser('dist/browser') : bundleCli('dist/cli/isobit.cjs'));
