// Takes the files and folders that are dropped on the page, or picked with its buttons.
import { unzipped } from './archives.js';
import { byId } from './elements.js';
import type { Entries } from './workspace.js';

async function filesUnder(entry: FileSystemEntry): Promise<Entries> {
  if (entry.isFile) {
    const file = await new Promise<File>((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
    return [[entry.fullPath.slice(1), file]];
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const files: Entries = [];
  // A reader gives a hundred entries at a time.
  for (;;) {
    const entries = await new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
    if (entries.length === 0) return files;
    files.push(...(await Promise.all(entries.map(filesUnder))).flat());
  }
}

async function entriesOf(file: File): Promise<Entries> {
  if (file.webkitRelativePath) return [[file.webkitRelativePath, file]];
  return /\.zip$/i.test(file.name) ? unzipped(file) : [[file.name, file]];
}

async function entriesOfItem(item: DataTransferItem): Promise<Entries> {
  const entry = item.webkitGetAsEntry();
  if (entry?.isDirectory) return filesUnder(entry);
  const file = item.getAsFile();
  return file ? entriesOf(file) : [];
}

/** `take` gets a batch for each folder, so that two folders of one name stay apart. */
export function onFilesAdded(take: (batches: Promise<Entries[]>) => void): void {
  const isLoose = (batch: Entries): boolean => batch.length === 1 && !batch[0][0].includes('/');
  const sorted = async (found: Promise<Entries>[], isOneFolder = false): Promise<Entries[]> => {
    const all = await Promise.all(found);
    if (isOneFolder) return [all.flat()];
    const batches = [all.filter(isLoose).flat(), ...all.filter((batch) => !isLoose(batch))];
    return batches.filter(({ length }) => length > 0);
  };
  for (const kind of ['files', 'folder']) {
    const input = byId<HTMLInputElement>(kind);
    byId(`add-${kind}`).addEventListener('click', () => input.click());
    input.addEventListener('change', () => {
      take(sorted(Array.from(input.files ?? [], entriesOf), kind === 'folder'));
      input.value = '';
    });
  }
  // The whole window takes a drop, since one that misses would make the browser leave the page.
  const hasFiles = ({ dataTransfer }: DragEvent): boolean => dataTransfer?.types.includes('Files') ?? false;
  addEventListener('dragover', (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    byId('drop').classList.add('over');
  });
  addEventListener('dragleave', () => byId('drop').classList.remove('over'));
  addEventListener('drop', (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    byId('drop').classList.remove('over');
    take(sorted(Array.from(event.dataTransfer!.items, entriesOfItem)));
  });
}
