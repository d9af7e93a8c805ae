import { serve, type WorkerStart } from './instance.js';

addEventListener('message', ({ data }: MessageEvent<WorkerStart>) => void serve(data), { once: true });
