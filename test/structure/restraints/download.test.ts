// Every download here is from a server that the test starts itself.
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { nodeFileSystem } from '#dist/base/node-files.js';
import { writePdb } from '#dist/index.js';
import { LIBRARY_COMMIT } from '#dist/structure/restraints/library-location.js';
import { temporaryFolder } from '../../support/folders';
import { isobit } from '../../support/processes';
import { LIBRARY, modelOf, peptide, record, topologyOf } from './support.js';

/** Serves the library, but for the paths in `instead`. */
async function serve(instead = {}) {
  const asked = [];
  const server = createServer(({ url }, response) => {
    const file = url.replace('/library/', '');
    asked.push(file);
    if (instead[file]) instead[file](response);
    else response.writeHead(LIBRARY[file] ? 200 : 404).end(LIBRARY[file]);
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => server.close());
  return { asked, from: `http://127.0.0.1:${server.address().port}/library/` };
}

const model = modelOf([...peptide('AA'), record('HOH', 7, 'O', [20, 0, 0]), record('ZN', 8, 'ZN', [9, 20, 0])]);

test('it fetches what the model needs into the cache, once', async () => {
  const { asked, from } = await serve();
  const cwd = temporaryFolder({ 'model.pdb': writePdb(model) });
  const download = () =>
    isobit(['monomers', 'model.pdb', '--from', from], { cwd, env: { ISOBIT_CACHE: join(cwd, 'cache') } });
  expect(await download()).toMatchObject({ status: 0, stdout: expect.stringContaining('3 files downloaded') });
  expect(asked.splice(0).sort()).toEqual(['a/ALA.cif', 'ener_lib.cif', 'list/mon_lib_list.cif', 'z/ZN.cif']);
  const monlib = join(cwd, 'cache', readdirSync(join(cwd, 'cache'))[0]);
  expect((await topologyOf(model, { files: nodeFileSystem, monlib })).links).toHaveLength(1);
  expect((await download()).stdout).toContain('0 files downloaded, 3 there already');
  expect(asked).toEqual(['z/ZN.cif']);
});

test('it goes through a proxy, and waits when it is told to', async () => {
  const { asked, from } = await serve();
  const times = [];
  const proxy = createServer(async ({ url }, response) => {
    if (url.endsWith('ALA.cif') && times.push(Date.now()) === 1)
      return response.writeHead(429, { 'retry-after': 2 }).end();
    const body = LIBRARY[url.replace(from, '')];
    return response.writeHead(body ? 200 : 404).end(body);
  });
  await new Promise((resolve) => proxy.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => proxy.close());
  const cwd = temporaryFolder({ 'model.pdb': writePdb(model) });
  const env = { http_proxy: `http://127.0.0.1:${proxy.address().port}`, no_proxy: '', NO_PROXY: '' };
  const { stdout } = await isobit(['monomers', 'model.pdb', '--from', from, '--into', 'lib'], { cwd, env });
  expect([stdout, asked]).toEqual([expect.stringContaining('3 files downloaded'), []]);
  expect(times[1] - times[0]).toBeGreaterThan(1900);
});

test("a file is kept only if it has git's id for it", async () => {
  const idOf = (input) => execFileSync('git', ['hash-object', '--stdin'], { input, encoding: 'utf8' }).trim();
  const listing = (entries) => (response) =>
    response.end(JSON.stringify({ tree: Object.entries(entries).map(([path, sha]) => ({ path, sha })) }));
  const folders = { a: 'a'.repeat(40), list: 'b'.repeat(40) };
  const { from } = await serve({
    [`trees/${LIBRARY_COMMIT}`]: listing({ ...folders, 'ener_lib.cif': idOf(LIBRARY['ener_lib.cif']) }),
    [`trees/${folders.a}`]: listing({ 'ALA.cif': idOf(`${LIBRARY['a/ALA.cif']} `) }),
    [`trees/${folders.list}`]: listing({ 'mon_lib_list.cif': idOf(LIBRARY['list/mon_lib_list.cif']) }),
  });
  const cwd = temporaryFolder({ 'model.pdb': writePdb(model) });
  const words = ['monomers', 'model.pdb', '--from', from, '--digests', `${from}trees`, '--into', 'lib'];
  expect(await isobit(words, { cwd })).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/ALA.cif: its digest/),
  });
  expect(readdirSync(join(cwd, 'lib')).sort()).toEqual(['ener_lib.cif', 'list']);
});

test.each([
  ['no such monomer', (response) => response.writeHead(404).end(), 2, /has no ALA.*--ligand/],
  ['a failing server', (response) => response.writeHead(503).end(), 1, /ALA.cif: the server answered 503/],
  ['a web page', (response) => response.end('<html>Sign in</html>'), 2, /ALA.cif.*not a CIF file/],
  [
    'a cut connection',
    (response) => response.writeHead(200, { 'content-length': 9999 }).write('data_x', () => response.destroy()),
    1,
    /ALA.cif: .*run it again/,
  ],
])('%s is reported, and leaves no file behind', async (_, answer, status, message) => {
  const { from } = await serve({ 'a/ALA.cif': answer });
  const cwd = temporaryFolder({ 'model.pdb': writePdb(model) });
  expect(await isobit(['monomers', 'model.pdb', '--from', from, '--into', 'lib'], { cwd })).toMatchObject({
    status,
    stderr: expect.stringMatching(message),
  });
  expect(['a', 'ener_lib.cif'].map((name) => existsSync(join(cwd, 'lib', name)))).toEqual([false, true]);
});
