// The little of JSROOT that root.ts uses. The build makes this module with tools/bundle-jsroot.js.
export interface Key {
  fClassName: string;
  fName: string;
  fCycle: number;
  fSeekKey: number;
}
export interface Directory {
  fKeys: Key[];
}
export interface RootFile extends Directory {
  /** Where the descriptions of the classes are. */
  fSeekInfo: number;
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
/** `check` is called with every record that is inflated, and may throw. */
export const inflated: { check(stored: DataView, offset: number, content: DataView): Promise<void> };
export function R__unzip(stored: DataView, size: number, quiet: boolean, offset: number): Promise<DataView | null>;
export function openFile(proxy: FileProxy): Promise<RootFile>;
export function treeProcess(tree: Tree, selector: TSelector): Promise<unknown>;
