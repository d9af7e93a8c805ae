// The static page: takes files, hands them to a worker (job.ts), and shows what comes back.
import { byId, make } from './elements.js';
import type { Job, JobMessage, Outcome } from './job.js';
import { OptionsForm } from './options-form.js';
import { type Dropped, recordAmong } from './selection.js';

const menu = byId<HTMLSelectElement>('command');
const form = new OptionsForm(byId('flags'), 'dropped');
/** The last drop, the one before it, and whether the last is a run that lacks its inputs. */
let held = { files: [] as Dropped, earlier: [] as Dropped, wantsInputs: false };
let worker: Worker | undefined;
const downloads: string[] = [];

function setState(state: 'ready' | 'working' | 'done' | 'failed', status: string): void {
  byId('status').dataset.state = state;
  byId('status').textContent = status;
  byId('working').hidden = state !== 'working';
  byId<HTMLFieldSetElement>('controls').disabled = state === 'working';
  if (state === 'working') return;
  worker?.terminate();
  worker = undefined;
}

const fail = (error: Error): void => setState('failed', error.message);

function show({ succeeded, status, summary = '', files, outputs = [], wantsInputs = false }: Outcome): void {
  held.wantsInputs = wantsInputs;
  byId('summary').textContent = summary;
  byId('results').hidden = !files;
  const rows = Object.entries(files ?? {}).map(([name, bytes]) => {
    const link = make('a', name);
    link.download = name;
    downloads.push((link.href = URL.createObjectURL(new Blob([bytes as Uint8Array<ArrayBuffer>]))));
    const digest = outputs.find((output) => output.name === name)?.sha256 ?? '';
    return make('tr', make('td', link), make('td', String(bytes.length)), make('td', digest));
  });
  byId('outputs').replaceChildren(...rows);
  // A frame's links to its own sections would otherwise lead to this page.
  const report = new TextDecoder().decode(files?.['report.html']).replace('<head>', '<head><base href="about:srcdoc">');
  // Chromium leaves a sandboxed frame blank once it has been hidden, so each report gets a new one.
  const frame = make('iframe');
  frame.setAttribute('sandbox', '');
  Object.assign(frame, { id: 'report', title: 'Report', srcdoc: report });
  byId('report').replaceWith(frame);
  setState(succeeded ? 'done' : 'failed', status);
}

function start(job: Job): void {
  for (const url of downloads.splice(0)) URL.revokeObjectURL(url);
  for (const id of ['warnings', 'summary']) byId(id).replaceChildren();
  byId('results').hidden = true;
  byId('progress').removeAttribute('value');
  setState('working', 'Starting');
  worker = new Worker(new URL('./job.js', import.meta.url), { type: 'module' });
  worker.onerror = ({ message }) => setState('failed', message || 'The analysis could not be loaded.');
  worker.onmessage = ({ data }: MessageEvent<JobMessage>) => {
    if ('outcome' in data) return show(data.outcome);
    if ('warning' in data) return byId('warnings').append(make('li', data.warning));
    const { stage, done, total } = data.progress;
    byId<HTMLProgressElement>('progress').value = total > 0 ? done / total : 0;
    setState('working', total > 1 ? `${stage}: ${done} of ${total}` : stage);
  };
  worker.postMessage(job);
}

const runHeld = (): void =>
  start({ command: menu.value, options: form.values(), files: held.files, earlier: held.earlier });

async function analyse(dropped: Dropped): Promise<void> {
  const files = dropped.filter(([path]) => !/(^|\/)\./.test(path));
  if (files.length === 0) return setState('failed', 'There are no files in that.');
  setState('working', 'Starting');
  const isAnotherRun = (await recordAmong(files, false)) !== undefined;
  if (held.wantsInputs && !isAnotherRun && ['auto', 'verify'].includes(menu.value))
    held.earlier = [...held.earlier, ...files];
  else held = { files, earlier: held.files, wantsInputs: false };
  // The numbered frames would swamp the list of files that an option can name.
  const choices = held.files.filter(([path]) => !/\d\.\w+(\.gz|\.bz2)?$/.test(path) || path.endsWith('.poni'));
  byId('dropped').replaceChildren(...choices.map(([path]) => make('option', path)));
  byId<HTMLButtonElement>('again').disabled = false;
  return runHeld();
}

async function filesUnder(entry: FileSystemEntry): Promise<Dropped> {
  if (entry.isFile) {
    const file = await new Promise<File>((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
    return [[entry.fullPath.slice(1), file]];
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const files: Dropped = [];
  // A reader gives a hundred entries at a time.
  for (;;) {
    const entries = await new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
    if (entries.length === 0) return files;
    files.push(...(await Promise.all(entries.map(filesUnder))).flat());
  }
}

async function droppedFiles({ items }: DataTransfer): Promise<Dropped> {
  const found = Array.from(items, (item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    return entry?.isDirectory ? filesUnder(entry) : file ? ([[file.name, file]] as Dropped) : [];
  });
  return (await Promise.all(found)).flat();
}

for (const input of ['files', 'folder'].map(byId<HTMLInputElement>))
  input.addEventListener('change', () => {
    analyse(Array.from(input.files ?? [], (file) => [file.webkitRelativePath || file.name, file])).catch(fail);
    input.value = '';
  });
// The whole window takes a drop, since one that misses would make the browser leave the page.
addEventListener('dragover', (event) => {
  event.preventDefault();
  byId('drop').classList.add('over');
});
addEventListener('dragleave', () => byId('drop').classList.remove('over'));
addEventListener('drop', (event) => {
  event.preventDefault();
  byId('drop').classList.remove('over');
  if (!worker && event.dataTransfer) droppedFiles(event.dataTransfer).then(analyse).catch(fail);
});
byId('selftest').addEventListener('click', () => start({ command: 'selftest', options: {}, files: [], earlier: [] }));
byId('again').addEventListener('click', runHeld);
menu.addEventListener('change', () => form.showFor(menu.value));
form.showFor(menu.value);
byId('cancel').addEventListener('click', () => setState('ready', 'Cancelled.'));
setState('ready', '');
