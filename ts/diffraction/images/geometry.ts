// From a header and the user's flags to the geometry of an experiment.
import { InputError } from '../../base/errors.js';
import { cross, IDENTITY, norm, unit } from '../../numeric/vec3.js';
import { type Beam, type Detector, type Goniometer, referencePanel, SHORTEST_X_RAYS } from '../experiment.js';
import { type Poni, poniHeader } from './formats/poni.js';
import { type ImageHeader, overlay, type PanelPlacement } from './header.js';
import type { ImageOverrides } from './options.js';
import { ALONG_BEAM, detectorDistance, flipped, swung, withBeamCentre, withDistance } from './placement.js';
import { aimOf, FAR_OFF, faultOf } from './plausibility.js';
import { sensorAttenuation } from './sensor.js';
import type { Quantity, Sweep } from './sweep.js';

/** What stands in for a value that nothing gave, so that work in pixels can go on. */
const PLACEHOLDER = { pixelSize: [0.1, 0.1], distance: 100, wavelength: 1 } as const;

/** The Kα lines of Cr, Co, Cu, Ga, Mo, Ag and In, in Å: at these, a silent header means a laboratory source. */
const ANODE_LINES = [2.291, 1.7903, 1.5418, 1.5406, 1.3414, 0.7107, 0.7093, 0.5609, 0.5136];

function defaultPolarisation(wavelength: number): number {
  return ANODE_LINES.some((line) => Math.abs(wavelength / line - 1) < 5e-4) ? 0.5 : 0.999;
}

function placeDetector(name: string, header: ImageHeader, flags: ImageOverrides, wavelength: number): Detector {
  const { width, height } = header;
  const [sizeX, sizeY = sizeX] = flags.pixelSize ?? header.pixelSize ?? PLACEHOLDER.pixelSize;
  const [beamX, beamY] = header.beamCentre ?? [width / 2, height / 2];
  // Electrons all stop at the sensor's face.
  const thickness = wavelength < SHORTEST_X_RAYS ? 0 : (flags.sensorThickness ?? header.sensorThickness ?? 0);
  const attenuation = sensorAttenuation(flags.sensorMaterial ?? header.sensorMaterial ?? 'Si', wavelength);
  const whole: PanelPlacement = {
    corner: [0, 0],
    width,
    height,
    pixelSize: [sizeX, sizeY],
    origin: [-beamX * sizeX, beamY * sizeY, -(header.distance ?? PLACEHOLDER.distance)],
    fast: [1, 0, 0],
    slow: [0, -1, 0],
    ...header.placement,
  };
  if (header.panels && flags.pixelSize)
    throw new InputError(`${name}: --pixel-size cannot be used on a detector of panels; describe it with --geom`);
  const sensor = {
    sensorThickness: attenuation ? thickness : 0,
    sensorAttenuation: attenuation && thickness ? attenuation : 0,
  };
  const panels = (header.panels ?? [whole]).map((panel) => ({ ...panel, ...sensor }));
  let detector: Detector = { width, height, panels, gain: flags.gain ?? header.gain ?? 1 };
  const { origin, fast, slow } = referencePanel(detector);
  if (!(norm(cross(fast, slow)) > 0.5) || !Number.isFinite(norm(origin))) {
    throw new InputError(`${name}: the header's pixel axes do not span a plane`);
  }
  if (flags.distance !== undefined) detector = withDistance(detector, flags.distance);
  const already = header.placement ? (header.twoTheta ?? 0) : 0;
  detector = swung(detector, (flags.twoTheta ?? header.twoTheta ?? 0) - already);
  if (flags.flip) detector = flipped(detector, flags.flip);
  return flags.beamCentre ? withBeamCentre(detector, flags.beamCentre) : detector;
}

/** Why the header's value of a quantity is not used. */
type Faults = Map<Quantity, string>;

/** Refuses a file whose own account of its detector or goniometer is broken, unless flags stand in for it. */
function refuseBrokenChains(name: string, header: ImageHeader, flags: ImageOverrides): void {
  const isPlaced = flags.poni !== undefined || (flags.distance !== undefined && flags.beamCentre !== undefined);
  if (header.detectorFault && !isPlaced)
    throw new InputError(
      `${name}: the detector's position is not known: ${header.detectorFault}. Use --poni, or --distance and --beam-centre with any --two-theta.`,
    );
  if (header.goniometerFault && flags.oscillation === undefined)
    throw new InputError(
      `${name}: the sample's rotation is not known: ${header.goniometerFault}. Use --oscillation, with any --rotation-axis.`,
    );
}

/** The header without the values that cannot be right. Those that no flag replaces are noted in `faults`. */
function withoutImpossible(stated: ImageHeader, flags: ImageOverrides, faults: Faults): ImageHeader {
  const header = { ...stated };
  for (const quantity of ['wavelength', 'distance', 'pixelSize'] as const) {
    // A whole placement holds over the distance beside it.
    if (quantity === 'distance' && header.placement) continue;
    const fault = faultOf(quantity, [header[quantity] ?? []].flat());
    if (fault) header[quantity] = undefined;
    if (fault && flags[quantity] === undefined) faults.set(quantity, fault);
  }
  return header;
}

function sensorNotes(header: ImageHeader, flags: ImageOverrides, detector: Detector): string[] {
  const material = header.sensorMaterial;
  const thickness = flags.sensorThickness ?? header.sensorThickness;
  if (!thickness || referencePanel(detector).sensorAttenuation > 0 || /^ccd$/i.test(material ?? '')) return [];
  return [
    `the attenuation of its sensor, of ${JSON.stringify(material)}, is not known, so parallax and efficiency are not corrected; give the nearest with --sensor-material`,
  ];
}

export interface ResolvedGeometry extends Pick<
  Sweep,
  'detector' | 'beam' | 'goniometer' | 'format' | 'unknown' | 'gainKnown'
> {
  /** For those of the unknown quantities that the header does give. */
  impossible: Faults;
  notes: string[];
}

export function resolveGeometry(
  name: string,
  stated: ImageHeader,
  flags: ImageOverrides,
  poni?: Poni,
): ResolvedGeometry {
  refuseBrokenChains(name, stated, flags);
  const [sizeX, sizeY = sizeX] = flags.pixelSize ?? [];
  const sized = flags.pixelSize ? { pixelSize: [sizeX, sizeY] as const } : {};
  const given = poni
    ? overlay<ImageHeader>(
        { ...stated, panels: undefined },
        { ...poniHeader({ ...poni, ...sized }, stated), twoTheta: 0 },
      )
    : stated;
  const impossible: Faults = new Map();
  const header = withoutImpossible(given, flags, impossible);
  const wavelength = flags.wavelength ?? header.wavelength ?? PLACEHOLDER.wavelength;
  let detector = placeDetector(name, header, flags, wavelength);
  const distanceFault = header.placement && faultOf('distance', [detectorDistance(detector)]);
  if (distanceFault) impossible.set('distance', distanceFault);
  const hasDistance = header.placement ? !distanceFault : (flags.distance ?? header.distance) !== undefined;
  const notes = wavelength < SHORTEST_X_RAYS ? [] : sensorNotes(header, flags, detector);

  const aim = aimOf(detector, hasDistance);
  const givenBy = flags.beamCentre ? '--beam-centre' : poni?.name;
  if (givenBy && aim.isImpossible) throw new InputError(`${name}: with ${givenBy}, ${aim.sentence}`);
  if (givenBy && aim.offBy > FAR_OFF) notes.push(`with ${givenBy}, ${aim.sentence}`);
  if (!givenBy && (aim.isImpossible || aim.offBy > FAR_OFF)) {
    impossible.set('beamCentre', `by the header, ${aim.sentence}`);
    detector = withBeamCentre(detector, [header.width / 2, header.height / 2]);
  }

  const beam: Beam = {
    wavelength,
    direction: ALONG_BEAM,
    polarisationFraction: flags.polarisation ?? header.polarisationFraction ?? defaultPolarisation(wavelength),
    polarisationAxis: header.polarisationAxis ?? [1, 0, 0],
  };
  const [x, y, z] = flags.rotationAxis ?? header.axis ?? [1, 0, 0];
  const goniometer: Goniometer = {
    axis: unit([x, y, z]),
    mounting: header.mounting ?? IDENTITY,
    axisStated: (flags.rotationAxis ?? header.axis) !== undefined,
  };
  const known: Record<Quantity, unknown> = {
    pixelSize: flags.pixelSize ?? header.pixelSize,
    distance: hasDistance,
    beamCentre: flags.beamCentre ?? header.placement ?? header.beamCentre,
    wavelength: flags.wavelength ?? header.wavelength,
  };
  return {
    detector,
    beam,
    goniometer,
    format: overlay(header.format, { bias: flags.bias, saturation: flags.saturation }),
    unknown: (Object.keys(known) as Quantity[]).filter((quantity) => !known[quantity] || impossible.has(quantity)),
    gainKnown: (flags.gain ?? header.gain) !== undefined,
    impossible,
    notes,
  };
}

const ADVICE: Record<Quantity, [string, string]> = {
  pixelSize: ['pixel size', '--pixel-size'],
  distance: ['detector distance', '--distance'],
  beamCentre: ['beam centre', '--beam-centre'],
  wavelength: ['wavelength', '--wavelength'],
};

export const QUANTITIES = Object.keys(ADVICE) as Quantity[];

/** Refuses a sweep for which one of the needed quantities is only a placeholder. */
export function requireGeometry(
  sweep: Pick<Sweep, 'name' | 'unknown'>,
  needed: readonly Quantity[] = QUANTITIES,
  impossible: Faults = new Map(),
): void {
  const wrong = needed.find((quantity) => impossible.has(quantity));
  if (wrong) throw new InputError(`${sweep.name}: ${impossible.get(wrong)}. Use ${ADVICE[wrong][1]} or --poni.`);
  const absent = sweep.unknown.filter((quantity) => needed.includes(quantity)).map((quantity) => ADVICE[quantity]);
  if (absent.length === 0) return;
  const [names, options] = [absent.map(([what]) => what).join(', no '), absent.map(([, flag]) => flag).join(', ')];
  throw new InputError(`${sweep.name}: the header gives no ${names}. Use ${options} or --poni.`);
}
