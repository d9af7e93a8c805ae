// The data files of a merge.
import { DEFAULT_FORMATS } from '../options.js';
import { joinedMtz, mergedMtz, type MergedRows } from './merged-mtz.js';
import type { Products } from './products.js';
import { unmergedMtz } from './unmerged-mtz.js';

export async function writeOutputs(products: Products): Promise<Record<string, Uint8Array>> {
  const { options, context } = products.together.set.job;
  const formats = new Set<string>(options.formats ?? DEFAULT_FORMATS);
  if (products.onlyUnmerged) {
    formats.add('unmerged').delete('mtz');
    formats.delete('mmcif');
  }
  const files: Record<string, Uint8Array> = {};
  const merged: MergedRows[] = [];
  if (formats.has('mtz') || formats.has('mmcif'))
    for (const dataSet of products.dataSets) merged.push(await mergedMtz(products, dataSet));
  if (formats.has('mtz')) files['merged.mtz'] = merged.length > 1 ? joinedMtz(products, merged) : merged[0].file;
  formats.delete('mtz');
  const unmerged = formats.size > 0 ? await unmergedMtz(products) : undefined;
  if (formats.size > 0 && !unmerged)
    context.warn('The unmerged data would be a file of over 4 GiB, and are not written.');
  if (formats.has('mmcif'))
    files['reflections.cif'] = (await import('./mmcif.js')).writeMmcif(products, merged, unmerged);
  if (!unmerged) return files;
  if (formats.has('unmerged')) files['unmerged.mtz'] = unmerged.file;
  if (formats.has('xds')) files['XDS_ASCII.HKL'] = (await import('./xds-writer.js')).writeXdsAscii(products, unmerged);
  if (formats.has('shelx')) Object.assign(files, (await import('./shelx.js')).writeShelx(products, unmerged));
  return files;
}
