// The worker behind the static page: one job, away from the thread that draws.
import { ANALYSES } from '../analyses.js';
import { listImages } from '../diffraction/images/inputs.js';
import { memoryFileSystem } from '../io/source.js';
import type { Analysis } from '../runtime/analysis.js';
import { InputError } from '../runtime/errors.js';
import type { Progress, RunOptions } from '../runtime/run/options.js';
import type { OutputRecord } from '../runtime/run/record.js';
import { runAnalysis } from '../runtime/run/run-analysis.js';

export interface Job {
  /** An analysis of images, or "selftest". */
  command: string;
  files: [path: string, file: File][];
}

export interface Outcome {
  succeeded: boolean;
  status: string;
  summary?: string;
  files?: Record<string, Uint8Array>;
  outputs?: OutputRecord[];
}

export type JobMessage = { progress: Progress } | { warning: string } | { outcome: Outcome };

const tell = (message: JobMessage): void => postMessage(message);
const folderOf = (path: string): string => path.slice(0, Math.max(0, path.lastIndexOf('/'))) || '.';

async function run({ command, files }: Job): Promise<Outcome> {
  const fileSystem = memoryFileSystem(files);
  const common: RunOptions = {
    fileSystem,
    onProgress: (progress) => tell({ progress }),
    onWarning: (warning) => tell({ warning }),
  };
  if (command === 'selftest') {
    const { describeSelftest, selftest } = await import('../checks/selftest.js');
    const findings = await selftest(common);
    return { succeeded: findings.passed, status: describeSelftest(findings) };
  }

  const paths = files.map(([path]) => path).sort();
  const folders = [...new Set(paths.map(folderOf))];
  const records: string[] = [];
  // A simulation's folder holds a record too, but is dropped for its frames.
  for (const [path, file] of files)
    if (/(^|\/)run\.json$/.test(path) && !/"command": "simulate/.test(await file.text())) records.push(path);
  if (records.length > 1) throw new InputError(`There are several runs here (${records.join(', ')}): drop one.`);
  if (records.length === 1) {
    const { describeVerification, verify } = await import('../checks/verify.js');
    const verification = await verify({ ...common, dir: records[0], inputs: folders });
    return { succeeded: verification.reproduced, status: describeVerification(verification) };
  }

  const found = await Promise.all(folders.map((folder) => listImages(fileSystem, [folder]).catch(() => [])));
  // Without a known suffix among them, the readers say what each file is.
  const images = found.flat().length > 0 ? found.flat() : paths;
  const poni = paths.find((path) => path.endsWith('.poni'));
  const analysis = (await ANALYSES[command]()) as Analysis<object, unknown>;
  const {
    record,
    summary,
    files: made,
  } = await runAnalysis<object, unknown>(analysis, { images, poni, ...common } as object);
  const { threads } = record.backend;
  const why = crossOriginIsolated ? '' : ', as this page is not cross-origin isolated';
  const status = `Finished in ${record.seconds.toFixed(1)} s on ${threads} thread${threads > 1 ? 's' : ''}${why}.`;
  return { succeeded: true, status, summary, files: made, outputs: record.outputs };
}

addEventListener('message', async ({ data }: MessageEvent<Job>) =>
  tell({ outcome: await run(data).catch((error: Error) => ({ succeeded: false, status: error.message })) }),
);
