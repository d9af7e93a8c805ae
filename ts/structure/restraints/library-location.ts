// Where a monomer library is found, and how its files are laid out. It loads nothing, as the command line reads it.

/** The commit of MonomerLibrary/monomers that `isobit monomers` downloads from. */
export const LIBRARY_COMMIT = '0af022bf6f7c401d59c7bf106e6709fc5f57c3d4';

export const LIST_FILE = 'list/mon_lib_list.cif';
export const TYPES_FILE = 'ener_lib.cif';

const CACHE_NAME = `monomers-${LIBRARY_COMMIT.slice(0, 8)}`;

/** On this machine or another. Such a folder may not have been filled. */
export const isLibraryCache = (folder: string): boolean => folder.endsWith(CACHE_NAME);

const environment = (): Record<string, string | undefined> => globalThis.process?.env ?? {};

/** Where `isobit monomers` puts its files, unless it is told otherwise. */
export function libraryCache(): string | undefined {
  const { ISOBIT_CACHE, XDG_CACHE_HOME, HOME, USERPROFILE } = environment();
  const caches = XDG_CACHE_HOME || ((HOME || USERPROFILE) && `${HOME || USERPROFILE}/.cache`);
  const cache = ISOBIT_CACHE || (caches && `${caches}/isobit`);
  return cache ? `${cache}/${CACHE_NAME}` : undefined;
}

export const defaultLibrary = (): string | undefined => environment().CLIBD_MON || libraryCache();

/** Undefined for a name that no library has. Names that Windows keeps for devices are doubled. */
export function monomerFile(name: string): string | undefined {
  if (!/^[A-Za-z\d][\w+-]*$/.test(name)) return undefined;
  return `${name[0].toLowerCase()}/${/^(AUX|COM|CON|LPT|PRN|NUL)$/.test(name) ? `${name}_${name}` : name}.cif`;
}
