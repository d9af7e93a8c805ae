// A client of `isobit serve`, written from docs/serve.md.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { Packr } from 'msgpackr/pack';

const LAUNCHER = fileURLToPath(new URL('../../dist/cli/isobit.cjs', import.meta.url));
const packr = new Packr({ useRecords: false, variableMapSize: true });

export class ServeClient {
  #lastId = 0;
  #waiting = new Map();
  #unread = Buffer.alloc(0);
  /** What has come since, and the bytes that the reply under way still lacks. */
  #chunks = [];
  #lacking = 0;

  constructor({ env, ...options } = {}) {
    const stdio = ['pipe', 'pipe', 'inherit'];
    this.child = spawn(process.execPath, [LAUNCHER, 'serve'], { ...options, env: { ...process.env, ...env }, stdio });
    this.exited = once(this.child, 'exit').then(([status]) => status);
    this.child.stdout.on('data', (chunk) => this.#read(chunk));
    this.hello = this.expectReply(undefined);
  }

  sendBytes(body) {
    const length = Buffer.alloc(4);
    length.writeUInt32LE(body.length);
    this.child.stdin.write(Buffer.concat([length, body]));
  }

  /** Resolves to the last reply with this id. `listener` gets those before it. */
  expectReply(id, listener) {
    return new Promise((resolve) => this.#waiting.set(id, { resolve, listener }));
  }

  request(message, listener) {
    const id = ++this.#lastId;
    this.sendBytes(packr.pack({ id, ...message }));
    return Object.assign(this.expectReply(id, listener), { id });
  }

  run(command, options, listener) {
    return this.request({ op: 'run', command, options }, listener);
  }

  cancel(id) {
    this.sendBytes(packr.pack({ op: 'cancel', id }));
  }

  close() {
    this.child.stdin.end();
    return this.exited;
  }

  #read(chunk) {
    this.#chunks.push(chunk);
    if ((this.#lacking -= chunk.length) > 0) return;
    this.#unread = Buffer.concat([this.#unread, ...this.#chunks.splice(0)]);
    while (this.#unread.length >= 4 && this.#unread.length >= 4 + this.#unread.readUInt32LE()) {
      const end = 4 + this.#unread.readUInt32LE();
      const reply = packr.unpack(this.#unread.subarray(4, end));
      this.#unread = this.#unread.subarray(end);
      const id = reply.id ?? undefined;
      const { resolve, listener } = this.#waiting.get(id);
      if (reply.done || reply.error || reply.hello) {
        this.#waiting.delete(id);
        resolve(reply);
      } else listener?.(reply);
    }
    this.#lacking = this.#unread.length < 4 ? 0 : 4 + this.#unread.readUInt32LE() - this.#unread.length;
  }
}
