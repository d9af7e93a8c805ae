// The options of scaling and merging, which `merge` and `process` share.
import { InputError } from '../../runtime/errors.js';

export const FORMATS = ['mtz', 'unmerged', 'mmcif', 'xds', 'shelx'] as const;
export type Format = (typeof FORMATS)[number];
export const CORRECTIONS = ['decay', 'absorption', 'modulation'] as const;
export type Correction = (typeof CORRECTIONS)[number];

export interface MergingOptions {
  /** A symbol or a number. By default it is found from the intensities. */
  spaceGroup?: string;
  /** In ångströms. By default the limit is where CC½ falls to `ccHalfLimit`. */
  dMin?: number;
  dMax?: number;
  /** 0.3 by default; 0 keeps all the data. */
  ccHalfLimit?: number;
  /** A merged MTZ file whose indexing, space group and free flags the result takes. */
  reference?: string;
  /** Frames that correlate less than this with the rest are left out. */
  minImageCc?: number;
  /** False leaves intensities and their errors as they are. */
  scaling?: boolean;
  /** The corrections to try. All by default. */
  corrections?: readonly Correction[];
  /** False keeps every observation, systematic absences included. */
  rejection?: boolean;
  /** In standard deviations: 6 by default. */
  outlierLimit?: number;
  /** The number of resolution shells: 10 by default. */
  shells?: number;
  /** The share of reflections in the free set: 0.05 by default. */
  freeFraction?: number;
  /** `mtz` and `unmerged` by default. */
  formats?: readonly Format[];
  /** The backend's memory to plan for, in MiB. Results do not depend on it. */
  memory?: number;
}

/** For partials, which only `process` has. */
export interface PartialOptions {
  /** Reflections with a smaller |ζ| are left out: 0.05 by default. */
  minZeta?: number;
  /** Reflections of which less was recorded are left out: 0.5 by default. */
  minFraction?: number;
  /** `profile`, the default, falls back on the sum where a fit is missing. */
  intensities?: 'profile' | 'sum';
}

const RANGES = {
  dMin: [0.1, 1000],
  dMax: [0.1, 1e6],
  ccHalfLimit: [0, 0.999],
  minImageCc: [-1, 1],
  outlierLimit: [2, 1000],
  shells: [1, 200],
  freeFraction: [0.001, 0.5],
  memory: [1, 1e7],
  minZeta: [0, 1],
  minFraction: [0.01, 1],
} as const;

const flagOf = (name: string): string =>
  `${name} (--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)})`;

export function checkMergingOptions(options: MergingOptions & PartialOptions): void {
  for (const [name, [low, high]] of Object.entries(RANGES)) {
    const value = options[name as keyof typeof RANGES];
    if (value !== undefined && !(typeof value === 'number' && value >= low && value <= high))
      throw new InputError(`${flagOf(name)} must be a number from ${low} to ${high}, not ${value}`);
  }
  if (!Number.isInteger(options.shells ?? 1)) throw new InputError(`${flagOf('shells')} must be a whole number`);
  if ((options.dMin ?? 0) >= (options.dMax ?? Infinity))
    throw new InputError(`${flagOf('dMin')} must be below ${flagOf('dMax')}`);
  const lists: [string, unknown, readonly string[]][] = [
    ['formats', options.formats ?? [], FORMATS],
    ['corrections', options.corrections ?? [], CORRECTIONS],
    ['intensities', [options.intensities ?? 'sum'], ['profile', 'sum']],
  ];
  for (const [name, given, known] of lists)
    if (!Array.isArray(given) || !given.every((item) => known.includes(item)))
      throw new InputError(`${flagOf(name)} takes ${known.join(', ')}, not '${given}'`);
}

// prettier-ignore
export const MERGING_OPTION_NAMES = [
  'spaceGroup', 'dMin', 'dMax', 'ccHalfLimit', 'reference', 'minImageCc', 'scaling', 'corrections', 'rejection',
  'outlierLimit', 'shells', 'freeFraction', 'formats', 'memory',
] as const satisfies readonly (keyof MergingOptions)[];
export const PARTIAL_OPTION_NAMES = [
  'minZeta',
  'minFraction',
  'intensities',
] as const satisfies readonly (keyof PartialOptions)[];
