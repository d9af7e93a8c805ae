// HDF5's B-trees and heaps, which hold a group's links, an object's attributes and a dataset's chunks.
import { lookup3 } from './lookup3.js';
import { Cursor, floorLog2, powerOfTwo, type Space } from './space.js';

/** Every child of a version 1 B-tree's leaves, with the key before it. */
export async function oldTreeEntries(
  space: Space,
  root: number,
  keyBytes: number,
): Promise<{ key: Cursor; child: number }[]> {
  const found: { key: Cursor; child: number }[] = [];
  const visit = space.walk();
  for (const pending = [root]; pending.length > 0;) {
    const address = pending.pop()!;
    visit(address);
    const head = (await space.signed('TREE', address, 8)).skip(1);
    const [level, count] = [head.uint(1), head.uint(2)];
    const body = await space.read(address + 8 + 2 * space.addressBytes, count * (keyBytes + space.addressBytes));
    for (const entry of body.list(count, () => ({ key: body.part(keyBytes), child: body.address() }))) {
      if (level === 0) found.push(entry);
      else pending.push(entry.child);
    }
  }
  return found;
}

const bytesToHold = (value: number): number => (floorLog2(value) >> 3) + 1;

/** Every record of a version 2 B-tree, in no order. */
export async function treeRecords(space: Space, address: number): Promise<Cursor[]> {
  const head = (await space.signed('BTHD', address, 64)).skip(2);
  const [nodeBytes, recordBytes, depth] = [head.uint(4), head.uint(2), head.uint(2)];
  if (recordBytes === 0 || nodeBytes < 10 + recordBytes || depth > 16) space.damaged('a bad B-tree');
  // A pointer's counts are as wide as the most records that can lie below it.
  let below = Math.floor((nodeBytes - 10) / recordBytes);
  const countBytes = bytesToHold(below);
  const totalBytes = [0];
  for (let level = 1; level < depth; level++) {
    const pointerBytes = space.addressBytes + countBytes + totalBytes[level - 1];
    const most = Math.floor((nodeBytes - 10 - pointerBytes) / (recordBytes + pointerBytes));
    totalBytes.push(bytesToHold((below = (most + 1) * below + most)));
  }
  const records: Cursor[] = [];
  const visit = space.walk();
  const pending = [{ at: head.skip(2).address(), count: head.uint(2), level: depth }];
  head.skip(space.lengthBytes).checksum('a B-tree');
  while (pending.length > 0) {
    const { at, count, level } = pending.pop()!;
    if (at === Infinity) continue;
    visit(at);
    const node = (await space.signed(level ? 'BTIN' : 'BTLF', at, nodeBytes)).skip(2);
    node.list(count, () => records.push(node.part(recordBytes)));
    for (let i = 0; level > 0 && i <= count; i++) {
      pending.push({ at: node.address(), count: node.uint(countBytes), level: level - 1 });
      node.skip(totalBytes[level - 1]);
    }
    node.checksum('a B-tree');
  }
  return records;
}

/** Gives the look-up of a fractal heap's objects by their IDs. Huge objects, such as a very long attribute, are left out. */
export async function fractalHeap(space: Space, address: number): Promise<(id: Cursor) => Promise<Cursor | undefined>> {
  const head = (await space.signed('FRHP', address, 256)).skip(3);
  if (head.uint(2) !== 0) space.unsupported('compression of links');
  const [hasChecksums, largestObject] = [(head.uint(1) & 2) !== 0, head.uint(4)];
  head.skip(10 * space.lengthBytes + 2 * space.addressBytes);
  const [width, startBytes, largestDirect, offsetBits] = [head.uint(2), head.length(), head.length(), head.uint(2)];
  const [root, rootRows] = [head.skip(2).address(), head.uint(2)];
  head.checksum('a heap');
  if (!(width > 0 && startBytes > 0 && largestDirect < Infinity && offsetBits <= 64)) space.damaged('a bad heap');
  const offsetBytes = Math.ceil(offsetBits / 8);
  const lengthBytes = Math.min(Math.ceil(floorLog2(largestDirect) / 8), bytesToHold(largestObject));
  const blocks = new Map<number, Promise<Uint8Array>>();

  /** Its checksum is in its header, and is of the whole block with zeros in that place. */
  async function directBlock(at: number, size: number): Promise<Uint8Array> {
    const block = (await space.signed('FHDB', at, size)).skip(1 + space.addressBytes + offsetBytes);
    if (hasChecksums && block.uint(4) !== lookup3(Uint8Array.from(block.bytes).fill(0, block.at - 4, block.at)))
      space.damaged('a heap fails its checksum');
    return block.bytes;
  }

  /** An indirect block is the addresses of so many rows of blocks. */
  const indirectBlock = (at: number, rows: number): Promise<Cursor> =>
    space.checked('a heap', at, 5 + space.addressBytes + offsetBytes, rows * width * space.addressBytes);

  return async (id) => {
    const first = id.uint(1);
    if (first >> 4 === 2) return id.part((first & 15) + 1);
    if (first >> 4 !== 0) return undefined;
    let offset = id.uint(offsetBytes);
    let block = root;
    let size = startBytes;
    let rows = rootRows;
    for (const visit = space.walk(); rows > 0;) {
      visit(block);
      // The first two rows have blocks of the starting size, and each further row doubles it.
      const row = offset < width * startBytes ? 0 : 1 + floorLog2(Math.floor(offset / (width * startBytes)));
      size = startBytes * powerOfTwo(Math.max(row - 1, 0));
      const within = offset - (row ? width * size : 0);
      const entry = row * width + Math.floor(within / size);
      block = (await indirectBlock(block, rows)).skip(entry * space.addressBytes).address();
      offset = within % size;
      rows = size > largestDirect ? 1 + floorLog2(Math.floor(size / (width * startBytes))) : 0;
    }
    if (!blocks.has(block)) blocks.set(block, directBlock(block, size));
    return new Cursor(space, await blocks.get(block)!).skip(offset).part(id.uint(lengthBytes));
  };
}

/** The object of a global heap that a reference, of an address and an index, names. */
export async function globalHeapObject(reference: Cursor): Promise<Cursor> {
  const { space } = reference;
  const [address, wanted] = [reference.address(), reference.uint(4)];
  const size = (await space.signed('GCOL', address, 16)).skip(4).length();
  for (const heap = (await space.read(address, size)).skip(16); ;) {
    const object = heap.part(16);
    const [index, length] = [object.uint(2), object.skip(6).length()];
    if (index === wanted) return heap.part(length);
    if (index === 0) space.damaged('a heap lacks an object');
    heap.skip(8 * Math.ceil(length / 8));
  }
}
