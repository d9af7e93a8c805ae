// What the package exports of the runtime.
export { type ByteSource, type FileSystem, memoryFileSystem } from '../base/source.js';
export { AnalysisError, BackendError, InputError } from '../base/errors.js';
export type { BackendChoice, Progress, RunOptions } from './options.js';
export type { RunRecord } from './record.js';
export type { Run } from './run-analysis.js';
export { VERSION } from '../base/version.js';
