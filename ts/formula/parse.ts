// Formulas as people type them, read into a tree. Nothing of the text reaches generated code. Where C, which ROOT
// follows, and Python would group a formula differently, it needs brackets.
import { formulaError, type Token, tokensOf } from './tokens.js';

export { formulaError };

/** `at` is the place in the text, from 0. Operators are calls, named by their sign. */
export type Syntax = { at: number } & (
  | { kind: 'number'; value: number }
  | { kind: 'name' | 'text'; name: string }
  | { kind: 'list'; items: Syntax[] }
  | { kind: 'call'; name: string; args: Syntax[]; named: Map<string, Syntax> }
);

/** Of brackets, calls, signs and powers within one another. Each level takes some twenty frames of the stack. */
export const MOST_NESTING = 200;

const RISING = ['<', '<='];
const FALLING = ['>', '>='];
const COMPARISONS = [...RISING, ...FALLING, '==', '!='];
const ARITHMETIC_SIGNS = ['+', '-', '*', '/', '%', '<<', '>>'];
const TESTS = [...COMPARISONS, '&&', '||', '!'];

const call = ({ text, at }: Pick<Token, 'text' | 'at'>, ...args: Syntax[]): Syntax => ({
  kind: 'call',
  name: text,
  args,
  named: new Map(),
  at,
});

/** Whether its value can only be true or false. */
const isTest = (tree: Syntax): boolean => tree.kind === 'call' && TESTS.includes(tree.name);

/** Its methods go from the loosest operator to the tightest. */
class Parser {
  private readonly tokens: Token[];
  private place = 0;
  private depth = 0;
  /** Comparisons that stand in no brackets, and runs of them joined by & or |. */
  private readonly bare = new Set<Syntax>();

  constructor(private readonly text: string) {
    this.tokens = tokensOf(text);
  }

  whole(): Syntax {
    const tree = this.chain(['~'], () => this.choice());
    if (this.next.kind !== 'end') this.expected(this.next.text === '=' ? "'==' to compare" : 'an operator');
    return tree;
  }

  private choice(): Syntax {
    const test = this.chain(['||'], () => this.chain(['&&'], () => this.negation()));
    const sign = this.accept('?');
    if (!sign) return test;
    const whenTrue = this.deeper(() => this.choice());
    this.expect(':');
    const whenFalse = this.deeper(() => this.choice());
    return call({ ...sign, text: 'if' }, test, whenTrue, whenFalse);
  }

  /** Python's `not` takes a whole comparison. */
  private negation(): Syntax {
    const sign = this.accept('not');
    if (!sign) return this.bitwise('|', () => this.bitwise('&', () => this.comparison()));
    const operand = this.deeper(() => this.negation());
    return call({ ...sign, text: '!' }, operand);
  }

  /** C puts these below the comparisons and Python above. Between two tests, only C's reading has a meaning for arrays. */
  private bitwise(symbol: '&' | '|', operand: () => Syntax): Syntax {
    let left = operand();
    for (let sign = this.accept(symbol); sign; sign = this.accept(symbol)) {
      const right = operand();
      const isBare = this.bare.has(left) || this.bare.has(right);
      const areTests = isTest(left) && isTest(right);
      if (isBare && !areTests)
        this.refuse(
          sign,
          `'${symbol}' beside a comparison needs brackets, as in (a ${symbol} 1) == 1; between tests, write '${symbol}${symbol}'`,
        );
      left = call({ ...sign, text: areTests ? symbol + symbol : symbol }, left, right);
      if (isBare) this.bare.add(left);
    }
    return left;
  }

  /** `a < x < b` means both, as in mathematics. */
  private comparison(): Syntax {
    let left = this.shift();
    let all: Syntax | undefined;
    const direction = [RISING, FALLING].find((signs) => signs.includes(this.next.text)) ?? [];
    for (let sign = this.accept(...COMPARISONS); sign; sign = this.accept(...COMPARISONS)) {
      if (all && !direction.includes(sign.text))
        this.refuse(sign, 'only comparisons that all rise or all fall may follow one another. Use brackets, or &&');
      const right = this.shift();
      const test = call(sign, left, right);
      all = all ? call({ ...sign, text: '&&' }, all, test) : test;
      left = right;
    }
    if (all) this.bare.add(all);
    return all ?? left;
  }

  private shift(): Syntax {
    const product = (): Syntax => this.chain(['*', '/', '%'], () => this.signed());
    return this.chain(['<<', '>>'], () => this.chain(['+', '-'], product));
  }

  /** −x^2 is −(x^2), and a^b^c is a^(b^c). */
  private signed(): Syntax {
    const sign = this.accept('-', '+', '!');
    if (!sign) return this.power();
    const operand = this.deeper(() => this.signed());
    if (sign.text === '+') return operand;
    if (sign.text === '-') return call({ ...sign, text: 'negative' }, operand);
    const { kind, text } = this.next;
    if (kind === 'sign' && [...COMPARISONS, ...ARITHMETIC_SIGNS].includes(text))
      this.refuse(sign, `'!' before '${text}' needs brackets: write !(a ${text} b) or (!a) ${text} b`);
    return call(sign, operand);
  }

  private power(): Syntax {
    const base = this.deeper(() => this.indexed());
    const sign = this.accept('^');
    if (!sign) return base;
    const exponent = this.deeper(() => this.signed());
    return call(sign, base, exponent);
  }

  /** `a[i]` is a call named `[]`. */
  private indexed(): Syntax {
    let tree = this.primary();
    for (let sign = this.accept('['); sign; sign = this.accept('[')) {
      tree = call({ ...sign, text: '[]' }, tree, this.choice());
      this.expect(']');
    }
    return tree;
  }

  private primary(): Syntax {
    const { kind, text, at } = this.next;
    if (this.accept('(')) {
      const inner = this.choice();
      this.expect(')');
      this.bare.delete(inner);
      return inner;
    }
    if (this.accept('[')) return { kind: 'list', items: this.items(']'), at };
    if (kind === 'sign' || kind === 'end') this.expected('a number, a name or a bracket');
    this.place++;
    if (kind === 'number') return { kind, value: Number(text), at };
    if (kind === 'text' || !this.accept('(')) return { kind, name: text, at };
    const named = new Map<string, Syntax>();
    return { kind: 'call', name: text, args: this.items(')', named), named, at };
  }

  private items(close: string, named?: Map<string, Syntax>): Syntax[] {
    const items: Syntax[] = [];
    while (!this.accept(close)) {
      const name = this.next;
      const after = this.tokens[this.place + 1];
      if (named && name.kind === 'name' && after.kind === 'sign' && after.text === '=') {
        if (named.has(name.text)) this.refuse(name, `'${name.text}' is given twice`);
        this.place += 2;
        named.set(name.text, this.choice());
      } else items.push(this.choice());
      if (this.accept(close)) break;
      if (!this.accept(',')) this.expected(`',' or '${close}'`);
    }
    return items;
  }

  private get next(): Token {
    return this.tokens[this.place];
  }

  private refuse({ at }: Token, cause: string): never {
    throw formulaError(this.text, at, cause);
  }

  private expected(what: string): never {
    const found = this.next.kind === 'end' ? 'the formula ends' : `found '${this.next.text}'`;
    this.refuse(this.next, `expected ${what}, but ${found}`);
  }

  private accept(...signs: string[]): Token | undefined {
    return this.next.kind === 'sign' && signs.includes(this.next.text) ? this.tokens[this.place++] : undefined;
  }

  private expect(sign: string): void {
    if (!this.accept(sign)) this.expected(`'${sign}'`);
  }

  /** Operands between signs, grouped from the left. */
  private chain(signs: string[], operand: () => Syntax): Syntax {
    let left = operand();
    for (let sign = this.accept(...signs); sign; sign = this.accept(...signs)) left = call(sign, left, operand());
    return left;
  }

  private deeper(read: () => Syntax): Syntax {
    this.depth++;
    if (this.depth > MOST_NESTING)
      this.refuse(this.next, `it is nested too deeply: ${MOST_NESTING} levels are the most`);
    const tree = read();
    this.depth--;
    return tree;
  }
}

export const parseFormula = (text: string): Syntax => new Parser(text).whole();
