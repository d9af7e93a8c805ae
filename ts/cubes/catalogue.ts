// The catalogue as CSV and as a VOTable.
import { csvText } from '../io/csv.js';
import type { Cube } from './fits/cube.js';
import type { Source } from './measure.js';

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
    ...columns('x y z', { unit: 'pix', ucd: 'pos.cartesian' }),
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
    ...columns('xMin xMax yMin yMax zMin zMax', { unit: 'pix', ucd: 'pos.cartesian', whole: true }),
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

export function catalogueFiles(cube: Cube, fluxUnit: string, sources: readonly Source[]): Record<string, string> {
  const columns = columnsOf(cube, fluxUnit);
  const rows = sources.map((source) => columns.map(({ key }) => rounded(source[key])));
  const field = ({ key, unit, ucd, whole }: Column): string =>
    `<FIELD name="${key}" datatype="${whole ? 'long' : 'double'}" ucd="${ucd}"${unit && ` unit="${escaped(unit.replace(/^Jy /, 'Jy.'))}"`}/>`;
  const xml = [
    '<?xml version="1.0" encoding="UTF-8"?>',
    '<VOTABLE version="1.3" xmlns="http://www.ivoa.net/xml/VOTable/v1.3"><RESOURCE><TABLE name="sources">',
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
