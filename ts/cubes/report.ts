// The report and the summary of `find-sources`.
import { range } from '../numeric/linalg.js';
import { fixed } from '../report/numbers.js';
import type { Block, Report } from '../report/report.js';
import { alignedText } from '../report/text-table.js';
import type { Cube } from './fits/cube.js';
import type { Detection } from './link.js';
import type { SourcesResult } from './result-schemas.js';
import type { Source } from './result-schemas.js';

export interface Spectrum {
  firstChannel: number;
  values: Float64Array;
}

/** The catalogue has them all. */
export const MOST_SHOWN = 200;

const COLUMNS = ['ID', 'x', 'y', 'z', 'RA (°)', 'Dec (°)', 'v (km/s)', 'Flux', 'S/N', 'w50 (ch)', 'Rel.', 'Flags'];
const rowOf = (s: Source): string[] => [
  String(s.id),
  fixed(s.x, 1),
  fixed(s.y, 1),
  fixed(s.z, 1),
  fixed(s.ra, 5),
  fixed(s.dec, 5),
  fixed(s.velocity && s.velocity / 1000, 1),
  s.flux.toPrecision(4),
  fixed(s.snr, 1),
  fixed(s.w50, 1),
  fixed(s.reliability, 3),
  String(s.flags),
];

export function summaryOf({ sources, detections, fluxUnit, catalogue }: SourcesResult): string {
  const headline = `${sources} source${sources === 1 ? '' : 's'}, of ${detections.positive} positive detections; ${detections.negative} are negative.`;
  if (sources === 0) return headline;
  const rows = [
    COLUMNS,
    ...[...catalogue]
      .sort((a, b) => b.score - a.score)
      .slice(0, 10)
      .map(rowOf),
  ];
  return [`${headline} The strongest, with fluxes in ${fluxUnit || "the cube's unit"}:`, ...alignedText(rows)].join(
    '\n',
  );
}

export function reportOf(
  cube: Cube,
  result: SourcesResult,
  extras: {
    map: Float64Array;
    spectra: readonly Spectrum[];
    detections: readonly Detection[];
    channels: Float32Array;
    warnings: string[];
  },
): Report {
  const [width, height, depth] = cube.size;
  const shown = result.catalogue.slice(0, MOST_SHOWN);
  // North is up.
  const values = new Float32Array(width * height);
  for (let y = 0; y < height; y++)
    values.set(extras.map.subarray(y * width, (y + 1) * width), (height - 1 - y) * width);
  const brightest = values.reduce((most, value) => Math.max(most, value), 0);
  const lowest = Math.min(
    ...result.filters.map(({ threshold }) => threshold),
    ...extras.detections.slice(0, 1000).map(({ peak }) => Math.abs(peak)),
  );
  const scores = range(40).map((bin) => lowest + 0.15 * (bin + 0.5));
  const counts = (sign: number): number[] => {
    const tally = scores.map(() => 0);
    for (const { peak } of extras.detections)
      if (sign * peak >= lowest) tally[Math.min(Math.floor((sign * peak - lowest) / 0.15), 39)]++;
    return tally;
  };
  const overview: Block[] = [
    {
      kind: 'picture',
      title: 'Moment 0',
      width,
      height,
      values,
      colours: 'heat',
      range: [0, 0.5 * brightest || 1],
      overlays: [
        {
          name: 'Sources',
          shape: 'circle',
          x: result.catalogue.map(({ x }) => x + 0.5),
          y: result.catalogue.map(({ y }) => height - 0.5 - y),
          radius: Math.max(4, width / 60),
        },
      ],
    },
    {
      kind: 'plot',
      title: 'Detections',
      x: { label: 'Score' },
      y: { label: 'Number', scale: 'log' },
      caption: 'Noise gives as many negative detections as positive ones. The last bin holds all beyond it.',
      series: [1, -1].map((sign) => ({
        name: sign > 0 ? 'Positive' : 'Negative',
        style: 'points',
        x: scores,
        y: counts(sign),
      })),
    },
    {
      kind: 'plot',
      title: 'Noise',
      x: { label: 'Channel' },
      y: { label: 'Level', min: 0 },
      series: [{ x: range(depth), y: extras.channels }],
    },
    {
      kind: 'table',
      title: 'Filters',
      columns: ['Full widths', 'Noise over the local σ', 'Threshold (σ)'],
      rows: result.filters.map(({ name, sigma, threshold }) => [name, sigma.toFixed(3), threshold.toFixed(2)]),
    },
  ];
  const spectra = extras.spectra.map(({ firstChannel, values: y }, n): Block => {
    const channels = range(y.length).map((k) => firstChannel + k);
    const inSpeed = cube.spectral.velocity(0) !== undefined;
    const x = inSpeed ? channels.map((z) => cube.spectral.velocity(z)! / 1000) : channels;
    return {
      kind: 'plot',
      title: `Source ${n + 1}`,
      x: { label: inSpeed ? 'Velocity (km/s)' : 'Channel' },
      y: { label: `Sum (${cube.unit || 'cube units'})` },
      series: [{ x, y, style: 'steps' }],
    };
  });
  const caption = `Fluxes are in ${result.fluxUnit || "the cube's unit"}.${result.sources > shown.length ? ` These are the first ${shown.length}; catalogue.csv has all ${result.sources}.` : ''}`;
  const sections = [
    { title: 'The search', blocks: overview },
    { title: 'Catalogue', blocks: [{ kind: 'table', columns: COLUMNS, rows: shown.map(rowOf), caption } as const] },
    { title: 'Spectra', blocks: spectra },
  ];
  return {
    title: 'Source finding',
    subtitle: `${width} × ${height} × ${depth} voxels`,
    warnings: extras.warnings,
    sections: sections.slice(0, shown.length > 0 ? 3 : 1),
  };
}
