// The catalogue as CSV and as a VOTable.
import { csvText } from '../../io/csv.js';
import type { Cube } from '../fits/cube.js';
import type { Source } from '../result-schemas.js';
import { cellOf, type Field, voTable } from './votable.js';

function fieldsOf({ unit }: Cube, fluxUnit: string): Field[] {
  const fields = (names: string, unit: string, ucd: string, type?: Field['type']): Field[] =>
    names.split(' ').map((name) => ({ name, unit, ucd, type }));
  const axes = [...'xyz'];
  return [
    ...fields('id', '', 'meta.id;meta.main', 'long'),
    ...axes.flatMap((axis) => fields(axis, 'pix', `pos.cartesian.${axis}`)),
    ...fields('ra', 'deg', 'pos.eq.ra;meta.main'),
    ...fields('dec', 'deg', 'pos.eq.dec;meta.main'),
    ...fields('frequency', 'Hz', 'em.freq'),
    ...fields('velocity', 'm/s', 'spect.dopplerVeloc'),
    ...fields('flux', fluxUnit, 'phot.flux'),
    ...fields('fluxError', fluxUnit, 'stat.error;phot.flux'),
    ...fields('snr', '', 'stat.snr'),
    ...fields('sum peak rms', unit, 'phot.flux.density'),
    ...fields('w20 w50', 'pix', 'spect.line.width'),
    ...fields('w20Velocity w50Velocity', 'm/s', 'spect.line.width'),
    ...fields('major minor', 'pix', 'phys.angSize'),
    ...fields('angle', 'deg', 'pos.posAng'),
    ...fields('voxels', '', 'meta.number', 'long'),
    ...axes.flatMap((axis) =>
      ['Min', 'Max'].flatMap((end) =>
        fields(axis + end, 'pix', `pos.cartesian.${axis};stat.${end.toLowerCase()}`, 'long'),
      ),
    ),
    ...fields('score', '', 'stat.snr'),
    ...fields('reliability', '', 'stat.probability'),
    ...fields('flags', '', 'meta.code.qual', 'long'),
    ...fields('name', '', 'meta.id', 'char'),
    ...fields('l', 'deg', 'pos.galactic.lon'),
    ...fields('b', 'deg', 'pos.galactic.lat'),
    ...axes.flatMap((axis) => fields(`${axis}Error`, 'pix', `stat.error;pos.cartesian.${axis}`)),
    ...fields('eastError northError', 'arcsec', 'stat.error;pos'),
    ...fields('velocityError', 'm/s', 'stat.error;spect.dopplerVeloc'),
    ...fields('velocityConvention', '', 'meta.code', 'char'),
    ...fields('velocityRadio', 'm/s', 'spect.dopplerVeloc.radio'),
    ...fields('velocityOptical', 'm/s', 'spect.dopplerVeloc.opt'),
    ...fields('redshift', '', 'src.redshift'),
    ...fields('fluxKms', 'Jy km/s', 'phot.flux'),
    ...fields('fluxKmsError', 'Jy km/s', 'stat.error;phot.flux'),
    ...fields('w20Error w50Error', 'pix', 'stat.error;spect.line.width'),
    ...fields('w20VelocityError w50VelocityError', 'm/s', 'stat.error;spect.line.width'),
    ...fields('kinematicAngle', 'deg', 'pos.posAng'),
    ...fields('distance', 'Mpc', 'pos.distance'),
    ...fields('hiMass', 'solMass', 'phys.mass'),
    ...fields('columnDensity', 'cm**-2', 'phys.columnDensity'),
  ];
}

export function catalogueFiles(cube: Cube, fluxUnit: string, sources: readonly Source[]): Record<string, string> {
  const fields = fieldsOf(cube, fluxUnit);
  const names = fields.map(({ name }) => name as keyof Source);
  const rows = sources.map((source) => names.map((name) => cellOf(source[name])));
  return { 'catalogue.csv': csvText(names, rows), 'catalogue.xml': voTable(cube.sky, fields, rows) };
}
