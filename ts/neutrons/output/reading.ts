// What a monitor shows at the end of a run.
import { AnalysisError } from '../../base/errors.js';
import type { Station } from '../beamline.js';
import type { Monitor, MonitorAxis } from '../component.js';
import type { MonitorTotal } from '../result-schemas.js';
import type { Histogram, Tally } from '../tally.js';

export interface Reading {
  station: Station;
  monitor: Monitor;
  /** The first axis runs fastest. They are divided by the monitor's acceptance, if it has one; the total is not. */
  bins: Histogram;
  /** Summed onto each axis. Where bins share the copies of rays, the errors of their sums are not known. */
  profiles: { intensity: Float64Array; error?: Float64Array }[];
  total: MonitorTotal;
}

/** Rounded, so that 0.3 is not written as 0.30000000000000004. */
export const centresOf = ({ min, max, bins }: MonitorAxis): number[] =>
  Array.from({ length: bins }, (_, i) =>
    Number(((min * (2 * (bins - i) - 1) + max * (2 * i + 1)) / (2 * bins)).toPrecision(13)),
  );

/** The standard error of a sum over `launched` independent rays, from the root of their summed squares. */
export function scatterOf(sum: number, rootOfSquares: number, launched: number): number {
  if (rootOfSquares === 0 || launched < 2) return rootOfSquares;
  const ratio = sum / rootOfSquares;
  return rootOfSquares * Math.sqrt(Math.max(launched - ratio * ratio, 0) / (launched - 1));
}

/** For a monitor that sees copies of rays, whose tally ends with a bin for the whole monitor. */
function withoutLastBin({ intensity, error, count }: Histogram, launched: number): [Histogram, number] {
  const scatter = error.map((value, bin) => scatterOf(intensity[bin], value, launched));
  const bins = { intensity: intensity.subarray(0, -1), error: scatter.subarray(0, -1), count: count.subarray(0, -1) };
  return [bins, scatter.at(-1)!];
}

function normalised(bins: Histogram, acceptance?: Float64Array): Histogram {
  if (!acceptance) return bins;
  const divided = (value: number, bin: number): number => (acceptance[bin] > 0 ? value / acceptance[bin] : 0);
  return { ...bins, intensity: bins.intensity.map(divided), error: bins.error.map(divided) };
}

export function readingOf(station: Station, tally: Tally, launched: number): Reading {
  if (tally.misfits > 0)
    throw new AnalysisError(
      `${tally.misfits} rays reached ${station.name} with a weight that is negative, not a number, or 10^14 times the source's; check the formulas and tables before it`,
    );
  if (!tally.layout.seesCopies) return readingOfBins(station, tally.histogram());
  return readingOfBins(station, ...withoutLastBin(tally.histogram(), launched));
}

/** A monitor that sees copies of rays has a `totalError`, as that does not follow from its bins. */
export function readingOfBins(station: Station, sums: Histogram, totalError?: number): Reading {
  const monitor = station.component.monitor!;
  const { axes } = monitor;
  const seesCopies = totalError !== undefined;
  const profilesOf = (bins: Histogram): Histogram[] =>
    axes.map((axis, i) => summed(bins, axis.bins, i ? axes[0].bins : 1));
  const profiles = profilesOf(sums);
  const all = summed(profiles[0] ?? sums, 1, 1);
  const moment = (i: number, term: (centre: number) => number): number | null =>
    all.intensity[0] > 0
      ? centresOf(axes[i]).reduce((sum, centre, k) => sum + term(centre) * profiles[i].intensity[k], 0) /
        all.intensity[0]
      : null;
  const mean = axes.map((_, i) => moment(i, (centre) => centre));
  const deviation = mean.map((middle, i) =>
    middle === null
      ? null
      : Math.sqrt(
          Math.max(
            0,
            moment(i, (x) => (x - middle) * (x - middle))!,
          ),
        ),
  );
  const bins = normalised(sums, monitor.acceptance?.());
  const shown = bins === sums ? profiles : profilesOf(bins);
  return {
    station,
    monitor,
    bins,
    profiles: seesCopies && axes.length > 1 ? shown.map(({ intensity }) => ({ intensity })) : shown,
    total: { intensity: all.intensity[0], error: totalError ?? all.error[0], count: all.count[0], mean, deviation },
  };
}

/** Onto an axis of `length` bins that lie `stride` apart. */
function summed({ intensity, error, count }: Histogram, length: number, stride: number): Histogram {
  const sums = {
    intensity: new Float64Array(length),
    error: new Float64Array(length),
    count: new Float64Array(length),
  };
  // Errors are squared relative to the largest, as their own squares may underflow.
  const largest = error.reduce((most, value) => Math.max(most, value), 0) || 1;
  for (let bin = 0; bin < count.length; bin++) {
    const to = Math.floor(bin / stride) % length;
    sums.intensity[to] += intensity[bin];
    sums.error[to] += (error[bin] / largest) * (error[bin] / largest);
    sums.count[to] += count[bin];
  }
  return { ...sums, error: sums.error.map((sum) => Math.sqrt(sum) * largest) };
}
