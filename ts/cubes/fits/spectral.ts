// Spectral coordinates, after Greisen et al. (2006), doi:10.1051/0004-6361:20053818, with the AIPS conventions. SI units.
import { square } from '../../numeric/linalg.js';
import { exp } from '../../numeric/math.js';
import { type Header, numberIn, textIn } from './header.js';

export const SPEED_OF_LIGHT = 299_792_458;
const C = SPEED_OF_LIGHT;
export const HI_FREQUENCY = 1_420_405_751.768;

export interface Spectral {
  /** In the standard's words: FREQ, VRAD, VOPT, VELO, WAVE or ZOPT, perhaps with -F2W or the like; or as given, if unknown. */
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
  /** That of `velocity`, if there is one. */
  convention?: Convention;
  /** The frequency over the rest frequency, which a velocity gives even where that is not known. */
  frequencyRatio(z: number): number | undefined;
  /** What had to be guessed about the axis. */
  warning?: string;
}

export type Convention = 'radio' | 'optical' | 'relativistic';
const CONVENTIONS: Record<string, Convention> = { VRAD: 'radio', VOPT: 'optical', VELO: 'relativistic' };

const FRAMES: Record<string, string> = { LSR: 'LSRK', HEL: 'BARYCENT', OBS: 'TOPOCENT', LSD: 'LSRD', GEO: 'GEOCENTR' };
const MULTIPLES: [RegExp, number][] = [
  [/^(km|khz)/i, 1e3],
  [/^mhz/i, 1e6],
  [/^ghz/i, 1e9],
  [/^thz/i, 1e12],
  [/^cm/i, 1e-2],
  [/^mm/i, 1e-3],
  [/^(um|micron)/i, 1e-6],
  [/^nm/i, 1e-9],
  [/^angstrom/i, 1e-10],
];

export const isSpectral = (type: string): boolean => /^(FREQ|VRAD|VOPT|VELO|FELO|WAVE|AWAV|ZOPT)/i.test(type);

/** A quantity as a function of the frequency over the rest frequency, that function's slope, and its inverse. */
interface Variable {
  at(ratio: number): number;
  slope(ratio: number): number;
  ratioAt(value: number): number;
}

const linear = (zero: number, slope: number): Variable => ({
  at: (r) => zero + slope * r,
  slope: () => slope,
  ratioAt: (value) => (value - zero) / slope,
});
const inverse = (zero: number, scale: number): Variable => ({
  at: (r) => zero + scale / r,
  slope: (r) => -scale / (r * r),
  ratioAt: (value) => scale / (value - zero),
});

/** The keys are the quantities, and the letters that name them in an algorithm code. */
function variablesAt(rest: number): Map<string, Variable> {
  const [FREQ, WAVE] = [linear(0, rest), inverse(0, C / rest)];
  const VELO: Variable = {
    at: (r) => (C * (1 - r * r)) / (1 + r * r),
    slope: (r) => (-4 * C * r) / square(1 + r * r),
    ratioAt: (v) => Math.sqrt((C - v) / (C + v)),
  };
  const derived = { VRAD: linear(C, -C), VOPT: inverse(-C, C), ZOPT: inverse(-1, 1) };
  return new Map(Object.entries({ FREQ, WAVE, VELO, ...derived, F: FREQ, W: WAVE, V: VELO }));
}

/** The standard's name for what a header says, which may be in the words of AIPS. */
function standardType(given: string, header: Header): string {
  const [kind, suffix] = [given.slice(0, 4), given.slice(5, 8)];
  if (kind === 'FELO') return 'VOPT-F2W';
  // GILDAS, which writes VELOCITY and no VELREF, means the radio one.
  const reference = numberIn(header, 'VELREF');
  if (given === 'VELOCITY' && !reference) return 'VRAD';
  if (kind === 'VELO' && (suffix in FRAMES || given === 'VELOCITY' || (given === 'VELO' && reference)))
    return (reference ?? 0) > 256 ? 'VRAD' : 'VOPT';
  return isSpectral(given) && !/^-(.2.|LOG|TAB|GRI|GRA)$/.test(given.slice(4)) ? kind : given;
}

/** An axis without a type may still have a unit that tells it. */
function typeOfUnit(unit: string): string {
  if (/^[kmgt]?hz$/i.test(unit)) return 'FREQ';
  return /^k?m(\/s|[ .]s(\*\*)?-1)$/i.test(unit) ? 'VELOCITY' : '';
}

function warningOf(header: Header, axis: number, given: string): string | undefined {
  const stated = textIn(header, `CTYPE${axis}`);
  if (!isSpectral(given))
    return `The spectral axis has ${stated ? `the unknown type ${stated}` : `no type (CTYPE${axis})`}, so the results are in channels.`;
  if (!stated)
    return `The spectral axis has no type (CTYPE${axis}). From its unit, it is read as ${given === 'FREQ' ? 'frequency' : 'radio velocity'}.`;
  if (given === 'VELOCITY' && !numberIn(header, 'VELREF'))
    return 'The header does not say which velocity its axis is. It is read as the radio one.';
  return undefined;
}

/** `axis` is the header's number for it, from 1. */
export function spectralOf(header: Header, axis: number, restOverride?: number): Spectral {
  const givenUnit = textIn(header, `CUNIT${axis}`);
  const given = textIn(header, `CTYPE${axis}`).toUpperCase() || typeOfUnit(givenUnit);
  const type = standardType(given, header);
  const [quantity, algorithm] = isSpectral(type) ? type.split('-') : [''];
  const multiple =
    (quantity && MULTIPLES.find(([pattern]) => pattern.test(givenUnit.replace(/^s(\*\*)?-1[ .]*/, '')))?.[1]) || 1;
  const reference = (numberIn(header, `CRVAL${axis}`) ?? 0) * multiple;
  const [pc, cd] = ['PC', 'CD'].map((name) =>
    numberIn(header, `${name}${axis}_${axis}`, `${name}0${axis}_0${axis}`, `${name}00${axis}00${axis}`),
  );
  const step =
    multiple * (pc === undefined && cd !== undefined ? cd : (numberIn(header, `CDELT${axis}`) ?? 1) * (pc ?? 1));
  const referencePixel = (numberIn(header, `CRPIX${axis}`) ?? 0) - 1;
  const stated = [
    restOverride,
    numberIn(header, 'RESTFRQ'),
    numberIn(header, 'RESTFREQ'),
    numberIn(header, 'FREQ0'),
    C / (numberIn(header, 'RESTWAV') ?? NaN),
  ];
  const rest = stated.find((value) => value !== undefined && value > 0 && value < Infinity);

  // Only a change between a velocity and a frequency or wavelength depends on the rest frequency.
  const variables = variablesAt(rest ?? 1);
  const isAbsolute = quantity === 'FREQ' || quantity === 'WAVE';
  const own = variables.get(quantity);
  const even =
    /^.2[FWV]$/.test(algorithm) && (rest || !isAbsolute || algorithm[0] !== 'V')
      ? variables.get(algorithm[0])
      : undefined;
  if (algorithm && algorithm !== 'LOG' && !(own && even))
    return {
      ...spectralOf({ CTYPE1: 'CHANNEL', CRPIX1: 1 }, 1),
      warning: `A spectral axis of type ${given} cannot be read, so the results are in channels.`,
    };
  const toWorld = (z: number): number => {
    const offset = (z - referencePixel) * step;
    if (algorithm === 'LOG') return reference * exp(offset / reference);
    if (!own || !even) return reference + offset;
    const ratio = own.ratioAt(reference);
    return own.at(even.ratioAt(even.at(ratio) + (offset * even.slope(ratio)) / own.slope(ratio)));
  };
  const frequency = (z: number): number | undefined =>
    own && (rest || isAbsolute) ? (rest ?? 1) * own.ratioAt(toWorld(z)) : undefined;
  const isVelocity = quantity in CONVENTIONS;
  return {
    type,
    referencePixel,
    reference,
    step,
    toWorld,
    frequency,
    unit: isVelocity ? 'm/s' : quantity === 'FREQ' ? 'Hz' : /WAVE|AWAV/.test(quantity) ? 'm' : givenUnit,
    restFrequency: rest,
    convention: CONVENTIONS[quantity] ?? (own && rest ? 'optical' : undefined),
    frequencyRatio: (z) => (own && (rest || !isAbsolute) ? own.ratioAt(toWorld(z)) : undefined),
    warning: warningOf(header, axis, given),
    frame: textIn(header, 'SPECSYS') || FRAMES[given.slice(5, 8)],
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
