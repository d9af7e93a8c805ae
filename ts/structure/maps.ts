// The σA-weighted maps of a model, as coefficients and as CCP4 maps, and the peaks of the difference map.
import { writeMtz } from '../diffraction/crystal/mtz-writer.js';
import { atan2 } from '../runtime/math.js';
import { DEGREE, apply, inverse, type Vec3 } from '../runtime/vec3.js';
import type { Crystal } from './crystal.js';
import { mapEngine, type Box } from './engines.js';
import { writeCcp4, type DensityMap } from './formats/ccp4.js';
import { gridFor, type Grid } from './grid.js';
import { Images, asymmetricBox } from './images.js';
import { atomLabel, isHydrogen, transformPositions, type Model } from './model.js';
import type { MapOptions } from './options.js';
import type { ReflectionData } from './reflections.js';
import type { MapCoefficients } from './sigma-a.js';

export interface DifferencePeak {
  /** In multiples of the map's rms; negative where the model has too much density. */
  height: number;
  /** The image that is nearest to the model. */
  position: Vec3;
  nearestAtom: string;
  distance: number;
}

/** On the host. The complex ones are pairs. */
export interface Phased extends MapCoefficients {
  fCalc: Float32Array;
  fModel: Float32Array;
  amplitudes: Float32Array;
}

const PEAK_LEVEL = 3;
const MOST_PEAKS = 20;
/** Around the model, in ångströms. */
const MARGIN = 5;

// prettier-ignore
const COLUMNS = {
  H: 'H', K: 'H', L: 'H', FP: 'F', SIGFP: 'Q', FC: 'F', PHIC: 'P', FC_ALL: 'F', PHIC_ALL: 'P',
  FWT: 'F', PHWT: 'P', DELFWT: 'F', PHDELWT: 'P', FOM: 'W', FreeR_flag: 'I',
};

function mapsMtz(data: ReflectionData, { fCalc, fModel, amplitudes, best, difference, fom }: Phased): Uint8Array {
  const { cell, spaceGroup, count, hkl, freeSet } = data;
  const labels = Object.entries(COLUMNS).slice(0, freeSet ? undefined : -1);
  const rows = new Float32Array(count * labels.length);
  for (let r = 0, at = 0; r < count; r++) {
    const phase = atan2(fModel[2 * r + 1], fModel[2 * r]) / DEGREE;
    const opposite = phase > 0 ? phase - 180 : phase + 180;
    for (let axis = 0; axis < 3; axis++) rows[at++] = hkl[3 * r + axis];
    rows[at++] = data.fObs[r];
    rows[at++] = data.sigma[r];
    rows[at++] = Math.sqrt(fCalc[2 * r] * fCalc[2 * r] + fCalc[2 * r + 1] * fCalc[2 * r + 1]);
    rows[at++] = atan2(fCalc[2 * r + 1], fCalc[2 * r]) / DEGREE;
    rows[at++] = amplitudes[r];
    rows[at++] = phase;
    rows[at++] = Math.abs(best[r]);
    rows[at++] = best[r] < 0 ? opposite : phase;
    rows[at++] = Math.abs(difference[r]);
    rows[at++] = difference[r] < 0 ? opposite : phase;
    rows[at++] = fom[r];
    if (freeSet) rows[at++] = 1 - data.free[r];
  }
  const header = {
    title: 'Map coefficients',
    cell,
    spaceGroup,
    columns: labels.map(([label, type]) => ({ label, type, dataset: 'HI'.includes(type) ? 0 : 1 })),
    datasets: ['HKL_base', 'isobit'].map((name, id) => ({ id, name, cell, wavelength: 0 })),
    batches: [],
    history: ['From isobit: FWT is 2mFo-DFc and DELFWT is mFo-DFc'],
    sortedBy: 3,
  };
  return writeMtz(header, rows);
}

const triple = (value: (axis: number) => number): Vec3 => [value(0), value(1), value(2)];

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
  const order = Array.from({ length: found.length / 4 }, (_, i) => 4 * i).sort(
    (a, b) => Math.abs(found[b + 3]) - Math.abs(found[a + 3]),
  );
  const heavy = [...model.atoms.element.keys()].filter((i) => !isHydrogen(model.atoms.element[i]));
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

/** maps.mtz and, unless their extent is `none`, the two CCP4 maps. */
export async function makeMaps(
  crystal: Crystal,
  model: Model,
  phased: Phased,
  { mapExtent = 'asu' }: MapOptions,
): Promise<{ files: Record<string, Uint8Array>; peaks: DifferencePeak[] }> {
  const { runtime, data, symmetry, hkl } = crystal;
  const { cell, spaceGroup, dMin } = data;
  const grid = gridFor(cell, spaceGroup, dMin / 3);
  const images = new Images(cell, spaceGroup);
  const fractional = transformPositions(model.atoms.xyz, { rotation: images.toFractional, translation: [0, 0, 0] });
  const synthesise = async (
    signed: Float32Array,
    extent: MapOptions['mapExtent'],
    peakLevel: number,
  ): Promise<DensityMap & { peaks: Float32Array }> => {
    const coefficients = new Float32Array(2 * data.count);
    for (let i = 0; i < coefficients.length; i++)
      coefficients[i] = (phased.fModel[i] * signed[i >> 1]) / (phased.amplitudes[i >> 1] || 1);
    const box = boxOf(extent, grid, data, fractional);
    const made = await runtime.evaluate(mapEngine, { grid, symmetry, dMin, box, peakLevel }, { hkl, coefficients });
    return { cell, spaceGroup, sampling: grid.size, ...box, ...made };
  };
  const NO_PEAKS = 1e30;
  const pending = Promise.all([
    synthesise(phased.difference, 'asu', PEAK_LEVEL),
    mapExtent === 'none' ? undefined : synthesise(phased.best, mapExtent, NO_PEAKS),
    mapExtent === 'none' || mapExtent === 'asu' ? undefined : synthesise(phased.difference, mapExtent, NO_PEAKS),
  ]);
  // The requests leave at this await, so a sidecar works while the table is made.
  await undefined;
  const files: Record<string, Uint8Array> = { 'maps.mtz': mapsMtz(data, phased) };
  const [searched, best, difference = searched] = await pending;
  if (best) {
    files['2fofc.ccp4'] = writeCcp4(best, 'isobit: 2mFo-DFc');
    files['fofc.ccp4'] = writeCcp4(difference, 'isobit: mFo-DFc');
  }
  return { files, peaks: describePeaks(searched.peaks, searched.rms, grid, images, model, fractional) };
}
