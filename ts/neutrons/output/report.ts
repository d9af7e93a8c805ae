// The report and the summary of `trace`.
import { log } from '../../numeric/math.js';
import type { Block, Picture, Plot, Report, Section } from '../../report/report.js';
import { alignedText } from '../../report/text-table.js';
import type { Station } from '../beamline.js';
import type { Loss, MonitorTotal } from '../result-schemas.js';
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

const LOSS_COLUMNS = ['After', 'Type', 'Intensity (n/s)', 'Rays', 'Lost there'];

const lossRows = (losses: readonly Loss[]): string[][] =>
  losses.map(({ name, type, intensity, count, lost }) => [
    name,
    type,
    digits(intensity, 6),
    String(count),
    lost === null ? '' : `${(100 * lost).toFixed(1).replace('-0.0', '0.0')}%`,
  ]);

const verdictOf = ({ formula, best, trials }: NonNullable<TraceResult['optimum']>): string =>
  `Of ${trials.length} trials, ${formula} is highest at ${assigned(best.parameters)}, where it is ${digits(best.merit!, 6)}.`;

export function summaryOf(result: TraceResult): string {
  const { losses, optimum } = result;
  const tables = [tableOf(result), [LOSS_COLUMNS, ...lossRows(losses ?? [])]].filter((rows) => rows.length > 1);
  return [
    ...(optimum ? [verdictOf(optimum)] : []),
    `${headlineOf(result)}.`,
    ...tables.flatMap((rows, i) => [...(i > 0 ? [''] : []), ...alignedText(rows, { namesFirst: true })]),
  ].join('\n');
}

/** As a polarisation is. */
const isSigned = (values: Float64Array): boolean => values.some((value) => value < 0);

/** The brightest bin, and whether it calls for a logarithmic scale. */
function brightnessOf(values: Float64Array, isLogarithmic: boolean): [number, boolean] {
  const lit = values.map(Math.abs).filter(Boolean).sort();
  return [
    lit.at(-1) ?? 1,
    lit.length > 0 &&
      !isSigned(values) &&
      (isLogarithmic || lit.at(-1)! > WIDE_RANGE * lit[Math.floor(0.75 * lit.length)]),
  ];
}

function pictureOf({ station, monitor: { title, axes, acceptance }, bins }: Reading, isLogarithmic: boolean): Picture {
  const [width, height] = axes.map((axis) => axis.bins);
  const [most, isWide] = brightnessOf(bins.intensity, isLogarithmic);
  const scaled = (value: number): number => (isWide ? Math.max(log(value / most) / Math.LN10, -DECADES) : value / most);
  const values = bins.intensity.map((_, i) =>
    scaled(bins.intensity[(height - 1 - Math.floor(i / width)) * width + (i % width)]),
  );
  const [x, y] = axes.map(({ label, min, max }) => ({ label: pretty(label), min, max }));
  return {
    ...{ kind: 'picture', title: `${station.name}: ${title}`, width, height, values, colours: 'heat', axes: { x, y } },
    range: isWide ? [-DECADES, 0] : [isSigned(bins.intensity) ? -1 : 0, 1],
    caption: `${isWide ? 'Log₁₀ of the intensity' : 'Intensity'}, relative to the brightest bin's ${digits(most, 4)}${acceptance ? ", after division by each bin's acceptance" : ' n/s'}.`,
  };
}

function blocksOf(reading: Reading, isLogarithmic: boolean): Block[] {
  const { station, monitor, profiles, total } = reading;
  const plots = monitor.axes.map((axis, i): Plot => {
    const [most, isWide] = brightnessOf(profiles[i].intensity, isLogarithmic);
    return {
      kind: 'plot',
      title: `${station.name}: ${monitor.axes.length > 1 ? `summed onto its ${i ? 'second' : 'first'} axis` : monitor.title}`,
      x: { label: pretty(axis.label), min: axis.min, max: axis.max },
      y: {
        label: monitor.acceptance ? 'Intensity over acceptance' : INTENSITY,
        ...(isWide ? { scale: 'log', min: most * 1e-6 } : !isSigned(profiles[i].intensity) && { min: 0 }),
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
  return monitor.axes.length > 1 ? [pictureOf(reading, isLogarithmic), ...plots] : plots;
}

/** A grid has a curve along its last parameter for each combination of the others. Texts stand at their place in the list. */
function scanSection(
  { parameters: names, points, grid }: NonNullable<TraceResult['scan']>,
  isLogarithmic: boolean,
): Section {
  const [name, others] = grid ? [names.at(-1)!, names.slice(0, -1)] : [names[0], []];
  const isText = points.some(({ parameters }) => typeof parameters[name] === 'string');
  const legends = points.map(({ parameters }) =>
    assigned(Object.fromEntries(others.map((other) => [other, parameters[other]]))),
  );
  const blocks = Object.keys(points[0].monitors).map((title): Plot => ({
    kind: 'plot',
    title,
    x: { label: isText ? `Place of ${name} in the list` : name },
    y: { label: INTENSITY, ...(isLogarithmic && { scale: 'log' }) },
    series: [...new Set(legends)].map((legend) => {
      const own = points.filter((_, i) => legends[i] === legend);
      const [y, error] = (['intensity', 'error'] as const).map((key) =>
        own.map(({ monitors }) => monitors[title][key]),
      );
      return {
        name: legend || undefined,
        x: own.map(({ parameters }, i) => (isText ? i + 1 : Number(parameters[name]))),
        y,
        error,
      };
    }),
  }));
  return { title: 'Scan', blocks };
}

function optimumSection(optimum: NonNullable<TraceResult['optimum']>): Section {
  const trials = optimum.trials.filter(({ merit }) => merit !== null);
  const blocks = Object.entries(optimum.best.parameters).map(([name, best]): Plot => ({
    kind: 'plot',
    title: `The trials, along ${name}`,
    x: { label: name },
    y: { label: optimum.formula },
    series: [
      { x: trials.map(({ parameters }) => parameters[name]), y: trials.map(({ merit }) => merit!), style: 'points' },
    ],
    guides: [{ x: best, label: 'best' }],
    caption: verdictOf(optimum),
  }));
  return { title: 'Optimum', blocks };
}

const lossSection = (losses: readonly Loss[]): Section => ({
  title: 'Losses',
  blocks: [{ kind: 'table', columns: LOSS_COLUMNS, rows: lossRows(losses) }],
});

export function reportOf(
  result: TraceResult,
  stations: readonly Station[],
  readings: readonly Reading[],
  warnings: string[],
  isLogarithmic = false,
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
      ...(result.scan ? [scanSection(result.scan, isLogarithmic)] : []),
      ...(result.optimum ? [optimumSection(result.optimum)] : []),
      ...(result.losses ? [lossSection(result.losses)] : []),
      {
        title: 'Instrument',
        blocks: [
          ...drawingOf(stations),
          { kind: 'table', columns: ['Component', 'Type', 'x (m)', 'y (m)', 'z (m)'], rows: components },
        ],
      },
      {
        title: result.scan ? 'Monitors at the last point' : 'Monitors',
        blocks: readings.flatMap((reading) => blocksOf(reading, isLogarithmic)),
      },
    ],
  };
}
