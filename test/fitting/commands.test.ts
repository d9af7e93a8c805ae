import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { temporaryFolder } from '../support/folders.js';
import { isobit } from '../support/processes.js';

const MODEL = `# One file serves every command.
pdf add(f, gaussian(x, mean, sigma),   # the peak
        exponential(x, c))
range x = 0:10
param f = 0.5 : 0 : 1
param mean = 4.5
param sigma = 1 : 0 :
param c = -0.1
`;

test('simulate, fit from a model file, and verify', async () => {
  const cwd = temporaryFolder({ 'peak.model': MODEL });
  const run = (line) => isobit(`${line} --backend wasm`.split(' '), { cwd });
  expect(await run('simulate events --events 5000 --out sim')).toMatchObject({ status: 0 });
  const { stdout, status } = await run('fit sim/events.csv --model peak.model --fix c=-0.3 --minos --out fit --json');
  expect(status).toBe(0);
  const [{ parameters }, truth] = [
    JSON.parse(stdout),
    JSON.parse(readFileSync(join(cwd, 'sim/result.json'))).parameters,
  ];
  for (const [name, { value, error }] of Object.entries(parameters))
    expect(Math.abs(value - truth[name].value)).toBeLessThanOrEqual(3 * error);
  expect((await run('verify fit')).stdout).toMatch(/Reproduced to the byte/);
});

test('an invalid fit is written and exits 1, and names stay text', async () => {
  const cwd = temporaryFolder({ 'a.csv': '=x,<script>y</script>\n1,2\n2,4.1\n3,5.9\n' });
  const formula = '`<script>y</script>` ~ (a + b) * `=x`';
  const { status, stderr } = await isobit(
    ['curve', 'a.csv', '--formula', formula, '--param', 'a=1', '--param', 'b=2', '--out', 'o'],
    { cwd },
  );
  expect([status, stderr]).toEqual([1, expect.stringMatching(/the fit is invalid/)]);
  const [result, page, table] = ['result.json', 'report.html', 'residuals.csv'].map((name) =>
    readFileSync(join(cwd, 'o', name), 'utf8'),
  );
  expect(JSON.parse(result).valid).toBe(false);
  expect(page).not.toContain('<script>');
  expect(table).toMatch(/^row,'=x,/);
});
