// Writes the C++ side of the engines' declarations: a header for each file of them, with a struct for each record, part
// and engine. Usage: node tools/engine-calls.js FOLDER FILE...
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';

const capital = (word) => word[0].toUpperCase() + word.slice(1);
const structName = ({ name }) => name.split('.').map(capital).join('');
const indented = (lines) => lines.map((line) => `  ${line}`);

/** ts/diffraction/merging/engines.ts gives diffraction/merging.hpp, and images/ring-engines.ts gives images/ring.hpp. */
const headerOf = (path) => `${path.replace(/^ts\/|[/-]engines\.ts$/g, '')}.hpp`;

function typeOf(param) {
  const types = {
    real: () => 'f64',
    realOrNan: () => 'f64',
    whole: () => 'i64',
    flag: () => 'bool',
    word: () => 'std::string',
    tuple: () => `Tuple<${typeOf(param.item)}, ${param.length}>`,
    list: () => `std::vector<${typeOf(param.item)}>`,
    optional: () => `std::optional<${typeOf(param.item)}>`,
    record: () => param.name,
  };
  return types[param.kind]();
}

const literal = (number) => String(number).replace('Infinity', 'UNLIMITED');

/** The C++ that checks the Param `from` and gives its value. */
function readerOf(param, from) {
  const eachItem = () => `[](const Param& item) { return ${readerOf(param.item, 'item')}; }`;
  const readers = {
    real: () => `${from}.number(${literal(param.low)}, ${literal(param.high)})`,
    realOrNan: () => `${from}.numberOrNan()`,
    whole: () => `${from}.integer(${param.low}, ${param.high})`,
    flag: () => `${from}.flag()`,
    word: () => `${from}.word({${param.words.map((word) => `"${word}"`).join(', ')}})`,
    tuple: () => `${from}.tuple<${typeOf(param.item)}, ${param.length}>(${eachItem()})`,
    list: () => `${from}.list<${typeOf(param.item)}>(${eachItem()})`,
    record: () => `${param.name}(${from})`,
  };
  return readers[param.kind]();
}

const members = (fields) => Object.entries(fields).map(([name, param]) => `${typeOf(param)} ${name};`);

const initialisers = (fields, from) =>
  Object.entries(fields).map(([name, param]) =>
    param.kind === 'optional'
      ? `${name}(${from}.has("${name}") ? ${typeOf(param)}(${readerOf(param.item, `${from}["${name}"]`)}) : std::nullopt)`
      : `${name}(${readerOf(param, `${from}["${name}"]`)})`,
  );

const constructor = (head, steps) => [
  `explicit ${head}`,
  ...steps.map((step, i) => `    ${i ? ',' : ':'} ${step}`),
  '{}',
];

const recordStruct = ({ name, fields }) => [
  `struct ${name} {`,
  ...indented([...members(fields), ...constructor(`${name}(const Param& from)`, initialisers(fields, 'from'))]),
  '};',
];

function callStruct(signature) {
  const { parts = [], params = {}, inputs = {}, updates = {}, outputs = {}, results = {} } = signature;
  const bases = parts.map(structName);
  const each = (section, line) => Object.entries(section).map(([name, type]) => line(name, type));
  const anyLength = 'i64 length = Call::ANY_LENGTH';
  const steps = [...bases.map((base) => `${base}(call)`), 'untyped(call)', ...initialisers(params, 'call.params()')];
  return [
    `struct ${structName(signature)}${bases.length > 0 ? ` : ${bases.join(', ')}` : ''} {`,
    ...indented([
      `static constexpr const char* NAME = "${signature.name}";`,
      'Call& untyped;',
      ...members(params),
      ...constructor(`${structName(signature)}(Call& call)`, steps),
      ...each(
        inputs,
        (name, type) =>
          `Span<const ${type}> ${name}(${anyLength}) const { return untyped.input<${type}>("${name}", length); }`,
      ),
      ...each(
        updates,
        (name, type) =>
          `Span<${type}> ${name}(${anyLength}) const { return untyped.update<${type}>("${name}", length); }`,
      ),
      ...each(
        outputs,
        (name, type) =>
          `Span<${type}> make${capital(name)}(i64 length) const { return untyped.output<${type}>("${name}", length); }`,
      ),
      ...each(
        results,
        (name, kind) =>
          `void set${capital(name)}(${kind === 'number' ? 'f64' : 'const std::vector<f64>&'} value) const { untyped.result("${name}", value); }`,
      ),
    ]),
    '};',
  ];
}

/** The records and parts that a record, part or engine is made of. */
function usedBy(declared) {
  const recordIn = (param) => (param.item ? recordIn(param.item) : param.kind === 'record' ? [param] : []);
  return [...(declared.parts ?? []), ...Object.values(declared.fields ?? declared.params ?? {}).flatMap(recordIn)];
}

/** The records, parts and engines among a module's exports, also those in a table. */
function declarationsIn(value, depth = 2) {
  if (typeof value !== 'object' || value === null) return [];
  if (value.signature) return [value.signature];
  if (value.kind === 'record' || typeof value.name === 'string') return [value];
  return depth > 0 ? Object.values(value).flatMap((item) => declarationsIn(item, depth - 1)) : [];
}

/** `homes` has the header of each exported declaration. Any other goes where it is used. */
function headerText(path, exports, homes) {
  const includes = new Set();
  const structs = new Map();
  function add(declared) {
    const home = homes.get(declared) ?? headerOf(path);
    if (home !== headerOf(path)) return includes.add(home);
    usedBy(declared).forEach(add);
    structs.set(declared, declared.fields ? recordStruct(declared) : callStruct(declared));
  }
  declarationsIn(exports).forEach(add);
  const constants = Object.entries(exports).filter(([, value]) => typeof value === 'number');
  return [
    `// Written by tools/engine-calls.js from ${path}.`,
    '#pragma once',
    '#include "core/engine.hpp"',
    ...[...includes].map((header) => `#include "calls/${header}"`),
    'namespace isobit::calls {',
    ...constants.map(([name, value]) => `constexpr auto ${name} = ${value};`),
    ...[...structs.values()].flat(),
    '}  // namespace isobit::calls\n',
  ].join('\n');
}

const [folder, ...paths] = process.argv.slice(2);
const modules = await Promise.all(
  paths.map((path) => import(pathToFileURL(path.replace(/^ts(.*)\.ts$/, 'dist$1.js')))),
);
const homes = new Map(
  paths.flatMap((path, i) => declarationsIn(modules[i]).map((declared) => [declared, headerOf(path)])),
);
const texts = paths.map((path, i) => headerText(path, modules[i], homes));

// The linker would silently take two structs of one name for the same.
const names = texts.flatMap((text) => text.match(/^struct \w+/gm) ?? []);
const repeated = names.find((name, i) => names.indexOf(name) !== i);
if (repeated) throw new Error(`the engines' declarations give ${repeated} twice`);

for (const [i, text] of texts.entries()) {
  const file = join(folder, headerOf(paths[i]));
  mkdirSync(dirname(file), { recursive: true });
  // A header that keeps its time costs no compiling.
  if (!existsSync(file) || readFileSync(file, 'utf8') !== text) writeFileSync(file, text);
}
