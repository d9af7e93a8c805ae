// An instrument whose components are all built in, or added by a program. It becomes one kernel.
import { baseName, type FileSystem, sibling } from '../base/source.js';
import { readText } from '../io/compression.js';
import type { AnalysisContext } from '../job/analysis.js';
import { divide, perGroup } from '../job/units.js';
import { type Beamline, beamlineOf, type Extensions } from './beamline.js';
import type { Simulation } from './component.js';
import type { Parameters } from './instr/parameter-values.js';
import { type InstrFile, parseInstr } from './instr/read-instr.js';
import { entriesOf } from './instrument.js';
import { type Job, type Traced, USUAL_RAYS } from './job.js';
import { isProbe, lossesOf, withProbes } from './losses.js';
import type { TraceOptions } from './options.js';
import type { OutputFile } from './output/monitor-files.js';
import { filesOf } from './output/names.js';
import { type Reading, readingOf } from './output/reading.js';
import { type BeamlineProgram, programOf } from './program.js';
import { addRange, runRays, type Sums, sumsOf } from './run-rays.js';
import { demand, demandBuiltIn } from './settings.js';

interface Point {
  name: string;
  parameters: Parameters;
  beamline: Beamline;
}

/** The independent rays of a run. The repeats of a listed particle are its copies. */
const launchedOf = ({ source }: Beamline, asked = USUAL_RAYS): number => source.list?.particles ?? asked;
const raysOf = (beamline: Beamline, asked?: number): number =>
  launchedOf(beamline, asked) * (beamline.source.list?.repeats ?? 1);

const readingsOf = ({ monitors }: BeamlineProgram, { tallies }: Sums, launched: number): Reading[] =>
  monitors.map(({ station }, i) => readingOf(station, tallies[i], launched));

export async function instrumentOf({ instrument }: TraceOptions, files: FileSystem): Promise<InstrFile> {
  if (typeof instrument === 'string') {
    demand(
      !/\.xml$/i.test(instrument),
      `${instrument}: an assembly needs a source and monitors around it: name it in an instrument, as Sample_assembly(filename="${baseName(instrument)}")`,
    );
    return parseInstr(await readText(files, instrument), instrument);
  }
  const entries = entriesOf(instrument);
  return {
    name: instrument.name,
    types: [],
    evaluate(given) {
      demand(
        Object.keys(given).length === 0,
        'param, scan and optimise are for .instr files; a program can call trace for each instrument',
      );
      return { entries, parameters: {} };
    },
  };
}

async function tracedOf(
  context: AnalysisContext,
  beamline: Beamline,
  program: BeamlineProgram,
  sums: Sums,
  simulation: Simulation,
): Promise<Traced> {
  sums.stuck.forEach(
    (count, i) => count > 0 && context.warn(`${count} rays never left ${beamline.stations[i].name}, and were dropped.`),
  );
  const readings = readingsOf(program, sums, launchedOf(beamline, simulation.rays));
  const files: OutputFile[] = [];
  for (const [i, { station }] of program.outputs.entries()) {
    const { output } = station.component;
    if (output) files.push([output.filename, await output.file(sums.particles[i], simulation, station.name)]);
  }
  return {
    simulation,
    files,
    stations: beamline.stations.filter((station) => !isProbe(station)),
    readings: readings.filter(({ station }) => !isProbe(station)),
    losses: lossesOf(
      readings
        .filter(({ station }) => isProbe(station))
        .map(({ station: { name, type }, total }) => ({ name, type, ...total })),
    ),
  };
}

async function* tracePoints(
  options: TraceOptions,
  context: AnalysisContext,
  points: readonly Point[],
): AsyncIterable<Traced> {
  const { seed } = context;
  const counts = points.map(({ beamline }) => raysOf(beamline, options.rays));
  const launched = points.map(({ beamline }) => launchedOf(beamline, options.rays));
  for (const [i, { beamline }] of points.entries()) {
    beamline.warnings.forEach(context.warn);
    for (const station of beamline.stations.filter(({ component }) => component.host))
      context.note(`${station.name} runs on the host.`);
    if (counts[i] !== (options.rays ?? counts[i]))
      context.warn(`The MCPL source gives ${counts[i]} rays, whatever --rays says; repeat_count gives more.`);
  }
  const programAt = perGroup(context, (point) => programOf(points[point].beamline, counts[point]));
  // A unit is a ray. An empty list of them still needs a piece, for its empty monitors.
  const pieces = divide(context, {
    stage: 'tracing',
    counts: launched.map((rays) => Math.max(1, rays)),
    turns: 2,
    async compute({ runtime, group, first, end, advance }) {
      advance(0);
      const range = { seed, first, count: Math.min(end, launched[group]) - first, total: counts[group] };
      const { tallies, ...sums } = await runRays(runtime, points[group].beamline, programAt(group), range, advance);
      return { ...sums, halves: tallies.map(({ halves }) => halves) };
    },
  });
  let sums: Sums | undefined;
  for await (const { group: i, first, end, value } of pieces) {
    const [{ name, parameters, beamline }, program] = [points[i], programAt(i)];
    if (first === 0) sums = sumsOf(value, program);
    else addRange(sums!, value, program);
    if (end < launched[i]) continue;
    const simulation = { instrument: name, rays: counts[i], seed, parameters, hasGravity: options.gravity };
    yield await tracedOf(context, beamline, program, sums!, simulation);
  }
}

/** Every point of a scan is checked before the first is run. It throws NotBuiltIn for a file that must be compiled. */
export async function builtInJob(
  options: TraceOptions,
  files: FileSystem,
  planned: readonly Parameters[],
  added: Extensions,
): Promise<Job> {
  const instrument = await instrumentOf(options, files);
  const path = typeof options.instrument === 'string' ? options.instrument : '';
  for (const type of instrument.types.filter((name) => !added.components?.some((each) => each.type === name)))
    demandBuiltIn(!(await files.isFile(sibling(path, `${type}.comp`))), `${path}: it has its own ${type}.comp`);
  async function pointAt(given: Parameters): Promise<Point> {
    const { entries, parameters } = instrument.evaluate(given);
    const beamline = {
      ...(await beamlineOf(entries, files, path, added, options.mcstas)),
      hasGravity: options.gravity,
    };
    return { name: instrument.name, parameters, beamline: options.losses ? withProbes(beamline) : beamline };
  }
  const made = new Map<Parameters, Point>();
  for (const given of planned) made.set(given, await pointAt(given));
  return {
    outputs: [...made.values()].map(({ beamline }) => beamline.stations.flatMap(filesOf)),
    open: async (context) => ({
      async trial(values) {
        const { beamline } = await pointAt(values);
        const [count, total] = [launchedOf(beamline, options.rays), raysOf(beamline, options.rays)];
        const program = programOf(beamline, total);
        const sums = await runRays(context.runtime, beamline, program, { seed: context.seed, first: 0, count, total });
        return readingsOf(program, sums, count).filter(({ station }) => !isProbe(station));
      },
      async *trace(points) {
        yield* tracePoints(
          options,
          context,
          await Promise.all(points.map(async (given) => made.get(given) ?? pointAt(given))),
        );
      },
      [Symbol.dispose]() {},
    }),
  };
}
