// The messages of `isobit serve`, and their frames: a little-endian 32-bit length, and so many bytes of msgpack.
// docs/serve.md describes them.
import { Packr } from 'msgpackr/pack';
import * as z from 'zod/mini';
import { InputError } from '../base/errors.js';

export const SERVE_PROTOCOL = 1;
const LENGTH_BYTES = 4;

const id = z.int();
const bytes = z.instanceof(Uint8Array);

/** What a job is run with. */
const JOB = {
  options: z.optional(z.record(z.string(), z.unknown())),
  /** Inputs that are not on the disk, by the paths that the options give them. */
  files: z.optional(z.record(z.string(), bytes)),
  cwd: z.optional(z.string()),
  env: z.optional(z.record(z.string(), z.string())),
};

const REQUEST = z.discriminatedUnion('op', [
  z.object({ op: z.literal('run'), id, command: z.string(), ...JOB }),
  z.object({ op: z.literal('load'), id, model: z.enum(['likelihood', 'posterior']), ...JOB }),
  z.object({ op: z.literal('evaluate'), id, loaded: id, points: bytes }),
  z.object({ op: z.literal('unload'), id, loaded: id }),
  z.object({ op: z.literal('cancel'), id }),
]);

export type Request = z.infer<typeof REQUEST>;
export type RequestOf<Op> = Extract<Request, { op: Op }>;

export type Reply = { id?: number } & (
  | { hello: { protocol: number; isobit: string; build: string } }
  | { progress: { stage: string; done: number; total: number } }
  | { warning: string }
  | { note: string }
  | { done: object }
  | { error: { name: string; message: string } }
);

// JavaScript's numbers hold every count that an option may have.
const packr = new Packr({
  useRecords: false,
  variableMapSize: true,
  encodeUndefinedAsNil: true,
  int64AsType: 'number',
});

export function frameOf(message: object): Uint8Array {
  const body = packr.pack(message);
  const frame = Buffer.allocUnsafe(LENGTH_BYTES + body.length);
  frame.writeUInt32LE(body.length);
  frame.set(body, LENGTH_BYTES);
  return frame;
}

export function messageOf(body: Uint8Array): unknown {
  try {
    return packr.unpack(body);
  } catch {
    throw new InputError('a request is not msgpack');
  }
}

export function requestOf(message: unknown): Request {
  const { data, error } = REQUEST.safeParse(message);
  if (data) return data;
  throw new InputError(`the request's "${error.issues[0].path.join('.') || 'op'}" is missing or wrong`);
}

/** Cuts a stream into the bodies of its frames. */
export class FrameReader {
  private readonly length = new Uint8Array(LENGTH_BYTES);
  private target = this.length;
  private filled = 0;

  constructor(private readonly onBody: (body: Uint8Array) => void) {}

  get isInsideFrame(): boolean {
    return this.filled > 0 || this.target !== this.length;
  }

  feed(chunk: Uint8Array): void {
    for (let at = 0; ;) {
      const { target } = this;
      const part = chunk.subarray(at, at + target.length - this.filled);
      target.set(part, this.filled);
      at += part.length;
      this.filled += part.length;
      if (this.filled < target.length) return;
      this.filled = 0;
      const isLength = target === this.length;
      this.target = isLength ? Buffer.allocUnsafe(new DataView(target.buffer).getUint32(0, true)) : this.length;
      if (!isLength) this.onBody(target);
    }
  }
}
