// From a source's measurements to its row of the catalogue, in the units of the sky.
import { square, sum } from '../../numeric/linalg.js';
import { atan2 } from '../../numeric/math.js';
import { DEGREE } from '../../numeric/vec3.js';
import { channelWidth, fluxScale } from '../fits/flux-scale.js';
import type { Cube } from '../fits/cube.js';
import { designation, localMatrix, skyPosition } from '../fits/frames.js';
import { SPEED_OF_LIGHT } from '../fits/spectral.js';
import type { Source } from '../result-schemas.js';
import { columnDensityScale, hydrogenMass, isHydrogen, luminosityDistance } from './hydrogen.js';
import type { Measured } from './measure.js';
import type { Projections } from './projections.js';

const orNull = (value: number | undefined): number | null => (Number.isFinite(value) ? value! : null);

/** The source's place, and the direction of its receding side from north through east. */
function onTheSky(
  { sky, spectral }: Cube,
  { centroid: [x, y, z], centroidErrors, gradient }: Measured,
): Partial<Source> {
  const position = skyPosition(sky, x, y);
  const [eastX, eastY, northX, northY] = sky.toWorld ? localMatrix(sky, x, y) : [NaN, NaN, NaN, NaN];
  const arcseconds = (perX: number, perY: number): number | null =>
    orNull(3600 * Math.sqrt(square(perX * centroidErrors[0]) + square(perY * centroidErrors[1])));
  const [nearer, further] = [z - 0.5, z + 0.5].map(
    (each) => spectral.velocity(each) ?? -(spectral.frequency(each) ?? NaN),
  );
  const [alongX, alongY] = (gradient ?? [NaN, NaN]).map((step) => Math.sign(further - nearer) * step);
  return {
    name: designation(sky, position) ?? null,
    ra: orNull(position.equatorial?.[0]),
    dec: orNull(position.equatorial?.[1]),
    l: orNull(position.galactic?.[0]),
    b: orNull(position.galactic?.[1]),
    eastError: arcseconds(eastX, eastY),
    northError: arcseconds(northX, northY),
    kinematicAngle: orNull(
      (atan2(eastX * alongX + eastY * alongY, northX * alongX + northY * alongY) / DEGREE + 360) % 360,
    ),
  };
}

function alongTheBand(cube: Cube, { centroid, centroidErrors, widths, flux, fluxError }: Measured): Partial<Source> {
  const { spectral } = cube;
  const z = centroid[2];
  const ratio = spectral.frequencyRatio(z) ?? NaN;
  const speed = channelWidth(spectral.velocity, z);
  const perFlux = { 'Jy Hz': speed / channelWidth(spectral.frequency, z), 'Jy m/s': 1 }[fluxScale(cube, z).unit] ?? NaN;
  const [wide, narrow] = widths;
  return {
    frequency: orNull(spectral.frequency(z)),
    velocity: orNull(spectral.velocity(z)),
    velocityError: orNull(speed * centroidErrors[2]),
    velocityConvention: spectral.convention ?? null,
    velocityRadio: orNull(SPEED_OF_LIGHT * (1 - ratio)),
    velocityOptical: orNull(SPEED_OF_LIGHT * (1 / ratio - 1)),
    redshift: orNull(1 / ratio - 1),
    fluxKms: orNull((perFlux * flux) / 1000),
    fluxKmsError: orNull((perFlux * fluxError) / 1000),
    w20: wide.width,
    w50: narrow.width,
    w20Error: orNull(wide.error),
    w50Error: orNull(narrow.error),
    w20Velocity: orNull(speed * wide.width),
    w50Velocity: orNull(speed * narrow.width),
    w20VelocityError: orNull(speed * wide.error),
    w50VelocityError: orNull(speed * narrow.error),
  };
}

function asHydrogen(
  cube: Cube,
  { sign, centroid, flux }: Measured,
  { map }: Projections,
  givenDistance?: number,
): Partial<Source> {
  if (!isHydrogen(cube) || sign < 0) return { distance: null, hiMass: null, columnDensity: null };
  const distance = givenDistance ?? luminosityDistance(1 / cube.spectral.frequencyRatio(centroid[2])! - 1);
  return {
    distance: orNull(distance),
    hiMass: orNull(distance && hydrogenMass(flux, distance)),
    columnDensity: orNull(
      columnDensityScale(cube, centroid[2]) * map.reduce((most, value) => Math.max(most, value), 0),
    ),
  };
}

/** `distance` is in Mpc, in place of the redshift's. */
export function describeSource(
  cube: Cube,
  measured: Measured,
  projections: Projections,
  { distance, ...judged }: Pick<Source, 'id' | 'score' | 'reliability' | 'flags'> & { distance?: number },
): Source {
  const { sign, extent, centroid, centroidErrors, flux, fluxError, major, minor, angle } = measured;
  const [xMin, yMin, zMin] = extent.origin;
  const [x, y, z] = centroid;
  const [xError, yError, zError] = centroidErrors.map(orNull);
  const inPixels = {
    x,
    y,
    z,
    xError,
    yError,
    zError,
    flux,
    fluxError,
    snr: flux / fluxError || 0,
    sum: sum(projections.spectrum),
    peak: sign > 0 ? projections.highest : projections.lowest,
    rms: projections.noise || 0,
    major,
    minor,
    angle,
    voxels: sum(projections.voxels),
    xMin,
    xMax: xMin + extent.size[0] - 1,
    yMin,
    yMax: yMin + extent.size[1] - 1,
    zMin,
    zMax: zMin + extent.size[2] - 1,
  };
  return {
    ...judged,
    ...inPixels,
    ...onTheSky(cube, measured),
    ...alongTheBand(cube, measured),
    ...asHydrogen(cube, measured, projections, distance),
  } as Source;
}
