// The report and the summary of `trace`.
import { log } from '../../numeric/math.js';
import type { Block, Picture, Plot, Report, Section } from '../../report/report.js';
import { alignedText } from '../../report/text-table.js';
import type { Station } from '../beamline.js';
import type { MonitorTotal } from '../result-schemas.js';
import type { TraceResult } from '../result-schemas.js';
import { drawingOf } from './drawing.js';
import { centresOf, type Reading } from './reading.js';

const COLUMNS = ['Monitor', 'Intensity (n/s)', 'Error (n/s)', 'Rays'];
const INTENSITY = 'Intensity (n/s)';
/** Where one bin outshines the typical one this much, as a direct beam does, the scale is logarithmic. */
const WIDE_RANGE = 300;
const DECADES = 6;

const digits = (value: number, count: number): string => (value === 0 ? '0' : value.toPrecision(count));
const rowsOf = (monitors: Record<string, MonitorTotal>): string[][] =>
  Object.entries(monitors).map(([name, { intensity, error, count }]) => [
    name,
    digits(intensity, 6),
    digits(error, 3),
    String(count),
  ]);
const assigned = (values: Record<string, unknown>): string =>
  Object.entries(values)
    .map((pair) => pair.join(' = '))
    .join(', ');

/** McStas's labels, in the page's typography. */
const pretty = (label: string): string =>
  label
    .replace('\\gms', 'µs')
    .replace(/\bAA\b|Angs/, 'Å')
    .replace('[deg]', '[°]')
    .replace(/\[(.*)\]$/, '($1)');

function headlineOf({ instrument, rays, parameters, scan }: TraceResult): string {
  const where =
    Object.keys(parameters).length > 0 ? `${scan ? '; the last has' : ', with'} ${assigned(parameters)}` : '';
  return `${rays} rays through ${instrument}${scan ? ` at each of ${scan.points.length} points` : ''}${where}`;
}

function tableOf({ monitors, scan }: TraceResult): string[][] {
  if (!scan) return [COLUMNS, ...rowsOf(monitors)];
  const rows = scan.points.map((point) => [
    ...scan.parameters.map((name) => String(point.parameters[name])),
    ...Object.values(point.monitors).map(({ intensity }) => digits(intensity, 6)),
  ]);
  return [[...scan.parameters, ...Object.keys(monitors).map((name) => `${name} (n/s)`)], ...rows];
}

export function summaryOf(result: TraceResult): string {
  const rows = tableOf(result);
  return [`${headlineOf(result)}.`, ...(rows.length > 1 ? alignedText(rows, { namesFirst: true }) : [])].join('\n');
}

/** The brightest bin, and whether it calls for a logarithmic scale. */
function brightnessOf(values: Float64Array): [number, boolean] {
  const lit = values.filter((value) => value > 0).sort();
  return [lit.at(-1) ?? 1, lit.length > 0 && lit.at(-1)! > WIDE_RANGE * lit[Math.floor(0.75 * lit.length)]];
}

function pictureOf({ station, monitor: { title, axes, acceptance }, bins }: Reading): Picture {
  const [width, height] = axes.map((axis) => axis.bins);
  const [most, isWide] = brightnessOf(bins.intensity);
  const scaled = (value: number): number => (isWide ? Math.max(log(value / most) / Math.LN10, -DECADES) : value / most);
  const values = bins.intensity.map((_, i) =>
    scaled(bins.intensity[(height - 1 - Math.floor(i / width)) * width + (i % width)]),
  );
  const [x, y] = axes.map(({ label, min, max }) => ({ label: pretty(label), min, max }));
  return {
    ...{ kind: 'picture', title: `${station.name}: ${title}`, width, height, values, colours: 'heat', axes: { x, y } },
    range: isWide ? [-DECADES, 0] : [0, 1],
    caption: `${isWide ? 'Log₁₀ of the intensity' : 'Intensity'}, relative to the brightest bin's ${digits(most, 4)}${acceptance ? ", after division by each bin's acceptance" : ' n/s'}.`,
  };
}

function blocksOf(reading: Reading): Block[] {
  const { station, monitor, profiles, total } = reading;
  const plots = monitor.axes.map((axis, i): Plot => {
    const [most, isWide] = brightnessOf(profiles[i].intensity);
    return {
      kind: 'plot',
      title: `${station.name}: ${monitor.axes.length > 1 ? `summed onto its ${i ? 'second' : 'first'} axis` : monitor.title}`,
      x: { label: pretty(axis.label), min: axis.min, max: axis.max },
      y: {
        label: monitor.acceptance ? 'Intensity over acceptance' : INTENSITY,
        ...(isWide ? { scale: 'log', min: most * 1e-6 } : { min: 0 }),
      },
      series: [
        {
          x: centresOf(axis),
          y: profiles[i].intensity,
          error: axis.bins <= 1000 ? profiles[i].error : undefined,
          style: 'steps',
        },
      ],
      caption: total.count
        ? `Mean ${digits(total.mean[i] ?? 0, 5)}, standard deviation ${digits(total.deviation[i] ?? 0, 4)}.`
        : 'No ray was counted.',
    };
  });
  return monitor.axes.length > 1 ? [pictureOf(reading), ...plots] : plots;
}

function scanSection({ parameters: [name], points }: NonNullable<TraceResult['scan']>): Section {
  const blocks = Object.keys(points[0].monitors).map((title): Plot => {
    const [y, error] = (['intensity', 'error'] as const).map((key) =>
      points.map(({ monitors }) => monitors[title][key]),
    );
    return {
      kind: 'plot',
      title,
      x: { label: name },
      y: { label: INTENSITY },
      series: [{ x: points.map(({ parameters }) => Number(parameters[name])), y, error }],
    };
  });
  return { title: 'Scan', blocks };
}

export function reportOf(
  result: TraceResult,
  stations: readonly Station[],
  readings: readonly Reading[],
  warnings: string[],
): Report {
  const [columns, ...rows] = tableOf(result);
  const components = stations.map(({ name, type, placement }) => [
    name,
    type,
    ...placement.origin.map((x) => (x + 0).toFixed(4).replace('-0.0000', '0.0000')),
  ]);
  return {
    title: `Neutrons through ${result.instrument}`,
    subtitle: headlineOf(result),
    warnings,
    sections: [
      { title: 'Totals', blocks: [{ kind: 'table', columns, rows }] },
      ...(result.scan ? [scanSection(result.scan)] : []),
      {
        title: 'Instrument',
        blocks: [
          ...drawingOf(stations),
          { kind: 'table', columns: ['Component', 'Type', 'x (m)', 'y (m)', 'z (m)'], rows: components },
        ],
      },
      { title: result.scan ? 'Monitors at the last point' : 'Monitors', blocks: readings.flatMap(blocksOf) },
    ],
  };
}
