import type { Engine } from './engine.js';

export const runtimeEngines: Engine[] = [];
