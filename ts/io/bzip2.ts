// Decodes bzip2 with libbzip2 (wasm/bzip2/).
import { fromBase64 } from '@exodus/bytes/base64.js';
import { concatenate } from '../base/bytes.js';
import binary from './bzip2-binary.js';

type Decoder = Record<
  '_initialize' | 'bufferBytes' | 'inputStart' | 'outputStart' | 'startStream' | 'decode' | 'bytesUnread' | 'bytesMade',
  (length?: number) => number
> & { memory: WebAssembly.Memory };

/** libbzip2's statuses. Its errors are negative. */
const STREAM_END = 4;

const instance = new WebAssembly.Instance(new WebAssembly.Module(fromBase64(binary)));
const decoder = instance.exports as Decoder;
decoder._initialize();
const input = new Uint8Array(decoder.memory.buffer, decoder.inputStart(), decoder.bufferBytes());
const output = new Uint8Array(decoder.memory.buffer, decoder.outputStart(), decoder.bufferBytes());

const startsStream = (bytes: Uint8Array): boolean => String.fromCharCode(...bytes.subarray(0, 3)) === 'BZh';

/** Beyond `limit` bytes it throws a RangeError. With `wanted`, it stops once that many are out, and accepts a stream that is cut short. */
export function bunzip2(bytes: Uint8Array, limit: number, wanted = Infinity): Uint8Array {
  const parts: Uint8Array[] = [];
  let size = 0;
  let rest = bytes;
  decoder.startStream();
  while (size < wanted) {
    const offered = rest.subarray(0, input.length);
    input.set(offered);
    const status = decoder.decode(offered.length);
    if (status < 0) throw new Error('its data do not decode, or fail their checksum');
    rest = rest.subarray(offered.length - decoder.bytesUnread());
    size += decoder.bytesMade();
    if (size > limit) throw new RangeError('too large');
    parts.push(output.slice(0, decoder.bytesMade()));
    if (status === STREAM_END) {
      // Parallel compressors write one stream after another.
      if (!startsStream(rest)) break;
      decoder.startStream();
    } else if (rest.length === 0 && decoder.bytesMade() === 0) {
      if (wanted === Infinity) throw new Error('it ends early');
      break;
    }
  }
  return concatenate(parts);
}
