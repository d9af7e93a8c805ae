// Twinning by merohedry or pseudo-merohedry, recognised with a placed model.
//
// A twin's intensity is (1 − α)·I(h) + α·I(law·h). So the observed intensities are regressed on the model's own and on
// those of their mates. The errors of a model weaken both coefficients alike, and leave their ratio.
import { square, sum } from '../numeric/linalg.js';
import { add, type Vec3 } from '../numeric/vec3.js';
import { rFactors } from './agreement.js';
import { rowFinder, twinMates } from './free-set.js';
import { changeText, twinLaws } from './indexings.js';
import { rowsWhere, type ReflectionData } from './reflections.js';
import type { Twinning } from './result-schemas.js';
import { meanIntensity, shellMeans, wilsonShells } from './shells.js';
import type { TwinDomain } from './twin-domain.js';

/** A smaller fraction changes R by less than 0.005. */
const LEAST_FRACTION = 0.05;
/** The mates' coefficient must be this many standard errors above zero. */
const LEAST_Z = 6;
/** The mean |L| must be this much lower in the data than in the model. A fraction of 0.05 lowers it by 0.025. */
const LEAST_FALL_IN_L = 0.01;
/** E² is held to this, so that a few strong reflections do not decide. */
const LARGEST_INTENSITY = 8;
/** In ångströms. At lower resolution the solvent's errors outweigh the model. */
const LOWEST_RESOLUTION = 7;
const MOST_ROWS = 20_000;
/** Neighbours an even step apart are alike under a pseudo-translation of half a cell. */
const NEIGHBOURS: Vec3[] = [
  [2, 0, 0],
  [0, 2, 0],
  [0, 0, 2],
  [2, 2, 2],
];

function normalisedIntensities({ s2, epsilon }: ReflectionData, amplitudes: Float32Array): Float64Array {
  const means = meanIntensity(wilsonShells(s2), s2, amplitudes, epsilon);
  return means.map((mean, r) => Math.min(square(amplitudes[r]) / (epsilon[r] * mean), LARGEST_INTENSITY));
}

/** Of Padilla and Yeates (Acta Cryst. D59, 1124, 2003): 0.5 for a single crystal, and 0.375 for a perfect twin. */
function meanL(intensities: Float64Array, pairs: readonly [number, number][]): number {
  let total = 0;
  for (const [a, b] of pairs)
    total += Math.abs(intensities[a] - intensities[b]) / (intensities[a] + intensities[b] || 1);
  return total / pairs.length;
}

function neighbouringPairs(data: ReflectionData, rows: Int32Array): [number, number][] {
  const { hkl, centric } = data;
  const rowOf = rowFinder(data);
  return [...rows].flatMap((r, n): [number, number][] => {
    const other = rowOf(add([hkl[3 * r], hkl[3 * r + 1], hkl[3 * r + 2]], NEIGHBOURS[n % NEIGHBOURS.length]));
    return other >= 0 && other !== r && !centric[other] ? [[r, other]] : [];
  });
}

/** The mates' share of the two coefficients, or zero if theirs is within its error. */
function fractionOf(observed: Float64Array, modelled: Float64Array, mates: Int32Array, sample: Int32Array): number {
  const rows = sample.filter((r) => mates[r] >= 0 && mates[r] !== r);
  const centred = (value: (r: number) => number): Float64Array => {
    const values = Float64Array.from(rows, value);
    const mean = values.reduce((sum, x) => sum + x, 0) / rows.length;
    return values.map((x) => x - mean);
  };
  const product = (u: Float64Array, v: Float64Array): number => u.reduce((sum, x, i) => sum + x * v[i], 0);
  const y = centred((r) => observed[r]);
  const own = centred((r) => modelled[r]);
  const mate = centred((r) => modelled[mates[r]]);
  const overlap = product(own, mate);
  const determinant = product(own, own) * product(mate, mate) - overlap * overlap;
  const ofOwn = (product(y, own) * product(mate, mate) - product(y, mate) * overlap) / determinant;
  const ofMate = (product(y, mate) * product(own, own) - product(y, own) * overlap) / determinant;
  const residual = (product(y, y) - ofOwn * product(y, own) - ofMate * product(y, mate)) / (rows.length - 3);
  const error = Math.sqrt((residual * product(own, own)) / determinant);
  return ofMate > LEAST_Z * error ? Math.min(ofMate / (Math.max(ofOwn, 0) + ofMate), 1) : 0;
}

/** The twin domains that the data show beside a model's scaled `amplitudes`, the largest first. */
export function findTwinDomains(data: ReflectionData, amplitudes: Float32Array): TwinDomain[] {
  const laws = twinLaws(data);
  if (!laws.length) return [];
  const { count, s2, centric } = data;
  const stride = Math.ceil(count / MOST_ROWS);
  const sample = rowsWhere(count, (r) => r % stride === 0 && !centric[r] && s2[r] * square(LOWEST_RESOLUTION) > 1);
  const observed = normalisedIntensities(data, data.fObs);
  const modelled = normalisedIntensities(data, amplitudes);
  // Copies related by an axis along the law's also make mates alike, but only twinning evens out the intensities.
  const pairs = neighbouringPairs(data, sample);
  if (!(meanL(modelled, pairs) - meanL(observed, pairs) > LEAST_FALL_IN_L)) return [];
  const beside = laws
    .map((law) => ({ law, share: fractionOf(observed, modelled, twinMates(data, law), sample) }))
    .filter(({ share }) => share >= LEAST_FRACTION)
    .map(({ law, share }) => ({ law, size: share / Math.max(1 - share, LEAST_FRACTION) }));
  const whole = 1 + sum(beside.map(({ size }) => size));
  return beside.map(({ law, size }) => ({ law, fraction: size / whole })).sort((a, b) => b.fraction - a.fraction);
}

/** A model's amplitudes with its twins' intensities added, on the data's scale in each shell. */
export function twinnedAmplitudes(
  data: ReflectionData,
  amplitudes: Float32Array,
  domains: readonly TwinDomain[],
): Float32Array {
  if (!domains.length) return amplitudes;
  const intensities = amplitudes.map(square);
  for (const { law, fraction } of domains) {
    const mates = twinMates(data, law);
    const beside = fraction / Math.max(1 - sum(domains.map((domain) => domain.fraction)), 1e-3);
    for (let r = 0; r < data.count; r++) intensities[r] += beside * square(amplitudes[mates[r] < 0 ? r : mates[r]]);
  }
  const twinned = intensities.map(Math.sqrt);
  const shells = wilsonShells(data.s2);
  const [observed, modelled] = [data.fObs, twinned].map((values) =>
    shellMeans(
      shells,
      values.map((value, r) => (data.free[r] ? 0 : value)),
    ),
  );
  return twinned.map((value, r) => (value * observed[shells.of[r]]) / (modelled[shells.of[r]] || 1));
}

/** Null for a single crystal. */
export function describeTwinning(
  data: ReflectionData,
  amplitudes: Float32Array,
  domains: readonly TwinDomain[],
): Twinning | null {
  if (!domains.length) return null;
  const { rWork, rFree } = rFactors(data, twinnedAmplitudes(data, amplitudes, domains));
  const [largest, ...further] = domains.map(({ law, fraction }) => ({ law: changeText(law), fraction }));
  return { ...largest, rWork, rFree, further };
}
