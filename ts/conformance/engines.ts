// The table of engines. Being listed here puts an engine in the conformance suite and the self-test.
import { cubeEngines } from '../cubes/engines.js';
import { processingEngines } from '../diffraction/engines.js';
import { imageEngines } from '../diffraction/images/engines.js';
import { mergingEngines } from '../diffraction/merging/engines.js';
import { fittingEngines } from '../fitting/engines.js';
import { formulaEngines } from '../formula/engines.js';
import { tableEngines } from '../io/table/engines.js';
import { neutronEngines } from '../neutrons/engines.js';
import { coreEngines } from '../runtime/core-engines.js';
import type { Engine } from '../runtime/engine.js';
import { runtimeEngines } from '../runtime/engines.js';
import { refinementEngines } from '../structure/refinement/engines.js';
import { structureEngines } from '../structure/engines.js';
import { placementEngines } from '../structure/placement/engines.js';

export const ENGINE_AREAS: Readonly<Record<string, readonly Engine[]>> = {
  core: [...coreEngines, ...runtimeEngines],
  formula: formulaEngines,
  fitting: [...fittingEngines, ...tableEngines],
  images: imageEngines,
  processing: processingEngines,
  merging: mergingEngines,
  cubes: cubeEngines,
  neutrons: neutronEngines,
  refinement: refinementEngines,
  structure: [...structureEngines, ...placementEngines],
};

export const ENGINES: readonly Engine[] = Object.values(ENGINE_AREAS).flat();
