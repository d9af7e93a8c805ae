// `isobit monomers`: downloads the library's files that some models need. Nothing else in isobit uses the network.
import { existsSync } from 'node:fs';
import { mkdir, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { AnalysisError, InputError } from '../../base/errors.js';
import { nodeFileSystem } from '../../base/node-files.js';
import { decodeText, parseCif } from '../../io/cif.js';
import { readFile } from '../../io/compression.js';
import { readModel } from '../formats/model-reader.js';
import { isWater } from '../model.js';
import { LIBRARY_COMMIT, LIST_FILE, TYPES_FILE, libraryCache, monomerFile } from './library-location.js';
import { loneAtom, readDictionaries, residueTypes } from './library.js';
import { blobId, GitDigests } from './node-git-digests.js';
import { Downloader } from './node-web.js';

export interface DownloadOptions {
  /** PDB or mmCIF files. */
  models: string[];
  /** The cache by default, where `refine` looks when it is given no library. */
  into?: string;
  /** The address of a copy of the library. */
  from?: string;
  /** The address of the git trees that the files are checked against: GitHub's, unless `from` is given. */
  digests?: string;
  /** Dictionaries whose monomers need no download. */
  ligand?: string[];
  signal?: AbortSignal;
}

export interface Download {
  folder: string;
  fetched: string[];
  /** Were there already. */
  kept: string[];
  /** Residue names that the library lacks. */
  unknown: string[];
}

const UPSTREAM = `https://raw.githubusercontent.com/MonomerLibrary/monomers/${LIBRARY_COMMIT}`;
const UPSTREAM_TREES = 'https://api.github.com/repos/MonomerLibrary/monomers/git/trees';
const AT_ONCE = 6;

/** A file shows under its name only when it is whole. */
async function store(path: string, bytes: Uint8Array): Promise<void> {
  const part = `${path}.${process.pid}.part`;
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(part, bytes);
    await rename(part, path);
  } catch (error) {
    await rm(part, { force: true }).catch(() => {});
    throw new InputError(`${path}: cannot be written (${(error as NodeJS.ErrnoException).code})`);
  }
}

export async function downloadMonomers({
  models,
  into,
  from = UPSTREAM,
  digests = from === UPSTREAM ? UPSTREAM_TREES : undefined,
  ligand,
  signal,
}: DownloadOptions): Promise<Download> {
  const folder = into ?? libraryCache();
  if (!folder) throw new InputError('there is no home folder for the cache: give --into');
  for (const [flag, address] of Object.entries({ from, digests }))
    if (address !== undefined && !/^https?:\/\/./.test(address))
      throw new InputError(`--${flag} must be an http or https address, not ${address}`);
  const download: Download = { folder, fetched: [], kept: [], unknown: [] };
  const own = new Set((await readDictionaries(nodeFileSystem, ligand)).monomers.map(({ name }) => name));
  // Each file with the category that it must hold, and the residue that cannot do without it.
  const wanted = new Map<string, { category: string; residue?: string }>([
    [LIST_FILE, { category: 'chem_link' }],
    [TYPES_FILE, { category: 'lib_atom' }],
  ]);
  for (const path of models) {
    const model = readModel(await readFile(nodeFileSystem, path), path);
    for (const residue of residueTypes(model)) {
      if (own.has(residue.name) || isWater(residue)) continue;
      const file = monomerFile(residue.name);
      if (file) wanted.set(file, { category: 'chem_comp_atom', residue: loneAtom(model, residue) ? '' : residue.name });
      else download.unknown.push(residue.name);
    }
  }

  const downloader = new Downloader(signal);
  const expected = digests && new GitDigests(downloader, digests.replace(/\/+$/, ''), LIBRARY_COMMIT);
  const queue = [...wanted];
  const work = async (): Promise<void> => {
    for (let next = queue.shift(); next; next = queue.shift()) {
      const [file, { category, residue }] = next;
      const [path, address] = [join(folder, file), `${from.replace(/\/+$/, '')}/${file}`];
      if (existsSync(path) || existsSync(`${path}.gz`)) {
        download.kept.push(file);
        continue;
      }
      const bytes = await downloader.get(address);
      if (!bytes && residue === undefined)
        throw new InputError(`${from}: not a CCP4 monomer library, as it has no ${file}`);
      if (!bytes && residue) download.unknown.push(residue);
      if (!bytes) continue;
      // A proxy's sign-in page must not end up in the cache.
      if (!parseCif(decodeText(bytes), address).some((block) => block.table(category).rows))
        throw new InputError(`${address}: not a file of the monomer library`);
      if (expected && (await expected.of(file)) !== blobId(bytes))
        throw new AnalysisError(`${address}: its digest is not that of the library's file, so it is not kept`);
      await store(path, bytes);
      download.fetched.push(file);
    }
  };
  const failure = (await Promise.allSettled(Array.from({ length: AT_ONCE }, work))).find(
    (end) => end.status === 'rejected',
  );
  await downloader.close();
  if (failure) throw failure.reason;
  for (const list of [download.fetched, download.kept, download.unknown]) list.sort();
  return download;
}
