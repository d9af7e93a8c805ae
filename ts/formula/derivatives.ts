// Automatic derivatives in reverse mode. They are expressions too, so they share work with the value.
import { apply, bool, Expr, real, select, sumOver } from './expression.js';
import { dependence, dependenceOn, frontier, nodesOf } from './graph.js';

const TWO_OVER_ROOT_PI = 1.1283791670955126;

/** `value` where `guard` holds, and zero elsewhere: so that a NaN on the side that a select drops stays there. */
interface Adjoint {
  guard: Expr;
  value: Expr;
}

/** An operand, what the node's adjoint gives it, and when. */
type Share = [operand: Expr, share: () => Expr, when?: Expr];

const plain = ({ guard, value }: Adjoint): Expr => select(guard, value, 0);

const GROWING = new Set(['add', 'sub', 'neg', 'mul', 'pow', 'select']);

/**
 * A test of where an operand is finite, for those that grow as an exponential does. Far from its step,
 * 1 / (1 + exp(x)) is a true zero, and its derivative must not be 0 × ∞.
 */
function overflowGuards(): (operand: Expr) => Expr {
  const mayOverflow = dependence(
    ({ op }) => op === 'exp' || op === 'expm1',
    ({ op, args }) => (GROWING.has(op) ? args : []),
  );
  return (operand) => (mayOverflow(operand) ? operand.abs().lt(Infinity) : bool(1));
}

function shares(
  node: Expr,
  adjoint: Expr,
  varies: (node: Expr) => boolean,
  whereFinite: (operand: Expr) => Expr,
): Share[] {
  const [a, b, c] = node.args;
  const one = real(1);
  const times = (operand: Expr, partial: () => Expr, when?: Expr): Share => [
    operand,
    () => adjoint.mul(partial()),
    when,
  ];
  const over = (divisor: () => Expr): Share[] => [[a, () => adjoint.div(divisor())]];
  const choice = (test: Expr, first: Expr, second: Expr): Share[] => [
    times(first, () => one, test),
    times(second, () => one, test.not()),
  ];
  switch (node.op) {
    case 'add':
      return [times(a, () => one), times(b, () => one)];
    case 'sub':
      return [times(a, () => one), times(b, () => real(-1))];
    case 'neg':
      return [times(a, () => real(-1))];
    case 'mul':
      return a === b ? [[a, () => adjoint.mul(2).mul(a)]] : [times(a, () => b), times(b, () => a)];
    case 'div':
      return [
        [a, () => adjoint.div(b)],
        [b, () => adjoint.div(b).mul(node).neg(), whereFinite(b)],
      ];
    case 'abs':
      return [[a, () => select(a.lt(0), adjoint.neg(), adjoint)]];
    case 'sqrt':
      // At 0 the slope is taken as 0: √(p·x) does not depend on p where x is 0.
      return [[a, () => adjoint.mul(0.5).div(node), a.ne(0)]];
    case 'cbrt':
      return over(() => node.square().mul(3));
    case 'exp':
      return [times(a, () => node, whereFinite(a))];
    case 'expm1':
      return [times(a, () => node.add(1))];
    case 'log':
      return over(() => a);
    case 'log1p':
      return over(() => a.add(1));
    case 'pow': {
      const isRegular = a.ne(0).and(whereFinite(a));
      return [times(a, () => b.mul(node).div(a), isRegular), times(b, () => node.mul(a.log()), isRegular)];
    }
    case 'sin':
      return [times(a, () => a.cos())];
    case 'cos':
      return [times(a, () => a.sin().neg())];
    case 'tan':
      return [times(a, () => node.square().add(1))];
    case 'asin':
      return over(() => one.sub(a.square()).sqrt());
    case 'acos':
      return over(() => one.sub(a.square()).sqrt().neg());
    case 'atan2': {
      const squared = a.square().add(b.square());
      return [times(a, () => b.div(squared)), times(b, () => a.div(squared).neg())];
    }
    case 'erf':
    case 'erfc':
      return [
        times(a, () => apply('exp', a.square().neg()).mul(node.op === 'erf' ? TWO_OVER_ROOT_PI : -TWO_OVER_ROOT_PI)),
      ];
    case 'min':
      return choice(b.lt(a), b, a);
    case 'max':
      return choice(a.lt(b), b, a);
    case 'select':
      return choice(a, b, c);
    case 'ruled':
      return node.args.flatMap((input, i) => (i % 2 ? [times(input, () => node.args[i + 1])] : []));
    case 'sum': {
      const inLoop = dependenceOn([a]);
      const outside = frontier([c], (part) => !inLoop(part), differentiable).filter(varies);
      return gradient(c, outside).map((partial, i) => times(outside[i], () => sumOver(a, b, partial)));
    }
    default:
      return [];
  }
}

/** The operands through which a derivative flows. */
export function differentiable(node: Expr): readonly Expr[] {
  if (node.type !== 'real' || node.op === 'floor' || node.op === 'load') return [];
  return node.op === 'ruled' ? node.args.filter((_, i) => i % 2) : node.args;
}

/** ∂output/∂input for each input. Inputs may be any nodes, and are held independent of one another. */
export function gradient(output: Expr, inputs: readonly Expr[]): Expr[] {
  const leaves = new Set(inputs);
  const varies = dependenceOn(leaves, differentiable);
  const whereFinite = overflowGuards();
  const adjoints = new Map<Expr, Adjoint>([[output, { guard: bool(1), value: real(1) }]]);
  const below = (node: Expr): readonly Expr[] => (leaves.has(node) ? [] : differentiable(node).filter(varies));
  for (const node of nodesOf([output], below).reverse()) {
    const adjoint = adjoints.get(node);
    if (!adjoint || below(node).length === 0) continue;
    for (const [operand, share, when] of shares(node, adjoint.value, varies, whereFinite)) {
      if (!varies(operand)) continue;
      const added = { guard: when ? adjoint.guard.and(when) : adjoint.guard, value: share() };
      const before = adjoints.get(operand);
      if (!before) adjoints.set(operand, added);
      else if (before.guard.key === added.guard.key) before.value = before.value.add(added.value);
      else adjoints.set(operand, { guard: before.guard.or(added.guard), value: plain(before).add(plain(added)) });
    }
  }
  return inputs.map((input) => (adjoints.has(input) ? plain(adjoints.get(input) as Adjoint) : real(0)));
}
