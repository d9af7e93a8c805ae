// Each command on simulated input of any size. A file in bench/workloads/ exports a list of:
//   name    the command
//   size    (scale) => the input's size in words; scale 1 is a usual job of 1 to 3 CPU seconds on WebAssembly
//   args    async (scale) => the command line, having made its input under `scratch`; scale runs from 0.1 to 10
//   holds   (result) => whether result.json is right
import { readdirSync } from 'node:fs';

/** Those of the named commands, or all. */
export async function workloads(names) {
  const folder = new URL('../workloads/', import.meta.url);
  const areas = await Promise.all(readdirSync(folder).map((file) => import(new URL(file, folder))));
  return areas.flatMap((area) => area.default).filter(({ name }) => names.length === 0 || names.includes(name));
}
