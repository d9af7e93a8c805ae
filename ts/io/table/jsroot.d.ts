// The little of JSROOT that root.ts uses. The build makes this module with tools/bundle-jsroot.js.
export interface Key {
  fClassName: string;
  fName: string;
  fCycle: number;
}
export interface Directory {
  fKeys: Key[];
}
export interface RootFile extends Directory {
  readObject(path: string): Promise<Tree>;
  readDirectory(path: string): Promise<Directory>;
}
export interface Branch {
  fName: string;
  fBranches?: { arr: Branch[] };
  fLeaves?: { arr: { fName: string }[] };
}
export interface Tree extends Branch {
  fEntries: number;
}

export class FileProxy {
  openFile(): Promise<boolean>;
  getFileName(): string;
  getFileSize(): number;
  readBuffer(offset: number, length: number): Promise<DataView>;
}
export class TSelector {
  tgtobj: Record<string, unknown>;
  addBranch(branch: Branch, name: string): number;
  Process(entry: number): void;
}
export function openFile(proxy: FileProxy): Promise<RootFile>;
export function treeProcess(tree: Tree, selector: TSelector): Promise<unknown>;
