// Follows a function's operand stack, to tell what each instruction takes and gives, and which addresses are known ahead.
import { type Body, type Instruction, type Signature, typeOfCode, type WasmModule } from './binary.js';
import { ACCESSES, ARITHMETIC, NO_VALUE, OP, type ValueType } from './operations.js';

/** A constant, or a place in the function's frame on the stack. */
export interface Known {
  isInFrame: boolean;
  offset: number;
}

export interface Operand {
  type: ValueType;
  /** Its place on the operand stack. */
  height: number;
  known?: Known;
}

export interface Block {
  /** That of the instruction that opens it. */
  start: number;
  isLoop: boolean;
  height: number;
  result?: Operand;
}

export interface Step {
  instruction: Instruction;
  takes: Operand[];
  gives?: Operand;
  /** The block that the instruction opens, divides or ends; or those that it branches to. */
  blocks: Block[];
}

export const STACK_POINTER = 0;
const STACK_ALIGNMENT = 16;

export interface Frame {
  local: number;
  bytes: number;
}

/** The compiler opens a function that has a frame by taking it off the stack pointer, into a local that stays. */
export function frameOf({ instructions }: Body): Frame | undefined {
  const [pointer, size, subtraction, kept] = instructions;
  const sets = ({ op, value }: Instruction): boolean =>
    (op === OP.setLocal || op === OP.teeLocal) && value === kept.value;
  const isOpening =
    pointer.op === OP.getGlobal &&
    pointer.value === STACK_POINTER &&
    size.op === OP.u32 &&
    subtraction.op === OP.subtract;
  return isOpening && size.value % STACK_ALIGNMENT === 0 && sets(kept) && instructions.filter(sets).length === 1
    ? { local: kept.value, bytes: size.value }
    : undefined;
}

function knownSum(op: number, [{ known: a }, { known: b }]: Operand[]): Known | undefined {
  if (!a || !b || b.isInFrame) return undefined;
  const isSum = op === OP.add || (op === OP.or && a.isInFrame && a.offset === 0 && b.offset < STACK_ALIGNMENT);
  return isSum ? { isInFrame: a.isInFrame, offset: (a.offset + b.offset) >>> 0 } : undefined;
}

/** Where an access goes, if that is known; and for a frame, if it is inside it. */
export function placeOf({ instruction, takes: [{ known }] }: Step, frame?: Frame): Known | undefined {
  const place = known && { isInFrame: known.isInFrame, offset: known.offset + instruction.value };
  return place?.isInFrame && place.offset + ACCESSES.get(instruction.op)!.bytes > frame!.bytes ? undefined : place;
}

const LEAVING = new Set<number>([OP.unreachable, OP.branch, OP.branchTable, OP.return]);
const OPENING = new Set<number>([OP.block, OP.loop, OP.if]);
const CONSTANTS = new Map<number, ValueType>((['u32', 'u64', 'f32', 'f64'] as const).map((type) => [OP[type], type]));

/** The instructions that can be reached. The function's body is the outermost block, whose start is -1. */
export function stepsOf(module: WasmModule, signature: Signature, body: Body): Step[] {
  const [locals, frame] = [[...signature.takes, ...body.locals], frameOf(body)];
  const stack: Operand[] = [];
  const blockOf = (start: number, isLoop: boolean, type?: ValueType): Block => ({
    ...{ start, isLoop, height: stack.length },
    result: type && { type, height: stack.length },
  });
  const open = [blockOf(-1, false, signature.gives)];
  const steps: Step[] = [];
  /** In dead code: how many blocks have opened there. */
  let skipped: number | undefined;

  function stepOf(instruction: Instruction): Step {
    const { op, value, depths = [value] } = instruction;
    const step: Step = { instruction, takes: [], blocks: [] };
    const take = (count: number): Operand[] => (step.takes = stack.splice(stack.length - count));
    const give = (type?: ValueType, known?: Known): void =>
      void (type && stack.push((step.gives = { type, height: stack.length, known })));
    const [arithmetic, access] = [ARITHMETIC.get(op), ACCESSES.get(op)];
    const inFrame = value === frame?.local ? { isInFrame: true, offset: 0 } : undefined;

    if (arithmetic) give(arithmetic.gives, take(arithmetic.takes).length === 2 ? knownSum(op, step.takes) : undefined);
    else if (access) give(take(access.isStore ? 2 : 1).length === 1 ? access.type : undefined);
    else if (CONSTANTS.has(op))
      give(CONSTANTS.get(op), op === OP.u32 ? { isInFrame: false, offset: value } : undefined);
    else if (op === OP.getLocal) give(locals[value], inFrame);
    else if (op === OP.teeLocal) give(take(1)[0].type, inFrame ?? step.takes[0].known);
    else if (op === OP.setLocal || op === OP.setGlobal || op === OP.drop) take(1);
    else if (op === OP.getGlobal || op === OP.memorySize) give('u32');
    else if (op === OP.memoryGrow) give(take(1)[0].type);
    else if (op === OP.select) give(take(3)[0].type);
    else if (op === OP.copy || op === OP.fill) take(3);
    else if (op === OP.call || op === OP.callIndirect) {
      const { takes, gives } = op === OP.call ? module.functions[value].signature : module.signatures[value];
      take(takes.length + Number(op === OP.callIndirect));
      give(gives);
    } else if (OPENING.has(op)) {
      take(Number(op === OP.if));
      open.push(blockOf(instruction.start, op === OP.loop, value === NO_VALUE ? undefined : typeOfCode(value)));
      step.blocks = open.slice(-1);
    } else if (op === OP.else || op === OP.end) {
      const [block] = (step.blocks = op === OP.end ? open.splice(-1) : open.slice(-1));
      stack.length = block.height;
      if (op === OP.end) give(block.result?.type);
    } else if (op === OP.branch || op === OP.branchIf || op === OP.branchTable || op === OP.return) {
      step.blocks = op === OP.return ? [open[0]] : depths.map((depth) => open[open.length - 1 - depth]);
      const tests = op === OP.branchIf || op === OP.branchTable ? stack.splice(-1) : [];
      const [{ isLoop, result }] = step.blocks;
      step.takes = [...tests, ...(result && !isLoop ? stack.slice(-1) : [])];
    }
    return step;
  }

  for (const instruction of body.instructions) {
    const { op } = instruction;
    if (skipped === undefined || (skipped === 0 && (op === OP.end || op === OP.else))) {
      steps.push(stepOf(instruction));
      skipped = LEAVING.has(op) ? 0 : undefined;
    } else skipped += Number(OPENING.has(op)) - Number(op === OP.end);
  }
  return steps;
}
