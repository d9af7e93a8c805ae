// The catalogue and the cubelets under the names and units of SoFiA 2, which the SoFiA Image Pipeline reads.
import { range } from '../../numeric/linalg.js';
import { channelWidth, fluxScale, janskysPerValue } from '../fits/flux-scale.js';
import { type Cube, cardsFor } from '../fits/cube.js';
import { isGalactic } from '../fits/frames.js';
import { FLAGS, type MeasuredSource } from '../measuring/measure-sources.js';
import { sliceAngle, sliceOf } from '../measuring/position-velocity.js';
import type { Cubelet } from './cubelets.js';
import type { FieldProducts } from './field.js';
import { labelFile, mapFile, sliceCards, sliceFile } from './images.js';
import { type Cell, cellOf, type Field, voTable } from './votable.js';

/** What the names of the files start with. */
export const SOFIA_BASE = 'sources';
export const SOFIA_FIELD_FILES = /^sources_(cat\.(xml|txt)|(mom[012]|chan|mask|mask-2d)\.fits(\.gz)?)$/;
export const SOFIA_CUBELET_FILES = /^sources_\d+_((cube|mask|mom[012]|chan|snr|pv(_min)?(_mask)?)\.fits|spec\.txt)$/;

/** The four flags that SoFiA has mean the same here. */
const SOFIA_FLAGS = FLAGS.fieldEdge + FLAGS.bandEdge + FLAGS.gaps + FLAGS.neighbour;

const SPECTRAL_COLUMNS: Record<string, [name: string, ucd: string]> = {
  FREQ: ['freq', 'em.freq'],
  VRAD: ['v_rad', 'spect.dopplerVeloc.radio'],
  VOPT: ['v_opt', 'spect.dopplerVeloc.opt'],
  VELO: ['v_app', 'spect.dopplerVeloc'],
};
const spectralColumn = ({ spectral }: Cube): [string, string] =>
  SPECTRAL_COLUMNS[spectral.type.slice(0, 4)] ?? ['spec', 'em'];

interface Column extends Field {
  valueOf(source: MeasuredSource): number | string | null | undefined;
}

/** Widths and fluxes are in the unit of the cube's own spectral axis. */
function columnsOf(cube: Cube): Column[] {
  const { spectral, sky, unit } = cube;
  const column = (
    name: string,
    unit: string,
    ucd: string,
    valueOf: Column['valueOf'],
    type?: Field['type'],
  ): Column => ({ name, unit, ucd, valueOf, type });
  const inJanskys = janskysPerValue(cube, 0) !== undefined;
  const fluxUnit = `${inJanskys ? 'Jy' : unit} ${spectral.unit}`.trim();
  const width = ({ source }: MeasuredSource): number => channelWidth(spectral.toWorld, source.z);
  const perFlux = (each: MeasuredSource): number =>
    (width(each) * (janskysPerValue(cube, each.source.z) ?? 1)) / fluxScale(cube, each.source.z).factor;
  const axes = ['x', 'y', 'z'] as const;
  const positions = isGalactic(sky)
    ? ([
        ['l', 'pos.galactic.lon'],
        ['b', 'pos.galactic.lat'],
      ] as const)
    : ([
        ['ra', 'pos.eq.ra'],
        ['dec', 'pos.eq.dec'],
      ] as const);
  return [
    column('name', '', 'meta.id', ({ source }) => `isobit ${source.name ?? source.id}`, 'char'),
    column('id', '', 'meta.id;meta.main', ({ source }) => source.id, 'long'),
    ...axes.map((axis) => column(axis, 'pix', `pos.cartesian.${axis}`, ({ source }) => source[axis])),
    ...axes.flatMap((axis) => [
      column(`${axis}_min`, 'pix', `pos.cartesian.${axis};stat.min`, ({ source }) => source[`${axis}Min`], 'long'),
      column(`${axis}_max`, 'pix', `pos.cartesian.${axis};stat.max`, ({ source }) => source[`${axis}Max`], 'long'),
    ]),
    column('n_pix', '', 'meta.number;instr.pixel', ({ source }) => source.voxels, 'long'),
    column('f_min', unit, 'phot.flux.density;stat.min', ({ projections }) => projections.lowest),
    column('f_max', unit, 'phot.flux.density;stat.max', ({ projections }) => projections.highest),
    column('f_sum', fluxUnit, 'phot.flux', (each) => perFlux(each) * each.source.flux),
    column('rel', '', 'stat.probability', ({ source }) => source.reliability),
    column('flag', '', 'meta.code.qual', ({ source }) => source.flags & SOFIA_FLAGS, 'long'),
    column('rms', unit, 'instr.det.noise', ({ source }) => source.rms),
    column('w20', spectral.unit, 'spect.line.width', (each) => width(each) * each.source.w20),
    column('w50', spectral.unit, 'spect.line.width', (each) => width(each) * each.source.w50),
    column('z_w20', 'pix', 'pos.cartesian.z', ({ measured }) => measured.widths[0].centre),
    column('z_w50', 'pix', 'pos.cartesian.z', ({ measured }) => measured.widths[1].centre),
    column('ell_maj', 'pix', 'phys.angSize', ({ source }) => source.major),
    column('ell_min', 'pix', 'phys.angSize', ({ source }) => source.minor),
    column('ell_pa', 'deg', 'pos.posAng', ({ source }) => source.angle),
    column('kin_pa', 'deg', 'pos.posAng', ({ measured }) => sliceAngle(measured)),
    ...axes.map((axis) =>
      column(`err_${axis}`, 'pix', `stat.error;pos.cartesian.${axis}`, ({ source }) => source[`${axis}Error`]),
    ),
    column('err_f_sum', fluxUnit, 'stat.error;phot.flux', (each) => perFlux(each) * each.source.fluxError),
    column('snr', '', 'stat.snr', ({ source }) => source.snr),
    ...positions.map(([name, ucd]) => column(name, 'deg', ucd, ({ source }) => source[name])),
    column(spectralColumn(cube)[0], spectral.unit, spectralColumn(cube)[1], ({ source }) => spectral.toWorld(source.z)),
  ];
}

/** Right-aligned columns, under commented rows of their names and units. */
function textTable(title: string, fields: readonly Pick<Field, 'name' | 'unit'>[], rows: readonly Cell[][]): string {
  const line = (cells: readonly string[]): string => cells.map((cell) => ` ${cell}`.padStart(18)).join('');
  const units = fields.map(({ unit }) => unit.replace(/[^!-~]+/g, '*') || '-');
  const body = rows.map(
    (row) => ` ${line(row.map((cell) => (typeof cell === 'string' ? `"${cell}"` : String(cell ?? 'nan'))))}`,
  );
  return [`# ${title}`, '#', `#${line(fields.map(({ name }) => name))}`, `#${line(units)}`, '#', ...body, ''].join(
    '\n',
  );
}

export class SofiaProducts {
  private readonly columns: Column[];
  private readonly rows: Cell[][] = [];
  /** For each pixel, the last source that has it. */
  private readonly owners: Float32Array;

  constructor(private readonly cube: Cube) {
    this.columns = columnsOf(cube);
    this.owners = new Float32Array(cube.size[0] * cube.size[1]);
  }

  add(measuredSource: MeasuredSource): void {
    const { source, cutout } = measuredSource;
    this.rows.push(this.columns.map(({ valueOf }) => cellOf(valueOf(measuredSource))));
    const { mask } = cutout;
    for (let i = 0; i < mask.length; i += 4) {
      const row = mask[i + 1] * this.cube.size[0];
      this.owners.fill(source.id, row + mask[i + 2], row + mask[i + 3]);
    }
  }

  /** By the ends of their names. `own` are the same source's files under isobit's names, some of which serve as they are. */
  cubeletFiles(cubelet: Cubelet, own: Record<string, Uint8Array | string>): Record<string, Uint8Array | string> {
    const { cube } = this;
    const { source, cutout, projections, measured, labels, slice } = cubelet;
    const { origin, size } = cutout;
    const across = sliceOf(cutout, labels, measured, (slice.angle + 90) % 360);
    const [sliceMask, acrossMask] = [slice, across].map((each) =>
      labelFile(each.mask, 1, [each.length, size[2]], sliceCards(cube, cutout, each)),
    );
    const fields = [
      { name: 'chan', unit: '' },
      { name: spectralColumn(cube)[0], unit: cube.spectral.unit },
      { name: 'f_sum', unit: janskysPerValue(cube, 0) === undefined ? cube.unit : 'Jy' },
      { name: 'n_pix', unit: '' },
    ];
    const rows = range(size[2]).map((k) => {
      const z = origin[2] + k;
      return [
        z,
        cube.spectral.toWorld(z),
        projections.spectrum[k] * (janskysPerValue(cube, z) ?? 1),
        projections.voxels[k],
      ].map(cellOf);
    });
    return {
      'cube.fits': own['cube.fits'],
      'mask.fits': labelFile(labels, source.id, size, cardsFor(cube, origin, 3)),
      // The Image Pipeline knows the unit of this map only as SoFiA spells it.
      'mom0.fits': mapFile(cube, cutout, cubelet.moments[0], `${cube.unit}*${cube.spectral.unit}`),
      'mom1.fits': own['moment1.fits'],
      'mom2.fits': own['moment2.fits'],
      'chan.fits': mapFile(cube, cutout, projections.channels),
      'snr.fits': mapFile(
        cube,
        cutout,
        projections.map.map((total, i) => total / Math.sqrt(projections.variances[i])),
      ),
      'pv.fits': own['pv.fits'],
      'pv_mask.fits': sliceMask,
      'pv_min.fits': sliceFile(cube, cutout, across),
      'pv_min_mask.fits': acrossMask,
      'spec.txt': textTable('Integrated source spectrum', fields, rows),
    };
  }

  catalogueFiles(): Record<string, string> {
    return {
      [`${SOFIA_BASE}_cat.xml`]: voTable(this.cube.sky, this.columns, this.rows),
      [`${SOFIA_BASE}_cat.txt`]: textTable('Source catalogue', this.columns, this.rows),
    };
  }

  /** `own` are the field's files under isobit's names. */
  fieldFiles(field: FieldProducts, own: Record<string, Uint8Array>): Record<string, Uint8Array> {
    const images = {
      ...Object.fromEntries(Object.entries(own).map(([name, bytes]) => [name.replace('moment', 'mom'), bytes])),
      'chan.fits': mapFile(this.cube, field.box, field.sums.channels),
      'mask-2d.fits': mapFile(this.cube, field.box, this.owners),
    };
    return Object.fromEntries(Object.entries(images).map(([name, bytes]) => [`${SOFIA_BASE}_${name}`, bytes]));
  }
}
