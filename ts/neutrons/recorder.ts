// Adds rays to monitors, in the kernel.
//
// The copies of one ray are not independent, so after a SPLIT an error needs the square of their summed weight, not the
// sum of their squares. A copy of weight p then adds p² + 2pW to the squares, where W is what earlier copies gave to its
// bin. W cannot be kept for every bin. Instead, one earlier copy is remembered, drawn in proportion to its weight, and
// stands for them all. That is unbiased, and exact where the copies all share a bin or all lie apart.
import { bool, type Expr, real, select, type Value } from '../formula/expression.js';
import type { ProgramBuilder, Variable } from '../formula/program.js';
import type { Station } from './beamline.js';
import type { Ray } from './ray.js';
import { demand } from './settings.js';
import type { MonitorPlace, Storage } from './storage.js';
import { addDigits, digitsOf, fits } from './tally.js';

type TallyArray = (index: Value, value: Value) => void;

/** What the copies of the current ray have given to a monitor so far. */
interface EarlierCopies {
  /** Their sum, in the units of the tally. */
  weight: Variable;
  /** The bin of the one that stands for them. */
  bin: Variable;
}

export class Recorder {
  private readonly earlier = new Map<Station, EarlierCopies>();
  private scales = new Map<number, Expr>();

  constructor(
    private readonly builder: ProgramBuilder,
    private readonly ray: Ray,
    private readonly storage: Storage,
    private readonly tally: (name: MonitorPlace['array']) => TallyArray,
  ) {}

  /** The monitors that have variables of their own. */
  get owners(): string[] {
    return [...this.earlier.keys()].map(({ name }) => name);
  }

  /** For a stretch whose numbers reach the kernel another way. */
  withOwnScales(body: () => void): void {
    const outer = this.scales;
    this.scales = new Map();
    body();
    this.scales = outer;
  }

  private earlierAt(station: Station): EarlierCopies {
    if (!this.earlier.has(station))
      this.earlier.set(station, { weight: this.builder.variable(0), bin: this.builder.variable(0) });
    return this.earlier.get(station)!;
  }

  /** Wraps the tracing of all of a ray's copies. What they gave to each monitor together goes to its last bin. */
  amongCopies(stations: readonly Station[], traceCopies: () => void): void {
    const monitors = stations.filter((station) => station.component.monitor && !this.earlier.has(station));
    for (const station of monitors) this.earlierAt(station);
    traceCopies();
    for (const place of this.storage.monitors.filter(({ station }) => monitors.includes(station))) {
      const together = this.earlierAt(place.station).weight.value;
      const lastBin = this.ray.number(place.layout.bins - 1);
      this.builder.if(together.gt(0), () => this.add(place, lastBin, together, digitsOf(place.layout, together)));
    }
  }

  private add({ layout, array, offset }: MonitorPlace, bin: Expr, scaled: Expr, digits: Expr[][]): void {
    const { ray } = this;
    const start = ray.number(offset);
    const addTo = (cell: Expr, value: Value): void => this.tally(array)(cell.add(start), value);
    this.builder.if(
      fits(layout, scaled),
      () => addDigits(addTo, ray.number(layout.bins), bin, digits),
      () => addTo(ray.number(layout.length - 1), 1),
    );
  }

  private addCopy(place: MonitorPlace, bin: Expr, scaled: Expr, pick: Expr): void {
    const earlier = this.earlierAt(place.station);
    const before = earlier.weight.value;
    const remembered = earlier.bin.value;
    const shared = select(remembered.eq(bin), before, 0);
    const rootOfSquares = scaled.sqrt().mul(scaled.add(shared.mul(2)).sqrt());
    this.add(place, bin, scaled, [digitsOf(place.layout, scaled)[0], digitsOf(place.layout, rootOfSquares)[1]]);
    earlier.weight.value = before.add(scaled);
    earlier.bin.value = select(pick.mul(before.add(scaled)).lt(scaled), bin, remembered);
  }

  record(station: Station, coordinates: readonly Expr[], when: Value): void {
    const { ray } = this;
    const { monitor } = station.component;
    demand(
      monitor?.axes.length === coordinates.length,
      'record needs a monitor, and a coordinate for each of its axes',
    );
    const place = this.storage.monitor(station);
    const { layout } = place;
    let bin = real(0);
    let isBinned = bool(when);
    for (let i = coordinates.length - 1; i >= 0; i--) {
      const { min, max, bins } = ray.numbers(monitor.axes[i]);
      const index = real(coordinates[i])
        .sub(min)
        .mul(bins.div(max.sub(min)))
        .floor();
      bin = bin.mul(bins).add(index);
      isBinned = isBinned.and(index.ge(0)).and(index.lt(bins));
    }
    if (!monitor.takesNone) this.builder.if(isBinned, () => ray.take());
    if (!this.scales.has(layout.range)) this.scales.set(layout.range, ray.number(layout.scale));
    const scaled = ray.weight.mul(this.scales.get(layout.range)!);
    if (layout.seesCopies) {
      const pick = coordinates.length > 0 ? ray.uniform() : real(0);
      this.builder.if(isBinned, () => this.addCopy(place, bin, scaled, pick));
      return;
    }
    // With one scale, and worked out before the branch, the digits serve every monitor that gets this weight.
    const digits = digitsOf(layout, scaled);
    for (const value of digits.flat()) ray.variable(value);
    this.builder.if(isBinned, () => this.add(place, bin, scaled, digits));
  }
}
