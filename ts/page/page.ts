// The static page: takes files, hands them to a worker (job.ts), and shows what comes back.
import type { Job, JobMessage, Outcome } from './job.js';

const byId = <T extends HTMLElement>(id: string): T => document.getElementById(id) as T;
const make = <Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] => {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
};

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

function show({ succeeded, status, summary = '', files, outputs = [] }: Outcome): void {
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
  byId<HTMLIFrameElement>('report').srcdoc = report;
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

function analyse(files: Job['files']): void {
  const visible = files.filter(([path]) => !/(^|\/)\./.test(path));
  if (visible.length > 0) start({ command: byId<HTMLSelectElement>('command').value, files: visible });
  else setState('failed', 'There are no files in that.');
}

async function filesUnder(entry: FileSystemEntry): Promise<Job['files']> {
  if (entry.isFile) {
    const file = await new Promise<File>((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
    return [[entry.fullPath.slice(1), file]];
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const files: Job['files'] = [];
  // A reader gives a hundred entries at a time.
  for (;;) {
    const entries = await new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
    if (entries.length === 0) return files;
    files.push(...(await Promise.all(entries.map(filesUnder))).flat());
  }
}

async function droppedFiles({ items }: DataTransfer): Promise<Job['files']> {
  const found = Array.from(items, (item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    return entry?.isDirectory ? filesUnder(entry) : file ? ([[file.name, file]] as Job['files']) : [];
  });
  return (await Promise.all(found)).flat();
}

for (const input of ['files', 'folder'].map(byId<HTMLInputElement>))
  input.addEventListener('change', () => {
    analyse(Array.from(input.files ?? [], (file) => [file.webkitRelativePath || file.name, file]));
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
  if (!worker && event.dataTransfer)
    droppedFiles(event.dataTransfer).then(analyse, (error: Error) => setState('failed', error.message));
});
byId('selftest').addEventListener('click', () => start({ command: 'selftest', files: [] }));
byId('cancel').addEventListener('click', () => setState('ready', 'Cancelled.'));
setState('ready', '');
