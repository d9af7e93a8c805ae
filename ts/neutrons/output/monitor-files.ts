// Monitors as files: in McStas's text format, with the mccode.sim that lists them, and as CSV.
import { type Column, csvOfColumns, csvText } from '../../io/csv.js';
import { range } from '../../numeric/linalg.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { MonitorAxis, Simulation } from '../component.js';
import type { MonitorTotal, ScanPoint } from '../result-schemas.js';
import { type Fields, lines, simulationFields } from './headings.js';
import { tablesOf } from './names.js';
import { centresOf, type Reading } from './reading.js';

export type OutputFile = [name: string, content: string | Uint8Array];

/** The sums hold nine digits of each weight. */
const rounded = (value: number | null): number => (value ? Number(value.toPrecision(9)) : 0);
const shown = (value: number | null): string => String(rounded(value));
const block = (kind: string, name: string, fields: Fields): string =>
  `begin ${kind}${name && `: ${name}`}\n${lines(fields, '  ')}end ${kind}\n\n`;

function axisFields([x, y]: readonly MonitorAxis[]): Record<string, string> {
  if (!x) return { xylimits: '0 0 0 0 0 0', variables: 'I I_err N' };
  const limitsOf = ({ min, max }: MonitorAxis): string => `${shown(min)} ${shown(max)}`;
  if (!y)
    return {
      xvar: x.symbol,
      yvar: '(I,I_err)',
      xlabel: x.label,
      ylabel: 'Intensity',
      xlimits: limitsOf(x),
      variables: `${x.symbol} I I_err N`,
    };
  return {
    xvar: x.symbol,
    yvar: y.symbol,
    xlabel: x.label,
    ylabel: y.label,
    zvar: 'I',
    zlabel: 'Signal per bin',
    xylimits: `${limitsOf(x)} ${limitsOf(y)}`,
    variables: 'I I_err N',
  };
}

const valuesOf = ({ intensity, error, count }: MonitorTotal): string => `${shown(intensity)} ${shown(error)} ${count}`;

function dataFields(
  { station, monitor: { title, axes }, bins, total }: Reading,
  { instrument, rays }: Simulation,
): Fields {
  const [least, most] = [Math.min, Math.max].map((pick) => bins.intensity.reduce((a, b) => pick(a, b)));
  const mean = bins.intensity.reduce((a, b) => a + b) / bins.intensity.length;
  const moments = axes.map((_, i) => `${'XY'[i]}0=${shown(total.mean[i])}; d${'XY'[i]}=${shown(total.deviation[i])};`);
  const hasAxes = axes.length > 0;
  return Object.entries({
    type: hasAxes ? `array_${axes.length}d(${axes.map(({ bins }) => bins).join(', ')})` : 'array_0d',
    Source: instrument,
    component: station.name,
    position: station.placement.origin.map(shown).join(' '),
    title,
    Ncount: rays,
    filename: tablesOf(station)[0],
    statistics: hasAxes ? moments.join(' ') : 'None',
    signal: hasAxes ? `Min=${shown(least)}; Max=${shown(most)}; Mean=${shown(mean)};` : 'None',
    values: valuesOf(total),
    ...axisFields(axes),
  });
}

async function filesOfMonitor(runtime: Runtime, reading: Reading, simulation: Simulation): Promise<OutputFile[]> {
  const { station, monitor, bins } = reading;
  const [table, csv] = tablesOf(station);
  const heading = lines([...simulationFields(simulation), ...dataFields(reading, simulation)], '# ');
  if (monitor.axes.length === 0) return [[table, `${heading}${valuesOf(reading.total)}\n`]];
  const [xs, ys] = monitor.axes.map(centresOf);
  const [intensity, error, count] = [bins.intensity.map(rounded), bins.error.map(rounded), bins.count];
  const grid = (kind: string, name: string, values: Float64Array): string[] => [
    `# ${kind} [${station.name}/${table}] ${name}:`,
    ...range(ys.length).map((j) => values.subarray(j * xs.length, (j + 1) * xs.length).join(' ')),
  ];
  const rows = ys
    ? [...grid('Data', 'I', intensity), ...grid('Errors', 'I_err', error), ...grid('Events', 'N', count)]
    : xs.map((x, i) => `${x} ${intensity[i]} ${error[i]} ${count[i]}`);
  const centres = monitor.axes.map(({ symbol }, axis): Column => [
    symbol.replace(/\W/g, '_'),
    count.map((_, i) => (axis === 0 ? xs[i % xs.length] : ys[Math.floor(i / xs.length)])),
  ]);
  return [
    [table, `${heading}${rows.join('\n')}\n`],
    [csv, await csvOfColumns(runtime, [...centres, ['intensity', intensity], ['error', error], ['count', count]])],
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

export async function monitorFiles(
  runtime: Runtime,
  readings: readonly Reading[],
  simulation: Simulation,
): Promise<OutputFile[]> {
  const written = readings.filter(({ station }) => tablesOf(station).length > 0);
  const index =
    opening(simulation) + written.map((reading) => block('data', '', dataFields(reading, simulation))).join('');
  const files = await Promise.all(written.map((reading) => filesOfMonitor(runtime, reading, simulation)));
  return [...files.flat(), ['mccode.sim', index]];
}

/** The totals at each point, as `mcrun` writes them and as CSV. `names` are the monitors that have files. */
export function scanFiles(
  scanned: string[],
  points: readonly ScanPoint[],
  names: string[],
  simulation: Simulation,
): OutputFile[] {
  const all = Object.keys(points[0].monitors);
  const rows = (monitors: string[], keys: ('intensity' | 'error' | 'count')[]): (string | number)[][] =>
    points.map((point) => [
      ...scanned.map((name) => point.parameters[name]),
      ...monitors.flatMap((name) =>
        keys.map((key) => (key === 'count' ? point.monitors[name].count : rounded(point.monitors[name][key]))),
      ),
    ]);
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
    [
      'mccode.dat',
      heading +
        rows(names, ['intensity', 'error'])
          .map((row) => `${row.join(' ')}\n`)
          .join(''),
    ],
    ['mccode.sim', opening(simulation) + block('data', '', fields)],
    ['scan.csv', csvText(columns, rows(all, ['intensity', 'error', 'count']))],
  ];
}
