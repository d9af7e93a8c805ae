// What the names in a model's formulas stand for: parameters, definitions and columns, in that order.
import { InputError } from '../../base/errors.js';
import { Expr, real } from '../../formula/expression.js';
import { expressionOf, type Scope, Usage } from '../../formula/formula.js';
import { CONSTANTS } from '../../formula/functions.js';
import { substitute, symbolsOf } from '../../formula/graph.js';
import { formulaError, parseFormula, type Syntax } from '../../formula/parse.js';
import { findColumn } from '../../io/table/open.js';
import { Labels, type Table } from '../../io/table/table.js';
import type { ModelOptions } from '../options.js';
import { assignmentsOf, numbersOf } from './assignments.js';
import { isReduction, type Reduction, type ReductionKind } from './lists.js';
import type { Parameter } from './parameters.js';

/** A part of a formula, with the whole text for messages. */
export interface Source {
  tree: Syntax;
  text: string;
}

export interface NamedColumn {
  name: string;
  symbol: Expr;
  /** In the table. Without it, the column is `derived` from others, or is to be generated. */
  place?: number;
  derived?: Expr;
  /** Or it is made from columns of lists: one number for each row, or those of their elements that pass a mask. */
  reduction?: Reduction;
  masked?: { element: Expr; mask: Expr };
  /** The texts that formulas compare it with. Its values are their codes, and −1 for any other text. */
  labels?: Labels;
  /** Whether a formula computes with its value. */
  isNumber?: boolean;
}

export interface Constraint {
  name: string;
  value: Expr;
  mean: number;
  sigma: number;
}

type Locals = ReadonlyMap<string, Expr>;

const NO_LOCALS: Locals = new Map();
/** Of shapes, lists and integrands, which are built anew for each use and so may double with each definition. */
const MOST_EXPANSIONS = 20_000;

export const sourceOf = (text: string): Source => ({ tree: parseFormula(text), text });
export const refuse = ({ tree, text }: Source, cause: string): never => {
  throw formulaError(text, tree.at, cause);
};

export class Names {
  readonly columns: NamedColumn[] = [];
  /** Calls that a kind of model adds to the usual functions. */
  special?: (call: Syntax & { kind: 'call' }, text: string, local: ReadonlyMap<string, Expr>) => Expr | undefined;
  private readonly definitions = new Map<string, Source>();
  private readonly expanding = new Set<string>();
  private readonly used = new Set<string>();
  private readonly usage = new Usage();
  /** The value of each definition that has been used, under each set of local names. */
  private readonly values = new Map<Locals, Map<string, Expr>>();
  private expansions = 0;

  /** `observables` are names that stand for columns even where the table lacks them or a definition gives them. */
  constructor(
    options: ModelOptions,
    readonly parameters: readonly Parameter[],
    readonly table: Table | undefined,
    private readonly observables: readonly string[] = [],
    private readonly generating = false,
  ) {
    for (const { name, value, shown } of assignmentsOf('define', options.define)) {
      if (parameters.some((parameter) => parameter.name === name))
        throw new InputError(`${shown}: ${name} is a parameter too`);
      this.definitions.set(name, sourceOf(value));
    }
  }

  get free(): Parameter[] {
    return this.parameters.filter(({ fixed }) => !fixed);
  }

  /** `local` names hide all others, also inside definitions. */
  expression({ tree, text }: Source, local = NO_LOCALS): Expr {
    const scope: Scope = {
      usage: this.usage,
      value: (name) => local.get(name) ?? this.value(name, local),
      unknown: (name) => this.advice(name),
      call: (call) =>
        this.textComparison(call, text) ?? this.ofLists(call, text, local) ?? this.special?.(call, text, local),
    };
    return expressionOf(tree, text, scope);
  }

  /** Follows a name to what it defines, for things that are not numbers, and hands that to `use`. */
  resolved<T>(source: Source, use: (source: Source) => T): T {
    const { tree } = source;
    if (tree.kind !== 'name' || !this.definitions.has(tree.name) || this.observables.includes(tree.name))
      return this.usage.within(tree, source.text, () => use(source));
    return this.expanded(tree.name, (defined) => this.resolved(defined, use));
  }

  /** A formula that may use columns, but no free parameter. */
  ofData(option: string, text: string): Expr {
    const whole = !this.definitions.has(text) && this.table?.names.includes(text) ? this.column(text) : undefined;
    const value = whole?.symbol ?? real(this.expression(sourceOf(text)));
    if (whole) whole.isNumber = true;
    const symbols = symbolsOf([value]);
    const free = this.free.find(({ symbol }) => symbols.includes(symbol));
    if (free) throw new InputError(`${option} ${text}: it may not depend on the parameter ${free.name}`);
    return value;
  }

  column(name: string): NamedColumn | undefined {
    const known = this.columns.find((column) => column.name === name && !column.reduction && !column.masked);
    if (known) return known;
    const isObservable = this.observables.includes(name);
    if (isObservable && this.definitions.has(name) && !this.generating)
      return this.added({ name, derived: this.expanded(name, ({ text }) => this.ofData('--define', text)) });
    const place = this.table && findColumn(this.table, name);
    if (place === undefined) return isObservable && this.generating ? this.added({ name }) : undefined;
    return this.columns.find((column) => column.place === place) ?? this.added({ name, place });
  }

  /** Whether a name stands for a column of the table, or a formula of its columns, and for no list or parameter. */
  isColumn(name: string): boolean {
    if (this.parameters.some((parameter) => parameter.name === name) || !this.table) return false;
    const { tree } = this.definitions.get(name) ?? {};
    return tree ? tree.kind === 'call' : findColumn(this.table, name) !== undefined;
  }

  /** A column of categories. In generating events it need not exist yet. */
  category(source: Source): NamedColumn {
    const { tree } = source;
    const name = tree.kind === 'name' ? tree.name : refuse(source, "a column's name belongs here");
    return (
      this.column(name) ??
      (this.generating ? this.added({ name }) : refuse(source, `'${name}' is unknown: ${this.advice(name)}`))
    );
  }

  constraints({ constrain }: ModelOptions): Constraint[] {
    return assignmentsOf('constrain', constrain).map((assignment) => {
      const [mean = NaN, sigma = NaN] = numbersOf(assignment, 'P=MEAN:SIGMA', [2]);
      if (!(Number.isFinite(mean + sigma) && sigma > 0))
        throw new InputError(`${assignment.shown}: it needs a mean, and a sigma above 0`);
      const value = this.expression(sourceOf(assignment.name));
      if (this.columnsIn([value]).length > 0)
        throw new InputError(`${assignment.shown}: only parameters can be constrained`);
      return { name: assignment.name, value, mean, sigma };
    });
  }

  columnsIn(roots: readonly Expr[]): NamedColumn[] {
    const symbols = new Set(symbolsOf(roots));
    return this.columns.filter(({ symbol }) => symbols.has(symbol));
  }

  requireAllUsed(): void {
    const idle = this.free.find(({ name }) => !this.used.has(name));
    if (idle) throw new InputError(`the parameter ${idle.name} appears nowhere in the model`);
  }

  advice(name: string, asColumn = false): string {
    if (!this.table && asColumn) return `declare it with --range ${name}=LO:HI`;
    if (!this.table)
      return `declare a parameter with --param ${name}=START, or an observable with --range ${name}=LO:HI`;
    const { names } = this.table;
    const listed = names.length > 40 ? `${names.slice(0, 40).join(', ')}, …` : names.join(', ');
    const naming = names[0] === 'col1' ? ' (--columns names them)' : '';
    const columns = `the columns of ${this.table.name} are ${listed}${naming}`;
    return asColumn ? columns : `--param ${name}=START declares a parameter, and ${columns}`;
  }

  private added(column: Omit<NamedColumn, 'symbol'>): NamedColumn {
    this.columns.push({ ...column, symbol: Expr.symbol(column.name) });
    return this.columns[this.columns.length - 1];
  }

  private expanded<T>(name: string, use: (source: Source) => T): T {
    if (this.expanding.has(name)) throw new InputError(`--define ${name}: it is defined by itself`);
    this.expansions++;
    if (this.expansions > MOST_EXPANSIONS)
      throw new InputError(
        `--define ${name}: the model is too large: its definitions are expanded over ${MOST_EXPANSIONS} times`,
      );
    const source = this.definitions.get(name) as Source;
    this.expanding.add(name);
    const result = this.usage.within(source.tree, source.text, () => use(source));
    this.expanding.delete(name);
    return result;
  }

  private definedValue(name: string, local: Locals): Expr {
    const known = this.values.get(local) ?? new Map<string, Expr>();
    this.values.set(local, known);
    if (!known.has(name))
      known.set(
        name,
        this.expanded(name, (source) => this.expression(source, local)),
      );
    return known.get(name) as Expr;
  }

  private value(name: string, local: Locals): Expr | undefined {
    this.used.add(name);
    const parameter = this.parameters.find((candidate) => candidate.name === name);
    if (parameter) return parameter.symbol.sub(parameter.offset ?? 0);
    if (this.definitions.has(name) && !this.observables.includes(name)) return this.definedValue(name, local);
    if (CONSTANTS.has(name) && !this.table?.names.includes(name)) return undefined;
    const column = this.column(name);
    if (column) column.isNumber = true;
    return column?.symbol;
  }

  /** `list[i]`, `list[mask]`, or a reduction such as `sum(list)`. */
  private ofLists(call: Syntax & { kind: 'call' }, text: string, local: Locals): Expr | undefined {
    const { name, args } = call;
    if (name !== '[]' && !(isReduction(name) && args.length === 1 && call.named.size === 0)) return undefined;
    // A workspace's parameter, or a field of a .npy file, may have such a name itself.
    const whole = args[0].kind === 'name' && args[1]?.kind === 'number' ? `${args[0].name}[${args[1].value}]` : '';
    if (this.parameters.some((each) => each.name === whole) || (whole && this.table?.names.includes(whole)))
      return this.value(whole, local);
    const [list, index] = args.map((tree) => this.expression({ tree, text }, local));
    const fail = (cause: string): never => refuse({ tree: call, text }, cause);
    const operands = index ? [list, index] : [list];
    if (this.columnsIn([list]).length === 0 || !this.table) fail('it needs a column that holds lists');
    if (symbolsOf(operands).length > this.columnsIn(operands).length)
      fail('a formula of lists may not depend on a free parameter');
    const masked = this.columnsIn(operands).flatMap(({ symbol, masked }) => (masked ? [{ symbol, ...masked }] : []));
    if (masked.some(({ mask }) => mask !== masked[0].mask)) fail('its lists must be chosen by one and the same test');
    const [element, chooser] = substitute(operands, new Map(masked.map((each) => [each.symbol, each.element])));
    const mask = masked[0]?.mask;
    const label = this.columnsIn([element])
      .map((column) => column.name)
      .join(', ');
    if (chooser?.type === 'bool')
      return this.madeFrom(`${label}[…]`, { masked: { element, mask: mask ? mask.and(chooser) : chooser } });
    const by = chooser ? real(chooser) : (name as ReductionKind);
    const shown = chooser ? `${label}[${chooser.op === 'constant' ? chooser.value : '…'}]` : `${name}(${label})`;
    return this.madeFrom(shown, { reduction: { element: real(element), mask, by } });
  }

  /** The same formula of lists is one column, wherever it stands. */
  private madeFrom(name: string, making: Pick<NamedColumn, 'reduction' | 'masked'>): Expr {
    const keyOf = ({ reduction, masked }: typeof making): string =>
      Object.values(reduction ?? masked ?? {})
        .map((part) => (part instanceof Expr ? part.key : part))
        .join();
    return (this.columns.find((column) => keyOf(column) === keyOf(making)) ?? this.added({ name, ...making })).symbol;
  }

  private textComparison({ name, args }: Syntax & { kind: 'call' }, text: string): Expr | undefined {
    const literal = args.find(({ kind }) => kind === 'text');
    if ((name !== '==' && name !== '!=') || literal?.kind !== 'text') return undefined;
    const column = this.category({ tree: args[literal === args[0] ? 1 : 0], text });
    const same = column.symbol.eq((column.labels ??= new Labels()).code(literal.name));
    return name === '==' ? same : same.not();
  }
}
