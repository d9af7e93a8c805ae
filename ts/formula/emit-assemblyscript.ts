// A schedule as AssemblyScript for two items to a vector. Branches and loops run under masks, one for each block.
// A varying integer fills both halves of its 64-bit lane, so that its comparisons give masks as wide as a real's.
// wasm/formula/ has the functions that it calls. The loops of items and of sums test at their end: V8 hoists
// nothing out of a loop that tests first, and would build each constant vector anew in every round.
import { range } from '../numeric/linalg.js';
import { ELEMENTARY, type Operation, type ValueType } from './expression.js';
import { ASSEMBLYSCRIPT_LIBRARY } from './libraries.js';
import type { ArraySlot, Operand, Schedule, Step } from './schedule.js';

const TYPES = { real: 'f64', int: 'i32', bool: 'bool', block: 'v128' };
const SHIFTS = { f64: 3, i64: 3, f32: 2, i32: 2 };
type ByOperation = Partial<Record<Operation, string>>;
const SIGNS: ByOperation = {
  add: '+',
  sub: '-',
  mul: '*',
  div: '/',
  intAdd: '+',
  intSub: '-',
  intMul: '*',
  intAnd: '&',
  lt: '<',
  le: '<=',
  eq: '==',
  and: '&&',
  or: '||',
};
const SCALAR_CALLS: ByOperation = {
  neg: '-',
  not: '!',
  abs: 'abs<f64>',
  sqrt: 'sqrt<f64>',
  floor: 'floor<f64>',
  toReal: 'f64',
  toInt: 'i32',
  quotient: 'quotient',
};
const VECTOR_CALLS: ByOperation = {
  ...Object.fromEntries('add sub mul div neg abs sqrt floor'.split(' ').map((op) => [op, `f64x2.${op}`])),
  ...Object.fromEntries('and or not'.split(' ').map((op) => [op, `v128.${op}`])),
  intAdd: 'i32x4.add',
  intSub: 'i32x4.sub',
  intMul: 'i32x4.mul',
  intAnd: 'v128.and',
};
const COMPARISONS: Partial<Record<ValueType, ByOperation>> = {
  real: { lt: 'f64x2.lt', le: 'f64x2.le', eq: 'f64x2.eq', min: 'f64x2.pmin', max: 'f64x2.pmax' },
  int: { lt: 'i32x4.lt_s', le: 'i32x4.le_s', eq: 'i32x4.eq', min: 'i32x4.min_s', max: 'i32x4.max_s' },
};
/** The maths that wasm/formula/ has for vectors. The rest goes lane by lane. */
const VECTOR_MATHS: readonly string[] = ['exp', 'log', 'sin', 'cos', 'pow', 'atan2', 'asin'];
/** Each inlined use of those adds up to so many local variables, and a function of WebAssembly may have 50,000. */
const LOCALS = { ofInlinedMaths: 100, most: 45_000 };
/** The same maths as functions of their own, for a program that is too long to inline them. */
const MATHS_APART = VECTOR_MATHS.map((op) => {
  const names = op === 'pow' || op === 'atan2' ? ['a', 'b'] : ['a'];
  return `function ${op}Apart(${names.map((name) => `${name}: v128`).join(', ')}): v128 { return ${op}Both(${names.join(', ')}); }`;
}).join('\n');

function scalar({ name, type, constant }: Operand): string {
  if (constant === undefined) return name;
  if (type !== 'real') return type === 'int' ? `i32(${constant})` : String(constant !== 0);
  const size = Number.isFinite(constant) ? Math.abs(constant).toExponential() : String(Math.abs(constant));
  return `f64(${constant < 0 || Object.is(constant, -0) ? '-' : ''}${size})`;
}

function vector(operand: Operand): string {
  if (operand.varying) return operand.name;
  if (operand.type === 'bool') return `i32x4.splat(-i32(${scalar(operand)}))`;
  return `${operand.type === 'int' ? 'i32x4' : 'f64x2'}.splat(${scalar(operand)})`;
}

function lane(operand: Operand, which: number): string {
  if (!operand.varying) return scalar(operand);
  if (operand.consecutive) return `(${operand.name}First + ${which})`;
  return operand.type === 'int'
    ? `i32x4.extract_lane(${operand.name}, ${2 * which})`
    : `f64x2.extract_lane(${operand.name}, ${which})`;
}

function scalarComputation(op: Operation, args: Operand[]): string {
  const [a, b, c] = args.map(scalar);
  if (SIGNS[op]) return `${a} ${SIGNS[op]} ${b}`;
  if (op === 'min' || op === 'max') return `${op === 'min' ? `${b} < ${a}` : `${a} < ${b}`} ? ${b} : ${a}`;
  if (op === 'select') return `${a} ? ${b} : ${c}`;
  if (op === 'word') return `f64x2.extract_lane(${word(args)}, 0)`;
  return `${SCALAR_CALLS[op] ?? `${op}One`}(${args.map(scalar).join(', ')})`;
}

/** Words 0 and 2 of both lanes' blocks are in one vector, and words 1 and 3 in another. */
function word([{ name }, { constant = 0 }]: Operand[]): string {
  return `${constant < 2 ? 'lowUniforms' : 'highUniforms'}(${name}${constant % 2 ? 'Odd' : ''})`;
}

function vectorComputation(op: Operation, args: Operand[]): string {
  const [a, b, c] = args.map(vector);
  const builtin = VECTOR_CALLS[op] ?? COMPARISONS[args[0].type]?.[op];
  if (op === 'select') return `v128.bitselect(${b}, ${c}, ${a})`;
  if (op === 'word') return word(args);
  if (builtin || !(op in ELEMENTARY) || VECTOR_MATHS.includes(op))
    return `${builtin ?? `${op}Both`}(${args.map(vector).join(', ')})`;
  return `reals(${[0, 1].map((which) => `${op}One(${args.map((arg) => lane(arg, which)).join(', ')})`).join(', ')})`;
}

const address = ({ slot, type }: ArraySlot, index: string): string =>
  `array${slot} + (usize(${index}) << ${SHIFTS[type]})`;

function loading(array: ArraySlot, index: Operand): string {
  const within = (which: number): string => address(array, `min<u32>(${lane(index, which)}, last${array.slot})`);
  const one = (which: number): string => `${array.type === 'f32' ? 'f64' : ''}(load<${array.type}>(${within(which)}))`;
  if (!index.varying) return one(0);
  // The second lane may lie in the padding that follows every array.
  if (index.consecutive && array.type === 'f64') return `v128.load(${within(0)}, 0, 8)`;
  return `${array.type === 'i32' ? 'ints' : 'reals'}(${one(0)}, ${one(1)})`;
}

const escapes = (steps: Step[], kind: 'break' | 'stop'): boolean =>
  steps.some(
    (step) =>
      step.kind === kind ||
      (step.kind === 'if' && escapes([...step.then, ...step.otherwise], kind)) ||
      (step.kind === 'loop' && kind === 'stop' && escapes(step.body, kind)),
  );

class Emitter {
  readonly lines: string[] = [];
  /** The mask of each open block. Every block is the body of a loop statement, so `break` leaves it. */
  private readonly masks = [{ name: 'live', isLoop: false }];
  private maskCount = 0;
  mathsCalls = 0;

  constructor(readonly inlinesMaths: boolean) {}

  get locals(): number {
    return this.lines.length + LOCALS.ofInlinedMaths * this.mathsCalls;
  }

  steps(steps: Step[]): void {
    for (const step of steps) this.step(step);
  }

  private get mask(): string {
    return this.masks[this.masks.length - 1].name;
  }

  private define({ name, type, varying }: Operand, value: string): void {
    this.lines.push(`let ${name}: ${varying ? 'v128' : TYPES[type]} = ${value};`);
  }

  private step(step: Step): void {
    const { lines, mask } = this;
    switch (step.kind) {
      case 'compute':
        return this.compute(step);
      case 'number':
        return this.define(step.result, `${TYPES[step.result.type]}(load<f64>(numbers, ${8 * step.slot}))`);
      case 'load':
        return this.define(step.result, loading(step.array, step.index));
      case 'sums':
        for (const total of step.totals) this.define(total, total.varying ? 'f64x2.splat(0)' : '0');
        lines.push(`let ${step.index.name} = 0;`, `if (${scalar(step.count)} > 0) do {`);
        this.steps(step.body);
        step.totals.forEach(({ name, varying }, i) =>
          lines.push(
            varying ? `${name} = f64x2.add(${name}, ${step.terms[i].name});` : `${name} += ${scalar(step.terms[i])};`,
          ),
        );
        return void lines.push(`} while (++${step.index.name} < ${scalar(step.count)});`);
      case 'declare':
      case 'copy':
        return this.define(step.result, vector(step.value));
      case 'assign': {
        const [{ name }, value] = [step.variable, vector(step.value)];
        return void lines.push(`${name} = ${step.nested ? `v128.bitselect(${value}, ${name}, ${mask})` : value};`);
      }
      case 'if':
        this.branch(`v128.and(${mask}, ${vector(step.test)})`, step.then);
        this.branch(`v128.andnot(${mask}, ${vector(step.test)})`, step.otherwise);
        return this.leaveIfEmpty(step);
      case 'loop':
        return this.loop(step);
      case 'break':
      case 'stop':
        return this.escape(step.kind, mask);
      case 'store':
      case 'tally':
        return this.write(step);
      case 'accumulate':
        return void lines.push(`sum${step.sum} = f64x2.add(sum${step.sum}, v128.and(${vector(step.value)}, ${mask}));`);
    }
  }

  private compute({ result, op, args }: Step & { kind: 'compute' }): void {
    if (op === 'philox') {
      this.lines.push(
        `let ${result.name} = philoxBoth(${args.map(vector).join(', ')});`,
        `let ${result.name}Odd = oddWords;`,
      );
      return;
    }
    if (result.varying && VECTOR_MATHS.includes(op)) {
      this.mathsCalls++;
      if (!this.inlinesMaths) return this.define(result, `${op}Apart(${args.map(vector).join(', ')})`);
    }
    this.define(result, (result.varying ? vectorComputation : scalarComputation)(op, args));
    if (result.consecutive) this.lines.push(`let ${result.name}First = ${lane(args[0], 0)} + ${lane(args[1], 0)};`);
  }

  private open(lanes: string, isLoop: boolean): string {
    const name = `mask${this.maskCount++}`;
    this.lines.push(`let ${name} = ${lanes};`);
    this.masks.push({ name, isLoop });
    return name;
  }

  private branch(lanes: string, steps: Step[]): void {
    if (steps.length === 0) return;
    const mask = this.open(lanes, false);
    // A lone break or stop only changes masks, which is cheaper than a branch that may be mispredicted.
    const bare = steps.length === 1 && (steps[0].kind === 'break' || steps[0].kind === 'stop');
    if (!bare) this.lines.push(`if (v128.any_true(${mask})) do {`);
    this.steps(steps);
    if (!bare) this.lines.push('} while (false);');
    this.masks.pop();
  }

  private loop(step: Step & { kind: 'loop' }): void {
    const { index, count, body } = step;
    const mask = this.open(this.mask, true);
    this.lines.push(
      `for (let ${index.name} = 0; ${count.varying ? 'true' : `${index.name} < ${scalar(count)}`}; ${index.name}++) {`,
    );
    if (count.varying) this.lines.push(`${mask} = v128.and(${mask}, i32x4.lt_s(${vector(index)}, ${count.name}));`);
    this.lines.push(`if (!v128.any_true(${mask})) break;`);
    this.steps(body);
    this.lines.push('}');
    this.masks.pop();
    this.leaveIfEmpty(step);
  }

  private leaveIfEmpty(step: Step): void {
    if (escapes([step], 'break') || escapes([step], 'stop'))
      this.lines.push(`if (!v128.any_true(${this.mask})) break;`);
  }

  /** Takes the lanes out of every block up to the loop's, or the item's. The innermost goes last: it names them. */
  private escape(kind: 'break' | 'stop', lanes: string): void {
    const outermost = kind === 'stop' ? 0 : this.masks.findLastIndex(({ isLoop }) => isLoop);
    for (const { name } of this.masks.slice(outermost)) this.lines.push(`${name} = v128.andnot(${name}, ${lanes});`);
  }

  private write({ kind, array, index, value }: Step & { kind: 'store' | 'tally' }): void {
    if (kind === 'tally') {
      const place = ['array', 'length', 'copies'].map((name) => name + array.slot);
      return void this.lines.push(`tallyBoth(${[...place, vector(index), vector(value), this.mask].join(', ')});`);
    }
    for (const which of [0, 1]) {
      const action = `store<${array.type}>(${address(array, lane(index, which))}, ${array.type}(${lane(value, which)}))`;
      const wanted = `i32x4.extract_lane(${this.mask}, ${2 * which}) && u32(${lane(index, which)}) < length${array.slot}`;
      this.lines.push(`if (${wanted}) ${action};`);
    }
  }
}

function emitted(steps: Step[], inlinesMaths = true): Emitter {
  const emitter = new Emitter(inlinesMaths);
  emitter.steps(steps);
  return inlinesMaths && emitter.locals > LOCALS.most ? emitted(steps, false) : emitter;
}

/** Whether steps do the same for every item, and write nothing but their sums. */
const isStraight = (steps: Step[]): boolean =>
  steps.every((step) =>
    step.kind === 'sums'
      ? isStraight(step.body)
      : ['load', 'accumulate'].includes(step.kind) || (step.kind === 'compute' && step.op !== 'philox'),
  );

/**
 * The maths are long chains of operations that each wait for the last. A processor overlaps them only if they stand
 * side by side, so a short, straight program takes so many pairs of items at once, step by step.
 */
const STREAMS = { count: 2, mostLocals: 2500 };

/** The names that each stream has its own of: an item's place and mask, its sums, and the vectors of its steps. */
const PER_STREAM = /\b(?:item|itemFirst|live|sum\d+|t\d+(?:First)?)\b/g;

/** Each line that names something of an item's own, once for each stream. */
function inStreams(lines: readonly string[], streams: number): string {
  const vectors = new Set(lines.flatMap((line) => /^let (t\d+): v128/.exec(line)?.[1] ?? []));
  const isOwn = (name: string): boolean => name[0] !== 't' || vectors.has(name.replace('First', ''));
  const copyOf = (line: string, stream: number): string =>
    line.replace(PER_STREAM, (name) => (stream > 0 && isOwn(name) ? `${name}In${stream}` : name));
  return lines.flatMap((line) => [...new Set(range(streams).map((stream) => copyOf(line, stream)))]).join('\n');
}

/** The function is a `ProgramEntry` of kernels/formula/program.hpp. */
export function emitAssemblyScript({ arrays, sums, prologue, body }: Schedule): string {
  const places = arrays.map(
    (_, slot) =>
      `let array${slot} = arrayAddress(launch, ${slot}, copy), copies${slot} = copyMask(launch, ${slot}), length${slot} = arrayLength(launch, ${slot}), last${slot} = max<u32>(length${slot}, 1) - 1;`,
  );
  const forEachItem = emitted(body);
  const gainsByStreams =
    sums > 0 && forEachItem.mathsCalls > 0 && forEachItem.locals < STREAMS.mostLocals && isStraight(body);
  const streams = gainsByStreams ? STREAMS.count : 1;
  const suffixOf = (stream: number): string => (stream > 0 ? `In${stream}` : '');
  const eachStream = (line: (suffix: string, lane: number) => string): string =>
    range(streams)
      .map((stream) => line(suffixOf(stream), 2 * stream))
      .join('\n');
  const eachSum = (line: (name: string, sum: number, lane: number) => string): string =>
    range(sums)
      .map((sum) => eachStream((suffix, lane) => line(`sum${sum}${suffix}`, sum, lane)))
      .join('\n');
  const stride = sums > 0 ? 'LANES' : 2;
  const opening = [
    'let item = i32x4.add(i32x4.splat(itemFirst), i32x4(0, 0, 1, 1));',
    'let live = i32x4.lt_s(item, i32x4.splat(end));',
    'do {',
  ];
  return `${ASSEMBLYSCRIPT_LIBRARY}${forEachItem.inlinesMaths ? '' : MATHS_APART}
export function run(launch: usize, numbers: usize, row: i32, first: i32, end: i32, copy: u32, sums: usize): void {
${places.join('\n')}
${emitted(prologue).lines.join('\n')}
for (let pair = 0; pair < ${sums > 0 ? 'LANES' : 1}; pair += ${2 * streams}) {
${eachSum((name) => `let ${name} = f64x2.splat(0);`)}
let next = first + pair;
if (next < end) do {
${eachStream((suffix, lane) => `let itemFirst${suffix} = next + ${lane};`)}
${inStreams([...opening, ...forEachItem.lines], streams)}
} while (false);
} while ((next += ${stride}) < end);
${eachSum((name, sum, lane) => `v128.store(sums + usize(8 * (${sum} * LANES + pair + ${lane})), ${name});`)}
}
}
`;
}
