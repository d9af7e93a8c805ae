// McStas instrument files. A file is parsed once, and evaluated for each set of parameters.
import { InputError } from '../../base/errors.js';
import type { Vec3 } from '../../numeric/vec3.js';
import type { Entry } from '../instrument.js';
import { NotBuiltIn } from '../settings.js';
import { real } from '../text/c-types.js';
import { bind, evaluate, type Expression, parseExpression, quantityOf, type Scope } from '../text/expression.js';
import { Tokens } from '../text/tokens.js';
import { constantScope, type CType, type Statement, statements, Variables } from './c-block.js';
import { checkedValues, type Parameters } from './parameter-values.js';

/** What WHEN may ask of a ray. */
export const RAY_NAMES = ['x', 'y', 'z', 'vx', 'vy', 'vz', 't', 'sx', 'sy', 'sz', 'p'];

interface Declared {
  name: string;
  type: CType;
  usual?: Expression;
  place: string;
}

interface Line extends Pick<Entry, 'name' | 'type' | 'relative' | 'rotatedRelative' | 'group'> {
  place: string;
  parameters: Map<string, Expression | Expression[]>;
  at: Expression[];
  rotated?: Expression[];
  when?: Expression;
  split?: Expression;
}

export interface InstrFile {
  name: string;
  /** Those of its components. */
  types: string[];
  /** The entries, and the value of every parameter. */
  evaluate(given: Parameters): { entries: Entry[]; parameters: Parameters };
}

const UNSUPPORTED = ['JUMP', 'METADATA', 'SHELL', 'SEARCH', 'NEXUS'];
const USUAL_SPLIT = 10;

function refuseUnsupported(tokens: Tokens): void {
  const word = tokens.sees('%') ? `%${tokens.peek(1).text}` : UNSUPPORTED.find((keyword) => tokens.sees(keyword));
  if (word) throw tokens.fault(`${word} is not supported`);
}

/** A section of C that isobit cannot run may stand if it is empty. */
function emptySection(tokens: Tokens, keyword: string): void {
  if (!tokens.sees(keyword)) return;
  if (!tokens.sees('%{', 1) || !tokens.sees('%}', 2)) throw tokens.fault(`${keyword} is not supported, as it holds C`);
  for (let i = 0; i < 3; i++) tokens.next();
}

function declaredParameter(tokens: Tokens): Declared {
  const place = tokens.here;
  const word = tokens.peek(1).kind === 'name' || tokens.sees('*', 1) ? tokens.next().text : 'double';
  const type = word === 'char' && tokens.take('*') ? 'string' : word;
  if (type !== 'double' && type !== 'int' && type !== 'string')
    throw tokens.fault(`parameters of type ${type} are not supported`);
  const name = tokens.name("a parameter's name");
  if (tokens.take('/')) tokens.next(); // its unit, a label
  return { name, type, place, usual: tokens.take('=') ? parseExpression(tokens, 'c') : undefined };
}

function earlier(tokens: Tokens, lines: Line[]): Line {
  const [place, isPrevious, name] = [tokens.here, tokens.sees('PREVIOUS'), tokens.name("a component's name")];
  const steps = isPrevious && tokens.take('(') ? Number(tokens.list(')', () => tokens.next().text)) : 1;
  const found = isPrevious ? lines[lines.length - steps] : lines.find((line) => line.name === name);
  if (!found) throw new InputError(`${place}: no earlier component is ${name}`);
  return found;
}

function placement(tokens: Tokens, lines: Line[]): [Expression[], string | undefined] {
  tokens.expect('(');
  const vector = tokens.list(')', () => parseExpression(tokens, 'c'));
  if (vector.length !== 3) throw tokens.fault(`expected three numbers, but found ${vector.length}`);
  const isRelative = tokens.take('RELATIVE');
  if (tokens.take('ABSOLUTE') || (lines.length === 0 && tokens.take('PREVIOUS'))) return [vector, undefined];
  if (!isRelative) throw tokens.unexpected('ABSOLUTE or RELATIVE');
  return [vector, earlier(tokens, lines).name];
}

function componentLine(tokens: Tokens, lines: Line[]): Line {
  const expression = (): Expression => parseExpression(tokens, 'c');
  const copied = (): Line => {
    tokens.expect('(');
    const original = earlier(tokens, lines);
    tokens.expect(')');
    return original;
  };
  refuseUnsupported(tokens);
  const place = tokens.here;
  // These two matter only to %include and to OpenACC.
  while (tokens.take('REMOVABLE') || tokens.take('CPU'));
  let split: Expression | undefined;
  if (tokens.take('SPLIT'))
    split = tokens.sees('COMPONENT') ? { kind: 'value', value: real(USUAL_SPLIT), place } : expression();
  if (!tokens.take('COMPONENT')) throw tokens.unexpected('COMPONENT or END');
  const name = tokens.take('COPY')
    ? `${tokens.sees('(') ? copied().name : 'Comp'}_${lines.length + 1}`
    : tokens.name("the component's name");
  tokens.expect('=');
  const original = tokens.take('COPY') ? copied() : undefined;
  const type = original?.type ?? tokens.name("the component's type");
  const given = new Map<string, Expression | Expression[]>();
  if (tokens.take('('))
    tokens.list(')', () => {
      if (given.has(tokens.peek().text)) throw tokens.fault(`${tokens.peek().text} of ${name} is given twice`);
      const key = tokens.name("a parameter's name");
      tokens.expect('=');
      given.set(key, tokens.take('{') ? tokens.list('}', expression) : expression());
    });
  const when = tokens.take('WHEN') ? expression() : original?.when;
  tokens.expect('AT');
  const [at, relative] = placement(tokens, lines);
  const [rotated, rotatedRelative = null] = tokens.take('ROTATED') ? placement(tokens, lines) : [];
  const group = tokens.take('GROUP') ? tokens.name("the group's name") : original?.group;
  emptySection(tokens, 'EXTEND');
  const parameters = new Map([...(original?.parameters ?? []), ...given]);
  return { name, type, place, parameters, at, relative, rotated, rotatedRelative, when, group, split };
}

/** In WHEN, `rayNames` mean the ray's values. */
function entryOf(line: Line, scope: Scope, rayNames: readonly string[]): Entry {
  const number = (expression: Expression): number => quantityOf(expression, scope).value;
  const vector = (parts: Expression[]): Vec3 => [number(parts[0]), number(parts[1]), number(parts[2])];
  const plain = (given: Expression | Expression[]): unknown => {
    if (Array.isArray(given)) return given.map(number);
    const value = evaluate(given, scope);
    return typeof value === 'string' ? value : Array.isArray(value) ? value.map((item) => item.value) : value.value;
  };
  return {
    ...line,
    parameters: Object.fromEntries([...line.parameters].map(([key, given]) => [key, plain(given)])),
    at: vector(line.at),
    rotated: line.rotated && vector(line.rotated),
    when: line.when && bind(line.when, scope, (name) => rayNames.includes(name)),
    inheritsTaken: true,
    split: line.split && number(line.split),
  };
}

function declare(variables: Variables, { name, type, usual, place }: Declared, given: Parameters): void {
  const value = Object.hasOwn(given, name) ? given[name] : undefined;
  if (value === undefined) return variables.declare(name, type, evaluate(usual!, constantScope), place);
  variables.declare(name, type, typeof value === 'string' ? value : real(value), place);
}

/** What isobit cannot read or work out here may still be sound C. */
function asNotBuiltIn<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof InputError ? new NotBuiltIn(error.message) : error;
  }
}

export const parseInstr = (text: string, path: string): InstrFile => asNotBuiltIn(() => readInstr(text, path));

function readInstr(text: string, path: string): InstrFile {
  const tokens = new Tokens(text, (line) => `${path}, line ${line}`);
  if (!tokens.take('DEFINE') || !tokens.take('INSTRUMENT')) throw tokens.unexpected('DEFINE INSTRUMENT');
  const name = tokens.name("the instrument's name");
  tokens.expect('(');
  const declared = tokens.list(')', () => declaredParameter(tokens));
  const section = (...keywords: string[]): Statement | undefined => {
    refuseUnsupported(tokens);
    return keywords.some((keyword) => tokens.take(keyword))
      ? (tokens.expect('%{'), statements(tokens, '%}'))
      : undefined;
  };
  // Flags for the C compiler.
  if (tokens.take('DEPENDENCY')) tokens.next();
  const declarations = section('DECLARE');
  emptySection(tokens, 'USERVARS');
  const initialisation = section('INITIALIZE', 'INITIALISE');
  refuseUnsupported(tokens);
  tokens.expect('TRACE');
  const lines: Line[] = [];
  while (!['SAVE', 'FINALLY', 'END'].some((keyword) => tokens.sees(keyword))) lines.push(componentLine(tokens, lines));
  emptySection(tokens, 'SAVE');
  emptySection(tokens, 'FINALLY');
  tokens.expect('END');
  if (tokens.peek().kind !== 'end') throw tokens.unexpected('nothing after END');

  function evaluated(given: Parameters): ReturnType<InstrFile['evaluate']> {
    const variables = new Variables();
    for (const parameter of declared) declare(variables, parameter, given);
    const parameters = Object.fromEntries(
      declared.map(({ name, place }) => {
        const value = variables.scope(name);
        return [
          name,
          typeof value === 'string' ? value : quantityOf({ kind: 'name', name, place }, variables.scope).value,
        ];
      }),
    );
    declarations?.(variables);
    initialisation?.(new Variables(variables));
    // The ray's names hide the variables of DECLARE, but not the instrument's parameters.
    const rayNames = RAY_NAMES.filter((name) => !Object.hasOwn(parameters, name));
    return { entries: lines.map((line) => entryOf(line, variables.scope, rayNames)), parameters };
  }

  return {
    name,
    types: [...new Set(lines.map(({ type }) => type))],
    evaluate(given) {
      const checked = checkedValues(declared, given, path);
      return asNotBuiltIn(() => evaluated(checked));
    },
  };
}
