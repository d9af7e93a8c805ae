// An HDF5 file's address space, and a cursor over its structures (HDF5 File Format Specification, version 3.0).
// The project reads HDF5 itself because the library gives no access to where the compressed chunks lie.
import { InputError } from '../../base/errors.js';
import type { ByteSource } from '../../base/source.js';
import { lookup3 } from './lookup3.js';

export const HDF5_SIGNATURE = [0x89, 0x48, 0x44, 0x46, 0x0d, 0x0a, 0x1a, 0x0a];
/** No structure but a dataset's own bytes comes near this. */
const MAX_STRUCTURE_BYTES = 64 << 20;
const UTF8 = new TextDecoder();

export const hasHdf5Signature = (bytes: Uint8Array): boolean => HDF5_SIGNATURE.every((byte, i) => bytes[i] === byte);

/** Where the superblock is, after a user block of 512 bytes or any greater power of two. Undefined for other files. */
export async function findSuperblock(source: ByteSource): Promise<number | undefined> {
  for (let at = 0; at + 8 <= source.size; at = Math.max(512, 2 * at))
    if (hasHdf5Signature(await source.read(at, 8))) return at;
  return undefined;
}

export const textOf = (bytes: Uint8Array): string =>
  UTF8.decode(bytes.slice(0, bytes.includes(0) ? bytes.indexOf(0) : undefined));

/** ⌊log₂ n⌋ */
export const floorLog2 = (n: number): number => n.toString(2).length - 1;

export const powerOfTwo = (exponent: number): number => Number(1n << BigInt(exponent));

export class Cursor {
  at = 0;
  constructor(
    readonly space: Space,
    readonly bytes: Uint8Array,
  ) {}

  get left(): number {
    return this.bytes.length - this.at;
  }
  skip(count: number): this {
    if (!(count >= 0 && count <= this.left)) this.space.damaged('a structure ends early');
    this.at += count;
    return this;
  }
  take(count: number): Uint8Array {
    return this.skip(count).bytes.subarray(this.at - count, this.at);
  }
  part(count: number): Cursor {
    return new Cursor(this.space, this.take(count));
  }
  uint(size: number): number {
    this.skip(size);
    let value = 0;
    for (let i = 1; i <= size; i++) value = value * 256 + this.bytes[this.at - i];
    return value;
  }
  /** All ones stand for an unlimited size or an undefined address, and give Infinity. */
  bounded(size: number): number {
    const value = this.uint(size);
    for (let i = 1; i <= size; i++) if (this.bytes[this.at - i] !== 255) return value;
    return Infinity;
  }
  address(): number {
    return this.bounded(this.space.addressBytes);
  }
  length(): number {
    return this.bounded(this.space.lengthBytes);
  }
  list<T>(count: number, item: (i: number) => T): T[] {
    if (count > this.left) this.space.damaged('a list is longer than its structure');
    return Array.from({ length: count }, (_, i) => item(i));
  }
  /** The next four bytes are the checksum of all before them. */
  checksum(what: string): void {
    if (lookup3(this.bytes.subarray(0, this.at)) !== this.uint(4)) this.space.damaged(`${what} fails its checksum`);
  }
  /** Up to and past a zero byte. */
  string(): string {
    return textOf(this.take(this.bytes.indexOf(0, this.at) + 1 - this.at));
  }
}

export class Space {
  addressBytes = 8;
  lengthBytes = 8;
  /** Addresses count from the superblock. */
  base = 0;
  root = 0;
  private constructor(readonly source: ByteSource) {}

  static async open(source: ByteSource): Promise<Space> {
    const space = new Space(source);
    const base = await findSuperblock(source);
    if (base === undefined) throw new InputError(`${source.name}: not an HDF5 file`);
    space.base = base;
    const block = (await space.readUpTo(0, 256)).skip(8);
    const version = block.uint(1);
    if (version > 3) space.unsupported(`superblock version ${version}`);
    [space.addressBytes, space.lengthBytes] = block.skip(version < 2 ? 4 : 0).take(2);
    if (![space.addressBytes, space.lengthBytes].every((size) => [2, 4, 8].includes(size)))
      space.damaged('a bad superblock');
    space.root = block.skip([9, 13, 1, 1][version] + (version < 2 ? 5 : 3) * space.addressBytes).address();
    if (version >= 2) block.checksum('the superblock');
    return space;
  }

  damaged(cause: string): never {
    throw new InputError(`${this.source.name}: truncated or damaged HDF5 file (${cause})`);
  }
  unsupported(feature: string): never {
    throw new InputError(`${this.source.name}: HDF5's ${feature} is not supported`);
  }

  async read(address: number, length: number): Promise<Cursor> {
    if (length > MAX_STRUCTURE_BYTES) this.damaged(`a structure claims ${length} bytes`);
    return new Cursor(this, await this.source.read(this.base + address, length));
  }
  /** For a structure whose length shows only as it is parsed. */
  readUpTo(address: number, length: number): Promise<Cursor> {
    return this.read(address, Math.max(1, Math.min(length, this.source.size - this.base - address)));
  }
  /** `length` bytes, from a structure that has `before` bytes ahead of them and its checksum after them. */
  async checked(what: string, address: number, before: number, length: number): Promise<Cursor> {
    const whole = await this.read(address, before + length + 4);
    const body = whole.skip(before).part(length);
    whole.checksum(what);
    return body;
  }
  /** Leaves the cursor after the signature. */
  async signed(signature: string, address: number, length: number): Promise<Cursor> {
    const cursor = await this.readUpTo(address, length);
    if (textOf(cursor.take(4)) !== signature) this.damaged(`no ${signature} at address ${address}`);
    return cursor;
  }

  /** Gives a check to call on each node of a walk, which refuses a structure that leads back into itself. */
  walk(): (address: number) => void {
    const visited = new Set<number>();
    return (address) => {
      if (visited.has(address)) this.damaged(`a loop at address ${address}`);
      visited.add(address);
    };
  }
}
