// The list of the added files, which says what the chosen command will use each for.
import { baseName } from '../base/source.js';
import { isImageName } from '../diffraction/images/inputs.js';
import { byId, make, sizeText } from './elements.js';
import { type Entries, folderOf, isUnder, pathsMeantBy } from './workspace.js';

/** A path that an option names. */
export interface Use {
  option: string;
  /** The option as the form labels it. */
  label: string;
  path: string;
}

interface Row {
  entries: Entries;
  use?: string;
}

/** From this many on, files whose names differ only in their numbers share a row. */
const SHORTEST_SERIES = 4;
/** Beyond this many rows, the unused files of a folder share one. */
const MOST_ROWS = 60;

function isServedBy(path: string, use: Use): boolean {
  if (pathsMeantBy(use.path).includes(path)) return true;
  if (use.option === 'images') return folderOf(path) === use.path && isImageName(path);
  return use.path === '.' ? folderOf(path) === '.' : isUnder(path, use.path);
}

function groupedBy(rows: Row[], keyOf: (path: string, use?: string) => string, fewest: number): Row[] {
  const groups = new Map<string, Row[]>();
  for (const row of rows) {
    const key = keyOf(row.entries[0][0], row.use);
    if (groups.has(key)) groups.get(key)!.push(row);
    else groups.set(key, [row]);
  }
  return [...groups.values()].flatMap((group) =>
    group.length < fewest ? group : { entries: group.flatMap(({ entries }) => entries), use: group[0].use },
  );
}

function rowsOf(entries: Entries, uses: readonly Use[]): Row[] {
  const single = entries.map((entry) => ({
    entries: [entry],
    use: uses.find((use) => isServedBy(entry[0], use))?.label,
  }));
  const seriesOf = (path: string, use?: string): string =>
    [folderOf(path), baseName(path).replace(/\d+/g, '#'), use].join('/');
  const series = groupedBy(single, seriesOf, SHORTEST_SERIES);
  const rows = series.length > MOST_ROWS ? groupedBy(series, (path, use) => `${folderOf(path)}/${use}`, 2) : series;
  return [...rows.filter(({ use }) => use), ...rows.filter(({ use }) => !use)];
}

export function showFiles(entries: Entries, uses: readonly Use[], remove: (paths: string[]) => void): void {
  const items = rowsOf(entries, uses).map(({ entries: own, use }) => {
    const paths = own.map(([path]) => path);
    const name = paths.length > 1 ? `${paths[0]} … ${baseName(paths.at(-1)!)}` : paths[0];
    const size = sizeText(own.reduce((sum, [, file]) => sum + file.size, 0));
    const about = make('span', { className: 'hint' }, paths.length > 1 ? `${paths.length} files, ${size}` : size);
    return make(
      'li',
      { className: use ? 'used' : '' },
      make('span', {}, `${name} `, about),
      make('span', { className: 'use' }, use ? `used as ${use}` : 'not chosen'),
      make('button', { type: 'button', ariaLabel: `Remove ${name}`, onclick: () => remove(paths) }, '✕'),
    );
  });
  byId('file-list').replaceChildren(...items);
  byId('added').hidden = items.length === 0;
}
