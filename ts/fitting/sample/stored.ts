// A run's chains and state as files, from which another run goes on.
import { sha256 } from '../../base/digest.js';
import { InputError } from '../../base/errors.js';
import type { FileSystem } from '../../base/source.js';
import { readFile, readText } from '../../io/compression.js';
import { npyBytes } from '../../io/table/npy.js';
import type { Mode } from './modes.js';
import type { SamplerState } from './sampler.js';

/** Format 2 adds `modes`. Chains that have none are written as format 1. */
const FORMAT = 2;

export interface Chains {
  sampler: 'ensemble' | 'nuts';
  parameters: string[];
  seed: number;
  thin: number;
  warmUp: number;
  state: SamplerState;
  /** Those that the chains jump between, if there are several. */
  modes?: Mode[];
  /** [stored step][walker][each parameter, and then the logarithm of the posterior]. */
  draws: Float64Array;
}

const shapeOf = ({ state, parameters, warmUp, thin }: Omit<Chains, 'draws'>): number[] => [
  Math.floor((state.step - warmUp) / thin),
  state.positions.length,
  parameters.length + 1,
];
const digestOf = async (rest: object, chain: Uint8Array): Promise<string> =>
  sha256(new TextEncoder().encode(JSON.stringify(rest) + (await sha256(chain))));

export async function filesOf({ draws, ...rest }: Chains): Promise<Record<string, Uint8Array | string>> {
  const chain = npyBytes(draws, shapeOf(rest));
  return {
    'chain.npy': chain,
    'state.json': `${JSON.stringify({ format: rest.modes ? FORMAT : 1, digest: await digestOf(rest, chain), ...rest })}\n`,
  };
}

export async function readChains(files: FileSystem, folder: string): Promise<Chains> {
  const [text, chain] = [await readText(files, `${folder}/state.json`), await readFile(files, `${folder}/chain.npy`)];
  let stored;
  try {
    stored = JSON.parse(text) ?? {};
  } catch {
    throw new InputError(`${folder}/state.json: it is damaged`);
  }
  const { format, digest, ...rest } = stored;
  if (format > FORMAT)
    throw new InputError(`${folder}/state.json: it was written by a later isobit (format ${format})`);
  if (digest !== (await digestOf(rest, chain)))
    throw new InputError(`${folder}: state.json and chain.npy are damaged, or from different runs`);
  const length = shapeOf(rest).reduce((a, b) => a * b);
  return { ...rest, draws: new Float64Array(new Uint8Array(chain.subarray(chain.length - 8 * length)).buffer) };
}
