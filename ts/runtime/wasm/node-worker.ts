import { workerData } from 'node:worker_threads';
import { serve, type WorkerStart } from './instance.js';

await serve(workerData as WorkerStart);
