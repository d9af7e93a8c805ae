// ROOT trees whose branches hold one value for each entry, through JSROOT.
import { InputError } from '../../runtime/errors.js';
import type { ByteSource } from '../source.js';
import { type Branch, type Directory, FileProxy, openFile, type RootFile, treeProcess, TSelector } from './jsroot.js';
import { type Column, Labels, type Table } from './table.js';

async function treesIn(file: RootFile, folder: Directory, prefix = ''): Promise<string[]> {
  const paths: string[] = [];
  for (const { fClassName, fName } of folder.fKeys) {
    if (/^(TTree|TNtupleD?)$/.test(fClassName)) paths.push(prefix + fName);
    else if (/^TDirectory/.test(fClassName) && prefix.length < 500)
      paths.push(...(await treesIn(file, await file.readDirectory(prefix + fName), `${prefix}${fName}/`)));
  }
  return [...new Set(paths)];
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
  const trees = await treesIn(file, file).catch(damaged);
  const path = treeName === undefined && trees.length === 1 ? trees[0] : trees.find((tree) => tree === treeName);
  if (!path)
    throw new InputError(
      trees.length === 0 ? `${name}: it holds no TTree` : `${name}: give --tree, as one of ${trees.join(', ')}`,
    );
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
    if (entries !== tree.fEntries) damaged(new Error(`${entries} of ${tree.fEntries} entries were read`));
    return columns.map(({ values, labels }) => ({ values, labels: labels.list.length > 0 ? labels.list : undefined }));
  }

  return { name, names: leaves.map((leaf) => leaf.name), read, place: (row) => `entry ${row}` };
}
