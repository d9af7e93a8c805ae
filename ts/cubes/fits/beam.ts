// The beam of a cube, from wherever its maker put it.
import { InputError } from '../../base/errors.js';
import type { ByteSource } from '../../base/source.js';
import { median, range } from '../../numeric/linalg.js';
import type { Triple } from '../box.js';
import { findExtension, type FitsImage, numberIn } from './header.js';
import { degreesPer, pixelArea, type Sky } from './sky.js';
import { readTable } from './table.js';

/** Full widths at half maximum and the position angle, in degrees. */
interface Ellipse {
  major: number;
  minor: number;
  angle: number;
}

/** Of a cube with a beam for each channel, the median one. */
export interface Beam extends Ellipse {
  /** Its solid angle, and its mean full width, in pixels. */
  area: number;
  width: number;
  /** Each channel's solid angle in pixels, where a table gives them. */
  areas?: readonly number[];
}

const ARCSECOND = 1 / 3600;
/** A Gaussian's area over the square of its full width. */
export const AREA_PER_SQUARED_WIDTH = Math.PI / (4 * Math.LN2);

/** Undefined for one that no image of this size can have. */
function beamOn({ major, minor, angle }: Ellipse, sky: Sky, size: Triple): Beam | undefined {
  const width = Math.sqrt((major * minor) / pixelArea(sky));
  if (!(minor > 0 && width > 0.3 && width < Math.min(200, Math.max(30, size[0], size[1])))) return undefined;
  return {
    major: Math.max(major, minor),
    minor: Math.min(major, minor),
    angle: (angle || 0) % 180,
    area: AREA_PER_SQUARED_WIDTH * width * width,
    width,
  };
}

/** CASA's table, of the first polarisation. A channel whose row is missing or impossible has the median beam. */
async function tabulatedBeam(source: ByteSource, image: FitsImage, sky: Sky, size: Triple): Promise<Beam | undefined> {
  const extension = await findExtension(source, image, 'BEAMS');
  if (!extension) return undefined;
  const { rows, columns } = await readTable(source, extension);
  const angleIn = (name: string, row: number, usualUnit: string): number =>
    (columns.get(name)?.at(row) ?? NaN) * degreesPer(columns.get(name)?.unit || usualUnit);
  const beams = new Map<number, Beam>();
  for (const row of range(rows).filter((each) => !columns.get('POL')?.at(each))) {
    const [major, minor] = ['BMAJ', 'BMIN'].map((name) => angleIn(name, row, 'arcsec'));
    const beam = beamOn({ major, minor, angle: angleIn('BPA', row, 'deg') }, sky, size);
    if (beam) beams.set(columns.get('CHAN')?.at(row) ?? row, beam);
  }
  const area = median([...beams.values()].map((beam) => beam.area));
  const typical = [...beams.values()].find((beam) => beam.area === area);
  return typical && { ...typical, areas: range(size[2]).map((z) => beams.get(z)?.area ?? area) };
}

const NUMBER = String.raw`\s*([-+]?[\d.]+(?:[eE][-+]?\d+)?)\s*`;
/** How programs note the beam in HISTORY cards, with the unit of its axes. */
const HISTORY_FORMS: [RegExp, number][] = [
  [new RegExp(`AIPS +CLEAN +BMAJ=${NUMBER}BMIN=${NUMBER}BPA=${NUMBER}`), 1],
  [new RegExp(`CONVL +BMAJ=${NUMBER}BMIN=${NUMBER}BPA=${NUMBER}`), ARCSECOND],
  [new RegExp(String.raw`restoration:${NUMBER}by${NUMBER}\(arcsec\) at pa${NUMBER}`), ARCSECOND],
];

/** The last is the one that holds. */
const notedBeam = (history: readonly string[]): Ellipse | undefined =>
  history
    .flatMap((line) =>
      HISTORY_FORMS.flatMap(([form, unit]) => {
        const [major, minor, angle] = form.exec(line)?.slice(1).map(Number) ?? [];
        return major ? { major: major * unit, minor: minor * unit, angle } : [];
      }),
    )
    .at(-1);

/**
 * In order: the axes that the user gives in arcseconds, a table of beams, the header's cards, and its history.
 * A table comes before the cards, which programs leave behind when they add one.
 */
export async function findBeam(
  source: ByteSource,
  image: FitsImage,
  { sky, size, given }: { sky: Sky; size: Triple; given?: readonly number[] },
  warnings: string[],
): Promise<Beam | undefined> {
  const { header } = image;
  const angle = numberIn(header, 'BPA') ?? 0;
  const inUnit = (major = NaN, minor = major, unit = 1): Beam | undefined =>
    beamOn({ major: major * unit, minor: minor * unit, angle }, sky, size);
  if (given) {
    const beam = inUnit(given[0], given[1], ARCSECOND);
    if (beam) return beam;
    throw new InputError(
      `--beam ${given} is under 0.3 pixels of ${source.name}, or wider than its field: give it in arcseconds`,
    );
  }
  const [major, minor] = [numberIn(header, 'BMAJ'), numberIn(header, 'BMIN')];
  const noted = notedBeam(image.history);
  const stated =
    (await tabulatedBeam(source, image, sky, size)) ?? inUnit(major, minor) ?? (noted && beamOn(noted, sky, size));
  if (stated) return stated;
  const misstated = inUnit(major, minor, ARCSECOND);
  if (misstated)
    warnings.push(`BMAJ = ${major} cannot be in degrees, and is read as arcseconds. If it is not, give --beam.`);
  return misstated;
}
