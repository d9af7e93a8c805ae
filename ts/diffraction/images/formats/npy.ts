// NumPy's .npy arrays, in which pyFAI and most scripts save masks.
import { InputError } from '../../../base/errors.js';
import { readNpyHeader } from '../../../io/table/npy-header.js';
import { numberReaderOf } from '../../../io/table/npy.js';
import { checkImageSize } from '../header.js';
import { type MaskImage, nonzeroElements } from '../masks.js';
import type { StoredFile } from './stored-file.js';

export { isNpy } from '../../../io/table/npy-header.js';

export async function readNpyMask(file: StoredFile): Promise<MaskImage> {
  const { name } = file;
  const { shape, fortranOrder, fields, itemSize, start } = await readNpyHeader(file);
  const element = fields[0]?.name === '' && numberReaderOf(fields[0].type);
  if (!element || shape.length !== 2)
    throw new InputError(`${name}: a mask must be a two-dimensional array of numbers or booleans`);
  const [height, width] = shape;
  checkImageSize(name, width, height);
  const count = width * height;
  const bytes = await file.read(start, count * itemSize);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const stored = nonzeroElements(bytes, count);
  // A float's −0 has a bit set.
  if (fields[0].type[1] === 'f')
    for (let i = 0; i < count; i++) if (stored[i] && element(view, i * itemSize) === 0) stored[i] = 0;
  const mask = fortranOrder ? stored.map((_, i) => stored[(i % width) * height + Math.floor(i / width)]) : stored;
  return { name, width, height, mask };
}
