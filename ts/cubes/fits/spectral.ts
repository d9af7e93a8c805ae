// Spectral coordinates, after Greisen et al. (2006), doi:10.1051/0004-6361:20053818, with the AIPS conventions. SI units.
import { type Header, numberIn, textIn } from './header.js';

const C = 299_792_458;
export const HI_FREQUENCY = 1_420_405_751.768;

export interface Spectral {
  /** In the standard's words: FREQ, VRAD, VOPT, VELO, WAVE, VOPT-F2W; or as given, if unknown. */
  type: string;
  unit: string;
  /** From 0. */
  referencePixel: number;
  reference: number;
  step: number;
  restFrequency?: number;
  frame?: string;
  /** The axis's own quantity at a channel. */
  toWorld(z: number): number;
  /** Hz; undefined where the header does not allow it. */
  frequency(z: number): number | undefined;
  /** m/s: the axis's own, or else the optical one. */
  velocity(z: number): number | undefined;
}

const FRAMES: Record<string, string> = { LSR: 'LSRK', HEL: 'BARYCENT', OBS: 'TOPOCENT', LSD: 'LSRD', GEO: 'GEOCENTR' };
const MULTIPLES: [RegExp, number][] = [
  [/^(km|khz)/i, 1e3],
  [/^mhz/i, 1e6],
  [/^ghz/i, 1e9],
  [/^cm/i, 1e-2],
  [/^mm/i, 1e-3],
  [/^(um|micron)/i, 1e-6],
  [/^nm/i, 1e-9],
  [/^angstrom/i, 1e-10],
];

export const isSpectral = (type: string): boolean => /^(FREQ|VRAD|VOPT|VELO|FELO|WAVE|AWAV|ZOPT)/i.test(type);

/** `axis` is the header's number for it, from 1. */
export function spectralOf(header: Header, axis: number, restOverride?: number): Spectral {
  const given = textIn(header, `CTYPE${axis}`).toUpperCase();
  const [kind, suffix] = [given.slice(0, 4), given.slice(5, 8)];
  const isAips = suffix in FRAMES || given === 'VELOCITY';
  const radio = (numberIn(header, 'VELREF') ?? 0) > 256;
  const linear = kind === 'VELO' && isAips ? (radio ? 'VRAD' : 'VOPT') : isSpectral(given) ? kind : given;
  const type = kind === 'FELO' ? 'VOPT-F2W' : /^[FWV]2[FWV]$/.test(suffix) ? `${kind}-${suffix}` : linear;
  const multiple =
    MULTIPLES.find(([pattern]) => pattern.test(textIn(header, `CUNIT${axis}`).replace(/^s(\*\*)?-1[ .]*/, '')))?.[1] ??
    1;
  const reference = (numberIn(header, `CRVAL${axis}`) ?? 0) * multiple;
  const step =
    multiple *
    (numberIn(header, `CD${axis}_${axis}`) ??
      (numberIn(header, `CDELT${axis}`) ?? 1) * (numberIn(header, `PC${axis}_${axis}`) ?? 1));
  const referencePixel = (numberIn(header, `CRPIX${axis}`) ?? 0) - 1;
  const stated = [
    restOverride,
    numberIn(header, 'RESTFRQ'),
    numberIn(header, 'RESTFREQ'),
    numberIn(header, 'FREQ0'),
    C / (numberIn(header, 'RESTWAV') ?? NaN),
  ];
  const rest = stated.find((value) => value !== undefined && value > 0 && value < Infinity);

  // An axis that is even in frequency, but labelled in optical velocity or wavelength.
  const base = type === 'VOPT-F2W' ? C + reference : type === 'WAVE-F2W' ? reference : undefined;
  const toWorld = (z: number): number => {
    const offset = (z - referencePixel) * step;
    return reference + (base ? offset / (1 - offset / base) : offset);
  };
  const ratios: Record<string, (v: number) => number> = {
    VRAD: (v) => 1 - v / C,
    VOPT: (v) => C / (C + v),
    VELO: (v) => Math.sqrt((C - v) / (C + v)),
    ZOPT: (z) => 1 / (1 + z),
  };
  const quantity = type.slice(0, 4);
  const frequency = (z: number): number | undefined =>
    quantity === 'FREQ'
      ? toWorld(z)
      : quantity === 'WAVE'
        ? C / toWorld(z)
        : rest && Object.hasOwn(ratios, quantity)
          ? rest * ratios[quantity](toWorld(z))
          : undefined;
  const isVelocity = ['VRAD', 'VOPT', 'VELO'].includes(quantity);
  return {
    type,
    referencePixel,
    reference,
    step,
    toWorld,
    frequency,
    unit: isVelocity ? 'm/s' : quantity === 'FREQ' ? 'Hz' : /WAVE|AWAV/.test(quantity) ? 'm' : '',
    restFrequency: rest,
    frame: textIn(header, 'SPECSYS') || FRAMES[suffix],
    velocity: (z) => (isVelocity ? toWorld(z) : rest && frequency(z) ? C * (rest / frequency(z)! - 1) : undefined),
  };
}

/** As axis 3 of a cube whose first channel is z of this one. */
export const spectralCards = (
  { type, unit, referencePixel, reference, step, restFrequency, frame }: Spectral,
  z: number,
): Header => ({
  CTYPE3: type,
  CUNIT3: unit,
  CRPIX3: referencePixel + 1 - z,
  CRVAL3: reference,
  CDELT3: step,
  RESTFRQ: restFrequency,
  SPECSYS: frame,
});
