// The table of engines. Being listed in an area's cases puts an engine in the conformance suite and the self-test.
import { buildingEngines } from './cases/building.js';
import { coreEngines } from './cases/core.js';
import { cubeSourceEngines } from './cases/cube-sources.js';
import { cubeEngines } from './cases/cubes.js';
import { fittingEngines } from './cases/fitting.js';
import { formulaEngines } from './cases/formula.js';
import { imageEngines } from './cases/images.js';
import { indexingEngines } from './cases/indexing.js';
import { integrationEngines } from './cases/integration.js';
import { mergingEngines } from './cases/merging.js';
import { neutronEngines } from './cases/neutrons.js';
import { placementEngines } from './cases/placement.js';
import { refinementEngines } from './cases/refinement.js';
import { restraintEngines } from './cases/restraints.js';
import { ringEngines } from './cases/rings.js';
import { simulationEngines } from './cases/simulation.js';
import { stillEngines } from './cases/stills.js';
import { structureEngines } from './cases/structure.js';
import { tableEngines } from './cases/tables.js';
import type { TestedEngine } from './run-cases.js';

export const ENGINE_AREAS: Readonly<Record<string, readonly TestedEngine[]>> = {
  core: coreEngines,
  formula: formulaEngines,
  fitting: [...fittingEngines, ...tableEngines],
  images: [...imageEngines, ...ringEngines],
  processing: [...indexingEngines, ...integrationEngines, ...simulationEngines],
  merging: mergingEngines,
  stills: stillEngines,
  cubes: [...cubeEngines, ...cubeSourceEngines],
  neutrons: neutronEngines,
  refinement: [...restraintEngines, ...refinementEngines, ...buildingEngines],
  structure: [...structureEngines, ...placementEngines],
};

export const ENGINES: readonly TestedEngine[] = Object.values(ENGINE_AREAS).flat();

export const engineNamed = (name: string): TestedEngine => ENGINES.find((engine) => engine.name === name)!;
