// The options of scaling and merging, which `merge` and `process` share.
import { InputError } from '../../base/errors.js';
import { checkOptions, type Flags } from '../../job/flags.js';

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

export const MERGING_FLAGS: Flags<MergingOptions> = {
  spaceGroup: {
    value: 'symbol',
    text: true,
    help: 'impose a space group, as P43212 or 96 (default: from the intensities)',
  },
  dMin: {
    value: 'Å',
    range: [0.1, 1000],
    help: 'the high-resolution limit (default: where CC½ falls to --cc-half-limit)',
  },
  dMax: { value: 'Å', range: [0.1, 1e6], help: 'the low-resolution limit' },
  ccHalfLimit: { value: 'cc', range: [0, 0.999], help: 'the CC½ of the automatic limit; 0 keeps all (default: 0.3)' },
  reference: { value: 'mtz', text: true, help: 'take the indexing, space group and free flags of a merged file' },
  minImageCc: { value: 'cc', range: [-1, 1], help: 'leave out frames that correlate less with the rest' },
  corrections: {
    value: 'list',
    among: CORRECTIONS,
    help: `those to try, from ${CORRECTIONS.join(',')}, or none (default: all)`,
  },
  scaling: { value: '', switch: 'off', help: 'leave intensities and their errors as they are' },
  rejection: { value: '', switch: 'off', help: 'keep every observation, systematic absences included' },
  outlierLimit: { value: 'sigmas', range: [2, 1000], help: 'the deviation that makes an outlier (default: 6)' },
  shells: { value: 'n', range: [1, 200], whole: true, help: 'resolution shells in the statistics (default: 10)' },
  freeFraction: { value: 'share', range: [0.001, 0.5], help: 'the size of a new free set (default: 0.05)' },
  formats: {
    value: 'list',
    among: FORMATS,
    help: `the files to write, from ${FORMATS.join(',')} (default: mtz,unmerged)`,
  },
  memory: {
    value: 'MiB',
    range: [1, 1e7],
    help: "the backend's memory to plan scaling for; results do not depend on it",
  },
};

export const PARTIAL_FLAGS: Flags<PartialOptions> = {
  minZeta: { value: 'zeta', range: [0, 1], help: 'leave out reflections nearer the rotation axis (default: 0.05)' },
  minFraction: {
    value: 'share',
    range: [0.01, 1],
    help: 'leave out reflections of which less was recorded (default: 0.5, or 0.75 for single frames)',
  },
  intensities: { value: 'method', text: ['profile', 'sum'], help: 'which measurement to merge (default: profile)' },
};

const FILES_OF_FORMAT = {
  mtz: ['merged.mtz'],
  unmerged: ['unmerged.mtz'],
  mmcif: ['reflections.cif'],
  xds: ['XDS_ASCII.HKL'],
  shelx: ['shelx.hkl', 'shelx.ins'],
} as const;

export const DEFAULT_FORMATS = ['mtz', 'unmerged'] as const;

/** The files that merging writes, for an analysis's `outputs`. */
export const mergingNames = ({ formats = DEFAULT_FORMATS }: MergingOptions): string[] =>
  formats.flatMap((format) => FILES_OF_FORMAT[format]);

export function checkMergingOptions(options: MergingOptions & PartialOptions): void {
  // A program may give the space group's number as a number.
  checkOptions(MERGING_FLAGS, { ...options, spaceGroup: options.spaceGroup?.toString() });
  checkOptions(PARTIAL_FLAGS, options);
  if ((options.dMin ?? 0) >= (options.dMax ?? Infinity)) throw new InputError('--d-min must be below --d-max');
}

export const MERGING_OPTION_NAMES = Object.keys(MERGING_FLAGS);
export const PARTIAL_OPTION_NAMES = Object.keys(PARTIAL_FLAGS);
