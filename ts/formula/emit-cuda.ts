// A schedule as C++ for one item to a thread: for NVRTC, and for the host's compiler in the `native` sidecar.
// sidecar/programs/ has what comes before and after it.
import { ELEMENTARY, type Operation } from './expression.js';
import { CUDA_AFTER, CUDA_BEFORE } from './libraries.js';
import type { ArraySlot, Operand, Schedule, Step } from './schedule.js';

const TYPES = { real: 'f64', int: 'i32', bool: 'bool', block: 'Tuple<u32, 4>' };
const SIGNS: Partial<Record<Operation, string>> = {
  add: '+',
  sub: '-',
  mul: '*',
  div: '/',
  lt: '<',
  le: '<=',
  eq: '==',
  and: '&',
  intAnd: '&',
  or: '|',
};
const WRAPPING: Partial<Record<Operation, string>> = { intAdd: '+', intSub: '-', intMul: '*' };
const CALLS: Partial<Record<Operation, string>> = {
  abs: '::fabs',
  sqrt: '::sqrt',
  floor: '::floor',
  min: 'lesser',
  max: 'greater',
  toReal: 'f64',
  neg: '-',
  not: '!',
};

function text({ name, type, constant }: Operand): string {
  if (constant === undefined) return name;
  if (type !== 'real') return `${TYPES[type]}(${constant})`;
  if (Number.isNaN(constant)) return 'math::detail::notANumber()';
  const size = Number.isFinite(constant) ? Math.abs(constant).toExponential() : 'math::detail::infinity()';
  return constant < 0 || Object.is(constant, -0) ? `(-${size})` : size;
}

function computation(op: Operation, args: string[]): string {
  const [a, b, c] = args;
  if (SIGNS[op]) return `${a} ${SIGNS[op]} ${b}`;
  if (WRAPPING[op]) return `i32(u32(${a}) ${WRAPPING[op]} u32(${b}))`;
  if (op === 'select') return `${a} ? ${b} : ${c}`;
  return `${CALLS[op] ?? `${op in ELEMENTARY ? 'math' : 'program'}::${op}`}(${args.join(', ')})`;
}

const arrayOf = ({ slot }: ArraySlot): string => `launch.arrays[${slot}]`;
const counting = (index: Operand, count: Operand): string =>
  `for (i32 ${index.name} = 0; ${index.name} < ${text(count)}; ++${index.name})`;
const lines = (steps: Step[]): string => steps.map(line).join('\n');

function line(step: Step): string {
  const defined = (result: Operand, value: string): string => `const ${TYPES[result.type]} ${result.name} = ${value};`;
  switch (step.kind) {
    case 'compute':
      return defined(step.result, computation(step.op, step.args.map(text)));
    case 'number':
      return defined(step.result, `${TYPES[step.result.type]}(numbers[${step.slot}])`);
    case 'load':
      return defined(step.result, `program::load<${step.array.type}>(${arrayOf(step.array)}, ${text(step.index)})`);
    case 'sums':
      return [
        ...step.totals.map(({ name }) => `f64 ${name} = 0;`),
        `${counting(step.index, step.count)} {`,
        lines(step.body),
        ...step.totals.map(({ name }, i) => `${name} = ${name} + ${text(step.terms[i])};`),
        '}',
      ].join('\n');
    case 'declare':
      return `${TYPES[step.result.type]} ${step.result.name} = ${text(step.value)};`;
    case 'copy':
      return defined(step.result, step.value.name);
    case 'assign':
      return `${step.variable.name} = ${text(step.value)};`;
    case 'if':
      return `if (${text(step.test)}) {\n${lines(step.then)}\n} else {\n${lines(step.otherwise)}\n}`;
    case 'loop':
      return `${counting(step.index, step.count)} {\n${lines(step.body)}\n}`;
    case 'break':
      return 'break;';
    case 'stop':
      return 'goto stopped;';
    case 'store':
      return `program::store<${step.array.type}>(${arrayOf(step.array)}, ${text(step.index)}, ${text(step.value)});`;
    case 'tally':
      return `program::tally(${arrayOf(step.array)}, copy, ${text(step.index)}, ${text(step.value)});`;
    case 'accumulate':
      return `sums[${step.sum}] = sums[${step.sum}] + ${text(step.value)};`;
  }
}

export const emitCuda = ({ numbers, sums, prologue, body }: Schedule, oneRow: boolean): string => `${CUDA_BEFORE}
namespace isobit {
constexpr int SUMS = ${sums};
ISOBIT_LANE void runLane(const ProgramLaunch& launch, i32 row, i32 first, i32 end, u32 copy, f64* sums) {
const f64* const numbers = program::numbersOf<${numbers.length}, ${oneRow}>(launch, row);
${lines(prologue)}
for (i32 item = first; item < end; item += PROGRAM_LANES) {
{
${lines(body)}
}
stopped:;
}
}
}
${CUDA_AFTER}`;
