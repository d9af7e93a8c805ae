// Rewritings that save work for each item. They change the rounding, and so are made before a backend is chosen.
import { type Expr, product, real, total } from './expression.js';
import { dependence, rewrite } from './graph.js';

type Test = (node: Expr) => boolean;

/** The most factors or terms that are taken apart. Shared ones may double with each level of a formula. */
const MOST_FACTORS = 256;
const MOST_TERMS = 16;

/** Whether its value jumps where a quotient is exact, as floor(x / 49) and x / 49 < 1 do, so that rounding would show. */
function jumpsAtTies(isPerItem: Test): Test {
  const holdsShared = dependence((node) => node.op === 'symbol' && !isPerItem(node));
  return (node) => node.op === 'floor' || (node.type === 'bool' && !holdsShared(node));
}

/** Divisions by what all items share become products, and shared factors are gathered. */
export function regroup(roots: readonly Expr[], isPerItem: Test): Expr[] {
  const split = (node: Expr): [Expr, Expr] => {
    if (!isPerItem(node)) return [node, real(1)];
    if (node.op !== 'mul' || node.args.every(isPerItem)) return [real(1), node];
    return isPerItem(node.args[0]) ? [node.args[1], node.args[0]] : [node.args[0], node.args[1]];
  };
  return rewrite(
    roots,
    (node) => {
      if (!isPerItem(node) || (node.op !== 'mul' && node.op !== 'div') || node.args.every(isPerItem)) return node;
      if (node.op === 'div' && isPerItem(node.args[1])) return node;
      const [[a, x], [b, y]] = [
        split(node.args[0]),
        split(node.op === 'div' ? real(1).div(node.args[1]) : node.args[1]),
      ];
      return a.mul(b).mul(x.mul(y));
    },
    jumpsAtTies(isPerItem),
  );
}

/** ln(value) as the part that differs between items and the part that does not. An exponential needs no logarithm. */
export function logarithmOf(value: Expr, isPerItem: Test): { perItem: Expr; shared: Expr } {
  const exponents: Expr[] = [];
  const factors: [Expr, boolean][] = [];
  let splits = 0;
  const gather = (node: Expr, below: boolean): void => {
    if (isPerItem(node) && (node.op === 'mul' || node.op === 'div') && splits < MOST_FACTORS) {
      splits++;
      gather(node.args[0], below);
      gather(node.args[1], below !== (node.op === 'div'));
    } else if (node.op === 'exp') exponents.push(below ? node.args[0].neg() : node.args[0]);
    else factors.push([node, below]);
  };
  gather(value, false);
  const part = (perItem: boolean): Expr => {
    const side = (below: boolean): Expr =>
      product(factors.filter(([node, where]) => where === below && isPerItem(node) === perItem).map(([node]) => node));
    return total(exponents.filter((node) => isPerItem(node) === perItem)).add(side(false).div(side(true)).log());
  };
  return { perItem: part(true), shared: part(false) };
}

/** In each chain of additions, the terms that `isLate` picks come last, so that the sum of the others can be shared. */
export function withTermsLast(roots: readonly Expr[], isLate: Test): Expr[] {
  /** Undefined beyond `most` terms. */
  const termsOf = (node: Expr, most: number): Expr[] | undefined => {
    if (most < 1) return undefined;
    if (!isLate(node) || (node.op !== 'add' && node.op !== 'sub')) return [node];
    const left = termsOf(node.args[0], most - 1);
    const right = left && termsOf(node.args[1], most - left.length);
    return right && [...left, ...right.map((term) => (node.op === 'sub' ? term.neg() : term))];
  };
  return rewrite(roots, (node) => {
    const terms = termsOf(node, MOST_TERMS - 1) ?? [];
    const early = terms.filter((term) => !isLate(term));
    return early.length > 1 ? total([...early, ...terms.filter(isLate)]) : node;
  });
}

/** w·(A ± B) becomes w·A ± w·B where A is early alone, B late alone and w neither, so that each product can be shared. */
export function withFactorsInside(roots: readonly Expr[], isEarly: Test, isLate: Test): Expr[] {
  return rewrite(roots, (node) => {
    if (node.op !== 'mul') return node;
    const [factor, both] = isLate(node.args[0]) ? node.args.toReversed() : node.args;
    if (isEarly(factor) || isLate(factor) || (both.op !== 'add' && both.op !== 'sub')) return node;
    const [a, b] = both.args;
    return isEarly(a) && !isLate(a) && isLate(b) && !isEarly(b) ? factor.mul(a)[both.op](factor.mul(b)) : node;
  });
}
