// The unit of a cube's values.
import { square } from '../../numeric/linalg.js';
import { DEGREE } from '../../numeric/vec3.js';

/** A value times `scale` is in janskys per beam, pixel or steradian, or in kelvins. */
export interface Brightness {
  kind: 'beam' | 'pixel' | 'steradian' | 'kelvin';
  scale: number;
  /** The unit as the FITS standard writes it. */
  name: string;
}

const PREFIXES: Record<string, number> = { '': 1, M: 1e6, k: 1e3, m: 1e-3, u: 1e-6, n: 1e-9 };
const PER_SQUARE_ARCSECOND = square(3600 / DEGREE);
const AREAS: [RegExp, Brightness['kind'], string, number][] = [
  [/^(beam|bm|b)$/, 'beam', 'beam', 1],
  [/^(pixel|pix|px)$/, 'pixel', 'pixel', 1],
  [/^(sr|steradian)$/, 'steradian', 'sr', 1],
  [/^arcsec2$/, 'steradian', 'arcsec2', PER_SQUARE_ARCSECOND],
];

/** Reads the spellings that BUNIT has in practice, such as JY/BEAM, "beam-1 mJy", Jy.beam**-1 and "K (Tmb)". */
export function brightnessOf(unit: string): Brightness | undefined {
  const plain = unit
    .replace(/[\s.*^()[\]]/g, '')
    .replace(/milli/i, 'm')
    .replace(/micro|µ/i, 'u')
    .replace(/janskys?/i, 'Jy');
  const [, kelvinPrefix] = /^(m?)k(?:elvins?)?[_,]?(?:t_?(?:mb|a|b|r)|mb|rj)?$/.exec(plain.toLowerCase()) ?? [];
  if (kelvinPrefix !== undefined) return { kind: 'kelvin', scale: PREFIXES[kelvinPrefix], name: `${kelvinPrefix}K` };
  const { prefix, area, power } =
    (
      /^(?<prefix>[kmun]?)jy(?:\/|per)(?<area>\w+)$/i.exec(plain) ??
      /^(?<prefix>[kmun]?)jy(?<area>[a-z]+)-(?<power>[12])$/i.exec(plain) ??
      /^(?<area>[a-z]+)-(?<power>[12])(?<prefix>[kmun]?)jy$/i.exec(plain)
    )?.groups ?? {};
  const known = AREAS.find(([pattern]) => pattern.test(`${area}${power === '2' ? 2 : ''}`.toLowerCase()));
  if (!known) return undefined;
  const [, kind, areaName, factor] = known;
  // Headers in capitals write MJY for millijanskys. Megajanskys occur only per steradian.
  const letter = prefix === 'M' && areaName === 'sr' ? prefix : prefix.toLowerCase();
  return { kind, scale: PREFIXES[letter] * factor, name: `${letter}Jy/${areaName}` };
}
