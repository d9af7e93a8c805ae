// A piece's value as bytes that give the same bits back. docs/clusters.md describes the layout.
import { concatenate } from '../base/bytes.js';
import { ARRAY_TYPES, type ElementType, type HostArray } from '../runtime/device-array.js';
import { elementTypeOf } from '../runtime/runtime.js';

/** Blocks of zeros are left out: they are most of a monitor's sums. */
const BLOCK = 512;

/** What JSON cannot hold. */
type Tagged = { $: 'number'; text: string } | { $: 'undefined' } | { $: ElementType; length: number };

const bytesOf = ({ buffer, byteOffset, byteLength }: HostArray): Uint8Array =>
  new Uint8Array(buffer, byteOffset, byteLength);

function isZero(block: Uint8Array): boolean {
  for (let i = 0; i < block.length; i++) if (block[i]) return false;
  return true;
}

export function encodeValue(value: unknown): Uint8Array {
  const body: Uint8Array[] = [];
  const text = JSON.stringify(value, (_, item): unknown => {
    if (item === undefined) return { $: 'undefined' };
    if (typeof item === 'number' && (!Number.isFinite(item) || Object.is(item, -0)))
      return { $: 'number', text: item === 0 ? '-0' : String(item) };
    if (!ArrayBuffer.isView(item)) return item;
    const bytes = bytesOf(item as HostArray);
    const stored = new Uint8Array(Math.ceil(bytes.length / BLOCK));
    body.push(stored);
    for (let n = 0; n < stored.length; n++) {
      const block = bytes.subarray(n * BLOCK, (n + 1) * BLOCK);
      if ((stored[n] = Number(!isZero(block)))) body.push(block);
    }
    return { $: elementTypeOf(item as HostArray), length: (item as HostArray).length };
  });
  return concatenate([new TextEncoder().encode(`${text}\n`), ...body]);
}

export function decodeValue(all: Uint8Array): unknown {
  let at = all.indexOf(10) + 1;
  const take = (length: number): Uint8Array => all.subarray(at, (at += length));
  function revive(item: unknown): unknown {
    if (typeof item !== 'object' || item === null) return item;
    if (Array.isArray(item)) return item.map(revive);
    if (!('$' in item)) return Object.fromEntries(Object.entries(item).map(([key, inner]) => [key, revive(inner)]));
    const tagged = item as Tagged;
    if (tagged.$ === 'undefined') return undefined;
    if (tagged.$ === 'number') return Number(tagged.text);
    const array = new ARRAY_TYPES[tagged.$](tagged.length);
    const bytes = bytesOf(array);
    take(Math.ceil(bytes.length / BLOCK)).forEach((stored, n) => {
      if (stored) bytes.set(take(Math.min(BLOCK, bytes.length - n * BLOCK)), n * BLOCK);
    });
    return array;
  }
  return revive(JSON.parse(new TextDecoder().decode(all.subarray(0, at))));
}
