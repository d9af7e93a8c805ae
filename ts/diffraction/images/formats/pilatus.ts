// The "# Name value" lines that PILATUS detectors, and programs that imitate them, write in CBF and TIFF files.
import type { Vec3 } from '../../../numeric/vec3.js';
import { finite, type ImageHeader, pair, positive } from '../header.js';
import { KEV_ANGSTROM } from '../sensor.js';
import { kappaMounting, pilatus12m } from './pilatus-12m.js';

const LINE = /^#[ \t]*([A-Za-z]\w*)[ \t:=]*([^\r\n]*)/gm;
const NUMBER = /[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?/gi;
const MILLIMETRES: Record<string, number> = { m: 1000, cm: 10, mm: 1, um: 1e-3, microns: 1e-3 };

function rotationAxis(text: string | undefined): Vec3 | undefined {
  if (text === undefined) return undefined;
  const sense = /CCW/i.test(text) ? -1 : 1;
  if (/SLOW|^Y\b/i.test(text)) return [0, /-SLOW/i.test(text) ? -sense : sense, 0];
  // A motor's name, such as OMEGA, says nothing of its direction.
  return /^X\b/i.test(text) ? [sense, 0, 0] : undefined;
}

export function parsePilatusHeader(name: string, text: string): { stated: Partial<ImageHeader>; countCutoff?: number } {
  const lines = new Map<string, string>();
  let sensorMaterial: string | undefined;
  for (let match = LINE.exec(text); match; match = LINE.exec(text)) {
    const key = match[1].toLowerCase();
    if (!lines.has(key)) lines.set(key, match[2]);
    if (/^sensor,? *thickness/i.test(match[2])) sensorMaterial ??= key;
  }
  const numbers = (key: string): number[] => (lines.get(key)?.match(NUMBER) ?? []).map(Number);
  const number = (key: string): number | undefined => finite(numbers(key)[0]);
  const unitOf = (key: string): number | undefined =>
    MILLIMETRES[/[\d\s)](mm|cm|um|microns|m)\b/.exec(lines.get(key) ?? '')?.[1] ?? ''];
  // Rounded, because 172e-6 × 1000 is not 0.172.
  const lengths = (key: string): (number | undefined)[] =>
    numbers(key).map((value) => positive(Number((value * (unitOf(key) ?? 1000)).toPrecision(14))));

  const [pixelX, pixelY = pixelX] = lengths('pixel_size');
  const pixelSize = pair(pixelX, pixelY);
  const [beamX, beamY] = numbers('beam_xy');
  let beamCentre = pair(finite(beamX), finite(beamY));
  const beamUnit = unitOf('beam_xy');
  if (beamCentre && beamUnit && pixelSize) {
    beamCentre = [(beamCentre[0] * beamUnit) / pixelSize[0], (beamCentre[1] * beamUnit) / pixelSize[1]];
  }
  const energy = /\beV\b/.test(lines.get('energy') ?? '') ? positive(number('energy')) : undefined;
  const polarisation = number('polarization');
  const intensity = positive(number('flux')) ?? positive(number('filter_transmission')) ?? 1;
  const stated = {
    pixelSize,
    distance: lengths('detector_distance')[0],
    // The detector's server writes (0, 0) until it is told better.
    beamCentre: beamCentre?.some((value) => value !== 0) ? beamCentre : undefined,
    twoTheta: number('detector_2theta'),
    wavelength: positive(number('wavelength')) ?? (energy && (1000 * KEV_ANGSTROM) / energy),
    sensorMaterial,
    sensorThickness: sensorMaterial === undefined ? undefined : lengths(sensorMaterial)[0],
    gain: sensorMaterial === 'ccd' ? undefined : 1,
    // Values below a half are placeholders, or on another scale.
    polarisationFraction: polarisation && polarisation >= 0.5 && polarisation <= 1 ? polarisation : undefined,
    axis: rotationAxis(lines.get('oscillation_axis')),
    start: number('start_angle'),
    step: number('angle_increment'),
    dose: intensity * (positive(number('exposure_time')) ?? 1),
  };
  if (/PILATUS\s*12M|S\/N 120-0100/i.test(lines.get('detector') ?? ''))
    Object.assign(stated, pilatus12m(name, stated), kappaMounting(number('phi') ?? 0, number('kappa') ?? 0));
  return { stated, countCutoff: positive(number('count_cutoff')) };
}
