// Every download here is from a server that the test starts itself.
import { existsSync, readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { nodeFileSystem } from '#dist/io/node-files.js';
import { writePdb } from '#dist/structure/formats/pdb-writer.js';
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
