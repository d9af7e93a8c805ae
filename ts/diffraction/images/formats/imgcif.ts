// The geometry in a full imgCIF header (International Tables for Crystallography, volume G, chapters 3.7 and 4.6).
import { InputError } from '../../../base/errors.js';
import { cifRows } from '../../../io/cif.js';
import { cos, sin } from '../../../numeric/math.js';
import { add, apply, cross, DEGREE, norm, scale, unit, type Vec3 } from '../../../numeric/vec3.js';
import { type Axis, chainPosition, chainRotation, goniometerOf } from '../axes.js';
import { finite, type ImageHeader, type PanelPlacement, positive } from '../header.js';
import { withPanels } from '../panels.js';
import type { CbfArray } from './cbf-arrays.js';

type Row = Record<string, string | undefined>;

/** Without its standard uncertainty. */
const numberOf = (text: string | undefined): number | undefined => finite(parseFloat(text ?? ''));

class ImgCif {
  private readonly categories: Map<string, Row[]>;
  constructor(
    readonly name: string,
    text: string,
  ) {
    this.categories = cifRows(text);
  }

  rows(category: string): Row[] {
    return this.categories.get(category) ?? [];
  }
  find(category: string, item: string, value: string | undefined): Row | undefined {
    return this.rows(category).find((row) => row[item]?.toLowerCase() === value?.toLowerCase());
  }
  first(category: string, item: string): number | undefined {
    return numberOf(this.rows(category)[0]?.[item]);
  }
  fail(cause: string): never {
    throw new InputError(`${this.name}: the imgCIF header ${cause}`);
  }

  axis(name: string): Axis {
    const row = this.find('axis', 'id', name) ?? this.fail(`uses the axis ${name}, which it does not define`);
    const triple = (item: string): Vec3 => {
      const [x, y, z] = [1, 2, 3].map((i) => numberOf(row[`${item}[${i}]`]) ?? 0);
      return [x, y, z];
    };
    if (!positive(norm(triple('vector')))) this.fail(`gives the axis ${name} no direction`);
    const rotates = row.type?.toLowerCase() === 'rotation';
    const item = rotates ? 'angle' : 'displacement';
    const setting =
      numberOf(this.find('diffrn_scan_frame_axis', 'axis_id', name)?.[item]) ??
      numberOf(this.find('diffrn_scan_axis', 'axis_id', name)?.[`${item}_start`]);
    return { name, rotates, vector: unit(triple('vector')), offset: triple('offset'), setting: setting ?? 0 };
  }

  chain(name: string | undefined): Axis[] {
    const chain: Axis[] = [];
    for (let at = name; at !== undefined; at = this.find('axis', 'id', at)?.depends_on) {
      if (chain.length > this.rows('axis').length) this.fail(`has the axis ${name} depend on itself`);
      chain.push(this.axis(at));
    }
    return chain;
  }
}

/** The size of each of a file's arrays, all of which are alike. */
type ArrayShape = Pick<CbfArray, 'width' | 'height' | 'layers'>;

/** From the rows of `array_structure_list` that belong to one array, or to one section of it. */
function readPlane(cif: ImgCif, indices: readonly Row[]): Pick<ImageHeader, 'pixelSize' | 'placement' | 'twoTheta'> {
  const directions = ['1', '2'].map((precedence) => {
    const index = indices.find((row) => row.precedence === precedence);
    const row = index && cif.find('array_structure_list_axis', 'axis_set_id', index.axis_set_id);
    const increment = numberOf(row?.displacement_increment);
    if (!row || !increment) return undefined;
    const chain = cif.chain(row.axis_id ?? row.axis_set_id);
    const along = apply(chainRotation(chain.slice(1)), chain[0].vector);
    // The dictionary measures to the first pixel's centre, but writers that give 0 mean its corner.
    const centre = numberOf(row.displacement) ?? 0;
    const corner = centre === 0 ? 0 : centre - increment / 2;
    // Both figures follow the pixels as they are stored: a `direction` of "decreasing" changes only their numbering.
    return { chain, shift: scale(along, corner), step: scale(along, increment), pixel: Math.abs(increment) };
  });
  const [fast, slow] = directions;
  if (!fast || !slow) return {};
  // One of the two pixel axes rides on the other.
  const chain = fast.chain.length > slow.chain.length ? fast.chain : slow.chain;
  const origin = add(chainPosition(chain), add(fast.shift, slow.shift));
  return {
    pixelSize: [fast.pixel, slow.pixel],
    placement: { origin, fast: unit(fast.step), slow: unit(slow.step) },
    twoTheta: chain.find((axis) => axis.rotates && /2_?th|two_?th/i.test(axis.name))?.setting,
  };
}

const distinct = (rows: readonly Row[], item: string): string[] => [...new Set(rows.flatMap((row) => row[item] ?? []))];

/** The arrays and their layers are stored one below the other. Without a section, it is the whole array's first layer. */
function rectangleOf(
  cif: ImgCif,
  arrayNumber: number,
  section: string | undefined,
  { width, height, layers }: ArrayShape,
): Pick<PanelPlacement, 'corner' | 'width' | 'height'> {
  const rows = cif.rows('array_structure_list_section').filter(({ id }) => section !== undefined && id === section);
  if (section !== undefined && rows.length === 0) cif.fail(`uses the section ${section}, which it does not define`);
  const [fast, slow, layer] = [width, height, 1].map((size, axis) => {
    const row = rows.find(({ index }) => numberOf(index) === axis + 1);
    const first = (numberOf(row?.start) ?? 1) - 1;
    const count = (numberOf(row?.end) ?? size) - first;
    if (
      (numberOf(row?.stride) ?? 1) !== 1 ||
      (axis === 2 && count !== 1) ||
      first + count > [width, height, layers][axis]
    )
      cif.fail(`has the section ${section}, which is not one solid rectangle of its array`);
    return { first, count };
  });
  const top = (arrayNumber * layers + layer.first) * height + slow.first;
  return { corner: [fast.first, top], width: fast.count, height: slow.count };
}

/** Each section is a panel, or else each array is. */
function readDetector(cif: ImgCif, arrays: readonly string[], shape: ArrayShape): Partial<ImageHeader> {
  const indices = cif.rows('array_structure_list');
  const sections = distinct(indices, 'array_section_id');
  if (sections.length === 0 && arrays.length <= 1) return readPlane(cif, indices);
  const item = sections.length > 0 ? 'array_section_id' : 'array_id';
  const planes = distinct(indices, item).map((id) => {
    const own = indices.filter((row) => row[item] === id);
    const { placement, pixelSize, twoTheta } = readPlane(cif, own);
    if (!placement || !pixelSize) return cif.fail(`does not place the pixels of ${id}`);
    const arrayNumber = Math.max(arrays.indexOf(own[0].array_id ?? ''), 0);
    return {
      twoTheta,
      panel: { ...rectangleOf(cif, arrayNumber, own[0].array_section_id, shape), ...placement, pixelSize },
    };
  });
  const frame = { width: shape.width, height: shape.height * shape.layers * Math.max(arrays.length, 1) };
  return {
    ...withPanels(
      cif.name,
      frame,
      planes.map(({ panel }) => panel),
    ),
    twoTheta: planes[0].twoTheta,
  };
}

function readGoniometer(cif: ImgCif): Partial<ImageHeader> {
  const chain = cif
    .rows('axis')
    .filter((row) => row.equipment?.toLowerCase() === 'goniometer')
    .map((row) => cif.chain(row.id))
    .reduce((longest, next) => (next.length > longest.length ? next : longest), []);
  const steps = chain.map(({ name, rotates }) => {
    const row = rotates ? cif.find('diffrn_scan_axis', 'axis_id', name) : undefined;
    return numberOf(row?.angle_increment) ?? numberOf(row?.angle_range) ?? 0;
  });
  if (steps.filter((step) => step !== 0).length > 1) cif.fail('scans more than one goniometer axis at once');
  const moving = steps.findIndex((step) => step !== 0);
  const scanned = moving >= 0 ? moving : chain.findLastIndex((axis) => axis.rotates);
  return scanned < 0 ? {} : { ...goniometerOf(chain, scanned), step: steps[scanned] };
}

/** Where the header gives no angle, the plane of polarisation is level. */
function polarisationAxisOf(cif: ImgCif): Vec3 | undefined {
  const angle = DEGREE * (cif.first('diffrn_radiation', 'polarizn_source_norm') ?? 0);
  if (angle !== 0) return [cos(angle), -sin(angle), 0];
  const gravity = cif.find('axis', 'equipment', 'gravity')?.id;
  const horizontal = gravity === undefined ? undefined : cross(cif.axis(gravity).vector, [0, 0, -1]);
  return horizontal && norm(horizontal) > 0 ? unit(horizontal) : undefined;
}

/** What the stored values mean. */
interface Intensities {
  gain?: number;
  bias: number;
  overload?: number;
  /** The code for a pixel that has no value. */
  undefinedValue?: number;
}

function readIntensities(cif: ImgCif): Intensities {
  const item = (name: string): number | undefined => cif.first('array_intensities', name);
  const linearity = cif.rows('array_intensities')[0]?.linearity?.toLowerCase() ?? 'linear';
  if (/sqrt|log/.test(linearity)) cif.fail(`says that the pixels are ${linearity}; only linear ones are supported`);
  const scaling = (linearity.includes('scaling') && positive(item('scaling'))) || 1;
  const offset = (linearity.includes('offset') && item('offset')) || 0;
  if (offset > 0) cif.fail('adds an offset above zero to the pixels, which is not supported');
  const gain = positive(item('gain'));
  return {
    gain: gain && gain / scaling,
    bias: Math.round(Math.abs(offset) / scaling),
    overload: positive(item('overload')),
    undefinedValue: item('undefined_value'),
  };
}

/** `arrays` are the ids of the binary arrays that make up the frame. */
export function parseImgCif(
  name: string,
  text: string,
  shape: ArrayShape,
): { header: Partial<ImageHeader>; intensities: Intensities; arrays: string[] } {
  const cif = new ImgCif(name, text);
  const ratio = cif.first('diffrn_radiation', 'polarizn_source_ratio');
  const arrays = distinct(cif.rows('array_structure_list'), 'array_id');
  const header = {
    ...readDetector(cif, arrays, shape),
    ...readGoniometer(cif),
    wavelength: positive(cif.first('diffrn_radiation_wavelength', 'wavelength')),
    polarisationFraction: ratio !== undefined && Math.abs(ratio) <= 1 ? (1 + ratio) / 2 : undefined,
    polarisationAxis: polarisationAxisOf(cif),
  };
  return { header, intensities: readIntensities(cif), arrays };
}
