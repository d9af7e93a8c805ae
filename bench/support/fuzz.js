// Damages inputs at random, and reports each one that ends in an internal error or takes long.
import { AnalysisError, InputError } from '../../dist/index.js';
import { Random } from '../../dist/numeric/random.js';

/** In CPU seconds. The clean inputs take less than one. */
const SLOW = 10;
const WORDS = [
  ...[
    '',
    '0',
    '-1',
    '1',
    '2',
    '0.5',
    '1e308',
    '-1e308',
    '1e-308',
    '1e30',
    '99999999',
    '4294967296',
    '1/0',
    '0/0',
    'inf',
  ],
  ...['nan', 'null', 'constructor', '__proto__', 'é', '\0', '\n', '[]', '[[1]]', '{}', ...'"\'`()[]<>&,:;=-#\\'],
];

export const pick = (random, items) => items[random.integer(items.length)];

/** One to three words or signs are replaced, dropped, repeated or swapped. A number more often becomes another. */
export function damagedText(random, text) {
  const parts = text.split(/([\w.]+|\S)/);
  const places = parts.flatMap((_, i) => (i % 2 ? [i] : []));
  const numbers = places.filter((i) => /^\d/.test(parts[i]));
  for (let left = 1 + Math.floor(3 * random.uniform() ** 3); left > 0 && places.length > 0; left--) {
    const [choice, at] = [random.uniform(), pick(random, places)];
    if (choice < 0.4 && numbers.length > 0) parts[pick(random, numbers)] = pick(random, WORDS.slice(1, 15));
    else if (choice < 0.65) parts[at] = pick(random, WORDS);
    else if (choice < 0.85) parts[at] = parts[pick(random, places)];
    else if (choice < 0.9) parts[at] += parts.slice(at + 1, at + 2 + random.integer(12)).join('') + parts[at];
    else parts.fill('', at, at + 1 + random.integer(choice < 0.97 ? 12 : parts.length));
  }
  return parts.join('');
}

/** Bytes change, more often near the start, or the end is lost. */
export function damagedBytes(random, clean) {
  const bytes = Uint8Array.from(clean);
  const anywhere = () => Math.floor(bytes.length * random.uniform() ** 2);
  if (random.uniform() < 0.1) return bytes.subarray(0, anywhere());
  for (let left = 1 + random.integer(3); left > 0; left--)
    bytes[anywhere()] = pick(random, [0, 1, 127, 128, 255, random.integer(256)]);
  return bytes;
}

/**
 * The command line is KIND FIRST_SEED COUNT. Each of `kinds` makes a trial from random numbers: what to show of it, and
 * a function that runs it. With $SHOW set, each is shown before it runs, which finds one that never ends.
 */
export async function fuzz(kinds) {
  const [kind, first = 1, count = 1000] = process.argv.slice(2);
  const tally = { accepted: 0, refused: 0, faulty: 0 };
  for (let seed = +first; seed < +first + +count; seed++) {
    const { shown, run } = kinds[kind](new Random(seed));
    if (process.env.SHOW) console.error(seed, JSON.stringify(shown));
    const before = process.cpuUsage();
    const error = await run().then(
      () => undefined,
      (thrown) => thrown,
    );
    const seconds = process.cpuUsage(before).user / 1e6;
    const isInternal = error && !(error instanceof InputError || error instanceof AnalysisError);
    if (isInternal || seconds > SLOW) {
      console.log(`seed ${seed}, ${seconds.toFixed(1)} s: ${JSON.stringify(shown)}`);
      if (isInternal) console.log(String(error.stack).split('\n').slice(0, 4).join('\n'));
      tally.faulty++;
    } else tally[error ? 'refused' : 'accepted']++;
  }
  console.log(kind, tally);
  process.exitCode = tally.faulty > 0 ? 1 : 0;
}
