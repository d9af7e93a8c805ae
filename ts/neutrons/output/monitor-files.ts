// Monitors as files: in McStas's text format, with the mccode.sim that lists them, and as CSV.
import { range } from '../../runtime/linalg.js';
import { filesOf } from '../beamline.js';
import type { Parameters } from '../instr/read-instr.js';
import { centresOf, type MonitorTotal, type Reading } from './reading.js';

export interface Simulation {
  instrument: string;
  rays: number;
  seed: number;
  parameters: Parameters;
}

type Fields = [string, string | number][];

/** The sums hold nine digits of each weight. */
const shown = (value: number | null): string => (value ? String(Number(value.toPrecision(9))) : '0');
const lines = (fields: Fields, prefix: string): string =>
  fields.map(([name, value]) => `${prefix}${name}: ${String(value).replace(/\p{Cc}/gu, ' ')}\n`).join('');
const block = (kind: string, name: string, fields: Fields): string =>
  `begin ${kind}${name && `: ${name}`}\n${lines(fields, '  ')}end ${kind}\n\n`;

function simulationFields({ instrument, rays, seed, parameters }: Simulation): Fields {
  return [
    ['Format', 'McCode with text headers'],
    ['URL', 'http://www.mccode.org'],
    ['Creator', 'isobit'],
    ['Instrument', instrument],
    ['Ncount', rays],
    ['Trace', 'no'],
    ['Gravitation', 'no'],
    ['Seed', seed],
    ...Object.entries(parameters).map(([name, value]): Fields[0] => ['Param', `${name}=${value}`]),
  ];
}

function dataFields(
  { station, monitor: { title, axes }, bins, total }: Reading,
  { instrument, rays }: Simulation,
): Fields {
  const [x, y] = axes;
  const [least, most] = [Math.min, Math.max].map((pick) => bins.intensity.reduce((a, b) => pick(a, b)));
  const moments = axes.map((_, i) => `${'XY'[i]}0=${shown(total.mean[i])}; d${'XY'[i]}=${shown(total.deviation[i])};`);
  const limits = axes.flatMap(({ min, max }) => [shown(min), shown(max)]).join(' ');
  const own = y
    ? {
        xvar: x.symbol,
        yvar: y.symbol,
        xlabel: x.label,
        ylabel: y.label,
        zvar: 'I',
        zlabel: 'Signal per bin',
        xylimits: limits,
        variables: 'I I_err N',
      }
    : {
        xvar: x.symbol,
        yvar: '(I,I_err)',
        xlabel: x.label,
        ylabel: 'Intensity',
        xlimits: limits,
        variables: `${x.symbol} I I_err N`,
      };
  return Object.entries({
    type: `array_${axes.length}d(${axes.map(({ bins }) => bins).join(', ')})`,
    Source: instrument,
    component: station.name,
    position: station.placement.origin.map(shown).join(' '),
    title,
    Ncount: rays,
    filename: filesOf(station)[0],
    statistics: moments.join(' '),
    signal: `Min=${shown(least)}; Max=${shown(most)}; Mean=${shown(total.intensity / bins.count.length)};`,
    values: `${shown(total.intensity)} ${shown(total.error)} ${total.count}`,
    ...own,
  });
}

function filesOfMonitor(reading: Reading, simulation: Simulation): [string, string][] {
  const { station, monitor, bins } = reading;
  const [table, csv] = filesOf(station);
  const [xs, ys] = monitor.axes.map((axis) => centresOf(axis).map(String));
  const columns = [Array.from(bins.intensity, shown), Array.from(bins.error, shown), Array.from(bins.count, String)];
  const rows = (gap: string): string =>
    columns[0]
      .map(
        (intensity, i) =>
          `${xs[i % xs.length]}${ys ? gap + ys[Math.floor(i / xs.length)] : ''}${gap}${intensity}${gap}${columns[1][i]}${gap}${columns[2][i]}\n`,
      )
      .join('');
  const grids = (): string[] =>
    [
      ['Data', 'I'],
      ['Errors', 'I_err'],
      ['Events', 'N'],
    ].flatMap(([kind, name], k) => [
      `# ${kind} [${station.name}/${table}] ${name}:\n`,
      ...range(ys.length).map((j) => `${columns[k].slice(j * xs.length, (j + 1) * xs.length).join(' ')}\n`),
    ]);
  const heading = lines([...simulationFields(simulation), ...dataFields(reading, simulation)], '# ');
  // A heading of only these characters cannot be a spreadsheet's formula.
  const names = monitor.axes.map(({ symbol }) => symbol.replace(/\W/g, '_'));
  return [
    [table, heading + (ys ? grids().join('') : rows(' '))],
    [csv, `${names.join()},intensity,error,count\n${rows(',')}`],
  ];
}

function opening(simulation: Simulation): string {
  const { instrument, parameters } = simulation;
  const declared = Object.entries(parameters).map(
    ([name, value]) => `${name}(${typeof value === 'string' ? 'string' : 'double'})`,
  );
  const about = block('instrument', 'isobit', [
    ['File', 'mccode'],
    ['Source', instrument],
    ['Parameters', declared.join(' ')],
  ]);
  return `mcstas simulation description file, written by isobit.\n\n${about}${block('simulation', 'trace', simulationFields(simulation))}`;
}

export function monitorFiles(readings: readonly Reading[], simulation: Simulation): [string, string][] {
  const written = readings.filter(({ station }) => filesOf(station).length > 0);
  const index =
    opening(simulation) + written.map((reading) => block('data', '', dataFields(reading, simulation))).join('');
  return [...written.flatMap((reading) => filesOfMonitor(reading, simulation)), ['mccode.sim', index]];
}

export interface ScanPoint {
  parameters: Parameters;
  monitors: Record<string, MonitorTotal>;
}

/** The totals at each point, as `mcrun` writes them and as CSV. `names` are the monitors that have files. */
export function scanFiles(
  scanned: string[],
  points: readonly ScanPoint[],
  names: string[],
  simulation: Simulation,
): [string, string][] {
  const all = Object.keys(points[0].monitors);
  const rows = (monitors: string[], gap: string, keys: ('intensity' | 'error' | 'count')[]): string =>
    points
      .map((point) => [
        ...scanned.map((name) => point.parameters[name]),
        ...monitors.flatMap((name) =>
          keys.map((key) => (key === 'count' ? point.monitors[name].count : shown(point.monitors[name][key]))),
        ),
      ])
      .map((row) => `${row.join(gap)}\n`)
      .join('');
  const fields: Fields = Object.entries({
    type: `multiarray_1d(${points.length})`,
    title: `Scan of ${scanned.join(', ')}`,
    xvars: scanned.join(', '),
    yvars: names.map((name) => `(${name}_I,${name}_ERR)`).join(' '),
    xlabel: `'${scanned.join(', ')}'`,
    ylabel: "'Intensity'",
    xlimits: `${points[0].parameters[scanned[0]]} ${points.at(-1)!.parameters[scanned[0]]}`,
    filename: 'mccode.dat',
    variables: [...scanned, ...names.flatMap((name) => [`${name}_I`, `${name}_ERR`])].join(' '),
  });
  const heading = lines(
    [
      ['Instrument-source', `'${simulation.instrument}'`],
      ['Ncount', simulation.rays],
      ['Numpoints', points.length],
      ...fields,
    ],
    '# ',
  );
  const columns = [...scanned, ...all.flatMap((name) => [`${name}_intensity`, `${name}_error`, `${name}_count`])];
  return [
    ['mccode.dat', heading + rows(names, ' ', ['intensity', 'error'])],
    ['mccode.sim', opening(simulation) + block('data', '', fields)],
    ['scan.csv', `${columns.join()}\n${rows(all, ',', ['intensity', 'error', 'count'])}`],
  ];
}
