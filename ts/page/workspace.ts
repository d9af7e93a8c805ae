// The files that the user has added, by their paths from the folders that were added.

export type Entries = [path: string, file: File][];

export const folderOf = (path: string): string => path.slice(0, Math.max(0, path.lastIndexOf('/'))) || '.';
export const isUnder = (path: string, folder: string): boolean => folder === '.' || path.startsWith(`${folder}/`);

/** The paths that a line of a form may mean: itself, or those in an ensemble or before a number of copies. */
export const pathsMeantBy = (line: string): string[] => [line, ...line.replace(/:\d+$|\/$/, '').split(',')];

/** The folder that was added, or '' for a file that was added by itself. */
const topOf = (path: string): string => path.slice(0, Math.max(0, path.indexOf('/')));
const isHidden = (path: string): boolean => /(^|\/)(\.|__MACOSX\/)/.test(path);
const isSame = (a: File, b: File | undefined): boolean => a.size === b?.size && a.lastModified === b.lastModified;

export class Workspace {
  private readonly files = new Map<string, File>();
  /** The command lines that made a folder, for those that were made on this page. */
  private readonly origins = new Map<string, string[]>();

  get entries(): Entries {
    return [...this.files].sort(([a], [b]) => (a < b ? -1 : 1));
  }

  get paths(): string[] {
    return [...this.files.keys()].sort();
  }

  /** Those that have files directly in them. */
  get folders(): string[] {
    return [...new Set(this.paths.map(folderOf))].sort();
  }

  /** Gives what the user should know of it. Namesakes never mix, as they may be the frames of two crystals. */
  add(entries: Entries): string[] {
    const visible = entries.filter(([path]) => !isHidden(path));
    if (visible.length === 0) return ['There are no files in that.'];
    const tops = [...new Set(visible.map(([path]) => topOf(path)))];
    return tops.flatMap((top) => {
      const batch = visible.filter(([path]) => topOf(path) === top);
      return top === '' ? this.addLoose(batch) : this.addFolder(top, batch);
    });
  }

  /** Adds what a command made, in a folder that is free, and gives that. */
  addMade(wanted: string, files: Record<string, Uint8Array | string>, origin: (folder: string) => string[]): string {
    const folder = this.freeName(wanted);
    for (const [name, content] of Object.entries(files))
      this.files.set(`${folder}/${name}`, new File([content as BlobPart], name));
    this.origins.set(folder, origin(folder));
    return folder;
  }

  /** The command lines that made these files and folders. */
  originsOf(paths: readonly string[]): string[] {
    return [...new Set(paths.flatMap((path) => this.origins.get(path.split('/')[0]) ?? []))];
  }

  remove(paths: readonly string[]): void {
    for (const path of paths) this.files.delete(path);
    for (const folder of this.origins.keys()) if (this.under(folder).length === 0) this.origins.delete(folder);
  }

  under(folder: string): string[] {
    return this.paths.filter((path) => isUnder(path, folder));
  }

  private addLoose(batch: Entries): string[] {
    const changed = batch.filter(([path, file]) => this.files.has(path) && !isSame(file, this.files.get(path)));
    const folder = changed.length > 1 ? this.freeName('files') : undefined;
    for (const [path, file] of batch) this.files.set(folder ? `${folder}/${path}` : path, file);
    if (folder) return [`Files of those names were here already, so the new ones are in ${folder}/.`];
    return changed.map(([path]) => `${path} has replaced the earlier file of that name.`);
  }

  private addFolder(top: string, batch: Entries): string[] {
    const added = new Map(batch);
    const isAgain = this.under(top).every((path) => isSame(this.files.get(path)!, added.get(path)));
    const folder = isAgain ? top : this.freeName(top);
    for (const [path, file] of batch) this.files.set(folder + path.slice(top.length), file);
    return isAgain ? [] : [`Another ${top}/ was here already, so the new one is called ${folder}/.`];
  }

  private freeName(wanted: string): string {
    let name = wanted;
    for (let n = 2; this.files.has(name) || this.under(name).length > 0; n++) name = `${wanted}-${n}`;
    return name;
  }
}
