// The part of the public interface that needs Node, exported as `isobit/node`.
export { type Download, downloadMonomers, type DownloadOptions } from './structure/restraints/node-download.js';
export { runOnSlurm, type SlurmOptions, type SlurmRun, slurmScriptFor } from './shards/node-slurm.js';
