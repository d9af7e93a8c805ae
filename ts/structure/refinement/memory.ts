// The memory plan of a refinement, made before anything is allocated, and the workspaces that it allows.
import { BackendError } from '../../base/errors.js';
import { cellVolume } from '../../crystal/unit-cell.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { describeBytes, usableBytes } from '../../runtime/memory.js';
import type { Runtime } from '../../runtime/runtime.js';
import { gridPoints } from '../engines.js';
import type { ReflectionData } from '../reflections.js';
import { SLOT_FLOATS } from '../restraints/engines.js';
import type { Topology } from '../restraints/topology.js';
import { densityGrid, maskSpacing } from './gridded-factors.js';
import type { Parametrisation, Workspace } from './parts.js';

const MOST_MASK_POINTS = 1 << 26;
/** For an atom: its contacts, and its Gaussians and visits to bricks at the largest B. */
const BYTES_AN_ATOM = 400 + 4000;
/** For a reflection: indices, amplitudes, F_calc, F_mask, scales, the likelihood's terms and the scale fit's table. */
const BYTES_A_REFLECTION = 200;

export interface Reserve {
  /** Bytes that all trials share. Calls run one after another, so that includes the grids. */
  shared: number;
  /** Bytes for each trial that runs at once. */
  trial: number;
}

export function reserveFor({ arrays }: Topology, data: ReflectionData): Reserve {
  const spacing = maskSpacing(data);
  const maskPoints = Math.min((1.3 * cellVolume(data.cell)) / (spacing * spacing * spacing), MOST_MASK_POINTS);
  const tables = Object.values(arrays).reduce((bytes, array) => bytes + array.byteLength, 0);
  // A grid, its spectrum and the transform's work area.
  const grids = 13 * Math.max(gridPoints(densityGrid(data)), maskPoints);
  return {
    shared: tables + grids + BYTES_AN_ATOM * arrays.traits.length + BYTES_A_REFLECTION * data.count,
    trial:
      400 * arrays.traits.length +
      4 * (SLOT_FLOATS + 1) * arrays.slotAtoms.length +
      12 * arrays.kinds.length +
      32 * data.count,
  };
}

/**
 * How many of the `wanted` trials may run at once. A card without room for one throws BackendError, upon which `auto`
 * goes on with WebAssembly.
 */
export function planMemory(
  { runtime, note }: Pick<AnalysisContext, 'runtime' | 'note'>,
  { shared, trial }: Reserve,
  wanted: number,
): number {
  const usable = usableBytes(runtime);
  const fitting = Math.min(wanted, Math.floor((usable - shared) / trial));
  if (fitting < 1 && runtime.backend !== 'wasm')
    throw new BackendError(
      `refinement needs ${describeBytes(shared + trial)} of the ${describeBytes(usable)} usable on ${runtime.info.device}`,
    );
  const trials = Math.max(fitting, 1);
  const short = trials < wanted ? `, as ${wanted} do not fit` : '';
  note(
    `refinement: ${describeBytes(shared + trials * trial)} of the ${describeBytes(usable)} usable; weight trials ${trials} at a time${short}`,
  );
  return trials;
}

/** The devices that share the `wanted` trials, and how many each runs at once. A further one without room is left out. */
export function planDevices(
  {
    runtime: first,
    runtimes = [first],
    note,
  }: Pick<AnalysisContext, 'runtime' | 'note'> & Partial<Pick<AnalysisContext, 'runtimes'>>,
  reserve: Reserve,
  wanted: number,
): { runtime: Runtime; trials: number }[] {
  const used = runtimes
    .filter((runtime, device) => {
      const fits = device === 0 || reserve.shared + reserve.trial <= usableBytes(runtime);
      if (!fits) note(`refinement: ${runtime.info.device} has no room for a weight trial, and is left out`);
      return fits;
    })
    .slice(0, wanted);
  let left = wanted;
  return used.map((runtime, k) => {
    const where = used.length > 1 ? ` (device ${k + 1} of ${used.length})` : '';
    const trials = planMemory(
      { runtime, note: (text) => note(text + where) },
      reserve,
      Math.ceil(left / (used.length - k)),
    );
    left -= trials;
    return { runtime, trials };
  });
}

/** A trial's workspace that cannot be made is left out. The first is needed. */
export async function makeWorkspaces(
  { note }: Pick<AnalysisContext, 'note'>,
  parametrisation: Pick<Parametrisation, 'workspace'>,
  count: number,
): Promise<Workspace[]> {
  const spaces = [await parametrisation.workspace()];
  try {
    while (spaces.length < count) spaces.push(await parametrisation.workspace());
  } catch (error) {
    if (!(error instanceof BackendError)) throw error;
    note(`refinement: weight trials ${spaces.length} at a time, as there was no room for more (${error.message})`);
  }
  return spaces;
}
