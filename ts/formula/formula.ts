// From a formula's text to an expression.
import { type Expr, real, type Value } from './expression.js';
import { CONSTANTS, FUNCTION_NAMES, FUNCTIONS } from './functions.js';
import { formulaError, parseFormula, type Syntax } from './parse.js';

export interface Scope {
  /** What a name stands for. */
  value(name: string): Value | undefined;
  /** Ends the message about a name that stands for nothing, as in "it is neither a column nor a parameter". */
  unknown?(name: string): string;
  /** Calls with a meaning of their own, such as integrals. It is asked before the usual functions. */
  call?(call: Syntax & { kind: 'call' }, scope: Scope): Expr | undefined;
}

/** `text` is what the tree was read from, for messages. */
export function expressionOf(tree: Syntax, text: string, scope: Scope): Expr {
  const refuse = (cause: string): never => {
    throw formulaError(text, tree.at, cause);
  };
  if (tree.kind === 'number') return real(tree.value);
  if (tree.kind === 'name') {
    const value = scope.value(tree.name) ?? CONSTANTS.get(tree.name);
    if (value === undefined)
      return refuse(`'${tree.name}' is unknown${scope.unknown ? `: ${scope.unknown(tree.name)}` : ''}`);
    return typeof value === 'number' ? real(value) : value;
  }
  if (tree.kind === 'list') return refuse('a list stands where a number belongs');
  if (tree.kind !== 'call')
    return refuse('text in quotes stands where a number belongs; a name with spaces goes in `backticks`');
  const special = scope.call?.(tree, scope);
  if (special) return special;
  if (tree.name === '~') refuse("'~' has no meaning here");
  const known =
    FUNCTIONS.get(tree.name) ?? refuse(`'${tree.name}' is not a function. There are: ${FUNCTION_NAMES.join(', ')}`);
  const args = tree.args.map((arg) => expressionOf(arg, text, scope));
  if (args.length > 2 && (tree.name === 'min' || tree.name === 'max')) return args.reduce((a, b) => known(a, b));
  if (args.length !== known.length || tree.named.size > 0)
    refuse(`${tree.name} takes ${known.length} argument${known.length > 1 ? 's' : ''}, without names`);
  return known(...args);
}

export function formula(text: string, values: Readonly<Record<string, Value>> | Scope): Expr {
  const record = values as Readonly<Record<string, Value>>;
  const scope: Scope =
    typeof values.value === 'function'
      ? (values as Scope)
      : {
          value: (name) => (Object.hasOwn(record, name) ? record[name] : undefined),
          unknown: () => `it may use ${Object.keys(record).join(', ')}`,
        };
  return expressionOf(parseFormula(text), text, scope);
}

const templates = new WeakMap<TemplateStringsArray, [Syntax, string]>();

/** Arithmetic written as a formula, in a program's source: f`exp(-${z}^2 / 2)`. Its own numbers are reals. */
export function f(parts: TemplateStringsArray, ...values: Value[]): Expr {
  let parsed = templates.get(parts);
  if (!parsed) {
    const text = parts.reduce((sofar, part, i) => `${sofar}\`${i - 1}\`${part}`);
    templates.set(parts, (parsed = [parseFormula(text), text]));
  }
  return expressionOf(...parsed, { value: (name) => values[Number(name)] });
}
