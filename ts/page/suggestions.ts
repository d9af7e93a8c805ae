// What the added files are likely to be for: which command, and which of its inputs.
// Only what a command cannot do without is filled in, so a stray calibration or mask is never used unasked.
import { memoryFileSystem } from '../base/source.js';
import { listImages } from '../diffraction/images/inputs.js';
import type { CommandDescription, DescribedFlag } from '../serve/catalogue.js';
import { folderOf, isUnder, type Workspace } from './workspace.js';

/** Files and folders by what they hold. */
export type Survey = Record<Kind, string[]> & { folders: string[] };
type Kind = keyof typeof KINDS;

/** `help` tells an option that takes the kind, and `name` a file that is of it. An option has the first that fits. */
const KINDS = {
  runs: { help: /run\.json/, name: undefined },
  parts: { help: /the parts/, name: undefined },
  instruments: { help: /\.instr/, name: /\.instr$/ },
  tables: { help: /\btable\b|CSV/, name: /\.(csv|tsv|txt|dat|npy|root|parquet|ecsv|vot|tbl|mrt|votable)$/ },
  reflections: { help: /MTZ|merged/, name: /\.(mtz|hkl|sca)$|-sf\.cif$|sf\.ent$/ },
  models: { help: /PDB/, name: /\.pdb$|(?<!-sf)\.(mm)?cif$|(?<!sf)\.ent$/ },
  cubes: { help: /FITS/, name: /\.(fits?|fz)$/ },
  frames: { help: /image|frames/, name: undefined },
};

const depthOf = (path: string): number => path.split('/').length;

/**
 * The frames of each added folder: those directly in it, or else those of its one subfolder that has any. Other
 * subfolders may hold other crystals, so they count only if they are chosen. Frames added one by one go by their names.
 */
async function framesIn(workspace: Workspace): Promise<string[]> {
  const fileSystem = memoryFileSystem(workspace.entries);
  const imagesIn = (folder: string): Promise<string[]> => listImages(fileSystem, [folder]).catch(() => []);
  const holders: string[] = [];
  for (const folder of workspace.folders)
    if (folder !== '.' && (await imagesIn(folder)).length > 0) holders.push(folder);
  const tops = [...new Set(holders.map((folder) => folder.split('/')[0]))];
  const chosen = tops.flatMap((top) => {
    const inside = holders.filter((folder) => isUnder(folder, top));
    return holders.includes(top) ? [top] : inside.length === 1 ? inside : [];
  });
  return workspace.folders.includes('.') ? [...(await imagesIn('.')), ...chosen] : chosen;
}

/** A simulation's folder holds a record too, but is added for its data. A results folder may hold a failed run. */
async function runsIn(workspace: Workspace): Promise<string[]> {
  const folders: string[] = [];
  for (const [path, file] of workspace.entries.filter(([path]) => /(^|\/)run\.json$/.test(path))) {
    const start = await file.slice(0, 200).text();
    if (!start.includes('"command": "simulate')) folders.push(folderOf(path));
  }
  const outermost = Math.min(...folders.map(depthOf));
  return folders.filter((folder) => depthOf(folder) === outermost);
}

export async function surveyOf(workspace: Workspace): Promise<Survey> {
  const { paths, folders } = workspace;
  const plain = (path: string): string => path.toLowerCase().replace(/\.(gz|bz2)$/, '');
  const named = Object.entries(KINDS).map(([kind, { name }]) => [
    kind,
    paths.filter((path) => name?.test(plain(path))),
  ]);
  return {
    ...Object.fromEntries(named),
    folders,
    frames: await framesIn(workspace),
    runs: await runsIn(workspace),
    parts: [...new Set(paths.filter((path) => /(^|\/)part-\d+-of-\d+\.json$/.test(path)).map(folderOf))],
  };
}

export function suggestedCommand(survey: Survey): string | undefined {
  const rules: [command: string, ...needs: Kind[]][] = [
    ['verify', 'runs'],
    ['gather', 'parts'],
    ['process', 'frames'],
    ['trace', 'instruments'],
    ['validate', 'models', 'reflections'],
    ['merge', 'reflections'],
    ['find-sources', 'cubes'],
    ['fit', 'tables'],
  ];
  return rules.find(([, ...needs]) => needs.every((kind) => survey[kind].length > 0))?.[0];
}

/** Of several files that could serve, none is taken. Frames and the parts of a job belong together. */
function suggestionFor({ help, kind: syntax }: DescribedFlag, survey: Survey, taken: readonly string[]): string[] {
  const kinds = (Object.keys(KINDS) as Kind[]).filter((kind) => KINDS[kind].help.test(help));
  const kind = kinds.find((each) => survey[each].length > 0);
  const found = kind ? survey[kind].filter((path) => !taken.includes(path)) : [];
  const isOneWhole = syntax === 'texts' && (kind === 'frames' || kind === 'parts');
  return isOneWhole || found.length === 1 ? found : [];
}

/** Paths for the command's inputs, by option. `chosen` are the paths that the user has given other options. */
export function suggestedInputs(
  { flags }: CommandDescription,
  survey: Survey,
  chosen: string[],
): Record<string, string[]> {
  const suggestions: Record<string, string[]> = {};
  for (const [option, flag] of Object.entries(flags))
    if (flag.isPath && flag.required)
      suggestions[option] = suggestionFor(flag, survey, [...chosen, ...Object.values(suggestions).flat()]);
  // `verify` and `gather` tell the right inputs by their digests, so they may look everywhere.
  const own = [...chosen, ...Object.values(suggestions).flat()].filter((path) => path !== '.');
  if (flags.inputs)
    suggestions.inputs = survey.folders.filter((folder) => !own.some((run) => isUnder(`${folder}/`, run)));
  return suggestions;
}
