export { apply, bool, Expr, int, real, select, uniforms, type Value } from './expression.js';
export { f, formula } from './formula.js';
