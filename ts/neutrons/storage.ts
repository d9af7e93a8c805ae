// Where a beamline's tables, monitors and saved rays lie in the arrays of its program.
import { exponentOf } from '../numeric/math-bits.js';
import type { Beamline, Station } from './beamline.js';
import { demand } from './settings.js';
import { TallyLayout } from './tally.js';

/** A monitor's cells in one of the tally arrays. */
export interface MonitorPlace {
  station: Station;
  layout: TallyLayout;
  array: 'small' | 'large';
  offset: number;
}

/** The places of an output, or of a component on the host, among those that each ray has in the array "saved". */
export interface OutputPlace {
  station: Station;
  first: number;
  count: number;
}

/** Few bins mean many additions to each, so a backend keeps more copies of the small monitors' array. */
const SMALL_BINS = 2048;
const MOST_CELLS = 1 << 27;

export class Storage {
  readonly monitors: MonitorPlace[] = [];
  readonly outputs: OutputPlace[] = [];
  /** The array "small" opens with a count for each station of the rays that it gave up. */
  readonly lengths: Record<MonitorPlace['array'], number>;
  /** The most copies that SPLITs have made of a ray so far. */
  copies = 1;
  private readonly starts = new Map<ArrayLike<number>, number>();
  private tableLength = 0;

  /** `rays` is the number in the whole run. */
  constructor(
    readonly beamline: Beamline,
    readonly rays: number,
  ) {
    this.lengths = { small: beamline.stations.length, large: 0 };
  }

  /** A leg of the kernel ends with a component that runs on the host. This is the station after the last of that leg. */
  endOfLeg(station: number): number {
    const { stations } = this.beamline;
    return stations.findIndex(({ component }, index) => index >= station && component.host) + 1 || stations.length;
  }

  /** Where the values start in `tables`. */
  table(values: ArrayLike<number>): number {
    if (!this.starts.has(values)) this.starts.set(values, (this.tableLength += values.length) - values.length);
    return this.starts.get(values)!;
  }

  tables(): Float64Array {
    const tables = new Float64Array(this.tableLength);
    for (const [values, start] of this.starts) tables.set(values, start);
    return tables;
  }

  monitor(station: Station): MonitorPlace {
    const known = this.monitors.find((place) => place.station === station);
    if (known) return known;
    const { stations, source } = this.beamline;
    const seesCopies = stations.slice(0, stations.indexOf(station) + 1).some(({ copies }) => copies !== undefined);
    const layout = new TallyLayout(station.component.monitor!, exponentOf(source.intensity / this.rays), seesCopies);
    const array = layout.bins <= SMALL_BINS ? 'small' : 'large';
    this.monitors.push({ station, layout, array, offset: this.lengths[array] });
    demand(
      (this.lengths[array] += layout.length) <= MOST_CELLS,
      'the monitors up to here have too many bins between them',
    );
    return this.monitors.at(-1)!;
  }

  output(station: Station): OutputPlace {
    this.outputs.push({ station, first: this.outputs.reduce((all, { count }) => all + count, 0), count: this.copies });
    return this.outputs.at(-1)!;
  }
}
