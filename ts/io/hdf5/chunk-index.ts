// Where a dataset's chunks lie: the old B-tree, and the five indexes of HDF5 1.10 (specification, appendix C).
import { product, type Dataspace } from './messages.js';
import { floorLog2, powerOfTwo, type Cursor, type Space } from './space.js';
import { oldTreeEntries, treeRecords } from './trees.js';

const INDEX = 'a chunk index';

export interface Chunk {
  address: number;
  length: number;
  /** Bit n is set if filter n was not applied. */
  skipped: number;
}

export interface ChunkedLayout {
  chunkShape: number[];
  /** A chunk's size before any filter. */
  chunkBytes: number;
  index: 'oldTree' | 'single' | 'implicit' | 'fixedArray' | 'extensibleArray' | 'tree';
  address: number;
  /** Of a single chunk that is filtered. */
  single?: Omit<Chunk, 'address'>;
  /** Chunks that pass the dataset's edge are stored without filters. */
  plainEdges: boolean;
}

/** Finds a chunk by its place in the grid of chunks; undefined if it was never written. */
export type ChunkLookup = (place: readonly number[]) => Chunk | undefined;

/** An index's entry: an address, and for filtered chunks a length and a mask. */
function parseEntry(entry: Cursor, chunkBytes: number): Chunk | undefined {
  const address = entry.address();
  if (address === Infinity) return undefined;
  return entry.left > 4
    ? { address, length: entry.uint(entry.left - 4), skipped: entry.uint(4) }
    : { address, length: chunkBytes, skipped: 0 };
}

/** The entries of a fixed or an extensible array, by their index. */
class ArrayEntries {
  readonly chunks = new Map<number, Chunk>();
  private readonly visit: (address: number) => void;
  constructor(
    private readonly space: Space,
    private readonly entryBytes: number,
    private readonly chunkBytes: number,
    readonly perPage: number,
  ) {
    if (entryBytes < space.addressBytes) space.damaged('a bad chunk index');
    this.visit = space.walk();
  }

  add(body: Cursor, first: number, count: number): void {
    body.list(count, (i) => {
      const chunk = parseEntry(body.part(this.entryBytes), this.chunkBytes);
      if (chunk) this.chunks.set(first + i, chunk);
    });
  }

  pages(count: number): number {
    return count > this.perPage ? Math.ceil(count / this.perPage) : 0;
  }

  /** The entries follow `prefixBytes`. A large block is in pages, and only those that `written` marks from bit `firstBit` hold anything. */
  async addBlock(
    address: number,
    prefixBytes: number,
    first: number,
    count: number,
    written: Uint8Array,
    firstBit = 0,
  ): Promise<void> {
    const { space, entryBytes, perPage } = this;
    this.visit(address);
    if (count <= perPage)
      return this.add(await space.checked(INDEX, address, prefixBytes, count * entryBytes), first, count);
    for (let page = 0, bit = firstBit; page < this.pages(count) && bit < 8 * written.length; page++, bit++) {
      if (!(written[bit >> 3] & (0x80 >> (bit & 7)))) continue;
      const onPage = Math.min(perPage, count - page * perPage);
      this.add(
        await space.checked(
          INDEX,
          address + prefixBytes + 4 + page * (perPage * entryBytes + 4),
          0,
          onPage * entryBytes,
        ),
        first + page * perPage,
        onPage,
      );
    }
  }
}

async function readFixedArray(space: Space, { address, chunkBytes }: ChunkedLayout): Promise<Map<number, Chunk>> {
  const head = (await space.signed('FAHD', address, 32)).skip(2);
  const entries = new ArrayEntries(space, head.uint(1), chunkBytes, powerOfTwo(head.uint(1)));
  const [count, block] = [head.length(), head.address()];
  head.checksum(INDEX);
  if (block === Infinity) return entries.chunks;
  const [prefixBytes, bitmapBytes] = [6 + space.addressBytes, Math.ceil(entries.pages(count) / 8)];
  const written =
    bitmapBytes > 0 ? (await space.checked(INDEX, block, prefixBytes, bitmapBytes)).bytes : new Uint8Array(0);
  await entries.addBlock(block, prefixBytes + bitmapBytes, 0, count, written);
  return entries.chunks;
}

/** Super block n has 2^⌊n/2⌋ data blocks of 2^⌈n/2⌉ times the smallest size. The index block lists the first ones' itself. */
async function readExtensibleArray(space: Space, { address, chunkBytes }: ChunkedLayout): Promise<Map<number, Chunk>> {
  const head = (await space.signed('EAHD', address, 96)).skip(2);
  const [entryBytes, indexBits, inIndexBlock, smallestBlock, fewestPointers, pageBits] = head.take(6);
  const entries = new ArrayEntries(space, entryBytes, chunkBytes, powerOfTwo(pageBits));
  const indexAddress = head.skip(6 * space.lengthBytes).address();
  head.checksum(INDEX);
  if (indexAddress === Infinity) return entries.chunks;
  if (indexBits > 64) space.damaged('a bad chunk index');
  const indexBlock = (await space.signed('EAIB', indexAddress, 1 << 16)).skip(2 + space.addressBytes);
  entries.add(indexBlock, 0, inIndexBlock);
  const prefixBytes = 6 + space.addressBytes + Math.ceil(indexBits / 8);
  for (let level = 0, first = inIndexBlock; level <= indexBits - floorLog2(smallestBlock); level++) {
    const [blocks, count] = [powerOfTwo(level >> 1), smallestBlock * powerOfTwo((level + 1) >> 1)];
    let pointers: Cursor | undefined = indexBlock;
    let written: Uint8Array = new Uint8Array(0);
    if (level >= 2 * floorLog2(fewestPointers)) {
      const [at, bitmapBytes] = [indexBlock.address(), blocks * Math.ceil(entries.pages(count) / 8)];
      pointers =
        at === Infinity
          ? undefined
          : await space.checked(INDEX, at, prefixBytes, bitmapBytes + blocks * space.addressBytes);
      written = pointers?.take(bitmapBytes) ?? written;
    }
    for (let block = 0; pointers && block < blocks; block++) {
      const at = pointers.address();
      if (at !== Infinity)
        await entries.addBlock(at, prefixBytes, first + block * count, count, written, block * entries.pages(count));
    }
    first += blocks * count;
  }
  indexBlock.checksum(INDEX);
  return entries.chunks;
}

async function readTree(space: Space, { address, index, chunkShape, chunkBytes }: ChunkedLayout): Promise<ChunkLookup> {
  const chunks = new Map<string, Chunk | undefined>();
  const placeBytes = 8 * chunkShape.length;
  if (index === 'oldTree') {
    for (const { key, child } of await oldTreeEntries(space, address, 16 + placeBytes)) {
      const chunk = { address: child, length: key.uint(4), skipped: key.uint(4) };
      chunks.set(chunkShape.map((size) => key.uint(8) / size).join(), chunk);
    }
  } else {
    for (const record of await treeRecords(space, address)) {
      const chunk = parseEntry(record.part(record.left - placeBytes), chunkBytes);
      chunks.set(chunkShape.map(() => record.uint(8)).join(), chunk);
    }
  }
  return (place) => chunks.get(place.join());
}

export async function readChunkIndex(
  space: Space,
  layout: ChunkedLayout,
  { maxShape }: Dataspace,
): Promise<ChunkLookup> {
  const { address, index, chunkShape, chunkBytes } = layout;
  if (address === Infinity) return () => undefined;
  if (index === 'single') return () => ({ address, length: chunkBytes, skipped: 0, ...layout.single });
  if (index === 'oldTree' || index === 'tree') return readTree(space, layout);
  // Arrays run through the grid at its largest extent, with the axis that has no limit as the slowest.
  const grid = maxShape.map((size, axis) => Math.ceil(size / chunkShape[axis]));
  const limited = (sizes: number[]): number => product(sizes.filter(Number.isFinite));
  const strides = grid.map((size, axis) => limited(size === Infinity ? grid : grid.slice(axis + 1)));
  const linear = (place: readonly number[]): number => place.reduce((sum, at, axis) => sum + at * strides[axis], 0);
  if (index === 'implicit')
    return (place) => ({ address: address + linear(place) * chunkBytes, length: chunkBytes, skipped: 0 });
  const chunks = await (index === 'fixedArray' ? readFixedArray : readExtensibleArray)(space, layout);
  return (place) => chunks.get(linear(place));
}
