// Frames on the sidecar's socket. Each starts with four little-endian 32-bit words.
//
//   request: "isob", message bytes, bulk bytes in, bulk bytes out; the message; the bulk bytes in
//   reply:   "isob", message bytes, bulk bytes that follow, refused; the message; the bulk bytes out
//
// With shared memory no bulk bytes are in the frames: those going in start at its offset 0, and those coming out at
// MAX_BULK_BYTES. A refusal's message is text, and ends the connection.
import { BackendError } from '../../base/errors.js';
import { MAX_BULK_BYTES } from '../protocol.js';

const MAGIC = 0x626f7369;
const HEADER_BYTES = 16;
const MAX_REPLY_BYTES = 256 << 20;

export function requestFrame(message: Uint8Array, inBytes: number, outBytes: number): Uint8Array {
  const frame = new Uint8Array(HEADER_BYTES + message.length);
  const header = new DataView(frame.buffer);
  [MAGIC, message.length, inBytes, outBytes].forEach((word, i) => header.setUint32(4 * i, word, true));
  frame.set(message, HEADER_BYTES);
  return frame;
}

export interface Reply {
  message: Uint8Array;
  bulk: Uint8Array;
}

/** Gives a function to feed with the stream's bytes. It throws a BackendError on a refusal or a broken frame. */
export function replyReader(onReply: (reply: Reply) => void): (chunk: Uint8Array) => void {
  const header = new Uint8Array(HEADER_BYTES);
  const word = (i: number): number => new DataView(header.buffer).getUint32(4 * i, true);
  let target = header;
  let filled = 0;
  return (chunk) => {
    for (let at = 0; ;) {
      const part = chunk.subarray(at, at + target.length - filled);
      target.set(part, filled);
      at += part.length;
      filled += part.length;
      if (filled < target.length) return;
      filled = 0;
      if (target === header) {
        if (word(0) !== MAGIC || word(1) > MAX_REPLY_BYTES || word(2) > MAX_BULK_BYTES)
          throw new BackendError('the sidecar sent a broken frame');
        target = new Uint8Array(word(1) + word(2));
        continue;
      }
      const message = target.subarray(0, word(1));
      if (word(3)) throw new BackendError(`the sidecar refused a request: ${new TextDecoder().decode(message)}`);
      onReply({ message, bulk: target.subarray(word(1)) });
      target = header;
    }
  };
}
