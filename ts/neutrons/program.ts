// A whole beamline as one program, which each ray runs from the source to its end.
import { emitCuda } from '../formula/emit-cuda.js';
import { bool, type Expr, int } from '../formula/expression.js';
import { defineProgram, type Program, type Variable } from '../formula/program.js';
import { scheduleOf } from '../formula/schedule.js';
import { range } from '../numeric/linalg.js';
import type { Beamline, Station } from './beamline.js';
import type { Placement } from './instrument.js';
import { RAY_LENGTH } from './mcpl.js';
import { Passage } from './passage.js';
import { Storage } from './storage.js';

/** A program's first parameters are the seed, the number of a launch's first ray and its count of rays. `numbers` are the rest. */
export interface Leg {
  program: Program;
  numbers: number[];
}

export interface BeamlineProgram extends Pick<Storage, 'monitors' | 'outputs' | 'lengths' | 'copies'> {
  /** One, and another after each component that runs on the host. */
  legs: Leg[];
  tables: Float64Array;
}

/** Longer rows of stations become a loop, as compilers slow down and then fail on a very long function. */
const MOST_UNROLLED = 16;

/** What happens at one station. It starts with the ray in the frame `from`. */
interface Visit {
  from: Placement;
  act(passage: Passage, arrival: Arrival): void;
}

/** What the members of a GROUP share. */
interface Arrival {
  values: Expr[];
  /** Whether a member has taken the ray. */
  settled: Variable;
  survived: Variable;
}

const arrivalOf = ({ ray }: Passage): Arrival => ({
  values: ray.all,
  settled: ray.variable(bool(0)),
  survived: ray.variable(bool(0)),
});

/** A visit's code, apart from its numbers, and those numbers in the order that it asks for them. */
function formOf(storage: Storage, { from, act }: Visit): { code: string; numbers: number[] } {
  const numbers: number[] = [];
  const program = defineProgram('a station', (builder) => {
    const [read, write] = [builder.input('numbers'), builder.output('ray')];
    const passage = new Passage(builder, storage, (value) => read(numbers.push(value)));
    passage.frame = from;
    passage.ray.all = range(RAY_LENGTH).map((i) => read(-1 - i));
    act(passage, arrivalOf(passage));
    passage.ray.all.forEach((value, i) => write(i, value));
  });
  return { code: program.arrays.map(({ name }) => name) + emitCuda(scheduleOf(program), true), numbers };
}

/** In a loop, visits of one form share their code, and read their numbers from a table. */
function visitAll(passage: Passage, storage: Storage, visits: readonly Visit[], arrival: Arrival): void {
  const { ray } = passage;
  if (visits.length <= MOST_UNROLLED) return visits.forEach(({ act }) => act(passage, arrival));
  const forms = visits.map((visit) => formOf(storage, visit));
  const codes = [...new Set(forms.map(({ code }) => code))];
  const width = 1 + Math.max(...forms.map(({ numbers }) => numbers.length));
  const rows = new Float64Array(width * forms.length);
  forms.forEach(({ code, numbers }, i) => rows.set([codes.indexOf(code), ...numbers], i * width));
  const read = ray.table(rows);
  ray.loop(ray.number(visits.length), (round) => {
    const start = round.mul(width);
    codes.forEach((code, kind) => {
      const { from, act } = visits[forms.findIndex((form) => form.code === code)];
      let asked = 0;
      passage.frame = from;
      ray.if(read(start).eq(kind), () =>
        passage.withNumbers(
          () => read(start.add(++asked)),
          () => act(passage, arrival),
        ),
      );
    });
  });
}

/** Each member gets the ray as it arrived, until one takes it. */
function passGroup(passage: Passage, storage: Storage, members: readonly number[]): void {
  const home = storage.beamline.stations[members[0]].placement;
  passage.moveTo(home);
  const visits = members.map((member): Visit => ({
    from: home,
    act: (own, { values, settled, survived }) =>
      own.ray.if(settled.value.not(), () => {
        survived.value = own.ray.tryTo(() => {
          own.ray.all = values;
          own.pass(member);
          own.moveTo(home);
        });
        settled.value = own.ray.taken.value;
      }),
  }));
  if (!storage.beamline.stations[members[0]].entry.inheritsTaken) passage.ray.taken.value = 0;
  const arrival = arrivalOf(passage);
  visitAll(passage, storage, visits, arrival);
  passage.ray.absorb(arrival.settled.value.and(arrival.survived.value).not());
}

function passRow(passage: Passage, storage: Storage, indices: readonly number[]): void {
  const { stations } = storage.beamline;
  const traced = indices.filter((index) => stations[index].component.trace ?? stations[index].component.host);
  const frames = [passage.frame, ...traced.map((index) => stations[index].placement)];
  const visits = traced.map((index, i): Visit => ({ from: frames[i], act: (own) => own.pass(index) }));
  visitAll(passage, storage, visits, arrivalOf(passage));
  passage.frame = frames.at(-1)!;
}

const standsAlone = ({ component }: Station): boolean =>
  Boolean(component.source ?? component.output ?? component.host);

/** Traces each copy that a station makes of a ray to the end of the instrument. */
function passCopies(passage: Passage, storage: Storage, index: number): void {
  const { ray, copy } = passage;
  const { stations } = storage.beamline;
  const count = ray.number(stations[index].copies!);
  const arrived = ray.all;
  const wasTaken = ray.taken.value;
  storage.copies *= stations[index].copies!;
  passage.recorder.amongCopies(index, () =>
    ray.loop(count, (round) => {
      passage.copy = copy.mul(int(count)).add(round);
      ray.tryTo(() => {
        ray.all = arrived;
        ray.weight = ray.weight.div(count);
        ray.taken.value = wasTaken;
        passFrom(passage, storage, index, true);
      });
    }),
  );
}

/** The stations from this one to the end of its leg. `isCopied` says that its copies have been made. */
function passFrom(passage: Passage, storage: Storage, start: number, isCopied = false): void {
  const { stations } = storage.beamline;
  const last = storage.endOfLeg(start);
  for (let index = start, end; index < last; index = end) {
    const { group } = stations[index].entry;
    if (stations[index].copies !== undefined && !(isCopied && index === start))
      return passCopies(passage, storage, index);
    const joins = (next?: Station): boolean =>
      next !== undefined &&
      next.entry.group === group &&
      next.copies === undefined &&
      ![stations[index], next].some(standsAlone);
    for (end = index + 1; joins(stations[end]);) end++;
    (group === undefined ? passRow : passGroup)(
      passage,
      storage,
      range(end - index).map((i) => index + i),
    );
  }
}

/** The leg that starts at a station, with each copy of a ray that the host has handed back. */
function passAfterHost(passage: Passage, storage: Storage, start: number): void {
  const { ray } = passage;
  const { stations } = storage.beamline;
  const copies = ray.number(storage.copies);
  const passOne = (): void => {
    passage.frame = stations[start - 1].placement;
    passage.takeBack(copies);
    passFrom(passage, storage, start);
  };
  if (stations.slice(0, start).every((station) => station.copies === undefined)) return passOne();
  passage.recorder.amongCopies(start, () =>
    ray.loop(copies, (round) => {
      passage.copy = round;
      ray.tryTo(passOne);
    }),
  );
}

/** `rays` is the number in the whole run. */
export function programOf(beamline: Beamline, rays: number): BeamlineProgram {
  const storage = new Storage(beamline, rays);
  const legs: Leg[] = [];
  for (let start = 0, streams = 0; start < beamline.stations.length; start = storage.endOfLeg(start)) {
    const numbers: number[] = [];
    const program = defineProgram('neutrons.trace', (builder) => {
      const passage = new Passage(
        builder,
        storage,
        (value) => builder.parameter(`number ${numbers.push(value)}`),
        streams,
      );
      (start === 0 ? passFrom : passAfterHost)(passage, storage, start);
      streams = passage.ray.streams;
    });
    legs.push({ program, numbers });
  }
  const { monitors, outputs, lengths, copies } = storage;
  return { legs, tables: storage.tables(), monitors, outputs, lengths, copies };
}
