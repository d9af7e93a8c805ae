// Writes the module that the page's forms and examples come from. Usage: node tools/page-catalogue.js OUT EXAMPLE...
import { readFileSync, writeFileSync } from 'node:fs';
import { describeCommand } from '../dist/serve/catalogue.js';
import { COMMANDS } from '../dist/serve/commands.js';

const [out, ...examples] = process.argv.slice(2);
const catalogue = {};
for (const [name, load] of Object.entries(COMMANDS)) {
  // Of the options that commands share, only the seed has a meaning in a browser.
  const { options, common } = await load();
  catalogue[name] = describeCommand(name, { options, common: common.seed ? { seed: common.seed } : {} });
}
const files = Object.fromEntries(examples.map((path) => [path, readFileSync(path, 'utf8')]));
writeFileSync(
  out,
  `export const CATALOGUE = ${JSON.stringify(catalogue)};\nexport const EXAMPLE_FILES = ${JSON.stringify(files)};\n`,
);
