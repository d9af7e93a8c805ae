// Results leave the page as one zip, and a zip that is added counts as the files in it.
import { unzipSync, Zip, ZipPassThrough } from 'fflate';
import { InputError } from '../base/errors.js';
import type { Entries } from './workspace.js';

/** A plain zip has offsets of 32 bits, and counts its files in 16. */
const MOST_ZIPPED = { bytes: 0xf0000000, files: 0xffff };
/** An archive is unpacked in memory. */
const MOST_UNZIPPED_BYTES = 1 << 30;

/** The files are stored as they are, which takes no time. */
export function zipOf(folder: string, files: Record<string, Uint8Array>): Blob {
  const entries = Object.entries(files);
  if (
    entries.length > MOST_ZIPPED.files ||
    entries.reduce((sum, [, { length }]) => sum + length, 0) > MOST_ZIPPED.bytes
  )
    throw new InputError('These results are too large for one zip: download the files one by one.');
  const parts: Uint8Array[] = [];
  const zip = new Zip((_, part) => parts.push(part));
  for (const [name, bytes] of entries) {
    const member = new ZipPassThrough(`${folder}/${name}`);
    zip.add(member);
    member.push(bytes, true);
  }
  zip.end();
  return new Blob(parts as BlobPart[], { type: 'application/zip' });
}

/** Files that are not all in one folder get one, named after the archive. */
export async function unzipped(archive: File): Promise<Entries> {
  let size = archive.size;
  const isWithinLimit = ({ originalSize = 0 }): true => {
    if ((size += originalSize) > MOST_UNZIPPED_BYTES) throw new RangeError('it holds over 1 GiB');
    return true;
  };
  try {
    isWithinLimit({});
    const members = unzipSync(new Uint8Array(await archive.arrayBuffer()), { filter: isWithinLimit });
    const names = Object.keys(members).filter((name) => !/\/$|^__MACOSX\//.test(name));
    const hasFolder = names.every((name) => name.startsWith(`${names[0].split('/')[0]}/`));
    const folder = hasFolder ? '' : archive.name.replace(/\.zip$/i, '/');
    const { lastModified } = archive;
    return names.map((name) => [folder + name, new File([members[name] as BlobPart], name, { lastModified })]);
  } catch (error) {
    throw new InputError(`${archive.name} cannot be unpacked here (${(error as Error).message}): add its folder.`);
  }
}
