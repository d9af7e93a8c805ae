// ROOT trees whose branches hold one value for each entry, through JSROOT.
import { InputError } from '../../base/errors.js';
import type { ByteSource } from '../../base/source.js';
import {
  type Branch,
  type Directory,
  FileProxy,
  inflated,
  openFile,
  R__unzip,
  type RootFile,
  treeProcess,
  TSelector,
} from './jsroot.js';
import { checkBlocks } from './root-checksums.js';
import { type Column, Labels, type Table } from './table.js';

inflated.check = checkBlocks;

/** Of a record's key: its length in the file, the length of its content, and its own length. */
const KEY = { stored: 0, content: 6, own: 14, bytes: 16 };
const LONGEST_PATH = 500;

/** Each tree's path, with the places of its records: one for each time that it was saved. */
async function treesIn(
  file: RootFile,
  folder: Directory,
  prefix = '',
  found = new Map<string, number[]>(),
): Promise<Map<string, number[]>> {
  for (const { fClassName, fName, fSeekKey } of folder.fKeys) {
    const path = prefix + fName;
    if (/^(TTree|TNtupleD?)$/.test(fClassName)) found.set(path, [...(found.get(path) ?? []), fSeekKey]);
    else if (/^TDirectory/.test(fClassName) && prefix.length < LONGEST_PATH)
      await treesIn(file, await file.readDirectory(path), `${path}/`, found);
  }
  return found;
}

/** For the records that describe a tree. Its baskets are checked as they are read. */
async function checkRecord(source: ByteSource, offset: number): Promise<void> {
  const viewOf = async (length: number): Promise<DataView> =>
    new DataView(new Uint8Array(await source.read(offset, length)).buffer);
  const key = await viewOf(KEY.bytes);
  const stored = key.getUint32(KEY.stored);
  const content = key.getUint32(KEY.content);
  const keyLength = key.getUint16(KEY.own);
  if (content <= stored - keyLength) return;
  if (!(await R__unzip(await viewOf(stored), content, true, keyLength)))
    throw new Error(`the record at byte ${offset} does not inflate`);
}

interface Leaf {
  name: string;
  branch: Branch;
  /** Of a branch that is a list of leaves. */
  member?: string;
}

function leavesOf({ fBranches }: Branch): Leaf[] {
  return (fBranches?.arr ?? []).flatMap((branch): Leaf[] => {
    if (branch.fBranches?.arr.length) return leavesOf(branch);
    const members = (branch.fLeaves?.arr ?? []).map(({ fName }) => fName);
    return members.length > 1
      ? members.map((member) => ({ name: `${branch.fName}.${member}`, branch, member }))
      : [{ name: branch.fName, branch }];
  });
}

export async function rootTable(source: ByteSource, treeName?: string): Promise<Table> {
  const { name } = source;
  const damaged = (error: Error): never => {
    throw error instanceof InputError
      ? error
      : new InputError(`${name}: the ROOT file is damaged, or of a kind that cannot be read (${error?.message})`);
  };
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
  const file = await openFile(proxy).catch(damaged);
  const records = await treesIn(file, file).catch(damaged);
  const trees = [...records.keys()];
  const path = treeName === undefined && trees.length === 1 ? trees[0] : trees.find((tree) => tree === treeName);
  if (!path)
    throw new InputError(
      trees.length === 0 ? `${name}: it holds no TTree` : `${name}: give --tree, as one of ${trees.join(', ')}`,
    );
  for (const offset of [file.fSeekInfo, ...(records.get(path) ?? [])])
    if (offset > 0) await checkRecord(source, offset).catch(damaged);
  const tree = await file.readObject(path).catch(damaged);
  const leaves = leavesOf(tree);

  async function read(places: readonly number[], asText: ReadonlySet<number>): Promise<Column[]> {
    const columns = places.map(() => ({ values: new Float64Array(tree.fEntries), labels: new Labels() }));
    const branches = [...new Set(places.map((place) => leaves[place].branch))];
    const keys = places.map((place) => `branch${branches.indexOf(leaves[place].branch)}`);
    const selector = new TSelector();
    branches.forEach((branch, i) => selector.addBranch(branch, `branch${i}`));
    let entries = 0;
    let unreadable: string | undefined;
    selector.Process = () => {
      places.forEach((place, k) => {
        const { member, name } = leaves[place];
        const whole = selector.tgtobj[keys[k]];
        const value = member ? (whole as Record<string, unknown>)[member] : whole;
        if (typeof value === 'string' && asText.has(place)) columns[k].values[entries] = columns[k].labels.code(value);
        else if (typeof value === 'object' || typeof value === 'string') unreadable ??= name;
        else columns[k].values[entries] = Number(value);
      });
      entries++;
    };
    if (tree.fEntries > 0) await treeProcess(tree, selector).catch(damaged);
    if (unreadable) throw new InputError(`${name}: branch ${unreadable} does not hold one number for each entry`);
    if (entries !== tree.fEntries)
      damaged(
        new Error(`a basket fails its checksum or does not inflate, after ${entries} of ${tree.fEntries} entries`),
      );
    return columns.map(({ values, labels }) => ({ values, labels: labels.list.length > 0 ? labels.list : undefined }));
  }

  return { name, names: leaves.map((leaf) => leaf.name), read, place: (row) => `entry ${row}` };
}
