// Crystallographic Binary Files: a CIF header, and one or more binary arrays.
import { InputError } from '../../../base/errors.js';
import { baseName } from '../../../base/source.js';
import { checkImageSize, type ImageFile, type ImageHeader, LOWEST_NOISE, overlay, textIn } from '../header.js';
import { arraysOf, BINARY_BOUNDARY, describeArray, frameOf, leastBytes, startOfPixels } from './cbf-arrays.js';
import { parseImgCif } from './imgcif.js';
import { parsePilatusHeader } from './pilatus.js';
import type { StoredFile } from './stored-file.js';

const MAX_HEADER_BYTES = 16 << 20;
/** Counting detectors mark gaps and bad pixels with −1 to −3. A code far below that leaves room for the noise of one that integrates. */
const LOWEST_GAP_CODE = -10;

export const isCbf = (head: Uint8Array): boolean => /^\s*###\s?CBF/i.test(textIn(head.subarray(0, 32)));

/** The header as text, and where the pixels start. */
async function readHeader(file: StoredFile): Promise<{ text: string; offset: number }> {
  for (let size = file.head.length; ; size *= 4) {
    await file.extendHead(size);
    const { head } = file;
    const offset = startOfPixels(head);
    if (offset >= 0) return { text: textIn(head.subarray(0, offset - 3)), offset };
    if (/Content-Transfer-Encoding:\s*(?!BINARY)[A-Z][-\w]+\s/i.test(textIn(head))) {
      throw new InputError(`${file.name}: its pixels are encoded as text; only binary CBF is supported`);
    }
    if (head.length < size || size >= MAX_HEADER_BYTES) {
      throw new InputError(`${file.name}: truncated or damaged: no pixel data follow the CBF header`);
    }
  }
}

/** A compressed file would have to be inflated to tell. */
async function hasFurtherImage(file: StoredFile, end: number, least: number): Promise<boolean> {
  const left = file.compressed ? 0 : file.source.size - end;
  return left > least && /X-Binary-Size:/i.test(textIn(await file.read(end, Math.min(left, 1 << 16))));
}

export async function readCbf(file: StoredFile): Promise<ImageFile> {
  const { name } = file;
  const { text, offset } = await readHeader(file);
  const boundary = text.lastIndexOf(BINARY_BOUNDARY);
  const cif = text.slice(0, Math.max(boundary, 0));
  const mime = text.slice(cif.length);
  const first = describeArray(name, mime, offset);
  const { width, format } = first;
  const { stated, countCutoff } = parsePilatusHeader(name, cif);
  const hasImgCif = /\s_(axis|diffrn_radiation_wavelength|array_structure_list)\./i.test(cif);
  const imgCif = hasImgCif ? parseImgCif(name, cif, first) : undefined;
  const arrays = imgCif && imgCif.arrays.length > 1 ? await arraysOf(file, first, cif, imgCif.arrays) : [first];
  const height = first.height * first.layers * arrays.length;
  checkImageSize(name, width, height);

  let header: ImageHeader = Object.assign(stated, { width, height, format });
  format.saturation = Math.min(format.saturation, countCutoff ?? Infinity);
  if (imgCif) {
    const { overload, bias, undefinedValue = 0, ...intensities } = imgCif.intensities;
    // The imgCIF part is a beamline's template, whose polarisation is seldom more than the dictionary's example.
    const full = { ...imgCif.header, ...intensities };
    header = overlay(overlay(header, full), { polarisationFraction: stated.polarisationFraction });
    format.saturation = Math.min(format.saturation, (overload ?? Infinity) - 1);
    format.bias = bias;
    if (undefinedValue > format.saturation) format.highest = Math.min(format.highest, undefinedValue - 1);
    if (undefinedValue < LOWEST_GAP_CODE) {
      format.lowest = Math.max(Math.floor(undefinedValue) + 1, LOWEST_NOISE);
      // Such a detector integrates charge, so a gain of 1 is only the template's.
      if (header.gain === 1) header.gain = undefined;
    }
  }
  if (first.layers > 1 && !header.panels)
    header.detectorFault = `it does not place the ${first.layers} layers of its image`;
  const hasMore = arrays.length === 1 && (await hasFurtherImage(file, offset + first.length, leastBytes(first)));
  const warnings = hasMore ? [`${baseName(name)} holds more than one image; only the first is read`] : undefined;
  return { name, header, frames: [frameOf(file, arrays)], warnings };
}
