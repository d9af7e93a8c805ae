// The shadow of the beam stop and its arm: where the background is far below what the rest of its ring has.
import { median } from '../../../numeric/linalg.js';
import type { DeviceArray } from '../../../runtime/device-array.js';
import type { Runtime } from '../../../runtime/runtime.js';
import { shadowMask } from '../ring-engines.js';
import { resolutionRings, type BinSums, type Instrument } from '../rings.js';
import { inCells, withCellSums, type Background } from './background.js';

const SECTORS = 16;
/** In cells. */
const RING_WIDTH = 2;
/** The reference is the lowest of this many rings on each side, so that a powder ring does not make its flanks look dark. */
const FLANK = 2;
/** The beam stop is sought in this share of the rings. Its edge is a rise by STEP times within EDGE rings. */
const INNER_SHARE = 0.25;
const STEP = 3;
const EDGE = 2 * FLANK + 3;

/** Each ring's corrected background where nothing shades it. */
function referenceOf({ counts, polarised }: BinSums, rings: number): Float64Array {
  const medians = Array.from({ length: rings }, (_, ring) => {
    const means = Array.from(
      { length: SECTORS },
      (_, sector) => counts[sector * rings + ring] / polarised[sector * rings + ring],
    );
    return median(means.filter(Number.isFinite));
  });
  const lowest = (ring: number): number =>
    Math.min(...medians.slice(Math.max(0, ring - FLANK), ring + FLANK + 1).filter(Number.isFinite));
  const reference = new Float64Array(rings).map((_, ring) => (lowest(ring) < Infinity ? lowest(ring) : 0));
  // The rings that lie wholly behind the beam stop take the level just outside it.
  for (let ring = Math.floor(INNER_SHARE * rings); ring > 0; ring--) {
    const inside = Math.max(0, ring - EDGE);
    if (
      reference[ring] > STEP * reference[inside] &&
      reference[ring] > STEP * median(reference.subarray(0, inside + 1))
    ) {
      for (let k = 0; k < ring; k++) reference[k] = Math.max(reference[k], reference[ring]);
      break;
    }
  }
  return reference;
}

export interface Shadow {
  /** A byte for each pixel. */
  mask: DeviceArray<'u8'>;
  /** The background image without it. */
  unshadowed: DeviceArray<'i32'>;
  /** Of all the cells. */
  share: number;
}

/** The caller frees its arrays. */
export function findShadow(
  runtime: Runtime,
  instrument: Instrument,
  { cell, image }: Background,
  exposures: DeviceArray<'i32'>,
): Promise<Shadow> {
  const cells = inCells(instrument, cell);
  const binning = resolutionRings(cells, RING_WIDTH, SECTORS, true);
  const { width, height, gain } = instrument.detector;
  return withCellSums(runtime, cells, image, binning, async (sums, { arrays }) => {
    const reference = referenceOf(sums, binning.rings);
    const { shadowedCells, ...masks } = await runtime.call(
      shadowMask,
      { width, height, cell, gain },
      { image, exposures, ...arrays, reference },
    );
    return { ...masks, share: shadowedCells / image.length };
  });
}
