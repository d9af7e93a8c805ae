// C's arithmetic types, at the widths that McStas has on 64-bit Linux and macOS.

const INTEGERS = {
  short: { bits: 16, signed: true },
  'unsigned short': { bits: 16, signed: false },
  int: { bits: 32, signed: true },
  unsigned: { bits: 32, signed: false },
  long: { bits: 64, signed: true },
  'unsigned long': { bits: 64, signed: false },
};

export type IntegerType = keyof typeof INTEGERS;
export type NumberType = IntegerType | 'float' | 'double';

/** An operation takes the later of its operands' types, and at least int. */
const RANKS: NumberType[] = ['int', 'unsigned', 'long', 'unsigned long', 'float', 'double'];

/** An integer also has its `exact` value, which for 64 bits a double cannot hold. */
export interface Quantity {
  value: number;
  type: NumberType;
  exact?: bigint;
}

export const isInteger = (type: NumberType): type is IntegerType => type in INTEGERS;

export const real = (value: number): Quantity => ({ value, type: 'double' });

/** Wrapped around into the type's range. */
export function integer(value: bigint, type: IntegerType = 'int'): Quantity {
  const { bits, signed } = INTEGERS[type];
  const exact = signed ? BigInt.asIntN(bits, value) : BigInt.asUintN(bits, value);
  return { value: Number(exact), type, exact };
}

export const truth = (holds: boolean): Quantity => integer(holds ? 1n : 0n);

export const commonType = (...types: NumberType[]): NumberType =>
  RANKS[Math.max(0, ...types.map((type) => RANKS.indexOf(type)))];

/** Undefined where C does not define it: for a real number that the integer cannot hold. */
export function converted({ value, exact }: Quantity, type: NumberType): Quantity | undefined {
  if (!isInteger(type)) return { value: type === 'float' ? Math.fround(value) : value, type };
  if (exact !== undefined) return integer(exact, type);
  if (!Number.isFinite(value)) return undefined;
  const whole = BigInt(Math.trunc(value));
  const result = integer(whole, type);
  // Compilers agree on what a small negative number becomes when it is made unsigned.
  return result.exact === whole || integer(whole).exact === whole ? result : undefined;
}

export const TYPE_WORD = /^(const|static|unsigned|signed|double|float|int|long|short|char|MCNUM)$/;

/** Of a declaration's or a cast's words, as in "unsigned long int". */
export function typeOfWords(words: readonly string[]): NumberType {
  if (words.includes('double') || words.includes('MCNUM')) return 'double';
  if (words.includes('float')) return 'float';
  const size = (['short', 'long'] as const).find((word) => words.includes(word));
  if (!words.includes('unsigned')) return size ?? 'int';
  return size ? `unsigned ${size}` : 'unsigned';
}

/** A number as C's source has it, with its suffix. */
export function literal(text: string): Quantity {
  const [, digits, suffix] = /^(\d+)([ul]*)$/i.exec(text) ?? [];
  if (digits === undefined) return converted(real(parseFloat(text)), /f$/i.test(text) ? 'float' : 'double')!;
  const value = BigInt(digits);
  const types: IntegerType[] = /u/i.test(suffix) ? ['unsigned', 'unsigned long'] : ['int', 'long'];
  const fitting = types.slice(/l/i.test(suffix) ? 1 : 0).map((type) => integer(value, type));
  return fitting.find(({ exact }) => exact === value) ?? real(Number(value));
}
