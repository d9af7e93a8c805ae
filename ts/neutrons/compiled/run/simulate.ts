// One run of a compiled instrument, from INITIALIZE to FINALLY.
//
// The schedule follows from the instrument, its parameters, the seed and the number of rays, and the bytes from the
// schedule. So they are the same on any backend and any number of threads.
import { range, sum } from '../../../numeric/linalg.js';
import type { Runtime } from '../../../runtime/runtime.js';
import type { CardLayout, CardSource } from '../module/to-cuda.js';
import type { Schedule } from './audit.js';
import { Card } from './card.js';
import { type ExactSums, mergeSums } from './exact-sums.js';
import { gatesFor } from './gates.js';
import { type Machine, type Snapshot, Stop } from './machine.js';
import type { Crew } from './node-crew.js';
import type { Outcome } from './outcome.js';
import { Pace, Stage } from './stage.js';

/** These come first, in order, so that what a component does on meeting its first ray is done once. */
const WARMING_RAYS = 256;
const AUDITED_RAYS = 512;
const FOLLOWING_RAYS = 128;
/** A run of no more rays would gain less than the audit costs. */
const MOST_UNAUDITED = 4096;
/** New witnesses are audited after so many rays, and then after each 64 times as many. */
export const [FIRST_STAGE, STAGE_GROWTH] = [1 << 14, 64];

export interface Setup {
  crew: Crew;
  components: number;
  firstSplit: number;
  /** McStas's command line. */
  words: string[];
  seed: number;
  rays: number;
  /** Absent on WebAssembly. */
  card?: { runtime: Runtime; translate(layout: CardLayout): CardSource | undefined };
  advance(share: number): void;
}

export interface Simulated {
  outcome: Outcome;
  rays: number;
  /** Absent for a run too short to need one. */
  schedule?: Schedule;
  /** The rays that a card traced to their end. */
  onCard: number;
}

interface Started extends Setup {
  layout: Machine['layout'];
}

async function traceInOrder({ crew, rays, advance }: Setup, first: number, end: number): Promise<void> {
  for (const pace = Pace.ofThread(); first < end; advance(first / rays)) {
    const count = Math.min(pace.size, end - first);
    await pace.timed(count, crew.leader('traceInOrder', first, count));
    first += count;
  }
}

interface Attempt {
  schedule: Schedule;
  /** Absent if the schedule has changed, and the rays must be traced again. */
  sums?: ExactSums;
  onCard: number;
}

async function cardFor({ card, layout }: Started, snapshot: Snapshot, known: number[]): Promise<Card | undefined> {
  const source = card?.translate({ ...layout, heapEnd: snapshot.heapEnd, known });
  return source && Card.open(card!.runtime, source, layout, snapshot);
}

/** Adds the witnesses that it finds to `audited`. */
async function traceApart(
  run: Started,
  snapshot: Snapshot,
  given: Schedule & { isParallel: true },
  audited: Set<number>,
): Promise<Attempt> {
  const { crew, rays, layout, components } = run;
  let card: Card | undefined;
  let gates: number[] = [];
  using _ = { [Symbol.dispose]: () => card?.[Symbol.dispose]() };
  await Promise.all(crew.all.map((thread) => thread('join', snapshot)));
  const staging = { crew, visitBytes: layout.visitBytes, advance: (done: number): void => run.advance(done / rays) };
  const [sums, paces]: [ExactSums, Pace[]] = [new Map(), [Pace.ofThread(), Pace.ofCard()]];
  let [schedule, onCard, isCardOfUse] = [given, 0, true];

  for (let first = WARMING_RAYS, end = FIRST_STAGE; first < rays; [first, end] = [end, end * STAGE_GROWTH]) {
    const [stage, isolation] = [new Stage(staging, first, Math.min(end, rays)), { ...schedule, isLearning: false }];
    await Promise.all(crew.all.map((thread) => thread('beginStage', isolation)));
    // The first stage is the threads', and shows where rays end, and which words the card must expect to change.
    if (first === FIRST_STAGE && run.card) {
      const endings = await Promise.all(crew.all.map((thread) => thread('endings')));
      gates = gatesFor(
        range(components + 1).map((i) => sum(endings.map((counts) => counts[i]))),
        run.firstSplit,
      );
      card = await cardFor(run, snapshot, schedule.known);
    }
    if (card && isCardOfUse) {
      await card.beginStage(isolation, components, gates);
      await stage.onCard(card, paces[1]);
      onCard += stage.next - first - stage.givenUp;
      isCardOfUse = stage.next === Math.min(end, rays);
    }
    await stage.onThreads(paces[0]);
    const witnesses = stage.witnesses();
    if (witnesses.length === 0) continue;
    // What a witness leaves may show only in the rays after it.
    const followers = range(FOLLOWING_RAYS).map((i) => Math.max(...witnesses) + 1 + i);
    for (const ray of [...witnesses, ...followers]) if (ray < rays) audited.add(ray);
    mergeSums(sums, await crew.leader('takeSums'));
    const found = await crew.leader(
      'audit',
      [...audited].sort((a, b) => a - b),
      schedule,
    );
    if (!found.isParallel || found.replayed.length > schedule.replayed.length) return { schedule: found, onCard: 0 };
    schedule = found;
  }
  for (const part of await Promise.all([...crew.all.map((thread) => thread('takeSums')), card?.takeSums()]))
    if (part) mergeSums(sums, part);
  return { schedule, sums, onCard };
}

export async function simulate(setup: Setup): Promise<Simulated> {
  const { leader } = setup.crew;
  const run: Started = { ...setup, ...(await leader('start', setup.words, setup.seed, setup.rays)) };
  const { rays } = run;
  await traceInOrder(run, 0, rays > MOST_UNAUDITED ? WARMING_RAYS : rays);
  if (rays <= MOST_UNAUDITED) return { outcome: await leader('finish'), rays, onCard: 0 };

  const snapshot = await leader('keepState');
  const audited = new Set(range(AUDITED_RAYS).map((i) => WARMING_RAYS + i));
  await leader('join', snapshot);
  let schedule = await leader('audit', [...audited], { replayed: [], known: [] });
  while (schedule.isParallel) {
    const attempt = await traceApart(run, snapshot, schedule, audited).catch((error: unknown): Attempt => {
      if (error instanceof Stop) return { schedule: { isParallel: false, component: error.component }, onCard: 0 };
      throw error;
    });
    schedule = attempt.schedule;
    if (attempt.sums) return { outcome: await leader('finish', attempt.sums), rays, schedule, onCard: attempt.onCard };
    await leader('backToKeptState');
  }
  await traceInOrder(run, WARMING_RAYS, rays);
  return { outcome: await leader('finish'), rays, schedule, onCard: 0 };
}
