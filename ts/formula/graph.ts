// Walking and rewriting graphs of expressions. Every order here follows from the graph's shape alone.
import { Expr, rebuild } from './expression.js';

type Operands = (node: Expr) => readonly Expr[];

/** The operands that the value needs: a rule for derivatives is not among them. */
export const valueOperands: Operands = (node) => (node.op === 'ruled' ? [node.args[0]] : node.args);

/** Every node under the roots, each after its operands. */
export function nodesOf(roots: readonly Expr[], operands: Operands = (node) => node.args): Expr[] {
  const order: Expr[] = [];
  const seen = new Set<Expr>();
  const stack: [Expr, boolean][] = roots.map((root): [Expr, boolean] => [root, false]).reverse();
  for (let top = stack.pop(); top; top = stack.pop()) {
    const [node, expanded] = top;
    if (expanded) order.push(node);
    if (seen.has(node)) continue;
    seen.add(node);
    stack.push([node, true]);
    const args = operands(node);
    for (let i = args.length; i-- > 0;) stack.push([args[i], false]);
  }
  return order;
}

export const symbolsOf = (roots: readonly Expr[]): Expr[] => nodesOf(roots).filter(({ op }) => op === 'symbol');

/** A test of whether an expression holds any node that `isSource` picks. */
export function dependence(
  isSource: (node: Expr) => boolean,
  operands: Operands = (node) => node.args,
): (node: Expr) => boolean {
  const known = new Map<Expr, boolean>();
  return (root) => {
    if (!known.has(root))
      for (const node of nodesOf([root], (node) => (known.has(node) ? [] : operands(node))))
        if (!known.has(node)) known.set(node, isSource(node) || operands(node).some((arg) => known.get(arg)));
    return known.get(root) as boolean;
  };
}

export function dependenceOn(sources: Iterable<Expr>, operands?: Operands): (node: Expr) => boolean {
  const set = new Set(sources);
  return dependence((node) => set.has(node), operands);
}

/** The largest expressions that `accept` takes, leaving out constants. */
export function frontier(roots: readonly Expr[], accept: (node: Expr) => boolean, operands?: Operands): Expr[] {
  const below: Operands = (node) => (accept(node) ? [] : (operands?.(node) ?? node.args));
  return nodesOf(roots, below).filter((node) => node.op !== 'constant' && accept(node));
}

/** Rebuilds the graph from the leaves up. `change` gets each node with its operands already changed. What `isKept` picks stays whole. */
export function rewrite(
  roots: readonly Expr[],
  change: (node: Expr) => Expr,
  isKept?: (node: Expr) => boolean,
): Expr[] {
  const made = new Map<Expr, Expr>();
  const get = (node: Expr): Expr => made.get(node) as Expr;
  for (const node of nodesOf(roots, (node) => (isKept?.(node) ? [] : node.args)))
    made.set(node, isKept?.(node) ? node : change(rebuild(node, node.args.map(get))));
  return roots.map(get);
}

/** Puts values in the place of nodes, all at once. */
export function substitute(roots: readonly Expr[], values: ReadonlyMap<Expr, Expr>): Expr[] {
  const made = new Map<Expr, Expr>();
  const get = (node: Expr): Expr => made.get(node) as Expr;
  for (const node of nodesOf(roots, (node) => (values.has(node) ? [] : node.args)))
    made.set(node, values.get(node) ?? rebuild(node, node.args.map(get)));
  return roots.map(get);
}

/** A rough count of the machine operations in a node, without its operands. */
export function costOf({ op }: Expr): number {
  if (op === 'constant' || op === 'symbol' || op === 'ruled') return 0;
  if (op === 'div' || op === 'sqrt') return 8;
  return /^(exp|log|pow|a?sin|a?cos|a?tan|erf|cbrt|sum|philox)/.test(op) ? 45 : 1;
}
