// NumPy's .npy arrays, in which pyFAI and most scripts save masks.
import { InputError } from '../../../runtime/errors.js';
import { checkImageSize, textIn } from '../header.js';
import { nonzeroElements, type MaskImage } from '../masks.js';
import type { StoredFile } from './stored-file.js';

export const isNpy = (head: Uint8Array): boolean => head[0] === 0x93 && textIn(head.subarray(1, 6)) === 'NUMPY';

export async function readNpyMask(file: StoredFile): Promise<MaskImage> {
  const { name } = file;
  const start = await file.read(0, 12);
  const [textAt, textLength] = [start[6] === 1 ? 10 : 12, start[8] + 256 * start[9]];
  const text = textIn(await file.read(textAt, textLength));
  const size = Number(/'descr':\s*'[<>|=]?[biuf](1|2|4|8)'/.exec(text)?.[1]);
  const [, rows, columns] = /'shape':\s*\((\d+),\s*(\d+),?\s*\)/.exec(text) ?? [];
  if (!size || !rows) throw new InputError(`${name}: a mask must be a two-dimensional array of numbers or booleans`);
  const [width, height] = [Number(columns), Number(rows)];
  checkImageSize(name, width, height);
  const stored = nonzeroElements(await file.read(textAt + textLength, width * height * size), width * height);
  const byColumns = /'fortran_order':\s*True/.test(text);
  return {
    name,
    width,
    height,
    mask: byColumns ? stored.map((_, i) => stored[(i % width) * height + Math.floor(i / width)]) : stored,
  };
}
