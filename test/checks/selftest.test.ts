import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { describeSelftest, selftest } from '#dist/checks/selftest.js';
import { DIGESTS } from '#dist/conformance/digests/index.js';
import { ENGINES } from '#dist/conformance/engines.js';
import { engineTable } from '../../tools/engine-table.js';

test('every engine gives its shipped digest (after a deliberate change, run `make digests`)', async () => {
  expect(Object.keys(DIGESTS).sort()).toEqual(ENGINES.map(({ name }) => name).sort());
  expect(describeSelftest(await selftest({ backend: 'wasm' }))).toMatch(
    /^wasm .* (\d+) of \1 engines.*\nThe self-test passed/,
  );
});

test('a wrong digest fails, and names the engine', async () => {
  const shipped = DIGESTS['core.sum'];
  onTestFinished(() => void (DIGESTS['core.sum'] = shipped));
  DIGESTS['core.sum'] = DIGESTS['core.scan'];
  const findings = await selftest({ only: 'core.s' });
  expect(findings.passed).toBe(false);
  expect(findings.backends[0].checks.map(({ engine, status }) => [engine, status])).toEqual([
    ['core.sum', 'failed'],
    ['core.scan', 'identical'],
    ['core.sort', 'identical'],
  ]);
});

test('docs/engines.md lists the engines as they are declared (after a change, run `make digests`)', () => {
  expect(readFileSync(new URL('../../docs/engines.md', import.meta.url), 'utf8')).toBe(engineTable());
});
