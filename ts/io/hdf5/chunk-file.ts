// Writes an HDF5 file around chunks that are already compressed, which h5wasm cannot do. It holds one dataset, /data,
// of unsigned integers with a chunk to each frame. Only the oldest structures are used, as they have no checksums.
import { concatenate } from '../../base/bytes.js';
import type { Filter } from './filters.js';
import { MESSAGE } from './messages.js';
import { HDF5_SIGNATURE } from './space.js';

/** The B-tree is one node of twice this many entries. */
const TREE_K = 128;
const MAX_CHUNKS_PER_FILE = 2 * TREE_K;

const uint = (size: number, ...values: number[]): number[] =>
  values.flatMap((value) => Array.from({ length: size }, (_, i) => Number((BigInt(value) >> BigInt(8 * i)) & 255n)));
const UNDEFINED = uint(8, -1);
const ascii = (text: string): number[] => [...new TextEncoder().encode(text)];

function objectHeader(messages: [type: number, body: number[]][]): number[] {
  const bytes = messages.flatMap(([type, body]) => {
    const padding = -body.length & 7;
    return [...uint(2, type, body.length + padding), ...uint(4, 0), ...body, ...uint(padding, 0)];
  });
  return [1, 0, ...uint(2, messages.length), ...uint(4, 1, bytes.length, 0), ...bytes];
}

export function chunkFile(
  frame: { width: number; height: number; elementBytes: number },
  filter: Filter,
  chunks: readonly Uint8Array[],
): Uint8Array {
  if (chunks.length > MAX_CHUNKS_PER_FILE) throw new RangeError(`a file holds at most ${MAX_CHUNKS_PER_FILE} chunks`);
  const { width, height, elementBytes } = frame;
  const key = (i: number): number[] => [...uint(4, chunks[i]?.length ?? 0, 0), ...uint(8, i, 0, 0, 0)];
  // Each part has the same length whatever the addresses in it, so they are at fixed places.
  const [rootAt, datasetAt, treeAt] = [128, 256, 1024];
  const dataAt = treeAt + 24 + MAX_CHUNKS_PER_FILE * 8 + (MAX_CHUNKS_PER_FILE + 1) * key(0).length;
  let end = dataAt;
  const entries = chunks.flatMap((chunk, i) => [...key(i), ...uint(8, (end += chunk.length) - chunk.length)]);

  const head = new Uint8Array(dataAt);
  head.set([
    ...HDF5_SIGNATURE,
    1,
    0,
    0,
    0,
    0,
    8,
    8,
    0,
    ...uint(2, 4, 16, 0, 0, TREE_K, 0),
    ...uint(8, 0, -1, end, -1, 0, rootAt, 0, 0, 0),
  ]);
  head.set(
    objectHeader([
      [MESSAGE.linkInfo, [0, 0, ...UNDEFINED, ...UNDEFINED]],
      [MESSAGE.groupInfo, [0, 0]],
      [MESSAGE.link, [1, 0, 4, ...ascii('data'), ...uint(8, datasetAt)]],
    ]),
    rootAt,
  );
  head.set(
    objectHeader([
      [MESSAGE.dataspace, [1, 3, ...uint(6, 0), ...uint(8, chunks.length, height, width)]],
      [MESSAGE.datatype, [0x10, 0, 0, 0, ...uint(4, elementBytes), ...uint(2, 0, 8 * elementBytes)]],
      [MESSAGE.fillValue, [2, 3, 2, 0]],
      [
        MESSAGE.filters,
        [1, 1, ...uint(6, 0), ...uint(2, filter.id, 0, 0, filter.values.length), ...uint(4, ...filter.values)],
      ],
      [MESSAGE.layout, [3, 2, 4, ...uint(8, treeAt), ...uint(4, 1, height, width, elementBytes)]],
    ]),
    datasetAt,
  );
  head.set(
    [...ascii('TREE'), 1, 0, ...uint(2, chunks.length), ...UNDEFINED, ...UNDEFINED, ...entries, ...key(chunks.length)],
    treeAt,
  );
  return concatenate([head, ...chunks]);
}
