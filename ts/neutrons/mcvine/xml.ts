// MCViNE's XML: elements that know their line, entities from sibling files, and values with units.
import { parseXml, type XmlElement } from '@rgrove/parse-xml';
import { InputError } from '../../base/errors.js';
import { type FileSystem, sibling } from '../../base/source.js';
import { readText } from '../../io/compression.js';
import { DEGREE } from '../../numeric/vec3.js';
import { real } from '../text/c-types.js';
import { expressionsOf, quantityOf } from '../text/expression.js';

/** In metres, meV and degrees. */
const LENGTHS = { m: 1, meter: 1, cm: 0.01, centimeter: 0.01, mm: 1e-3, millimeter: 1e-3, um: 1e-6, micron: 1e-6 };
const UNITS: Record<string, Record<string, number>> = {
  length: { ...LENGTHS, nm: 1e-9, inch: 0.0254, foot: 0.3048, angstrom: 1e-10, fm: 1e-15 },
  area: { barn: 1e-28 },
  energy: { meV: 1, eV: 1000 },
  angle: { deg: 1, degree: 1, rad: 1 / DEGREE, radian: 1 / DEGREE },
  time: { s: 1, second: 1, millisecond: 1e-3, microsecond: 1e-6 },
  temperature: { K: 1, kelvin: 1 },
  mass: { u: 1, amu: 1 },
};
/** A value is worked out twice, the second time with each base unit this many times as large. The ratio is its dimension. */
const STRETCH: Record<string, number> = { length: 2, area: 4, energy: 3, angle: 5, time: 7, temperature: 11, mass: 13 };

/** Each kind of quantity: the ratios that it may show, and its unit here. */
const KINDS = {
  'a number': { ratios: [1], unit: 1 },
  'a length, as in 2*cm': { ratios: [2], unit: 1 },
  'a position': { ratios: [1, 2], unit: 1 },
  'an attenuation, as in 10/m': { ratios: [1 / 2], unit: 1 },
  'a wave number, as in 3/angstrom': { ratios: [1 / 2], unit: 1e10 },
  'an energy, as in 30*meV': { ratios: [3], unit: 1 },
  'an angle': { ratios: [1, 5], unit: 1 },
  'an angle, as in 3*deg': { ratios: [5], unit: 1 },
  'a time, as in 3*millisecond': { ratios: [7], unit: 1 },
  'a temperature, as in 300*K': { ratios: [11], unit: 1 },
  'a mass, as in 58.7*u': { ratios: [13], unit: 1 },
  'a cross section, as in 5*barn': { ratios: [4], unit: 1e-28 },
  'an area, as in 0.01*angstrom**2': { ratios: [4], unit: 1e-20 },
  'a contrast, as in 0.6*fm/angstrom**3': { ratios: [1 / 4], unit: 1e15 },
};
export const WAVE_NUMBER = 'a wave number, as in 3/angstrom';
export const ENERGY = 'an energy, as in 30*meV';
export type Kind = keyof typeof KINDS;

const MAX_ELEMENTS = 100_000;
const MAX_DEPTH = 100;
/** Of one file. The parser builds its whole tree before elements can be counted. */
const MAX_CHARACTERS = 4_000_000;
const TOO_LARGE = `there are too many elements, or too deep (the limits are ${MAX_ELEMENTS} and ${MAX_DEPTH})`;

export class XmlNode {
  readonly children: XmlNode[] = [];

  constructor(
    readonly name: string,
    readonly attributes: Record<string, string>,
    readonly text: string,
    readonly place: string,
  ) {}

  fault(message: string): InputError {
    return new InputError(`${this.place}: <${this.name}>: ${message}`);
  }

  has(attribute: string): boolean {
    return Object.hasOwn(this.attributes, attribute);
  }

  attribute(name: string): string {
    if (!this.has(name)) throw this.fault(`the attribute ${name} is missing`);
    return this.attributes[name];
  }

  /** Refuses other attributes, so that a misspelt one is not taken for one that was left out. */
  only(...attributes: string[]): void {
    const other = Object.keys(this.attributes).find((name) => !attributes.includes(name));
    if (other) throw this.fault(`the attribute ${other} is not supported`);
  }

  /** One that is left out is off. */
  isOn(attribute: string): boolean {
    const text = this.has(attribute) ? this.attribute(attribute).trim() : '0';
    if (!/^(1|yes|true|on|0|no|false|off)$/i.test(text))
      throw this.fault(`${attribute} must be yes or no, not "${text}"`);
    return /^(1|yes|true|on)$/i.test(text);
  }

  /** The one child of that name. */
  child(name: string): XmlNode {
    const found = this.children.filter((child) => child.name === name);
    if (found.length !== 1) throw this.fault(`it must hold one <${name}>, not ${found.length}`);
    return found[0];
  }

  /** Of an attribute, or without one, of the text. */
  values(attribute: string | undefined, kind: Kind, count: number): number[] {
    const text = attribute === undefined ? this.text : this.attribute(attribute);
    const place = `${this.place}: <${this.name}>: ${attribute ?? 'its text'}`;
    return expressionsOf(text, place, 'mcvine', count).map((expression) => {
      const [value, stretched] = [false, true].map(
        (stretch) =>
          quantityOf(expression, (name) => {
            const base = Object.keys(UNITS).find((key) => Object.hasOwn(UNITS[key], name));
            return base
              ? real(UNITS[base][name] * (stretch ? STRETCH[base] : 1))
              : name === 'pi'
                ? real(Math.PI)
                : undefined;
          }).value,
      );
      const { ratios, unit } = KINDS[kind];
      if (value !== 0 && !ratios.some((ratio) => Math.abs(stretched / value - ratio) < 1e-9))
        throw new InputError(`${place} must be ${kind}, not "${text}"`);
      return value / unit;
    });
  }

  /** `usual` stands for an attribute that is left out. */
  value(attribute: string, kind: Kind, usual?: number): number {
    return usual !== undefined && !this.has(attribute) ? usual : this.values(attribute, kind, 1)[0];
  }
}

/** The files that the DOCTYPE's entities name. Nothing else in it is heeded. */
async function entitiesOf(files: FileSystem, path: string, text: string): Promise<Map<string, string>> {
  const entities = new Map<string, string>();
  const declarations = text.replace(/<!--[^]*?-->/g, '').matchAll(/<!ENTITY\s+([^\s>]+)\s+([^>]*)>/g);
  for (const [, name, definition] of declarations) {
    const file = /^SYSTEM\s+(["'])(?:\.\/)?([^/\\:]+)\1\s*$/.exec(definition)?.[2];
    if (!file || !(await files.isFile(sibling(path, file))))
      throw new InputError(
        `${path}: the entity ${name} must name a file in the assembly's folder, not ${definition.trim()}`,
      );
    entities.set(name, sibling(path, file));
  }
  return entities;
}

export async function readXml(files: FileSystem, path: string): Promise<XmlNode> {
  const main = await readText(files, path);
  const entities = await entitiesOf(files, path, main);
  let count = 0;

  async function read(file: string, text: string, opened: string[]): Promise<XmlNode> {
    if (text.length > MAX_CHARACTERS) throw new InputError(`${file}: it has over ${MAX_CHARACTERS} characters`);
    let root: XmlElement;
    try {
      // An entity becomes a mark that no XML text can hold.
      const resolveUndefinedEntity = (entity: string): string | undefined =>
        entities.has(entity.slice(1, -1)) ? `\0${entity.slice(1, -1)}\0` : undefined;
      root = parseXml(text, { includeOffsets: true, resolveUndefinedEntity }).root!;
    } catch (error) {
      // The parser has run out of stack.
      if (error instanceof RangeError) throw new InputError(`${file}: ${TOO_LARGE}`);
      const { message, line = 1 } = error as Error & { line?: number };
      throw new InputError(`${file}, line ${line}: not valid XML: ${message.replace(/ \(line [^]*/, '')}`);
    }
    let [line, counted] = [1, 0];
    async function convert(element: XmlElement, depth: number): Promise<XmlNode> {
      line += text.slice(counted, (counted = element.start)).split(/\r\n?|\n/).length - 1;
      const own = element.children.map((child) => (child.type === 'text' ? (child as unknown as XmlElement).text : ''));
      const node = new XmlNode(element.name, element.attributes, own.join('').trim(), `${file}, line ${line}`);
      if (++count > MAX_ELEMENTS || depth > MAX_DEPTH) throw node.fault(TOO_LARGE);
      for (const [i, child] of element.children.entries()) {
        if (child.type === 'element') node.children.push(await convert(child as XmlElement, depth + 1));
        for (const name of own[i].split('\0').filter((_, k) => k % 2 === 1)) {
          if (opened.includes(name)) throw node.fault(`the entity ${name} includes itself`);
          const content = (await readText(files, entities.get(name)!)).replace(/^<\?xml.*?\?>/, '');
          node.children.push(
            ...(await read(entities.get(name)!, `<entity>${content}</entity>`, [...opened, name])).children,
          );
        }
      }
      return node;
    }
    return convert(root, 0);
  }
  return read(path, main, []);
}
