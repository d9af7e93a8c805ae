// A thread that does what node-crew.ts asks of its hand.
import { parentPort, receiveMessageOnPort, workerData } from 'node:worker_threads';
import { Hand } from './hand.js';
import { Stop } from './machine.js';
import type { Reply, Request, WorkerData } from './node-crew.js';

const { modules, inputs, isAnswered } = workerData as WorkerData;
let latest: { name: string; bytes?: Uint8Array } | undefined;

/** C cannot wait for a promise, so the thread sleeps while the main one reads. A file's size is asked for first. */
function readInput(name: string): Uint8Array | undefined {
  if (latest?.name === name) return latest.bytes;
  Atomics.store(isAnswered, 0, 0);
  inputs.postMessage(name);
  Atomics.wait(isAnswered, 0, 0);
  latest = { name, bytes: receiveMessageOnPort(inputs)!.message };
  return latest.bytes;
}

const hand = new Hand(modules, readInput);

function answer({ method, values }: Request): Reply {
  try {
    return { value: (hand[method] as (...given: unknown[]) => unknown)(...values) };
  } catch (error) {
    if (error instanceof Stop) return { stop: [error.deed, error.component, error.messages, error.commands] };
    throw error;
  }
}

parentPort!.on('message', (request: Request) => parentPort!.postMessage(answer(request)));
