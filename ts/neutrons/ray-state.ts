// Values that live in variables only where a branch or a loop needs it. Along straight code they stay expressions, so
// that constants fold and what several components work out alike is worked out once.
import { type Expr, real, type Value } from '../formula/expression.js';
import type { ProgramBuilder, Variable } from '../formula/program.js';

interface Cell {
  variable: Variable;
  /** What it holds, where that is known as an expression. */
  known?: Expr;
  /** Whether the variable lags behind. */
  stale: boolean;
  changes: number;
}

export class RayState {
  private readonly cells: Cell[];

  constructor(builder: ProgramBuilder, count: number) {
    this.cells = Array.from({ length: count }, () => ({
      variable: builder.variable(0),
      known: real(0),
      stale: false,
      changes: 0,
    }));
  }

  get(index: number): Expr {
    return (this.cells[index].known ??= this.cells[index].variable.value);
  }

  set(index: number, value: Value): void {
    const cell = this.cells[index];
    if (cell.known?.key !== real(value).key)
      Object.assign(cell, { known: real(value), stale: true, changes: cell.changes + 1 });
  }

  store(): void {
    for (const cell of this.cells) {
      if (cell.stale) cell.variable.value = cell.known!;
      cell.stale = false;
    }
  }

  /** Wraps a whole branching or looping statement. */
  around(statement: () => void): void {
    this.store();
    const changes = this.cells.map((cell) => cell.changes);
    statement();
    this.cells.forEach((cell, i) => (cell.known = cell.changes === changes[i] ? cell.known : undefined));
  }

  /** Wraps a block that only reads. */
  reading<T>(block: () => T): T {
    const known = this.cells.map((cell) => cell.known);
    const result = block();
    this.cells.forEach((cell, i) => (cell.known = known[i]));
    return result;
  }

  /** Wraps one of its blocks. A block that repeats knows nothing at its start. */
  within(block: () => void, repeats: boolean): void {
    const known = this.cells.map((cell) => cell.known);
    if (repeats) for (const cell of this.cells) cell.known = undefined;
    block();
    this.store();
    this.cells.forEach((cell, i) => (cell.known = known[i]));
  }
}
