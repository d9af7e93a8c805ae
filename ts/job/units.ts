// The one way in which an analysis cuts up its work, for several devices and for shards alike.
import { sum } from '../numeric/linalg.js';
import type { Runtime } from '../runtime/runtime.js';
import { spread } from '../runtime/spread.js';
import type { AnalysisContext } from './analysis.js';
import type { Done, Piece, Span } from './pieces.js';

export interface Task extends Piece {
  runtime: Runtime;
  /** The units that this process computes, counted through all the groups. */
  share: Span;
  /** Says how many of the piece's units are done. */
  advance(units: number): void;
}

/** Where the pieces are cut depends on the devices and shards, so what is made of their values must not. */
export interface Work<Value> {
  stage: string;
  /** The units in each group, such as the frames of each sweep. They depend on the input alone. */
  counts: readonly number[];
  /** The most units in a piece. */
  most?: number;
  /** Pieces for each of several devices. More of them even out unequal cards, and cost more to start. */
  turns?: number;
  /** A value may be stored: it is made of plain objects, lists, numbers, text and typed arrays. */
  compute(task: Task): Promise<Value>;
}

export type WorkContext = Pick<AnalysisContext, 'runtime' | 'progress'> &
  Partial<Pick<AnalysisContext, 'runtimes' | 'parts'>>;

function piecesOf(counts: readonly number[], share: Span, most: number): Piece[] {
  const pieces: Piece[] = [];
  let start = 0;
  for (const [group, count] of counts.entries()) {
    const end = Math.min(count, share.end - start);
    for (let first = Math.max(0, share.first - start); first < end; first += most)
      pieces.push({ group, first, end: Math.min(end, first + most) });
    start += count;
  }
  return pieces;
}

/** Every piece of the work, in order. In a shard, the analysis ends at its first call of this. */
export function divide<Value>(
  { runtime, runtimes = [runtime], progress, parts }: WorkContext,
  { stage, counts, most = Infinity, turns = 4, compute }: Work<Value>,
): AsyncIterable<Done<Value>> {
  function computed(share: Span): AsyncIterable<Done<Value>> {
    const total = share.end - share.first;
    const wanted = runtimes.length > 1 ? turns * runtimes.length : 1;
    const pieces = piecesOf(counts, share, Math.min(most, Math.ceil(total / wanted)));
    let done = 0;
    return spread(runtimes, { end: pieces.length }, async (n, runtime) => {
      let before = 0;
      const advance = (units: number): void => {
        done += units - before;
        before = units;
        progress(stage, done, total);
      };
      const value = await compute({ ...pieces[n], runtime, share, advance });
      advance(pieces[n].end - pieces[n].first);
      return { ...pieces[n], value };
    });
  }
  return parts ? parts(counts, computed) : computed({ first: 0, end: sum(counts) });
}

/** Makes each key's value once, as for what a device needs before its first piece. The latest `most` are kept. */
export function once<Key, Value>(make: (key: Key) => Value, most = Infinity): (key: Key) => Value {
  const made = new Map<Key, Value>();
  return (key) => {
    if (!made.has(key)) made.set(key, make(key));
    if (made.size > most) made.delete(made.keys().next().value as Key);
    return made.get(key) as Value;
  };
}

/** The same for groups, of which only those with pieces under way or waiting are kept. */
export const perGroup = <Value>(
  { runtimes }: WorkContext,
  make: (group: number) => Value,
): ((group: number) => Value) => once(make, 2 * (runtimes?.length ?? 1) + 2);
