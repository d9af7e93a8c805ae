// WebAssembly's binary format, as far as a C compiler uses it: the functions of a module, and their instructions.
import { InputError } from '../../../base/errors.js';
import { ACCESSES, ARITHMETIC, OP, PREFIXED, TYPE_CODES, type ValueType } from './operations.js';

export interface Signature {
  takes: ValueType[];
  gives?: ValueType;
}

export interface Range {
  start: number;
  end: number;
}

export interface WasmFunction {
  name: string;
  signature: Signature;
  /** Absent for an import. It starts with the declarations of the locals. */
  body?: Range;
}

export interface WasmModule {
  bytes: Uint8Array;
  signatures: Signature[];
  functions: WasmFunction[];
  /** The function that each pointer stands for. */
  table: Map<number, number>;
  /** The section of the bodies, with its heading. */
  code: Range;
}

export interface Instruction extends Range {
  op: number;
  /** An index, a depth, a block's type, a 32-bit constant, or an access's offset. */
  value: number;
  /** In bytes, of an access. */
  alignment?: number;
  /** The bits of a wide constant. */
  bits?: bigint;
  /** The depths of a table of branches, with the default last. */
  depths?: number[];
}

const SECTION = { custom: 0, types: 1, imports: 2, functions: 3, exports: 7, elements: 9, code: 10 };
export const CODE_SECTION = SECTION.code;
const HEADER_BYTES = 8;
const FUNCTION_NAMES = 1;

const unusual = (what: string): InputError =>
  new InputError(`the instrument's C uses a feature of WebAssembly that isobit does not run (${what})`);

export function typeOfCode(code: number): ValueType {
  const type = (Object.keys(TYPE_CODES) as ValueType[]).find((name) => TYPE_CODES[name] === code);
  if (!type) throw unusual(`type ${code}`);
  return type;
}

class Reader {
  constructor(
    private readonly bytes: Uint8Array,
    public at: number,
  ) {}

  byte(): number {
    return this.bytes[this.at++];
  }

  /** LEB128. */
  unsigned(): number {
    let value = 0;
    for (let unit = 1, byte = 0x80; byte & 0x80; unit *= 128) value += ((byte = this.byte()) & 0x7f) * unit;
    return value;
  }

  signed(): bigint {
    let [value, shift] = [0n, 0];
    for (let byte = 0x80; byte & 0x80; shift += 7) value |= BigInt((byte = this.byte()) & 0x7f) << BigInt(shift);
    return BigInt.asIntN(shift, value);
  }

  fixed(length: number): bigint {
    return this.bytes.subarray(this.at, (this.at += length)).reduceRight((all, byte) => (all << 8n) | BigInt(byte), 0n);
  }

  list<T>(item: () => T): T[] {
    return Array.from({ length: this.unsigned() }, item);
  }

  sized(): Range {
    const length = this.unsigned();
    return { start: this.at, end: (this.at += length) };
  }

  text(): string {
    const { start, end } = this.sized();
    return new TextDecoder().decode(this.bytes.subarray(start, end));
  }
}

function readSection(module: WasmModule, id: number, reader: Reader, end: number): void {
  const { functions, signatures } = module;
  const types = (): ValueType[] => reader.list(() => typeOfCode(reader.byte()));
  if (id === SECTION.types) reader.list(() => (reader.byte(), signatures.push({ takes: types(), gives: types()[0] })));
  if (id === SECTION.imports)
    reader.list(() => {
      const [, name, kind] = [reader.text(), reader.text(), reader.byte()];
      if (kind !== 0) throw unusual(`the import ${name}`);
      functions.push({ name, signature: signatures[reader.unsigned()] });
    });
  if (id === SECTION.functions)
    reader.list(() => functions.push({ name: '', signature: signatures[reader.unsigned()] }));
  if (id === SECTION.elements)
    reader.list(() => {
      const [, , first] = [reader.unsigned(), reader.byte(), Number(reader.signed()), reader.byte()];
      reader.list(() => reader.unsigned()).forEach((index, i) => module.table.set(first + i, index));
    });
  if (id === SECTION.code) {
    const bodies = reader.list(() => reader.sized());
    bodies.forEach((body, i) => (functions[functions.length - bodies.length + i].body = body));
  }
  if (id === SECTION.custom && reader.text() === 'name')
    while (reader.at < end) {
      const [kind, part] = [reader.byte(), reader.sized()];
      const names = new Reader(module.bytes, part.start);
      if (kind === FUNCTION_NAMES) names.list(() => (functions[names.unsigned()].name = names.text()));
    }
}

/** The module must be valid. */
export function readModule(bytes: Uint8Array): WasmModule {
  const module: WasmModule = { bytes, signatures: [], functions: [], table: new Map(), code: { start: 0, end: 0 } };
  for (const reader = new Reader(bytes, HEADER_BYTES); reader.at < bytes.length;) {
    const [start, id, content] = [reader.at, reader.byte(), reader.sized()];
    if (id === SECTION.code) module.code = { start, end: content.end };
    readSection(module, id, new Reader(bytes, content.start), content.end);
  }
  return module;
}

const WITH_INDEX = new Set<number>([
  ...[OP.block, OP.loop, OP.if, OP.branch, OP.branchIf, OP.call, OP.memorySize, OP.memoryGrow, OP.fill],
  ...[OP.getLocal, OP.setLocal, OP.teeLocal, OP.getGlobal, OP.setGlobal],
]);
const BARE = new Set<number>([OP.unreachable, OP.nop, OP.else, OP.end, OP.return, OP.drop, OP.select]);

function readInstruction(reader: Reader): Instruction {
  const [start, first] = [reader.at, reader.byte()];
  const op = first === 0xfc ? PREFIXED + reader.unsigned() : first;
  const read: Instruction = { op, value: 0, start, end: 0 };
  if (WITH_INDEX.has(op)) read.value = reader.unsigned();
  else if (ACCESSES.has(op)) [read.alignment, read.value] = [1 << reader.unsigned(), reader.unsigned()];
  else if (op === OP.callIndirect || op === OP.copy) [read.value] = [reader.unsigned(), reader.unsigned()];
  else if (op === OP.u32) read.value = Number(reader.signed()) >>> 0;
  else if (op === OP.u64) read.bits = BigInt.asUintN(64, reader.signed());
  else if (op === OP.f32 || op === OP.f64) read.bits = reader.fixed(op === OP.f32 ? 4 : 8);
  else if (op === OP.branchTable) read.depths = [...reader.list(() => reader.unsigned()), reader.unsigned()];
  else if (!BARE.has(op) && !ARITHMETIC.has(op)) throw unusual(`instruction ${op}`);
  read.end = reader.at;
  return read;
}

export interface Body {
  /** Without the parameters. */
  locals: ValueType[];
  instructions: Instruction[];
}

export function readBody({ bytes }: WasmModule, { start, end }: Range): Body {
  const reader = new Reader(bytes, start);
  const locals = reader.list(() => new Array<ValueType>(reader.unsigned()).fill(typeOfCode(reader.byte()))).flat();
  const instructions: Instruction[] = [];
  while (reader.at < end) instructions.push(readInstruction(reader));
  return { locals, instructions };
}

/** In LEB128. */
export const unsignedBytes = (value: number): number[] =>
  value < 128 ? [value] : [(value & 0x7f) | 0x80, ...unsignedBytes(value >>> 7)];

export const signedBytes = (value: number): number[] =>
  (value | 0) >= -64 && (value | 0) < 64 ? [value & 0x7f] : [(value & 0x7f) | 0x80, ...signedBytes(value >> 7)];
