// Gathers every file that an instrument is compiled from: itself, its components, their libraries and McStas's runtime.
import { InputError } from '../../../base/errors.js';
import { baseName, type FileSystem, sibling } from '../../../base/source.js';
import { readText } from '../../../io/compression.js';
import { defused, screen, type Screened } from './screen.js';

/** The folders that an instrument may read. */
export interface Places {
  files: FileSystem;
  instrument: string;
  /** McStas's, as $MCSTAS names it. */
  library: string;
  /** Whether a path lies in the instrument's folder or in the library, once links are followed. */
  allows(path: string): Promise<boolean>;
}

export interface SourceFile extends Screened {
  /** Its name in messages, which says nothing of this machine's folders. */
  label: string;
}

export interface Sources {
  /** By their paths in the folder where they are compiled. */
  files: Map<string, SourceFile>;
  main: string;
  /** Headers that the C includes from the instrument's folder, as they are. */
  headers: Map<string, string>;
}

/** In the order that the generator searches them. */
const COMPONENT_FOLDERS = [
  ...['samples', 'monitors', 'sources', 'optics', 'misc', 'obsolete', 'contrib', 'union', 'sasmodels', 'share'],
  ...['contrib/union', 'data', 'examples'],
];
const RUNTIME = ['mccode-r.h', 'mccode-r.c', 'mcstas-r.h', 'mcstas-r.c', 'metadata-r.c', 'mccode_main.c'];
const LOCAL_HEADER = /^[ \t]*#[ \t]*include[ \t]*"([\w./ +-]+)"/gm;
/** C's way to read a file as data, however it is spelt. */
const EMBED = /(#|%:)(\s|\/\*[^]*?\*\/)*embed\b/;

/** A name that the generator takes in any place, and that is no other file's. */
function freeName(wanted: string, isTaken: (name: string) => boolean): string {
  const plain = defused(wanted.replace(/[^\w.-]|^[.-]/g, '_'));
  return isTaken(plain) ? freeName(`_${plain}`, isTaken) : plain;
}

export async function gatherSources({ files, instrument, library, allows }: Places): Promise<Sources> {
  const sources: Sources = { files: new Map(), main: '', headers: new Map() };
  const ownFolders = [sibling(instrument, '')];
  const libraryFolders = COMPONENT_FOLDERS.map((folder) => `${library}/${folder}/`);
  /** The staged name of each path. */
  const staged = new Map<string, string>();
  const listings = new Map<string, Set<string>>();

  const labelOf = (path: string): string =>
    path.startsWith(`${library}/`) && !path.startsWith(sibling(instrument, '') || '\0')
      ? `$MCSTAS/${path.slice(library.length + 1)}`
      : path.slice(sibling(instrument, '').length);

  async function find(name: string, folders: readonly string[]): Promise<string | undefined> {
    for (const folder of folders) {
      const path = /^[/\\]/.test(name) ? name : folder + name;
      if ((await allows(path)) && (await files.isFile(path))) return path;
    }
    return undefined;
  }

  async function findComponent(type: string): Promise<string | undefined> {
    for (const folder of libraryFolders)
      if (!listings.has(folder) && (await files.isFolder(folder)))
        listings.set(folder, new Set((await files.list(folder)).map(baseName)));
    const holders = libraryFolders.filter((folder) => listings.get(folder)?.has(`${type}.comp`));
    return find(`${type}.comp`, [...ownFolders, ...holders]);
  }

  async function textOf(path: string): Promise<string> {
    const text = await readText(files, path);
    if (EMBED.test(text.replace(/\\\s*\n/g, ''))) throw new InputError(`${labelOf(path)}: #embed is not allowed`);
    return text;
  }

  async function addHeaders(text: string, from: string): Promise<void> {
    for (const [, name] of text.matchAll(LOCAL_HEADER)) {
      const inFolder = from + name;
      const path = inFolder.includes('..') ? undefined : await find(inFolder, [ownFolders[0]]);
      if (!path || name.startsWith('/') || sources.headers.has(inFolder)) continue;
      sources.headers.set(inFolder, await textOf(path));
      await addHeaders(sources.headers.get(inFolder)!, sibling(inFolder, ''));
    }
  }

  /** A name without an ending is a library: a header and its C, which the generator embeds once. */
  async function addIncluded(name: string, from: string, line: number): Promise<string> {
    const folders = [...ownFolders, sibling(from, ''), ...libraryFolders];
    const isLibrary = !baseName(name).includes('.');
    const path = await find(isLibrary ? `${name}.h` : name, folders);
    if (!path)
      throw new InputError(
        `${labelOf(from)}, line ${line}: there is no "${name}" to include in the instrument's folder or in McStas's library`,
      );
    const added = await add(path);
    if (!isLibrary) return added;
    const code = await find(`${name}.c`, folders);
    if (code) await add(code, added.replace(/h$/, 'c'));
    return added.slice(0, -2);
  }

  async function add(path: string, as?: string): Promise<string> {
    if (staged.has(path)) return staged.get(path)!;
    const name = as ?? freeName(baseName(path), (other) => [...staged.values()].includes(other));
    staged.set(path, name);
    const [text, label] = [await textOf(path), labelOf(path)];
    const isC = /\.[ch]$/.test(path);
    // The first pass learns what is included, and the second names the copies.
    const wanted = new Map<string, number>();
    const first = screen(text, { label, isC, included: (each, line) => (wanted.set(each, line), '') });
    ownFolders.push(...first.searched.map((folder) => `${folder.startsWith('/') ? '' : ownFolders[0]}${folder}/`));
    const copies = new Map<string, string>();
    for (const [each, line] of wanted) copies.set(each, await addIncluded(each, path, line));
    const screened = wanted.size > 0 ? screen(text, { label, isC, included: (each) => copies.get(each)! }) : first;
    sources.files.set(name, { ...screened, label });
    await addHeaders(screened.text, '');
    for (const type of screened.types) {
      const component = await findComponent(type);
      if (component) await add(component);
    }
    return name;
  }

  for (const name of RUNTIME) await add(`${library}/share/${name}`, `share/${name}`);
  sources.main = await add(instrument);
  return sources;
}
