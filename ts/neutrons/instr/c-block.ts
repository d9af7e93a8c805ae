// The plain C of DECLARE and INITIALIZE: declarations, assignments and if. It is interpreted, and the rest is refused.
import { InputError } from '../../base/errors.js';
import { type NumberType, real, TYPE_WORD, typeOfWords } from '../text/c-types.js';
import {
  castTo,
  evaluate,
  type Expression,
  parseExpression,
  quantityOf,
  type Scope,
  type Value,
} from '../text/expression.js';
import type { Tokens } from '../text/tokens.js';
import { ARCMINUTE, FULL_WIDTH, K2V, VS2E } from '../units.js';

export type CType = NumberType | 'string';

const CONSTANTS = new Map(
  Object.entries({
    ...{ PI: Math.PI, M_PI: Math.PI, M_PI_2: Math.PI / 2, M_E: Math.E, M_SQRT2: Math.SQRT2, NULL: 0 },
    ...{ DEG2RAD: Math.PI / 180, RAD2DEG: 180 / Math.PI, MIN2RAD: ARCMINUTE, RAD2MIN: 1 / ARCMINUTE },
    ...{ K2V, Q2V: K2V, V2K: 1.58825361e-3, V2Q: 1.58825361e-3, VS2E, SE2V: 437.393377 },
    ...{ RMS2FWHM: FULL_WIDTH, FWHM2RMS: 1 / FULL_WIDTH, HBAR: 1.05457168e-34, MNEUTRON: 1.67492728e-27 },
    ...{ FLT_MAX: 3.4028234663852886e38, DBL_MAX: Number.MAX_VALUE },
  }),
);

/** McStas's constants. */
export const constantScope: Scope = (name) => (CONSTANTS.has(name) ? real(CONSTANTS.get(name)!) : undefined);

const MAX_ELEMENTS_IN_ALL = 2_000_000;

export class Variables {
  private readonly own = new Map<string, { type: CType; value: Value }>();

  private elements = 0;

  constructor(private readonly outer?: Variables) {}

  /** Counts an array's elements among those of the whole instrument. */
  reserve(length: number, place: string): void {
    if (this.outer) return this.outer.reserve(length, place);
    this.elements += length;
    if (this.elements > MAX_ELEMENTS_IN_ALL)
      throw new InputError(`${place}: the arrays up to here have over ${MAX_ELEMENTS_IN_ALL} elements between them`);
  }

  readonly scope: Scope = (name) => this.find(name)?.value ?? constantScope(name);

  private find(name: string): { type: CType; value: Value } | undefined {
    return this.own.get(name) ?? this.outer?.find(name);
  }

  declare(name: string, type: CType, value: Value, place: string): void {
    if (this.own.has(name)) throw new InputError(`${place}: ${name} is declared twice`);
    this.own.set(name, { type, value: converted(name, type, value, place) });
  }

  assign(name: string, value: Value, place: string, index?: number): void {
    const variable = this.find(name);
    if (!variable) throw new InputError(`${place}: ${name} is not declared`);
    const next = converted(name, variable.type, value, place);
    if (index === undefined && !Array.isArray(variable.value)) variable.value = next;
    else if (index !== undefined && Array.isArray(variable.value) && variable.value[index])
      variable.value[index] = next as (typeof variable.value)[0];
    else
      throw new InputError(
        `${place}: ${index === undefined ? `${name} is an array` : `${name} has no element ${index}`}`,
      );
  }
}

function converted(name: string, type: CType, value: Value, place: string): Value {
  if (Array.isArray(value)) return value.map((item) => converted(name, type, item, place) as typeof item);
  if (type === 'string' && typeof value !== 'string' && value.value === 0) return '';
  if ((type === 'string') !== (typeof value === 'string'))
    throw new InputError(`${place}: ${name} must be ${type === 'string' ? 'a string' : 'a number'}`);
  return typeof value === 'string' ? value : castTo(type as NumberType, value, place);
}

export type Statement = (variables: Variables) => void;

const MAX_ELEMENTS = 100_000;
const MAX_DEPTH = 100;

function declaration(tokens: Tokens): Statement {
  const words: string[] = [];
  while (TYPE_WORD.test(tokens.peek().text)) words.push(tokens.next().text);
  const type = words.includes('char') ? 'string' : typeOfWords(words);
  const expression = (): Expression => parseExpression(tokens, 'c');
  const parts = tokens.list(';', (): Statement => {
    if (type !== 'string' && tokens.sees('*')) throw tokens.fault('pointers are not supported');
    tokens.take('*');
    const [place, name] = [tokens.here, tokens.name()];
    if (tokens.sees('(')) throw tokens.fault(`the C function ${name} is not supported`);
    const isArray = tokens.take('[');
    const [size] = isArray ? tokens.list(']', expression) : [];
    if (!isArray || type === 'string') {
      const first = tokens.take('=') ? expression() : undefined;
      return (variables) => variables.declare(name, type, first ? evaluate(first, variables.scope) : real(0), place);
    }
    const items = tokens.take('=') ? (tokens.expect('{'), tokens.list('}', expression)) : [];
    return (variables) => {
      const length = size ? quantityOf(size, variables.scope).value : items.length;
      if (!(length >= items.length && length <= MAX_ELEMENTS))
        throw new InputError(`${place}: ${name} cannot have ${length} elements`);
      variables.reserve(length, place);
      const values = Array.from({ length }, (_, i) => (items[i] ? quantityOf(items[i], variables.scope) : real(0)));
      variables.declare(name, type, values, place);
    };
  });
  return (variables) => parts.forEach((part) => part(variables));
}

function assignment(tokens: Tokens): Statement {
  const { text: name, kind } = tokens.peek();
  if (kind !== 'name' || !/^([-+*/]?=|\[)$/.test(tokens.peek(1).text)) {
    const what = name === '#' || name === '%' ? name + tokens.peek(1).text : name;
    throw tokens.fault(`"${what}" is not supported: the C here may only declare, assign and branch with if`);
  }
  const target = parseExpression(tokens, 'c');
  const operation = /^[-+*/]=$/.test(tokens.peek().text) ? tokens.next().text[0] : (tokens.expect('='), '');
  const given = parseExpression(tokens, 'c');
  tokens.expect(';');
  const { place } = target;
  const value: Expression = operation ? { kind: 'apply', operation, operands: [target, given], place } : given;
  return (variables) => {
    const index = target.kind === 'apply' ? quantityOf(target.operands[1], variables.scope).value : undefined;
    variables.assign(name, evaluate(value, variables.scope), place, index);
  };
}

function statement(tokens: Tokens, depth: number): Statement {
  if (depth > MAX_DEPTH) throw tokens.fault(`the statements are too deeply nested (the limit is ${MAX_DEPTH})`);
  if (tokens.take(';')) return () => {};
  if (tokens.take('{')) {
    const body = statements(tokens, '}', depth + 1);
    return (variables) => body(new Variables(variables));
  }
  if (!tokens.take('if')) return TYPE_WORD.test(tokens.peek().text) ? declaration(tokens) : assignment(tokens);
  tokens.expect('(');
  const condition = parseExpression(tokens, 'c');
  tokens.expect(')');
  const chosen = statement(tokens, depth + 1);
  const otherwise = tokens.take('else') ? statement(tokens, depth + 1) : undefined;
  return (variables) => (quantityOf(condition, variables.scope).value !== 0 ? chosen : otherwise)?.(variables);
}

/** Reads up to and with the closing symbol. */
export function statements(tokens: Tokens, closing: string, depth = 0): Statement {
  const all: Statement[] = [];
  while (!tokens.take(closing)) {
    if (tokens.peek().kind === 'end') throw tokens.unexpected(`"${closing}"`);
    all.push(statement(tokens, depth));
  }
  return (variables) => all.forEach((each) => each(variables));
}
