// Python's types from JSON Schemas, and text as Python's literals.

/** JSON's escapes are also Python's. */
export const literal = (value) =>
  typeof value === 'boolean' ? (value ? 'True' : 'False') : value === null ? 'None' : JSON.stringify(value);

export function docstring(lines, indent = '    ') {
  const text = lines.map((line) => (line ? indent + line.replace(/[\\"]/g, '\\$&') : '')).join('\n');
  return `${indent}"""${text.trimStart()}\n${indent}"""`;
}

export const pascalCase = (name) =>
  name.replace(/(?:^|[^A-Za-z\d]+)([A-Za-z\d]?)/g, (_, letter) => letter.toUpperCase());

const KEYWORDS = `and as assert async await break class continue def del elif else except finally for from global if
  import in is lambda nonlocal not or pass raise return try while with yield None True False`.split(/\s+/);
export const isIdentifier = (name) => /^[A-Za-z_]\w*$/.test(name) && !KEYWORDS.includes(name);

const SCALARS = { string: 'str', number: 'float', integer: 'int', boolean: 'bool', null: 'None' };
const union = (types) => [...new Set(types)].join(' | ');

/** Collects a TypedDict for each kind of object that it meets. */
export class TypedDicts {
  definitions = [];
  #names = new Map();

  typeOf(schema, name) {
    const choices = schema.anyOf ?? schema.oneOf;
    if (choices) return union(choices.map((choice) => this.typeOf(choice, name)));
    if (schema.enum || 'const' in schema) {
      const values = schema.enum ?? [schema.const];
      return values.some((value) => typeof value === 'number') ? 'float' : `Literal[${values.map(literal).join(', ')}]`;
    }
    if (Array.isArray(schema.type)) return union(schema.type.map((type) => this.typeOf({ ...schema, type }, name)));
    if (schema.type === 'array')
      return `list[${union((schema.prefixItems ?? [schema.items || {}]).map((item) => this.typeOf(item, name)))}]`;
    if (schema.type !== 'object') return SCALARS[schema.type] ?? 'Any';
    if (schema.properties) return this.#define(schema, name);
    return `dict[str, ${this.typeOf(schema.additionalProperties || {}, name)}]`;
  }

  #define({ properties, required = [], description }, wanted) {
    const shape = JSON.stringify([properties, required]);
    if (this.#names.has(shape)) return this.#names.get(shape);
    let name = wanted;
    for (let n = 2; [...this.#names.values()].includes(name); n++) name = `${wanted}${n}`;
    this.#names.set(shape, name);
    const fields = Object.entries(properties).map(([key, schema]) => {
      const type = this.typeOf(schema, name.replace(/Result$/, '') + pascalCase(key));
      return { key, type: required.includes(key) ? type : `NotRequired[${type}]`, about: schema.description };
    });
    if (fields.every(({ key }) => isIdentifier(key))) {
      const lines = fields.flatMap(({ key, type, about }) => [`    ${key}: ${type}`, about ? docstring([about]) : []]);
      const about = docstring([description ?? 'Part of a result.']);
      this.definitions.push([`class ${name}(TypedDict):`, about, ...lines.flat()].join('\n'));
    } else {
      const entries = fields.map(({ key, type }) => `${literal(key)}: ${type}`);
      this.definitions.push(`${name} = TypedDict("${name}", {${entries.join(', ')}})`);
    }
    return name;
  }
}
