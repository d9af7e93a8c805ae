// Which options each fitting command takes, in the groups that its help shows.
import * as z from 'zod/mini';
import {
  required,
  commandOptions,
  oneOf,
  onSwitch,
  option,
  paths,
  text,
  texts,
  wholeBetween,
} from '../job/option-schemas.js';
import * as all from './options.js';

const TOY_FLAGS = { toys: option('n', wholeBetween(1, 1e6), 'how many samples (default: 200)') };
const FORMAT_FLAGS = {
  format: option('name', oneOf(['csv', 'npy']), 'default: csv, or npy for over a million events'),
};
const TERM_FLAGS = {
  sweights: onSwitch("write each event's sWeights, for the terms of a sum"),
  fitFractions: onSwitch("each resonance's share of a coherent sum, with its error"),
};
const BLINDING = { 'Blinding:': all.BLIND_FLAGS };

const DATA = { 'The data:': all.DATA_FLAGS };
const PDF = { 'The model:': { ...all.PDF_FLAGS, ...all.MODEL_FLAGS } };
const EITHER = {
  'A curve:': all.CURVE_FLAGS,
  'Or a density:': all.PDF_FLAGS,
  'Parameters:': { ...all.MODEL_FLAGS, ...all.POSTERIOR_FLAGS },
};

/** A program may give a list of files, or .npy files by their columns' names. */
const TABLE = z.union([text, paths, z.record(z.string(), z.string())]);
const data = required(
  'file',
  TABLE,
  'a table: text, ROOT, FITS, Parquet, HDF5, VOTable, .npy or a folder of those; for `fit`, also a workspace',
);
const moreData = option('files', texts, 'further tables, whose rows follow');

export const FIT_COMMAND = commandOptions(
  'fit a density or a HistFactory workspace by maximum likelihood, and set limits',
  { data, moreData },
  {
    ...PDF,
    ...DATA,
    'Or a HistFactory workspace:': all.WORKSPACE_FLAGS,
    'After the fit:': { ...all.ERROR_FLAGS, ...all.DERIVED_FLAGS, ...TERM_FLAGS },
    'Limits and significance:': all.LIMIT_FLAGS,
    ...BLINDING,
  },
);

export const TOYS_COMMAND = commandOptions(
  'fit many samples generated from a density, and show their pulls',
  { data: option('file', TABLE, 'real events, for their number and any column that the model is conditional on') },
  { ...PDF, 'The toys:': { ...TOY_FLAGS, ...all.GENERATION_FLAGS }, ...DATA },
);

export const SIMULATE_EVENTS_COMMAND = commandOptions(
  'events from a density; without --pdf, a peak on a background',
  { data: option('file', TABLE, 'real events, for any column that the model is conditional on') },
  { ...PDF, 'The events:': { ...all.GENERATION_FLAGS, ...FORMAT_FLAGS }, ...DATA },
);

export const CURVE_COMMAND = commandOptions(
  'fit a formula to data by least squares',
  { data, moreData },
  {
    'The model:': { ...all.CURVE_FLAGS, ...all.MODEL_FLAGS },
    ...DATA,
    'After the fit:': { ...all.ERROR_FLAGS, ...all.DERIVED_FLAGS },
    ...BLINDING,
  },
);

export const SCAN_COMMAND = commandOptions(
  'χ² or the likelihood on a grid of parameters, with marginals and the evidence',
  { data, moreData },
  { 'The grid:': all.SCAN_FLAGS, ...EITHER, ...DATA, ...BLINDING },
);

export const SAMPLE_COMMAND = commandOptions(
  'draw from a posterior by Markov chains, or by nested sampling with the evidence',
  { data, moreData },
  { 'The sampler:': { ...all.SAMPLER_FLAGS, ...all.DERIVED_FLAGS }, ...EITHER, ...DATA, ...BLINDING },
);

/** What a model file may say: one file serves all of the commands. */
export const EVERY_OPTION = [
  FIT_COMMAND,
  TOYS_COMMAND,
  SIMULATE_EVENTS_COMMAND,
  CURVE_COMMAND,
  SCAN_COMMAND,
  SAMPLE_COMMAND,
]
  .flatMap(({ shape }) => Object.keys(shape))
  .filter((name) => name !== 'data' && name !== 'moreData');
