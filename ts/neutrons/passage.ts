// A ray's passage through one station: the change of frame, WHEN, and what the kernel does for the component.
import { InputError } from '../base/errors.js';
import { type Expr, int, type Value } from '../formula/expression.js';
import type { ProgramBuilder } from '../formula/program.js';
import { multiply, transpose } from '../numeric/vec3.js';
import type { Station } from './beamline.js';
import type { Services } from './component.js';
import { conditionOn } from './condition.js';
import { faultOf, into, LABORATORY, type Placement } from './instrument.js';
import { RAY_LENGTH } from './mcpl.js';
import { Ray } from './ray.js';
import { Recorder } from './recorder.js';
import { transformInto } from './samples/crossing.js';
import type { MonitorPlace, Storage } from './storage.js';
import { accelerationIn } from './parabola.js';
import { GRAVITY } from './units.js';
import { rotated, transformed, vectorOf } from './vector.js';

export class Passage {
  readonly ray: Ray;
  readonly recorder: Recorder;
  frame: Placement = LABORATORY;
  /** Which of a ray's copies this is. */
  copy: Expr = int(0);
  private readonly launch: Record<'index' | 'items', Expr>;
  private readonly arrays = new Map<string, unknown>();
  private current = 0;

  /** `number` says how a number reaches the kernel. `streams` of random numbers have been used by earlier legs. */
  constructor(
    private readonly builder: ProgramBuilder,
    private readonly storage: Storage,
    private number: (value: number) => Expr,
    streams = 0,
  ) {
    const [seed, first, items] = ['seed', 'first', 'items'].map((name) => builder.parameter(name));
    this.launch = { index: first.add(builder.item), items };
    this.ray = new Ray({
      ...{ builder, seed, streams, index: this.launch.index },
      number: (value) => this.number(value),
      table: (values) => this.table(values),
      stuck: () => this.tally('small')(this.number(this.current), 1),
    });
    this.recorder = new Recorder(builder, this.ray, storage, (name) => this.tally(name));
  }

  /** Within `body`, numbers come another way. */
  withNumbers(number: (value: number) => Expr, body: () => void): void {
    const outer = this.number;
    this.number = number;
    this.recorder.shared(body);
    this.number = outer;
  }

  /** An array is declared when it is first needed. */
  private array<T>(name: string, declare: () => T): T {
    if (!this.arrays.has(name)) this.arrays.set(name, declare());
    return this.arrays.get(name) as T;
  }

  private tally(name: MonitorPlace['array']): (index: Value, value: Value) => void {
    return this.array(name, () => this.builder.tally(name));
  }

  private table(values: ArrayLike<number>): (index: Value) => Expr {
    const [start, last] = [this.storage.table(values), values.length - 1].map((value) => int(this.number(value)));
    const read = this.array('tables', () => this.builder.input('tables'));
    return (index) => read(int(index).min(last).max(0).add(start));
  }

  moveTo(to: Placement): void {
    const { ray, frame } = this;
    if (to === frame) return;
    const isTurned = to.orientation !== frame.orientation;
    // Frames that are turned alike must not differ by rounding, which would push rays to one side of a shared surface.
    const isParallel = to.axes.every((part, i) => part === frame.axes[i]);
    const axes = isParallel ? LABORATORY.axes : multiply(transpose(frame.axes), to.axes);
    const transform = transformInto({ origin: into(frame, to.origin), axes }, this.number, true, isTurned);
    ray.position = transformed(transform, ray.position);
    [ray.velocity, ray.spin] = [rotated(transform, ray.velocity), rotated(transform, ray.spin)];
    this.frame = to;
  }

  private listed(): ReturnType<Services['listed']> {
    const read = this.builder.input('listed');
    const start = this.builder.item.mul(RAY_LENGTH);
    return { values: Array.from({ length: RAY_LENGTH }, (_, i) => read(start.add(i))), isFirst: this.copy.eq(0) };
  }

  /** Takes the ray as the host has left it, from "listed" as [ray][copy][value]. */
  takeBack(copies: Expr): void {
    const read = this.builder.input('listed');
    const start = this.builder.item.mul(int(copies)).add(this.copy).mul(RAY_LENGTH);
    this.ray.all = Array.from({ length: RAY_LENGTH }, (_, i) => read(start.add(i)));
    this.ray.absorb(this.ray.weight.eq(0));
  }

  /** "saved" is [output][ray][copy][value], and "filled" marks the places in it that hold a ray. */
  private save(station: Station, values: readonly Expr[] = this.ray.all): void {
    const { first, count } = this.ray.numbers(this.storage.output(station));
    const write = this.array('saved', () => this.builder.output('saved'));
    const mark = this.array('filled', () => this.builder.output('filled', 'i32'));
    const slot = int(first.mul(this.launch.items))
      .add(this.builder.item.mul(int(count)))
      .add(this.copy);
    mark(slot, 1);
    values.forEach((value, i) => write(slot.mul(RAY_LENGTH).add(i), value));
  }

  pass(index: number): void {
    const { ray, storage } = this;
    this.current = index;
    const station = storage.beamline.stations[index];
    const { component, when, entry } = station;
    const services: Services = {
      rays: this.number(storage.rays),
      record: (coordinates, counts = 1) => this.recorder.record(station, coordinates, counts),
      listed: () => this.listed(),
      save: (values) => this.save(station, values),
    };
    try {
      if (component.source) this.frame = station.placement;
      this.moveTo(station.placement);
      const falling = storage.beamline.hasGravity ? accelerationIn(station.placement, -GRAVITY) : undefined;
      ray.gravity = falling && vectorOf((i) => this.number(falling[i]));
      if (component.host) this.save(station);
      ray.if(when ? conditionOn(ray, when) : 1, () => {
        if (component.trace && !component.monitor?.isProbe) ray.taken.value = 0;
        component.trace?.(ray, services);
      });
    } catch (error) {
      throw error instanceof InputError ? faultOf(entry, error.message) : error;
    }
  }
}
