// One client's requests, answered one at a time in the order they came.
import { InputError } from '../base/errors.js';
import { THIS_ISOBIT } from '../base/version.js';
import { checkOptions, layoutOf } from '../job/flags.js';
import type { Progress, RunOptions } from '../job/options.js';
import type { Command } from './commands.js';
import { strictOptions } from './loose-options.js';
import type { LoadedModel } from './models.js';
import { NODE_COMMANDS } from './node-commands.js';
import { garbageCollector } from './node-garbage.js';
import { adoptSurroundings, fileSystemWith } from './node-surroundings.js';
import { messageOf, type Reply, type Request, type RequestOf, requestOf, SERVE_PROTOCOL } from './protocol.js';

/** Within a stage, progress is sent no more often than a bar could show it. */
const PROGRESS_INTERVAL_MS = 100;

type Callbacks = Required<Pick<RunOptions, 'signal' | 'onProgress' | 'onWarning' | 'onNote'>>;
type Work = Exclude<Request, { op: 'cancel' }>;

function failureOf(error: unknown): Reply {
  const { name, message, stack } = error instanceof Error ? error : new Error(String(error));
  return { error: { name, message: (process.env.ISOBIT_DEBUG && stack) || message } };
}

function throttled(send: (progress: Progress) => void): (progress: Progress) => void {
  let last = { stage: '', at: 0 };
  return (progress) => {
    if (progress.stage === last.stage && performance.now() - last.at < PROGRESS_INTERVAL_MS) return;
    last = { stage: progress.stage, at: performance.now() };
    send(progress);
  };
}

/** Checks a job's options, and enters its folder and its environment. */
function optionsOf(
  name: string,
  { options: own, common }: Omit<Command, 'run'>,
  request: RequestOf<'run' | 'load'>,
  callbacks: Callbacks,
): RunOptions {
  const shape = { ...own.shape, ...common };
  const options = strictOptions(shape, request.options ?? {});
  const unknown = Object.keys(options).find((option) => !Object.hasOwn(shape, option));
  if (unknown) throw new InputError(`${name} has no option "${unknown}"`);
  checkOptions(shape, options, layoutOf(own).operands);
  adoptSurroundings(request);
  return { ...options, ...callbacks, fileSystem: fileSystemWith(request.files) };
}

async function run(request: RequestOf<'run'>, callbacks: Callbacks): Promise<object> {
  const { command: name } = request;
  if (!Object.hasOwn(NODE_COMMANDS, name))
    throw new InputError(
      `there is no command "${name}"; the commands are ${Object.keys(NODE_COMMANDS).sort().join(', ')}`,
    );
  const command = (await NODE_COMMANDS[name]()) as Command<object>;
  const outcome = await command.run(optionsOf(name, command, request, callbacks));
  // As JSON, so that they are just what result.json and run.json hold.
  const { result, record } = JSON.parse(JSON.stringify({ result: outcome.result, record: outcome.record }));
  return { result, record, summary: outcome.summary, failure: outcome.failure, files: outcome.files ?? {} };
}

export class Session {
  private readonly collectGarbage = garbageCollector();
  private queue: Promise<void> = Promise.resolve();
  /** The requests that are waiting or under way. */
  private readonly unanswered = new Map<number, { cancel(): void }>();
  private readonly models = new Map<
    number,
    { model: LoadedModel; evaluate(points: Uint8Array): Promise<Uint8Array> }
  >();

  constructor(private readonly send: (reply: Reply) => void) {
    send({ hello: { protocol: SERVE_PROTOCOL, ...THIS_ISOBIT } });
  }

  receive(body: Uint8Array): void {
    let message: { id?: number } | undefined;
    try {
      const request = requestOf((message = messageOf(body) as typeof message));
      if (request.op === 'cancel') this.unanswered.get(request.id)?.cancel();
      else this.enqueue(request);
    } catch (error) {
      this.send({ id: message?.id, ...failureOf(error) });
    }
  }

  cancelAll(): void {
    for (const { cancel } of this.unanswered.values()) cancel();
  }

  /** Resolves once every request so far is answered, and the models are unloaded. */
  async end(): Promise<void> {
    await this.queue;
    await Promise.all([...this.models.values()].map(({ model }) => model.close()));
  }

  private enqueue(request: Work): void {
    const { id } = request;
    if (this.unanswered.has(id) || this.models.has(id)) throw new InputError(`the id ${id} is already in use`);
    const controller = new AbortController();
    const pending = { cancel: () => controller.abort() };
    this.unanswered.set(id, pending);
    // Work that a cancelled job has left behind may still report, and is not heard.
    const tell = (reply: Reply): void => {
      if (this.unanswered.get(id) === pending) this.send({ id, ...reply });
    };
    this.queue = this.queue.then(async () => {
      try {
        tell({ done: await this.answer(request, controller, tell) });
      } catch (error) {
        tell(
          request.op !== 'evaluate' && controller.signal.aborted
            ? { error: { name: 'AbortError', message: 'cancelled' } }
            : failureOf(error),
        );
      }
      this.unanswered.delete(id);
      // By then nothing holds the request, with its files.
      if (request.op !== 'evaluate') setImmediate(this.collectGarbage);
    });
  }

  private async answer(request: Work, controller: AbortController, tell: (reply: Reply) => void): Promise<object> {
    if (request.op === 'evaluate') return { values: await this.loaded(request.loaded).evaluate(request.points) };
    if (request.op === 'unload') {
      const { model } = this.loaded(request.loaded);
      this.models.delete(request.loaded);
      await model.close();
      return {};
    }
    controller.signal.throwIfAborted();
    const callbacks: Callbacks = {
      signal: controller.signal,
      onProgress: throttled((progress) => tell({ progress })),
      onWarning: (warning) => tell({ warning }),
      onNote: (note) => tell({ note }),
    };
    return request.op === 'run' ? run(request, callbacks) : this.load(request, callbacks);
  }

  private async load(request: RequestOf<'load'>, callbacks: Callbacks): Promise<object> {
    const { MODELS, evaluateRows } = await import('./models.js');
    const kind = MODELS[request.model];
    const model = await kind.open(optionsOf(request.model, kind, request, callbacks));
    if (callbacks.signal.aborted || model.parameters.length === 0) {
      await model.close();
      throw new InputError('the model has no free parameter: give --param P=START:LO:HI');
    }
    this.models.set(request.id, { model, evaluate: (points) => evaluateRows(model, points) });
    return { parameters: model.parameters };
  }

  private loaded(id: number): NonNullable<ReturnType<Session['models']['get']>> {
    const loaded = this.models.get(id);
    if (!loaded) throw new InputError(`no model is loaded under the id ${id}`);
    return loaded;
  }
}
