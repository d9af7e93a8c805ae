// From a formula's text to an expression.
import { Expr, real, type Value } from './expression.js';
import { CONSTANTS, FUNCTION_NAMES, FUNCTIONS } from './functions.js';
import { nodesOf } from './graph.js';
import { formulaError, MOST_NESTING, parseFormula, type Syntax } from './parse.js';

/** In all the formulas of one model. A definition counts once, however often it is used. */
export const MOST_OPERATIONS = 10_000;
/** Of operands within operands, counted through definitions. A chain such as a + b + c is one level. */
const MOST_DEPTH = 2 * MOST_NESTING;

type Call = Syntax & { kind: 'call' };

const sizes = new Map<string, number>();

/** A function such as gamma counts as all the operations that it is made of, and max as one for each argument. */
function operationsIn({ name, args }: Call): number {
  const known = FUNCTIONS.get(name);
  if (!known) return 1;
  if (!sizes.has(name)) {
    const value = known(...Array.from({ length: known.length }, () => Expr.symbol('an argument')));
    sizes.set(name, nodesOf([value]).filter((node) => node.args.length > 0).length);
  }
  return Math.max(sizes.get(name) as number, args.length - 1);
}

/** What a model's formulas have used of the limits. */
export class Usage {
  private readonly counted = new Set<Syntax>();
  private operations = 0;
  private depth = 0;

  count(call: Call, text: string): void {
    if (!this.counted.has(call)) this.operations += operationsIn(call);
    this.counted.add(call);
    if (this.operations > MOST_OPERATIONS)
      throw formulaError(text, call.at, `the model is too large: ${MOST_OPERATIONS} operations are the most`);
  }

  /** Runs `read` one level down. */
  within<T>(tree: Syntax, text: string, read: () => T): T {
    if (this.depth >= MOST_DEPTH)
      throw formulaError(
        text,
        tree.at,
        `with its definitions it is nested too deeply: ${MOST_DEPTH} levels are the most`,
      );
    this.depth++;
    try {
      return read();
    } finally {
      this.depth--;
    }
  }
}

export interface Scope {
  /** What a name stands for. */
  value(name: string): Value | undefined;
  /** Ends the message about a name that stands for nothing, as in "it is neither a column nor a parameter". */
  unknown?(name: string): string;
  /** Calls with a meaning of their own, such as integrals. It is asked before the usual functions. */
  call?(call: Call): Expr | undefined;
  /** Shared by the formulas of one model. */
  usage?: Usage;
}

function leafOf(tree: Exclude<Syntax, Call>, text: string, scope: Scope): Expr {
  if (tree.kind === 'number') return real(tree.value);
  if (tree.kind === 'list') throw formulaError(text, tree.at, 'a list stands where a number belongs');
  if (tree.kind === 'text')
    throw formulaError(
      text,
      tree.at,
      'text in quotes stands where a number belongs; a name with spaces goes in `backticks`',
    );
  const value = scope.value(tree.name) ?? CONSTANTS.get(tree.name);
  if (value === undefined)
    throw formulaError(
      text,
      tree.at,
      `'${tree.name}' is unknown${scope.unknown ? `: ${scope.unknown(tree.name)}` : ''}`,
    );
  return typeof value === 'number' ? real(value) : value;
}

function functionOf({ name, args, named, at }: Call, text: string): (operands: Expr[]) => Expr {
  if (name === '~' || name === '[]') throw formulaError(text, at, `'${name}' has no meaning here`);
  const known = FUNCTIONS.get(name);
  if (!known) throw formulaError(text, at, `'${name}' is not a function. There are: ${FUNCTION_NAMES.join(', ')}`);
  const takesMore = (name === 'min' || name === 'max') && args.length > known.length;
  if (named.size > 0 || (args.length !== known.length && !takesMore))
    throw formulaError(text, at, `${name} takes ${known.length} argument${known.length > 1 ? 's' : ''}, without names`);
  return (operands) => (takesMore ? operands.reduce((a, b) => known(a, b)) : known(...operands));
}

/** `text` is what the tree was read from, for messages. */
export function expressionOf(root: Syntax, text: string, scope: Scope): Expr {
  const usage = scope.usage ?? new Usage();
  function read(tree: Syntax): Expr {
    // A long sum is a tree as deep as it is long, through its first operands. Those are followed in a loop.
    const pending: { call: Call; apply: (operands: Expr[]) => Expr }[] = [];
    let value: Expr | undefined;
    while (!value && tree.kind === 'call') {
      usage.count(tree, text);
      value = scope.call?.(tree);
      if (value) break;
      pending.push({ call: tree, apply: functionOf(tree, text) });
      tree = tree.args[0];
    }
    value ??= leafOf(tree as Exclude<Syntax, Call>, text, scope);
    for (const { call, apply } of pending.reverse()) value = apply([value, ...call.args.slice(1).map(operand)]);
    return value;
  }
  const operand = (tree: Syntax): Expr => usage.within(tree, text, () => read(tree));
  return operand(root);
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
