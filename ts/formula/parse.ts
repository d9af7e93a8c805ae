// Formulas as people type them, read into a tree. Nothing of the text reaches generated code.
import { InputError } from '../runtime/errors.js';

/** `at` is the place in the text, from 0. Operators are calls, named by their sign. */
export type Syntax = { at: number } & (
  | { kind: 'number'; value: number }
  | { kind: 'name' | 'text'; name: string }
  | { kind: 'list'; items: Syntax[] }
  | { kind: 'call'; name: string; args: Syntax[]; named: Map<string, Syntax> }
);

interface Token {
  kind: 'number' | 'name' | 'text' | 'sign' | 'end';
  text: string;
  at: number;
}

// A name in backticks may hold any character, as a column's may.
const TOKEN =
  /(?<space>\s+|#.*)|(?<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)|(?<name>[\p{L}_][\p{L}\p{N}_]*(?:\.[\p{L}_][\p{L}\p{N}_]*)*)|`(?<quoted>[^`]*)`|"(?<text>[^"]*)"|'(?<single>[^']*)'|(?<sign>\*\*|[<>=!]=|&&|\|\||[-−+*×/%^()[\],<>!?:=~&|])/uy;
const SPELLINGS = new Map(Object.entries({ '**': '^', '−': '-', '×': '*', '&': '&&', '|': '||' }));
const WORDS = new Map(Object.entries({ and: '&&', or: '||', not: '!' }));
const COMPARISONS = ['<', '<=', '>', '>=', '==', '!='];
const MAX_DEPTH = 200;

/** An error that shows the place in the formula. */
export function formulaError(text: string, at: number, cause: string): InputError {
  const flat = text.replace(/\s/g, ' ');
  const shown = flat.length <= 100 ? flat : `…${flat.slice(Math.max(0, at - 40), at + 40)}…`;
  return new InputError(`in the formula "${shown}", at character ${at + 1}: ${cause}`);
}

function tokensOf(text: string): Token[] {
  const tokens: Token[] = [];
  for (let at = 0; at < text.length; at = TOKEN.lastIndex) {
    TOKEN.lastIndex = at;
    const groups = TOKEN.exec(text)?.groups;
    if (!groups) throw formulaError(text, at, `'${[...text.slice(at, at + 2)][0]}' has no meaning here`);
    const { number, name, quoted, sign } = groups;
    if (number) tokens.push({ kind: 'number', text: number, at });
    else if (sign || WORDS.has(name))
      tokens.push({ kind: 'sign', text: SPELLINGS.get(sign) ?? WORDS.get(name) ?? sign, at });
    else if (name || quoted !== undefined) tokens.push({ kind: 'name', text: name ?? quoted, at });
    else if (!groups.space) tokens.push({ kind: 'text', text: groups.text ?? groups.single, at });
  }
  return [...tokens, { kind: 'end', text: '', at: text.length }];
}

class Parser {
  private readonly tokens: Token[];
  private place = 0;
  private depth = 0;

  constructor(private readonly text: string) {
    this.tokens = tokensOf(text);
  }

  whole(): Syntax {
    const tree = this.chain(['~'], () => this.choice());
    if (this.next.kind !== 'end') this.refuse(this.next.text === '=' ? "'==' to compare" : 'an operator');
    return tree;
  }

  private get next(): Token {
    return this.tokens[this.place];
  }

  private refuse(expected: string): never {
    const found = this.next.kind === 'end' ? 'the formula ends' : `found '${this.next.text}'`;
    throw formulaError(this.text, this.next.at, `expected ${expected}, but ${found}`);
  }

  private accept(...signs: string[]): Token | undefined {
    return this.next.kind === 'sign' && signs.includes(this.next.text) ? this.tokens[this.place++] : undefined;
  }

  private expect(sign: string): void {
    if (!this.accept(sign)) this.refuse(`'${sign}'`);
  }

  private chain(signs: string[], operand: () => Syntax): Syntax {
    let left = operand();
    for (let sign; (sign = this.accept(...signs));) left = call(sign, left, operand());
    return left;
  }

  private deeper(read: () => Syntax): Syntax {
    if (++this.depth > MAX_DEPTH) throw formulaError(this.text, this.next.at, 'it is nested too deeply');
    const tree = read();
    this.depth--;
    return tree;
  }

  private choice(): Syntax {
    const test = this.chain(['||'], () => this.chain(['&&'], () => this.negation()));
    const sign = this.accept('?');
    if (!sign) return test;
    const first = this.deeper(() => this.choice());
    this.expect(':');
    return call(
      { ...sign, text: 'if' },
      test,
      first,
      this.deeper(() => this.choice()),
    );
  }

  private negation(): Syntax {
    const sign = this.accept('!');
    return sign
      ? call(
          sign,
          this.deeper(() => this.negation()),
        )
      : this.comparison();
  }

  // `a < x < b` means both, as in mathematics.
  private comparison(): Syntax {
    const operand = (): Syntax => this.chain(['+', '-'], () => this.chain(['*', '/', '%'], () => this.signed()));
    let left = operand();
    let all: Syntax | undefined;
    for (let sign; (sign = this.accept(...COMPARISONS));) {
      const test = call(sign, left, (left = operand()));
      all = all ? call({ ...sign, text: '&&' }, all, test) : test;
    }
    return all ?? left;
  }

  // −x^2 is −(x^2), and a^b^c is a^(b^c).
  private signed(): Syntax {
    const sign = this.accept('-', '+');
    if (sign) {
      const operand = this.deeper(() => this.signed());
      return sign.text === '+' ? operand : call({ ...sign, text: 'negative' }, operand);
    }
    const base = this.deeper(() => this.primary());
    const power = this.accept('^');
    return power
      ? call(
          power,
          base,
          this.deeper(() => this.signed()),
        )
      : base;
  }

  private primary(): Syntax {
    const { kind, text, at } = this.next;
    if (this.accept('(')) {
      const inner = this.choice();
      this.expect(')');
      return inner;
    }
    if (this.accept('[')) return { kind: 'list', items: this.items(']'), at };
    if (kind === 'sign' || kind === 'end') this.refuse('a number, a name or a bracket');
    this.place++;
    if (kind === 'number') return { kind, value: Number(text), at };
    if (kind === 'text' || !this.accept('(')) return { kind, name: text, at };
    const named = new Map<string, Syntax>();
    return { kind: 'call', name: text, args: this.items(')', named), named, at };
  }

  private items(close: string, named?: Map<string, Syntax>): Syntax[] {
    const items: Syntax[] = [];
    while (!this.accept(close)) {
      const [name, sign] = this.tokens.slice(this.place, this.place + 2);
      if (named && name.kind === 'name' && sign.kind === 'sign' && sign.text === '=') {
        this.place += 2;
        named.set(name.text, this.choice());
      } else items.push(this.choice());
      if (this.accept(close)) break;
      if (!this.accept(',')) this.refuse(`',' or '${close}'`);
    }
    return items;
  }
}

const call = ({ text, at }: Token, ...args: Syntax[]): Syntax => ({
  kind: 'call',
  name: text,
  args,
  named: new Map(),
  at,
});

export const parseFormula = (text: string): Syntax => new Parser(text).whole();

/** The names that a formula uses as values, in order of appearance. */
export function namesIn(tree: Syntax): string[] {
  if (tree.kind === 'name') return [tree.name];
  const parts = tree.kind === 'list' ? tree.items : tree.kind === 'call' ? [...tree.args, ...tree.named.values()] : [];
  return [...new Set(parts.flatMap(namesIn))];
}
