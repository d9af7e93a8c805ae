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
  /** The monitor's place among the stations. */
  index: number;
  /** Their sum, in the units of the tally. */
  weight: Variable;
  /** The bin of the one that stands for them. */
  bin: Variable;
}

/** Where a monitor's cells are, as the kernel is told. */
type Cells = Record<'offset' | 'bins' | 'length', Expr>;

export class Recorder {
  /** For each monitor that sees copies, in the order of the stations. */
  private earlier: EarlierCopies[] = [];
  private isShared = false;
  private isAmongCopies = false;
  private scales = new Map<number, Expr>();

  constructor(
    private readonly builder: ProgramBuilder,
    private readonly ray: Ray,
    private readonly storage: Storage,
    private readonly tally: (name: MonitorPlace['array']) => TallyArray,
  ) {}

  /** For code that serves several stations in turn, and reads their numbers from a table. */
  shared(body: () => void): void {
    const outer = this.scales;
    this.scales = new Map();
    this.isShared = true;
    body();
    this.isShared = false;
    this.scales = outer;
  }

  /** Variables have no index, so the monitor at a station that is known only to the kernel is found by halving. */
  private chooseEarlier(index: Expr, use: (earlier: EarlierCopies) => void, among = this.earlier): void {
    if (among.length <= 1) return among.forEach(use);
    const middle = among.length >> 1;
    this.builder.if(
      index.lt(among[middle].index),
      () => this.chooseEarlier(index, use, among.slice(0, middle)),
      () => this.chooseEarlier(index, use, among.slice(middle)),
    );
  }

  /** Wraps the tracing of all of a ray's copies from a station on. What they gave to a monitor together goes to its last bin. */
  amongCopies(first: number, traceCopies: () => void): void {
    const { stations } = this.storage.beamline;
    if (this.isAmongCopies) return traceCopies();
    this.isAmongCopies = true;
    const end = this.storage.endOfLeg(first);
    const monitors = [...stations.keys()].filter(
      (index) => index >= first && index < end && stations[index].component.monitor,
    );
    const known = this.storage.monitors.length;
    this.earlier = monitors.map((index) => ({
      index,
      weight: this.builder.variable(0),
      bin: this.builder.variable(0),
    }));
    traceCopies();
    const places = this.storage.monitors.slice(known);
    const kindOf = ({ array, layout }: MonitorPlace): string => `${array} ${layout.range}`;
    for (const kind of new Set(places.map(kindOf))) this.addTotals(places.filter((place) => kindOf(place) === kind));
  }

  /** For monitors whose cells differ only in where they are and how many. */
  private addTotals(places: readonly MonitorPlace[]): void {
    const { ray, builder } = this;
    const { stations } = this.storage.beamline;
    const rows = places.map(({ station, offset, layout }) => [
      stations.indexOf(station),
      offset,
      layout.bins,
      layout.length,
    ]);
    const read = ray.table(rows.flat());
    builder.loop(ray.number(places.length), (round) => {
      const [index, offset, bins, length] = rows[0].map((_, column) => read(round.mul(rows[0].length).add(column)));
      const chosen = builder.variable(0);
      this.chooseEarlier(index, ({ weight }) => (chosen.value = weight.value));
      const together = chosen.value;
      const digits = (): Expr[][] => digitsOf(places[0].layout, together);
      builder.if(together.gt(0), () => this.add(places[0], { offset, bins, length }, bins.sub(1), together, digits()));
    });
  }

  private cellsOf({ offset, layout }: MonitorPlace): Cells {
    return this.ray.numbers({ offset, bins: layout.bins, length: layout.length });
  }

  private add({ layout, array }: MonitorPlace, cells: Cells, bin: Expr, scaled: Expr, digits: Expr[][]): void {
    const addTo = (cell: Expr, value: Value): void => this.tally(array)(cell.add(cells.offset), value);
    this.builder.if(
      fits(layout, scaled),
      () => addDigits(addTo, cells.bins, bin, digits),
      () => addTo(cells.length.sub(1), 1),
    );
  }

  /** `pick` is uniform, and decides whether this copy stands for the earlier ones from here on. */
  private addCopy(place: MonitorPlace, bin: Expr, scaled: Expr, pick: Expr): void {
    const own = this.storage.beamline.stations.indexOf(place.station);
    const candidates = this.earlier.filter(({ index }) => this.isShared || index === own);
    const shared = this.builder.variable(0);
    const remember = (earlier: EarlierCopies): void => {
      const before = earlier.weight.value;
      const remembered = earlier.bin.value;
      shared.value = select(remembered.eq(bin), before, 0);
      earlier.weight.value = before.add(scaled);
      earlier.bin.value = select(pick.mul(before.add(scaled)).lt(scaled), bin, remembered);
    };
    this.chooseEarlier(this.ray.number(own), remember, candidates);
    const rootOfSquares = scaled.sqrt().mul(scaled.add(shared.value.mul(2)).sqrt());
    const digits = [digitsOf(place.layout, scaled)[0], digitsOf(place.layout, rootOfSquares)[1]];
    this.add(place, this.cellsOf(place), bin, scaled, digits);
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
    this.builder.if(isBinned, () => this.add(place, this.cellsOf(place), bin, scaled, digits));
  }
}
