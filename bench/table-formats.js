// Every cell that isobit reads, beside what uproot, astropy, pyarrow and h5py read. $PYTHON must have those.
// Usage: node bench/table-formats.js [FILE]...; the files are checked beside those that the peers write.
import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { memoryFileSystem } from '../dist/index.js';
import { openTable } from '../dist/io/table/open.js';
import { scratch } from './support/measure.js';
import { peerIn } from './support/peers.js';

const ROWS = 3001;
/** Of a column's greatest value: uproot unpacks Float16_t and Double32_t a little differently from ROOT. */
const TOLERANCE = 3e-7;

function cellsOf({ values, labels, offsets }) {
  const cells = Array.from(values, (value) => (Number.isFinite(value) ? (labels?.[value] ?? value) : null));
  return offsets ? Array.from(offsets.subarray(1), (end, row) => cells.slice(offsets[row], end)) : cells;
}

function isSame(ours, theirs, slack = 0) {
  if (Array.isArray(ours))
    return (
      Array.isArray(theirs) && ours.length === theirs.length && ours.every((cell, i) => isSame(cell, theirs[i], slack))
    );
  if (typeof ours !== 'number') return ours === (typeof theirs === 'string' ? theirs.trim() || null : theirs);
  return theirs !== null && Math.abs(ours - Number(theirs)) <= slack;
}

function verdictOf(column, cells) {
  if (isSame(cellsOf(column), cells)) return 'same';
  const greatest = column.values.reduce((most, value) => Math.max(most, Math.abs(value) || 0), 0);
  return isSame(cellsOf(column), cells, TOLERANCE * greatest) ? 'near' : 'different';
}

/** uproot joins the names of split branches with slashes, and keeps their sizes. */
function placeOf({ names, findMember }, column) {
  const parts = column.split('/').map((part) => part.replace(/\[.*?\]|\.$/g, '').replace(/\.+/g, '.'));
  const endings = [parts.join('.'), parts.slice(-3).join('.'), parts.slice(-2).join('.'), parts.at(-1)];
  const found = endings.map((ending) => names.filter((name) => `.${name}`.endsWith(`.${ending}`)));
  const place = names.indexOf(names.includes(endings[0]) ? endings[0] : found.find(({ length }) => length === 1)?.[0]);
  return place >= 0 ? place : (findMember?.(endings[0]) ?? -1);
}

const folder = join(scratch, 'tables');
mkdirSync(folder);
peerIn('table_formats.py', 'write', folder, ROWS);
const paths = [...readdirSync(folder).map((name) => join(folder, name)), ...process.argv.slice(2)];
const totals = { same: 0, near: 0, refused: 0, different: 0 };
for (const [path, tables] of Object.entries(peerIn('table_formats.py', 'read', ...paths))) {
  const files = memoryFileSystem([['file', readFileSync(path)]]);
  const found = { same: [], near: [], refused: [], different: [] };
  for (const [name, columns] of Object.entries(tables)) {
    const table = await openTable(files, 'file', { table: name || undefined });
    for (const [column, cells] of Object.entries(columns)) {
      const place = placeOf(table, column);
      const read =
        place < 0
          ? undefined
          : await table
              .read([place], new Set(cells.flat().some((cell) => typeof cell === 'string') ? [place] : []))
              .catch(() => {});
      found[read ? verdictOf(read[0], cells) : 'refused'].push(column);
    }
  }
  for (const verdict of Object.keys(totals)) totals[verdict] += found[verdict].length;
  const others = ['near', 'refused', 'different'].flatMap((verdict) =>
    found[verdict].length > 0
      ? [`; ${found[verdict].length} ${verdict}, as ${found[verdict].slice(0, 6).join(', ')}`]
      : [],
  );
  if (others.length > 0) console.log(`${basename(path)}: ${found.same.length} columns are the same${others.join('')}`);
}
console.log(`${paths.length} files, columns:`, totals);
process.exitCode = totals.different > 0 ? 1 : 0;
