// pyFAI's calibration files, versions 1, 2 and 2.1. Their axis 1 is the slow direction, 2 the fast one and 3 the beam.
import { InputError } from '../../../base/errors.js';
import { apply, multiply, rotation, type Vec3 } from '../../../numeric/vec3.js';
import { panelsRefusal, positive, type ImageHeader } from '../header.js';

export interface Poni {
  name: string;
  /** Millimetres and radians. */
  distance: number;
  poni: readonly [number, number];
  rotations: Vec3;
  /** Fast first. */
  pixelSize?: readonly [number, number];
  wavelength?: number;
  /** Which corner pyFAI counts pixels from: 3 is the first stored pixel. */
  orientation: number;
}

/** In metres, for files that name their detector and leave its pixels to pyFAI's table. */
const PIXEL_SIZES: [RegExp, number][] = [
  [/^pilatus_?4/i, 150e-6],
  [/^pilatus/i, 172e-6],
  [/^(eiger|jungfrau)/i, 75e-6],
  [/^(lambda|maxipix)/i, 55e-6],
];

/** pyFAI's detectors whose pixels do not lie on one flat, even grid. The last takes their positions from a file. */
const NOT_ONE_PANEL = /aarhus|rapid|xpad|cirpad|pixirad|jungfrau.*cor|nexus/i;

export function parsePoni(name: string, text: string): Poni {
  const fail = (cause: string): never => {
    throw new InputError(`${name}: ${cause}`);
  };
  // pyFAI appends each new calibration to the file, so the last value counts.
  const fields = new Map<string, { value: string; line: number }>();
  text.split(/\r\n|\r|\n/).forEach((content, i) => {
    const [, key, value] = /^\s*(\w+)\s*:(.*)$/.exec(content) ?? [];
    if (key) fields.set(key.toLowerCase(), { value: value.trim(), line: i + 1 });
  });
  const optional = (key: string): number | undefined => {
    const field = fields.get(key.toLowerCase());
    if (!field || field.value === 'None') return undefined;
    const value = field.value === '' ? NaN : Number(field.value);
    return Number.isFinite(value) ? value : fail(`line ${field.line}: ${key} is "${field.value}", not a number`);
  };
  const required = (key: string): number => optional(key) ?? fail(`not a whole PONI file: it has no ${key}`);

  let config: Record<string, unknown> = {};
  const stated = fields.get('detector_config');
  try {
    config = { ...JSON.parse(stated?.value ?? '{}') };
  } catch {
    fail(`line ${stated?.line}: Detector_config is not JSON`);
  }
  const spline = config.splineFile ?? config.splinefile ?? fields.get('splinefile')?.value ?? 'None';
  if (spline !== 'None' && spline !== '') fail('it corrects distortion with a spline file, which is not supported');
  const detector = fields.get('detector')?.value ?? '';
  if (NOT_ONE_PANEL.test(detector)) throw panelsRefusal(name, `pyFAI's ${detector}, or its pixels are unevenly spaced`);
  if (config.x_offset_file || config.y_offset_file)
    fail('it corrects distortion with files of offsets, which is not supported');
  const tabulated = PIXEL_SIZES.find(([pattern]) => pattern.test(detector))?.[1];
  const [slow, fast] = [1, 2].map((i) =>
    positive(optional(`PixelSize${i}`) ?? Number(config[`pixel${i}`] ?? tabulated)),
  );
  const orientation = Number(config.orientation ?? 3) || 3;
  if (![1, 2, 3, 4].includes(orientation)) fail(`line ${stated?.line}: the orientation is not 1, 2, 3 or 4`);
  const wavelength = positive(optional('Wavelength'));
  return {
    name,
    distance: 1000 * (positive(required('Distance')) ?? fail('its Distance is not positive')),
    poni: [1000 * required('Poni1'), 1000 * required('Poni2')],
    rotations: [required('Rot1'), required('Rot2'), required('Rot3')],
    pixelSize: fast && slow ? [1000 * fast, 1000 * slow] : undefined,
    wavelength: wavelength && wavelength * 1e10,
    orientation,
  };
}

/** pyFAI's axes 1, 2 and 3 are −y, +x and −z, which puts an untilted detector where a miniCBF header would. */
export function poniHeader(poni: Poni, header: ImageHeader): Partial<ImageHeader> {
  const pixelSize = poni.pixelSize ?? header.pixelSize;
  if (!pixelSize) throw new InputError(`${poni.name}: neither it nor the image gives the pixel size; use --pixel-size`);
  const [r1, r2, r3] = poni.rotations;
  const turn = multiply(rotation([0, 0, 1], r3), multiply(rotation([0, 1, 0], -r2), rotation([1, 0, 0], -r1)));
  const [flipSlow, flipFast] = [poni.orientation <= 2, poni.orientation === 1 || poni.orientation === 4];
  // pyFAI flips the pixels, turns the detector, and flips the laboratory back.
  const place = (v: Vec3): Vec3 => {
    const [t1, t2, t3] = apply(turn, v);
    return [flipFast ? -t2 : t2, flipSlow ? t1 : -t1, -t3];
  };
  const origin = place([
    (flipSlow ? header.height * pixelSize[1] : 0) - poni.poni[0],
    (flipFast ? header.width * pixelSize[0] : 0) - poni.poni[1],
    poni.distance,
  ]);
  const placement = { origin, fast: place([0, flipFast ? -1 : 1, 0]), slow: place([flipSlow ? -1 : 1, 0, 0]) };
  return { pixelSize, placement, wavelength: poni.wavelength };
}
