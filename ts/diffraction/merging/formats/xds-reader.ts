// XDS's reflection files: INTEGRATE.HKL, and XDS_ASCII.HKL from CORRECT or XSCALE.
import { InputError } from '../../../base/errors.js';
import { findSpaceGroup } from '../../../crystal/space-group.js';
import type { UnitCell } from '../../../crystal/unit-cell.js';
import { add, apply, cross, determinant, fromRows, inverse, scale, unit, type Vec3 } from '../../../numeric/vec3.js';
import type { Sweep } from '../dataset.js';
import { MOST_FRAMES, emptyTable, sliceTable, type Input } from '../observations.js';
import { LineReader } from './line-reader.js';
import { XDS_FRAME } from './xds-writer.js';

/** KEY=values, for the whole file or for one of XSCALE's sets. */
class Keywords {
  private readonly values = new Map<string, string>();

  constructor(
    private readonly name: string,
    private readonly fallback?: Keywords,
  ) {}

  add(line: string): void {
    const parts = line.split(/([^\s=]+)\s*=/);
    for (let i = 1; i < parts.length; i += 2) this.values.set(parts[i].toUpperCase(), parts[i + 1].trim());
  }

  text(key: string): string | undefined {
    return this.values.get(key) ?? this.fallback?.text(key);
  }

  numbers(key: string, count: number): number[] | undefined {
    const text = this.text(key);
    const numbers = text
      ?.split(/\s+/)
      .slice(0, count)
      .map((word) => (word ? Number(word) : NaN));
    if (numbers && !(numbers.length === count && numbers.every(Number.isFinite)))
      throw new InputError(
        `${this.name}: the header's ${key}= needs ${count === 1 ? 'a number' : `${count} numbers`}, not '${text}'`,
      );
    return numbers;
  }

  number(key: string): number | undefined {
    return this.numbers(key, 1)?.[0];
  }

  /** In the imgCIF frame. */
  vector(key: string): Vec3 | undefined {
    const numbers = this.numbers(key, 3);
    return numbers && apply(XDS_FRAME, numbers as unknown as Vec3);
  }
}

interface Header {
  keywords: Keywords;
  sets: Map<number, Keywords>;
  /** INTEGRATE.HKL lists its items by name. */
  listed: string[];
}

function readHeader(lines: LineReader, name: string): Header {
  const header: Header = { keywords: new Keywords(name), sets: new Map(), listed: [] };
  for (let listing = false; lines.next();) {
    const line = lines.text().trim();
    if (line === '') continue;
    if (line[0] !== '!') throw new InputError(`${name}, line ${lines.number}: the header ends without !END_OF_HEADER`);
    if (/^!\s*END_OF_HEADER/i.test(line)) return header;
    listing = /^!\s*H\s*,\s*K\s*,\s*L\s*,/i.test(line) || (listing && /^![\s\w]+,[\s\w,]*$/.test(line));
    const set = /^!\s*ISET=\s*(\d+)(.*)/i.exec(line);
    if (listing)
      header.listed.push(
        ...line
          .slice(1)
          .toUpperCase()
          .split(/[\s,]+/)
          .filter(Boolean),
      );
    else if (set)
      header.sets
        .set(Number(set[1]), header.sets.get(Number(set[1])) ?? new Keywords(name, header.keywords))
        .get(Number(set[1]))!
        .add(set[2]);
    else header.keywords.add(line.slice(1));
  }
  throw new InputError(`${name}: ends at line ${lines.number}, inside its header`);
}

function geometryOf(keywords: Keywords, wavelength: number): Pick<Sweep, 'mounting' | 'detector' | 'detectorSize'> {
  const [axis, beam, a, b, c, fast, slow] = [
    'ROTATION_AXIS',
    'INCIDENT_BEAM_DIRECTION',
    ...[...'ABC'].map((edge) => `UNIT_CELL_${edge}-AXIS`),
    ...[...'XY'].map((edge) => `DIRECTION_OF_DETECTOR_${edge}-AXIS`),
  ].map((key) => keywords.vector(key));
  const [width, height, qx, qy, x, y, distance] = ['NX', 'NY', 'QX', 'QY', 'ORGX', 'ORGY', 'DETECTOR_DISTANCE'].map(
    (key) => keywords.number(key),
  );
  const detectorSize = width && height ? ([width, height] as const) : undefined;
  if (!(axis && beam && a && b && c && wavelength && determinant(fromRows(a, b, c)) > 0)) return { detectorSize };
  const mounting = {
    orientation: inverse(fromRows(a, b, c)),
    axis: unit(axis),
    beam: scale(unit(beam), 1 / wavelength),
  };
  if (!(fast && slow && qx && qy && distance) || x === undefined || y === undefined) return { mounting, detectorSize };
  const origin = add(scale(cross(fast, slow), distance), add(scale(fast, (0.5 - x) * qx), scale(slow, (0.5 - y) * qy)));
  return { mounting, detectorSize, detector: { origin, fast, slow, pixelSize: [qx, qy] } };
}

/** Image n spans n − 1 to n in z. */
function sweepOf(keywords: Keywords, [low, high]: number[]): Sweep {
  const [firstBatch, last] = keywords.numbers('DATA_RANGE', 2) ?? [Math.max(1, Math.floor(low) + 1), Math.ceil(high)];
  const step = keywords.number('OSCILLATION_RANGE') ?? 0;
  const start =
    (keywords.number('STARTING_ANGLE') ?? 0) + (firstBatch - (keywords.number('STARTING_FRAME') ?? 1)) * step;
  const wavelength = Math.max(0, keywords.number('X-RAY_WAVELENGTH') ?? 0);
  return {
    firstBatch,
    frames: Math.max(1, last - firstBatch + 1),
    start,
    step,
    wavelength,
    divergence: keywords.number('BEAM_DIVERGENCE_E.S.D.'),
    mosaicity: keywords.number('REFLECTING_RANGE_E.S.D.'),
    ...geometryOf(keywords, wavelength),
  };
}

export async function readXds(bytes: Uint8Array, name: string): Promise<Input> {
  const lines = new LineReader(bytes, name);
  const { keywords, sets, listed } = readHeader(lines, name);
  if (keywords.text('MERGE')?.toUpperCase() === 'TRUE') throw new InputError(`${name}: is already merged (MERGE=TRUE)`);
  const missing = (what: string): never => {
    throw new InputError(`${name}: the header has no ${what}`);
  };
  const item = (...names: string[]): number =>
    names.map((key) => (keywords.number(`ITEM_${key}`) ?? listed.indexOf(key) + 1) - 1).find((at) => at >= 0) ?? -1;
  const required = (...names: string[]): number => (item(...names) >= 0 ? item(...names) : missing(`item ${names[0]}`));
  const [h, k, l, iobs, sigma, z] = [
    required('H'),
    required('K'),
    required('L'),
    required('IOBS'),
    required('SIGMA(IOBS)', 'SIGMA'),
    required('ZD', 'ZCAL'),
  ];
  const [x, y, iset] = [item('XD', 'XCAL'), item('YD', 'YCAL'), item('ISET')];
  const width = Math.max(
    keywords.number('NUMBER_OF_ITEMS_IN_EACH_DATA_RECORD') ?? listed.length,
    1 + Math.max(h, k, l, iobs, sigma, x, y, z, iset),
  );
  if (!(Number.isInteger(width) && width < 100))
    throw new InputError(`${name}: the header gives ${width} items to a record`);
  const cell = (keywords.numbers('UNIT_CELL_CONSTANTS', 6) ?? missing('UNIT_CELL_CONSTANTS=')) as unknown as UnitCell;
  const number = keywords.number('SPACE_GROUP_NUMBER') ?? missing('SPACE_GROUP_NUMBER=');
  if (!(Number.isInteger(number) && number >= 0 && number <= 230))
    throw new InputError(`${name}: SPACE_GROUP_NUMBER= ${number} is not a space group`);

  const table = emptyTable(lines.remaining());
  const found = new Map<number, { index: number; extent: number[] }>();
  const values = new Float64Array(width);
  let [rows, closed] = [0, false];
  while (lines.next()) {
    if (lines.first() === 0x21) closed ||= /^\s*!\s*END_OF_DATA/i.test(lines.text());
    if (lines.first() === 0x21 || lines.first() === undefined) continue;
    if (closed) lines.fail('more data follow !END_OF_DATA: give each file separately');
    lines.numbers(values);
    if (!(Number.isInteger(values[h]) && Number.isInteger(values[k]) && Number.isInteger(values[l])))
      lines.fail('the indices are not whole numbers');
    if (!(Math.abs(values[z]) < MOST_FRAMES)) lines.fail(`${values[z]} is not an image number`);
    const key = iset < 0 ? 1 : values[iset];
    const set = found.get(key) ?? found.set(key, { index: found.size, extent: [Infinity, -Infinity] }).get(key)!;
    set.extent[0] = Math.min(set.extent[0], values[z]);
    set.extent[1] = Math.max(set.extent[1], values[z]);
    table.hkl[3 * rows] = values[h];
    table.hkl[3 * rows + 1] = values[k];
    table.hkl[3 * rows + 2] = values[l];
    table.intensity[rows] = values[iobs];
    table.sigma[rows] = values[sigma]; // Negative for what CORRECT rejected.
    table.position[3 * rows] = x < 0 ? NaN : values[x] - 0.5;
    table.position[3 * rows + 1] = y < 0 ? NaN : values[y] - 0.5;
    table.position[3 * rows + 2] = values[z];
    table.sweep[rows++] = set.index;
  }
  if (!closed) throw new InputError(`${name}: ends at line ${lines.number} without !END_OF_DATA, so it is incomplete`);

  const ordered = [...found].sort(([a], [b]) => a - b);
  const sweeps = ordered.map(([key, { extent }]) => sweepOf(sets.get(key) ?? keywords, extent));
  if (
    !sweeps.every(
      ({ frames, firstBatch }) => Number.isInteger(frames) && frames <= MOST_FRAMES && Number.isInteger(firstBatch),
    )
  )
    throw new InputError(`${name}: DATA_RANGE= is not a range of images`);
  const renumbered: number[] = [];
  ordered.forEach(([, { index }], i) => (renumbered[index] = i));
  for (let row = 0; row < rows; row++)
    table.position[3 * row + 2] -= sweeps[(table.sweep[row] = renumbered[table.sweep[row]])].firstBatch - 1;
  return { name, cell, group: await findSpaceGroup(number || 1), sweeps, tables: [sliceTable(table, 0, rows)] };
}
