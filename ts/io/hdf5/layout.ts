// How a dataset is stored: in its header, in one piece, in chunks, or virtually, as parts of other datasets.
import type { ChunkedLayout } from './chunk-index.js';
import { product } from './messages.js';
import type { Cursor } from './space.js';
import { globalHeapObject } from './trees.js';

/** Along one axis: `count` blocks, `stride` apart. The count or the block may be Infinity. */
export interface Slab {
  start: number;
  stride: number;
  count: number;
  block: number;
}

/** The union of some hyperslabs, each with a slab for every axis. */
export type Selection = Slab[][] | 'all';

export interface Mapping {
  /** "." is the virtual dataset's own file. In both names, %b stands for the number of a block. */
  file: string;
  path: string;
  from: Selection;
  to: Selection;
}

export type Layout =
  | { kind: 'compact'; bytes: Uint8Array }
  | { kind: 'contiguous'; address: number }
  | ({ kind: 'chunked' } & ChunkedLayout)
  | { kind: 'virtual'; mappings: Mapping[] };

function parseSelection(body: Cursor): Selection {
  const [kind, version] = [body.uint(4), body.uint(4)];
  if (kind === 1) body.space.unsupported('virtual mapping of single elements');
  if (kind !== 2) {
    body.skip(8);
    return kind === 3 ? 'all' : [];
  }
  const isRegular = version > 1 && (body.uint(1) & 1) !== 0;
  if (version < 3) body.skip(version === 1 ? 8 : 4);
  const size = version < 3 ? 4 * version : body.uint(1);
  const rank = body.uint(4);
  if (![2, 4, 8].includes(size) || rank === 0) body.space.damaged('a bad selection');
  if (isRegular) {
    return [
      body.list(rank, () => ({
        start: body.uint(size),
        stride: body.uint(size),
        count: body.bounded(size),
        block: body.bounded(size),
      })),
    ];
  }
  return body.list(body.uint(size), () => {
    const starts = body.list(rank, () => body.uint(size));
    return starts.map((start) => ({ start, stride: 1, count: 1, block: body.uint(size) + 1 - start }));
  });
}

function parseMappings(body: Cursor): Mapping[] {
  const version = body.uint(1);
  const mappings: Mapping[] = [];
  body.list(body.length(), () => {
    // From version 1, a mapping may borrow the names of an earlier one.
    const flags = version > 0 ? body.uint(1) : 0;
    const earlier = (): Mapping => mappings[body.length()] ?? body.space.damaged('a bad virtual mapping');
    const file = flags & 4 ? '.' : flags & 1 ? earlier().file : body.string();
    const path = flags & 2 ? earlier().path : body.string();
    mappings.push({ file, path, from: parseSelection(body), to: parseSelection(body) });
  });
  body.checksum("a virtual dataset's list of sources");
  return mappings;
}

/** `sizes` end with the element's. */
function chunked(body: Cursor, sizes: number[], rest: Omit<ChunkedLayout, 'chunkShape' | 'chunkBytes'>): Layout {
  const chunkBytes = product(sizes);
  if (!(chunkBytes > 0 && chunkBytes < 0x7fff0000)) body.space.damaged(`chunks of ${chunkBytes} bytes`);
  return { kind: 'chunked', chunkShape: sizes.slice(0, -1), chunkBytes, ...rest };
}

export async function parseLayout(body: Cursor): Promise<Layout> {
  const version = body.uint(1);
  if (version > 5) body.space.unsupported(`layout version ${version}`);
  const oldRank = version < 3 ? body.uint(1) : undefined;
  const kind = body.uint(1);
  if (version < 3) body.skip(5);
  if (kind === 0)
    return { kind: 'compact', bytes: body.take(oldRank === undefined ? body.uint(2) : body.skip(4 * oldRank).uint(4)) };
  if (kind === 1) return { kind: 'contiguous', address: body.address() };
  if (kind === 3)
    return {
      kind: 'virtual',
      mappings: body.bytes.subarray(2, 6).every((byte) => byte === 255)
        ? []
        : parseMappings(await globalHeapObject(body)),
    };
  if (version < 4) {
    const [rank, address] = [oldRank ?? body.uint(1), body.address()];
    return chunked(
      body,
      body.list(rank, () => body.uint(4)),
      { index: 'oldTree', address, plainEdges: false },
    );
  }
  const [flags, rank, sizeBytes] = body.take(3);
  const sizes = body.list(rank, () => body.uint(sizeBytes));
  const number = body.uint(1);
  const index =
    (['single', 'implicit', 'fixedArray', 'extensibleArray', 'tree'] as const)[number - 1] ??
    body.space.unsupported(`chunk index ${number}`);
  const single = index === 'single' && flags & 2 ? { length: body.length(), skipped: body.uint(4) } : undefined;
  // An index's own header repeats the parameters that stand here.
  const address = body.skip([0, 0, 1, 5, 6][number - 1]).address();
  return chunked(body, sizes, { index, address, single, plainEdges: (flags & 1) !== 0 });
}
