// The catalogue as CSV and as a VOTable 1.4.
import { csvText } from '../io/csv.js';
import type { Cube } from './fits/cube.js';
import { numberIn, textIn } from './fits/header.js';
import type { Sky } from './fits/sky.js';
import type { Source } from './result-schemas.js';

interface Column {
  key: keyof Source;
  unit: string;
  /** The IVOA's content descriptor. */
  ucd: string;
  whole?: boolean;
}

function columnsOf({ unit, sky }: Cube, fluxUnit: string): Column[] {
  const columns = (keys: string, each: Omit<Column, 'key'>): Column[] =>
    keys.split(' ').map((key) => ({ key: key as keyof Source, ...each }));
  const position = sky.types[0].startsWith('RA')
    ? ['pos.eq.ra;meta.main', 'pos.eq.dec;meta.main']
    : sky.types[0].startsWith('GLON')
      ? ['pos.galactic.lon', 'pos.galactic.lat']
      : ['pos', 'pos'];
  return [
    ...columns('id', { unit: '', ucd: 'meta.id;meta.main', whole: true }),
    ...[...'xyz'].flatMap((axis) => columns(axis, { unit: 'pix', ucd: `pos.cartesian.${axis}` })),
    ...columns('ra', { unit: 'deg', ucd: position[0] }),
    ...columns('dec', { unit: 'deg', ucd: position[1] }),
    ...columns('frequency', { unit: 'Hz', ucd: 'em.freq' }),
    ...columns('velocity', { unit: 'm/s', ucd: 'spect.dopplerVeloc' }),
    ...columns('flux', { unit: fluxUnit, ucd: 'phot.flux' }),
    ...columns('fluxError', { unit: fluxUnit, ucd: 'stat.error;phot.flux' }),
    ...columns('snr', { unit: '', ucd: 'stat.snr' }),
    ...columns('sum peak rms', { unit, ucd: 'phot.flux.density' }),
    ...columns('w20 w50', { unit: 'pix', ucd: 'spect.line.width' }),
    ...columns('w20Velocity w50Velocity', { unit: 'm/s', ucd: 'spect.line.width' }),
    ...columns('major minor', { unit: 'pix', ucd: 'phys.angSize' }),
    ...columns('angle', { unit: 'deg', ucd: 'pos.posAng' }),
    ...columns('voxels', { unit: '', ucd: 'meta.number', whole: true }),
    ...[...'xyz'].flatMap((axis) =>
      ['Min', 'Max'].flatMap((end) =>
        columns(axis + end, { unit: 'pix', ucd: `pos.cartesian.${axis};stat.${end.toLowerCase()}`, whole: true }),
      ),
    ),
    ...columns('score', { unit: '', ucd: 'stat.snr' }),
    ...columns('reliability', { unit: '', ucd: 'stat.probability' }),
    ...columns('flags', { unit: '', ucd: 'meta.code.qual', whole: true }),
  ];
}

/** To ten digits; undefined, for an empty cell, where there is no value. */
export const rounded = (value: number | null | undefined): number | undefined =>
  Number.isInteger(value) ? value! : Number.isFinite(value) ? Number(value!.toPrecision(10)) : undefined;
const escaped = (text: string): string =>
  text.replace(/[^ -~]/g, '?').replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);

/** A header's unit is free text, and only those that VOUnits knows may stand as units. */
const VO_UNIT = /^(pix|deg|Hz|m\/s|m?K|[mu]?Jy(\/beam|\/pixel| Hz| m\/s)?)$/;

/** The attributes of COOSYS, with FITS's defaults for the frame and the equinox. */
function systemOf({ types, cards }: Sky): string | undefined {
  if (types[0].startsWith('GLON')) return 'system="galactic"';
  if (!types[0].startsWith('RA')) return undefined;
  const equinox = numberIn(cards, 'EQUINOX');
  const frame = textIn(cards, 'RADESYS') || (equinox === undefined ? 'ICRS' : equinox < 1984 ? 'FK4' : 'FK5');
  if (frame === 'FK4') return `system="eq_FK4" equinox="B${equinox ?? 1950}"`;
  if (frame === 'FK5') return `system="eq_FK5" equinox="J${equinox ?? 2000}"`;
  return frame === 'ICRS' ? 'system="ICRS"' : undefined;
}

export function catalogueFiles(cube: Cube, fluxUnit: string, sources: readonly Source[]): Record<string, string> {
  const columns = columnsOf(cube, fluxUnit);
  const rows = sources.map((source) => columns.map(({ key }) => rounded(source[key])));
  const system = systemOf(cube.sky);
  function field({ key, unit, ucd, whole }: Column): string {
    const ref = system && (key === 'ra' || key === 'dec') ? ' ref="sky"' : '';
    const start = `<FIELD name="${key}" datatype="${whole ? 'long' : 'double'}" ucd="${ucd}"${ref}`;
    if (unit === '') return `${start}/>`;
    return VO_UNIT.test(unit)
      ? `${start} unit="${unit.replace(' ', '.')}"/>`
      : `${start}><DESCRIPTION>In ${escaped(unit)}</DESCRIPTION></FIELD>`;
  }
  const xml = [
    '<?xml version="1.0" encoding="UTF-8"?>',
    '<VOTABLE version="1.4" xmlns="http://www.ivoa.net/xml/VOTable/v1.3">',
    `<RESOURCE>${system ? `<COOSYS ID="sky" ${system}/>` : ''}<TABLE name="sources">`,
    ...columns.map(field),
    '<DATA><TABLEDATA>',
    ...rows.map((row) => `<TR>${row.map((value) => `<TD>${value ?? ''}</TD>`).join('')}</TR>`),
    '</TABLEDATA></DATA></TABLE></RESOURCE></VOTABLE>\n',
  ];
  return {
    'catalogue.csv': csvText(
      columns.map(({ key }) => key),
      rows,
    ),
    'catalogue.xml': xml.join('\n'),
  };
}
