// Which flags each fitting command takes, in the groups that its help shows.
import type { Flag, Flags } from '../job/flags.js';
import * as all from './options.js';

export type FlagGroups = Readonly<Record<string, Readonly<Record<string, Flag>>>>;

const TOY_FLAGS: Flags<{ toys?: number }> = {
  toys: { value: 'n', range: [1, 1e6], whole: true, help: 'how many samples (default: 200)' },
};
const FORMAT_FLAGS: Flags<{ format?: string }> = {
  format: { value: 'name', text: ['csv', 'npy'], help: 'default: csv, or npy for over a million events' },
};
const SWEIGHT_FLAGS: Flags<{ sweights?: boolean }> = {
  sweights: { value: '', switch: true, help: "write each event's sWeights, for the terms of a sum" },
};

const DATA = { 'The data:': all.DATA_FLAGS };
const PDF = { 'The model:': { ...all.PDF_FLAGS, ...all.MODEL_FLAGS } };
const EITHER = {
  'A curve:': all.CURVE_FLAGS,
  'Or a density:': all.PDF_FLAGS,
  'Parameters:': { ...all.MODEL_FLAGS, ...all.POSTERIOR_FLAGS },
};

export const FLAG_GROUPS = {
  fit: { ...PDF, ...DATA, 'After the fit:': { ...all.ERROR_FLAGS, ...SWEIGHT_FLAGS } },
  toys: { ...PDF, 'The toys:': { ...TOY_FLAGS, ...all.GENERATION_FLAGS }, ...DATA },
  events: { ...PDF, 'The events:': { ...all.GENERATION_FLAGS, ...FORMAT_FLAGS }, ...DATA },
  curve: { 'The model:': { ...all.CURVE_FLAGS, ...all.MODEL_FLAGS }, ...DATA, 'After the fit:': all.ERROR_FLAGS },
  scan: { 'The grid:': all.SCAN_FLAGS, ...EITHER, ...DATA },
  sample: { 'The sampler:': all.SAMPLER_FLAGS, ...EITHER, ...DATA },
} satisfies Record<string, FlagGroups>;

export type FittingCommand = keyof typeof FLAG_GROUPS;

export const flagsOf = (command: FittingCommand): Record<string, Flag> =>
  Object.assign({}, ...Object.values(FLAG_GROUPS[command]));
export const EVERY_FLAG: Readonly<Record<string, Flag>> = Object.assign(
  {},
  ...(Object.keys(FLAG_GROUPS) as FittingCommand[]).map(flagsOf),
);
