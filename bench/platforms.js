// Prints the self-test's verdict and one digest of a simulated and processed sweep, in this Node and in the browsers
// found on PATH. Run it with other Nodes and builds too: every line should end alike. It needs `make browser`.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { findChromium, findProgram, QUIET_CHROMIUM, serveSite } from '../test/support/site.js';

// This also runs as text in the browsers.
async function measure({ selftest, simulateSweep, processImages, memoryFileSystem }) {
  const { passed, backends } = await selftest({ backend: 'wasm' });
  const sweep = await simulateSweep({ frames: 40, oscillation: 1, backend: 'wasm' });
  const fileSystem = memoryFileSystem(Object.entries(sweep.files));
  const { record } = await processImages({ images: ['images'], fileSystem, backend: 'wasm' });
  const all = new TextEncoder().encode(JSON.stringify([sweep.record.outputs, record.outputs]));
  const digest = new DataView(await crypto.subtle.digest('SHA-256', all)).getBigUint64(0).toString(16);
  const platform = record.versions.javascript.match(/(Node |Chrome\/|Firefox\/)[\d.]+/)[0];
  const engines = `${backends[0].checks.length} engines ${passed ? 'pass' : 'FAIL'}`;
  return `${platform}, threads: ${record.backend.threads}, ${record.seconds} s; ${engines}; outputs ${digest}`;
}

const PAGE = `<meta charset="utf-8"><script type="module">
  const line = await import('./isobit.js').then(${measure}).catch((error) => 'FAILED: ' + error.message);
  await fetch('line', { method: 'POST', body: line });
</script>`;

function firefoxFlags(profile, site) {
  // Its own traffic goes to the local server, which has nothing for it.
  const preferences = { 'network.proxy.type': 1, 'network.dns.disabled': true };
  for (const scheme of ['http', 'ssl'])
    Object.assign(preferences, {
      [`network.proxy.${scheme}`]: '127.0.0.1',
      [`network.proxy.${scheme}_port`]: Number(new URL(site.url).port),
    });
  const lines = Object.entries(preferences).map((pair) => `user_pref(${JSON.stringify(pair).slice(1, -1)});\n`);
  writeFileSync(join(profile, 'user.js'), lines.join(''));
  return ['--no-remote', '--profile', profile];
}

const chromiumFlags = (profile) => [
  ...QUIET_CHROMIUM,
  `--user-data-dir=${profile}`,
  ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
];

async function inBrowser(program, flags, path) {
  let answer;
  const answered = new Promise((resolve) => (answer = resolve));
  const site = await serveSite({ 'measure.html': () => PAGE, line: (request) => (answer(text(request)), '') });
  const profile = mkdtempSync(join(tmpdir(), 'isobit-profile-'));
  const args = ['--headless', ...flags(profile, site), `${site.url}/${path}/measure.html`];
  const browser = spawn(program, args, { stdio: 'ignore', timeout: 300_000 });
  const exited = once(browser, 'exit').then(() => `FAILED: ${program} left without an answer`);
  const line = await Promise.race([answered, exited]);
  browser.kill();
  await exited;
  site.close();
  await rm(profile, { recursive: true, maxRetries: 10 });
  return line;
}

console.log(await measure(await import('../dist/index.js')));
const browsers = [
  [findChromium(), chromiumFlags],
  [findProgram('firefox', 'firefox-esr'), firefoxFlags],
];
if (!process.argv.includes('--node-only'))
  for (const [program, flags] of browsers)
    for (const path of program ? ['plain', 'isolated'] : []) console.log(await inBrowser(program, flags, path));
