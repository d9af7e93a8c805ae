// A ray's passage through one station: the change of frame, WHEN, and what the kernel does for the component.
import { bool, type Expr, int, real, type Value } from '../formula/expression.js';
import type { ProgramBuilder } from '../formula/program.js';
import { InputError } from '../runtime/errors.js';
import { multiply, transpose } from '../runtime/vec3.js';
import type { Station } from './beamline.js';
import type { Services } from './component.js';
import { conditionOn } from './condition.js';
import { faultOf, into, LABORATORY, type Placement } from './instrument.js';
import { RAY_LENGTH } from './mcpl.js';
import { Ray } from './ray.js';
import { transformInto } from './samples/crossing.js';
import { demand } from './settings.js';
import type { MonitorPlace, Storage } from './storage.js';
import { addDigits, digitsOf, fits } from './tally.js';
import { rotated, transformed } from './vector.js';

export class Passage {
  readonly ray: Ray;
  frame: Placement = LABORATORY;
  /** Which of a ray's copies this is. */
  copy: Expr = int(0);
  private readonly launch: Record<'index' | 'items' | 'firstListed', Expr>;
  private readonly arrays = new Map<string, unknown>();
  private scales = new Map<number, Expr>();
  private current = 0;

  /** `number` says how a number reaches the kernel. */
  constructor(
    private readonly builder: ProgramBuilder,
    private readonly storage: Storage,
    private number: (value: number) => Expr,
  ) {
    const [seed, first, items, firstListed] = ['seed', 'first', 'items', 'first listed'].map((name) =>
      builder.parameter(name),
    );
    this.launch = { index: first.add(builder.item), items, firstListed };
    this.ray = new Ray({
      ...{ builder, seed, index: this.launch.index },
      number: (value) => this.number(value),
      table: (values) => this.table(values),
      stuck: () => this.tally('small')(this.number(this.current), 1),
    });
  }

  /** Within `body`, numbers come another way. */
  withNumbers(number: (value: number) => Expr, body: () => void): void {
    const outer = [this.number, this.scales] as const;
    [this.number, this.scales] = [number, new Map()];
    body();
    [this.number, this.scales] = outer;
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
    const axes = isTurned ? multiply(transpose(frame.axes), to.axes) : LABORATORY.axes;
    const transform = transformInto({ origin: into(frame, to.origin), axes }, this.number, true, isTurned);
    ray.position = transformed(transform, ray.position);
    [ray.velocity, ray.spin] = [rotated(transform, ray.velocity), rotated(transform, ray.spin)];
    this.frame = to;
  }

  private record(station: Station, coordinates: readonly Expr[], when: Value): void {
    const { ray, number, builder } = this;
    const axes = station.component.monitor?.axes;
    demand(axes?.length === coordinates.length, 'record needs a monitor, and a coordinate for each of its axes');
    const { layout, array, offset } = this.storage.monitor(station);
    const start = number(offset);
    const add = (cell: Expr, value: Value): void => this.tally(array)(cell.add(start), value);
    let [bin, isBinned] = [real(0), bool(when)];
    for (let i = coordinates.length; i-- > 0;) {
      const { min, max, bins } = ray.numbers(axes[i]);
      const place = real(coordinates[i])
        .sub(min)
        .mul(bins.div(max.sub(min)))
        .floor();
      [bin, isBinned] = [bin.mul(bins).add(place), isBinned.and(place.ge(0)).and(place.lt(bins))];
    }
    // With one scale, and worked out before the branch, the digits serve every monitor that gets this weight.
    if (!this.scales.has(layout.range)) this.scales.set(layout.range, number(layout.scale));
    const scaled = ray.weight.mul(this.scales.get(layout.range)!);
    const digits = digitsOf(layout, scaled);
    for (const value of digits.flat()) ray.variable(value);
    builder.if(isBinned, () => {
      ray.take();
      builder.if(
        fits(layout, scaled),
        () => addDigits(add, number(layout.bins), bin, digits),
        () => add(number(layout.length - 1), 1),
      );
    });
  }

  private listed(): ReturnType<Services['listed']> {
    const { index, firstListed } = this.launch;
    const repeats = this.number(this.storage.beamline.source.list!.repeats);
    const particle = index.add(0.5).div(repeats).floor();
    const [read, start] = [this.builder.input('listed'), int(particle.sub(firstListed)).mul(RAY_LENGTH)];
    return {
      values: Array.from({ length: RAY_LENGTH }, (_, i) => read(start.add(i))),
      isFirst: particle.mul(repeats).eq(index),
    };
  }

  /** "saved" is [output][ray][copy][value], and "filled" marks the places in it that hold a ray. */
  private save(station: Station): void {
    const { first, count } = this.ray.numbers(this.storage.output(station));
    const write = this.array('saved', () => this.builder.output('saved'));
    const mark = this.array('filled', () => this.builder.output('filled', 'i32'));
    const slot = int(first.mul(this.launch.items))
      .add(this.builder.item.mul(int(count)))
      .add(this.copy);
    mark(slot, 1);
    this.ray.all.forEach((value, i) => write(slot.mul(RAY_LENGTH).add(i), value));
  }

  pass(index: number): void {
    const { ray, storage } = this;
    const station = storage.beamline.stations[(this.current = index)];
    const { component, when, entry } = station;
    const services: Services = {
      rays: this.number(storage.rays),
      record: (coordinates, counts = 1) => this.record(station, coordinates, counts),
      listed: () => this.listed(),
      save: () => this.save(station),
    };
    try {
      if (component.source) this.frame = station.placement;
      this.moveTo(station.placement);
      ray.if(when ? conditionOn(ray, when) : 1, () => component.trace?.(ray, services));
    } catch (error) {
      throw error instanceof InputError ? faultOf(entry, error.message) : error;
    }
  }
}
