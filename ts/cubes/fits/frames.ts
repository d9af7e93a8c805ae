// From a cube's own longitude and latitude to equatorial and galactic ones, and to a source's name. Degrees.
import { square } from '../../numeric/linalg.js';
import { atan2, cos, sin } from '../../numeric/math.js';
import { DEGREE } from '../../numeric/vec3.js';
import { numberIn, textIn } from './header.js';
import type { Sky } from './sky.js';

type Place = readonly [longitude: number, latitude: number];

/** A second frame: its pole's longitude and latitude in the first, and the longitude in it of the first's pole. */
type Rotation = readonly [number, number, number];

const GALACTIC_FROM_J2000: Rotation = [192.85948, 27.12825, 122.93192];
const GALACTIC_FROM_B1950: Rotation = [192.25, 27.4, 123];
const J2000_FROM_ECLIPTIC: Rotation = [90, 66.560709, 270];
const GALACTIC_FROM_SUPERGALACTIC: Rotation = [90, 6.32, 47.37];

const reversed = ([poleLongitude, poleLatitude, longitude]: Rotation): Rotation => [
  longitude,
  poleLatitude,
  poleLongitude,
];

function rotated([longitude, latitude]: Place, [poleLongitude, poleLatitude, oldPole]: Rotation): Place {
  const [turn, from, pole] = [longitude - poleLongitude, latitude, poleLatitude].map((angle) => angle * DEGREE);
  const across = cos(from) * sin(turn);
  const outward = sin(from) * cos(pole) - cos(from) * sin(pole) * cos(turn);
  const up = sin(from) * sin(pole) + cos(from) * cos(pole) * cos(turn);
  return [
    (oldPole - atan2(across, outward) / DEGREE + 360) % 360,
    atan2(up, Math.sqrt(square(across) + square(outward))) / DEGREE,
  ];
}

/** The system of `ra` and `dec`: the cube's own, with FITS's defaults, or ICRS where they are computed. */
export function equatorialSystem({ types, cards }: Sky): { frame: string; equinox: number } {
  if (!/^RA/i.test(types[0])) return { frame: 'ICRS', equinox: 2000 };
  const equinox = numberIn(cards, 'EQUINOX');
  const frame = textIn(cards, 'RADESYS') || (equinox === undefined ? 'ICRS' : equinox < 1984 ? 'FK4' : 'FK5');
  return { frame, equinox: frame === 'ICRS' ? 2000 : (equinox ?? (frame.startsWith('FK4') ? 1950 : 2000)) };
}

export const isGalactic = ({ types }: Sky): boolean => /^GLON/i.test(types[0]);

export interface SkyPosition {
  equatorial?: Place;
  galactic?: Place;
}

/** Each is absent where the header does not allow it. */
export function skyPosition(sky: Sky, x: number, y: number): SkyPosition {
  const own = sky.toWorld?.(x, y);
  if (!own || !Number.isFinite(own[0] + own[1])) return {};
  const kind = sky.types[0].slice(0, 4).toUpperCase();
  if (kind === 'GLON' || kind === 'SLON') {
    const galactic = kind === 'GLON' ? own : rotated(own, GALACTIC_FROM_SUPERGALACTIC);
    return { galactic, equatorial: rotated(galactic, reversed(GALACTIC_FROM_J2000)) };
  }
  if (kind !== 'ELON' && !kind.startsWith('RA')) return {};
  const equatorial = kind === 'ELON' ? rotated(own, J2000_FROM_ECLIPTIC) : own;
  const rotation = { 2000: GALACTIC_FROM_J2000, 1950: GALACTIC_FROM_B1950 }[equatorialSystem(sky).equinox];
  return { equatorial, galactic: rotation && rotated(equatorial, rotation) };
}

const digits = (value: number, count: number): string => String(Math.floor(value)).padStart(count, '0');

/** As hhmmss or ddmmss with decimals. The IAU's rules for names truncate, and never round. */
function sexagesimal(value: number, decimals: 1 | 2): string {
  const perSecond = decimals === 1 ? 10 : 100;
  const ticks = Math.floor(value * 3600 * perSecond + 1e-6);
  const seconds = Math.floor(ticks / perSecond);
  const fields = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map((field) => digits(field, 2));
  return `${fields.join('')}.${digits(ticks % perSecond, decimals)}`;
}

/** Such as J100000.00-300000.0, or G150.0000+01.2500 for a cube with galactic axes. */
export function designation(sky: Sky, { equatorial, galactic }: SkyPosition): string | undefined {
  const sign = (latitude: number): string => (latitude < 0 ? '-' : '+');
  if (galactic && isGalactic(sky)) {
    const decimal = (value: number, count: number): string =>
      `${digits(value, count)}.${digits((value * 1e4) % 1e4, 4)}`;
    return `G${decimal(galactic[0], 3)}${sign(galactic[1])}${decimal(Math.abs(galactic[1]), 2)}`;
  }
  if (!equatorial) return undefined;
  const [ra, dec] = equatorial;
  const letter = equatorialSystem(sky).equinox < 1984 ? 'B' : 'J';
  return `${letter}${sexagesimal(ra / 15, 2)}${sign(dec)}${sexagesimal(Math.abs(dec), 1)}`;
}

/** Row-major: the degrees east and north, in the cube's own frame, that a step along x and along y makes at a pixel. */
export function localMatrix(sky: Sky, x: number, y: number): Sky['matrix'] {
  const here = sky.toWorld?.(x, y);
  if (!here || !Number.isFinite(here[0] + here[1])) return sky.matrix;
  const offsetOf = ([longitude, latitude]: Place): Place => {
    const [turn, from, to] = [longitude - here[0], here[1], latitude].map((angle) => angle * DEGREE);
    return [(cos(to) * sin(turn)) / DEGREE, (sin(to) * cos(from) - cos(to) * sin(from) * cos(turn)) / DEGREE];
  };
  const [alongX, alongY] = [offsetOf(sky.toWorld!(x + 1, y)), offsetOf(sky.toWorld!(x, y + 1))];
  return [alongX[0], alongY[0], alongX[1], alongY[1]];
}
