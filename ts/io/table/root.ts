// ROOT files, through JSROOT: finds their trees, RNTuples and histograms, and opens one as a table.
import { InputError } from '../../base/errors.js';
import type { ByteSource } from '../../base/source.js';
import { chosenTable } from './choose.js';
import {
  type Directory,
  FileProxy,
  type Histogram,
  inflated,
  openFile,
  R__unzip,
  type RootFile,
  type Tree,
} from './jsroot.js';
import { rntupleTable } from './rntuple.js';
import { checkBlocks } from './root-checksums.js';
import { histogramTable } from './root-histogram.js';
import { treeTable } from './root-tree.js';
import type { Table } from './table.js';

inflated.check = checkBlocks;

/** Of a record's key: its length in the file, the length of its content, and its own length. */
const KEY = { stored: 0, content: 6, own: 14, bytes: 16 };
const LONGEST_PATH = 500;
const KINDS = { tree: /^(TTree|TNtupleD?)$/, rntuple: /^ROOT::RNTuple$/, histogram: /^TH[123][CSILFD]$/ };

/** An object, with the places of its records: one for each time that it was saved. */
interface Found {
  kind: string;
  records: number[];
  latest: number;
  cycle: number;
}

async function objectsIn(
  file: RootFile,
  folder: Directory,
  prefix = '',
  found = new Map<string, Found>(),
): Promise<Map<string, Found>> {
  for (const { fClassName, fName, fCycle, fSeekKey } of folder.fKeys) {
    const path = prefix + fName;
    const [kind] = Object.entries(KINDS).find(([, pattern]) => pattern.test(fClassName)) ?? [];
    const before = found.get(path);
    const newest = before && before.cycle > fCycle ? before : { latest: fSeekKey, cycle: fCycle };
    if (kind) found.set(path, { ...newest, kind, records: [...(before?.records ?? []), fSeekKey] });
    else if (/^TDirectory/.test(fClassName) && prefix.length < LONGEST_PATH)
      await objectsIn(file, await file.readDirectory(path), `${path}/`, found);
  }
  return found;
}

/** The checked content of a record that describes an object. A tree's baskets are checked as they are read. */
async function contentOf(source: ByteSource, offset: number): Promise<DataView> {
  const viewOf = async (length: number): Promise<DataView> =>
    new DataView(new Uint8Array(await source.read(offset, length)).buffer);
  const key = await viewOf(KEY.bytes);
  const stored = key.getUint32(KEY.stored);
  const content = key.getUint32(KEY.content);
  const keyLength = key.getUint16(KEY.own);
  const record = await viewOf(stored);
  const view =
    content <= stored - keyLength
      ? new DataView(record.buffer, keyLength)
      : await R__unzip(record, content, true, keyLength);
  if (!view) throw new Error(`the record at byte ${offset} does not inflate`);
  return view;
}

async function tableIn(source: ByteSource, wanted?: string): Promise<Table> {
  const { name } = source;
  const proxy = Object.assign(new FileProxy(), {
    openFile: async () => true,
    getFileName: () => 'tree.root',
    getFileSize: () => source.size,
    // Its first read may pass the end of a small file.
    readBuffer: async (offset: number, length: number) =>
      new DataView(
        new Uint8Array(await source.read(offset, offset === 0 ? Math.min(length, source.size) : length)).buffer,
      ),
  });
  const file = await openFile(proxy);
  const objects = await objectsIn(file, file);
  const paths = [...objects.keys()];
  const ofEvents = paths.filter((path) => objects.get(path)?.kind !== 'histogram');
  // NanoAOD keeps trees of runs and of metadata beside its events.
  const path = paths[chosenTable(name, paths, wanted, ofEvents.includes('Events') ? ['Events'] : ofEvents, '--tree')];
  const { kind, records, latest } = objects.get(path) as Found;
  for (const offset of [file.fSeekInfo, ...records]) if (offset > 0) await contentOf(source, offset);
  // uproot writes no description of an RNTuple's anchor, which JSROOT would need.
  if (kind === 'rntuple') return rntupleTable(source, await contentOf(source, latest));
  const object = await file.readObject(path);
  return kind === 'tree' ? treeTable(name, object as Tree) : histogramTable(name, object as Histogram);
}

export async function rootTable(source: ByteSource, wanted?: string): Promise<Table> {
  const damaged = (error: Error): never => {
    throw error instanceof InputError
      ? error
      : new InputError(
          `${source.name}: the ROOT file is damaged, or of a kind that cannot be read (${error?.message})`,
        );
  };
  const table = await tableIn(source, wanted).catch(damaged);
  return { ...table, read: (places, asText) => table.read(places, asText).catch(damaged) };
}
