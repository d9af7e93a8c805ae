// The beam of an NXmx entry: its wavelength, its polarisation, and the dose of each frame.
import { InputError } from '../../../base/errors.js';
import type { Hdf5Object } from '../../../io/hdf5/object.js';
import { clamp, sum } from '../../../numeric/linalg.js';
import { unit } from '../../../numeric/vec3.js';
import { finite, positive, type ImageHeader } from '../header.js';
import { childOfClass, measures, numbersOf, steady, textOf, turnAround, type Varying } from './nexus.js';
import { tidy } from './nxmx-detector.js';

/** In millimetres. */
const ANGSTROMS = 1e-7;
/** A wavelength that changes by less than this share is the same. */
const JITTER = 2e-4;
/** A spread of wavelengths above this share is worth a warning. */
const NOTABLE_SPREAD = 1e-3;

/** From the Stokes parameters I, Q and U. */
function polarisationOf([total, q, u]: number[]): Partial<ImageHeader> {
  const linear = u ? Math.sqrt(q * q + u * u) : q;
  if (!(Math.abs(linear) <= 1.0001 * total)) return {};
  const polarisationFraction = finite(clamp((1 + linear / total) / 2, 0, 1));
  // The plane lies at half the angle of (Q, U) from x.
  return { polarisationFraction, ...(u && { polarisationAxis: unit(turnAround([linear + q, u, 0])) }) };
}

const meanOf = (values: readonly number[]): number =>
  values[0] + sum(values.map((value) => value - values[0])) / values.length;

/** The weighted mean. Weights for each shot repeat the wavelengths, unless those too are given for each. */
function spectrumMean(name: string, wavelengths: readonly number[], weights: readonly number[]): number {
  if (weights.length % wavelengths.length !== 0 || !positive(sum(weights)))
    throw new InputError(
      `${name}: its ${weights.length} weights do not fit ${wavelengths.length} wavelengths, or are all zero`,
    );
  return sum(weights.map((weight, i) => weight * wavelengths[i % wavelengths.length])) / sum(weights);
}

/** A wavelength for each frame. One that holds for stretches, as in an anomalous experiment, makes a sweep of each. */
function wavelengthByFrame(wavelengths: readonly number[], frames: number, warnings: string[]): Varying {
  const tolerance = JITTER * wavelengths[0];
  const changes = wavelengths.filter((value, i) => Math.abs(value - wavelengths[i - 1]) > tolerance).length;
  if (wavelengths.length >= frames && changes > 0 && changes < frames / 4)
    return {
      tracks: [{ settings: wavelengths, tolerance }],
      headerAt: (first, end) => ({ wavelength: tidy(meanOf(wavelengths.slice(first, end))) }),
    };
  const wavelength = tidy(meanOf(wavelengths));
  if (wavelengths.some((other) => Math.abs(other / wavelength! - 1) > NOTABLE_SPREAD))
    warnings.push(
      `its wavelength varies from shot to shot; the mean, ${wavelength?.toFixed(5)} Å, is used for all frames`,
    );
  return steady({ wavelength });
}

export async function readBeam(
  parents: (Hdf5Object | undefined)[],
  frames: number,
  warnings: string[],
): Promise<Varying[]> {
  for (const parent of parents) {
    const beam = await childOfClass(parent, 'NXbeam', 'beam');
    const field = (await beam?.get('incident_wavelength')) ?? (await parent?.get('monochromator/wavelength'));
    const stated = (await measures(field, ANGSTROMS)).map((length) => length / ANGSTROMS);
    if (!field || !stated.some(positive)) continue;
    // Each of these has two spellings, from different versions of NXmx.
    const either = async (name: string, other: string): Promise<number[]> =>
      numbersOf((await beam?.get(name)) ?? (await beam?.get(other)));
    const weights = await either('incident_wavelength_weights', 'incident_wavelength_weight');
    const stokes = await either('incident_polarization_stokes', 'incident_polarisation_stokes');
    const wavelength =
      weights.length > 1 && stated.length > 1
        ? steady({ wavelength: tidy(spectrumMean(field.name, stated, weights)) })
        : wavelengthByFrame(stated.filter(positive), frames, warnings);
    return [wavelength, steady(polarisationOf(stokes))];
  }
  return [];
}

/** What reached the sample in each frame, in any unit. */
export async function readDoses(instrument: Hdf5Object | undefined, frames: number): Promise<number[] | undefined> {
  const beam = await childOfClass(instrument, 'NXbeam', 'beam');
  const named = textOf(await beam?.attribute('flux'));
  for (const name of [...(named ? [named] : []), 'total_flux_integrated', 'total_flux', 'flux_integrated', 'flux']) {
    const doses = await numbersOf(await beam?.get(name));
    if (doses.length >= frames && doses.every(positive)) return doses;
  }
  return undefined;
}
