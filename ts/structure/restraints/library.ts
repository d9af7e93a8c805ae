// Opens a CCP4 monomer library, gzipped or not, for the residues of one model. A user's dictionaries come before it.
import { InputError } from '../../base/errors.js';
import type { FileSystem } from '../../base/source.js';
import { type CifBlock, decodeText, parseCif } from '../../io/cif.js';
import { readFile } from '../../io/compression.js';
import { type Model, type Residue, isWater } from '../model.js';
import { type AtomTypes, readAtomTypes } from './atom-types.js';
import {
  type LinkType,
  type Modification,
  type Monomer,
  readLinkTypes,
  readModification,
  readMonomer,
} from './dictionary.js';
import { improvisedMonomer } from './improvised.js';
import { LIST_FILE, TYPES_FILE, monomerFile, isLibraryCache } from './library-location.js';

export interface Library {
  /** By the model's residue names. */
  monomers: Map<string, Monomer>;
  links: LinkType[];
  modification(id: string): Modification;
  types: AtomTypes;
  /** The residues that no dictionary has, whose monomers were made from the model. */
  improvised: string[];
  /** The monomers of the user's dictionaries. */
  given: Monomer[];
}

/** Finds blocks by name and parses only those asked for: a whole library's list runs to megabytes. */
function lazyBlocks(text: string, file: string): (name: string) => CifBlock | undefined {
  const starts = [...text.matchAll(/^data_(\S+)/gm)];
  const places = new Map(starts.map((start, i) => [start[1], [start.index, starts[i + 1]?.index]]));
  return (name) =>
    places.has(name) ? parseCif(text.slice(...places.get(name)!), `${file}, block ${name}`)[0] : undefined;
}

function monomersIn(blocks: CifBlock[], file: string): Monomer[] {
  const groups = new Map<string | undefined, string | undefined>();
  for (const list of blocks.map((block) => block.table('chem_comp')))
    list.column('id').forEach((id, i) => groups.set(id, list.column('group')[i]));
  return blocks
    .filter((block) => block.table('chem_comp_atom').rows > 0)
    .map((block) => {
      const name = block.value('chem_comp_atom', 'comp_id') ?? block.name.replace(/^comp_/, '');
      return readMonomer(block, name, groups.get(name), file);
    });
}

export async function readDictionaries(
  files: FileSystem,
  paths: readonly string[] = [],
): Promise<{ monomers: Monomer[]; blocks: CifBlock[] }> {
  const [monomers, blocks]: [Monomer[], CifBlock[]] = [[], []];
  for (const path of paths) {
    const own = parseCif(await readFile(files, path), path);
    const found = monomersIn(own, path);
    if (!found.length && !own.some((block) => block.table('chem_link').rows))
      throw new InputError(`${path}: holds no monomer and no link, so it is not a restraint dictionary`);
    monomers.push(...found);
    blocks.push(...own);
  }
  return { monomers, blocks };
}

/** For the waters that a model gains. */
const WATER: Monomer = {
  name: 'HOH',
  groups: ['non-polymer'],
  aliases: new Map(),
  atoms: [{ name: 'O', element: 'O', type: 'OH2' }],
  rules: [],
};

/** Water and a bare ion named for its element have no restraints, so they need no entry. */
export function loneAtom({ atoms }: Model, residue: Residue): Monomer | undefined {
  const [name, element] = [atoms.name[residue.first], atoms.element[residue.first]];
  if (!isWater(residue) && residue.name !== element.toUpperCase()) return undefined;
  if (atoms.name.slice(residue.first, residue.end).some((other) => other !== name)) return undefined;
  const type = isWater(residue) ? 'OH2' : residue.name;
  return {
    name: residue.name,
    groups: ['non-polymer'],
    aliases: new Map(),
    atoms: [{ name, element, type }],
    rules: [],
  };
}

/** The first residue of each name. */
export const residueTypes = ({ residues }: Model): Residue[] =>
  [...new Map(residues.toReversed().map((residue) => [residue.name, residue])).values()].reverse();

/** Gives a library's file, and its name for messages. */
type LibraryReader = (name: string | undefined) => Promise<[text: string, path: string] | undefined>;

function folderReader(files: FileSystem, folder: string): LibraryReader {
  return async (name) => {
    const stem = `${folder.replace(/[/\\]+$/, '')}/${name}`;
    for (const path of name ? [stem, `${stem}.gz`] : [])
      if (await files.isFile(path)) return [decodeText(await readFile(files, path)), path];
    return undefined;
  };
}

const readPackaged: LibraryReader = async (name) => {
  const { default: packaged } = await import('./packaged-library.js');
  return name && Object.hasOwn(packaged, name) ? [packaged[name], `the package's ${name}`] : undefined;
};

/** `model` has no hydrogens. The package's own library serves where there is no folder, and for the monomers that one lacks. `further` are residues that the model may gain. */
export async function openLibrary(
  files: FileSystem,
  model: Model,
  { monlib, ligand }: { monlib?: string; ligand?: readonly string[] },
  further: readonly string[] = [],
): Promise<Library> {
  const folder = monlib === undefined || monlib === 'none' ? undefined : folderReader(files, monlib);
  const isPackaged = !folder || (isLibraryCache(monlib!) && !(await folder(TYPES_FILE)));
  const read = isPackaged ? readPackaged : folder;
  const [list, types, own] = await Promise.all([read(LIST_FILE), read(TYPES_FILE), readDictionaries(files, ligand)]);
  if (!list || !types)
    throw new InputError(
      `${monlib}: not a CCP4 monomer library, as it has no ${list ? TYPES_FILE : LIST_FILE}. Give another folder, or none for the package's own.`,
    );

  const monomers = new Map(own.monomers.map((monomer) => [monomer.name, monomer]));
  const wanted = residueTypes(model).filter(({ name }) => !monomers.has(name));
  const lookUp = async (name: string): Promise<Monomer | undefined> => {
    const file = monomerFile(name);
    const text = (await read(file)) ?? (await readPackaged(file));
    return text && monomersIn(parseCif(...text), text[1]).find((monomer) => monomer.name === name);
  };
  const listings = await Promise.all(wanted.map((residue) => (isWater(residue) ? undefined : lookUp(residue.name))));
  const improvised: string[] = [];
  wanted.forEach((residue, i) => {
    const monomer = listings[i] ?? loneAtom(model, residue);
    if (!monomer && residue.end - residue.first > 1) improvised.push(residue.name);
    monomers.set(residue.name, monomer ?? improvisedMonomer(model, residue.name));
  });
  for (const name of further) if (!monomers.has(name)) monomers.set(name, (await lookUp(name))!);
  if (!monomers.has('HOH')) monomers.set('HOH', WATER);

  const listed = lazyBlocks(...list);
  const blockOf = (name: string): CifBlock | undefined =>
    own.blocks.findLast((block) => block.name === name) ?? listed(name);
  const linkList = listed('link_list');
  if (!linkList) throw new InputError(`${list[1]}: has no list of links`);
  return {
    monomers,
    links: [...own.blocks.toReversed(), linkList].flatMap((block) => readLinkTypes(block, blockOf)),
    modification(id) {
      const block = blockOf(`mod_${id}`);
      if (!block) throw new InputError(`${list[1]}: a link needs the modification ${id}, which is not described`);
      return readModification(block);
    },
    types: readAtomTypes(...types),
    improvised,
    given: own.monomers,
  };
}
