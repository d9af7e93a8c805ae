// Text files that may be longer than a string can be.
import { concatenate } from '../base/bytes.js';

export function encodeLines(...parts: Iterable<string>[]): Uint8Array {
  const encoder = new TextEncoder();
  const blocks: Uint8Array[] = [];
  let block = '';
  for (const lines of parts) {
    for (const line of lines) {
      block += `${line}\n`;
      if (block.length < 1 << 20) continue;
      blocks.push(encoder.encode(block));
      block = '';
    }
  }
  return concatenate([...blocks, encoder.encode(block)]);
}

export function* mapped<T>(items: Iterable<T>, line: (item: T, index: number) => string): Generator<string> {
  let index = 0;
  for (const item of items) yield line(item, index++);
}

/** Fortran's I and F formats. */
export const column = (value: number, width: number, decimals = 0): string => value.toFixed(decimals).padStart(width);
