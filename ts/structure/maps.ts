// The σA-weighted maps of a model, as coefficients and as CCP4 maps, and the peaks of the difference map.
import { mergedHeader, writeMtz } from '../crystal/mtz-writer.js';
import { atan2 } from '../numeric/math.js';
import { apply, inverse, DEGREE } from '../numeric/vec3.js';
import type { DeviceArrays } from '../runtime/engine.js';
import type { Owned } from '../runtime/runtime.js';
import type { Crystal, Factors } from './crystal.js';
import { mapCoefficientsEngine, mapEngine, type Box, type Grid } from './engines.js';
import { ccp4File } from './formats/ccp4.js';
import { carriedColumns } from './formats/data-columns.js';
import { writeReflectionCif } from './formats/reflection-cif.js';
import { RADIATION_LINE } from './formats/reflection-table.js';
import { gridFor, triple } from './grid.js';
import { Images, asymmetricBox } from './images.js';
import { atomLabel, isHydrogen, transformPositions, type Model } from './model.js';
import type { MapOptions } from './options.js';
import { rowsWhere, type ReflectionData } from './reflections.js';
import type { DifferencePeak } from './result-schemas.js';
import type { Scaled } from './scale.js';
import { type ErrorModel, amplitudesOf, fitSigmaA } from './sigma-a.js';

/** In multiples of the rms. */
const PEAK_LEVEL = 3;
export const NO_PEAKS = 1e30;
const MOST_PEAKS = 20;
const [BEST_LABEL, DIFFERENCE_LABEL] = ['isobit: 2mFo-DFc', 'isobit: mFo-DFc'];
/** Around the model, in ångströms. */
const MARGIN = 5;

/** In the order of `MapRow` in kernels/structure/maps.cpp. */
// prettier-ignore
const COLUMNS = {
  H: 'H', K: 'H', L: 'H', FP: 'F', SIGFP: 'Q', FC: 'F', PHIC: 'P', FC_ALL: 'F', PHIC_ALL: 'P',
  FWT: 'F', PHWT: 'P', DELFWT: 'F', PHDELWT: 'P', FOM: 'W', FreeR_flag: 'I',
};

/** Where FP is among them. */
const F_OBS_AT = 3;

/** A difference map beside the usual one. It goes to NAME.ccp4, and to two columns of maps.mtz. */
export interface FurtherMap {
  name: string;
  columns: [amplitude: string, phase: string];
  /** A pair of floats for each reflection. */
  coefficients: Float32Array;
  /** In multiples of its rms. Only its positive peaks are listed. */
  peakLevel: number;
}

const columnsOf = ({ columns, coefficients }: FurtherMap): { label: string; type: string; values: Float32Array }[] => {
  const amplitudes = amplitudesOf(coefficients);
  const phases = amplitudes.map((_, r) => atan2(coefficients[2 * r + 1], coefficients[2 * r]) / DEGREE);
  return [
    { label: columns[0], type: 'F', values: amplitudes },
    { label: columns[1], type: 'P', values: phases },
  ];
};

/** `rows` are the engine's. The further maps and the data file's own columns follow them. */
function mapsMtz(data: ReflectionData, rows: Float32Array, further: readonly FurtherMap[]): Uint8Array {
  const { count, file, radiation = 'x-ray' } = data;
  const own = Object.entries(COLUMNS).slice(0, rows.length / count);
  const taken = [...Object.keys(COLUMNS), ...further.flatMap(({ columns }) => columns)];
  const carried = [...further.flatMap(columnsOf), ...carriedColumns(data, taken)];
  const width = own.length + carried.length;
  const table = new Float32Array(count * width);
  for (let r = 0; r < count; r++) {
    for (let column = 0; column < own.length; column++) table[r * width + column] = rows[r * own.length + column];
    for (let column = 0; column < carried.length; column++)
      table[r * width + own.length + column] = carried[column].values[r];
  }
  const labels = [...own, ...carried.map(({ label, type }) => [label, type] as const)];
  const history = ['From isobit: FWT is 2mFo-DFc and DELFWT is mFo-DFc', RADIATION_LINE + radiation];
  return writeMtz({ ...mergedHeader('Map coefficients', data, labels, file?.wavelength), history }, table);
}

function boxOf(extent: MapOptions['mapExtent'], grid: Grid, data: ReflectionData, fractional: Float64Array): Box {
  if (extent === 'cell') return { origin: [0, 0, 0], size: grid.size };
  if (extent !== 'model') {
    const corner = asymmetricBox(data.spaceGroup);
    return {
      origin: [0, 0, 0],
      size: triple((axis) => Math.min(grid.size[axis], Math.ceil(corner[axis] * grid.size[axis] - 1e-9) + 1)),
    };
  }
  const toFractional = inverse(grid.toCartesian);
  const limit = (axis: number, sign: number): number => {
    const furthest = fractional.reduce(
      (most, value, i) => (i % 3 === axis ? Math.max(most, sign * value) : most),
      -Infinity,
    );
    const [a, b, c] = toFractional.slice(3 * axis);
    return sign * Math.ceil((furthest + MARGIN * Math.sqrt(a * a + b * b + c * c)) * grid.size[axis]);
  };
  return {
    origin: triple((axis) => limit(axis, -1)),
    size: triple((axis) => Math.min(limit(axis, 1) - limit(axis, -1) + 1, 3 * grid.size[axis])),
  };
}

function describePeaks(
  found: Float32Array,
  rms: number,
  grid: Grid,
  images: Images,
  model: Model,
  fractional: Float64Array,
): DifferencePeak[] {
  const heights = new Float32Array(found.length / 4).map((_, i) => Math.abs(found[4 * i + 3]));
  // The box may hold several images of a peak.
  const cut = heights.toSorted()[Math.max(0, heights.length - 8 * MOST_PEAKS)];
  const order = rowsWhere(heights.length, (i) => heights[i] >= cut)
    .sort((a, b) => heights[b] - heights[a])
    .map((i) => 4 * i);
  const heavy = rowsWhere(model.atoms.count, (i) => !isHydrogen(model.atoms.element[i]));
  const sites = new Float64Array(3 * heavy.length).map((_, at) => fractional[3 * heavy[Math.floor(at / 3)] + (at % 3)]);
  const peaks: DifferencePeak[] = [];
  for (const at of order) {
    const point = apply(
      grid.toCartesian,
      triple((axis) => found[at + axis] / grid.size[axis]),
    );
    const height = found[at + 3] / rms;
    if (peaks.some((other) => other.height * height > 0 && images.distance(point, other.position) < 1)) continue;
    const { atom, distance, position } = images.nearestAtom(sites, point);
    if (peaks.push({ height, position, nearestAtom: atomLabel(model, heavy[atom] ?? 0), distance }) === MOST_PEAKS)
      break;
  }
  return peaks;
}

export const errorsOfScaled = (data: ReflectionData, { twinned, amplitudes }: Scaled): ErrorModel =>
  twinned?.errors ?? fitSigmaA(data, amplitudes);

/** A twin's maps are of one domain. */
function coefficientsOf(
  { runtime, data, hkl, fObs }: Crystal,
  { fCalc, fModel, scale, twinned }: Scaled,
  { d, variance }: ErrorModel,
): Promise<Owned<DeviceArrays<typeof mapCoefficientsEngine.outputs>>> {
  const { sigma, centric, free } = data;
  const inputs = { hkl, fObs: twinned?.detwinned ?? fObs, sigma, centric, free, fCalc, fModel, d, variance };
  return runtime.call(mapCoefficientsEngine, { scale: scale.kOverall, flagged: !!data.freeSet }, inputs);
}

/** 2mFo − DFc, mFo − DFc and DFc, as pairs of floats. */
export async function hostCoefficients(
  crystal: Crystal,
  scaled: Scaled,
): Promise<Record<'best' | 'difference' | 'modelled', Float32Array>> {
  const { runtime, data } = crystal;
  using table = await coefficientsOf(crystal, scaled, errorsOfScaled(data, scaled));
  const [best, difference] = await Promise.all([runtime.read(table.best), runtime.read(table.difference)]);
  return { best, difference, modelled: best.map((value, at) => value - (2 - data.centric[at >> 1]) * difference[at]) };
}

export interface MadeMaps {
  files: Record<string, Uint8Array>;
  peaks: DifferencePeak[];
  /** By the further maps' names. */
  furtherPeaks: Record<string, DifferencePeak[]>;
  /** Each reflection's figure of merit. */
  fom: Float32Array;
}

/** maps.mtz and, unless their extent is `none`, the CCP4 maps. */
export async function makeMaps(
  crystal: Crystal,
  model: Model,
  scaled: Scaled,
  errors: ErrorModel,
  { mapExtent = 'asu', sfCif }: MapOptions,
  further: readonly FurtherMap[] = [],
): Promise<MadeMaps> {
  const { runtime, data, symmetry, hkl } = crystal;
  const { cell, spaceGroup, dMin } = data;
  const grid = gridFor(cell, spaceGroup, dMin / 3);
  const images = new Images(cell, spaceGroup);
  const fractional = transformPositions(model.atoms.xyz, { rotation: images.toFractional, translation: [0, 0, 0] });
  /** With a `label`, the values are read straight into a file. */
  const synthesise = async (
    coefficients: Factors,
    extent: MapOptions['mapExtent'],
    label: string | undefined,
    peakLevel = NO_PEAKS,
  ): Promise<{ file?: Uint8Array; peaks: Float32Array; rms: number }> => {
    const box = boxOf(extent, grid, data, fractional);
    using made = await runtime.call(mapEngine, { grid, symmetry, dMin, box, peakLevel }, { hkl, coefficients });
    const { rms, range } = made;
    const file =
      label === undefined ? undefined : ccp4File({ cell, spaceGroup, sampling: grid.size, ...box, rms, range }, label);
    const [peaks] = await Promise.all([runtime.read(made.peaks), file && runtime.readInto(file.values, made.values)]);
    return { file: file?.bytes, peaks, rms };
  };
  /** Its peaks are sought in the asymmetric box, whatever is written. */
  const searchAndWrite = async (
    coefficients: Factors,
    label: string,
    peakLevel: number,
  ): ReturnType<typeof synthesise> => {
    const [searched, written = searched] = await Promise.all([
      synthesise(coefficients, 'asu', mapExtent === 'asu' ? label : undefined, peakLevel),
      mapExtent === 'none' || mapExtent === 'asu' ? undefined : synthesise(coefficients, mapExtent, label),
    ]);
    return { ...searched, file: written.file };
  };

  using table = await coefficientsOf(crystal, scaled, errors);
  const { best, difference } = table;
  const [rows, fom, differenceMap, bestMap] = await Promise.all([
    runtime.read(table.rows),
    runtime.read(table.fom),
    searchAndWrite(difference, DIFFERENCE_LABEL, PEAK_LEVEL),
    mapExtent === 'none' ? undefined : synthesise(best, mapExtent, BEST_LABEL),
  ]);
  // The file has what was measured, and not one domain's share of it.
  if (scaled.twinned) data.fObs.forEach((value, r) => (rows[(r * rows.length) / data.count + F_OBS_AT] = value));
  const files: Record<string, Uint8Array> = {
    'maps.mtz': mapsMtz(data, rows, further),
    ...(sfCif && {
      'maps.cif': writeReflectionCif(data, Object.keys(COLUMNS).slice(0, rows.length / data.count), rows),
    }),
    ...(bestMap && { '2fofc.ccp4': bestMap.file!, 'fofc.ccp4': differenceMap.file! }),
  };
  const furtherPeaks: MadeMaps['furtherPeaks'] = {};
  for (const { name, coefficients, peakLevel } of further) {
    const { file, peaks, rms } = await searchAndWrite(coefficients, `isobit: ${name}`, peakLevel);
    if (file) files[`${name}.ccp4`] = file;
    furtherPeaks[name] = describePeaks(
      peaks.filter((_, at) => peaks[at | 3] > 0),
      rms,
      grid,
      images,
      model,
      fractional,
    );
  }
  return {
    files,
    fom,
    furtherPeaks,
    peaks: describePeaks(differenceMap.peaks, differenceMap.rms, grid, images, model, fractional),
  };
}
