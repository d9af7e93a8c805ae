// From an instrument's entries to its components: checked, placed, and with their files read.
import { type FileSystem, sibling } from '../base/source.js';
import { isOutputName } from '../job/record.js';
import type { Component, ComponentContext, ComponentType, Neighbour, Source } from './component.js';
import { diskChopper } from './components/disk-chopper.js';
import { fermiChopper } from './components/fermi-chopper.js';
import { GUIDES } from './components/guides.js';
import { iqeMonitor } from './components/iqe-monitor.js';
import { MCPL_COMPONENTS } from './components/mcpl.js';
import { monitorND } from './components/monitor-nd.js';
import { MONITORS } from './components/monitors.js';
import { monochromatorFlat } from './components/monochromator.js';
import { powderN } from './components/powder-n.js';
import { SAMPLES } from './components/samples.js';
import { SLITS } from './components/slits.js';
import { SOURCES } from './components/sources.js';
import { UNION } from './components/union.js';
import { constantScope } from './instr/c-block.js';
import { RAY_NAMES } from './instr/read-instr.js';
import { type Entry, faultOf, into, place } from './instrument.js';
import type { LawType } from './samples/law.js';
import { LAWS } from './samples/laws/index.js';
import { filesOf } from './output/names.js';
import { detectorSystem } from './components/detector-system.js';
import { guideAnyshape } from './components/guide-anyshape.js';
import { snsSource } from './components/sns-source.js';
import { demand, demandBuiltIn, explained, NotBuiltIn, settingsOf } from './settings.js';
import { bind, type Expression, expressionsOf } from './text/expression.js';

/** What a program adds to the built-in kinds, or puts in their place. */
export interface Extensions {
  components?: readonly ComponentType[];
  laws?: readonly LawType[];
}

export interface Station extends Neighbour {
  entry: Entry;
  component: Component;
  when?: Expression;
  /** How many copies of each ray start here, by a SPLIT or a particle list's repeats. */
  copies?: number;
}

export interface Beamline {
  stations: Station[];
  source: Source;
  warnings: string[];
  hasGravity?: boolean;
}

/** The components, with about what they cost a ray on one WebAssembly thread, and the share of the rays that go on. */
const FAMILIES = [
  { types: [...SOURCES, snsSource], seconds: 6e-8, passing: 1 },
  { types: SLITS, seconds: 2e-8, passing: 0.85 },
  { types: GUIDES, seconds: 6e-8, passing: 0.7 },
  { types: [monochromatorFlat, diskChopper, fermiChopper], seconds: 3e-8, passing: 0.3 },
  { types: [...MCPL_COMPONENTS, ...MONITORS, monitorND, iqeMonitor], seconds: 3e-8, passing: 1 },
  { types: [...SAMPLES, powderN], seconds: 2.5e-7, passing: 1 },
  { types: [guideAnyshape, detectorSystem], seconds: 1e-6, passing: 0.7 },
  // A sample takes some five of these.
  { types: UNION, seconds: 5e-8, passing: 1 },
];
const BUILT_IN = FAMILIES.flatMap(({ types }) => types);
/** For a component that a program has added. */
const USUAL_COST = { seconds: 3e-8, passing: 1 };
const MOST_BINS = 1 << 22;
const MOST_COPIES = 1e7;
/** Each costs a kernel of its own. */
export const MOST_ON_HOST = 100;
export const RESERVED = ['result.json', 'run.json', 'report.html', 'mccode.sim', 'mccode.dat', 'scan.csv'];

const byType = <T extends { type: string }>(all: readonly T[]): Map<string, T> =>
  new Map(all.map((each) => [each.type, each]));

/** Roughly, for `auto`. Rays are lost on the way, so each component costs less than the one before. Undefined if a type is not known. */
export function secondsPerRay(entries: readonly Entry[], added: Extensions): number | undefined {
  let total = 0;
  let share = 1;
  for (const { type, split = 1 } of entries) {
    const family = [{ ...USUAL_COST, types: added.components ?? [] }, ...FAMILIES].find(({ types }) =>
      types.some((each) => each.type === type),
    );
    if (!family) return undefined;
    const { seconds, passing } = family;
    total += share * split * seconds;
    share *= split * passing;
  }
  return total;
}

export const isPlainName = (file: string): boolean => isOutputName(file) && !/[/\p{Cc}]/u.test(file);
const isSingleValue = ({ component }: Station): boolean => component.monitor?.axes.length === 0 && !component.output;

/** The file of a monitor without axes only repeats its total, so it gives way to any other of the same name. */
function nameSingleValues(stations: readonly Station[], taken: Set<string>, warnings: string[]): void {
  for (const station of stations.filter(isSingleValue))
    for (const file of filesOf(station)) {
      if (!isPlainName(file) || taken.has(file.toLowerCase())) {
        warnings.push(`${station.name} writes no file, as the name ${JSON.stringify(file)} is taken or is not plain.`);
        station.component.monitor!.unwritten = true;
      }
      taken.add(file.toLowerCase());
    }
}

function checkOutputs(station: Station, taken: Set<string>): void {
  const axes = station.component.monitor?.axes ?? [];
  demand(axes.length <= 2, 'a monitor may have at most two axes');
  for (const { label, min, max, bins } of axes) {
    demand(min < max && Number.isFinite(max - min), `the limits of ${label} must rise, not run from ${min} to ${max}`);
    demand(Number.isInteger(bins) && bins > 0, `${label} must have a whole number of bins from 1, not ${bins}`);
  }
  demand(axes.reduce((all, { bins }) => all * bins, 1) <= MOST_BINS, `a monitor may have at most ${MOST_BINS} bins`);
  if (isSingleValue(station)) return;
  for (const file of filesOf(station)) {
    demand(isPlainName(file), `filename must be a plain name, not ${JSON.stringify(file)}`);
    demand(!taken.has(file.toLowerCase()), `another output is already named ${file}`);
    taken.add(file.toLowerCase());
  }
}

function conditionOf({ when }: Entry): Expression | undefined {
  if (typeof when !== 'string') return when;
  return bind(expressionsOf(when, 'when', 'c')[0], constantScope, (name) => RAY_NAMES.includes(name));
}

const isNever = (when?: Expression): boolean => when?.kind === 'value' && (when.value as { value: number }).value === 0;

const opensGroup = ({ group }: Entry, earlier: readonly Station[]): boolean =>
  group !== undefined && earlier.at(-1)?.entry.group !== group;

/** `source` is the one among the earlier stations, if there is one. */
function checkPlace(station: Station, earlier: readonly Station[], source: Source | undefined): void {
  const { entry, component, when } = station;
  demandBuiltIn(!component.source || !source, 'it is a second source');
  demandBuiltIn(!component.source || (when?.kind ?? 'value') === 'value', "a source's WHEN cannot depend on the ray");
  demandBuiltIn(!component.part || !when, 'WHEN is not supported on the parts of a Union');
  demandBuiltIn(
    source || (entry.group === undefined && entry.split === undefined),
    'GROUP and SPLIT must come after the source',
  );
  demandBuiltIn(
    entry.split === undefined || entry.group === undefined || opensGroup(entry, earlier),
    'only the first of a GROUP may have SPLIT',
  );
  demandBuiltIn(!(component.output ?? component.host) || entry.group === undefined, 'it cannot be in a GROUP');
  demand(
    !component.host || earlier.filter((other) => other.component.host).length < MOST_ON_HOST,
    `at most ${MOST_ON_HOST} components may run on the host`,
  );
  demand(!component.host || !when, 'WHEN is not supported on a component that runs on the host');
  demand(
    !component.host || !(component.trace ?? component.monitor ?? component.source),
    'with host, it can have no trace, monitor or source',
  );
  demandBuiltIn(source || component.source || !(component.trace ?? component.host), 'it comes before any source');
  const intensity = component.source?.intensity ?? 1;
  demand(intensity > 1e-100 && intensity < 1e100, `its intensity, about ${intensity}, is out of range`);
}

function copiesOf({ split }: Entry, { source }: Component): number | undefined {
  const repeats = source?.list?.repeats ?? 1;
  return repeats > 1 ? repeats : split;
}

/** `path` is the instrument's file, if it has one, and `library` is McStas's. */
export async function beamlineOf(
  entries: readonly Entry[],
  files: FileSystem,
  path: string,
  added: Extensions,
  library?: string,
): Promise<Beamline> {
  const types = byType([...BUILT_IN, ...(added.components ?? [])]);
  const laws = byType([...LAWS, ...(added.laws ?? [])]);
  const neighbours: Neighbour[] = place(entries).map((placement, i) => ({
    name: entries[i].name,
    type: entries[i].type,
    placement,
  }));
  const warnings: string[] = [];
  const stations: Station[] = [];
  const taken = new Set(RESERVED);
  let source: Source | undefined;
  let copies = 1;

  async function locate(name: string): Promise<string> {
    const beside = /^([/\\]|\w:)/.test(name) ? name : sibling(path, name);
    for (const candidate of [beside, name, ...(library ? [`${library}/data/${name}`] : [])])
      if ((await files.isFile(candidate)) || (await files.isFolder(candidate))) return candidate;
    return beside;
  }

  // A file with a type that is not built in is compiled whole, and then the limits of the others do not matter.
  const foreign = entries.find(({ type }) => !types.has(type));
  if (foreign)
    throw new NotBuiltIn(
      faultOf(foreign, `this type is not supported. There are: ${[...types.keys()].sort().join(', ')}`).message,
    );

  for (const [index, entry] of entries.entries()) {
    const context: ComponentContext = {
      ...{ name: entry.name, files, locate, neighbours, index, laws },
      warn: (message) => warnings.push(message),
      target(steps) {
        demand(neighbours[index + steps], `target_index=${steps} points to no component`);
        return into(neighbours[index].placement, neighbours[index + steps].placement.origin);
      },
    };
    await explained(
      (message) => faultOf(entry, message),
      async () => {
        const definition = types.get(entry.type)!;
        const component = await definition.make(settingsOf(definition.parameters, entry.parameters ?? {}), context);
        const station = {
          ...neighbours[index],
          entry,
          component,
          when: conditionOf(entry),
          copies: copiesOf(entry, component),
        };
        neighbours[index].component = component;
        // Instruments choose among sources by a parameter.
        if (component.source && isNever(station.when)) return;
        checkPlace(station, stations, source);
        if (entry.inheritsTaken && station.when && opensGroup(entry, stations))
          warnings.push(
            `Where the WHEN of ${entry.name} is false, rays that the component before it took skip all of GROUP ${entry.group}, as in McStas.`,
          );
        source ??= component.source;
        copies *= station.copies ?? 1;
        demand(copies <= MOST_COPIES, `the SPLITs up to here make more than ${MOST_COPIES} copies of a ray`);
        checkOutputs(station, taken);
        stations.push(component.source ? { ...station, when: undefined } : station);
      },
    );
  }
  demandBuiltIn(source, `${path || 'the instrument'}: it has no source`);
  nameSingleValues(stations, taken, warnings);
  return { stations, source, warnings };
}
