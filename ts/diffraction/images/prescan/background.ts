// The background of a sweep as a coarse image, on which the beam centre and the shadow are found.
import type { DeviceArray } from '../../../runtime/device-array.js';
import type { Runtime } from '../../../runtime/runtime.js';
import { flatDetector, solePanel } from '../../experiment.js';
import { azimuthalSums, type Binning } from '../ring-engines.js';
import { binSums, makeBins, type BinSums, type Instrument, type PixelBins } from '../rings.js';

export interface Background {
  /** The pixels along a cell's side. */
  cell: number;
  image: DeviceArray<'i32'>;
}

/** The instrument with cells for pixels. */
export function inCells({ detector, beam }: Instrument, cell: number): Instrument {
  const panel = solePanel(detector);
  const { width, height, pixelSize } = panel;
  return {
    beam,
    detector: flatDetector({
      ...panel,
      gain: detector.gain,
      width: Math.ceil(width / cell),
      height: Math.ceil(height / cell),
      pixelSize: [cell * pixelSize[0], cell * pixelSize[1]],
    }),
  };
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
