import type { Engine } from '../runtime/engine.js';
import { indexingEngines } from './indexing/engines.js';

export const processingEngines: Engine[] = [...indexingEngines];
