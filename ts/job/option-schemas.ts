// What a command's schema of options is made of. Its flags, help, checks, types and JSON Schema all follow from that.
// Each kind of value says in its error what it must be.
import * as z from 'zod/mini';

/** Options by name. Spread them to join them. */
export type OptionShape = z.core.$ZodShape;
export type OptionsOf<Shape extends OptionShape> = z.infer<z.ZodMiniObject<Shape>>;

const GIVEN_AS = 'be given as';

export const text = z.string(GIVEN_AS).check(z.minLength(1, GIVEN_AS));

/** Each use of the flag adds one. */
export const texts = z.readonly(z.array(z.string(GIVEN_AS), 'be a list of'));

export const paths = z.readonly(z.array(text, 'list files').check(z.minLength(1, 'list at least one file')));

export function between(low: number, high: number): z.ZodMiniNumber<number> {
  const must = `be from ${low} to ${high}`;
  return z.number(must).check(z.gte(low, must), z.lte(high, must));
}

export function wholeBetween(low: number, high: number): z.ZodMiniNumber<number> {
  const must = `be whole and from ${low} to ${high}`;
  return z.int(must).check(z.gte(low, must), z.lte(high, must));
}

export const oneOf = <const Word extends string>(words: readonly Word[]): z.ZodMiniType<Word> =>
  z.enum(words, `be one of ${words.join(', ')}`);

/** On the command line with commas between them, or "none". */
export function someOf<const Word extends string>(words: readonly Word[]): z.ZodMiniType<readonly Word[]> {
  const must = `be some of ${words.join(', ')}`;
  return z.array(z.enum(words, must), must);
}

/** On the command line with commas between them. */
export const numbers = (
  item: z.ZodMiniNumber<number>,
  fewest: number,
  most = fewest,
): z.ZodMiniType<readonly number[]> =>
  z.array(item, GIVEN_AS).check(z.minLength(fewest, GIVEN_AS), z.maxLength(most, GIVEN_AS));

/** Each use of the flag adds `size` numbers to one flat list. */
export const groupsOf = (size: number, item: z.ZodMiniNumber<number>): z.ZodMiniType<readonly number[]> =>
  z.array(item, GIVEN_AS).check(
    z.refine((list) => list.length % size === 0, GIVEN_AS),
    z.meta({ groupsOf: size }),
  );

/** An error that ends in "as" or "of" goes on with the option's placeholder. */
export const needsPlaceholder = (must: string): boolean => / (as|of)$/.test(must);

type Optional<Value> = z.ZodMiniOptional<z.ZodMiniType<Value>>;

/** `placeholder` stands for the value in the help, as in "x,y". */
export const option = <Value>(placeholder: string, value: z.ZodMiniType<Value>, description: string): Optional<Value> =>
  z.optional(value).register(z.globalRegistry, { description, placeholder });

const aSwitch = (description: string, isOn: boolean): Optional<boolean> =>
  z.optional(z.boolean('be true or false')).register(z.globalRegistry, { description, default: isOn });

/** Its flag turns it on. */
export const onSwitch = (description: string): Optional<boolean> => aSwitch(description, false);
/** Its flag, as in --no-scaling, turns it off. The description says what that does. */
export const offSwitch = (description: string): Optional<boolean> => aSwitch(description, true);

/** An option that must be given. */
export const required = <Value>(
  placeholder: string,
  value: z.ZodMiniType<Value>,
  description: string,
): z.ZodMiniType<Value> => value.clone().register(z.globalRegistry, { description, placeholder });

type Joined<Groups> = (
  Groups[keyof Groups] extends infer Group ? (Group extends unknown ? (group: Group) => void : never) : never
) extends (all: infer All extends OptionShape) => void
  ? All
  : never;

/** On the command line the operands come without flags, in their order, and the help has the rest under their groups' headings. */
export function commandOptions<Operands extends OptionShape, Groups extends Record<string, OptionShape>>(
  description: string,
  operands: Operands,
  groups: Groups,
): z.ZodMiniObject<Operands & Joined<Groups>, z.core.$strict> {
  const headings = Object.fromEntries(Object.entries(groups).map(([heading, shape]) => [heading, Object.keys(shape)]));
  const shape: Operands & Joined<Groups> = Object.assign({}, operands, ...Object.values(groups));
  const schema = z.strictObject(shape) as z.ZodMiniObject<typeof shape, z.core.$strict>;
  z.globalRegistry.add(schema, { description, operands: Object.keys(operands), groups: headings });
  return schema;
}
