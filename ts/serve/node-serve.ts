// `isobit serve`: a session over standard input and output.
import { Console } from 'node:console';
import { once } from 'node:events';
import { InputError } from '../base/errors.js';
import { warmSidecars } from '../runtime/sidecar/node-warm.js';
import { Session } from './node-session.js';
import { frameOf, FrameReader } from './protocol.js';

/** Resolves when standard input has ended, and its requests are answered. */
export async function serve(): Promise<void> {
  const { stdin, stdout, stderr } = process;
  if (stdin.isTTY || stdout.isTTY)
    throw new InputError('serve speaks msgpack to a program, such as the Python package: see docs/serve.md');
  // Whatever a library prints must not fall between the frames.
  globalThis.console = new Console(stderr);
  // A job that fails or is cancelled abandons its other tasks, which then fail in their turn.
  process.on('unhandledRejection', (reason) => process.env.ISOBIT_DEBUG && console.error(reason));
  warmSidecars.keep();

  const session = new Session((reply) => stdout.write(frameOf(reply)));
  const reader = new FrameReader((body) => session.receive(body));
  // The client has gone, so nobody waits for the work.
  stdout.on('error', () => session.cancelAll());
  await once(
    stdin.on('data', (chunk: Uint8Array) => reader.feed(chunk)),
    'end',
  );
  await session.end();
  warmSidecars.dismiss();
  if (reader.isInsideFrame) throw new InputError('standard input ended in the middle of a request');
}
