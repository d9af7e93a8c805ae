// What `trace` is asked to run: an instrument, made at each point of a scan.
import { baseName, type FileSystem } from '../base/source.js';
import { readText } from '../io/compression.js';
import { type Beamline, beamlineOf, type Extensions } from './beamline.js';
import { type InstrFile, type Parameters, parseInstr } from './instr/read-instr.js';
import { entriesOf } from './instrument.js';
import { withProbes } from './losses.js';
import type { TraceOptions } from './options.js';
import { type Plan, planOf } from './parameters.js';
import { demand } from './settings.js';

export interface Point {
  parameters: Parameters;
  beamline: Beamline;
}

export interface Job extends Omit<Plan, 'points'> {
  name: string;
  /** Where parameters are to be optimised, the one point is the middle of their limits. */
  points: Point[];
  /** The first point, with some of its values replaced. */
  pointWith(values: Parameters): Promise<Point>;
}

export const USUAL_RAYS = 1e6;

/** The independent rays of a run. The repeats of a listed particle are its copies. */
export const launchedOf = ({ source }: Beamline, asked = USUAL_RAYS): number => source.list?.particles ?? asked;
export const raysOf = (beamline: Beamline, asked?: number): number =>
  launchedOf(beamline, asked) * (beamline.source.list?.repeats ?? 1);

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
    evaluate(given) {
      demand(
        Object.keys(given).length === 0,
        'param, scan and optimise are for .instr files; a program can call trace for each instrument',
      );
      return { entries, parameters: {} };
    },
  };
}

/** Every point of a scan is checked before the first is run. */
export async function jobOf(options: TraceOptions, files: FileSystem, added: Extensions): Promise<Job> {
  const plan = planOf(options);
  const instrument = await instrumentOf(options, files);
  const path = typeof options.instrument === 'string' ? options.instrument : '';
  async function pointAt(given: Parameters): Promise<Point> {
    const { entries, parameters } = instrument.evaluate(given);
    const beamline = { ...(await beamlineOf(entries, files, path, added)), hasGravity: options.gravity };
    return { parameters, beamline: options.losses ? withProbes(beamline) : beamline };
  }
  const points: Point[] = [];
  for (const given of plan.points) points.push(await pointAt(given));
  return { ...plan, name: instrument.name, points, pointWith: (values) => pointAt({ ...plan.points[0], ...values }) };
}
