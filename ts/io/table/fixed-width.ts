// Astronomers' text tables that declare their own columns: IPAC's, the AAS's machine-readable ones, and ECSV.
import { InputError } from '../../base/errors.js';
import { concatenate } from '../../base/bytes.js';
import { type ByteSource, memorySource } from '../../base/source.js';
import { ColumnBuilder } from './column-builder.js';
import type { Table, TableOptions } from './table.js';

const LINE_END = /\r\n?|\n/;
const MOST_IPAC_HEADER_LINES = 4;

interface Field {
  name: string;
  /** Characters, from 0, and before `end`. */
  start: number;
  end: number;
  /** What stands for an empty cell. */
  missing?: string;
}

interface Layout {
  fields: Field[];
  /** The line where the rows start, from 0. */
  first: number;
}

const isIpacComment = (line: string): boolean => line.startsWith('\\') || line.trim() === '';

/** Up to four lines between bars give names, types, units and empty values. A table whose rows have bars too is not IPAC's. */
function ipacLayoutOf(lines: readonly string[]): Layout | undefined {
  const top = lines.findIndex((line) => !isIpacComment(line));
  const isBarred = (line = ''): boolean => /^\|.*\|\s*$/.test(line);
  let first = top;
  while (first >= 0 && isBarred(lines[first])) first++;
  const header = lines.slice(top, first);
  const hasRows = lines.slice(first).some((line) => line.trim() !== '');
  const hasTypes = /^\|[\s-]*(d|f|r|i|l|c)[a-z]*[\s-]*\|/i.test(header[1] ?? '');
  if (header.length === 0 || header.length > MOST_IPAC_HEADER_LINES || !(hasRows || hasTypes)) return undefined;
  const bars = [...header[0].matchAll(/\|/g)].map(({ index }) => index);
  const fields = bars
    .slice(1)
    .map((end, k) => ({
      name: header[0].slice(bars[k] + 1, end).replace(/^[\s-]+|[\s-]+$/g, ''),
      start: bars[k] + 1,
      end,
      missing: header[3]?.split('|')[k + 1]?.trim(),
    }));
  return { fields, first };
}

/** The rows follow the last ruled line, below the description of the bytes and any notes. */
function machineReadableLayoutOf(lines: readonly string[]): Layout | undefined {
  const top = lines.findIndex((line) => /^Byte-by-byte Description/i.test(line));
  if (top < 0) return undefined;
  const rules = lines.flatMap((line, index) => (index > top && /^(-{20,}|={20,})\s*$/.test(line) ? [index] : []));
  const fields = lines.slice(rules[1] + 1, rules[2]).flatMap((line) => {
    const found = /^\s*(\d+)(?:\s*-\s*(\d+))?\s+[AIFE]\d+(?:\.\d+)?\s+\S+\s+(\S+)\s*(.*)$/.exec(line);
    if (!found) return [];
    const [, from, to = from, name, explanation] = found;
    return {
      name,
      start: Number(from) - 1,
      end: Number(to),
      missing: /^\*?(?:[[\]][^[\]]*[[\]])?\s*\?=(\S+)/.exec(explanation)?.[1],
    };
  });
  return rules.length >= 3 && fields.length > 0 ? { fields, first: rules[rules.length - 1] + 1 } : undefined;
}

const isSame = (cell: string, missing?: string): boolean =>
  missing !== undefined && missing !== '' && (cell === missing || Number(cell) === Number(missing));

function tableOf(name: string, lines: readonly string[], { fields, first }: Layout): Table {
  const rows = lines.flatMap((line, index) =>
    index >= first && line.trim() !== '' && !/^[#\\]/.test(line) ? [index] : [],
  );
  const place = (row: number): string => `line ${rows[row] + 1}`;
  const isDeclared = (at: number): boolean => fields.some(({ start, end }) => at >= start && at < end);
  return {
    name,
    names: fields.map((field) => field.name),
    place,
    async read(places, asText) {
      return places.map((column) => {
        const field = fields[column];
        const builder = new ColumnBuilder(`${name}, column ${field.name}`, asText.has(column), place);
        // A value that has slipped out of its place would lose its sign or a digit.
        const margins = [field.start - 1, field.end].filter((at) => !isDeclared(at));
        for (const [row, index] of rows.entries()) {
          const line = lines[index];
          if (margins.some((at) => /[\w.+\-\t]/.test(line.charAt(at))))
            throw new InputError(
              `${name}, ${place(row)}: ${field.name} is not within characters ${field.start + 1} to ${field.end}`,
            );
          const cell = line.slice(field.start, field.end).trim();
          builder.push(cell === '' || isSame(cell, field.missing) ? null : cell);
        }
        return builder.finish();
      });
    },
  };
}

/** Undefined for any other text. `head` is its start. */
export async function fixedWidthTable(source: ByteSource, head: string): Promise<Table | undefined> {
  if (!/^\s*[\\|]/.test(head) && !/^Byte-by-byte Description/im.test(head)) return undefined;
  const lines = new TextDecoder().decode(await source.read(0, source.size)).split(LINE_END);
  const layout = ipacLayoutOf(lines) ?? machineReadableLayoutOf(lines);
  return layout && tableOf(source.name, lines, layout);
}

/** An ECSV file is delimited text, once the YAML in its comments cannot be taken for a header. */
export async function withoutEcsvHeader(source: ByteSource): Promise<{ source: ByteSource; options: TableOptions }> {
  const bytes = await source.read(0, source.size);
  let end = 0;
  while (bytes[end] === '#'.charCodeAt(0)) end = bytes.indexOf(10, end) + 1 || bytes.length;
  const yaml = new TextDecoder().decode(bytes.subarray(0, end));
  const blanked = new TextEncoder().encode(yaml.replace(/^#.*/gm, '#'));
  return {
    source: memorySource(source.name, concatenate([blanked, bytes.subarray(end)])),
    options: { separator: /^# delimiter: *['"]?,/m.test(yaml) ? 'comma' : 'space', decimal: 'point' },
  };
}
