// Where the detector of an NXmx entry stands, or that of an EIGER master file from before NXmx.
import { InputError } from '../../../base/errors.js';
import type { Hdf5Object } from '../../../io/hdf5/object.js';
import { add, apply, cross, dot, scale, type Vec3 } from '../../../numeric/vec3.js';
import { chainPosition, chainRotation } from '../axes.js';
import { finite, type ImageHeader, pair, type PanelPlacement, type Placement, positive } from '../header.js';
import { withPanels } from '../panels.js';
import type { Stack } from './hdf5-frames.js';
import { chainAt, measures, numbersOf, readChain, steady, textOf, type Transformation, type Varying } from './nexus.js';
import type { Module, Tile } from './nxmx-module.js';

const METRES = 1000;
/** In millimetres or degrees: a detector's motors are read back to within this. */
const JITTER = 0.05;
/** In millimetres. A length below this is one that was left at zero. */
const NO_LENGTH = 1e-3;
/** In millimetres. Some files give a sensor's thickness in millimetres and call them metres. */
const THICKEST_SENSOR = 20;

/** Without the last digits that a change of unit leaves. */
export const tidy = (value: number | undefined): number | undefined => positive(value && Number(value.toPrecision(14)));

/** The fields that NXmx calls guidance, and that are all an older file has. */
async function readFields(detector: Hdf5Object): Promise<Partial<ImageHeader>> {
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
  return {
    pixelSize,
    distance: (await length('distance')) ?? (await length('detector_distance')),
    beamCentre: beamCentre?.some((value) => value !== 0) ? beamCentre : undefined,
    sensorThickness: thickness && thickness > THICKEST_SENSOR ? thickness / METRES : thickness,
    sensorMaterial: textOf(await (await detector.get('sensor_material'))?.values()),
  };
}

/** Of the module's first pixel, from the chains of its two pixel directions. */
function placementOf(fast: Transformation[], slow: Transformation[]): Placement {
  // Some writers hang the slow direction on the fast one.
  const carrier = (chain: Transformation[]): Transformation[] =>
    chain.filter(({ name }) => !name.endsWith('_pixel_direction'));
  const direction = (chain: Transformation[]): Vec3 =>
    apply(chainRotation(carrier(chain)), scale(chain[0].vector, Math.sign(chain[0].setting)));
  return { origin: chainPosition(carrier(fast), fast[0].offset), fast: direction(fast), slow: direction(slow) };
}

/** A detector at the sample, or square on and behind it, is a writer's slip. */
function isAfterSample({ origin, fast, slow }: Placement): boolean {
  const normal = cross(fast, slow);
  const isSquareOn = Math.abs(normal[2]) > 0.9999;
  return Math.abs(dot(origin, normal)) > NO_LENGTH && !(isSquareOn && origin[2] > 0);
}

/** Early EIGER firmware left the module's offset at zero, which puts its corner on the beam. */
const lacksOffset = ({ origin, fast, slow }: Placement): boolean =>
  Math.abs(dot(origin, fast)) < NO_LENGTH && Math.abs(dot(origin, slow)) < NO_LENGTH;

/** Slides the detector in its plane, so that the point at these pixels comes to where its origin was. */
function slid({ origin, fast, slow }: Placement, [x, y]: readonly number[], pixelSize: readonly number[]): Placement {
  return { origin: add(origin, add(scale(fast, -x * pixelSize[0]), scale(slow, -y * pixelSize[1]))), fast, slow };
}

const twoThetaOf = (chain: readonly Transformation[]): number | undefined =>
  chain.find(({ rotates, name }) => rotates && /(2|two)_?theta/i.test(name))?.setting;

export async function readDetector(
  detector: Hdf5Object | undefined,
  module: Module | undefined,
  warnings: string[],
): Promise<Varying> {
  if (!detector) return steady({});
  const fields = await readFields(detector);
  if (!module) return steady(fields);
  const fast = await readChain(module.group, 'fast_pixel_direction');
  const slow = await readChain(module.group, 'slow_pixel_direction');
  const pixelSize = pair(tidy(Math.abs(fast.links[0]?.setting)), tidy(Math.abs(slow.links[0]?.setting)));
  if (!pixelSize) return steady(fields);
  const unplaced = { ...fields, pixelSize: fields.pixelSize ?? pixelSize };
  const detectorFault = fast.fault ?? slow.fault;
  if (detectorFault) return steady({ ...unplaced, detectorFault });
  if (!isAfterSample(placementOf(fast.links, slow.links))) {
    if (fields.distance)
      warnings.push(
        'its transformations do not put the detector after the sample, so its distance and beam centre are used',
      );
    return steady(unplaced);
  }
  return {
    tracks: fast.links.map(({ settings }) => ({ settings, tolerance: JITTER })),
    headerAt(frame) {
      const chain = chainAt(fast.links, frame);
      const stated = placementOf(chain, chainAt(slow.links, frame));
      const atOrigin = fields.beamCentre && lacksOffset(stated) ? fields.beamCentre : module.firstPixel;
      return { ...fields, pixelSize, placement: slid(stated, atOrigin, pixelSize), twoTheta: twoThetaOf(chain) };
    },
  };
}

/** A detector whose modules are its panels. */
export async function readPanels(detector: Hdf5Object, tiles: readonly Tile[], frame: Stack): Promise<Varying> {
  const { sensorThickness, sensorMaterial } = await readFields(detector);
  const chains: { fast: Transformation[]; slow: Transformation[] }[] = [];
  for (const { group } of tiles) {
    const fast = await readChain(group, 'fast_pixel_direction');
    const slow = await readChain(group, 'slow_pixel_direction');
    const fault = fast.fault ?? slow.fault;
    if (fault) throw new InputError(`${group.name}: the module's position is not known: ${fault}`);
    chains.push({ fast: fast.links, slow: slow.links });
  }
  return {
    tracks: chains[0].fast.map(({ settings }) => ({ settings, tolerance: JITTER })),
    headerAt(first) {
      const panels = chains.map(({ fast, slow }, i): PanelPlacement => {
        const { corner, width, height } = tiles[i];
        const pixelSize = [Math.abs(fast[0].setting), Math.abs(slow[0].setting)] as const;
        return { corner, width, height, pixelSize, ...placementOf(chainAt(fast, first), chainAt(slow, first)) };
      });
      const twoTheta = twoThetaOf(chainAt(chains[0].fast, first));
      return { sensorThickness, sensorMaterial, twoTheta, ...withPanels(detector.name, frame, panels) };
    },
  };
}
