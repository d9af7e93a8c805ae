// The shell script that submits a job array and its gather. `--slurm` runs it, and `--print-script` prints it.

export interface Submission {
  /** The words that start isobit. */
  program: readonly string[];
  command: string;
  /** What follows the command's name, but for --shard and --out; or the whole job, for `isobit run-shard`. */
  words: readonly string[] | { json: string };
  gatherFlags: readonly string[];
  /** The user's, which come last and so override the defaults. */
  sbatch: readonly string[];
  /** Absolute paths. */
  workingFolder: string;
  partsFolder: string;
  out: string;
  count: number;
  /** The shards to run, rising. */
  missing: readonly number[];
}

export const GATHER_FILES = { summary: 'gather.txt', log: 'gather.log', status: 'gather.status' };
export const logName = (index: number | string): string => `shard-${index}.log`;

const quoted = (word: string): string => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
const line = (words: readonly string[]): string => words.map(quoted).join(' ');

/** As in "0-3,7". */
export function rangesOf(indices: readonly number[]): string {
  const firsts = indices.filter((index, i) => indices[i - 1] !== index - 1);
  const lasts = indices.filter((index, i) => indices[i + 1] !== index + 1);
  return firsts.map((first, i) => (first === lasts[i] ? first : `${first}-${lasts[i]}`)).join();
}

/** Each job's number is printed as soon as it is known, so that an interrupted submission can be cancelled. */
export function slurmScript(job: Submission): string {
  const { program, command, words, count, missing } = job;
  const variables = [`cd ${quoted(job.workingFolder)} || exit 2`, `parts=${quoted(job.partsFolder)}`];
  // The jobs write their own logs: Slurm would read a % or \ in the folder's name as a pattern.
  function submit(name: string, fixed: string, body: string[]): string[] {
    const text = ['#!/bin/sh', ...variables, ...body].join('\n');
    let end = 'END';
    while (text.includes(end)) end += '_';
    const options = line([`--job-name=isobit-${command}-${name}`, '--output=/dev/null', ...job.sbatch]);
    return [
      `submit_${name}() {`,
      `sbatch --parsable ${options} ${fixed} <<'${end}'`,
      text,
      end,
      '}',
      `${name}=$(submit_${name})`,
      `echo "${name} $${name}"`,
      '',
    ];
  }
  const place = `--shard "$SLURM_ARRAY_TASK_ID/${count}" --out "$parts"`;
  const shards = submit('shards', `--array=${rangesOf(missing)}`, [
    `exec >"$parts/${logName('$SLURM_ARRAY_TASK_ID')}" 2>&1`,
    ...('json' in words
      ? [`exec ${line(program)} run-shard ${place} <<'JOB'`, words.json, 'JOB']
      : [`exec ${line([...program, command])} ${place} ${line(words)}`]),
  ]);
  // With --clusters, sbatch chooses one and answers "NUMBER;CLUSTER". A dependency holds only within that cluster.
  const cluster = 'case $shards in *";"*) cluster=${shards#*;} ;; *) cluster= ;; esac';
  const dependency =
    missing.length > 0
      ? '${cluster:+--clusters="$cluster"} --dependency="afterok:${shards%%;*}" --kill-on-invalid-dep=yes'
      : '';
  const { summary, log, status } = GATHER_FILES;
  const gather = submit('gather', dependency, [
    `${line(program)} gather "$parts" ${line(['--out', job.out, ...job.gatherFlags])} >"$parts/${summary}" 2>"$parts/${log}"`,
    'status=$?',
    `echo $status >"$parts/${status}"`,
    'exit $status',
  ]);
  const start = ['#!/bin/sh', '# Run this with sh: it calls sbatch itself.', 'set -e', ...variables];
  const clean = ['mkdir -p "$parts"', `rm -f "$parts/${status}"`, 'unset SBATCH_ARRAY_INX SBATCH_WAIT', ''];
  return [...start, ...clean, ...(missing.length > 0 ? [...shards, cluster] : []), ...gather].join('\n');
}
