// The options of scaling and merging, which `merge` and `process` share.
import * as z from 'zod/mini';
import { InputError } from '../../base/errors.js';
import {
  required,
  between,
  commandOptions,
  groupsOf,
  offSwitch,
  oneOf,
  onSwitch,
  option,
  type OptionsOf,
  paths,
  someOf,
  text,
  texts,
  wholeBetween,
} from '../../job/option-schemas.js';

export const FORMATS = ['mtz', 'unmerged', 'mmcif', 'xds', 'shelx'] as const;
export type Format = (typeof FORMATS)[number];
export const CORRECTIONS = ['decay', 'absorption', 'modulation'] as const;
export type Correction = (typeof CORRECTIONS)[number];

/** A program may give its number as a number. */
const SPACE_GROUP = z.union([text, z.int()]) as z.ZodMiniType<string>;

export const MERGING_FLAGS = {
  spaceGroup: option('symbol', SPACE_GROUP, 'impose a space group, as P43212 or 96 (default: from the intensities)'),
  dMin: option('Å', between(0.1, 1000), 'the high-resolution limit (default: where CC½ falls to --cc-half-limit)'),
  dMax: option('Å', between(0.1, 1e6), 'the low-resolution limit'),
  ccHalfLimit: option('cc', between(0, 0.999), 'the CC½ of the automatic limit; 0 keeps all (default: 0.3)'),
  reference: option('mtz', text, 'take the indexing, space group and free flags of a merged file'),
  excludeFrames: option('first-last', texts, 'leave out these frames, by their batch numbers (may be repeated)'),
  excludeResolution: option('d1,d2', groupsOf(2, between(0.1, 1e6)), 'leave out this band, in Å (may be repeated)'),
  keepIce: onSwitch('keep the reflections on ice rings, even where those distort them'),
  keepCrystals: onSwitch('merge every crystal whose cell fits, however it correlates with the rest'),
  wavelengthTolerance: option('Å', between(0, 10), 'merge wavelengths that are this close as one (default: 0.00005)'),
  minImageCc: option('cc', between(-1, 1), 'leave out frames that correlate less with the rest'),
  corrections: option(
    'list',
    someOf(CORRECTIONS),
    `those to try, from ${CORRECTIONS.join(',')}, or none (default: all)`,
  ),
  scaling: offSwitch('leave intensities and their errors as they are'),
  rejection: offSwitch('keep every observation, systematic absences included'),
  outlierLimit: option('sigmas', between(2, 1000), 'the deviation that makes an outlier (default: 6)'),
  shells: option('n', wholeBetween(1, 200), 'resolution shells in the statistics (default: 10)'),
  freeFraction: option('share', between(0.001, 0.5), 'the size of a new free set (default: 0.05)'),
  formats: option('list', someOf(FORMATS), `the files to write, from ${FORMATS.join(',')} (default: mtz,unmerged)`),
  memory: option('MiB', between(1, 1e7), "the backend's memory to plan scaling for; results do not depend on it"),
};
export type MergingOptions = OptionsOf<typeof MERGING_FLAGS>;

/** For partials, which only `process` has. */
export const PARTIAL_FLAGS = {
  minZeta: option('zeta', between(0, 1), 'leave out reflections nearer the rotation axis (default: 0.05)'),
  minFraction: option(
    'share',
    between(0.01, 1),
    'leave out reflections of which less was recorded (default: 0.5, or 0.75 for single frames)',
  ),
  intensities: option('method', oneOf(['profile', 'sum']), 'which measurement to merge (default: profile)'),
};
export type PartialOptions = OptionsOf<typeof PARTIAL_FLAGS>;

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

export function checkResolutionLimits({ dMin = 0, dMax = Infinity }: MergingOptions): void {
  if (dMin >= dMax) throw new InputError('--d-min must be below --d-max');
}

export const MERGE_COMMAND = commandOptions(
  'find the symmetry of unmerged intensities, scale them and merge them',
  {
    unmerged: required('files', paths, 'unmerged MTZ, XDS_ASCII.HKL or INTEGRATE.HKL files, of one crystal or of many'),
  },
  { 'Scaling and merging:': { ...MERGING_FLAGS, unscale: onSwitch("divide out an MTZ file's SCALEUSED first") } },
);
export type MergeOptions = OptionsOf<typeof MERGE_COMMAND.shape>;
