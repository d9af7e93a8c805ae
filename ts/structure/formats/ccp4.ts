// CCP4 maps (MRC2014): a box of a grid over the unit cell.
import { InputError } from '../../base/errors.js';
import { findSpaceGroup, spaceGroupOfOperators, type SpaceGroup } from '../../crystal/space-group.js';
import { isUnitCell, type UnitCell } from '../../crystal/unit-cell.js';
import { square, sum } from '../../numeric/linalg.js';
import { apply, inverse, type Vec3 } from '../../numeric/vec3.js';
import { toCartesian } from '../grid.js';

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
const [SIZE, MODE, ORIGIN, SAMPLING, CELL, AXES, RANGE, GROUP, EXTENDED, KIND, VERSION, MAGIC, RMS, LABELS] = [
  0, 3, 4, 7, 10, 16, 19, 22, 23, 26, 27, 52, 54, 55,
];

/** Of the first point, in ångströms, where microscopists' programs put it in place of ORIGIN. */
const CORNER = 49;

const rangeOf = (values: Float32Array): number[] => [
  values.reduce((a, b) => Math.min(a, b), Infinity),
  values.reduce((a, b) => Math.max(a, b), -Infinity),
  values.reduce((a, b) => a + b, 0) / values.length,
];

/** A file with its header, and the view through which to fill in its values. */
export function ccp4File(
  map: Omit<Required<DensityMap>, 'values'>,
  label: string,
): { bytes: Uint8Array; values: Float32Array } {
  const { size, spaceGroup } = map;
  const start = HEADER + RECORD * spaceGroup.operators.length;
  const bytes = new Uint8Array(start + 4 * size[0] * size[1] * size[2]);
  const [ints, floats] = [new Int32Array(bytes.buffer), new Float32Array(bytes.buffer)];
  const text = (at: number, content: string): void => bytes.set(new TextEncoder().encode(content), at);
  ints.set([...map.size, 2, ...map.origin, ...map.sampling], SIZE);
  floats.set(map.cell, CELL);
  ints.set([1, 2, 3], AXES);
  floats.set(map.range, RANGE);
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
  return { bytes, values: floats.subarray(start / 4) };
}

export function writeCcp4(map: DensityMap, label: string): Uint8Array {
  const { bytes, values } = ccp4File({ ...map, range: map.range ?? rangeOf(map.values) }, label);
  values.set(map.values);
  return bytes;
}

function fromHalfPrecision(bits: number): number {
  const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
  const size =
    exponent === 31 ? (fraction ? NaN : Infinity) : exponent ? ((1024 + fraction) * (1 << exponent)) / 2 : fraction;
  return ((bits >> 15 ? -1 : 1) * size) / (1 << 24);
}

const MODES: Record<number, [bytes: number, read: (view: DataView, at: number, little: boolean) => number]> = {
  0: [1, (view, at) => view.getInt8(at)],
  1: [2, (view, at, little) => view.getInt16(at, little)],
  2: [4, (view, at, little) => view.getFloat32(at, little)],
  6: [2, (view, at, little) => view.getUint16(at, little)],
  12: [2, (view, at, little) => fromHalfPrecision(view.getUint16(at, little))],
};

function deviationOf(values: Float32Array): number {
  const mean = sum(values) / values.length;
  return Math.sqrt(values.reduce((total, value) => total + square(value - mean), 0) / values.length);
}

/** In either byte order and any order of axes. `name` is for messages. */
export async function readCcp4(bytes: Uint8Array, name: string): Promise<DensityMap> {
  const fail = (cause: string): never => {
    throw new InputError(`${name}: not a usable CCP4 map: ${cause}`);
  };
  const text = (at: number, length: number): string => new TextDecoder().decode(bytes.slice(at, at + length));
  if (bytes.length < HEADER || text(4 * MAGIC, 3) !== 'MAP') fail("its header lacks the word 'MAP '");
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  // Some programs leave the machine stamp out, but the first axis is always 1, 2 or 3.
  const little = bytes[4 * AXES] !== 0;
  const real = (word: number): number => view.getFloat32(4 * word, little);
  const int = (word: number): number => view.getInt32(4 * word, little);
  const triple = (word: number): Vec3 => [int(word), int(word + 1), int(word + 2)];
  const [stored, axes, sampling, start] = [triple(SIZE), triple(AXES), triple(SAMPLING), HEADER + int(EXTENDED)];
  const [width, read] = MODES[int(MODE)] ?? fail(`mode ${int(MODE)} is not one of 0, 1, 2, 6 and 12`);
  const cell = [0, 1, 2, 3, 4, 5].map((i) => real(CELL + i));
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
        values[i++] = read(view, start + width * (x * strides[0] + y * strides[1] + z * strides[2]), little);
  let origin = byAxis(triple(ORIGIN));
  if (!origin.some(Boolean)) {
    const corner = apply(inverse(toCartesian(cell)), [real(CORNER), real(CORNER + 1), real(CORNER + 2)]);
    const [x, y, z] = corner.map((fraction, axis) => fraction * sampling[axis] || 0);
    if ([x, y, z].some((step) => !(Math.abs(step - Math.round(step)) < 0.01)))
      fail('its origin is between grid points');
    origin = [Math.round(x), Math.round(y), Math.round(z)];
  }
  try {
    // A setting with no number is known only by its operators, of which a record may hold several.
    const triplets = int(GROUP)
      ? []
      : (text(HEADER, start - HEADER).match(/.{80}/g) ?? [])
          .flatMap((line) => line.split('*'))
          .filter((line) => /^[-+XYZ\d/ ]+(,[-+XYZ\d/ ]+){2}$/i.test(line));
    const listed = triplets.length ? await spaceGroupOfOperators(triplets.map((line) => line.trim())) : undefined;
    const spaceGroup = listed ?? (await findSpaceGroup(int(GROUP) || 1, cell));
    return {
      cell,
      spaceGroup,
      sampling,
      origin,
      size,
      values,
      // A negative one has not been worked out.
      rms: real(RMS) >= 0 ? real(RMS) : deviationOf(values),
    };
  } catch (error) {
    if (error instanceof InputError) fail(error.message);
    throw error;
  }
}
