// A whole beamline as one program, which each ray runs from the source to its end.
import { bool, type Expr, int, real, type Value } from '../formula/expression.js';
import { defineProgram, type Program, type ProgramBuilder, type Variable } from '../formula/program.js';
import { InputError } from '../runtime/errors.js';
import { multiply, transpose } from '../runtime/vec3.js';
import type { Beamline, Station } from './beamline.js';
import type { Services } from './component.js';
import { conditionOn } from './condition.js';
import { faultOf, into, LABORATORY, type Placement } from './instrument.js';
import { RAY_LENGTH } from './mcpl.js';
import { Ray } from './ray.js';
import { transformInto } from './samples/crossing.js';
import { demand } from './settings.js';
import { addDigits, digitsOf, exponentOf, fits, TallyLayout } from './tally.js';
import { rotated, transformed } from './vector.js';

/** A monitor's cells in one of the tally arrays. */
export interface MonitorPlace {
  station: Station;
  layout: TallyLayout;
  array: 'small' | 'large';
  offset: number;
}

/** An MCPL output's places among those that each ray has in the array "saved". */
export interface OutputPlace {
  station: Station;
  first: number;
  count: number;
}

/**
 * The program's first parameters are the seed, the number of a launch's first ray, its count of rays, and the number of
 * the first particle in "listed".
 * `numbers` are the rest. The array "small" opens with a count for each station of the rays that it gave up.
 */
export interface BeamlineProgram {
  program: Program;
  numbers: number[];
  tables: Float64Array;
  monitors: MonitorPlace[];
  lengths: Record<MonitorPlace['array'], number>;
  outputs: OutputPlace[];
  /** The most copies that SPLITs make of a ray. */
  copies: number;
}

/** Few bins mean many additions to each, so a backend keeps more copies of the small monitors' array. */
const SMALL_BINS = 2048;
const MOST_CELLS = 1 << 27;

class Assembler {
  readonly numbers: number[] = [];
  readonly tables = new Map<ArrayLike<number>, number>();
  readonly monitors: MonitorPlace[] = [];
  readonly outputs: OutputPlace[] = [];
  readonly lengths: BeamlineProgram['lengths'];
  tableLength = 0;
  copies = 1;
  private readonly ray: Ray;
  private readonly index: Expr;
  private readonly items: Expr;
  private readonly firstListed: Expr;
  private readonly scales = new Map<number, Expr>();
  private readonly arrays = new Map<string, unknown>();
  /** Which of a ray's copies this is. */
  private copy: Expr = int(0);
  private current = 0;
  private frame: Placement = LABORATORY;

  constructor(
    private readonly builder: ProgramBuilder,
    private readonly beamline: Beamline,
    private readonly rays: number,
  ) {
    const [seed, first, items, firstListed] = ['seed', 'first', 'items', 'first listed'].map((name) =>
      builder.parameter(name),
    );
    [this.index, this.items, this.firstListed] = [first.add(builder.item), items, firstListed];
    this.lengths = { small: beamline.stations.length, large: 0 };
    this.ray = new Ray({
      ...{ builder, seed, index: this.index, number: this.number },
      table: (values) => this.table(values),
      stuck: () => this.tally('small')(this.current, 1),
    });
  }

  private readonly number = (value: number): Expr => this.builder.parameter(`number ${this.numbers.push(value)}`);

  /** An array is declared when it is first needed. */
  private array<T>(name: string, declare: () => T): T {
    if (!this.arrays.has(name)) this.arrays.set(name, declare());
    return this.arrays.get(name) as T;
  }

  private tally(name: MonitorPlace['array']): (index: Value, value: Value) => void {
    return this.array(name, () => this.builder.tally(name));
  }

  private table(values: ArrayLike<number>): (index: Value) => Expr {
    if (!this.tables.has(values)) this.tables.set(values, (this.tableLength += values.length) - values.length);
    const [start, last] = [this.tables.get(values)!, values.length - 1].map((value) => int(this.number(value)));
    const read = this.array('tables', () => this.builder.input('tables'));
    return (index) => read(int(index).min(last).max(0).add(start));
  }

  private moveTo(to: Placement): void {
    const { ray, frame } = this;
    if (to === frame) return;
    const isTurned = to.orientation !== frame.orientation;
    const relative = { origin: into(frame, to.origin), axes: multiply(transpose(frame.axes), to.axes) };
    const transform = transformInto(
      isTurned ? relative : { ...relative, axes: LABORATORY.axes },
      this.number,
      true,
      isTurned,
    );
    ray.position = transformed(transform, ray.position);
    [ray.velocity, ray.spin] = [rotated(transform, ray.velocity), rotated(transform, ray.spin)];
    this.frame = to;
  }

  private recorder(station: Station): Services['record'] {
    const { monitor } = station.component;
    if (!monitor) return () => demand(false, 'it records rays, but has no monitor');
    const layout = new TallyLayout(monitor, exponentOf(this.beamline.source.intensity / this.rays));
    const array = layout.bins <= SMALL_BINS ? 'small' : 'large';
    const offset = (this.lengths[array] += layout.length) - layout.length;
    demand(this.lengths[array] <= MOST_CELLS, 'the monitors up to here have too many bins between them');
    if (!this.scales.has(layout.range)) this.scales.set(layout.range, this.number(layout.scale));
    this.monitors.push({ station, layout, array, offset });
    return (coordinates, when = 1) => {
      demand(coordinates.length === monitor.axes.length, 'record needs a coordinate for each axis of the monitor');
      const { ray, number } = this;
      const add = (cell: Expr, value: Value): void => this.tally(array)(cell.add(start), value);
      const start = number(offset);
      let [bin, isBinned] = [real(0), bool(when)];
      for (let i = coordinates.length; i-- > 0;) {
        const { min, max, bins } = ray.numbers(monitor.axes[i]);
        const place = real(coordinates[i])
          .sub(min)
          .mul(bins.div(max.sub(min)))
          .floor();
        [bin, isBinned] = [bin.mul(bins).add(place), isBinned.and(place.ge(0)).and(place.lt(bins))];
      }
      const scaled = ray.weight.mul(this.scales.get(layout.range)!);
      const digits = digitsOf(layout, scaled);
      // Worked out before the branch, the digits serve every monitor that gets this weight.
      for (const value of digits.flat()) ray.variable(value);
      this.builder.if(isBinned, () => {
        ray.take();
        this.builder.if(
          fits(layout, scaled),
          () => addDigits(add, number(layout.bins), bin, digits),
          () => add(number(layout.length - 1), 1),
        );
      });
    };
  }

  private listed(): ReturnType<Services['listed']> {
    const repeats = this.number(this.beamline.source.list!.repeats);
    const particle = this.index.add(0.5).div(repeats).floor();
    const [read, start] = [this.builder.input('listed'), int(particle.sub(this.firstListed)).mul(RAY_LENGTH)];
    return {
      values: Array.from({ length: RAY_LENGTH }, (_, i) => read(start.add(i))),
      isFirst: particle.mul(repeats).eq(this.index),
    };
  }

  /** "saved" is [output][ray][copy][value], and "filled" marks the places in it that hold a ray. */
  private save(station: Station): void {
    const first = this.outputs.reduce((all, { count }) => all + count, 0);
    this.outputs.push({ station, first, count: this.copies });
    const [write, mark] = [
      this.array('saved', () => this.builder.output('saved')),
      this.array('filled', () => this.builder.output('filled', 'i32')),
    ];
    const slot = int(this.number(first))
      .mul(int(this.items))
      .add(this.builder.item.mul(int(this.number(this.copies))))
      .add(this.copy);
    mark(slot, 1);
    this.ray.all.forEach((value, i) => write(slot.mul(RAY_LENGTH).add(i), value));
  }

  private pass(index: number): void {
    const { ray } = this;
    const station = this.beamline.stations[(this.current = index)];
    const { component, when, entry } = station;
    try {
      const services: Services = {
        rays: this.number(this.rays),
        record: this.recorder(station),
        listed: () => this.listed(),
        save: () => this.save(station),
      };
      if (component.source) this.frame = station.placement;
      this.moveTo(station.placement);
      ray.if(when ? conditionOn(ray, when) : 1, () => component.trace?.(ray, services));
    } catch (error) {
      throw error instanceof InputError ? faultOf(entry, error.message) : error;
    }
  }

  /** Each member gets the ray as it arrived, until one takes it. */
  private passGroup(from: number, to: number): void {
    const { ray } = this;
    const home = this.beamline.stations[from].placement;
    this.moveTo(home);
    const [arrived, taken] = [ray.all, ray.variable(bool(0))];
    const survived: Variable = ray.variable(bool(0));
    for (let member = from; member < to; member++)
      ray.if(taken.value.not(), () => {
        survived.value = ray.tryTo(() => {
          ray.all = arrived;
          this.pass(member);
          this.moveTo(home);
        }, taken);
      });
    ray.absorb(taken.value.and(survived.value).not());
  }

  /** The stations from this one on. */
  passFrom(start: number, isSplit = false): void {
    const {
      ray,
      beamline: { stations },
    } = this;
    for (let index = start, end; index < stations.length; index = end) {
      const {
        entry: { split, group },
        component,
      } = stations[index];
      if (split !== undefined && !(isSplit && index === start)) {
        const [count, arrived, copy] = [this.number(split), ray.all, this.copy];
        this.copies *= split;
        return ray.loop(count, (round) => {
          this.copy = copy.mul(int(count)).add(round);
          ray.tryTo(() => {
            ray.all = [...arrived.slice(0, -1), arrived[RAY_LENGTH - 1].div(count)];
            this.passFrom(index, true);
          });
        });
      }
      for (end = index + 1; group !== undefined && stations[end]?.entry.group === group;) end++;
      if (group !== undefined) this.passGroup(index, end);
      else if (component.trace) this.pass(index);
    }
  }
}

/** `rays` is the number in the whole run. */
export function programOf(beamline: Beamline, rays: number): BeamlineProgram {
  let assembler!: Assembler;
  const program = defineProgram('neutrons.trace', (builder) =>
    (assembler = new Assembler(builder, beamline, rays)).passFrom(0),
  );
  const { numbers, monitors, lengths, outputs, copies } = assembler;
  const tables = new Float64Array(assembler.tableLength);
  for (const [values, start] of assembler.tables) tables.set(values, start);
  return { program, numbers, tables, monitors, lengths, outputs, copies };
}
