// Publishes each command's two schemas as JSON Schemas. Usage: node tools/json-schemas.js FOLDER
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { ANALYSES } from '../dist/pipelines/analyses.js';
import { RESULT_SCHEMAS } from '../dist/pipelines/result-schemas.js';

/** JSON has no NaN and no infinity, so a figure that is not known is written as null. */
function allowNull({ jsonSchema }) {
  if (jsonSchema.type === 'number') jsonSchema.type = ['number', 'null'];
}

const folder = process.argv[2];
rmSync(folder, { recursive: true, force: true });
mkdirSync(folder, { recursive: true });
for (const [name, load] of Object.entries(ANALYSES)) {
  const schemas = {
    options: z.toJSONSchema((await load()).options),
    result: z.toJSONSchema(RESULT_SCHEMAS[name], { override: allowNull }),
  };
  for (const [kind, schema] of Object.entries(schemas)) {
    const titled = { title: `The ${kind} of isobit ${name}`, ...schema };
    writeFileSync(join(folder, `${name.replace(' ', '-')}.${kind}.json`), `${JSON.stringify(titled, null, 2)}\n`);
  }
}
