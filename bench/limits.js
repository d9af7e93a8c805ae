// Limits of HistFactory workspaces. $PYTHON with pyhf gives the peer.
// Jobs: asymptotic, toys; on request, agreement ($SEEDS, or 50, random workspaces, and any that $WORKSPACES lists with commas).
import { readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fit } from '../dist/index.js';
import { randomWorkspace } from '../test/support/workspaces.js';
import { best, isobit, scratch } from './support/measure.js';
import { fastest, peerIn } from './support/peers.js';
import { check, clock, named, onCard, row, runFlags, runOptions, wanted } from './support/rows.js';

const TOLERANCE = 0.005;
const SEEDS = Number(process.env.SEEDS ?? 50);

function saved(name, workspace) {
  writeFileSync(join(scratch, name), JSON.stringify(workspace));
  return join(scratch, name);
}

function asymptotic() {
  const path = saved('medium.json', randomWorkspace(3, { bins: [6, 6], variations: 12 }));
  const ours = best(3, () => isobit('fit', 'fit', path, '--limit', 'mu', ...runFlags), clock);
  const { upper, expected } = ours.result.limits.mu;
  const theirs = onCard ? undefined : peerIn('inference.py', 'limit', path);
  const ratios = theirs ? [upper / theirs.upper, ...expected.map((limit, k) => limit / theirs.expected[k])] : [];
  row({
    job: `\`fit --limit\`: a workspace of ${ours.result.free.length} parameters`,
    holds: ratios.every((ratio) => Math.abs(ratio - 1) < TOLERANCE),
    seconds: ours[clock],
    peer: theirs && { name: 'pyhf', seconds: theirs.cpu },
    target: onCard ? undefined : { timesPeer: 10 },
    // Six limits and the data's fit need about 30 fits, each of a few Hessians.
    work: { command: true, f64: 30 * 3 * 12 * ours.result.free.length ** 2, trips: 30 },
  });
}

async function toys() {
  const data = saved('large.json', randomWorkspace(1, { bins: [50, 50], variations: 49, perBin: false }));
  const count = onCard ? 10_000 : 200;
  const ours = await fastest(1, () => fit({ data, limit: ['mu'], toys: count, ...runOptions }));
  const { result } = await fit({ data, limit: ['mu'], ...runOptions });
  const { upper, upperError } = ours.value.result.limits.mu;
  row({
    job: `\`fit --limit\`: ${count.toLocaleString('en')} toys at 20 points, 100 bins, 50 nuisance parameters`,
    holds: Math.abs(upper - result.limits.mu.upper) < 4 * upperError + 0.03 * upper,
    seconds: ours[clock],
    target: onCard ? { seconds: 10 } : undefined,
    // Each of 61 fits for a toy needs one Hessian, and six gradients of 6,000 cells of shape variations.
    work: { f64: 61 * count * (100 * 51 * 51 + 51 ** 3 / 3 + 6 * 8 * 6000), trips: 21 },
  });
}

/** CLs falls at least as the third power of a limit at 95%, which turns pyhf's CLs at ours into a bound on their ratio. */
async function agreement() {
  const paths = [
    ...Array.from({ length: SEEDS }, (_, seed) => saved(`seed${seed}.json`, randomWorkspace(seed))),
    ...(process.env.WORKSPACES?.split(',') ?? []),
  ];
  const results = [];
  for (const data of paths) {
    const { poi } = JSON.parse(readFileSync(data, 'utf8')).measurements[0].config;
    const { result, failure } = await fit({ data, limit: [poi], significance: poi, ...runOptions });
    check(!failure, `${data}: ${failure}`);
    results.push({ ...result, limits: [result.limits[poi].upper, ...result.limits[poi].expected] });
  }
  const cases = paths.map((path, k) => [path, JSON.stringify(results[k].limits)]);
  const all = peerIn('inference.py', 'many', 'check', JSON.stringify(cases));
  const worst = { limit: 0, significance: 0, nll: 0 };
  for (const [k, theirs] of all.entries()) {
    const { significance, discovery, nll, free } = results[k];
    const apart = (ours, other) => Math.abs(ours - Math.max(other, 0)) / Math.max(other, 1);
    const found = {
      limit: Math.max(...theirs.cls.map((cls) => Math.abs(Math.log(cls / 0.05)) / 3)),
      significance: Math.max(apart(significance, theirs.significance), apart(discovery.expected, theirs.expected)),
      nll: Math.abs(nll - theirs.nll),
    };
    for (const key of Object.keys(worst)) worst[key] = Math.max(worst[key], found[key]);
    if (k >= SEEDS || Object.values(found).some((value) => !(value < TOLERANCE / 5)))
      console.error(`${basename(paths[k])}, ${free.length} parameters:`, found, {
        ours: { significance, nll },
        theirs,
      });
  }
  console.error(`The greatest differences from pyhf in ${paths.length} workspaces:`, worst);
  check(worst.limit < TOLERANCE && worst.significance < TOLERANCE, 'pyhf differs');
}

for (const [name, job] of Object.entries({ asymptotic, toys })) if (wanted(name)) await job();
if (named('agreement')) await agreement();
