// Writes the Python package's typed functions and results from the schemas. Usage: node tools/python-bindings.js FOLDER
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { VERSION } from '../dist/base/version.js';
import { typedName } from '../dist/job/flag-values.js';
import { flagName } from '../dist/job/flags.js';
import { RESULT_SCHEMAS } from '../dist/pipelines/result-schemas.js';
import { describeCommand } from '../dist/serve/catalogue.js';
import { MODELS } from '../dist/serve/models.js';
import { NODE_COMMANDS } from '../dist/serve/node-commands.js';
import { docstring, isIdentifier, literal, pascalCase, TypedDicts } from './python-types.js';

const GENERATED = 'tools/python-bindings.js writes this file from the schemas.';
const QUIET = { keyword: 'quiet', type: 'bool', usual: 'False', help: 'Show no progress.' };
const CHECK = {
  keyword: 'check',
  type: 'bool',
  usual: 'True',
  help: 'Raise AnalysisError if the answer cannot be trusted. With False, look at `failure`.',
};

function keywordOf(flag) {
  const name = flag.replace(/^--/, '').replace(/[- ]/g, '_');
  return isIdentifier(name) ? name : `${name}_`;
}

/** Every form that the schema takes. */
const formsOf = (schema) => (schema.anyOf ? schema.anyOf.flatMap(formsOf) : [schema]);

/** How isobit/_inputs.py treats the value. */
function kindOf(flag, forms) {
  const record = forms.find(({ type }) => type === 'object');
  if (!flag.isPath) return /^(\[X=\])?(column|formula)$/.test(flag.placeholder) ? 'formula' : 'value';
  if (!record) return 'path';
  return record.additionalProperties?.type === 'string' ? 'table' : 'structure';
}

function typeOf(flag, forms, kind) {
  const choices = (values) => `Literal[${values.map(literal).join(', ')}]`;
  const number = (schema) => (schema.type === 'integer' && !(schema.maximum > 1e6) ? 'int' : 'float');
  const [first] = forms;
  if (kind === 'structure') return 'File | Describable';
  if (flag.isPath) return flag.kind === 'texts' ? 'File | Sequence[File]' : 'File';
  if (kind === 'formula') return flag.kind === 'texts' ? 'Assignments | ArrayLike' : 'str | ArrayLike';
  const takesNumber = forms.some(({ type }) => ['number', 'integer'].includes(type));
  switch (flag.kind) {
    case 'on':
    case 'off':
      return 'bool';
    case 'number':
      return number(first);
    case 'text':
      if (flag.choices) return choices(flag.choices);
      return ['str', takesNumber && 'int', flag.placeholder.includes(',') && 'Sequence[str]']
        .filter(Boolean)
        .join(' | ');
    case 'words':
      return `Sequence[${choices(first.items.enum)}] | str`;
    case 'texts':
      if (flag.placeholder.includes('=')) return takesNumber ? 'Assignments | int' : 'Assignments';
      return /[,:-]/.test(flag.placeholder) ? 'str | Sequence[str | Sequence[str | float]]' : 'str | Sequence[str]';
    default:
      return 'ArrayLike';
  }
}

/** The help as a sentence, with keywords for flags. */
function helpOf({ help, placeholder, kind, isPath, choices }) {
  const text = help
    .replace(/(?<![\w=-])--[a-z][a-z\d-]*(?![\w=-])/g, (flag) => `\`${keywordOf(flag)}\``)
    .replace(/ \(may be repeated\)|; may be repeated/, '');
  const isTelling =
    placeholder && !isPath && !choices && !text.includes(placeholder) && !/^(n|name|list)$/i.test(placeholder);
  const form = isTelling ? ` [${placeholder}]` : '';
  const several = ['texts', 'groups'].includes(kind) ? ' One, or several.' : '';
  return `${text.replace(/^[a-z](?=[a-z ])/, (letter) => letter.toUpperCase())}${form}.${several}`;
}

/** An option's keywords. A switch that is on by default has two: its flag's name, and its own. */
function parametersOf(name, flag, schema) {
  const forms = formsOf(z.toJSONSchema(schema));
  const kind = kindOf(flag, forms);
  const type = name === 'out' ? 'str | PathLike[str]' : typeOf(flag, forms, kind);
  const keyword = keywordOf(flagName(name));
  const own = { name, kind, keyword, help: helpOf(flag), type: flag.required ? type : `${type} | None` };
  if (flag.required) return [own];
  if (flag.kind !== 'off') return [{ ...own, usual: 'None' }];
  const negated = { ...own, keyword: keywordOf(typedName(name, flag)), kind: 'negated', type, usual: 'False' };
  return [negated, { ...own, usual: 'None', help: `False is the same as \`${negated.keyword}=True\`.` }];
}

/** `body` names what the function calls with its arguments. */
function functionOf(name, command, { extras, returns, body }) {
  const { flags, operands, description } = describeCommand(name, command);
  const shape = { ...command.options.shape, ...command.common };
  const parameters = Object.entries(flags).flatMap(([option, flag]) => parametersOf(option, flag, shape[option]));
  const all = [...parameters, ...extras];
  const declare = ({ keyword, type, usual }) => `    ${keyword}: ${type}${usual ? ` = ${usual}` : ''},`;
  const isOperand = ({ name }) => operands.includes(name);
  const summary = description.replace(/--([a-z-]+)/g, (flag) => `\`${keywordOf(flag)}\``);
  const table = `_${keywordOf(name).toUpperCase()}`;
  return [
    `${table}: dict[str, Option] = {`,
    ...parameters.map(({ keyword, name, kind }) => `    "${keyword}": Option("${name}", "${kind}"),`),
    '}\n\n',
    `def ${keywordOf(name)}(`,
    ...all.filter(isOperand).map(declare),
    '    *,',
    ...all.filter((parameter) => !isOperand(parameter)).map(declare),
    `) -> ${returns}:`,
    docstring([
      `${summary.replace(/^[a-z]/, (letter) => letter.toUpperCase())}.`,
      '',
      'Args:',
      ...all.map(({ keyword, help }) => `    ${keyword}: ${help}`),
    ]),
    `    return ${body}(${literal(name)}, locals(), ${table})`,
  ].join('\n');
}

const types = new TypedDicts();

function resultTypeOf(name) {
  if (!RESULT_SCHEMAS[name]) return 'dict[str, Any]';
  const alias = `${pascalCase(name)}Result`;
  const schema = z.toJSONSchema(RESULT_SCHEMAS[name]);
  const type = types.typeOf(schema, schema.properties ? alias : `${alias}Form`);
  if (type !== alias) types.definitions.push(`${alias}: TypeAlias = ${type}`);
  return `results.${alias}`;
}

const functions = new Map();
for (const [name, load] of Object.entries(NODE_COMMANDS).sort()) {
  const settings = { extras: [QUIET, CHECK], returns: `Run[${resultTypeOf(name)}]`, body: 'run_command' };
  functions.set(keywordOf(name), functionOf(name, await load(), settings));
}
for (const [name, model] of Object.entries(MODELS))
  functions.set(name, functionOf(name, model, { extras: [QUIET], returns: 'Likelihood', body: 'Likelihood' }));

const folder = process.argv[2];
writeFileSync(
  join(folder, 'results.py'),
  `"""What each command's \`result\` holds. Any number may be None, where it is not known. ${GENERATED}"""

from typing import Any, Literal, NotRequired, TypeAlias, TypedDict


${types.definitions.join('\n\n\n')}
`,
);
writeFileSync(
  join(folder, 'commands.py'),
  `"""A function for each command. ${GENERATED}"""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal

from numpy.typing import ArrayLike

from . import results
from ._inputs import Assignments, Describable, File, Option
from ._jobs import run_command
from ._likelihood import Likelihood
from ._run import Run

__version__ = ${literal(VERSION)}
__all__ = ${literal([...functions.keys()])}

${[...functions.values()].join('\n\n\n')}
`,
);
