// Turns what a ray runs of an instrument's WebAssembly into C++ for a card, instruction by instruction. So both backends
// do the same operations in the same order, and the card's code keeps WebAssembly's bounds.
import { CUDA_AFTER, CUDA_BEFORE } from '../../../formula/libraries.js';
import { OWN, STACK_TOP } from '../layout.js';
import { CARD_MACHINE } from '../support.js';
import { type Body, readBody, type Signature, type WasmModule } from './binary.js';
import { ACCESSES, ARITHMETIC, OP } from './operations.js';
import { type Block, type Frame, frameOf, type Operand, placeOf, STACK_POINTER, type Step, stepsOf } from './steps.js';

/** How many words of shared memory a thread may have its own copy of: the first that leaves room for more. */
const SCRATCH_WORDS = [512, 4096];
/** A card sets a thread's stack aside for each of some 100,000 threads. */
const MOST_STACK_BYTES = 1 << 14;
/** For arrays whose length is known only at run time. */
const SPARE_STACK_BYTES = 1 << 10;
/** On a multiprocessor. That leaves a thread 128 registers. */
const LEAST_BLOCKS = 4;
/** A function of more instructions than this is called, as a compiler's time grows faster than a function's size. */
const MOST_INLINED = 120;

/** Rays seldom need these, and they take long to compile. */
const FOR_THE_HOST =
  /^(_*v?[fs]n?[ci]*(printf|scanf)|_*small_|_*strto[dfl]|isobit_(fopen|stat|detector)$|mcdetector_|detector_import|isolation_|exit$|fflush$|fwrite$|fclose$|fput|puts$)/;
/** Those of wasm/instruments/isolation.cpp that the card's machine has too. */
const MACHINE_OWN = new Map([
  ['isolation_add', 'addExactly'],
  ['isolation_record', 'recordVisit'],
  ['isolation_defer', 'defer'],
]);
const GIVE_UP = 'giveUp(m.thread);';

export interface CardLayout {
  /** Of a ray's own record. */
  ownBytes: number;
  /** Of its start, with the particle. */
  rayBytes: number;
  /** The card's memory is at least this large. */
  heapEnd: number;
  /** The words that rays are known to change. */
  known: readonly number[];
}

/** Says whether an address is read without asking if the thread has a copy of it, and remembers those that are. */
type Fixer = (address: number) => boolean;

/** Known words are taken with their neighbours, so that runs with other parameters tend to need the same source. */
const neighbourhoodOf = (address: number): number => address >>> 10;

interface Translated {
  code: string;
  instructions: number;
  /** Its frame and those of its deepest calls. */
  stackBytes: number;
  /** Whether it may add to a sum or record a visit. */
  hasEffects: boolean;
}

const nameOf = ({ type, height }: Operand): string => `${type}_${height}`;
const labelOf = ({ start }: Block): string => `at${start + 1}`;
const isSame = (a: Signature, b: Signature): boolean => a.gives === b.gives && a.takes.join() === b.takes.join();

function branchTo(block: Block, carried?: Operand): string {
  return `{ ${carried ? `${nameOf(block.result!)} = ${nameOf(carried)}; ` : ''}goto ${labelOf(block)}; }`;
}

function controlOf({ instruction: { op }, takes, blocks }: Step): string | undefined {
  const [block, test] = [blocks[0], takes[0] && nameOf(takes[0])];
  switch (op) {
    case OP.unreachable:
      return GIVE_UP;
    case OP.nop:
    case OP.drop:
      return '';
    case OP.block:
      return '{';
    case OP.loop:
      return `{ ${labelOf(block)}: turn(m, doubts, turns);`;
    case OP.if:
      return `if (${test}) {`;
    case OP.else:
      return '} else {';
    case OP.end:
      return block.isLoop ? '}' : `} ${labelOf(block)}:;`;
    case OP.branch:
    case OP.return:
      return branchTo(block, takes[0]);
    case OP.branchIf:
      return `if (${test}) ${branchTo(block, takes[1])}`;
    case OP.branchTable: {
      const cases = blocks.map(
        (to, i) => `${i < blocks.length - 1 ? `case ${i}` : 'default'}: ${branchTo(to, takes[1])}`,
      );
      return `switch (${test}) { ${cases.join(' ')} }`;
    }
    default:
      return undefined;
  }
}

function accessOf(step: Step, frame: Frame | undefined, ownBytes: number, isFixed: Fixer): string {
  const { instruction, takes, gives } = step;
  const { type, stored, bytes } = ACCESSES.get(instruction.op)!;
  const [place, address] = [placeOf(step, frame), `${nameOf(takes[0])} + ${instruction.value}u`];
  const [value, result] = [takes[1] && nameOf(takes[1]), gives && nameOf(gives)];
  const isOwn = place && (place.isInFrame || (place.offset >= OWN && place.offset + bytes <= OWN + ownBytes));
  if (isOwn && place.offset % bytes === 0) {
    const own = `ownAt<${stored}>(m, ${place.isInFrame ? `frame + ${place.offset}` : `OWN_AT + ${place.offset - OWN}`})`;
    return result ? `${result} = ${own};` : `${own} = ${value};`;
  }
  if (result && place && !place.isInFrame && place.offset % bytes === 0 && isFixed(place.offset))
    return `${result} = loadShared<${stored}>(m, ${place.offset}u);`;
  if (instruction.alignment! >= bytes)
    return result
      ? `${result} = load<${stored}>(m, doubts, ${address});`
      : `store<${stored}>(m, doubts, ${address}, ${value});`;
  const bits = `u${8 * bytes}`;
  return result
    ? `${result} = ${type}(bitCast<${stored}>(${bits}(loadBytes(m, ${address}, ${bytes}))));`
    : `storeBytes(m, ${address}, ${bytes}, bitCast<${bits}>(${stored}(${value})));`;
}

function valueOf({ instruction: { op, value, bits }, takes, gives }: Step): string {
  const [x, y, z] = takes.map(nameOf);
  const set = (to: string): string => `${nameOf(gives!)} = ${to};`;
  switch (op) {
    case OP.u32:
      return set(`${value}u`);
    case OP.u64:
      return set(`${bits}ull`);
    case OP.f32:
    case OP.f64:
      return set(`bitCast<${gives!.type}>(${op === OP.f32 ? 'u32' : 'u64'}(${bits}ull))`);
    case OP.getLocal:
      return set(`local${value}`);
    case OP.setLocal:
    case OP.teeLocal:
      return `local${value} = ${x};`;
    case OP.getGlobal:
      return value === STACK_POINTER ? set('stack') : GIVE_UP;
    case OP.setGlobal:
      return value === STACK_POINTER ? `stack = checkedStack(m, ${x});` : GIVE_UP;
    case OP.select:
      return set(`${z} ? ${x} : ${y}`);
    case OP.copy:
    case OP.fill:
      return `${op === OP.copy ? 'copyMemory' : 'fillMemory'}(m, ${x}, ${y}, ${z});`;
    case OP.memorySize:
      return set('m.words / 8192');
    case OP.memoryGrow:
      return GIVE_UP;
    default:
      return set(ARITHMETIC.get(op)!.code(x, y));
  }
}

function declarationsOf({ takes }: Signature, { locals }: Body, steps: readonly Step[], frame?: Frame): string[] {
  const operands = steps.flatMap(({ gives, blocks }) => [gives, ...blocks.map(({ result }) => result)]);
  return [
    ...new Set(operands.flatMap((operand) => (operand ? `${operand.type} ${nameOf(operand)} = 0;` : []))),
    ...locals.map((type, i) => `${type} local${takes.length + i} = 0;`),
    'u32 turns = 0;',
    'Doubts doubts;',
    ...(frame ? [`const u32 frame = checkedStack(m, stack - ${frame.bytes}u) - STACK_BOTTOM + STACK_AT;`] : []),
  ];
}

/** The functions that `entry` can reach, each after those that it calls. */
function translateFrom(module: WasmModule, entry: number, ownBytes: number, isFixed: Fixer): Map<number, Translated> {
  const done = new Map<number, Translated>();
  // A card's stack is sized when it compiles, so a call that would recurse gives the ray up.
  const underWay = new Set<number>();

  function translate(index: number): Translated | undefined {
    const { name, signature, body: range } = module.functions[index];
    if (done.has(index) || !range || FOR_THE_HOST.test(name) || underWay.has(index)) return done.get(index);
    const body = readBody(module, range);
    const frame = frameOf(body);
    if (frame && frame.bytes > MOST_STACK_BYTES) return undefined;
    underWay.add(index);
    const steps = stepsOf(module, signature, body);
    let [deepest, inlined, hasEffects] = [0, 0, false];

    function callOf(callee: number, values: readonly Operand[], result?: Operand): string {
      const own = MACHINE_OWN.get(module.functions[callee].name);
      hasEffects ||= own !== undefined;
      if (own) return `settle(m, doubts); ${own}(${['m', ...values.map(nameOf)].join(', ')});`;
      const called = translate(callee);
      if (!called) return GIVE_UP;
      if (called.instructions <= MOST_INLINED) inlined += called.instructions;
      deepest = Math.max(deepest, called.stackBytes);
      const settling = called.hasEffects ? 'settle(m, doubts); ' : '';
      hasEffects ||= called.hasEffects;
      return `${settling}${result ? `${nameOf(result)} = ` : ''}function${callee}(${['m', 'stack', ...values.map(nameOf)].join(', ')});`;
    }

    const lines = steps.map((step) => {
      const { instruction, takes, gives } = step;
      if (instruction.op === OP.call) return callOf(instruction.value, takes, gives);
      if (instruction.op !== OP.callIndirect)
        return ACCESSES.has(instruction.op)
          ? accessOf(step, frame, ownBytes, isFixed)
          : (controlOf(step) ?? valueOf(step));
      const cases = [...module.table]
        .filter(([, callee]) => isSame(module.functions[callee].signature, module.signatures[instruction.value]))
        .map(([pointer, callee]) => `case ${pointer}: ${callOf(callee, takes.slice(0, -1), gives)} break;`);
      return `switch (${nameOf(takes.at(-1)!)}) { ${cases.join(' ')} default: ${GIVE_UP} }`;
    });
    const parameters = ['Machine m', 'u32 stack', ...signature.takes.map((type, i) => `${type} local${i}`)];
    const code = [
      `${signature.gives ?? 'void'} function${index}(${parameters.join(', ')}) {`,
      ...declarationsOf(signature, body, steps, frame),
      ...['{', ...lines, 'settle(m, doubts);', `return ${signature.gives ? `${signature.gives}_0` : ''};`, '}'],
    ].join('\n');
    underWay.delete(index);
    done.set(index, {
      code,
      instructions: steps.length + inlined,
      stackBytes: (frame?.bytes ?? 0) + deepest,
      hasEffects,
    });
    return done.get(index);
  }

  translate(entry);
  return done;
}

export interface CardSource {
  source: string;
  /** How much of the stack's top a thread has. */
  stackBytes: number;
  scratchWords: number;
  /** The words that a thread cannot have a copy of. */
  fixed: Set<number>;
}

/** Undefined if no ray could run on a card. */
export function cudaOf(module: WasmModule, layout: CardLayout): CardSource | undefined {
  const entry = module.functions.findIndex(({ name }) => name === 'isobit_ray');
  const [changing, fixed] = [new Set(layout.known.map(neighbourhoodOf)), new Set<number>()];
  const functions = translateFrom(module, entry, layout.ownBytes, (address) => {
    const isFixed = address >= STACK_TOP && address + 8 <= layout.heapEnd && !changing.has(neighbourhoodOf(address));
    if (isFixed) fixed.add(address - (address % 8));
    return isFixed;
  });
  if (!functions.has(entry)) return undefined;
  const stackBytes = Math.min(functions.get(entry)!.stackBytes + SPARE_STACK_BYTES, MOST_STACK_BYTES);
  const scratchWords = SCRATCH_WORDS.find((words) => words > 1.5 * layout.known.length) ?? SCRATCH_WORDS.at(-1)!;
  const sizes = {
    STACK_TOP,
    STACK_BYTES: stackBytes,
    OWN,
    OWN_BYTES: layout.ownBytes,
    RAY_BYTES: layout.rayBytes,
    MOST_SCRATCH: scratchWords,
  };
  const source = [
    CUDA_BEFORE,
    ...Object.entries(sizes).map(([name, value]) => `constexpr unsigned ${name} = ${value};`),
    CARD_MACHINE,
    'namespace isobit {',
    ...[...functions.values()].map(
      ({ code, instructions }) => `ISOBIT_${instructions > MOST_INLINED ? 'APART' : 'LANE'} ${code}`,
    ),
    `ISOBIT_LANE void traceRay(Machine m, u64 number) { function${entry}(m, STACK_TOP, number); }`,
    '}',
    `#define ISOBIT_LEAST_BLOCKS ${LEAST_BLOCKS}`,
    CUDA_AFTER,
  ].join('\n');
  return { source, stackBytes, scratchWords, fixed };
}
