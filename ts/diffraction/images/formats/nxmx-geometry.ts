// The geometry in an NXmx entry, or in an EIGER master file from before NXmx.
import type { Hdf5Object } from '../../../io/hdf5/object.js';
import { InputError } from '../../../runtime/errors.js';
import { clamp } from '../../../runtime/linalg.js';
import { apply, cross, dot, scale, unit, type Vec3 } from '../../../runtime/vec3.js';
import { chainPosition, chainRotation, goniometerOf } from '../axes.js';
import { finite, pair, positive, type ImageHeader } from '../header.js';
import {
  childOfClass,
  childrenOfClass,
  measures,
  numbersOf,
  readChain,
  textOf,
  turnAround,
  type Transformation,
} from './nexus.js';

const METRES = 1000;
const ANGSTROMS = 1e-7;

/** Without the last digits that a change of unit leaves. */
const tidy = (value: number | undefined): number | undefined => positive(value && Number(value.toPrecision(14)));

async function readPlacement(detector: Hdf5Object): Promise<Partial<ImageHeader>> {
  const modules = await childrenOfClass(detector, 'NXdetector_module');
  if (modules.length > 1)
    throw new InputError(
      `${detector.name}: it has ${modules.length} modules with their own positions; only one is supported`,
    );
  const chains = modules.length
    ? [await readChain(modules[0], 'fast_pixel_direction'), await readChain(modules[0], 'slow_pixel_direction')]
    : [];
  const [fast, slow] = chains;
  if (!fast?.[0].setting || !slow?.[0].setting) return {};
  // Some writers hang the slow direction on the fast one.
  const carrier = (chain: Transformation[]): Transformation[] =>
    chain.filter(({ name }) => !name.endsWith('_pixel_direction'));
  const direction = (chain: Transformation[]): Vec3 =>
    apply(chainRotation(carrier(chain)), scale(chain[0].vector, Math.sign(chain[0].setting)));
  const placement = {
    origin: chainPosition(carrier(fast), fast[0].offset),
    fast: direction(fast),
    slow: direction(slow),
  };
  return {
    pixelSize: pair(tidy(Math.abs(fast[0].setting)), tidy(Math.abs(slow[0].setting))),
    placement,
    twoTheta: fast.find(({ rotates, name }) => rotates && /(2|two)_?theta/i.test(name))?.setting,
  };
}

export async function readDetector(
  detector: Hdf5Object | undefined,
  warnings: string[],
): Promise<Partial<ImageHeader>> {
  if (!detector) return {};
  // Lengths with no unit are in metres, as DECTRIS writes them.
  const length = async (name: string): Promise<number | undefined> =>
    tidy((await measures(await detector.get(name), METRES))[0]);
  const pixelSize = pair(await length('x_pixel_size'), await length('y_pixel_size'));
  const centre = async (name: string, pixel = NaN): Promise<number | undefined> => {
    const field = await detector.get(name);
    const inPixels = /^(pix|px|$)/i.test(textOf(await field?.attribute('units')) ?? '');
    return finite(inPixels ? (await numbersOf(field))[0] : (await measures(field))[0] / pixel);
  };
  const beamCentre = pair(await centre('beam_center_x', pixelSize?.[0]), await centre('beam_center_y', pixelSize?.[1]));
  const thickness = await length('sensor_thickness');
  const simple: Partial<ImageHeader> = {
    pixelSize,
    distance: (await length('distance')) ?? (await length('detector_distance')),
    beamCentre: beamCentre?.some((value) => value !== 0) ? beamCentre : undefined,
    // Some files give millimetres and call them metres.
    sensorThickness: thickness && thickness > 20 ? thickness / 1000 : thickness,
    sensorMaterial: textOf(await (await detector.get('sensor_material'))?.values()),
  };
  const stated = await readPlacement(detector);
  if (!stated.placement) return simple;
  const { origin, fast, slow } = stated.placement;
  // A detector at the sample, or square on and behind it, is a writer's slip.
  const normal = cross(fast, slow);
  if (Math.abs(dot(origin, normal)) > 1e-3 && !(origin[2] > 0 && Math.abs(normal[2]) > 0.9999))
    return { ...simple, ...stated };
  if (simple.distance)
    warnings.push(
      'its transformations do not put the detector after the sample, so its distance and beam centre are used',
    );
  return { ...simple, pixelSize: simple.pixelSize ?? stated.pixelSize };
}

/** From the Stokes parameters I, Q and U. */
function polarisationOf([total, q, u]: number[]): Partial<ImageHeader> {
  const linear = u ? Math.sqrt(q * q + u * u) : q;
  if (!(Math.abs(linear) <= 1.0001 * total)) return {};
  const polarisationFraction = finite(clamp((1 + linear / total) / 2, 0, 1));
  // The plane lies at half the angle of (Q, U) from x.
  return { polarisationFraction, ...(u && { polarisationAxis: unit(turnAround([linear + q, u, 0])) }) };
}

export async function readBeam(parents: (Hdf5Object | undefined)[], warnings: string[]): Promise<Partial<ImageHeader>> {
  for (const parent of parents) {
    const beam = await childOfClass(parent, 'NXbeam', 'beam');
    const field = (await beam?.get('incident_wavelength')) ?? (await parent?.get('monochromator/wavelength'));
    const all = await measures(field, ANGSTROMS);
    const wavelength = tidy(all[0] / ANGSTROMS);
    if (!wavelength) continue;
    if (all.some((other) => Math.abs(other / all[0] - 1) > 1e-3))
      warnings.push(
        `its wavelength varies by shot or is a spectrum; the first, ${wavelength} Å, is used for all frames`,
      );
    const stokes =
      (await beam?.get('incident_polarization_stokes')) ?? (await beam?.get('incident_polarisation_stokes'));
    return { wavelength, ...polarisationOf(await numbersOf(stokes)) };
  }
  return {};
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

/** The step that the fields beside a rotation state, for one that has too few settings to show it. */
async function statedStep({
  parent,
  name,
  setting,
}: Pick<Transformation, 'parent' | 'name' | 'setting'>): Promise<number> {
  const field = async (suffix: string): Promise<number | undefined> =>
    finite((await measures(await parent?.get(name + suffix)))[0]);
  return (
    (await field('_increment_set')) ??
    (await field('_range_average')) ??
    (await field('_increment')) ??
    ((await field('_end')) ?? setting) - setting
  );
}

async function stepOf(axis: Pick<Transformation, 'parent' | 'name' | 'setting' | 'settings'>): Promise<number> {
  const { settings } = axis;
  if (settings.length < 2) return statedStep(axis);
  const steps = settings
    .slice(1)
    .map((angle, i) => angle - settings[i])
    .sort((a, b) => a - b);
  const [median, mean] = [steps[steps.length >> 1], (settings[settings.length - 1] - settings[0]) / steps.length];
  const [step, stated] = [Math.abs(mean - median) < 0.01 * Math.abs(median) ? mean : median, await statedStep(axis)];
  // Screening shots lie further apart than each is wide.
  if (stated !== 0 && Math.abs(step) > 1.5 * Math.abs(stated)) return stated;
  // Less is a motor that stands still, read back with jitter.
  return Math.abs(step) > 1e-4 ? Number(step.toPrecision(12)) : 0;
}

export async function readGoniometer(
  sample: Hdf5Object | undefined,
): Promise<Partial<ImageHeader> & { starts?: number[] }> {
  if (!sample) return {};
  const chain = (await readChain(sample, textOf(await (await sample.get('depends_on'))?.values()))) ?? [];
  const steps = await Promise.all(chain.map((axis) => (axis.rotates ? stepOf(axis) : 0)));
  if (steps.filter(Boolean).length > 1)
    throw new InputError(`${sample.name}: more than one goniometer axis turns at once`);
  const scanned = steps.findIndex(Boolean);
  if (scanned >= 0) return { ...goniometerOf(chain, scanned), step: steps[scanned], starts: chain[scanned].settings };
  // Before NXmx, the angles stood here, with no direction.
  const parent = await sample.get('goniometer');
  for (const name of ['omega', 'phi']) {
    const settings = await measures(await parent?.get(name));
    const start = settings[0] ?? (await measures(await parent?.get(`${name}_start`)))[0] ?? 0;
    const step = await stepOf({ parent, name, setting: start, settings });
    if (step) return { start, step, starts: settings };
  }
  const outermost = chain.findLastIndex(({ rotates }) => rotates);
  return outermost < 0 ? {} : goniometerOf(chain, outermost);
}
