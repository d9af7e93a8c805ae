// The flags of scaling and merging, which `merge` and `process` share. ts/diffraction/merging/options.ts checks them.
import { type Command, Option } from 'commander';
import { CORRECTIONS, FORMATS } from '../diffraction/merging/options.js';
import { number, positiveInteger, positiveNumber } from './arguments.js';

const list = (text: string): string[] => (text === 'none' ? [] : text.toLowerCase().split(/\s*,\s*/));

export const withMergingFlags = (command: Command): Command =>
  command
    .option('--space-group <symbol>', 'impose a space group, as P43212 or 96 (default: from the intensities)')
    .option('--d-min <Å>', 'the high-resolution limit (default: where CC½ falls to --cc-half-limit)', positiveNumber)
    .option('--d-max <Å>', 'the low-resolution limit', positiveNumber)
    .option('--cc-half-limit <cc>', 'the CC½ of the automatic limit; 0 keeps all (default: 0.3)', number)
    .option('--reference <mtz>', 'take the indexing, space group and free flags of a merged file')
    .option('--min-image-cc <cc>', 'leave out frames that correlate less with the rest', number)
    .option('--corrections <list>', `those to try, from ${CORRECTIONS.join(',')}, or none (default: all)`, list)
    .option('--no-scaling', 'leave intensities and their errors as they are')
    .option('--no-rejection', 'keep every observation, systematic absences included')
    .option('--outlier-limit <sigmas>', 'the deviation that makes an outlier (default: 6)', positiveNumber)
    .option('--shells <n>', 'resolution shells in the statistics (default: 10)', positiveInteger)
    .option('--free-fraction <share>', 'the size of a new free set (default: 0.05)', positiveNumber)
    .option('--formats <list>', `the files to write, from ${FORMATS.join(',')} (default: mtz,unmerged)`, list)
    .option('--memory <MiB>', "the backend's memory to plan scaling for; results do not depend on it", positiveNumber);

/** For commands that start from partials. */
export const withPartialFlags = (command: Command): Command =>
  command
    .option('--min-zeta <zeta>', 'leave out reflections nearer the rotation axis (default: 0.05)', number)
    .option('--min-fraction <share>', 'leave out reflections of which less was recorded (default: 0.5)', positiveNumber)
    .addOption(
      new Option('--intensities <method>', 'which measurement to merge (default: profile)').choices(['profile', 'sum']),
    );
