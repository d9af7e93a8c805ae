// The arguments of one call in a density's formula, read by the names in its signature.
import { type Expr, real } from '../../formula/expression.js';
import type { Syntax } from '../../formula/parse.js';
import { refuse, type Source } from '../model/names.js';
import { type HistogramData, keyOf } from './histogram-data.js';
import type { Box, Interval, Shape, Workshop } from './shape.js';

export interface ShapeKind {
  /** As the manual shows it. `name=value` has a default, and `...name` takes all the remaining unnamed arguments. */
  signature: string;
  build(args: Arguments): Shape;
}

export interface Builder extends Workshop {
  shape(source: Source, box: Box): Shape;
  /** A shape's observables and their ranges, without adding its stages. */
  outline(source: Source, box: Box): Pick<Shape, 'observables' | 'box'>;
  isShape(source: Source): boolean;
}

export class Arguments {
  private readonly given = new Map<string, Source[]>();
  private readonly defaults = new Map<string, string>();

  constructor(
    readonly builder: Builder,
    private readonly call: Source,
    readonly box: Box,
    private readonly signature: string,
  ) {
    const { args, named } = call.tree as Syntax & { kind: 'call' };
    const sourceOf = (tree: Syntax): Source => ({ tree, text: call.text });
    const unnamed = args.map(sourceOf);
    for (const part of signature.split(', ')) {
      const [, rest, name, fallback] = /^(\.\.\.)?(\w+)(?:=(.*))?$/.exec(part) as RegExpExecArray;
      const own = named.get(name);
      this.given.set(name, own ? [sourceOf(own)] : unnamed.splice(0, rest ? Infinity : 1));
      if (fallback !== undefined) this.defaults.set(name, fallback);
      else if (this.all(name).length === 0) this.refuse(`'${name}' is missing`);
    }
    const unknown = [...named.keys()].find((name) => !this.given.has(name));
    if (unknown || unnamed.length > 0)
      this.refuse(unknown ? `there is no argument '${unknown}'` : 'there are too many arguments');
  }

  refuse(cause: string): never {
    return refuse(this.call, `${cause}: it is ${(this.call.tree as { name: string }).name}(${this.signature})`);
  }

  /** The histogram that was read for this call, if it names a file or a column. */
  loaded(): HistogramData | undefined {
    return this.builder.loaded.histograms.get(keyOf(this.call));
  }

  has(name: string): boolean {
    return this.all(name).length > 0;
  }

  all(name: string): Source[] {
    return this.given.get(name) ?? [];
  }

  /** The items of a list, or of several arguments, or the one argument. */
  items(from: string | Source): Source[] {
    const sources = typeof from === 'string' ? this.all(from) : [from];
    if (sources.length !== 1) return sources;
    return this.builder.names.resolved(sources[0], ({ tree, text }) =>
      tree.kind === 'list' ? tree.items.map((item) => ({ tree: item, text })) : sources,
    );
  }

  number(from: string | Source): Expr {
    if (typeof from === 'string' && !this.has(from)) return real(Number(this.defaults.get(from)));
    return real(this.builder.names.expression(typeof from === 'string' ? this.all(from)[0] : from));
  }

  /** Several arguments, by name. */
  numbers(...names: string[]): Expr[] {
    return names.map((name) => this.number(name));
  }

  list(from: string | Source): Expr[] {
    return this.items(from).map((item) => this.number(item));
  }

  constant(from: string | Source): number {
    const { value } = this.number(from);
    return Number.isNaN(value)
      ? refuse(typeof from === 'string' ? this.all(from)[0] : from, 'this must be a fixed number')
      : value;
  }

  /** One of the words in the signature's default, of which the first is the default. */
  choice(name: string): string {
    const words = (this.defaults.get(name) as string).split('|');
    if (!this.has(name)) return words[0];
    const [source] = this.all(name);
    const word = source.tree.kind === 'text' || source.tree.kind === 'name' ? source.tree.name : '';
    return words.includes(word) ? word : refuse(source, `${name} must be ${words.join(' or ')}`);
  }

  /** A column, with the range that it has here. `fallback` serves where the user gave none. */
  observable(from: string | Source, fallback?: Interval): [Expr, Interval] {
    const source = typeof from === 'string' ? this.all(from)[0] : from;
    const { names, ranges } = this.builder;
    const { tree } = source;
    if (tree.kind !== 'name')
      return refuse(source, "an observable's name belongs here; --define and --range make one of a formula");
    const { symbol } =
      (fallback ? names.category(source) : names.column(tree.name)) ??
      refuse(source, `'${tree.name}' is not a column: ${names.advice(tree.name, true)}`);
    if (fallback && !ranges.has(symbol)) ranges.set(symbol, fallback);
    const range =
      this.box.get(symbol) ??
      ranges.get(symbol) ??
      refuse(source, `the observable needs a range, as in --range ${tree.name}=LO:HI`);
    if (!fallback && !Number.isFinite(range[1] - range[0])) refuse(source, 'this shape needs a finite range');
    return [symbol, range];
  }

  /** The start of a shape of one observable. */
  single(name = 'x'): { x: Expr; low: number; high: number; base: Pick<Shape, 'observables' | 'box'> } {
    const [x, [low, high]] = this.observable(name);
    return { x, low, high, base: { observables: [x], box: new Map([[x, [low, high]]]) } };
  }

  /** The start of a shape of a list of observables. */
  several(name: string): Pick<Shape, 'observables' | 'box'> {
    const box = new Map(this.items(name).map((item) => this.observable(item)));
    return { observables: [...box.keys()], box };
  }

  shape(from: string | Source, box = this.box): Shape {
    return this.builder.shape(typeof from === 'string' ? this.all(from)[0] : from, box);
  }

  /** The arguments of a call that is not a shape, such as a resonance. */
  inner(from: string | Source, signatures: Readonly<Record<string, string>>): [kind: string, args: Arguments] {
    return this.builder.names.resolved(typeof from === 'string' ? this.all(from)[0] : from, (source) => {
      const { tree } = source;
      if (tree.kind !== 'call' || !Object.hasOwn(signatures, tree.name))
        return refuse(
          source,
          `this must be ${Object.entries(signatures)
            .map(([name, signature]) => `${name}(${signature})`)
            .join(' or ')}`,
        );
      return [tree.name, new Arguments(this.builder, source, this.box, signatures[tree.name])];
    });
  }
}
