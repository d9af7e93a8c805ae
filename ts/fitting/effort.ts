// How much work a job is, for `auto`: from the model's text and a glance at the data.
import { parseFormula, namesIn, type Syntax } from '../formula/parse.js';
import { readHead } from '../io/compression.js';
import { type FileSystem, memorySource } from '../io/source.js';
import { isNpy, readNpyHeader } from '../io/table/npy-header.js';
import type { TableSource } from '../io/table/open.js';
import { sum } from '../runtime/linalg.js';
import { assignmentsOf } from './model/assignments.js';
import type { CurveModelOptions, ModelOptions, PdfOptions } from './options.js';

const HEAD_BYTES = 1 << 16;
const USUAL_COMPRESSION = 2.5;
const BYTES_IN_A_ROOT_ENTRY = 40;
/** On one WebAssembly thread. */
const SECONDS_PER_OPERATION = 2.2e-10;
/** Of a sum of squares, or of logarithms that need no logarithm. */
const LEAST_OPERATIONS = 2;
const POINTS_THAT_SHARE = 8;

/** Operations of a call, by the first pattern that its name fits. */
const OPERATIONS: readonly [RegExp, number][] = [
  [/^mixing/, 1200],
  [/^voigt/, 400],
  [/^johnson|gamma$|^erf|^normalcdf/, 150],
  [/^(crystal|argus|pow)|breitwigner./, 100],
  [/^(add|exp|log|ln|a?(rc)?(sin|cos|tan)|cbrt|convol|integral|resonance)|gauss/, 50],
  [/^(\/|sqrt|hypot)|breitwigner/, 8],
];

/** The rows of a table, roughly. */
export async function rowsIn(data: TableSource | undefined, files: FileSystem): Promise<number> {
  const isFolder = typeof data === 'string' && (await files.isFolder(data));
  const paths = isFolder ? (await files.list(data)).filter((path) => path.includes('.npy')) : undefined;
  const [path] = paths ?? (typeof data === 'string' ? [data] : Object.values(data ?? {}));
  if (typeof path !== 'string') return 0;
  const source = await files.open(path);
  const { bytes, compression } = await readHead(files, source, HEAD_BYTES);
  // Whatever is wrong with the file is left for its reader to say.
  if (isNpy(bytes)) return (await readNpyHeader(memorySource(path, bytes)).catch(() => undefined))?.shape[0] ?? 0;
  if (String.fromCharCode(...bytes.subarray(0, 5)) === 'root\0') return source.size / BYTES_IN_A_ROOT_ENTRY;
  let lines = 0;
  for (let at = bytes.indexOf(10); at >= 0; at = bytes.indexOf(10, at + 1)) lines++;
  return bytes.length < HEAD_BYTES ? lines : (lines * source.size * (compression ? USUAL_COMPRESSION : 1)) / HEAD_BYTES;
}

/** The events, or the bins, that a likelihood sums over. */
export const pointsOf = ({ bins }: PdfOptions, events: number): number =>
  assignmentsOf('bins', bins).reduce((all, { name, value }) => all * (Number(value || name) || 1), bins ? 1 : events);

export const parameterCount = ({ param }: ModelOptions): number => assignmentsOf('param', param).length;

/** Of the model at one point. On a grid with those `axes`, neighbours share what depends on only some of them. */
export function secondsPerPoint(options: ModelOptions & PdfOptions & CurveModelOptions, axes: string[] = []): number {
  const defined = assignmentsOf('define', options.define).map(({ value }) => value);
  const texts = [options.pdf ?? options.formula?.replace(/^[^~=]*[~=]/, '') ?? '0', ...defined];
  function operationsIn(tree: Syntax): number {
    if (tree.kind !== 'call') return tree.kind === 'list' ? sum(tree.items.map(operationsIn)) : 0;
    const name = tree.name.replaceAll('_', '').toLowerCase();
    const isPower = name === '^' && tree.args[1].kind !== 'number';
    const own = OPERATIONS.find(([pattern]) => pattern.test(isPower ? 'pow' : name))?.[1] ?? 1;
    const isShared = axes.some((axis) => !namesIn(tree).includes(axis));
    // An integrand is computed at a few nodes, and not at every point.
    const args = name === 'integral' ? [] : tree.args;
    return own / (isShared ? POINTS_THAT_SHARE : 1) + sum(args.map(operationsIn));
  }
  const isLoneExponential = /^\s*(gauss|exp)\w*\([^()]*\)\s*$/i.test(options.pdf ?? '');
  const operations = isLoneExponential ? 5 : sum(texts.map((text) => operationsIn(parseFormula(text))));
  return SECONDS_PER_OPERATION * (LEAST_OPERATIONS + operations);
}
