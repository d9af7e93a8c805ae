// McStas's own example instruments, unchanged, against the value that each one's header states first.
// Usage: node bench/mcstas-examples.js [--only REGEX] [--rays N] [--threads N] [--same BACKEND] [--seconds N] [--json FILE]
//   --rays  starts with fewer rays than the example's own, or a million, and takes more until its error is small.
//   --same  runs each again on one thread of that backend, and compares every file.
// It needs $MCSTAS, with conda-forge's mcstas-core and mcstas-data, and Emscripten.
import { appendFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { differingFiles, examples, runExample } from './support/mcstas-examples.js';

/** That of McStas's own mctest. */
const TOLERANCE = 0.2;
const MOST_DEVIATION = 3;
const SMALL_ERROR = 0.1;

const text = { type: 'string' };
const { values: flags } = parseArgs({
  options: { only: text, rays: text, threads: text, same: text, seconds: text, json: text },
});

const run = (example, rays, more) =>
  runExample(example, rays, { signal: AbortSignal.timeout(1000 * Number(flags.seconds ?? 3600)), ...more });

/** mctest looks for a component of that name, and then for a file. */
function monitorOf({ result, files }, detector) {
  const index = new TextDecoder().decode(Buffer.from(files['mccode.sim']));
  const blocks = index.split('begin data').map((block) => /component: (\w+)[^]*filename: (.*)/.exec(block) ?? []);
  return (
    result.monitors[detector] ?? result.monitors[blocks.find(([, , file]) => file?.split('.')[0] === detector)?.[1]]
  );
}

async function judge(example) {
  const threads = Number(flags.threads ?? 2);
  const rays = Math.min(example.rays, Number(flags.rays ?? Infinity));
  const made = await run(example, rays, { threads });
  let [{ intensity, error } = {}, more] = [
    monitorOf(made, example.detector),
    made.result.rays === rays ? rays : Infinity,
  ];
  const isSettled = () =>
    error > 0 &&
    error < SMALL_ERROR * Math.abs(example.expected) &&
    Math.abs(intensity / example.expected - 1) < TOLERANCE;
  while (!isSettled() && more < example.rays) {
    more = Math.ceil(
      Math.min(Math.max(3, 2 * (error / (SMALL_ERROR * intensity)) ** 2 || Infinity) * more, example.rays),
    );
    ({ intensity, error } = monitorOf(await run(example, more, { threads }), example.detector) ?? {});
  }
  const gap = Math.abs(intensity - example.expected);
  const row = {
    verdict: gap <= Math.max(TOLERANCE * Math.abs(example.expected), MOST_DEVIATION * error) ? 'meets' : 'MISSES',
    ratio: intensity / example.expected,
    deviation: gap / error,
    route:
      !made.files['messages.txt'] && made.files['messages.txt'] !== ''
        ? 'built in'
        : made.notes.some((note) => /carries state/.test(note))
          ? 'in order'
          : made.notes.some((note) => /on the host, in order/.test(note))
            ? 'mixed'
            : 'parallel',
    seconds: made.seconds,
  };
  if (flags.same) {
    const again = await run(example, rays, { backend: flags.same, ...(flags.same === 'wasm' && { threads: 1 }) });
    if (differingFiles(made, again).length > 0)
      Object.assign(row, { verdict: 'DIFFERS', files: differingFiles(made, again) });
  }
  return row;
}

const rows = [];
for (const example of examples().filter(({ name }) => new RegExp(flags.only ?? '').test(name))) {
  const row = await judge(example).catch((error) => ({ verdict: 'REFUSED', reason: error.message }));
  rows.push(row);
  const { name } = example;
  const figures = ['ratio', 'deviation', 'seconds'].flatMap((key) =>
    key in row ? `${key} ${row[key].toFixed(2)}` : [],
  );
  console.log(
    [row.verdict, name, row.route, ...figures, row.files, row.reason?.slice(0, 600)].filter(Boolean).join(', '),
  );
  if (flags.json) appendFileSync(flags.json, `${JSON.stringify({ name, ...row })}\n`);
}
console.log(`${rows.filter(({ verdict }) => verdict === 'meets').length} of ${rows.length} meet their value.`);
