// Rewrites a module so that every store that may reach shared memory is announced to wasm/instruments/isolation.cpp first.
import { concatenate } from '../../../base/bytes.js';
import { STACK_TOP } from '../layout.js';
import { CODE_SECTION, readBody, signedBytes, unsignedBytes, type WasmFunction, type WasmModule } from './binary.js';
import { ACCESSES, NO_VALUE, OP, TYPE_CODES, type ValueType } from './operations.js';
import { type Frame, frameOf, placeOf, type Step, stepsOf } from './steps.js';

/** The locals that a guard needs: an address, a length, and a value of each type. */
const ADDED: ValueType[] = ['u32', 'u32', 'u32', 'u64', 'f32', 'f64'];

const constant = (value: number): number[] => [OP.u32, ...signedBytes(value)];
const withLength = (bytes: Uint8Array): Uint8Array =>
  concatenate([Uint8Array.from(unsignedBytes(bytes.length)), bytes]);

/** The instructions that go before a step. They leave the operand stack as they find it. */
function guardOf(step: Step, frame: Frame | undefined, firstAdded: number, note: number): number[] {
  const { op, value: offset } = step.instruction;
  const local = (action: number, place: number): number[] => [action, ...unsignedBytes(firstAdded + place)];
  const announce = (address: number[], length: number[]): number[] => [
    ...address,
    ...length,
    OP.call,
    ...unsignedBytes(note),
  ];
  const ifShared = (address: number[], length: number[]): number[] => [
    ...[...address, ...constant(STACK_TOP), OP.atLeast],
    ...[OP.if, NO_VALUE, ...announce(address, length), OP.end],
  ];
  if (op === OP.copy || op === OP.fill)
    return [
      ...[...local(OP.setLocal, 1), ...local(OP.setLocal, 2), ...local(OP.teeLocal, 0)],
      ...ifShared(local(OP.getLocal, 0), local(OP.getLocal, 1)),
      ...[...local(OP.getLocal, 2), ...local(OP.getLocal, 1)],
    ];
  const access = ACCESSES.get(op);
  if (!access?.isStore) return [];
  const place = placeOf(step, frame);
  if (place)
    return place.isInFrame || place.offset < STACK_TOP ? [] : announce(constant(place.offset), constant(access.bytes));
  const value = ADDED.lastIndexOf(access.type);
  return [
    ...[...local(OP.setLocal, value), ...local(OP.teeLocal, 0)],
    ...ifShared([...local(OP.getLocal, 0), ...constant(offset), OP.add], constant(access.bytes)),
    ...local(OP.getLocal, value),
  ];
}

function guardedBody(module: WasmModule, { name, signature, body: range }: WasmFunction, note: number): Uint8Array {
  const { start, end } = range!;
  if (name.startsWith('isolation_')) return module.bytes.subarray(start, end);
  const body = readBody(module, range!);
  const [locals, frame] = [[...body.locals, ...ADDED], frameOf(body)];
  const parts: Uint8Array[] = [
    Uint8Array.from([...unsignedBytes(locals.length), ...locals.flatMap((type) => [1, TYPE_CODES[type]])]),
  ];
  let copied = body.instructions[0].start;
  for (const step of stepsOf(module, signature, body)) {
    const guard = guardOf(step, frame, signature.takes.length + body.locals.length, note);
    if (guard.length > 0)
      parts.push(module.bytes.subarray(copied, (copied = step.instruction.start)), Uint8Array.from(guard));
  }
  return concatenate([...parts, module.bytes.subarray(copied, end)]);
}

export function guardStores(module: WasmModule): Uint8Array {
  const note = module.functions.findIndex(({ name }) => name === 'isolation_note');
  const bodies = module.functions.filter(({ body }) => body).map((each) => withLength(guardedBody(module, each, note)));
  return concatenate([
    module.bytes.subarray(0, module.code.start),
    Uint8Array.of(CODE_SECTION),
    withLength(concatenate([Uint8Array.from(unsignedBytes(bodies.length)), ...bodies])),
    module.bytes.subarray(module.code.end),
  ]);
}
