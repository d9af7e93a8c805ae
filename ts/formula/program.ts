// Programs: what one item does, as statements over expressions. A backend runs a program for many items at once.
import { bool, Expr, int, real, type Value, type ValueType } from './expression.js';

export type ArrayType = 'f64' | 'f32' | 'i32';

export interface ProgramArray {
  name: string;
  role: 'input' | 'output' | 'tally';
  type: ArrayType | 'i64';
  symbol: Expr;
}

export interface Block {
  parent?: Block;
  statements: Statement[];
}

/** `variable` is a symbol that names it; `result` and `index` are symbols that the statement defines. */
export type Statement =
  | { kind: 'declare' | 'assign'; variable: Expr; value: Expr }
  | { kind: 'read'; variable: Expr; result: Expr }
  | { kind: 'if'; test: Expr; then: Block; otherwise: Block }
  | { kind: 'loop'; index: Expr; count: Expr; body: Block }
  | { kind: 'break' | 'stop' }
  | { kind: 'store' | 'tally'; array: ProgramArray; index: Expr; value: Expr }
  | { kind: 'accumulate'; sum: number; value: Expr };

export interface Program {
  /** For run.json's table of times, as in "fitting.likelihood". */
  name: string;
  item: Expr;
  row: Expr;
  parameters: Expr[];
  arrays: ProgramArray[];
  sums: number;
  body: Block;
}

export interface Variable {
  /** Reading gives what it holds at this point of the program. */
  get value(): Expr;
  set value(value: Value);
}

export class ProgramBuilder {
  /** The item's place in this run, an integer from 0. */
  readonly item = Expr.symbol('item', 'int');
  /** Which set of parameter values this is, an integer from 0. */
  readonly row = Expr.symbol('row', 'int');
  private readonly parameters: Expr[] = [];
  private readonly arrays: ProgramArray[] = [];
  private readonly body: Block = { statements: [] };
  private block = this.body;
  private sums = 0;
  private loops = 0;

  static build(name: string, describe: (program: ProgramBuilder) => void): Program {
    const builder = new ProgramBuilder();
    describe(builder);
    const { item, row, parameters, arrays, sums, body } = builder;
    return { name, item, row, parameters, arrays, sums, body };
  }

  /**
   * A real number given to each run, so that changing it compiles nothing. What depends on parameters alone is
   * computed once, on the host. A symbol made elsewhere may be adopted.
   */
  parameter(name: string | Expr): Expr {
    const symbol = typeof name === 'string' ? Expr.symbol(name) : name;
    this.parameters.push(symbol);
    return symbol;
  }

  /** An array to read. Reading outside it is harmless, and gives a value that may differ between backends. */
  input(name: string | Expr, type: ArrayType = 'f64'): (index: Value) => Expr {
    const { symbol } = this.array(name, 'input', type);
    return (index) => load(symbol, index, type);
  }

  /** An array to write. Writing outside it does nothing. No two items may write one element. */
  output(name: string | Expr, type: ArrayType = 'f64'): (index: Value, value: Value) => void {
    const array = this.array(name, 'output', type);
    return (index, value) =>
      this.add({ kind: 'store', array, index: int(index), value: type === 'i32' ? int(value) : real(value) });
  }

  /**
   * An `i64` array to add to, from any item. The value is rounded toward zero and saturates; the sum wraps. Adding
   * outside the array does nothing.
   */
  tally(name: string | Expr): (index: Value, value: Value) => void {
    const array = this.array(name, 'tally', 'i64');
    return (index, value) => this.add({ kind: 'tally', array, index: int(index), value: real(value) });
  }

  /** A sum over the items of each row, in a tree fixed by their number. A run gives the sums in this order. */
  sum(): (term: Value) => void {
    const sum = this.sums++;
    return (term) => this.add({ kind: 'accumulate', sum, value: real(term) });
  }

  /** Its type is that of its first value; a JavaScript number makes it real. */
  variable(initial: Value): Variable {
    const type: ValueType = typeof initial === 'number' ? 'real' : initial.type;
    const convert = type === 'int' ? int : type === 'bool' ? bool : real;
    const variable = Expr.symbol('variable', type);
    const add = this.add.bind(this);
    add({ kind: 'declare', variable, value: convert(initial) });
    return {
      get value(): Expr {
        const result = Expr.symbol('a variable', type);
        add({ kind: 'read', variable, result });
        return result;
      },
      set value(value: Value) {
        add({ kind: 'assign', variable, value: convert(value) });
      },
    };
  }

  if(condition: Value, then: () => void, otherwise: () => void = () => {}): void {
    const test = bool(condition);
    if (test.op === 'constant') (test.is(0) ? otherwise : then)();
    else this.add({ kind: 'if', test, then: this.nested(then), otherwise: this.nested(otherwise) });
  }

  /** At most `count` rounds. The body gets the round's number, an integer from 0. */
  loop(count: Value, body: (round: Expr) => void): void {
    const index = Expr.symbol('a round', 'int');
    this.loops++;
    this.add({ kind: 'loop', index, count: int(count), body: this.nested(() => body(index)) });
    this.loops--;
  }

  /** Leaves the innermost loop. */
  break(when: Value = 1): void {
    if (this.loops === 0) throw new TypeError('a break stands outside every loop');
    this.if(when, () => this.add({ kind: 'break' }));
  }

  /** Ends this item. */
  stop(when: Value = 1): void {
    this.if(when, () => this.add({ kind: 'stop' }));
  }

  private add(statement: Statement): void {
    this.block.statements.push(statement);
  }

  private nested(describe: () => void): Block {
    const parent = this.block;
    const block = (this.block = { parent, statements: [] });
    describe();
    this.block = parent;
    return block;
  }

  private array(name: string | Expr, role: ProgramArray['role'], type: ProgramArray['type']): ProgramArray {
    const symbol = typeof name === 'string' ? Expr.symbol(name) : name;
    if (this.arrays.some((array) => array.name === symbol.name))
      throw new TypeError(`two arrays are named '${symbol.name}'`);
    this.arrays.push({ name: symbol.name, role, type, symbol });
    return this.arrays[this.arrays.length - 1];
  }
}

export const defineProgram = ProgramBuilder.build;

/** An element of the array that a symbol stands for. A program adopts the symbol with `input`. */
export const load = (array: Expr, index: Value, type: ArrayType = 'f64'): Expr =>
  Expr.node('load', type === 'i32' ? 'int' : 'real', [array, int(index)]);
