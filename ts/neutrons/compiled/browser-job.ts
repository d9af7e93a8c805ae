// package.json's "#compiled-instruments" is node-job.ts, or this file in a browser.
import { InputError } from '../../base/errors.js';

export function compiledJob(
  _options: unknown,
  _files: unknown,
  _points: unknown,
  reason = 'It was asked to compile',
): never {
  throw new InputError(`${reason}. A browser cannot compile an instrument; the command line can`);
}
