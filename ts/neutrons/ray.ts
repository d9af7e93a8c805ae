// The ray that components act on. Its values are expressions, and its methods add statements to the instrument's program.
import { bool, type Expr, int, real, select, uniforms, type Value } from '../formula/expression.js';
import { f } from '../formula/formula.js';
import type { ProgramBuilder, Variable } from '../formula/program.js';
import { timeToClose } from './parabola.js';
import { RayState } from './ray-state.js';
import { TURN } from './units.js';
import { dot, plus, times, type Vector, vectorOf } from './vector.js';

/** A ray this little past a plane is on it: frames that should coincide may differ by rounding. */
const ON_PLANE = 1e-12;

export type Numbers<T> = { [Key in keyof T as T[Key] extends number ? Key : never]: Expr };

/** What the instrument's kernel gives its ray. */
export interface Surroundings {
  builder: ProgramBuilder;
  /** The ray's number in the whole run. */
  index: Expr;
  seed: Expr;
  /** The random streams that the legs before this one have used. */
  streams: number;
  number(value: number): Expr;
  table(values: ArrayLike<number>): (index: Value) => Expr;
  /** Counts a ray that the current component gave up. */
  stuck(): void;
}

/** A stretch of the instrument that an absorbed ray leaves, for the next copy of a SPLIT or member of a GROUP. */
interface Attempt {
  alive: Variable;
}

/** In the frame of the current component, in metres and seconds. The weight is in neutrons a second. */
export class Ray {
  /** @internal Whether the last component that ran took the ray. McStas calls this SCATTERED. */
  readonly taken: Variable;
  /** In m/s², if rays fall. */
  gravity?: Vector;
  /** @internal The random streams in use. */
  streams: number;
  private readonly builder: ProgramBuilder;
  private readonly state: RayState;
  private readonly draws: Variable;
  private unused: Expr[] = [];
  private loops = 0;
  private absorptions = 0;
  private attempt?: Attempt;

  /** @internal */
  constructor(private readonly surroundings: Surroundings) {
    this.builder = surroundings.builder;
    this.streams = surroundings.streams;
    this.state = new RayState(this.builder, 11);
    this.draws = this.builder.variable(int(0));
    this.taken = this.builder.variable(bool(0));
  }

  get position(): Vector {
    return vectorOf((i) => this.state.get(i));
  }
  set position(value: readonly Value[]) {
    value.forEach((part, i) => this.state.set(i, part));
  }
  get velocity(): Vector {
    return vectorOf((i) => this.state.get(3 + i));
  }
  set velocity(value: readonly Value[]) {
    value.forEach((part, i) => this.state.set(3 + i, part));
  }
  get spin(): Vector {
    return vectorOf((i) => this.state.get(6 + i));
  }
  set spin(value: readonly Value[]) {
    value.forEach((part, i) => this.state.set(6 + i, part));
  }
  get time(): Expr {
    return this.state.get(9);
  }
  set time(value: Value) {
    this.state.set(9, value);
  }
  get weight(): Expr {
    return this.state.get(10);
  }
  set weight(value: Value) {
    this.state.set(10, value);
  }
  get speed(): Expr {
    return dot(this.velocity, this.velocity).sqrt();
  }

  /** Position, velocity, spin, time and weight, to put back later. */
  get all(): Expr[] {
    return [...this.position, ...this.velocity, ...this.spin, this.time, this.weight];
  }
  set all(values: readonly Value[]) {
    values.forEach((value, i) => this.state.set(i, value));
  }

  /** A number that the kernel is given when it runs, so that changing it compiles nothing. */
  number(value: number): Expr {
    return this.surroundings.number(value);
  }

  /** `number` of each number in an object. */
  numbers<T extends object>(values: T): Numbers<T> {
    const found = Object.entries(values).filter(([, value]) => typeof value === 'number');
    return Object.fromEntries(found.map(([name, value]) => [name, this.number(value)])) as Numbers<T>;
  }

  /** Numbers to read by index. */
  table(values: ArrayLike<number>): (index: Value) => Expr {
    return this.surroundings.table(values);
  }

  /** A new random number in (0, 1). */
  uniform(): Expr {
    if (this.unused.length === 0) {
      // Each place in the program has its own stream, and within loops a count keeps the rounds apart.
      const counter = this.loops > 0 ? this.draws.value : int(0);
      if (this.loops > 0) this.draws.value = counter.add(1);
      const [a, b, c, d] = uniforms(this.surroundings.seed, this.surroundings.index, this.streams++, counter);
      // The last 7 bits of each make a fifth number, which is independent of their first 25. Sources need five.
      const mixed = f`${a} * 2^25 % 1 + ${b} * 2^18 + ${c} * 2^11 + ${d} * 2^4`;
      this.unused = [a, b, c, d, mixed.sub(mixed.floor())];
    }
    return this.unused.shift()!;
  }

  normal(): Expr {
    return f`sqrt(-2 * log(${this.uniform()})) * cos(${TURN} * ${this.uniform()})`;
  }

  positionAfter(seconds: Value): Vector {
    const { gravity, velocity } = this;
    const mean = gravity ? plus(velocity, times(gravity, real(seconds).div(2))) : velocity;
    return plus(this.position, times(mean, seconds));
  }

  fly(seconds: Value): void {
    this.position = this.positionAfter(seconds);
    if (this.gravity) this.velocity = plus(this.velocity, times(this.gravity, seconds));
    this.time = this.time.add(seconds);
  }

  /** The seconds until z = 0, for a ray that `isBeforePlane`. */
  get timeToPlane(): Expr {
    const [z, vz] = [this.position[2], this.velocity[2]];
    if (!this.gravity) return z.neg().div(vz);
    const toward = select(z.lt(0), 1, -1);
    return select(z.abs().le(ON_PLANE), 0, timeToClose(z.abs(), vz.mul(toward), this.gravity[2].mul(toward)));
  }

  /** Whether the ray is on the plane z = 0, or on its way there. */
  get isBeforePlane(): Expr {
    if (this.gravity) return this.timeToPlane.lt(Infinity);
    const z = this.position[2];
    const vz = this.velocity[2];
    return select(vz.gt(0), z, z.neg()).le(ON_PLANE).and(vz.ne(0));
  }

  /** Flies to z = 0. A ray that is past it is lost. */
  flyToPlane(): void {
    this.absorb(this.isBeforePlane.not());
    this.fly(this.timeToPlane);
    this.state.set(2, 0);
  }

  absorb(when: Value = 1): void {
    const { builder, attempt } = this;
    if (!attempt) return builder.stop(when);
    this.absorptions++;
    builder.if(when, () => {
      attempt.alive.value = 0;
      builder.break();
    });
  }

  /** Absorbs a ray that has used up a loop's rounds. The run warns of these. */
  giveUp(when: Value): void {
    this.builder.if(when, () => this.surroundings.stuck());
    this.absorb(when);
  }

  /** Says that this component has dealt with the ray, so that the rest of its GROUP does not. */
  take(): void {
    this.taken.value = 1;
  }

  /** What a branch or a loop works out must leave it in a variable, or in the ray. */
  variable(initial: Value): Variable {
    return this.builder.variable(initial);
  }

  if(condition: Value, then: () => void, otherwise: () => void = () => {}): void {
    const test = bool(condition);
    if (test.op === 'constant') return (test.is(0) ? otherwise : then)();
    const before = this.unused;
    const side = (body: () => void) => (): void => {
      // Only one side runs, so both may use the same spare random numbers.
      this.unused = [...before];
      this.state.within(body, false);
      left = Math.min(left, this.unused.filter((spare) => before.includes(spare)).length);
    };
    let left = before.length;
    this.state.around(() => this.builder.if(test, side(then), side(otherwise)));
    this.unused = before.slice(before.length - left);
  }

  /** One of two values, of which only the chosen is worked out. Neither may change the ray or draw random numbers. */
  either(condition: Value, first: () => Value, second: () => Value): Expr {
    const value = this.variable(0);
    const [then, otherwise] = [first, second].map((side) => () => void (value.value = this.state.reading(side)));
    this.builder.if(condition, then, otherwise);
    return value.value;
  }

  /** At most `count` rounds, numbered from 0. */
  loop(count: Value, body: (round: Expr) => void): void {
    const absorptions = this.absorptions;
    this.plainLoop(count, body);
    if (this.attempt && this.absorptions > absorptions) this.builder.break(this.attempt.alive.value.not());
  }

  /** Leaves the innermost loop. */
  break(when: Value = 1): void {
    this.state.store();
    this.builder.break(when);
  }

  /** @internal Absorption within `body` ends only `body`. */
  tryTo(body: () => void): Expr {
    const [outer, absorptions, alive] = [this.attempt, this.absorptions, this.variable(bool(1))];
    this.attempt = { alive };
    this.plainLoop(1, body);
    [this.attempt, this.absorptions] = [outer, absorptions];
    return alive.value;
  }

  private plainLoop(count: Value, body: (round: Expr) => void): void {
    const unused = this.unused;
    this.unused = [];
    this.loops++;
    this.state.around(() => this.builder.loop(count, (round) => this.state.within(() => body(round), true)));
    this.loops--;
    this.unused = unused;
  }
}

/** How many of the first `count` entries of a rising table are at most `value`. */
export function countUpTo(table: (index: Value) => Expr, count: number, value: Expr): Expr {
  let found = int(0);
  for (let step = 1 << (31 - Math.clz32(Math.max(count, 1))); step > 0; step >>= 1) {
    const next = found.add(step);
    found = select(next.le(count).and(table(next.min(count).sub(1)).le(real(value))), next, found);
  }
  return found;
}
