// What a compiled instrument has made, in the terms of the built-in ones, so that both give the same kinds of file.
import { concatenate } from '../../base/bytes.js';
import { isOutputName } from '../../job/record.js';
import type { Vec3 } from '../../numeric/vec3.js';
import { isPlainName, RESERVED, type Station } from '../beamline.js';
import type { Component, Simulation } from '../component.js';
import { LABORATORY } from '../instrument.js';
import type { Traced } from '../job.js';
import { lossesOf } from '../losses.js';
import { listHeading, listRows } from '../output/event-list.js';
import type { OutputFile } from '../output/monitor-files.js';
import { tablesOf } from '../output/names.js';
import { type Reading, readingOfBins, scatterOf } from '../output/reading.js';
import type { Loss } from '../result-schemas.js';
import type { Description } from './build/adapt.js';
import { type Detector, INDEX_FILE, type Outcome } from './run/outcome.js';

export const MESSAGES_FILE = 'messages.txt';
const MOST_PASSED_ON = 5;

type Warn = (message: string) => void;

/** The outputs' names, each once whatever its case. */
class Names {
  private readonly taken = new Set<string>();

  constructor(reserved: readonly string[]) {
    reserved.forEach((name) => this.claim(name));
  }

  /** The name, or else the first free one with a number before its ending. */
  claim(wanted: string): string {
    let name = wanted;
    for (let number = 2; this.taken.has(name.toLowerCase()); number++)
      name = wanted.replace(/(\.[^./]*)?$/, `_${number}$&`);
    this.taken.add(name.toLowerCase());
    return name;
  }
}

function stationOf(name: string, type: string, origin: Vec3, component: Component): Station {
  return { name, type, placement: { ...LABORATORY, origin }, entry: { name, type }, component };
}

/** A monitor's bins have counted all of its total if they are this close to it. */
const SAME_TOTAL = 0.01;

/** The error of a total over rays that come in copies. Undefined if the component has not counted its weights by ray. */
function errorOfCopies({ author, total }: Detector, { copySums }: Outcome, rays: number): number | undefined {
  const [single, binned] = [0, 2].map((at) => copySums.subarray(4 * author + at));
  const [weight, squares] = single[0] > 0 && Math.abs(binned[0] / total.intensity - 1) > SAME_TOTAL ? single : binned;
  return weight > 0 ? Math.abs((total.intensity * scatterOf(weight, Math.sqrt(squares), rays)) / weight) : undefined;
}

function readingOfDetector(detector: Detector, station: Station, error: number | undefined, warn: Warn): Reading {
  let isFinite = true;
  for (const list of [detector.intensity, detector.error, detector.count])
    for (let i = 0; i < list.length; i++) if (!Number.isFinite(list[i])) [list[i], isFinite] = [0, false];
  if (!isFinite) warn(`Some bins of ${station.name} are not numbers, and are written as 0.`);
  const reading = readingOfBins(station, detector, error);
  return { ...reading, total: { ...reading.total, ...detector.total, ...(error !== undefined && { error }) } };
}

/** A monitor that has set its own limits from one value, or none, gets a range around it. */
function withRange(axis: Detector['axes'][number]): Detector['axes'][number] {
  const [min, max] = [axis.min, axis.max].map((limit) => (Number.isFinite(limit) ? limit : 0));
  return { ...axis, symbol: axis.symbol.trim() || 'x', min, max: max === min ? min + (Math.abs(min) || 1) : max };
}

function listFiles(detectors: readonly Detector[], names: Names, simulation: Simulation): OutputFile[] {
  const lists = detectors.filter(({ columns }) => columns);
  return [...new Set(lists.map(({ filename }) => filename))].map((wanted) => {
    const parts = lists.filter(({ filename }) => filename === wanted);
    const [{ name, columns = [], width }] = parts;
    const filename = names.claim(isPlainName(wanted) ? wanted : `${name}.list`);
    const rows = parts.map(({ intensity }) => intensity.length / width);
    const heading = listHeading(
      simulation,
      name,
      filename,
      columns,
      rows.reduce((a, b) => a + b),
    );
    const text = parts.map(({ intensity }, i) => listRows(intensity, width, width, rows[i]));
    return [filename, concatenate([new TextEncoder().encode(heading), ...text])];
  });
}

/** Arms and the like do nothing to a ray, and a GROUP is counted as one. */
function lossesIn({ components }: Description, { passed }: Outcome): Loss[] {
  return lossesOf(
    components.flatMap(({ name, type, group }, i) => {
      if (group ? components[i + 1]?.group === group : ['Arm', 'Progress_bar'].includes(type)) return [];
      const [count, intensity, squares] = passed.subarray(3 * (i + 1));
      return {
        ...(group ? { name: group, type: 'GROUP' } : { name, type }),
        intensity,
        error: Math.sqrt(squares),
        count,
      };
    }),
  );
}

/** McStas's components print their doubts among much else. */
function passOnWarnings({ messages, commands }: Outcome, warn: Warn): void {
  for (const command of new Set(commands)) warn(`The instrument tried to run a program, which it may not: ${command}`);
  const doubts = [...new Set(messages.match(/^.*\b(warning|error|cannot)\b.*/gim)?.map((line) => line.trim()))];
  for (const line of doubts.slice(0, MOST_PASSED_ON)) warn(`The instrument says: ${line}`);
  if (doubts.length > MOST_PASSED_ON) warn(`${MESSAGES_FILE} has more of the instrument's warnings.`);
}

export function tracedOf(description: Description, outcome: Outcome, simulation: Simulation, warn: Warn): Traced {
  const stations = description.components.map(({ name, type }, i) => {
    const [x, y, z] = outcome.positions.subarray(3 * i);
    return stationOf(name, type, [x, y, z], type === 'Arm' ? {} : { trace() {} });
  });
  const [monitors, names] = [new Names([]), new Names([...RESERVED, MESSAGES_FILE])];
  const uncounted: string[] = [];
  const readings = outcome.detectors
    .filter(({ columns }) => !columns)
    .map((detector) => {
      const name = monitors.claim(detector.name.replace(/\W/g, '_') || 'monitor');
      const maker = stations[detector.author - 1] as Station | undefined;
      const monitor = {
        title: detector.title,
        axes: detector.axes.map(withRange),
        filename: isPlainName(detector.filename) ? detector.filename : name,
      };
      const station = stationOf(name, maker?.type ?? description.name, maker?.placement.origin ?? [0, 0, 0], {
        monitor,
      });
      monitor.filename = names.claim(tablesOf(station)[0].replace(/\.csv$/i, '.dat'));
      const seesCopies = detector.author >= description.firstSplit;
      const error = seesCopies ? errorOfCopies(detector, outcome, simulation.rays) : undefined;
      if (seesCopies && error === undefined && detector.total.count > 0) uncounted.push(name);
      return readingOfDetector(detector, station, error, warn);
    });
  for (const { station } of readings)
    tablesOf(station)
      .slice(1)
      .forEach((name) => names.claim(name));
  if (uncounted.length > 0)
    warn(
      `The errors of ${uncounted.join(', ')} are McStas's, which takes the copies of a SPLIT as independent. They may be too small.`,
    );

  const own = outcome.files.filter(({ name }) => name !== INDEX_FILE);
  for (const { name } of own.filter(({ name }) => !isOutputName(name)))
    warn(`The instrument wrote ${JSON.stringify(name)}, which lies outside the output folder and is not kept.`);
  const files: OutputFile[] = [
    ...listFiles(outcome.detectors, names, simulation),
    ...own.filter(({ name }) => isOutputName(name)).map(({ name, bytes }): OutputFile => [names.claim(name), bytes]),
    [MESSAGES_FILE, outcome.messages],
  ];
  passOnWarnings(outcome, warn);
  return { simulation, stations, readings, files, losses: lossesIn(description, outcome) };
}
