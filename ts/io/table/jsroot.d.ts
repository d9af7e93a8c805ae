// The little of JSROOT that the readers of ROOT files use. The build makes this module with tools/bundle-jsroot.js.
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
  readObject(path: string): Promise<unknown>;
  readDirectory(path: string): Promise<Directory>;
}
export interface Leaf {
  _typename: string;
  fName: string;
  fTitle: string;
  /** Ours, for a leaf of packed floats: the bundle hands it to the leaf's streamer. */
  $packing?: { fFactor: number; fXmin: number };
}
export interface Branch {
  fName: string;
  fBranches?: { arr: Branch[] };
  fLeaves?: { arr: Leaf[] };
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
export interface HistogramAxis {
  fNbins: number;
  fXmin: number;
  fXmax: number;
  fXbins: ArrayLike<number>;
}
export interface Histogram extends Record<'fXaxis' | 'fYaxis' | 'fZaxis', HistogramAxis> {
  _typename: string;
  fArray: ArrayLike<number | bigint>;
  fSumw2: ArrayLike<number>;
}
export interface Locator {
  offset: bigint;
  size: number;
}
export interface Page {
  numElements: bigint;
  hasChecksum: boolean;
  locator: Locator;
}
export interface ColumnPages {
  pages: Page[];
  isSuppressed: boolean;
}
export interface ColumnDescription {
  coltype: number;
  bitsOnStorage: number;
  fieldId: number;
  firstElementIndex: bigint | null;
  minValue: number;
  maxValue: number;
}
export class RNTupleDescriptorBuilder {
  fieldDescriptors: {
    fieldName: string;
    typeName: string;
    parentFieldId: number;
    structRole: number;
    arraySize: bigint | null;
  }[];
  columnDescriptors: ColumnDescription[];
  aliasColumns: { physicalColumnId: number; fieldId: number }[];
  clusterGroups: { pageListLocator: Locator; pageListLength: bigint }[];
  /** These two are of the page list that was read last. */
  clusterSummaries: { numEntries: number }[];
  pageLocations: ColumnPages[][];
  deserializeHeader(envelope: DataView): void;
  deserializeFooter(envelope: DataView): void;
  deserializePageList(envelope: DataView): void;
}
