// Puts a program's expressions in order and names them: each is computed once, when first needed, and outside every
// loop that it does not depend on. Both emitters print the result, so both do the same operations.
import { InputError } from '../base/errors.js';
import { ARITHMETIC, type Expr, type Operation, type ValueType } from './expression.js';
import { costOf, nodesOf, valueOperands } from './graph.js';
import type { Block, Program, ProgramArray, Statement } from './program.js';

export interface Operand {
  /** Made here: never a user's text. */
  name: string;
  type: ValueType;
  /** Whether it may differ between the items of a row. */
  varying: boolean;
  /** Of an integer: it is one more for each item than for the last. */
  consecutive?: boolean;
  constant?: number;
}

export interface ArraySlot {
  slot: number;
  type: ProgramArray['type'];
}

export type Step =
  | { kind: 'compute'; result: Operand; op: Operation; args: Operand[] }
  | { kind: 'number'; result: Operand; slot: number }
  | { kind: 'load'; result: Operand; array: ArraySlot; index: Operand }
  | { kind: 'sums'; index: Operand; count: Operand; body: Step[]; totals: Operand[]; terms: Operand[] }
  | { kind: 'declare' | 'copy'; result: Operand; value: Operand }
  /** `nested`: in a block inside the one that declares the variable. */
  | { kind: 'assign'; variable: Operand; value: Operand; nested: boolean }
  | { kind: 'if'; test: Operand; then: Step[]; otherwise: Step[] }
  | { kind: 'loop'; index: Operand; count: Operand; body: Step[] }
  | { kind: 'break' | 'stop' }
  | { kind: 'store' | 'tally'; array: ArraySlot; index: Operand; value: Operand }
  | { kind: 'accumulate'; sum: number; value: Operand };

export interface Schedule {
  /** What the host computes from the parameters, for each row. */
  numbers: Expr[];
  arrays: ProgramArray[];
  sums: number;
  /** Once for a run of items; `body` is for each. The emitters define `item` and `row`. */
  prologue: Step[];
  body: Step[];
  /** Roughly, operations for one item. */
  cost: number;
}

interface Scope {
  parent?: Scope;
  depth: number;
  isLoop: boolean;
  steps: Step[];
  values: Map<Expr, Operand>;
  /** How often it runs for one item, by a guess. */
  weight: number;
}

/** What an expression rests on. */
interface Traits {
  onHost: boolean;
  varying: boolean;
  /** The innermost scope that defines one of its symbols, but for the indices of sums. */
  scope: Scope;
  /** The indices of sums that are free in it. */
  indices: readonly Expr[];
}

/** A node whose operands are being made, in the scope that it will be computed in. */
interface Pending {
  node: Expr;
  home: Scope;
  result: Operand;
  operands: readonly Expr[];
  args: Operand[];
}

const GUESSED_ROUNDS = 30;
/** A function of WebAssembly may have 50,000 local variables, and the emitter adds some of its own. */
const MOST_VALUES = 48_000;

const expressionsOf = (statement: Statement): Expr[] => {
  if (statement.kind === 'if') return [statement.test, ...[statement.then, statement.otherwise].flatMap(rootsOf)];
  if (statement.kind === 'loop') return [statement.count, ...rootsOf(statement.body)];
  return [...('index' in statement ? [statement.index] : []), ...('value' in statement ? [statement.value] : [])];
};
const rootsOf = (block: Block): Expr[] => block.statements.flatMap(expressionsOf);

class Scheduler {
  readonly numbers: Expr[] = [];
  readonly outside: Scope = { depth: 0, isLoop: false, steps: [], values: new Map(), weight: 0 };
  cost = 0;
  private names = 0;
  private readonly traits = new Map<Expr, Traits>();
  private readonly variables = new Map<Expr, [Operand, Scope]>();
  /** The sums over each index. */
  private readonly siblings = new Map<Expr, Expr[]>();

  constructor(private readonly program: Program) {
    for (const node of nodesOf(rootsOf(program.body), valueOperands))
      if (node.op === 'sum') this.siblings.set(node.args[0], [...(this.siblings.get(node.args[0]) ?? []), node]);
    const base = { onHost: false, varying: false, scope: this.outside, indices: [] };
    for (const parameter of program.parameters) this.traits.set(parameter, { ...base, onHost: true });
    for (const { symbol } of program.arrays) this.traits.set(symbol, base);
    for (const index of this.siblings.keys()) this.traits.set(index, { ...base, indices: [index] });
    this.define(program.row, this.outside, { name: 'row', type: 'int', varying: false });
  }

  body(): Step[] {
    const scope = { ...this.inside(this.outside, true), weight: 1 };
    this.define(this.program.item, scope, { name: 'item', type: 'int', varying: true, consecutive: true });
    return this.block(this.program.body, scope);
  }

  private inside(parent: Scope, isLoop: boolean, count?: Operand): Scope {
    const weight = parent.weight * (isLoop ? Math.min(count?.constant ?? GUESSED_ROUNDS, GUESSED_ROUNDS) : 1);
    return { parent, depth: parent.depth + 1, isLoop, steps: [], values: new Map(), weight };
  }

  private fresh(type: ValueType, varying: boolean): Operand {
    if (this.names >= MOST_VALUES)
      throw new InputError(`the model is too large: with its derivatives it compiles to over ${MOST_VALUES} steps`);
    return { name: `t${this.names++}`, type, varying };
  }

  private define(symbol: Expr, scope: Scope, operand: Operand): Operand {
    scope.values.set(symbol, operand);
    this.traits.set(symbol, { onHost: false, varying: operand.varying, scope, indices: [] });
    return operand;
  }

  private block({ statements }: Block, scope: Scope): Step[] {
    for (const statement of statements) {
      const step = this.step(statement, scope);
      scope.steps.push(step);
      if (step.kind === 'break' || step.kind === 'stop') break;
    }
    return scope.steps;
  }

  private step(statement: Statement, scope: Scope): Step {
    const get = (node: Expr): Operand => this.operand(node, scope);
    switch (statement.kind) {
      case 'declare': {
        const result = this.fresh(statement.variable.type, true);
        this.variables.set(statement.variable, [result, scope]);
        return { kind: 'declare', result, value: get(statement.value) };
      }
      case 'assign': {
        const [variable, home] = this.variable(statement.variable, scope);
        return { kind: 'assign', variable, value: get(statement.value), nested: home !== scope };
      }
      case 'read': {
        const [value] = this.variable(statement.variable, scope);
        return { kind: 'copy', result: this.define(statement.result, scope, this.fresh(value.type, true)), value };
      }
      case 'if': {
        const test = get(statement.test);
        const then = this.block(statement.then, this.inside(scope, false));
        return { kind: 'if', test, then, otherwise: this.block(statement.otherwise, this.inside(scope, false)) };
      }
      case 'loop': {
        const count = get(statement.count);
        const inner = this.inside(scope, true, count);
        const index = this.define(statement.index, inner, this.fresh('int', false));
        return { kind: 'loop', index, count, body: this.block(statement.body, inner) };
      }
      case 'store':
      case 'tally':
        return {
          kind: statement.kind,
          array: this.slot(statement.array.symbol),
          index: get(statement.index),
          value: get(statement.value),
        };
      case 'accumulate':
        return { kind: 'accumulate', sum: statement.sum, value: get(statement.value) };
      default:
        return statement;
    }
  }

  private variable(symbol: Expr, scope: Scope): [Operand, Scope] {
    const found = this.variables.get(symbol);
    if (!found || !encloses(found[1], scope))
      throw new TypeError(`${this.program.name}: a variable is used outside its block`);
    return found;
  }

  private slot(symbol: Expr): ArraySlot {
    const slot = this.program.arrays.findIndex((array) => array.symbol === symbol);
    return { slot, type: this.program.arrays[slot].type };
  }

  /** Undefined while one of its symbols is. */
  private traitsOf(root: Expr): Traits | undefined {
    for (const node of nodesOf([root], (node) => (this.traits.has(node) ? [] : valueOperands(node)))) {
      if (this.traits.has(node)) continue;
      if (node.op === 'symbol') return undefined;
      const parts = valueOperands(node).map((arg) => this.traits.get(arg) as Traits);
      const bound = node.op === 'sum' ? node.args[0] : undefined;
      this.traits.set(node, {
        onHost:
          parts.every(({ onHost }) => onHost) &&
          (node.op in ARITHMETIC || node.op === 'constant' || node.op === 'ruled'),
        varying: parts.some(({ varying }) => varying),
        scope: parts.reduce((inner, { scope }) => (scope.depth > inner.depth ? scope : inner), this.outside),
        indices: [...new Set(parts.flatMap(({ indices }) => indices))].filter((index) => index !== bound),
      });
    }
    return this.traits.get(root);
  }

  /** It keeps its own stack, as a long sum is a graph deeper than JavaScript's. */
  private operand(root: Expr, scope: Scope): Operand {
    const stack: Pending[] = [];
    let made = this.begin(root, scope, stack);
    for (let top = stack.at(-1); top; top = stack.at(-1)) {
      if (made) top.args.push(made);
      const next = top.operands[top.args.length];
      made = next ? this.begin(next, top.home, stack) : this.finish(stack.pop() as Pending);
    }
    return made as Operand;
  }

  /** Gives the node's operand if that needs no others, and otherwise puts the node on the stack. */
  private begin(node: Expr, scope: Scope, stack: Pending[]): Operand | undefined {
    while (node.op === 'ruled') node = node.args[0];
    if (node.op === 'constant') return { name: '', type: node.type, varying: false, constant: node.value };
    const known = lookUp(node, scope);
    if (known) return known;
    const traits = this.traits.get(node) ?? this.traitsOf(node);
    if (!traits || (node.op === 'symbol' && !traits.onHost)) {
      const { name } = traits
        ? node
        : nodesOf([node], valueOperands).find((part) => part.op === 'symbol' && !this.traits.has(part))!;
      throw new TypeError(`${this.program.name}: '${name}' has no value where it is used`);
    }
    if (traits.onHost) return this.number(node);

    const home = this.homeOf(traits, scope);
    if (node.op === 'sum') return this.sums(node, home);
    const operands = node.op === 'load' ? node.args.slice(1) : node.args;
    stack.push({ node, home, result: this.fresh(node.type, traits.varying), operands, args: [] });
    return undefined;
  }

  private finish({ node, home, result, args }: Pending): Operand {
    if (node.op === 'load') home.steps.push({ kind: 'load', result, array: this.slot(node.args[0]), index: args[0] });
    else {
      result.consecutive =
        node.op === 'intAdd' && args.some((arg) => arg.consecutive) && args.some((arg) => !arg.varying);
      home.steps.push({ kind: 'compute', result, op: node.op, args });
    }
    this.cost += home.weight * costOf(node);
    home.values.set(node, result);
    return result;
  }

  private number(node: Expr): Operand {
    const result = this.fresh(node.type, false);
    this.outside.steps.push({ kind: 'number', result, slot: this.numbers.push(node) - 1 });
    this.outside.values.set(node, result);
    return result;
  }

  /** Just outside the outermost loop that it does not depend on. */
  private homeOf({ scope: defining, indices }: Traits, scope: Scope): Scope {
    let home = scope;
    for (let at = scope; at.parent && at.depth > defining.depth; at = at.parent) {
      if (indices.some((index) => at.values.has(index))) break;
      if (at.isLoop) home = at.parent;
    }
    return home;
  }

  /** Makes a sum in one loop with every other over the same index that can be made at this point. */
  private sums(node: Expr, home: Scope): Operand {
    const [symbol, limit] = node.args;
    const count = this.operand(limit, home);
    if (count.varying) throw new TypeError(`${this.program.name}: a sum's length differs between items`);
    const family = new Set(this.siblings.get(symbol));
    const canJoin = (other: Expr): boolean => {
      const traits = this.traitsOf(other);
      if (!traits || other.args[1].key !== limit.key || lookUp(other, home)) return false;
      if (!encloses(traits.scope, home) || !traits.indices.every((index) => lookUp(index, home))) return false;
      return !nodesOf([other.args[2]], valueOperands).some((part) => family.has(part) && !lookUp(part, home));
    };
    // A sum inside the term over the same index is finished before this loop opens.
    for (const part of nodesOf([node.args[2]], valueOperands)) if (family.has(part)) this.operand(part, home);
    const group = [...family].filter((other) => other === node || canJoin(other));
    const inner = this.inside(home, true, count);
    const index = this.fresh('int', false);
    inner.values.set(symbol, index);
    const terms = group.map((member) => this.operand(member.args[2], inner));
    const totals = terms.map(({ varying }) => this.fresh('real', varying));
    home.steps.push({ kind: 'sums', index, count, body: inner.steps, totals, terms });
    group.forEach((member, i) => home.values.set(member, totals[i]));
    return totals[group.indexOf(node)];
  }
}

function encloses(outer: Scope, scope: Scope | undefined): boolean {
  while (scope && scope !== outer) scope = scope.parent;
  return scope !== undefined;
}

function lookUp(node: Expr, scope: Scope | undefined): Operand | undefined {
  for (; scope; scope = scope.parent) if (scope.values.has(node)) return scope.values.get(node);
  return undefined;
}

export function scheduleOf(program: Program): Schedule {
  const scheduler = new Scheduler(program);
  const body = scheduler.body();
  const { numbers, outside, cost } = scheduler;
  return { numbers, arrays: program.arrays, sums: program.sums, prologue: outside.steps, body, cost };
}
