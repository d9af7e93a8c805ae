// The options of `verify`, `selftest` and `doctor`.
import { commandOptions, option, required, text, texts } from '../job/option-schemas.js';

export const MOVED_INPUTS = { inputs: option('paths...', texts, 'files or folders where the inputs now are') };

export const VERIFY_COMMAND = commandOptions(
  'rerun a recorded run, and check that its outputs are reproduced',
  { dir: required('dir', text, 'the folder that holds run.json') },
  { 'Options:': MOVED_INPUTS },
);

export const SELFTEST_COMMAND = commandOptions(
  'check every engine against the digests shipped with the package',
  {},
  { 'Options:': { only: option('prefix', text, 'check only the engines whose names start so') } },
);

export const DOCTOR_COMMAND = commandOptions(
  'say which backends work here, and how to get the others',
  {},
  { 'Options:': {} },
);
