// The static page: it joins the added files, the form, the worker and the results.
import { CATALOGUE } from './catalogue.js';
import { commandLineOf } from './command-line.js';
import { onFilesAdded } from './drops.js';
import { byId, make } from './elements.js';
import { type Example, EXAMPLES } from './examples.js';
import { showFiles } from './file-list.js';
import { reloadsForThreads } from './isolation.js';
import { Cancelled, JobClient } from './job-client.js';
import type { Job } from './job.js';
import { menuGroups } from './menu.js';
import { OptionsForm } from './options-form.js';
import { setState, showCommandLines, showOutcome, showProgress, showStart, showWarning } from './outcome.js';
import { suggestedCommand, surveyOf } from './suggestions.js';
import { FrameViewer } from './viewer/frame-viewer.js';
import { type Entries, folderOf, Workspace } from './workspace.js';

const menu = byId<HTMLSelectElement>('command');
const workspace = new Workspace();
const jobs = new JobClient({ onProgress: showProgress, onWarning: showWarning });
const viewer = new FrameViewer((sweep, frame) => jobs.call('frame', { sweep, frame }));
/** Each command keeps what was typed for it. */
const forms = new Map<string, OptionsForm>();
let survey = await surveyOf(workspace);
/** Until the user chooses a command, the files do. */
let isCommandChosen = false;
/** The example that is loaded, which leaves when another comes, or the user's own files. */
let example: { folder: string; command: string } | undefined;

function currentForm(): OptionsForm {
  if (!forms.has(menu.value)) forms.set(menu.value, new OptionsForm(CATALOGUE[menu.value], onOptionChanged));
  return forms.get(menu.value)!;
}

const currentJob = (): Job => ({ command: menu.value, options: currentForm().options, files: workspace.entries });
const hasFrames = (): boolean => 'images' in currentForm().command.flags;

function listFiles(): void {
  showFiles(workspace.entries, currentForm().uses, (paths) => {
    workspace.remove(paths);
    byId('add-files').focus();
    void refresh();
  });
}

/** After a change of the files or of the command. */
async function refresh(): Promise<void> {
  survey = await surveyOf(workspace);
  if (!isCommandChosen) menu.value = suggestedCommand(survey) ?? menu.value;
  const form = currentForm();
  form.adopt(workspace, survey);
  byId('options').replaceChildren(form.element);
  byId('look').hidden = !hasFrames();
  listFiles();
}

async function onOptionChanged(option: string): Promise<void> {
  const form = currentForm();
  form.suggest(survey);
  listFiles();
  const errors = await jobs.call('check', { command: menu.value, options: form.options }).catch(() => ({}));
  form.showErrors(errors, [option]);
}

function dropExample(): void {
  if (!example) return;
  workspace.remove(workspace.under(example.folder));
  forms.delete(example.command);
  example = undefined;
  isCommandChosen = false;
}

function noteOnSeveralSweeps(): string[] {
  const paths = currentForm().uses.flatMap(({ option, path }) => (option === 'images' ? path : []));
  const places = new Set(paths.map((path) => (workspace.folders.includes(path) ? path : folderOf(path))));
  return places.size > 1 ? [`Frames from ${places.size} folders go into one run: remove any of another crystal.`] : [];
}

async function addFiles(adding: Promise<Entries[]>): Promise<void> {
  try {
    const batches = await adding;
    if (byId<HTMLFieldSetElement>('controls').disabled) throw new Error('Files cannot be added while a job runs.');
    dropExample();
    const notes = batches.flatMap((batch) => workspace.add(batch));
    await refresh();
    byId('file-note').textContent = [...notes, ...noteOnSeveralSweeps()].join(' ');
  } catch (error) {
    byId('file-note').textContent = (error as Error).message;
  }
}

/** False if an option has an error, which then has the focus. `only` limits the check. */
async function passesChecks(only?: (option: string) => boolean): Promise<boolean> {
  const form = currentForm();
  const all = await jobs.call('check', { command: menu.value, options: form.options });
  const errors = Object.entries(all).filter(([option]) => only?.(option) ?? true);
  form.showErrors(Object.fromEntries(errors));
  if (errors.length > 0) form.focus(errors[0][0]);
  return errors.length === 0;
}

function showFailure(error: Error): void {
  if (error instanceof Cancelled) return setState('cancelled', 'Cancelled.');
  byId('outcome').hidden = false;
  setState('failed', error.message);
  const form = currentForm();
  const option = form.optionBlamedBy(error.message);
  if (option === undefined) return;
  form.showErrors({ [option]: error.message }, [option]);
  form.focus(option);
}

async function showFrames(job: Job, anew: boolean): Promise<void> {
  // A powder's rings have no spots to look for.
  const seeksSpots = job.command !== 'azint';
  const sweeps = await jobs.call('sweeps', { ...job, anew });
  if (sweeps.length > 0) await viewer.show(sweeps, seeksSpots);
}

async function runCurrent(): Promise<void> {
  const job = currentJob();
  const { command, uses } = currentForm();
  const folder = `isobit-${command.name.split(' ').at(-1)}`;
  const linesTo = (out?: string): string[] => [
    ...workspace.originsOf(uses.map(({ path }) => path)),
    commandLineOf(command, job.options, out),
  ];
  showCommandLines(linesTo());
  try {
    const outcome = await jobs.call('run', job);
    showOutcome(outcome, folder);
    byId('reuse').onclick = async () => {
      const added = workspace.addMade(folder, outcome.files ?? {}, linesTo);
      byId('file-note').textContent = `The results are in ${added}/.`;
      isCommandChosen = true;
      await refresh();
      menu.focus();
    };
  } catch (error) {
    if (error instanceof Cancelled) throw error;
    showFailure(error as Error);
  }
  // The frames may show why a job failed. If they cannot be read, its error has said so.
  await showFrames(job, false).catch(() => {});
}

async function run(): Promise<void> {
  if (!(await passesChecks())) return;
  showStart(`Result of ${menu.value}`);
  await runCurrent();
}

async function look(): Promise<void> {
  if (!(await passesChecks((option) => option === 'images'))) return;
  showStart('Before processing');
  await showFrames(currentJob(), true);
  setState('done', "The geometry is the headers' and the options'. Run the command to see the predicted spots.");
}

async function inputsOf({ inputs }: Example): Promise<string> {
  if ('files' in inputs) return workspace.addMade(inputs.folder, inputs.files, () => []);
  const { files = {} } = await jobs.call('run', { ...inputs, files: [] });
  return workspace.addMade('example', files, (out) => [commandLineOf(CATALOGUE[inputs.command], inputs.options, out)]);
}

async function tryExample(chosen: Example): Promise<void> {
  const { command, title } = chosen;
  dropExample();
  showStart(`Example: ${title.toLowerCase()}`);
  try {
    example = { folder: await inputsOf(chosen), command };
    forms.delete(command);
    menu.value = command;
    isCommandChosen = true;
  } finally {
    byId('file-note').textContent = '';
    await refresh();
  }
  currentForm().fill(chosen.options(example.folder));
  listFiles();
  byId('outcome').scrollIntoView();
  await runCurrent();
}

function exampleButton(each: Example): HTMLElement {
  const onclick = (): unknown => tryExample(each).catch(showFailure);
  const about = make('span', { className: 'hint' }, each.about);
  return make('button', { type: 'button', onclick }, make('strong', {}, each.title), about);
}

async function start(): Promise<void> {
  byId('examples').replaceChildren(...EXAMPLES.map(exampleButton));
  menu.replaceChildren(...menuGroups());
  menu.addEventListener('change', () => {
    isCommandChosen = true;
    void refresh();
  });
  onFilesAdded(addFiles);
  byId('clear').addEventListener('click', () => {
    dropExample();
    workspace.remove(workspace.paths);
    // Options such as a beam centre belong to the data that have gone.
    forms.clear();
    isCommandChosen = false;
    byId('file-note').textContent = '';
    byId('add-files').focus();
    void refresh();
  });
  byId('form').addEventListener('submit', (event) => {
    event.preventDefault();
    run().catch(showFailure);
  });
  byId('look').addEventListener('click', () => look().catch(showFailure));
  byId('cancel').addEventListener('click', () => {
    jobs.stop();
    byId('outcome-title').focus();
  });
  await refresh();
  byId('loading').hidden = true;
  byId('main').hidden = false;
}

if (!(await reloadsForThreads())) await start();
