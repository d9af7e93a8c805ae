// The background of a sweep as a coarse image, on which the beam centre and the shadow are found.
import type { DeviceArray } from '../../../runtime/device-array.js';
import type { Runtime } from '../../../runtime/runtime.js';
import type { Panel } from '../../experiment.js';
import { azimuthalSums, type Binning } from '../ring-engines.js';
import { binSums, type BinSums, type Instrument, makeBins, type PixelBins } from '../rings.js';

export interface Background {
  /** The pixels along a cell's side. */
  cell: number;
  image: DeviceArray<'i32'>;
}

/** The instrument with cells for pixels. */
export function inCells({ detector, beam }: Instrument, cell: number): Instrument {
  const width = Math.ceil(detector.width / cell);
  const height = Math.ceil(detector.height / cell);
  const panels = detector.panels.map((panel): Panel => {
    const [left, top] = panel.corner;
    // The last cells of a frame are only partly filled.
    const right = left + panel.width === detector.width ? width : (left + panel.width) / cell;
    const bottom = top + panel.height === detector.height ? height : (top + panel.height) / cell;
    return {
      ...panel,
      corner: [left / cell, top / cell],
      width: right - left / cell,
      height: bottom - top / cell,
      pixelSize: [cell * panel.pixelSize[0], cell * panel.pixelSize[1]],
    };
  });
  return { beam, detector: { width, height, panels, gain: detector.gain } };
}

/** Calls `use` with the sums of an image of cells, while their bins are still on the backend. */
export async function withCellSums<T>(
  runtime: Runtime,
  cells: Instrument,
  image: DeviceArray<'i32'>,
  binning: Binning,
  use: (sums: BinSums, bins: PixelBins) => T | Promise<T>,
): Promise<T> {
  const bins = await makeBins(runtime, cells, binning);
  using binArrays = runtime.own(bins.arrays);
  using sums = await runtime.allocate('i64', bins.totals.length);
  const { width, height } = cells.detector;
  await runtime.call(
    azimuthalSums,
    { width, height, frames: 1, ...bins.counts, perFrame: false },
    { pixels: image, ...binArrays, sums },
  );
  return await use(binSums(bins, await runtime.read(sums), 1), bins);
}
