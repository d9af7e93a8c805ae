import type { Engine } from '../../runtime/engine.js';

export const mergingEngines: Engine[] = [];
