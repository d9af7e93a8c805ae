// WebAssembly's arithmetic and memory instructions, by opcode: their types, and their meaning in C++.
// The C++ uses the helpers of sidecar/programs/instrument.hpp.

/** Integers are unsigned, so that they wrap. */
export type ValueType = 'u32' | 'u64' | 'f32' | 'f64';

export interface Arithmetic {
  takes: number;
  gives: ValueType;
  code(x: string, y: string): string;
}

export interface Access {
  type: ValueType;
  /** As it lies in memory. */
  stored: string;
  bytes: number;
  isStore: boolean;
}

const unary = (gives: ValueType, code: (x: string) => string): Arithmetic => ({ takes: 1, gives, code });
const binary = (gives: ValueType, code: Arithmetic['code']): Arithmetic => ({ takes: 2, gives, code });
const infix = (gives: ValueType, sign: string): Arithmetic => binary(gives, (x, y) => `${x} ${sign} ${y}`);
const cast = (gives: ValueType, through: string = gives): Arithmetic => unary(gives, (x) => `${through}(${x})`);
const reinterpreted = (gives: ValueType): Arithmetic => unary(gives, (x) => `bitCast<${gives}>(${x})`);
const truncated = (gives: ValueType, as: string): Arithmetic => unary(gives, (x) => `truncated<${as}>(m, ${x})`);

const integerTests = (signed: string): Arithmetic[] => [
  unary('u32', (x) => `${x} == 0`),
  infix('u32', '=='),
  infix('u32', '!='),
  ...['<', '>', '<=', '>='].flatMap((sign) => [
    binary('u32', (x, y) => `${signed}(${x}) ${sign} ${signed}(${y})`),
    infix('u32', sign),
  ]),
];

const FLOAT_TESTS = ['==', '!=', '<', '>', '<=', '>='].map((sign) => infix('u32', sign));

const integerArithmetic = (type: ValueType, signed: string, bits: number): Arithmetic[] => [
  unary(type, (x) => `leadingZeros(${x}) - ${64 - bits}`),
  unary(type, (x) => `onesIn(${type}(~${x} & (${x} - 1)))`),
  unary(type, (x) => `onesIn(${x})`),
  ...['+', '-', '*'].map((sign) => infix(type, sign)),
  ...['/', '%'].flatMap((sign) =>
    [signed, type].map((as) => binary(type, (x, y) => `${as}(${x}) ${sign} divisor<${as}>(m, ${x}, ${y})`)),
  ),
  ...['&', '|', '^'].map((sign) => infix(type, sign)),
  binary(type, (x, y) => `${x} << ${y} % ${bits}`),
  binary(type, (x, y) => `${signed}(${x}) >> ${y} % ${bits}`),
  binary(type, (x, y) => `${x} >> ${y} % ${bits}`),
  binary(type, (x, y) => `turnedLeft<${type}>(${x}, ${y})`),
  binary(type, (x, y) => `turnedLeft<${type}>(${x}, -${y})`),
];

const floatArithmetic = (type: ValueType, bits: ValueType, suffix: string): Arithmetic[] => [
  unary(type, (x) => `withSign<${bits}>(${x}, 0)`),
  unary(type, (x) => `withSign<${bits}>(${x}, ~bitCast<${bits}>(${x}))`),
  ...['ceil', 'floor', 'trunc', 'rint', 'sqrt'].map((name) => unary(type, (x) => `::${name}${suffix}(${x})`)),
  ...['+', '-', '*', '/'].map((sign) => infix(type, sign)),
  ...[true, false].map((wantsLesser) => binary(type, (x, y) => `chosen<${bits}>(${x}, ${y}, ${wantsLesser})`)),
  binary(type, (x, y) => `withSign<${bits}>(${x}, bitCast<${bits}>(${y}))`),
];

const truncations = (type: ValueType, signed: string): Arithmetic[] =>
  [signed, type, signed, type].map((as) => truncated(type, as));

const fromIntegers = (type: ValueType): Arithmetic[] => ['i32', 'u32', 'i64', 'u64'].map((as) => cast(type, as));

const byOpcode = <T>(first: number, all: T[]): [number, T][] => all.map((each, i) => [first + i, each]);

/** The opcode of the first instruction that has the prefix 0xfc. */
export const PREFIXED = 0x100;

export const ARITHMETIC = new Map<number, Arithmetic>([
  ...byOpcode(0x45, [
    ...integerTests('i32'),
    ...integerTests('i64'),
    ...FLOAT_TESTS,
    ...FLOAT_TESTS,
    ...integerArithmetic('u32', 'i32', 32),
    ...integerArithmetic('u64', 'i64', 64),
    ...floatArithmetic('f32', 'u32', 'f'),
    ...floatArithmetic('f64', 'u64', ''),
    cast('u32'),
    ...truncations('u32', 'i32'),
    cast('u64', 'i32'),
    cast('u64'),
    ...truncations('u64', 'i64'),
    ...fromIntegers('f32'),
    cast('f32'),
    ...fromIntegers('f64'),
    cast('f64'),
    ...(['u32', 'u64', 'f32', 'f64'] as const).map(reinterpreted),
    ...['i8', 'i16'].map((through) => cast('u32', through)),
    ...['i8', 'i16', 'i32'].map((through) => cast('u64', through)),
  ]),
  ...byOpcode(PREFIXED, [...truncations('u32', 'i32'), ...truncations('u64', 'i64')]),
]);

const accesses = (isStore: boolean, type: ValueType, ...stored: string[]): Access[] =>
  stored.map((as) => ({ type, stored: as, bytes: Number(as.slice(1)) / 8, isStore }));

const WHOLE: ValueType[] = ['u32', 'u64', 'f32', 'f64'];

export const ACCESSES = new Map<number, Access>(
  byOpcode(0x28, [
    ...WHOLE.flatMap((type) => accesses(false, type, type)),
    ...accesses(false, 'u32', 'i8', 'u8', 'i16', 'u16'),
    ...accesses(false, 'u64', 'i8', 'u8', 'i16', 'u16', 'i32', 'u32'),
    ...WHOLE.flatMap((type) => accesses(true, type, type)),
    ...accesses(true, 'u32', 'u8', 'u16'),
    ...accesses(true, 'u64', 'u8', 'u16', 'u32'),
  ]),
);

/** The other opcodes, and those that the store guard writes. */
export const OP = {
  unreachable: 0x00,
  nop: 0x01,
  block: 0x02,
  loop: 0x03,
  if: 0x04,
  else: 0x05,
  end: 0x0b,
  branch: 0x0c,
  branchIf: 0x0d,
  branchTable: 0x0e,
  return: 0x0f,
  call: 0x10,
  callIndirect: 0x11,
  drop: 0x1a,
  select: 0x1b,
  getLocal: 0x20,
  setLocal: 0x21,
  teeLocal: 0x22,
  getGlobal: 0x23,
  setGlobal: 0x24,
  memorySize: 0x3f,
  memoryGrow: 0x40,
  u32: 0x41,
  u64: 0x42,
  f32: 0x43,
  f64: 0x44,
  atLeast: 0x4f,
  add: 0x6a,
  subtract: 0x6b,
  or: 0x72,
  copy: PREFIXED + 10,
  fill: PREFIXED + 11,
} as const;

export const TYPE_CODES: Record<ValueType, number> = { u32: 0x7f, u64: 0x7e, f32: 0x7d, f64: 0x7c };
/** In place of the type of a block that gives no value. */
export const NO_VALUE = 0x40;
