// Decides whether an instrument's rays can be traced apart, by tracing some of them both ways and comparing.
//
// McStas traces rays one after another, and any C may carry something from one to the next. Most of what it does carry
// is scratch, or a cache that changes nothing. Some monitors keep lists. A few components learn from earlier rays.
import { concatenate } from '../../../base/bytes.js';
import { type Machine, Stop } from './machine.js';
import { INDEX_FILE, type Outcome } from './outcome.js';

export type Schedule =
  /** Rays are traced in isolation. These components, counted from 1, then meet them again on the host, in order. */
  | { isParallel: true; replayed: number[]; known: number[] }
  /** `component` is the one that showed it, or 0. */
  | { isParallel: false; component: number };

/** Sums in another order, and a cache's own tolerance, differ by less. */
const TOLERANCE = 1e-6;
/** The square of a lighter weight is subnormal, and exact sums leave it out. */
const NEGLIGIBLE = 1e-140;

function areClose(a: ArrayLike<number>, b: ArrayLike<number>): boolean {
  if (a.length !== b.length) return false;
  for (let i = 0; i < a.length; i++)
    if (a[i] !== b[i] && !Object.is(a[i], b[i]) && !(Math.abs(a[i] - b[i]) <= TOLERANCE * Math.abs(a[i]) + NEGLIGIBLE))
      return false;
  return true;
}

/** Each component's outputs, as lists of numbers. */
function numbersOf({ detectors, files }: Outcome): Map<number, ArrayLike<number>[]> {
  const all = new Map<number, ArrayLike<number>[]>();
  const add = (author: number, ...lists: ArrayLike<number>[]): unknown =>
    all.set(author, [...(all.get(author) ?? []), ...lists]);
  for (const { author, axes, intensity, error, count } of detectors)
    add(
      author,
      axes.flatMap(({ min, max }) => [min, max]),
      intensity,
      error,
      count,
    );
  for (const { author, name, bytes } of files) if (name !== INDEX_FILE) add(author, bytes);
  return all;
}

function differingAuthors(expected: Outcome, found: Outcome): number[] {
  const [a, b] = [numbersOf(expected), numbersOf(found)];
  return [...new Set([...a.keys(), ...b.keys()])].filter((author) => {
    const [ours, theirs] = [a.get(author) ?? [], b.get(author) ?? []];
    return ours.length !== theirs.length || ours.some((list, i) => !areClose(list, theirs[i]));
  });
}

const fatesOf = (machine: Machine, rays: readonly number[]): number[] =>
  rays.flatMap((ray) => (machine.trace(ray, 1), machine.fate()));

/** A word that only one ray has changed may yet be a counter, which only a second such ray would show. */
function seenTwice(words: readonly number[]): number[] {
  const [once, twice] = [new Set<number>(), new Set<number>()];
  for (const word of words) (once.has(word) ? twice : once).add(word);
  return [...twice];
}

export interface Audited {
  /** A new machine with the plain module, at the state that the rays start from. */
  fresh(): Machine;
  /** One with the guarded module, at that state. */
  isolated: Machine;
}

/** `rays` rise. What was found `before` is kept. */
export function audit(
  { fresh, isolated }: Audited,
  rays: readonly number[],
  before: { replayed: number[]; known: number[] },
): Schedule {
  let known = before.known;
  try {
    const reference = fresh();
    const fates = fatesOf(reference, rays);
    const expected = reference.finish();

    /** The components whose outputs differ. */
    const trial = (replayed: number[]): number[] => {
      isolated.isolate({ replayed, known, isLearning: true });
      const hasSameFates = areClose(fates, fatesOf(isolated, rays));
      const [{ visits, scratch }, sums] = [isolated.takeTraces(), isolated.takeSums()];
      known = known.concat(seenTwice(scratch));
      if (!hasSameFates) throw new Stop('depends on earlier rays');
      const host = fresh();
      const unsteady = host.replay(concatenate(visits));
      if (unsteady) throw new Stop('depends on earlier rays', unsteady);
      return differingAuthors(expected, host.finish(sums));
    };

    const differing = trial(before.replayed);
    const replayed = [...new Set([...before.replayed, ...differing])].filter(Boolean).sort((a, b) => a - b);
    const [component] = replayed.length > before.replayed.length ? trial(replayed) : differing;
    return component === undefined ? { isParallel: true, replayed, known } : { isParallel: false, component };
  } catch (error) {
    // If the fault is the instrument's own, tracing in order meets it again, with its messages.
    if (error instanceof Stop) return { isParallel: false, component: error.component };
    throw error;
  }
}
