// Copies what the wheel carries: the npm package's command line, the packages that it loads from outside its bundle,
// and the sidecar's sources. Usage: node tools/python-runtime.js FOLDER
import { cpSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';

const json = (path) => JSON.parse(readFileSync(path, 'utf8'));
const target = process.argv[2];
const UNUSED = /^(dist\/browser|docs)$|\.(d\.[cm]?ts|map)$/;
const copy = (path) => cpSync(path, join(target, path), { recursive: true, filter: (each) => !UNUSED.test(each) });

const { files, optionalDependencies } = json('package.json');
rmSync(target, { recursive: true, force: true });
for (const path of [...files, 'package.json', 'LICENSE']) copy(path);

const packages = new Set([...json('dist/cli/chunks/external.json'), ...Object.keys(optionalDependencies)]);
for (const name of packages) {
  const folder = `node_modules/${name}`;
  copy(folder);
  for (const needed of Object.keys(json(`${folder}/package.json`).dependencies ?? {}))
    if (!existsSync(`${folder}/node_modules/${needed}`)) packages.add(needed);
}
