// CCP4 maps (MRC2014): a box of a grid over the unit cell.
import { findSpaceGroup, spaceGroupOfOperators, type SpaceGroup } from '../../diffraction/crystal/space-group.js';
import { isUnitCell, type UnitCell } from '../../diffraction/crystal/unit-cell.js';
import { InputError } from '../../runtime/errors.js';
import type { Vec3 } from '../../runtime/vec3.js';

export interface DensityMap {
  cell: UnitCell;
  spaceGroup: SpaceGroup;
  /** The intervals along a, b and c of the whole cell. */
  sampling: Vec3;
  /** The first point held, and how many are held along a, b and c. */
  origin: Vec3;
  size: Vec3;
  /** With a fastest and c slowest. */
  values: Float32Array;
  /** The least, the greatest and the mean of the values. Worked out if absent. */
  range?: readonly number[];
  /** Over the whole cell. */
  rms: number;
}

const [HEADER, RECORD] = [1024, 80];
/** The header's fields, in words from 0. */
const [SIZE, MODE, ORIGIN, SAMPLING, CELL, AXES, RANGE, GROUP, EXTENDED, KIND, VERSION, MAGIC, STAMP, RMS, LABELS] = [
  0, 3, 4, 7, 10, 16, 19, 22, 23, 26, 27, 52, 53, 54, 55,
];

const rangeOf = (values: Float32Array): number[] => [
  values.reduce((a, b) => Math.min(a, b), Infinity),
  values.reduce((a, b) => Math.max(a, b), -Infinity),
  values.reduce((a, b) => a + b, 0) / values.length,
];

export function writeCcp4(map: DensityMap, label: string): Uint8Array {
  const { values, spaceGroup } = map;
  const start = HEADER + RECORD * spaceGroup.operators.length;
  const bytes = new Uint8Array(start + values.byteLength);
  const [ints, floats] = [new Int32Array(bytes.buffer), new Float32Array(bytes.buffer)];
  const text = (at: number, content: string): void => bytes.set(new TextEncoder().encode(content), at);
  ints.set([...map.size, 2, ...map.origin, ...map.sampling], SIZE);
  floats.set(map.cell, CELL);
  ints.set([1, 2, 3], AXES);
  floats.set(map.range ?? rangeOf(values), RANGE);
  ints.set([spaceGroup.ccp4, start - HEADER], GROUP);
  text(4 * KIND, 'CCP4');
  ints[VERSION] = 20140;
  text(4 * MAGIC, 'MAP DA');
  floats[RMS] = map.rms;
  ints[LABELS] = 1;
  text(
    4 * (LABELS + 1),
    label
      .replace(/[^ -~]/g, '?')
      .slice(0, RECORD)
      .padEnd(10 * RECORD),
  );
  spaceGroup.operators.forEach(({ triplet }, i) => text(HEADER + RECORD * i, triplet.toUpperCase().padEnd(RECORD)));
  floats.set(values, start / 4);
  return bytes;
}

const MODES: Record<number, [bytes: number, getter: 'getInt8' | 'getInt16' | 'getFloat32' | 'getUint16']> = {
  0: [1, 'getInt8'],
  1: [2, 'getInt16'],
  2: [4, 'getFloat32'],
  6: [2, 'getUint16'],
};

/** In either byte order and any order of axes. `name` is for messages. */
export async function readCcp4(bytes: Uint8Array, name: string): Promise<DensityMap> {
  const fail = (cause: string): never => {
    throw new InputError(`${name}: not a usable CCP4 map: ${cause}`);
  };
  const text = (at: number, length: number): string => new TextDecoder().decode(bytes.slice(at, at + length));
  if (bytes.length < HEADER || text(4 * MAGIC, 3) !== 'MAP') fail("its header lacks the word 'MAP '");
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const little = bytes[4 * STAMP] !== 0x11;
  const int = (word: number): number => view.getInt32(4 * word, little);
  const triple = (word: number): Vec3 => [int(word), int(word + 1), int(word + 2)];
  const [stored, axes, sampling, start] = [triple(SIZE), triple(AXES), triple(SAMPLING), HEADER + int(EXTENDED)];
  const [width, getter] = MODES[int(MODE)] ?? fail(`mode ${int(MODE)} is not one of 0, 1, 2 and 6`);
  const cell = [0, 1, 2, 3, 4, 5].map((i) => view.getFloat32(4 * (CELL + i), little));
  if (!isUnitCell(cell)) return fail('it has no valid unit cell');
  if (`${axes.toSorted()}` !== '1,2,3' || Math.min(...stored, ...sampling) < 1 || start < HEADER)
    fail('its axes or sizes are damaged');
  const count = stored[0] * stored[1] * stored[2];
  if (start + count * width > bytes.length) fail(`it ends after ${bytes.length} of ${start + count * width} bytes`);

  const byAxis = (values: Vec3): Vec3 => [values[axes.indexOf(1)], values[axes.indexOf(2)], values[axes.indexOf(3)]];
  const [size, strides] = [byAxis(stored), byAxis([1, stored[0], stored[0] * stored[1]])];
  const values = new Float32Array(count);
  for (let z = 0, i = 0; z < size[2]; z++)
    for (let y = 0; y < size[1]; y++)
      for (let x = 0; x < size[0]; x++)
        values[i++] = view[getter](start + width * (x * strides[0] + y * strides[1] + z * strides[2]), little);
  try {
    // A setting with no number is known only by its operators.
    const triplets = int(GROUP)
      ? []
      : (text(HEADER, start - HEADER).match(/.{80}/g) ?? []).filter((line) =>
          /^[-+XYZ\d/ ]+(,[-+XYZ\d/ ]+){2}$/i.test(line),
        );
    const listed = triplets.length ? await spaceGroupOfOperators(triplets.map((line) => line.trim())) : undefined;
    const spaceGroup = listed ?? (await findSpaceGroup(int(GROUP) || 1, cell));
    return {
      cell,
      spaceGroup,
      sampling,
      origin: byAxis(triple(ORIGIN)),
      size,
      values,
      rms: view.getFloat32(4 * RMS, little),
    };
  } catch (error) {
    if (error instanceof InputError) fail(error.message);
    throw error;
  }
}
