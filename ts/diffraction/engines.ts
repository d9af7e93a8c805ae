import type { Engine } from '../runtime/engine.js';
import { indexingEngines } from './indexing/engines.js';
import { integrationEngines } from './integration/engines.js';
import { simulationEngines } from './simulation/engines.js';

export const processingEngines: Engine[] = [...indexingEngines, ...integrationEngines, ...simulationEngines];
