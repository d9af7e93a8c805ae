// The anomalous difference map (Strahs and Kraut, J. Mol. Biol. 35, 503, 1968), and how the model's f″ explains it.
import { inner } from '../numeric/matrix.js';
import { Crystal } from './crystal.js';
import { imaginaryFormFactors } from './form-factors.js';
import { carriedColumns } from './formats/data-columns.js';
import type { FurtherMap } from './maps.js';
import type { Model } from './model.js';
import type { ReflectionData } from './reflections.js';
import type { Dispersion } from './result-schemas.js';
import type { Scaled } from './scale.js';
import { scatterersOf, leastB } from './scatterers.js';
import { amplitudesOf } from './sigma-a.js';

/** A larger difference, in multiples of their rms, is an outlier. */
const LARGEST_DIFFERENCE = 4;
const FEWEST_PAIRS = 50;
/** In σ. Noise alone seldom reaches it. */
const LEAST_PEAK = 4.5;

/** |F(+)| − |F(−)| of each reflection, or zero. Undefined if the file does not keep the mates apart. */
export function anomalousDifferences(data: ReflectionData): Float32Array | undefined {
  const columns = carriedColumns(data, []);
  const [amplitudes, intensities, stated] = [...'GKD'].map((type) =>
    columns.filter((column) => column.type === type).map(({ values }) => values),
  );
  const differenceAt = (r: number): number => {
    if (amplitudes.length > 1)
      return amplitudes[0][r] > 0 && amplitudes[1][r] > 0 ? amplitudes[0][r] - amplitudes[1][r] : 0;
    if (stated.length) return stated[0][r];
    const [plus, minus] = [intensities[0][r], intensities[1][r]];
    return plus > 0 && minus > 0 ? (data.fObs[r] * (plus - minus)) / (plus + minus) : 0;
  };
  if (amplitudes.length < 2 && intensities.length < 2 && !stated.length) return undefined;
  const differences = data.fObs.map((_, r) => (data.centric[r] ? 0 : differenceAt(r) || 0));
  const pairs = differences.filter(Boolean);
  if (pairs.length < FEWEST_PAIRS) return undefined;
  const limit = LARGEST_DIFFERENCE * Math.sqrt(inner(pairs, pairs) / pairs.length);
  return differences.map((difference) => (Math.abs(difference) > limit ? 0 : difference));
}

/** The differences, with the model's phases less 90°. */
export function anomalousMap(differences: Float32Array, { fModel, scale }: Scaled): FurtherMap {
  const amplitudes = amplitudesOf(fModel);
  const coefficients = fModel.map((_, at) => {
    const turned = at % 2 ? -fModel[at - 1] : fModel[at + 1];
    return (differences[at >> 1] * turned) / (scale.kOverall * amplitudes[at >> 1]) || 0;
  });
  return { name: 'anomalous', columns: ['FAN', 'PHAN'], coefficients, peakLevel: LEAST_PEAK };
}

/** Of the measured differences with those that the model's f″ gives. Null if it has none. */
export async function anomalousCorrelation(
  crystal: Crystal,
  { atoms }: Model,
  terms: readonly Dispersion[],
  differences: Float32Array,
  { fModel }: Scaled,
): Promise<number | null> {
  if (!terms.some(({ imaginary }) => imaginary > 0)) return null;
  const { runtime, data } = crystal;
  const occupancy = atoms.occupancy.map((own, atom) =>
    terms.some(({ element }) => element === atoms.element[atom]) ? own : 0,
  );
  const scatterers = { ...scatterersOf(atoms, data.dMin), occupancy, formFactors: imaginaryFormFactors(terms) };
  const { imaginary } = await runtime.take({ imaginary: await crystal.atomFactors(scatterers, leastB(atoms)) });
  const amplitudes = amplitudesOf(fModel);
  // F(±) = |F ± i·F″|, so their difference is twice the part of i·F″ along F.
  const expected = differences.map((seen, r) =>
    seen ? (fModel[2 * r + 1] * imaginary[2 * r] - fModel[2 * r] * imaginary[2 * r + 1]) / amplitudes[r] || 0 : 0,
  );
  return inner(expected, differences) / Math.sqrt(inner(expected, expected) * inner(differences, differences)) || 0;
}
