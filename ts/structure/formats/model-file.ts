// Reads a model in whichever format its bytes are.
import { isMtz } from '../../diffraction/crystal/mtz.js';
import { InputError } from '../../runtime/errors.js';
import type { Model } from '../model.js';
import { decodeText, isCif } from '../../io/cif.js';
import { readMmcif } from './mmcif-reader.js';
import { readPdb } from './pdb-reader.js';

/** From the inflated bytes of a PDB or mmCIF file. `name` is for messages. */
export function readModel(bytes: Uint8Array, name: string): Model {
  if (isMtz(bytes)) throw new InputError(`${name}: this is an MTZ file of reflections, where a model is expected`);
  const text = decodeText(bytes);
  return isCif(text) ? readMmcif(text, name) : readPdb(text, name);
}
