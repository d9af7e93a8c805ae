// How much work a job is, for `auto`: from the model's text and a glance at the data.
import { type FileSystem, memorySource } from '../base/source.js';
import { tokensOf } from '../formula/tokens.js';
import { readHead } from '../io/compression.js';
import { isNpy, readNpyHeader } from '../io/table/npy-header.js';
import { isColumnFile, type TableSource } from '../io/table/open.js';
import { assignmentsOf } from './model/assignments.js';
import type { CurveModelOptions, ModelOptions, PdfOptions } from './options.js';

const HEAD_BYTES = 1 << 16;
const USUAL_COMPRESSION = 2.5;
const BYTES_IN_A_BINARY_ROW = 40;
/** On one WebAssembly thread. */
const SECONDS_PER_OPERATION = 2.2e-10;
const SECONDS_PER_BYTE_OF_TEXT = 3e-9;
/** A shape or a function costs about as much as an exponential, and an operator one operation. */
const OPERATIONS_IN_A_CALL = 50;

/** A table's rows, and the seconds that the backend takes to read them. */
export async function sizeOf(
  data: TableSource | undefined,
  files: FileSystem,
): Promise<{ rows: number; seconds: number }> {
  const binary = (rows = 0): { rows: number; seconds: number } => ({ rows, seconds: 0 });
  if (Array.isArray(data)) {
    const { rows, seconds } = await sizeOf(data[0], files);
    return { rows: rows * data.length, seconds: seconds * data.length };
  }
  const isFolder = typeof data === 'string' && (await files.isFolder(data));
  const paths = isFolder ? (await files.list(data)).filter(isColumnFile) : undefined;
  const [path] = paths ?? (typeof data === 'string' ? [data] : Object.values(data ?? {}));
  if (typeof path !== 'string') return binary();
  const source = await files.open(path);
  const { bytes, compression } = await readHead(files, source, HEAD_BYTES);
  // Whatever is wrong with the file is left for its reader to say.
  if (isNpy(bytes)) return binary((await readNpyHeader(memorySource(path, bytes)).catch(() => undefined))?.shape[0]);
  if (/^(root\0|SIMPLE |PAR1|\x89HDF)/.test(String.fromCharCode(...bytes.subarray(0, 8))))
    return binary(source.size / BYTES_IN_A_BINARY_ROW);
  let lines = 0;
  for (let at = bytes.indexOf(10); at >= 0; at = bytes.indexOf(10, at + 1)) lines++;
  const size = bytes.length < HEAD_BYTES ? bytes.length : source.size * (compression ? USUAL_COMPRESSION : 1);
  return { rows: (lines * size) / Math.max(1, bytes.length), seconds: size * SECONDS_PER_BYTE_OF_TEXT };
}

/** The events, or the bins, that a likelihood sums over. */
export const pointsOf = ({ bins }: PdfOptions, events: number): number =>
  assignmentsOf('bins', bins).reduce((all, { name, value }) => all * (Number(value || name) || 1), bins ? 1 : events);

export const parameterCount = ({ param }: ModelOptions): number => assignmentsOf('param', param).length;

/** Of the model at one point. */
export function secondsPerPoint(options: ModelOptions & PdfOptions & CurveModelOptions): number {
  const defined = assignmentsOf('define', options.define).map(({ value }) => value);
  const tokens = [options.pdf ?? options.formula ?? '', ...defined].flatMap(tokensOf);
  const calls = tokens.filter(({ kind }, i) => kind === 'name' && tokens[i + 1].text === '(').length;
  const operators = tokens.filter(({ kind }) => kind === 'sign').length;
  return SECONDS_PER_OPERATION * (OPERATIONS_IN_A_CALL * calls + operators);
}
