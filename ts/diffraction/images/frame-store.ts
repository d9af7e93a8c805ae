// Brings frames' stored bytes to a backend. A card can keep them, and the mask, from one pass over a sweep to the next.
import type { DeviceArray } from '../../runtime/device-array.js';
import { MEBIBYTE, usableBytes } from '../../runtime/memory.js';
import type { ByteRange, Owned, Runtime } from '../../runtime/runtime.js';
import { type DecodeParams, packMask } from './engines.js';
import type { Frame, Sweep } from './sweep.js';

/** Frames on their way to a backend. `bytes` is the caller's to free. */
export interface Loading {
  extents: DecodeParams['extents'];
  bytes: Promise<DeviceArray<'u8'>>;
}

/** A pass waits for the whole of each piece that it touches, and each piece costs a request. */
const PIECE_BYTES = 32 * MEBIBYTE;
/** Of a card's usable memory. The rest is for the work itself, and for whoever shares the card. */
const KEPT_SHARE = 0.25;

const roomOf = (frame: Frame | undefined): number => 64 * Math.ceil((frame?.length ?? 0) / 64);

export const isInLocalFile = (frame: Frame | undefined): boolean =>
  !frame || ('source' in frame && !!frame.source.path);

function extentsOf(frames: Sweep['frames']): { extents: Loading['extents']; length: number } {
  let length = 0;
  const extents = frames.map((frame) => {
    const extent = { offset: length, length: frame?.length ?? 0 };
    length += roomOf(frame);
    return extent;
  });
  return { extents, length };
}

/** A failure is reported when its batch's turn comes. */
function quietly<T>(work: Promise<T>): Promise<T> {
  work.catch(() => {});
  return work;
}

export function startLoading(runtime: Runtime, frames: Sweep['frames']): Loading {
  const { extents, length } = extentsOf(frames);
  const ranges = frames.flatMap((frame, i): ByteRange[] => {
    if (!frame) return [];
    const from = 'source' in frame ? frame : { source: { read: frame.assemble }, offset: 0 };
    return [{ source: from.source, offset: from.offset, length: frame.length, destination: extents[i].offset }];
  });
  return { extents, bytes: quietly(runtime.load(length, ranges)) };
}

/** As the decoders take it. */
export async function uploadMask(
  runtime: Runtime,
  mask: Uint8Array = new Uint8Array(0),
): Promise<Owned<DeviceArray<'u8'>>> {
  return runtime.own((await runtime.call(packMask, {}, { mask })).bits);
}

/** Consecutive frames, in lists of about PIECE_BYTES. */
function piecesOf(frames: readonly Frame[]): Frame[][] {
  const pieces: Frame[][] = [];
  let bytes = Infinity;
  for (const frame of frames) {
    if (bytes >= PIECE_BYTES) {
      pieces.push([]);
      bytes = 0;
    }
    pieces[pieces.length - 1].push(frame);
    bytes += frame.length;
  }
  return pieces;
}

export class FrameStore {
  private readonly kept = new Map<Frame, { piece: Promise<DeviceArray<'u8'>>; offset: number }>();
  private readonly pieces: Promise<DeviceArray<'u8'>>[] = [];
  private mask?: { onHost: Uint8Array | undefined; held: Promise<DeviceArray<'u8'>> };

  constructor(
    readonly runtime: Runtime,
    private readonly sweeps: readonly Pick<Sweep, 'frames'>[],
  ) {}

  /**
   * A sidecar starts to read the sweeps, as far as they fit, and goes on while the host does other work. This is for
   * sweeps that will be read whole more than once. One pass streams as fast, and calls wait behind the reading's copies.
   */
  keep(): void {
    const { runtime, sweeps } = this;
    if (runtime.backend === 'wasm' || this.pieces.length > 0) return;
    let room = KEPT_SHARE * usableBytes(runtime);
    const local = sweeps
      .flatMap(({ frames }) => frames)
      .filter((frame): frame is Frame => !!frame && isInLocalFile(frame));
    for (const frames of piecesOf(local)) {
      room -= extentsOf(frames).length;
      if (room < 0) break;
      const { extents, bytes: piece } = startLoading(runtime, frames);
      this.pieces.push(piece);
      frames.forEach((frame, i) => this.kept.set(frame, { piece, offset: extents[i].offset }));
    }
  }

  load(frames: Sweep['frames']): Loading {
    if (!frames.every((frame) => !frame || this.kept.has(frame))) return startLoading(this.runtime, frames);
    return { extents: extentsOf(frames).extents, bytes: quietly(this.gather(frames)) };
  }

  /** It lasts until another mask is asked for. */
  maskOf(onHost: Uint8Array | undefined): Promise<DeviceArray<'u8'>> {
    if (!this.mask || this.mask.onHost !== onHost) {
      if (this.mask) void this.free([this.mask.held]);
      this.mask = { onHost, held: uploadMask(this.runtime, onHost) };
    }
    return this.mask.held;
  }

  close(): Promise<void> {
    return this.free([...this.pieces, ...(this.mask ? [this.mask.held] : [])]);
  }

  private async free(arrays: Promise<DeviceArray>[]): Promise<void> {
    for (const made of await Promise.allSettled(arrays)) if (made.status === 'fulfilled') this.runtime.free(made.value);
  }

  /** Copies the frames out of their pieces, with one copy for those that are neighbours there. */
  private async gather(frames: Sweep['frames']): Promise<DeviceArray<'u8'>> {
    const parts: { array: DeviceArray<'u8'>; first: number; count: number }[] = [];
    for (const frame of frames) {
      if (!frame) continue;
      const { piece, offset } = this.kept.get(frame)!;
      const array = await piece;
      const last = parts.at(-1);
      if (last?.array === array && last.first + last.count === offset) last.count += roomOf(frame);
      else parts.push({ array, first: offset, count: roomOf(frame) });
    }
    return this.runtime.join('u8', parts);
  }
}
