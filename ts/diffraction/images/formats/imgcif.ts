// The geometry in a full imgCIF header (International Tables for Crystallography, volume G, chapters 3.7 and 4.6).
import { InputError } from '../../../base/errors.js';
import { cifRows } from '../../../io/cif.js';
import { cos, sin } from '../../../numeric/math.js';
import { add, apply, cross, DEGREE, norm, scale, unit, type Vec3 } from '../../../numeric/vec3.js';
import { chainPosition, chainRotation, goniometerOf, type Axis } from '../axes.js';
import { finite, panelsRefusal, positive, type ImageHeader } from '../header.js';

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

function readDetector(cif: ImgCif): Partial<ImageHeader> {
  const panels = Math.max(
    cif.rows('array_structure_list').length / 2,
    new Set(cif.rows('array_structure_list_section').map(({ id }) => id)).size,
  );
  if (panels > 1) throw panelsRefusal(cif.name, 'as its imgCIF header describes it');
  const directions = ['1', '2'].map((precedence) => {
    const index = cif.find('array_structure_list', 'precedence', precedence);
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
  /** The code for a pixel that has no value, if it is not negative. */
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
    undefinedValue: positive(item('undefined_value')),
  };
}

export function parseImgCif(name: string, text: string): Partial<ImageHeader> & Intensities {
  const cif = new ImgCif(name, text);
  const ratio = cif.first('diffrn_radiation', 'polarizn_source_ratio');
  return {
    ...readDetector(cif),
    ...readGoniometer(cif),
    ...readIntensities(cif),
    wavelength: positive(cif.first('diffrn_radiation_wavelength', 'wavelength')),
    polarisationFraction: ratio !== undefined && Math.abs(ratio) <= 1 ? (1 + ratio) / 2 : undefined,
    polarisationAxis: polarisationAxisOf(cif),
  };
}
