// Joins what was predicted and measured in several blocks of frames into the two tables that scaling takes.
import type { DeviceArray, ElementType } from '../../runtime/device-array.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { IntegratedData, PartialTable, ReflectionTable } from '../integrated.js';
import { labelEngine } from './engines.js';
import type { Block } from './integrator.js';

/** `sweep` is the number of the block's sweep. */
export type MeasuredBlock = Block['predicted'] & Omit<PartialTable, 'frame' | 'partiality'> & { sweep: number };

type Tables = Pick<IntegratedData, 'reflections' | 'partials'>;

/** Joins blocks' columns end to end, and frees them. */
export async function joinTables(runtime: Runtime, parts: readonly MeasuredBlock[]): Promise<Tables> {
  let partialsBefore = 0;
  const labels = await Promise.all(
    parts.map(({ sweep, firstPartial, frame }) => {
      const label = runtime.call(labelEngine, { sweep, partialsBefore }, { firstPartial });
      partialsBefore += frame.length;
      return label;
    }),
  );
  const join = async (arrays: DeviceArray<ElementType>[]): Promise<DeviceArray> => {
    if (arrays.length === 1) return arrays[0];
    const joined = await runtime.concatenate(arrays[0].type, arrays);
    runtime.free(arrays);
    return joined;
  };
  const table = async (
    names: readonly Exclude<keyof (typeof parts)[number], 'sweep' | 'drift' | 'lag'>[],
  ): Promise<object> => {
    const columns: Record<string, DeviceArray> = {};
    for (const name of names) columns[name] = await join(parts.map((part) => part[name]));
    return columns;
  };
  const reflections = {
    ...(await table(['hkl', 'position', 'zeta', 'd', 'correction'])),
    sweep: await join(labels.map(({ sweep }) => sweep)),
    firstPartial: await join([await runtime.allocate('i32', 1), ...labels.map(({ ends }) => ends)]),
  };
  const partials = await table([
    'frame',
    'partiality',
    'sum',
    'sumVariance',
    'fit',
    'fitVariance',
    'background',
    'flags',
  ]);
  runtime.free(parts.map(({ firstPartial, centre, drift, lag }) => [firstPartial, centre, drift, lag]));
  return { reflections: reflections as ReflectionTable, partials: partials as PartialTable };
}
