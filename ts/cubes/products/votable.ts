// Tables as VOTable 1.4.
import { equatorialSystem } from '../fits/frames.js';
import type { Sky } from '../fits/sky.js';

export interface Field {
  name: string;
  unit: string;
  /** The IVOA's content descriptor. */
  ucd: string;
  type?: 'long' | 'char';
}

export type Cell = number | string | undefined;

/** To ten digits; undefined, for an empty cell, where there is no value. */
export const rounded = (value: number | null | undefined): number | undefined =>
  Number.isSafeInteger(value) ? value! : Number.isFinite(value) ? Number(value!.toPrecision(10)) : undefined;

export const cellOf = (value: number | string | null | undefined): Cell =>
  typeof value === 'string' ? value : rounded(value);

const escaped = (text: string): string =>
  text.replace(/[^ -~]/g, '?').replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);

/** A header's unit is free text, and only those that VOUnits knows may stand as units. */
const VO_UNIT = /^(pix|deg|arcsec|Hz|m\/s|Mpc|solMass|cm\*\*-2|m?K|[mu]?Jy(\/beam|\/pixel| Hz| k?m\/s)?)$/;

/** The attributes of COOSYS for right ascension and declination. */
function systemOf(sky: Sky): string | undefined {
  const { frame, equinox } = equatorialSystem(sky);
  if (frame === 'FK4') return `system="eq_FK4" equinox="B${equinox}"`;
  if (frame === 'FK5') return `system="eq_FK5" equinox="J${equinox}"`;
  return frame === 'ICRS' ? 'system="ICRS"' : undefined;
}

export function voTable(sky: Sky, fields: readonly Field[], rows: readonly Cell[][]): string {
  const system = systemOf(sky);
  function declared({ name, unit, ucd, type }: Field): string {
    const ref = system && (name === 'ra' || name === 'dec') ? ' ref="sky"' : '';
    const start = `<FIELD name="${name}" datatype="${type ?? 'double'}"${type === 'char' ? ' arraysize="*"' : ''} ucd="${ucd}"${ref}`;
    if (unit === '') return `${start}/>`;
    return VO_UNIT.test(unit)
      ? `${start} unit="${unit.replace(' ', '.')}"/>`
      : `${start}><DESCRIPTION>In ${escaped(unit)}</DESCRIPTION></FIELD>`;
  }
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    '<VOTABLE version="1.4" xmlns="http://www.ivoa.net/xml/VOTable/v1.3">',
    `<RESOURCE>${system ? `<COOSYS ID="sky" ${system}/>` : ''}<TABLE name="sources">`,
    ...fields.map(declared),
    '<DATA><TABLEDATA>',
    ...rows.map((row) => `<TR>${row.map((cell) => `<TD>${escaped(String(cell ?? ''))}</TD>`).join('')}</TR>`),
    '</TABLEDATA></DATA></TABLE></RESOURCE></VOTABLE>\n',
  ].join('\n');
}
