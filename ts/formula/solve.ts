// Solving an expression for one of its symbols, where that can be done in closed form.
import { gradient } from './derivatives.js';
import { type Expr, real, select } from './expression.js';
import { nodesOf, substitute } from './graph.js';

/** Each square or absolute value doubles the solutions. */
const MOST_SOLUTIONS = 8;

export const valueAt = (value: Expr, x: Expr, place: Expr): Expr => substitute([value], new Map([[x, place]]))[0];
export const slopeOf = (value: Expr, x: Expr): Expr => gradient(value, [x])[0];

/** For each node under the root, its degree as a polynomial in x: 0 without x, and infinite if it is no polynomial. */
export function degreesIn(root: Expr, x: Expr): (node: Expr) => number {
  const degrees = new Map<Expr, number>([[x, 1]]);
  const degreeOf = (node: Expr): number => degrees.get(node) ?? 0;
  for (const node of nodesOf([root])) {
    const parts = node.args.map(degreeOf);
    if (parts.every((degree) => degree === 0)) continue;
    const [a, b = 0] = parts;
    if (node.op === 'add' || node.op === 'sub' || node.op === 'neg') degrees.set(node, Math.max(a, b));
    else if (node.op === 'mul' || (node.op === 'div' && b === 0)) degrees.set(node, a + b);
    else degrees.set(node, Infinity);
  }
  return degreeOf;
}

/** Where a polynomial of degree 2 in x is level. */
export function vertexOf(quadratic: Expr, x: Expr): Expr {
  const slope = slopeOf(quadratic, x);
  return valueAt(slope, x, real(0)).div(slopeOf(slope, x)).neg();
}

function polynomialSolutions(polynomial: Expr, degree: number, x: Expr, target: Expr): Expr[] {
  const slope = slopeOf(polynomial, x);
  if (degree === 1) return [target.sub(valueAt(polynomial, x, real(0))).div(slope)];
  const vertex = vertexOf(polynomial, x);
  const reach = target
    .sub(valueAt(polynomial, x, vertex))
    .mul(2)
    .div(slopeOf(slope, x))
    .sqrt();
  return [vertex.sub(reach), vertex.add(reach)];
}

const bothSigns = (size: Expr): Expr[] => (size.is(0) ? [size] : [size.neg(), size]);

/** The values of the node's operand at `side` that give it the target's value. */
function undone({ op, args }: Expr, side: number, target: Expr): Expr[] {
  const other = args[1 - side];
  switch (op) {
    case 'add':
      return [target.sub(other)];
    case 'sub':
      return [side === 0 ? target.add(other) : other.sub(target)];
    case 'mul':
      return args[0] === args[1] ? bothSigns(target.sqrt()) : [target.div(other)];
    case 'div':
      return [side === 0 ? target.mul(other) : other.div(target)];
    case 'pow':
      return [side === 0 ? target.pow(real(1).div(other)) : target.log().div(other.log())];
    case 'neg':
      return [target.neg()];
    case 'abs':
      return bothSigns(target);
    case 'sqrt':
      return [select(target.lt(0), NaN, target.square())];
    case 'exp':
      return [target.log()];
    case 'log':
      return [target.exp()];
    default:
      return [];
  }
}

/** The values of x at which `value` equals `target`; none if they have no closed form. Some may come out NaN. */
export function solutionsOf(value: Expr, x: Expr, target: Expr = real(0)): Expr[] {
  const degreeOf = degreesIn(value, x);
  let node = value;
  let targets = [target];
  while (node !== x) {
    const current = node;
    // Such a value is, within rounding, the one that its derivative is taken by.
    if (current.op === 'ruled' && current.args.length === 3 && current.args[2].is(1)) {
      node = current.args[1];
      continue;
    }
    const holders = [...new Set(current.args.filter((arg) => degreeOf(arg) > 0))];
    const isRepeated = current.args[0] === current.args[1] && current.op !== 'mul';
    if (holders.length !== 1 || isRepeated) {
      const degree = degreeOf(current);
      return degree === 1 || degree === 2
        ? targets.flatMap((each) => polynomialSolutions(current, degree, x, each))
        : [];
    }
    targets = targets.flatMap((each) => undone(current, current.args.indexOf(holders[0]), each));
    if (targets.length === 0 || targets.length > MOST_SOLUTIONS) return [];
    node = holders[0];
  }
  return targets;
}
