// A TH1, TH2 or TH3 as a table with a row for each bin. Underflows and overflows are left out.
import { range } from '../../numeric/linalg.js';
import type { Histogram, HistogramAxis } from './jsroot.js';
import type { Table } from './table.js';

const AXES = ['x', 'y', 'z'];

function edgesOf({ fNbins, fXmin, fXmax, fXbins }: HistogramAxis): number[] {
  if (fXbins.length === fNbins + 1) return Array.from(fXbins);
  return range(fNbins + 1).map((i) => (i === fNbins ? fXmax : fXmin + (i * (fXmax - fXmin)) / fNbins));
}

export function histogramTable(name: string, histogram: Histogram): Table {
  const { _typename: type, fXaxis, fYaxis, fZaxis, fArray, fSumw2 } = histogram;
  const axes = [fXaxis, fYaxis, fZaxis].slice(0, Number(type[2]));
  if (axes.reduce((all, { fNbins }) => all * (fNbins + 2), 1) !== fArray.length)
    throw new Error('its bins do not match its axes');
  const edges = axes.map(edgesOf);
  const rows = axes.reduce<number[][]>(
    (outer, { fNbins }) => outer.flatMap((bins) => range(fNbins).map((bin) => [...bins, bin])),
    [[]],
  );
  // ROOT has the first axis fastest, and a further bin at each end.
  const stored = rows.map((bins) => bins.reduceRight((outer, bin, d) => outer * (axes[d].fNbins + 2) + bin + 1, 0));
  const contents = Float64Array.from(stored, (at) => Number(fArray[at]));
  const variances = fSumw2.length > 0 ? Float64Array.from(stored, (at) => fSumw2[at]) : contents.map(Math.abs);
  const along = (d: number, valueOf: (low: number, high: number) => number): Float64Array =>
    Float64Array.from(rows, (bins) => valueOf(edges[d][bins[d]], edges[d][bins[d] + 1]));
  const columns: [string, Float64Array][] = [
    ...axes.map((_, d): [string, Float64Array] => [AXES[d], along(d, (low, high) => (low + high) / 2)]),
    ['count', contents],
    ['variance', variances],
    ...axes.flatMap((_, d): [string, Float64Array][] => [
      [`${AXES[d]}_low`, along(d, (low) => low)],
      [`${AXES[d]}_high`, along(d, (_, high) => high)],
    ]),
  ];
  return {
    name,
    names: columns.map(([column]) => column),
    histogram: { edges, contents, variances },
    read: async (places) => places.map((place) => ({ values: columns[place][1].slice() })),
    place: (row) => `bin ${rows[row].map((bin) => bin + 1).join(', ')}`,
  };
}
