// An MTZ file whose rows come from the backend, part by part.
import { mtzEnvelope, type MtzHeader } from '../../../crystal/mtz-writer.js';
import { MTZ_PREAMBLE } from '../../../crystal/mtz.js';
import type { DeviceArray } from '../../../runtime/device-array.js';
import type { Runtime } from '../../../runtime/runtime.js';
import { rangesEngine } from '../engines.js';

export class MtzBuilder {
  private readonly file: Uint8Array;
  private readonly limits: Float64Array;
  private readonly width: number;
  private filled = 0;

  static sizeFor({ columns, batches }: MtzHeader, rows: number): number {
    return MTZ_PREAMBLE + 4 * columns.length * rows + 1024 * batches.length + 80 * 512;
  }

  constructor(
    private readonly runtime: Runtime,
    private readonly header: MtzHeader,
    mostRows: number,
  ) {
    this.width = header.columns.length;
    this.file = new Uint8Array(MtzBuilder.sizeFor(header, mostRows));
    this.limits = Float64Array.from({ length: 2 * this.width + 2 }, (_, i) => (i % 2 ? -Infinity : Infinity));
  }

  get values(): Float32Array {
    return new Float32Array(this.file.buffer, MTZ_PREAMBLE, this.filled);
  }

  /** Takes `rows` over. */
  async append(rows: DeviceArray<'f32'>): Promise<void> {
    const { runtime, width, limits, filled } = this;
    const { ranges } = await runtime.evaluate(rangesEngine, { width }, { rows });
    ranges.forEach((value, i) => (limits[i] = (i % 2 ? Math.max : Math.min)(limits[i], value)));
    this.filled += rows.length;
    await runtime.readInto(this.values.subarray(filled), rows);
    runtime.free(rows);
  }

  /** Replaces each value of a column. */
  rewrite(column: number, valueOf: (row: number, old: number) => number): void {
    const { values, width } = this;
    let [low, high] = [Infinity, -Infinity];
    for (let row = 0, at = column; at < values.length; row++, at += width) {
      values[at] = valueOf(row, values[at]);
      low = Math.min(low, values[at]);
      high = Math.max(high, values[at]);
    }
    this.limits.set([low, high], 2 * column);
  }

  /** `extent` is that of 1/d². */
  finish(extent: readonly [number, number]): Uint8Array {
    const { file, limits, width, filled } = this;
    limits.set(extent, 2 * width);
    const [before, after] = mtzEnvelope(
      this.header,
      filled / width,
      limits.map((value) => (Number.isFinite(value) ? value + 0 : 0)),
    );
    const end = MTZ_PREAMBLE + 4 * filled;
    file.set(before);
    file.set(after, end);
    return file.subarray(0, end + after.length);
  }
}
