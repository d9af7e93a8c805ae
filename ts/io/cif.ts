// The syntax of CIF 1.1, for models, reflections, monomer libraries and image headers. Tags are matched in any case.
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { InputError } from '../base/errors.js';

/** Undefined stands for CIF's `?` and `.`. */
export type CifValue = string | undefined;

/** NaN for a missing value or one that is not a number. A standard uncertainty, as in `1.234(5)`, is dropped. */
export function cifNumber(value: CifValue): number {
  if (!value) return NaN;
  const number = Number(value.endsWith(')') ? value.replace(/\(\d+\)$/, '') : value);
  return Number.isFinite(number) ? number : NaN;
}

/** A category, whether it was written as a loop or as pairs. */
export class CifTable {
  /** By the part of the tag after the dot, in lower case. */
  readonly columns = new Map<string, CifValue[]>();
  rows = 0;
  /** Where it starts in the file. */
  line = 0;

  has(tag: string): boolean {
    return this.columns.has(tag.toLowerCase());
  }

  /** The first of these columns that holds any value; all undefined if none does. */
  column(...tags: string[]): CifValue[] {
    const found = tags.map((tag) => this.columns.get(tag.toLowerCase()));
    return found.find((values) => values?.some((value) => value !== undefined)) ?? Array(this.rows).fill(undefined);
  }

  numbers(...tags: string[]): Float64Array {
    const values = this.column(...tags);
    const numbers = new Float64Array(values.length);
    for (let i = 0; i < values.length; i++) numbers[i] = cifNumber(values[i]);
    return numbers;
  }
}

export class CifBlock {
  /** By category, in lower case and without the underscore. A tag with no dot is in the category ''. */
  readonly tables = new Map<string, CifTable>();

  /** `name` is what follows `data_`. */
  constructor(readonly name: string) {}

  /** As `table('atom_site')`. A missing category has no rows. */
  table(category: string): CifTable {
    return this.tables.get(category.toLowerCase()) ?? new CifTable();
  }

  /** As `value('cell', 'length_a')`: from the first row. */
  value(category: string, ...tags: string[]): CifValue {
    return this.table(category).column(...tags)[0];
  }
}

const enum Token {
  End,
  Value,
  Tag,
  Loop,
  Block,
}

const [NEWLINE, SPACE, HASH, SEMICOLON, UNDERSCORE, QUOTE, DOUBLE_QUOTE] = [...'\n #;_\'"'].map((c) => c.charCodeAt(0));

class Scanner {
  kind = Token.End;
  value: CifValue;
  line = 1;
  private at = 0;

  constructor(
    private readonly text: string,
    private readonly file: string,
    /** Takes a quote or a text field that never closes as a plain word. */
    private readonly lenient = false,
  ) {
    this.next();
  }

  fail(cause: string, line = this.line): never {
    throw new InputError(`${this.file}, line ${line}: ${cause}`);
  }

  /** A quote closes only before white space, and on its own line. −1 if it does not. */
  private quoteEnd(start: number): number {
    const { text } = this;
    let end = start + 1;
    for (; text.charCodeAt(end) !== text.charCodeAt(start) || text.charCodeAt(end + 1) > SPACE; end++)
      if (end >= text.length || text.charCodeAt(end) === NEWLINE) return -1;
    return end;
  }

  next(): void {
    const { text } = this;
    let at = this.at;
    let code = text.charCodeAt(at);
    for (; code <= SPACE || code === HASH; code = text.charCodeAt(++at)) {
      if (code === NEWLINE) this.line++;
      else if (code === HASH) at = (text.indexOf('\n', at) >>> 0) - 1;
    }
    this.kind = at < text.length ? Token.Value : Token.End;
    if (this.kind === Token.End) return;
    const isField = code === SEMICOLON && text.charCodeAt(at - 1) === NEWLINE;
    const close = isField ? text.indexOf('\n;', at) : code === QUOTE || code === DOUBLE_QUOTE ? this.quoteEnd(at) : 0;
    if (close < 0 && !this.lenient)
      this.fail(isField ? 'a text field opens with ; and never closes' : 'a quoted value is not closed');
    if (close > 0) {
      this.value = text.slice(at + 1, close);
      if (isField) this.line += this.value.split('\n').length;
      this.at = close + (isField ? 2 : 1);
    } else {
      let end = at + 1;
      while (text.charCodeAt(end) > SPACE) end++;
      const word = text.slice(at, end);
      this.value = word === '?' || word === '.' ? undefined : word;
      this.at = end;
      if (code === UNDERSCORE) this.kind = Token.Tag;
      else if (text.charCodeAt(at + 4) === UNDERSCORE || text.charCodeAt(at + 6) === UNDERSCORE) {
        if (/^loop_$/i.test(word)) this.kind = Token.Loop;
        else if (/^(data_|save_|global_$)/i.test(word)) this.kind = Token.Block;
      }
    }
  }
}

function store(block: CifBlock, tag: string, values: CifValue[], scanner: Scanner, line: number): void {
  const dot = tag.indexOf('.');
  const [category, name] = [
    tag.slice(1, Math.max(dot, 1)).toLowerCase(),
    tag.slice(Math.max(dot, 0) + 1).toLowerCase(),
  ];
  let table = block.tables.get(category);
  if (!table) block.tables.set(category, (table = Object.assign(new CifTable(), { rows: values.length, line })));
  if (table.columns.has(name)) scanner.fail(`${tag} appears twice in the block '${block.name}'`, line);
  if (category && table.rows !== values.length) scanner.fail(`${tag} differs in length from its category`, line);
  table.columns.set(name, values);
}

const withNewlines = (text: string): string => (text.includes('\r') ? text.replace(/\r*\n|\r/g, '\n') : text);

/** Without a byte-order mark, and with \n at the end of each line. */
export function decodeText(bytes: Uint8Array): string {
  return withNewlines(legacyHookDecode(bytes));
}

export const isCif = (text: string): boolean => /^\s*(data_|global_)/im.test(text.slice(0, 1 << 16));

/** `file` is for messages. */
export function parseCif(source: string | Uint8Array, file: string): CifBlock[] {
  const scanner = new Scanner(typeof source === 'string' ? source : decodeText(source), file);
  const blocks: CifBlock[] = [];
  const is = (kind: Token): boolean => scanner.kind === kind;
  const take = (): CifValue => {
    const { value } = scanner;
    scanner.next();
    return value;
  };
  while (!is(Token.End)) {
    const { line } = scanner;
    const block = blocks[blocks.length - 1];
    if (is(Token.Block)) blocks.push(new CifBlock(take()!.replace(/^[a-z]+_/i, '')));
    else if (!block) scanner.fail('not a CIF file: it does not start with data_');
    else if (is(Token.Tag)) {
      const tag = take()!;
      if (!is(Token.Value)) scanner.fail(`${tag} has no value`, line);
      store(block, tag, [take()], scanner, line);
    } else if (is(Token.Loop)) {
      const tags: string[] = [];
      for (scanner.next(); is(Token.Tag);) tags.push(take()!);
      if (!tags.length) scanner.fail('loop_ has no tags', line);
      const columns = tags.map((): CifValue[] => []);
      let next = 0;
      for (; is(Token.Value); next = next + 1 === tags.length ? 0 : next + 1) columns[next].push(take());
      if (next)
        scanner.fail(
          `the loop of ${tags[0]} ends within a row (${next} of ${tags.length} values): a value is missing, or the file is cut short`,
          line,
        );
      tags.forEach((tag, i) => store(block, tag, columns[i], scanner, line));
    } else scanner.fail(`the value '${(scanner.value ?? '?').slice(0, 30)}' has no tag`);
  }
  return blocks;
}

/**
 * The rows of each category, in lower case, of a text that need not be whole or well-formed, as an image's header often
 * is not. Blocks are joined, and a later value replaces an earlier one.
 */
export function cifRows(text: string): Map<string, Record<string, CifValue>[]> {
  const categories = new Map<string, Record<string, CifValue>[]>();
  let [tags, inLoop, values] = [[] as string[][], false, 0];
  for (const scanner = new Scanner(withNewlines(text), '', true); scanner.kind !== Token.End; scanner.next()) {
    const { kind, value } = scanner;
    if (kind !== Token.Value && (kind !== Token.Tag || !inLoop || values > 0))
      [tags, inLoop, values] = [[], kind === Token.Loop, 0];
    if (kind === Token.Tag) tags.push(value!.slice(1).toLowerCase().split('.'));
    if (kind !== Token.Value || !tags.length || (!inLoop && values > 0)) continue;
    const [category, item = ''] = tags[values % tags.length];
    if (!categories.has(category)) categories.set(category, []);
    const row = (categories.get(category)![Math.floor(values++ / tags.length)] ??= Object.create(null));
    if (value !== undefined) row[item] = value;
  }
  return categories;
}

/** A value as CIF writes it. An empty one becomes `missing`. */
export function cifText(value: string | number | undefined, missing = '?'): string {
  if (value === undefined || value === '') return missing;
  const text = String(value).replace(/[\r\n]+/g, ' ');
  if (!/\s|^[_#$'";[\]]|'|^[.?]$|^(data|loop|save|stop|global)_/i.test(text)) return text;
  if (!text.includes('"')) return `"${text}"`;
  return text.includes("'") ? `\n;${text}\n;\n` : `'${text}'`;
}

/** Without a last newline. */
export const cifLoopHeader = (category: string, tags: readonly string[]): string =>
  ['loop_', ...tags.map((tag) => `_${category}.${tag}`)].join('\n');

/** A loop of rows whose values are already `cifText`. Nothing if there are no rows. */
export const cifLoop = (category: string, tags: string, rows: readonly (readonly (string | number)[])[]): string =>
  rows.length
    ? `${cifLoopHeader(category, tags.trim().split(/\s+/))}\n${rows.map((row) => row.join(' ')).join('\n')}\n#\n`
    : '';

export const cifPairs = (category: string, pairs: Record<string, string | number | undefined>): string =>
  `${Object.entries(pairs)
    .map(([tag, value]) => `_${category}.${tag} ${cifText(value)}\n`)
    .join('')}#\n`;
