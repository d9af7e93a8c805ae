// Writes NeXus files through the HDF5 library, with bytes that depend only on their content.
import type { Group } from 'h5wasm';

type Value = string | number | Float64Array | Int32Array;

/** A field may come with its units. */
export function group(
  parent: Group,
  name: string,
  className: string,
  fields: Record<string, Value | [Value, string]> = {},
): Group {
  const made = parent.create_group(name);
  made.create_attribute('NX_class', className);
  for (const [field, content] of Object.entries(fields)) {
    const [data, units] = Array.isArray(content) ? content : [content];
    const dataset = made.create_dataset({
      name: field,
      data,
      dtype: typeof data === 'number' ? (units ? '<d' : '<i') : undefined,
    });
    if (units) dataset.create_attribute('units', units);
  }
  return made;
}

/** How a modification time starts in the earliest file format, which has no checksums. */
const TIME_MESSAGE = [0x12, 0, 8, 0, 0, 0, 0, 0, 1, 0, 0, 0];

/** h5wasm cannot be told to leave the times out. */
function withoutTimes(bytes: Uint8Array): Uint8Array {
  for (let at = bytes.indexOf(TIME_MESSAGE[0]); at >= 0; at = bytes.indexOf(TIME_MESSAGE[0], at + 1)) {
    if (TIME_MESSAGE.every((byte, i) => bytes[at + i] === byte))
      bytes.fill(0, at + TIME_MESSAGE.length, at + TIME_MESSAGE.length + 4);
  }
  return bytes;
}

export async function nexusFile(fill: (root: Group) => void): Promise<Uint8Array> {
  const { default: h5wasm } = await import('h5wasm');
  const { FS } = await h5wasm.ready;
  const file = new h5wasm.File('written.h5', 'w', { libver: ['earliest', 'v110'] });
  try {
    fill(file);
  } finally {
    file.close();
  }
  const bytes = FS.readFile('written.h5');
  FS.unlink('written.h5');
  return withoutTimes(bytes);
}
