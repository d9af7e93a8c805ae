// Expressions on the host, with the bits that the backends give. For the few values that do not depend on the item.
import { ARITHMETIC, type Expr } from './expression.js';
import { nodesOf, valueOperands } from './graph.js';

type Arithmetic = (a: number, b: number, c: number) => number;
const [ADD, SUB, MUL, OTHER] = [0, 1, 2, 3];

/** A function from the inputs' values to the outputs'. Inputs may be any nodes, and must cover every symbol. */
export function evaluator(outputs: readonly Expr[], inputs: readonly Expr[]): (values: ArrayLike<number>) => number[] {
  const slots = new Map(inputs.map((input, i) => [input, i]));
  const nodes = nodesOf(outputs, (node) => (slots.has(node) ? [] : valueOperands(node))).filter(
    (node) => !slots.has(node),
  );
  const memory = new Float64Array(inputs.length + nodes.length);
  const steps: number[] = [];
  const functions: Arithmetic[] = [];
  nodes.forEach((node, i) => {
    const [a, b = a, c = a] = valueOperands(node).map((arg) => slots.get(arg) as number);
    slots.set(node, node.op === 'ruled' ? a : inputs.length + i);
    if (node.op === 'constant') memory[inputs.length + i] = node.value;
    else if (node.op in ARITHMETIC) {
      const kind = ['add', 'sub', 'mul'].indexOf(node.op);
      steps.push(kind < 0 ? OTHER + functions.length : kind, inputs.length + i, a, b, c);
      if (kind < 0) functions.push(ARITHMETIC[node.op as keyof typeof ARITHMETIC]);
    } else if (node.op !== 'ruled') throw new TypeError(`'${node.name || node.op}' has no value on the host`);
  });
  const tape = Int32Array.from(steps);
  const results = outputs.map((output) => slots.get(output) as number);

  return (values) => {
    for (let i = 0; i < inputs.length; i++) memory[i] = values[i];
    for (let at = 0; at < tape.length; at += 5) {
      const kind = tape[at];
      const a = memory[tape[at + 2]];
      const b = memory[tape[at + 3]];
      if (kind === MUL) memory[tape[at + 1]] = a * b;
      else if (kind === ADD) memory[tape[at + 1]] = a + b;
      else if (kind === SUB) memory[tape[at + 1]] = a - b;
      else memory[tape[at + 1]] = functions[kind - OTHER](a, b, memory[tape[at + 4]]);
    }
    // Not a typed array, which takes a microsecond to make.
    const answer: number[] = [];
    for (let i = 0; i < results.length; i++) answer.push(memory[results[i]]);
    return answer;
  };
}
