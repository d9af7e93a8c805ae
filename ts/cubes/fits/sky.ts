// Celestial coordinates, after Calabretta and Greisen (2002), doi:10.1051/0004-6361:20021327. Degrees.
import { square } from '../../numeric/linalg.js';
import { acos, asin, atan2, cos, exp, sin } from '../../numeric/math.js';
import { DEGREE } from '../../numeric/vec3.js';
import { type Header, numberIn, textIn } from './header.js';

type Pair = readonly [number, number];

export interface Sky {
  types: readonly [string, string];
  /** From 0. */
  referencePixel: Pair;
  reference: Pair;
  /** Degrees per pixel, row-major. */
  matrix: readonly [number, number, number, number];
  /** The cards that the projection and the frame need besides, for axes 1 and 2. */
  cards: Header;
  /** Longitude and latitude; absent if the projection is unknown. */
  toWorld?(x: number, y: number): [number, number];
}

const sind = (angle: number): number => sin(angle * DEGREE);
const cosd = (angle: number): number => (Math.abs(angle) === 90 ? 0 : cos(angle * DEGREE));
const atan2d = (y: number, x: number): number => atan2(y, x) / DEGREE;

/** Each gives the native latitude at a radius in the plane. */
const ZENITHAL: Record<string, (radius: number) => number> = {
  TAN: (radius) => atan2d(1, radius * DEGREE),
  ARC: (radius) => 90 - radius,
  STG: (radius) => 90 - 2 * atan2d(radius * DEGREE, 2),
  ZEA: (radius) => 90 - (2 * asin((radius * DEGREE) / 2)) / DEGREE,
};

const asind = (sine: number): number => asin(sine) / DEGREE;

/** Each gives the native longitude and latitude of a point in the plane. Their reference is on the native equator. */
const EQUATORIAL: Record<string, (x: number, y: number, parameter?: number) => Pair> = {
  CAR: (x, y) => [x, y],
  SFL: (x, y) => [x / cosd(y), y],
  MER: (x, y) => [x, 2 * atan2d(exp(y * DEGREE), 1) - 90],
  CEA: (x, y, squeeze = 1) => [x, asind(squeeze * y * DEGREE)],
  PAR: (x, y) => [x / (1 - square(y / 90)), 3 * asind(y / 180)],
  AIT(x, y) {
    const z = Math.sqrt(1 - square((x * DEGREE) / 4) - square((y * DEGREE) / 2));
    return [2 * atan2d((z * x * DEGREE) / 2, 2 * z * z - 1), asind(y * DEGREE * z)];
  },
  MOL(x, y) {
    const root = Math.sqrt(2 - square(y * DEGREE));
    return [(Math.PI * x) / (2 * root), asind(asind((y * DEGREE) / Math.SQRT2) / 90 + (y * root) / 180)];
  },
};

function slantOrthographic(x: number, y: number, [xi, eta]: Pair): Pair {
  // With w = 1 − sin θ: (X − ξw)² + (Y − ηw)² = 2w − w², of which the smaller root.
  const [u, v] = [x * DEGREE, y * DEGREE];
  const [a, b, c] = [1 + square(xi) + square(eta), 1 + u * xi + v * eta, square(u) + square(v)];
  const w = c / (b + Math.sqrt(b * b - a * c));
  return [atan2d(u - xi * w, eta * w - v), atan2d(1 - w, Math.sqrt(w * (2 - w)))];
}

/** The celestial place of the native pole, for a projection whose reference point is on the native equator. */
function poleOfEquatorial([longitude, latitude]: Pair, lonPole: number, latPole: number): Pair {
  const middle = atan2d(0, cosd(lonPole));
  const spread = acos(Math.max(-1, Math.min(1, sind(latitude) / Math.abs(cosd(lonPole))))) / DEGREE;
  const wrapped = [middle + spread, middle - spread].map((angle) => angle - 360 * Math.round(angle / 360));
  const pole =
    wrapped
      .filter((angle) => Math.abs(angle) <= 90 + 1e-9)
      .sort((a, b) => Math.abs(a - latPole) - Math.abs(b - latPole))[0] ?? latPole;
  if (Math.abs(pole) > 90 - 1e-9)
    return [pole > 0 ? longitude + lonPole - 180 : longitude - lonPole, Math.sign(pole) * 90];
  return [
    longitude - atan2d(sind(lonPole) / cosd(latitude), (-sind(pole) * sind(latitude)) / (cosd(pole) * cosd(latitude))),
    pole,
  ];
}

function projectionOf(
  code: string,
  reference: Pair,
  cards: Header,
): ((x: number, y: number) => [number, number]) | undefined {
  // The old global sinusoid is not oblique: its reference latitude is only an offset.
  if (code === 'GLS') return (x, y) => [reference[0] + x / cosd(reference[1] + y), reference[1] + y];
  const slant: Pair =
    code === 'NCP'
      ? [0, cosd(reference[1]) / sind(reference[1])]
      : [numberIn(cards, 'PV2_1') ?? 0, numberIn(cards, 'PV2_2') ?? 0];
  const equatorial = code in EQUATORIAL;
  const native = (x: number, y: number): Pair =>
    equatorial
      ? EQUATORIAL[code](x, y, numberIn(cards, 'PV2_1'))
      : code in ZENITHAL
        ? [atan2d(x, -y), ZENITHAL[code](Math.sqrt(x * x + y * y))]
        : slantOrthographic(x, y, slant);
  if (!equatorial && !['SIN', 'NCP', ...Object.keys(ZENITHAL)].includes(code)) return undefined;
  const lonPole = numberIn(cards, 'LONPOLE') ?? (reference[1] >= (equatorial ? 0 : 90) ? 0 : 180);
  const pole = equatorial ? poleOfEquatorial(reference, lonPole, numberIn(cards, 'LATPOLE') ?? 90) : reference;
  return (x, y) => {
    const [phi, theta] = native(x, y);
    const [along, across] = [cosd(theta) * cosd(phi - lonPole), -cosd(theta) * sind(phi - lonPole)];
    const [outward, up] = [
      sind(theta) * cosd(pole[1]) - along * sind(pole[1]),
      sind(theta) * sind(pole[1]) + along * cosd(pole[1]),
    ];
    return [pole[0] + atan2d(across, outward), atan2d(up, Math.sqrt(square(across) + square(outward)))];
  };
}

const DEGREES_PER: [RegExp, number][] = [
  [/^arcs/i, 1 / 3600],
  [/^arcm/i, 1 / 60],
  [/^mas/i, 1 / 3_600_000],
  [/^rad/i, 1 / DEGREE],
];

export const degreesPer = (unit: string): number => DEGREES_PER.find(([pattern]) => pattern.test(unit))?.[1] ?? 1;

/** In square degrees. */
export const pixelArea = ({ matrix }: Sky): number => Math.abs(matrix[0] * matrix[3] - matrix[1] * matrix[2]);

/** `axes` are the header's numbers, from 1, of the longitude and the latitude. */
export function skyOf(header: Header, axes: Pair): Sky {
  const each = <T>(value: (axis: number, i: number) => T): [T, T] => [value(axes[0], 0), value(axes[1], 1)];
  const unit = each((axis) => degreesPer(textIn(header, `CUNIT${axis}`)));
  const step = each((axis, i) => (numberIn(header, `CDELT${axis}`) ?? 1) * unit[i]);
  const element = (name: string, i: number, j: number): number | undefined =>
    numberIn(
      header,
      `${name}${axes[i]}_${axes[j]}`,
      `${name}0${axes[i]}_0${axes[j]}`,
      `${name}00${axes[i]}00${axes[j]}`,
    );
  const matrixOf = (value: (i: number, j: number) => number): Sky['matrix'] => [
    value(0, 0),
    value(0, 1),
    value(1, 0),
    value(1, 1),
  ];
  const has = (name: string): boolean => matrixOf((i, j) => Number(element(name, i, j) !== undefined)).includes(1);
  const turn = numberIn(header, `CROTA${axes[1]}`) ?? 0;
  const matrix = has('PC')
    ? matrixOf((i, j) => step[i] * (element('PC', i, j) ?? Number(i === j)))
    : has('CD')
      ? matrixOf((i, j) => unit[i] * (element('CD', i, j) ?? 0))
      : matrixOf((i, j) => step[j] * (i === j ? cosd(turn) : (i - j) * sind(turn)));

  const types = each((axis) => textIn(header, `CTYPE${axis}`));
  const referencePixel = each((axis) => (numberIn(header, `CRPIX${axis}`) ?? 0) - 1);
  const reference = each((axis, i) => (numberIn(header, `CRVAL${axis}`) ?? 0) * unit[i]);
  const cards = {
    PV2_1: numberIn(header, `PV${axes[1]}_1`),
    PV2_2: numberIn(header, `PV${axes[1]}_2`),
    LONPOLE: numberIn(header, `PV${axes[0]}_3`, 'LONPOLE'),
    LATPOLE: numberIn(header, `PV${axes[0]}_4`, 'LATPOLE'),
    RADESYS: header.RADESYS ?? header.RADECSYS,
    EQUINOX: numberIn(header, 'EQUINOX', 'EPOCH'),
  };
  const code = types[1].slice(5).toUpperCase();
  // These move the reference point off its usual native place, or on TAN are the terms of a distortion.
  const [phi, theta] = [1, 2].map((m) => numberIn(header, `PV${axes[0]}_${m}`));
  const isMoved = Boolean(phi) || (theta !== undefined && theta !== (code in EQUATORIAL || code === 'GLS' ? 0 : 90));
  const project = code.length === 3 && !isMoved ? projectionOf(code, reference, cards) : undefined;
  const toWorld = (x: number, y: number): [number, number] => {
    const [dx, dy] = [x - referencePixel[0], y - referencePixel[1]];
    const [longitude, latitude] = project!(matrix[0] * dx + matrix[1] * dy, matrix[2] * dx + matrix[3] * dy);
    return [longitude - 360 * Math.floor(longitude / 360), latitude];
  };
  return { types, referencePixel, reference, matrix, cards, toWorld: project && toWorld };
}

/** For an image whose first pixel is (x, y) of this one. */
export function skyCards({ types, referencePixel, reference, matrix, cards }: Sky, x: number, y: number): Header {
  const steps = [0, 1].map(
    (i) => (matrix[3 * i] < 0 ? -1 : 1) * Math.sqrt(square(matrix[2 * i]) + square(matrix[2 * i + 1])) || 1,
  );
  const axes = [x, y].flatMap((first, i) =>
    Object.entries({
      CTYPE: types[i],
      CUNIT: 'deg',
      CRPIX: referencePixel[i] + 1 - first,
      CRVAL: reference[i],
      CDELT: steps[i],
    }).map(([key, value]) => [`${key}${i + 1}`, value]),
  );
  const turned =
    matrix[1] || matrix[2] ? matrix.map((value, k) => [`PC${(k >> 1) + 1}_${(k & 1) + 1}`, value / steps[k >> 1]]) : [];
  return { ...Object.fromEntries([...axes, ...turned]), ...cards };
}
