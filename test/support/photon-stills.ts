// Stills made by tracing single photons. It shares no code and no partiality model with isobit: each photon has a wavelength
// of its own, and is reflected as often as the crystal has a mosaic block at the tilt that Bragg's condition asks for.
import { memoryFileSystem } from '#dist/index.js';
import { generator, smvFile, turned } from './photon-sweep';

const DEGREE = Math.PI / 180;
/** The detector has this many pixels a side, each of PIXEL millimetres. The wavelength is 1 Å. */
const SIDE = 300;
const PIXEL = 0.172;
const SPOT_PIXELS = 0.6;
const WILSON_B = 25;

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const along = (from, direction, length) => from.map((value, i) => value + length * direction[i]);

/** A reflection's equivalents under each point group. */
const EQUIVALENTS = {
  1: (h, k, l) => [[h, k, l]],
  2: (h, k, l) => [
    [h, k, l],
    [-h, k, -l],
  ],
  222: (h, k, l) => [
    [h, k, l],
    [-h, k, -l],
    [h, -k, -l],
    [-h, -k, l],
  ],
  4: (h, k, l) => [
    [h, k, l],
    [-k, h, l],
    [-h, -k, l],
    [k, -h, l],
  ],
  422: (h, k, l) => [...EQUIVALENTS[4](h, k, l), ...EQUIVALENTS[4](k, h, -l)],
};

const keyOf = (group, h, k, l) =>
  Math.max(...EQUIVALENTS[group](h, k, l).map(([u, v, w]) => Math.abs((u * 256 + v) * 256 + w)));

function reflectionsOf({ cell, group, dMin, isPresent, strength }, random) {
  const truth = new Map();
  const reflections = [];
  const [hs, ks, ls] = cell.map((length) => {
    const most = Math.floor(length / dMin);
    return Array.from({ length: 2 * most + 1 }, (_, i) => i - most);
  });
  for (const h of hs)
    for (const k of ks)
      for (const l of ls) {
        const vector = [h / cell[0], k / cell[1], l / cell[2]];
        const squared = dot(vector, vector);
        if (squared === 0 || squared > dMin ** -2 || !isPresent(h, k, l)) continue;
        const key = keyOf(group, h, k, l);
        if (!truth.has(key))
          truth.set(key, -Math.log(random.uniform()) * Math.exp((-WILSON_B * squared) / 2) * strength(h, k, l));
        reflections.push({ vector, intensity: truth.get(key) });
      }
  return { truth, reflections };
}

/**
 * The detector's panels: an upper and a lower half, hinged where the beam meets them, or a square of
 * `tiles` a side. Lengths are in pixels, from the sample.
 */
function panelsOf({ distance, wings, tiles, gap, tilt = [0, 0], misplaced = () => [0, 0, 0] }) {
  const rows = Math.max(tiles, 2);
  const [width, height] = [SIDE / tiles, SIDE / rows];
  return Array.from({ length: tiles * rows }, (_, n) => {
    const [left, top] = [(n % tiles) * width, Math.floor(n / tiles) * height];
    const lean = (top < SIDE / 2 ? wings : -wings) * DEGREE;
    const place = (vector) => turned(turned(vector, [lean, 0, 0]), [tilt[0] * DEGREE, tilt[1] * DEGREE, 0]);
    const [alongFast, alongSlow, twist] = misplaced(n);
    const [fast, slow, normal] = [
      [1, 0, 0],
      [0, -1, 0],
      [0, 0, -1],
    ].map((axis) => place(turned(axis, [0, 0, -twist * DEGREE])));
    const aside = top < SIDE / 2 ? gap / 2 : -gap / 2;
    const onHalf = [left + width / 2 + alongFast - SIDE / 2, aside + SIDE / 2 - top - height / 2 - alongSlow, 0];
    const centre = along([0, 0, -distance / PIXEL], place(onHalf), 1);
    const origin = along(along(centre, fast, -width / 2), slow, -height / 2);
    return { origin, fast, slow, normal, left, top, width, height };
  });
}

/** CrystFEL's x and z are the opposites of those here. Each row of panels is a group. */
function geomOf(panels) {
  const direction = ([x, y, z]) =>
    `${(-x).toFixed(6)}x ${y < 0 ? '' : '+'}${y.toFixed(6)}y ${z > 0 ? '-' : '+'}${Math.abs(z).toFixed(6)}z`;
  const lines = panels.flatMap(({ origin, fast, slow, left, top, width, height }, i) =>
    Object.entries({
      min_fs: left,
      max_fs: left + width - 1,
      min_ss: top,
      max_ss: top + height - 1,
      fs: direction(fast),
      ss: direction(slow),
      corner_x: -origin[0],
      corner_y: origin[1],
      coffset: (-origin[2] * PIXEL) / 1000,
    }).map(([key, value]) => `tile${i}/${key} = ${value}`),
  );
  const groups = [...new Set(panels.map(({ top }) => top))].map(
    (row) => `group_row${row} = ${panels.flatMap(({ top }, i) => (top === row ? `tile${i}` : []))}`,
  );
  const common = ['clen = 0', `res = ${1000 / PIXEL}`, 'photon_energy = 12398.42', 'adu_per_photon = 1'];
  return [...common, ...lines, ...groups, ''].join('\n');
}

/**
 * Stills of crystals whose cell has right angles, in memory under `images/`. Angles are in degrees.
 * `intensityOf(h, k, l)` is the truth, and each of `crystals` has its frame from 1, its axes in the laboratory, its scale and its spread.
 */
export function photonStills({
  cell = [40, 40, 52],
  group = 4,
  isPresent = (_h, _k, _l) => true,
  /** Multiplies a reflection's intensity. */
  strength = (_h, _k, _l) => 1,
  dMin = 2.2,
  frames = 40,
  latticesOn = (_frame) => 1,
  /** Spots at random places. */
  straySpotsOn = (_frame) => 0,
  /** Of every crystal, about x, y and z. By default each has its own. */
  mounting = undefined,
  /** The standard deviation of each of those angles. */
  wobble = 0.02,
  seed = 1,
  photons = 200,
  /** In ångströms: the resolution to which a frame's crystals diffract. */
  dMinOn = (_frame) => 0,
  /** Each crystal's differs from this by some tens of per cent. */
  mosaicity = 0.1,
  /** This share of the blocks is spread four times as widely. */
  strayBlocks = 0,
  /** In 1/Å. */
  pointRadius = 1e-4,
  /** Standard deviations as shares of the wavelength: within a shot, and of its mean from shot to shot. */
  bandwidth = 0.002,
  jitter = 0,
  /** Whether each header has its shot's own wavelength. */
  isJitterStated = false,
  /** The counts of a background that the outermost lines of pixels lack, as on many CCDs. */
  glow = 0,
  distance = 60,
  /** What the headers do not know: the detector's tilt about x and y, and errors in millimetres and pixels. */
  tilt = [0, 0],
  distanceError = 0,
  beamError = [0, 0],
  /** The angle by which each half of the detector leans. With it, the options have a geometry file. */
  wings = 0,
  /** With more than 1, an even number, the detector has so many panels a side, and the options have a geometry file. */
  tiles = 1,
  /** In pixels, between the halves. The beam passes through it, and the stored frame does not show it. */
  gap = 0,
  /** What that file does not know of panel n, counted along the rows: its shifts along fast and slow in pixels, and its turn from fast to slow. */
  misplaced = (_n) => [0, 0, 0],
  /** How far the beam has moved along fast and slow, in pixels. */
  driftOn = (_frame) => [0, 0],
} = {}) {
  const random = generator(seed);
  const { truth, reflections } = reflectionsOf({ cell, group, dMin, isPresent, strength }, random);
  const panels = panelsOf({ distance, wings, tiles, gap, tilt, misplaced });
  const hasGeom = wings !== 0 || tiles > 1;
  let drift;
  const crystals = [];

  function record(pixels, ray) {
    for (const { origin, fast, slow, normal, left, top, width, height } of panels) {
      const reach = dot(origin, normal) / dot(ray, normal);
      const y = reach * dot(ray, slow) - dot(origin, slow) + drift[1];
      if (!(y >= 0 && y < height)) continue;
      const x = reach * dot(ray, fast) - dot(origin, fast) + drift[0];
      if (tiles > 1 && !(x >= 0 && x < width)) continue;
      const column = Math.floor(left + x + SPOT_PIXELS * random.normal());
      const row = Math.floor(top + y + SPOT_PIXELS * random.normal());
      if (column >= 0 && column < SIDE && row >= 0 && row < SIDE) pixels[row * SIDE + column]++;
    }
  }

  function expose(pixels, frame, meanWavelength) {
    const angles = mounting?.map((angle) => (angle + wobble * random.normal()) * DEGREE) ?? [
      2 * Math.PI * random.uniform(),
      Math.asin(2 * random.uniform() - 1),
      2 * Math.PI * random.uniform(),
    ];
    const axes = [0, 1, 2].map((i) =>
      turned(
        [0, 1, 2].map((j) => Number(i === j)),
        angles,
      ),
    );
    const [scale, b, spread] = [
      Math.exp(0.5 * random.normal()),
      4 * random.normal(),
      mosaicity * Math.exp(0.25 * random.normal()),
    ];
    const swelling = 1 + 0.001 * random.normal();
    crystals.push({
      frame,
      axes: axes.map((axis, i) => axis.map((value) => value * cell[i] * swelling)),
      scale,
      b,
      spread,
    });
    const [xs, ys, zs] = [0, 1, 2].map((i) => axes.map((axis) => axis[i] / swelling));
    for (const { vector, intensity } of reflections) {
      const [z, squared] = [dot(zs, vector), dot(vector, vector) / swelling ** 2];
      const reach =
        4 * (pointRadius + (strayBlocks ? 4 : 1) * spread * DEGREE * Math.sqrt(squared) + (bandwidth * squared) / 2);
      if (Math.abs((meanWavelength * squared) / 2 - z) > reach || squared > dMinOn(frame) ** -2) continue;
      const [x, y] = [dot(xs, vector), dot(ys, vector)];
      const across = Math.hypot(x, y);
      const tries = (photons * scale * intensity * Math.exp((-b * squared) / 2) * (1 - x * x)) / across;
      for (let left = random.poisson(tries); left > 0; left--) {
        const breadth = random.uniform() < strayBlocks ? 4 : 1;
        const width = breadth * spread * DEGREE;
        const wavelength = meanWavelength + bandwidth * random.normal();
        const height = z + pointRadius * random.normal();
        // The block is tilted towards the beam until its lattice point has the Bragg angle, and twisted about the beam at random.
        const length = Math.hypot(across, height);
        const angle = Math.asin((wavelength * length) / 2);
        const tilt = angle - Math.atan2(height, across);
        if (random.uniform() * breadth > Math.exp(-((tilt / width) ** 2) / 2)) continue;
        const [twist, reachOut] = [width * random.normal(), (length * Math.cos(angle)) / across];
        record(pixels, [
          reachOut * (x - twist * y),
          reachOut * (y + twist * x),
          length * Math.sin(angle) - 1 / wavelength,
        ]);
      }
    }
  }

  const isInside = (at) => [at % SIDE, Math.floor(at / SIDE)].every((place) => place > 0 && place < SIDE - 1);
  const background = () => new Uint16Array(SIDE * SIDE).map((_, at) => random.poisson(glow && isInside(at) ? glow : 1));
  let blank;
  const files = Array.from({ length: frames }, (_, i) => {
    const isBlank = latticesOn(i + 1) + straySpotsOn(i + 1) === 0;
    const pixels = isBlank ? (blank ??= background()) : background();
    drift = driftOn(i + 1);
    const wavelength = 1 + jitter * random.normal();
    for (let left = latticesOn(i + 1); left > 0; left--) expose(pixels, i + 1, wavelength);
    for (let left = straySpotsOn(i + 1); left > 0; left--) {
      const ray = [0.15 * random.normal(), 0.15 * random.normal(), -1];
      for (let photon = 0; photon < 150; photon++) record(pixels, ray);
    }
    const header = {
      PIXEL_SIZE: PIXEL,
      DISTANCE: distance + distanceError,
      WAVELENGTH: isJitterStated ? wavelength : 1,
      GAIN: 1,
      BEAM_CENTER_X: (SIDE / 2 + beamError[0]) * PIXEL,
      BEAM_CENTER_Y: (SIDE / 2 + beamError[1]) * PIXEL,
      OSC_START: 0,
      OSC_RANGE: 0,
    };
    return [`images/still_${String(i + 1).padStart(4, '0')}.img`, smvFile(pixels, header)];
  });
  const stated = panelsOf({ distance: distance + distanceError, wings, tiles, gap });
  if (hasGeom) files.push(['detector.geom', new TextEncoder().encode(geomOf(stated))]);
  return {
    files,
    crystals,
    intensityOf: (h, k, l) => truth.get(keyOf(group, h, k, l)),
    options: {
      images: ['images'],
      fileSystem: memoryFileSystem(files),
      backend: 'wasm',
      ...(hasGeom && { geom: 'detector.geom' }),
    },
  };
}
