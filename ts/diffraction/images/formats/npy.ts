// NumPy's .npy arrays, in which pyFAI and most scripts save masks.
import { readNpyHeader } from '../../../io/table/npy-header.js';
import { numberReaderOf } from '../../../io/table/npy.js';
import { InputError } from '../../../runtime/errors.js';
import { checkImageSize } from '../header.js';
import type { MaskImage } from '../masks.js';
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
  const bytes = await file.read(start, width * height * itemSize);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const [across, down] = fortranOrder ? [height * itemSize, itemSize] : [itemSize, width * itemSize];
  const mask = new Uint8Array(width * height);
  for (let y = 0; y < height; y++)
    for (let x = 0; x < width; x++) if (element(view, x * across + y * down) !== 0) mask[y * width + x] = 1;
  return { name, width, height, mask };
}
