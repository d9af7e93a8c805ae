// The tokens of McStas files, of the C in them, and of MCViNE's values.
import { InputError } from '../../base/errors.js';

export interface Token {
  kind: 'number' | 'name' | 'text' | 'symbol' | 'end';
  text: string;
  line: number;
}

const PATTERN = new RegExp(
  [
    // McStas also takes a line that starts with "% " as a comment.
    /(?<skip>\s|\/\*[^]*?\*\/|\/\/.*|(?<=^[ \t]*)%(?:[ \t%].*)?$)/,
    /(?<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?(?:[fF]|[uUlL]{1,3})?)/,
    /(?<name>[A-Za-z_]\w*)/,
    /(?<text>"(?:[^"\\\n]|\\.)*")/,
    /(?<symbol>%\{|%\}|\/\*|\*\*|&&|\|\||\+\+|--|[-+*/<>=!]=|'(?:[^'\\\n]|\\.)'|[^])/,
  ]
    .map((part) => part.source)
    .join('|'),
  'gmu',
);

export class Tokens {
  private readonly tokens: Token[] = [];
  private at = 0;

  /** `place` names a line for messages. */
  constructor(
    text: string,
    readonly place: (line: number) => string,
  ) {
    let line = 1;
    for (const match of text.replace(/\r\n?/g, '\n').matchAll(PATTERN)) {
      const kind = (['number', 'name', 'text', 'symbol'] as const).find((name) => match.groups![name] !== undefined);
      if (match[0] === '/*') throw new InputError(`${place(line)}: this comment is never closed`);
      if (kind) this.tokens.push({ kind, text: match[0], line });
      else line += match[0].split('\n').length - 1;
    }
    this.tokens.push({ kind: 'end', text: '', line: this.tokens.at(-1)?.line ?? 1 });
  }

  peek(ahead = 0): Token {
    return this.tokens[Math.min(this.at + ahead, this.tokens.length - 1)];
  }

  next(): Token {
    const token = this.peek();
    if (token.kind !== 'end') this.at++;
    return token;
  }

  /** A word given in capitals is a keyword of McStas, and matches in any case. */
  sees(text: string, ahead = 0): boolean {
    const found = this.peek(ahead).text;
    return found === text || found.toUpperCase() === text;
  }

  take(text: string): boolean {
    return this.sees(text) && Boolean(this.next());
  }

  expect(text: string): void {
    if (!this.take(text)) throw this.unexpected(`"${text}"`);
  }

  name(what = 'a name'): string {
    if (this.peek().kind !== 'name') throw this.unexpected(what);
    return this.next().text;
  }

  /** Items with commas between them, up to and with the closing symbol. */
  list<T>(closing: string, item: () => T): T[] {
    const items: T[] = [];
    while (!this.take(closing)) {
      if (items.length > 0 && !this.take(',')) throw this.unexpected(`"," or "${closing}"`);
      items.push(item());
    }
    return items;
  }

  /** The place of the next token. */
  get here(): string {
    return this.place(this.peek().line);
  }

  fault(message: string): InputError {
    return new InputError(`${this.here}: ${message}`);
  }

  unexpected(wanted: string): InputError {
    const { kind, text } = this.peek();
    return this.fault(`expected ${wanted}, but found ${kind === 'end' ? 'the end' : `"${text}"`}`);
  }
}
