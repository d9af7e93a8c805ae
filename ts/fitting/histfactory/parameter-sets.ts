// The parameters that a workspace's modifiers bring, with pyhf's defaults and the measurement's settings.
import { InputError } from '../../base/errors.js';
import { range, square, sum } from '../../numeric/linalg.js';
import type { Modifier, Settings, Workspace } from './workspace.js';

type Channel = Workspace['channels'][number];
type Sample = Channel['samples'][number];

export interface WorkspaceParameter {
  name: string;
  start: number;
  low: number;
  high: number;
  fixed: boolean;
  /** Its constraint is Gaussian with this sigma, or Poisson about `tau` times its value. Without one, both are 0. */
  sigma: number;
  tau: number;
  auxiliary: number;
}

type Defaults = Omit<WorkspaceParameter, 'name'>;

const FACTOR: Defaults = { start: 1, low: 0, high: 10, fixed: false, sigma: 0, tau: 0, auxiliary: 0 };
const ALPHA: Defaults = { ...FACTOR, start: 0, low: -5, high: 5, sigma: 1 };
const GAMMA: Defaults = { ...FACTOR, low: 1e-10 };
/** The measurement gives its sigma. */
const LUMI: Defaults = { ...FACTOR, sigma: NaN, auxiliary: 1 };

interface ParameterSet {
  /** A normsys and a histosys may share their parameter. */
  family: string;
  members: Defaults[];
  /** Of a staterror: where each channel's members start. */
  firstInChannel: Map<Channel, number>;
}

export const isForEachBin = ({ type }: Pick<Modifier, 'type'>): boolean =>
  type === 'shapesys' || type === 'staterror' || type === 'shapefactor';

/** The samples that share a staterror have one factor in each bin, with the error of their sum. */
function staterrorsOf(channel: Channel, name: string): Defaults[] {
  const sharing = channel.samples.flatMap(({ data, modifiers }) =>
    modifiers.flatMap((each) => (each.type === 'staterror' && each.name === name ? [{ data, errors: each.data }] : [])),
  );
  return range(sharing[0].data.length).map((bin) => {
    const total = sum(sharing.map(({ data }) => data[bin]));
    const sigma = total > 0 ? Math.sqrt(sum(sharing.map(({ errors }) => square(errors[bin] / total)))) : 0;
    return { ...GAMMA, sigma: sigma || 1, auxiliary: 1, fixed: sigma === 0 };
  });
}

function defaultsOf(modifier: Modifier, sample: Sample, channel: Channel): Defaults[] {
  switch (modifier.type) {
    case 'normfactor':
      return [FACTOR];
    case 'lumi':
      return [LUMI];
    case 'normsys':
    case 'histosys':
      return [ALPHA];
    case 'shapefactor':
      return sample.data.map(() => FACTOR);
    case 'staterror':
      return staterrorsOf(channel, modifier.name);
    case 'shapesys':
      return sample.data.map((nominal, bin) => {
        const isUncertain = nominal > 0 && modifier.data[bin] > 0;
        const tau = isUncertain ? square(nominal) / square(modifier.data[bin]) : 1;
        return { ...GAMMA, tau, auxiliary: tau, fixed: !isUncertain };
      });
  }
}

function setsOf(channels: readonly Channel[], refuse: (cause: string) => never): Map<string, ParameterSet> {
  const sets = new Map<string, ParameterSet>();
  // pyhf numbers the bins of a staterror that spans channels in the order of their names.
  for (const channel of channels.toSorted((a, b) => (a.name < b.name ? -1 : 1)))
    for (const sample of channel.samples)
      for (const modifier of sample.modifiers) {
        const { name, type } = modifier;
        const family = type === 'histosys' ? 'normsys' : type;
        const set: ParameterSet = sets.get(name) ?? { family, members: [], firstInChannel: new Map() };
        if (set.family !== family) refuse(`${name} names both a ${set.family} and a ${type}`);
        if (sets.has(name) && type === 'shapesys') refuse(`the shapesys ${name} is used by more than one sample`);
        if (sets.has(name) && type === 'shapefactor' && set.members.length !== sample.data.length)
          refuse(`the shapefactor ${name} is shared by channels with different numbers of bins`);
        if (!sets.has(name) || (type === 'staterror' && !set.firstInChannel.has(channel))) {
          set.firstInChannel.set(channel, set.members.length);
          set.members.push(...defaultsOf(modifier, sample, channel));
        }
        sets.set(name, set);
      }
  return sets;
}

function configured(
  name: string,
  set: ParameterSet,
  given: Partial<Settings>,
  refuse: (cause: string) => never,
): Defaults[] {
  const { inits, bounds, auxdata, factors, sigmas, fixed } = given;
  for (const [key, list] of Object.entries({ inits, bounds, auxdata, factors, sigmas }))
    if (list && list.length !== set.members.length)
      refuse(`the measurement gives ${name} ${list.length} ${key}, but it has ${set.members.length} parameters`);
  const [{ sigma, tau }] = set.members;
  if ((sigmas && sigma === 0) || (factors && tau === 0) || (auxdata && sigma === 0 && tau === 0))
    refuse(`the measurement sets a constraint that the ${set.family} ${name} does not have`);
  return set.members.map((member, i) => {
    const [low, high] = bounds?.[i] ?? [member.low, member.high];
    const own = {
      start: inits?.[i] ?? member.start,
      low,
      high,
      fixed: (fixed ?? member.fixed) || low === high,
      sigma: sigmas?.[i] ?? member.sigma,
      tau: factors?.[i] ?? member.tau,
      auxiliary: auxdata?.[i] ?? member.auxiliary,
    };
    // HistFactory writes a luminosity that is known exactly with an error of 0.
    if (set.family === 'lumi' && (own.sigma === 0 || (own.fixed && !sigmas))) return { ...own, sigma: 0, fixed: true };
    if ((sigma !== 0 && !(own.sigma > 0)) || (tau !== 0 && !(own.tau > 0 && own.auxiliary >= 0)))
      refuse(`the measurement must give the ${set.family} ${name} ${sigma === 0 ? 'factors' : 'sigmas'} above 0`);
    if (!own.fixed && !(own.start >= low && own.start <= high))
      refuse(`${name} starts at ${own.start}, outside its bounds of ${low} and ${high}`);
    return own;
  });
}

export interface WorkspaceParameters {
  all: WorkspaceParameter[];
  /** The place of a modifier's parameter, or of the one for its first bin. */
  firstOf(modifier: Modifier, channel: Channel): number;
}

/** The parameter of interest comes first, then the other single ones, and then those for each bin, named `name[bin]`. */
export function parametersIn(
  channels: readonly Channel[],
  { poi, parameters: settings }: Workspace['measurements'][number]['config'],
  path: string,
): WorkspaceParameters {
  const refuse = (cause: string): never => {
    throw new InputError(`${path}: ${cause}`);
  };
  const sets = setsOf(channels, refuse);
  const hasBins = (name: string): boolean => isForEachBin({ type: sets.get(name)?.family as Modifier['type'] });
  const rankOf = (name: string): number => (name === poi ? 0 : 1 + +hasBins(name));
  const all: WorkspaceParameter[] = [];
  const firsts = new Map<string, number>();
  for (const [name, set] of [...sets].sort(([a], [b]) => rankOf(a) - rankOf(b))) {
    const own = settings.filter((each) => each.name === name);
    if (own.length > 1) refuse(`the measurement sets ${name} more than once`);
    firsts.set(name, all.length);
    for (const [i, member] of configured(name, set, own[0] ?? {}, refuse).entries())
      all.push({ name: hasBins(name) ? `${name}[${i}]` : name, ...member });
  }
  return {
    all,
    firstOf: ({ name, type }, channel) =>
      (firsts.get(name) as number) +
      (type === 'staterror' ? (sets.get(name)?.firstInChannel.get(channel) as number) : 0),
  };
}
