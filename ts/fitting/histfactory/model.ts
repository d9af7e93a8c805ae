// A workspace as the lists that the binned engines take. The interpolations are pyhf's defaults: codes 4 and 4p.
import { InputError } from '../../base/errors.js';
import { log } from '../../numeric/math.js';
import type { HostArrays } from '../../runtime/engine.js';
import type { binnedModel } from '../engines.js';
import { isForEachBin, parametersIn, type WorkspaceParameter } from './parameter-sets.js';
import { listed, type Modifier, type Workspace } from './workspace.js';

/** As in kernels/fitting/binned_model.hpp. */
const KINDS = { normfactor: 0, lumi: 0, normsys: 1, histosys: 2, shapesys: 3, staterror: 3, shapefactor: 3 };
const QUAD = 4;
/** The host holds matrices of this size squared. */
const MOST_PARAMETERS = 5000;

export interface ChannelLayout {
  name: string;
  firstBin: number;
  bins: number;
  samples: { name: string; firstCell: number }[];
}

export interface BinnedModel {
  arrays: HostArrays<typeof binnedModel.inputs>;
  parameters: WorkspaceParameter[];
  channels: ChannelLayout[];
  counts: number[];
  measurement: string;
  poi: string | null;
}

const padded = (cells: readonly number[]): number[] => [...cells, ...Array<number>(-cells.length & (QUAD - 1)).fill(0)];

/** The polynomial that has the value, slope and curvature of hi^α at 1 and of lo^−α at −1, by its odd and even parts. */
function normsysCoefficients({ hi, lo }: { hi: number; lo: number }): number[] {
  const up = log(hi);
  const down = log(lo);
  const even = {
    value: (hi + lo) / 2 - 1,
    slope: (hi * up + lo * down) / 2,
    bend: (hi * up * up + lo * down * down) / 2,
  };
  const odd = { value: (hi - lo) / 2, slope: (hi * up - lo * down) / 2, bend: (hi * up * up - lo * down * down) / 2 };
  return [
    up,
    down,
    (15 * odd.value - 7 * odd.slope + odd.bend) / 8,
    (24 * even.value - 9 * even.slope + even.bend) / 8,
    (-5 * odd.value + 5 * odd.slope - odd.bend) / 4,
    (-12 * even.value + 7 * even.slope - even.bend) / 4,
    (3 * odd.value - 3 * odd.slope + odd.bend) / 8,
    (8 * even.value - 5 * even.slope + even.bend) / 8,
  ];
}

function coefficientsOf(modifier: Modifier, nominal: readonly number[]): number[] {
  if (modifier.type === 'normsys') return normsysCoefficients(modifier.data);
  if (modifier.type !== 'histosys') return [];
  const { hi_data: hi, lo_data: lo } = modifier.data;
  return [
    ...padded(nominal.map((_, bin) => (hi[bin] - lo[bin]) / 2)),
    ...padded(nominal.map((value, bin) => (hi[bin] + lo[bin]) / 2 - value)),
  ];
}

function faultOf(modifier: Modifier, bins: number): string | undefined {
  if (modifier.type === 'normsys')
    return modifier.data.hi > 0 && modifier.data.lo > 0 ? undefined : 'its hi and lo must be above 0';
  if (!('data' in modifier)) return undefined;
  const lists = Array.isArray(modifier.data) ? [modifier.data] : Object.values(modifier.data);
  return lists.every(({ length }) => length === bins) ? undefined : `it needs a number for each of the ${bins} bins`;
}

const repeatedIn = (names: readonly string[]): string | undefined => names.find((name, i) => names.indexOf(name) < i);

/** Checks that the parts fit together, and gives the observed counts in the channels' order. */
function checkedCounts({ channels, observations }: Workspace, path: string): number[] {
  const refuse = (cause: string): never => {
    throw new InputError(`${path}: ${cause}`);
  };
  const twice = repeatedIn(channels.map(({ name }) => name)) ?? repeatedIn(observations.map(({ name }) => name));
  if (twice !== undefined) refuse(`there are two channels or observations named ${twice}`);
  return channels.flatMap(({ name, samples }) => {
    const { data: counts } =
      observations.find((each) => each.name === name) ?? refuse(`channel ${name} has no observation`);
    if (counts.some((count) => count < 0)) refuse(`channel ${name}: an observed count is below 0`);
    const sampleTwice = repeatedIn(samples.map((sample) => sample.name));
    if (sampleTwice !== undefined) refuse(`channel ${name} has two samples named ${sampleTwice}`);
    for (const sample of samples) {
      const place = `channel ${name}, sample ${sample.name}`;
      if (sample.data.length !== counts.length)
        refuse(`${place}: it has ${sample.data.length} bins, and the observation ${counts.length}`);
      const modifierTwice = repeatedIn(sample.modifiers.map(({ type, name }) => `${type} ${name}`));
      if (modifierTwice !== undefined) refuse(`${place}: it has the ${modifierTwice} twice`);
      for (const modifier of sample.modifiers) {
        const fault = faultOf(modifier, counts.length);
        if (fault) refuse(`${place}, ${modifier.type} ${modifier.name}: ${fault}`);
      }
    }
    return counts;
  });
}

/** An unconstrained factor of nothing but empty cells, such as a shapefactor's in an empty bin, is fixed. */
function withIdleFixed(parameters: readonly WorkspaceParameter[], acting: ReadonlySet<number>): WorkspaceParameter[] {
  return parameters.map((each, p) => (acting.has(p) || each.sigma + each.tau > 0 ? each : { ...each, fixed: true }));
}

/** `wanted` names the measurement; by default it is the first, as in pyhf. */
export function binnedModelOf(workspace: Workspace, path: string, wanted?: string): BinnedModel {
  const { measurements } = workspace;
  const measurement = wanted === undefined ? measurements[0] : measurements.find(({ name }) => name === wanted);
  if (!measurement)
    throw new InputError(`--measurement ${wanted}: ${path} has ${listed(measurements.map(({ name }) => name))}`);
  const counts = checkedCounts(workspace, path);
  const { all, firstOf } = parametersIn(workspace.channels, measurement.config, path);
  if (all.length === 0 || all.length > MOST_PARAMETERS)
    throw new InputError(`${path}: it has ${all.length} parameters, and needs from 1 to ${MOST_PARAMETERS}`);

  const modifiers: number[][] = [];
  const nominal: number[][] = [];
  const coefficients: number[][] = [];
  const acting = new Set<number>();
  let bins = 0;
  let cells = 0;
  const channels = workspace.channels.map((channel): ChannelLayout => {
    const samples = channel.samples.map(({ name, data, modifiers: own }) => {
      const varied = own.flatMap((each) => (each.type === 'histosys' ? Object.values(each.data) : []));
      const isFilled = data.map((value, bin) => value !== 0 || varied.some((list) => list[bin] !== 0));
      for (const modifier of own.toSorted((a, b) => KINDS[a.type] - KINDS[b.type])) {
        const first = firstOf(modifier, channel);
        modifiers.push([nominal.length, KINDS[modifier.type], first]);
        coefficients.push(coefficientsOf(modifier, data));
        isFilled.forEach((filled, bin) => filled && acting.add(first + (isForEachBin(modifier) ? bin : 0)));
      }
      nominal.push(padded(data));
      const firstCell = cells;
      cells += padded(data).length;
      return { name, firstCell };
    });
    const layout = { name: channel.name, firstBin: bins, bins: channel.samples[0].data.length, samples };
    bins += layout.bins;
    return layout;
  });
  return {
    arrays: {
      channels: Int32Array.from(channels.flatMap(({ bins, samples }) => [bins, samples.length])),
      modifiers: Int32Array.from(modifiers.flat()),
      nominal: Float64Array.from(nominal.flat()),
      coefficients: Float64Array.from(coefficients.flat()),
      sigma: Float64Array.from(all, ({ sigma }) => sigma),
      tau: Float64Array.from(all, ({ tau }) => tau),
    },
    parameters: withIdleFixed(all, acting),
    channels,
    counts,
    measurement: measurement.name,
    poi: measurement.config.poi,
  };
}
