// What the package exports of the runtime.
export { type ByteSource, type FileSystem, memoryFileSystem } from '../io/source.js';
export { AnalysisError, BackendError, InputError } from './errors.js';
export type { BackendChoice, Progress, RunOptions } from './run/options.js';
export type { RunRecord } from './run/record.js';
export type { Run } from './run/run-analysis.js';
export { VERSION } from './version.js';
