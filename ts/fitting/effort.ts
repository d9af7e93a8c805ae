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
const SECONDS_PER_BYTE_OF_TEXT = 3e-9;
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

/** A table's rows, and the seconds that the backend takes to read them. */
export async function sizeOf(
  data: TableSource | undefined,
  files: FileSystem,
): Promise<{ rows: number; seconds: number }> {
  const binary = (rows = 0): { rows: number; seconds: number } => ({ rows, seconds: 0 });
  const isFolder = typeof data === 'string' && (await files.isFolder(data));
  const paths = isFolder ? (await files.list(data)).filter((path) => path.includes('.npy')) : undefined;
  const [path] = paths ?? (typeof data === 'string' ? [data] : Object.values(data ?? {}));
  if (typeof path !== 'string') return binary();
  const source = await files.open(path);
  const { bytes, compression } = await readHead(files, source, HEAD_BYTES);
  // Whatever is wrong with the file is left for its reader to say.
  if (isNpy(bytes)) return binary((await readNpyHeader(memorySource(path, bytes)).catch(() => undefined))?.shape[0]);
  if (String.fromCharCode(...bytes.subarray(0, 5)) === 'root\0') return binary(source.size / BYTES_IN_A_ROOT_ENTRY);
  let lines = 0;
  for (let at = bytes.indexOf(10); at >= 0; at = bytes.indexOf(10, at + 1)) lines++;
  const size = bytes.length < HEAD_BYTES ? bytes.length : source.size * (compression ? USUAL_COMPRESSION : 1);
  return { rows: (lines * size) / Math.max(1, bytes.length), seconds: size * SECONDS_PER_BYTE_OF_TEXT };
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
