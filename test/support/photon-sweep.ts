// Rotation frames made by tracing single photons. It shares no code and no rocking model with isobit: each photon is
// reflected by a mosaic block of its own, at the angle at which that block meets Bragg's condition.
import { memoryFileSystem } from '#dist/index.js';

const DEGREE = Math.PI / 180;
/** The detector has this many pixels a side, each of PIXEL millimetres. Its distance is that for a wavelength of 1 Å. */
const SIDE = 300;
const PIXEL = 0.172;
const DISTANCE = 60;
const SPOT_PIXELS = 0.6;
const D_MIN = 2.1;
const WILSON_B = 30;

/** Marsaglia's xorshift, with normal deviates by Box and Muller. */
export function generator(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b9);
  const uniform = () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
  const normal = () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
  const poisson = (mean) => {
    if (mean > 50) return Math.round(mean + Math.sqrt(mean) * normal());
    let count = 0;
    for (let left = uniform(), floor = Math.exp(-mean); left > floor; left *= uniform()) count++;
    return count;
  };
  return { uniform, normal, poisson };
}

/** A vector turned about x, then y, then z, by angles in radians. */
export function turned([x, y, z], [aboutX, aboutY, aboutZ]) {
  [y, z] = [y * Math.cos(aboutX) - z * Math.sin(aboutX), y * Math.sin(aboutX) + z * Math.cos(aboutX)];
  [z, x] = [z * Math.cos(aboutY) - x * Math.sin(aboutY), z * Math.sin(aboutY) + x * Math.cos(aboutY)];
  return [x * Math.cos(aboutZ) - y * Math.sin(aboutZ), x * Math.sin(aboutZ) + y * Math.cos(aboutZ), z];
}

/** The reflections of a crystal of point group 222, whose intensities follow Wilson's distribution. */
function reflectionsOf(cell, strength, random) {
  const truth = new Map();
  const reflections = [];
  const [hs, ks, ls] = cell.map((length) => {
    const most = Math.floor(length / D_MIN);
    return Array.from({ length: 2 * most + 1 }, (_, i) => i - most);
  });
  for (const h of hs)
    for (const k of ks)
      for (const l of ls) {
        const vector = [h / cell[0], k / cell[1], l / cell[2]];
        const squared = vector[0] ** 2 + vector[1] ** 2 + vector[2] ** 2;
        if (squared === 0 || squared > D_MIN ** -2) continue;
        const key = [h, k, l].map(Math.abs).join();
        if (!truth.has(key))
          truth.set(key, -Math.log(random.uniform()) * Math.exp((-WILSON_B * squared) / 2) * strength(h, k, l));
        reflections.push({ vector, intensity: truth.get(key) });
      }
  return { truth, reflections };
}

/** The angle about +x, in degrees, at which a vector diffracts a beam along −z, and the ray. `side` is 1 or −1. */
function diffraction(x, y, z, side, wavelength) {
  const alongBeam = (wavelength * (x * x + y * y + z * z)) / 2;
  const across = side * Math.sqrt(y * y + z * z - alongBeam * alongBeam);
  const angle = Math.atan2(y * alongBeam - z * across, y * across + z * alongBeam) / DEGREE;
  return { angle, ray: [x, across, alongBeam - 1 / wavelength] };
}

export function smvFile(pixels, fields) {
  const lines = Object.entries({ HEADER_BYTES: 512, SIZE1: SIDE, SIZE2: SIDE, TYPE: 'unsigned_short', ...fields });
  const bytes = new Uint8Array(512 + pixels.byteLength).fill(32);
  bytes.set(new TextEncoder().encode(`{\n${lines.map(([key, value]) => `${key}=${value};\n`).join('')}}`));
  bytes.set(new Uint8Array(pixels.buffer), 512);
  return bytes;
}

/** A CrystFEL geometry file, whose x and z are the opposites of those here. It is 1.5 pixels off, as calibrations are. */
function geomOfWings(wings) {
  const panels = [1, -1].map((wing, i) => {
    const [cosine, sine] = [Math.cos, Math.sin].map((of) => of(wing * wings * DEGREE));
    const entries = {
      min_ss: (i * SIDE) / 2,
      max_ss: ((i + 1) * SIDE) / 2 - 1,
      ss: `${-cosine}y ${sine < 0 ? '' : '+'}${sine}z`,
      corner_y: (DISTANCE / PIXEL) * sine + (SIDE / 4) * cosine + 1.5,
      coffset: (DISTANCE * cosine - (SIDE / 4) * PIXEL * sine) / 1000,
    };
    return Object.entries(entries).map(([key, value]) => `wing${i}/${key} = ${value}`);
  });
  const common = [`res = ${1000 / PIXEL}`, 'min_fs = 0', `max_fs = ${SIDE - 1}`, 'fs = -x', `corner_x = ${SIDE / 2}`];
  return [...common, ...panels.flat()].join('\n');
}

/**
 * Frames of 1° of an orthorhombic crystal, in memory under `images/`. Angles are in degrees and frames count from 1.
 * `truth` maps '|h|,|k|,|l|' to the intensity.
 */
export function photonSweep({
  cell = [31, 42, 55],
  frames = 30,
  seed = 1,
  photons = 250,
  mosaicity = 0.1,
  /** About x, y and z. */
  mounting = [20, 35, 50],
  /** Multiplies a reflection's intensity. */
  strength = (_h, _k, _l) => 1,
  isBlank = (_frame) => false,
  /** From this frame on, the crystal is turned by `jump` about x, y and z. */
  jumpAt = Infinity,
  jump = [0, 0, 0],
  twoTheta = 0,
  statedTwoTheta = twoTheta,
  /** In pixels, along the rotation axis. */
  beamError = 0,
  /** Pixels of 2,000 counts on each frame. */
  zingers = 0,
  /** Crystallites of ice in random orientations, on each of its three inner rings. */
  iceGrains = 0,
  isKept = (_frame) => true,
  /** The mounting of a second crystal, and how strongly it diffracts beside the first. */
  secondMounting = undefined,
  secondStrength = 0.5,
  /** In degrees. The frame's halves are then two panels, each swung this far from the beam. `wings.geom` describes them. */
  wings = 0,
  /** What that file does not know of the lower wing: its shifts along fast and slow in pixels, and its turn from fast to slow. */
  misplaced = [0, 0, 0],
  /** In ångströms. The detector moves to keep the pattern's size. */
  wavelength = 1,
  /** The angle by which the detector is turned about the beam, which the header does not say. */
  imageRotation = 0,
  /** The share by which the cell's edges grow from the first frame to the last. */
  swelling = 0,
  /** Pixels with more counts are written as overloads. */
  saturation = Infinity,
  folder = 'images',
} = {}) {
  const random = generator(seed);
  const { truth, reflections } = reflectionsOf(cell, strength, random);
  const images = Array.from({ length: frames }, (_, i) =>
    isKept(i + 1) ? new Uint16Array(SIDE * SIDE).map(() => random.poisson(1)) : undefined,
  );
  const radians = (angles) => angles.map((angle) => angle * DEGREE);

  function expose(vector, intensity, side, isExposed) {
    const growth = 1 + (swelling * diffraction(...vector, side, wavelength).angle) / frames;
    const [x, y, z] = vector.map((part) => part / growth);
    const centre = diffraction(x, y, z, side, wavelength);
    const margin = 1 + 10 * mosaicity;
    if (!(centre.angle > -margin && centre.angle < frames + margin)) return;
    const lorentzAndPolarisation = (1 - (wavelength * x) ** 2) / Math.max(Math.abs(centre.ray[1]), 0.01);
    for (let left = random.poisson(0.2 * photons * intensity * lorentzAndPolarisation); left > 0; left--) {
      const a = mosaicity * DEGREE * random.normal();
      const b = mosaicity * DEGREE * random.normal();
      const c = mosaicity * DEGREE * random.normal();
      const { angle, ray: scattered } = diffraction(
        x + b * z - c * y,
        y + c * x - a * z,
        z + a * y - b * x,
        side,
        wavelength,
      );

      const frame = Math.floor(angle) + 1;
      if (!images[frame - 1] || isBlank(frame) || !isExposed(frame)) continue;
      // The upper wing is swung up and the lower one down, and each meets the rays with its middle row.
      const wing = wings === 0 ? 0 : Math.sign(scattered[1]);
      const [cosine, sine] = [Math.cos, Math.sin].map((of) => of((twoTheta + wing * wings) * DEGREE));
      const ray = turned(scattered, radians([0, 0, imageRotation]));
      const reach = DISTANCE / wavelength / PIXEL / (sine * ray[1] - cosine * ray[2]);
      const [alongFast, alongSlow, twist] = wing < 0 ? misplaced : [0, 0, 0];
      const fromCentre = [reach * ray[0] - alongFast, -reach * (cosine * ray[1] + sine * ray[2]) - alongSlow, 0];
      const onPanel = turned(fromCentre, radians([0, 0, -twist]));
      const fast = Math.floor(SIDE / 2 + onPanel[0] + SPOT_PIXELS * random.normal());
      const down = onPanel[1] + SPOT_PIXELS * random.normal();
      if (wing !== 0 && Math.abs(down) >= SIDE / 4) continue;
      const slow = Math.floor(SIDE / 2 - (wing * SIDE) / 4 + down);
      if (fast >= 0 && fast < SIDE && slow >= 0 && slow < SIDE) images[frame - 1][slow * SIDE + fast]++;
    }
  }

  for (const { vector, intensity } of reflections) {
    const mounted = turned(vector, radians(mounting));
    for (const side of [1, -1]) {
      expose(mounted, intensity, side, (frame) => frame < jumpAt);
      if (secondMounting) expose(turned(vector, radians(secondMounting)), intensity * secondStrength, side, () => true);
      if (jumpAt <= frames) expose(turned(mounted, radians(jump)), intensity, side, (frame) => frame >= jumpAt);
    }
  }

  for (const spacing of [3.895, 3.661, 3.438])
    for (let grain = 0; grain < iceGrains; grain++) {
      const direction = [random.normal(), random.normal(), random.normal()];
      const vector = direction.map((part) => part / Math.hypot(...direction) / spacing);
      for (const side of [1, -1]) expose(vector, 1.5, side, () => true);
    }

  const files = images.flatMap((pixels, i) => {
    if (!pixels) return [];
    for (let n = 0; n < zingers; n++) pixels[Math.floor(random.uniform() * pixels.length)] += 2000;
    pixels.forEach((count, at) => count > saturation && (pixels[at] = 0xffff));
    const header = {
      PIXEL_SIZE: PIXEL,
      DISTANCE: DISTANCE / wavelength,
      WAVELENGTH: wavelength,
      GAIN: 1,
      TWOTHETA: statedTwoTheta,
      BEAM_CENTER_X: (SIDE / 2) * PIXEL,
      BEAM_CENTER_Y: (SIDE / 2 + beamError) * PIXEL,
      OSC_START: i,
      OSC_RANGE: 1,
    };
    return [[`${folder}/frame_${String(i + 1).padStart(3, '0')}.img`, smvFile(pixels, header)]];
  });
  files.push(['wings.geom', new TextEncoder().encode(geomOfWings(wings))]);
  const options = { images: [folder], fileSystem: memoryFileSystem(files), backend: 'wasm' };
  return { truth, cell, files, options: wings === 0 ? options : { ...options, geom: 'wings.geom' } };
}
