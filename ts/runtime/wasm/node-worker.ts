import { workerData } from 'node:worker_threads';
import { serve, type WorkerStart } from './instance.js';
import { readRanges } from './node-ranges.js';

await serve(workerData as WorkerStart, readRanges);
