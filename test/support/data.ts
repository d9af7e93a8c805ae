import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe } from 'vitest';

const root = process.env.ISOBIT_DATA ?? resolve(import.meta.dirname, '../../../shared/data');

export const dataPath = (...parts) => join(root, ...parts);

/** A suite on the public data sets, skipped where they are absent. */
export function describeWithData(name, body) {
  if (existsSync(root)) return describe(name, body);
  console.warn(`skipping "${name}": no test data at ${root} (set ISOBIT_DATA)`);
  return describe.skip(name, () => {});
}

export const readReference = (...parts) => JSON.parse(readFileSync(dataPath(...parts, 'reference.json'), 'utf8'));

/** Rows of a numeric CSV file, which may be stored gzipped. */
export function readTable(...parts) {
  const path = dataPath(...parts);
  const text = existsSync(path) ? readFileSync(path, 'utf8') : gunzipSync(readFileSync(`${path}.gz`)).toString();
  const [names, ...rows] = text
    .split('\n')
    .filter((line) => line && !line.startsWith('#'))
    .map((line) => line.trim().split(','));
  return rows.map((row) => Object.fromEntries(names.map((name, i) => [name, Number(row[i])])));
}
