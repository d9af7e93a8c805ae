// HTML and SVG as text. Strings are always escaped; only what `element` made passes as markup.

export class Markup {
  constructor(readonly source: string) {}
}

export type Child = Markup | string | undefined | false | readonly Child[];
type Attributes = Record<string, string | number | undefined>;

const escape = (text: string): string => text.replace(/[&<>"']/g, (c) => `&#${c.charCodeAt(0)};`);

/** Drawing coordinates, to a tenth of a unit. */
export const coordinate = (value: number): string => String(Math.round(value * 10) / 10);

function sourceOf(child: Child): string {
  if (child instanceof Markup) return child.source;
  return typeof child === 'string' ? escape(child) : child ? child.map(sourceOf).join('') : '';
}

const VOID_TAGS = new Set(['meta', 'input']);

export function element(tag: string, attributes: Attributes, ...children: Child[]): Markup {
  const pairs = Object.entries(attributes).flatMap(([name, value]) =>
    value === undefined ? [] : ` ${name}="${typeof value === 'number' ? coordinate(value) : escape(value)}"`,
  );
  const opening = `<${tag}${pairs.join('')}>`;
  return new Markup(VOID_TAGS.has(tag) ? opening : `${opening}${sourceOf(children)}</${tag}>`);
}

/** Okabe and Ito's colours, which readers with any common colour blindness can tell apart. */
const COLOURS = ['#0072b2', '#d55e00', '#009e73', '#cc79a7', '#e69f00', '#56b4e9', '#555555'];
export const colourOf = (index: number): string => COLOURS[index % COLOURS.length];

export const swatch = (colour: string): Markup => element('i', { style: `background:${colour}` });

export function figure(kind: string, title: string | undefined, caption: string | undefined, ...body: Child[]): Markup {
  return element(
    'figure',
    { class: kind },
    title && element('h3', {}, title),
    body,
    caption && element('figcaption', {}, caption),
  );
}
