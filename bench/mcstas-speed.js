// Thirty of McStas's examples, compiled: their speed beside McStas, on one thread of WebAssembly and on a card, and
// whether both give the same bytes and McStas's totals. Compiling is not timed.
// Usage: node bench/mcstas-speed.js [--backend cuda] [--jobs N] [NAME...]
// It needs what bench/mcstas-examples.js needs, and gcc. With --jobs, that many are checked at once, each on one core.
import { execFile } from 'node:child_process';
import { parseArgs, promisify } from 'node:util';
import {
  buildPeer,
  deviationsFrom,
  differingFiles,
  examples,
  median,
  runExample,
  timePeer,
} from './support/mcstas-examples.js';

const THIRTY = `BNL_H8 BTsimple ESS_IN5_reprate FZJ_KWS2_Lens FZJ_SANS_KWS2_AnySample Gallmeier_SNS_decoupled_poisoned
  HZB_FLEX ILL_D4 ILL_H142_simple ILL_H512_D22 ILL_IN13 ISIS_GEM ISIS_Prisma2 PSI_DMC PSI_Focus PSI_ICON PSI_source
  SEMSANS_instrument SESANS_Delft SNS_ARCS SNS_analytic_test TAS1_Diff_Powder TAS1_Powder Test_FZP_simple
  Test_SasView_guinier WOFSANS templateDIFF templateLaue templateSANS templateTAS`.split(/\s+/);
/** The card is given what takes McStas an hour, and is stopped after some seconds. */
const [PEER_SECONDS, CARD_SECONDS] = [3600, 2.3];
/** By then the card has started. */
const STARTED_RAYS = 80_000;

const text = { type: 'string' };
const { values: flags, positionals } = parseArgs({
  options: { backend: text, jobs: text, child: { type: 'boolean' } },
  allowPositionals: true,
});
const chosen = examples().filter(({ name }) => (positionals.length > 0 ? positionals : THIRTY).includes(name));

const cpuSeconds = () => (process.cpuUsage().user + process.cpuUsage().system) / 1e6;

/** In CPU time: while each traces, and for the whole of each run, from reading the instrument to its last file. */
async function check(example) {
  const peer = timePeer(buildPeer(example), example);
  await runExample(example, 10, { threads: 1 });
  const [marks, before] = [[], cpuSeconds()];
  const onProgress = ({ done }) => done > 0.2 && done < 1 && marks.push([done, cpuSeconds()]);
  const ours = await runExample(example, peer.rays, { threads: 1, onProgress });
  const [whole, [from, first], [to, last]] = [cpuSeconds() - before, marks[0], marks.at(-1)];
  const peerTracing = peer.seconds - peer.startSeconds;
  const row = {
    peerRate: peer.rays / peerTracing,
    wasmSteady: (peerTracing * (to - from)) / (last - first),
    monitors: deviationsFrom(peer, ours.result).length,
    furthest: Math.max(0, ...deviationsFrom(peer, ours.result).map(Math.abs)),
    wasmWhole: peer.seconds / whole,
  };
  if (!flags.backend) return row;
  const theirs = await runExample(example, peer.rays, { backend: flags.backend, threads: 2 });
  const onHost = theirs.notes.map((note) => /^(\d+)% of the rays/.exec(note)?.[1]).find(Boolean) ?? 0;
  return { ...row, differing: differingFiles(ours, theirs).length, onHost: Number(onHost), firstRun: theirs.seconds };
}

/** Rays a second: once the card has started, and from the command's start. */
async function cardRates(example, peerRate) {
  const [rays, marks, started] = [Math.ceil(peerRate * PEER_SECONDS), [], performance.now()];
  const onProgress = ({ done = 0 }) =>
    done * rays > STARTED_RAYS && marks.push([done * rays, (performance.now() - started) / 1000]);
  const signal = AbortSignal.timeout(1000 * CARD_SECONDS);
  await runExample(example, rays, { backend: flags.backend, onProgress, signal }).catch(
    () => signal.aborted || Promise.reject(new Error(example.name)),
  );
  const [[firstRays, first] = [], [lastRays, last] = []] = [marks[0], marks.at(-1)];
  const whole = lastRays / last || 0;
  return { whole, steady: (lastRays - firstRays) / (last - first) || whole };
}

async function checkAll() {
  const [waiting, rows] = [[...chosen], new Map()];
  async function work() {
    for (let example; (example = waiting.shift());) {
      const words = [process.argv[1], '--child', ...(flags.backend ? ['--backend', flags.backend] : []), example.name];
      const { stdout, stderr } = await promisify(execFile)(process.execPath, words).catch((error) => error);
      if (stdout) rows.set(example, JSON.parse(stdout));
      console.log(example.name, stdout.trim().replace(/(\.\d\d)\d+/g, '$1') || `FAILED: ${stderr.slice(-400)}`);
    }
  }
  await Promise.all(Array.from({ length: Number(flags.jobs ?? 1) }, work));
  return rows;
}

if (flags.child) console.log(JSON.stringify(await check(chosen[0])));
else {
  const rows = await checkAll();
  const medianOf = (key) => median([...rows.values()].map((row) => row[key])).toFixed(2);
  console.log(
    `One thread of WebAssembly: a median of ${medianOf('wasmSteady')} times McStas, or ${medianOf('wasmWhole')} with the start, over ${rows.size}.`,
  );
  if (flags.backend) {
    console.log(
      `${[...rows.values()].filter(({ differing }) => differing === 0).length} have the same bytes on ${flags.backend}.`,
    );
    for (const [example, row] of rows) {
      const { whole, steady } = await cardRates(example, row.peerRate);
      Object.assign(row, { whole: whole / row.peerRate, steady: steady / row.peerRate });
      console.log(`${example.name}: ${row.steady.toFixed(0)} times, or ${row.whole.toFixed(0)} with its start`);
    }
    console.log(
      `${flags.backend}: a median of ${medianOf('steady')} times one core of McStas, or ${medianOf('whole')} with the start.`,
    );
  }
}
