// Writes the module that holds the build's id: a digest of all that decides its results. Usage: node tools/build-id.js OUT FILE...
import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';

const [out, ...sources] = process.argv.slice(2);
const hash = createHash('sha256');
for (const path of sources.sort()) {
  const bytes = readFileSync(path);
  hash.update(`${path}\0${bytes.length}\0`).update(bytes);
}
mkdirSync(dirname(out), { recursive: true });
writeFileSync(out, `export const BUILD = '${hash.digest('hex').slice(0, 16)}';\n`);
