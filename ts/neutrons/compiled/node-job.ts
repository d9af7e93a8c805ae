// An instrument that holds C, or components that are not built in. docs/compiled-instruments.md describes the way.
import { AnalysisError, InputError } from '../../base/errors.js';
import type { FileSystem } from '../../base/source.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { divide, once } from '../../job/units.js';
import type { Runtime } from '../../runtime/runtime.js';
import { checkedValues, type Parameters } from '../instr/parameter-values.js';
import { type Job, type Session, type Traced, USUAL_RAYS } from '../job.js';
import type { TraceOptions } from '../options.js';
import type { Description } from './build/adapt.js';
import { compile, type Compiled } from './build/node-compile.js';
import { HOW_TO_INSTALL } from './build/node-tools.js';
import { gatherSources, type Places } from './build/sources.js';
import { readModule } from './module/binary.js';
import { cudaOf } from './module/to-cuda.js';
import { inputReader, placesOf } from './node-places.js';
import { Stop } from './run/machine.js';
import { Crew } from './run/node-crew.js';
import { FIRST_STAGE, type Setup, simulate, type Simulated } from './run/simulate.js';
import { MESSAGES_FILE, tracedOf } from './traced.js';

type Options = TraceOptions & { instrument: string };

const LAST_LINES = 8;
/** The share of the rays that a card may leave to the host without a word. */
const FEW = 0.01;

/** The defaults are McStas's texts. */
function withDefaults({ parameters }: Description, given: Parameters): Parameters {
  const valueOf = ({ type, usual = '' }: Description['parameters'][number]): number | string =>
    type === 'double' || type === 'int' ? Number(usual) : usual;
  return Object.fromEntries(
    parameters.map((each) => [each.name, Object.hasOwn(given, each.name) ? given[each.name] : valueOf(each)]),
  );
}

/** Without any value, McStas would ask for them all. */
function commandLine(given: Parameters, hasGravity?: boolean): string[] {
  const assignments = Object.entries(given).map(([name, value]) => `${name}=${value === '' ? 'NULL' : value}`);
  return [
    'instrument',
    ...(hasGravity ? ['--gravitation'] : []),
    ...(assignments.length > 0 ? assignments : ['--yes']),
  ];
}

/** An exit is the instrument's own refusal of its input. */
function faultOf(
  { deed, component, messages, commands }: Stop,
  { components }: Description,
  path: string,
  refused: Set<string>,
): Error {
  const culprit = components[component - 1];
  const text = [
    `${path}: ${culprit ? `component ${culprit.name} (${culprit.type})` : 'the instrument'} ${deed}.`,
    ...messages
      .trimEnd()
      .split('\n')
      .filter(Boolean)
      .slice(-LAST_LINES)
      .map((line) => `  ${line}`),
    ...[...refused]
      .slice(0, 1)
      .map((name) => `It may not read ${name}, which is outside its folder and McStas's library.`),
    ...commands.slice(0, 1).map((command) => `It may not run programs, as it tried to: ${command}`),
  ].join('\n');
  return deed.startsWith('crashed') ? new AnalysisError(text) : new InputError(text);
}

function notesOn({ schedule, rays, onCard }: Simulated, { components }: Description, runtime: Runtime): string[] {
  const nameOf = (component: number): string => components[component - 1]?.name ?? 'The instrument';
  if (!schedule) return [];
  if (!schedule.isParallel)
    return [
      `${nameOf(schedule.component)} carries state from ray to ray, so they run in order, on one thread of the host.`,
    ];
  const left = rays > FIRST_STAGE ? 1 - onCard / (rays - FIRST_STAGE) : 0;
  return [
    ...schedule.replayed.map(
      (component) => `${nameOf(component)} keeps what it has seen, so it runs on the host, in order.`,
    ),
    ...(runtime.backend !== 'wasm' && left > FEW
      ? [`${(100 * left).toFixed(0)}% of the rays were traced on the host.`]
      : []),
  ];
}

async function sessionOf(
  options: Options,
  context: AnalysisContext,
  places: Places,
  { description, plain, guarded }: Compiled,
): Promise<Session> {
  const components = description.components.length;
  const [plainModule, guardedModule] = await Promise.all(
    [plain, guarded].map((bytes) => WebAssembly.compile(bytes as BufferSource)),
  );
  const modules = { plain: plainModule, guarded: guardedModule, components };
  const [refused, noted, crews] = [new Set<string>(), new Set<string>(), [] as Crew[]];
  const readInput = inputReader(places, (name) => refused.add(name));

  const meansOf = once((runtime: Runtime): Pick<Setup, 'crew' | 'card'> => {
    crews.push(new Crew(modules, runtime.info.threads, readInput, context.signal));
    return {
      crew: crews.at(-1)!,
      card:
        runtime.backend === 'wasm' ? undefined : { runtime, translate: (layout) => cudaOf(readModule(plain), layout) },
    };
  });

  async function simulated(runtime: Runtime, values: Parameters, advance: (share: number) => void): Promise<Simulated> {
    const words = commandLine(checkedValues(description.parameters, values, options.instrument), options.gravity);
    const setup = {
      ...meansOf(runtime),
      components,
      firstSplit: description.firstSplit,
      words,
      seed: context.seed,
      rays: options.rays ?? USUAL_RAYS,
      advance,
    };
    const made = await simulate(setup).catch((error: unknown) => {
      throw error instanceof Stop ? faultOf(error, description, options.instrument, refused) : error;
    });
    for (const note of notesOn(made, description, runtime)) if (noted.size < noted.add(note).size) context.note(note);
    for (const name of refused)
      context.warn(`The instrument may not read ${name}, which is outside its folder and McStas's library.`);
    return made;
  }

  function traced(
    { outcome, rays }: Pick<Simulated, 'outcome' | 'rays'>,
    values: Parameters,
    warn: AnalysisContext['warn'],
  ): Traced {
    const parameters = withDefaults(description, checkedValues(description.parameters, values, options.instrument));
    const simulation = {
      instrument: description.name,
      rays,
      seed: context.seed,
      parameters,
      hasGravity: options.gravity,
    };
    if (rays !== (options.rays ?? rays)) warn(`The instrument sets its own number of rays, ${rays}.`);
    return tracedOf(description, outcome, simulation, warn);
  }

  return {
    trial: async (values) => traced(await simulated(context.runtime, values, () => {}), values, () => {}).readings,
    async *trace(points) {
      for (const values of points) checkedValues(description.parameters, values, options.instrument);
      // A unit is a point of the scan, as a run's rays share one state.
      const pieces = divide(context, {
        stage: 'tracing',
        counts: points.map(() => 1),
        async compute({ runtime, group, advance }) {
          const { outcome, rays } = await simulated(runtime, points[group], advance);
          return { outcome, rays };
        },
      });
      for await (const { group, value } of pieces) yield traced(value, points[group], context.warn);
    },
    [Symbol.dispose]: () => crews.forEach((crew) => crew[Symbol.dispose]()),
  };
}

/** `reason` is why the built-in components will not do. */
export async function compiledJob(
  options: Options,
  files: FileSystem,
  points: readonly Parameters[],
  reason?: string,
): Promise<Job> {
  const { instrument, mcstas } = options;
  if (mcstas === undefined)
    throw new InputError(
      `${reason ? `${reason}.\nSuch an instrument is compiled, which` : 'Compiling'} needs McStas and Emscripten: ${HOW_TO_INSTALL}`,
    );
  if (!(await files.isFile(`${mcstas}/share/mccode-r.c`)))
    throw new InputError(
      `${mcstas}: this is not McStas's library, which holds share/mccode-r.c. To install it: ${HOW_TO_INSTALL}`,
    );
  const places = await placesOf(files, instrument, mcstas);
  const sources = await gatherSources(places);
  return {
    outputs: points.map(() => [MESSAGES_FILE]),
    async open(context) {
      if (reason) context.note(`${reason.replace(/\. There are: .*/, '')}. So McStas's own components are used.`);
      for (const { label, shells } of sources.files.values())
        for (const line of shells) context.warn(`${label}, line ${line}: SHELL is not run.`);
      const compiled = await compile(sources, { ...context, countsLosses: Boolean(options.losses) });
      return sessionOf(options, context, places, compiled);
    },
  };
}
