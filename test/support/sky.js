// Small HI cubes with known contents, and the troubles of real ones. It shares no code with isobit's own simulator.
// Values are in units of the noise, which is 1 mJy/beam in the file. The beam is 4 pixels, and a channel 18.5 kHz.
import { Random } from '../../dist/numeric/random.js';

export const [BEAM, CHANNEL, NOISE, PIXEL] = [4, 18_500, 1e-3, 6 / 3600];
const PER_SIGMA = Math.sqrt(8 * Math.LN2);
const SIGMA = BEAM / PER_SIGMA;
export const BEAM_AREA = 2 * Math.PI * SIGMA ** 2;

const bell = (distance, sigma) => Math.exp(-((distance / sigma) ** 2) / 2);

/** Smooths each plane in place with a Gaussian of unit sum, wrapping at the edges. */
function blur(values, width, height, sigma) {
  const reach = Math.ceil(3.5 * sigma);
  const taps = Float64Array.from(
    { length: 2 * reach + 1 },
    (_, i) => bell(i - reach, sigma) / (sigma * Math.sqrt(2 * Math.PI)),
  );
  const line = new Float64Array(Math.max(width, height) + 2 * reach);
  function along(start, stride, length) {
    for (let i = 0; i < length + 2 * reach; i++) line[i] = values[start + stride * ((i - reach + 8 * length) % length)];
    for (let i = 0; i < length; i++) {
      let total = 0;
      for (let k = 0; k < taps.length; k++) total += taps[k] * line[i + k];
      values[start + stride * i] = total;
    }
  }
  for (let plane = 0; plane < values.length; plane += width * height) {
    for (let y = 0; y < height; y++) along(plane + y * width, 1, width);
    for (let x = 0; x < width; x++) along(plane + x, width, height);
  }
}

/** Noise of unit σ, smoothed by a Gaussian. */
function smoothNoise([width, height, depth], seed, sigma) {
  const random = new Random(seed, 0, 26);
  const values = new Float32Array(width * height * depth);
  for (let i = 0; i < values.length; i += 2) {
    const bits = random.bits();
    const radius = Math.sqrt(-2 * Math.log(((bits >>> 12) + 0.5) / 2 ** 20)) * 2 * sigma * Math.sqrt(Math.PI);
    values[i] = radius * Math.cos(((bits & 4095) * Math.PI) / 2048);
    values[i + 1] = radius * Math.sin(((bits & 4095) * Math.PI) / 2048);
  }
  blur(values, width, height, sigma);
  return values;
}

export function fitsFile(values, axes, cards = {}, history = []) {
  const text = (value) =>
    typeof value === 'string' ? `'${value}'` : value === true ? 'T' : String(value).toUpperCase();
  const all = {
    SIMPLE: true,
    BITPIX: -32,
    NAXIS: axes.length,
    ...Object.fromEntries(axes.map((n, i) => [`NAXIS${i + 1}`, n])),
    ...cards,
  };
  const lines = Object.entries(all).flatMap(([key, value]) =>
    value === undefined ? [] : `${key.padEnd(8)}= ${text(value).padStart(typeof value === 'string' ? 0 : 20)}`,
  );
  const header = [...lines, ...history.map((line) => `HISTORY ${line}`), 'END'].map((line) => line.padEnd(80)).join('');
  const start = 2880 * Math.ceil(header.length / 2880);
  const bytes = Buffer.alloc(start + 2880 * Math.ceil((4 * values.length) / 2880));
  bytes.write(header.padEnd(start));
  const floats = Float32Array.from(values);
  Buffer.from(floats.buffer).swap32().copy(bytes, start);
  return bytes;
}

export const CARDS = {
  BUNIT: 'Jy/beam',
  ...{ CTYPE1: 'RA---SIN', CRVAL1: 150, CRPIX1: 33, CDELT1: -PIXEL, CUNIT1: 'deg' },
  ...{ CTYPE2: 'DEC--SIN', CRVAL2: -30, CRPIX2: 33, CDELT2: PIXEL, CUNIT2: 'deg' },
  ...{ CTYPE3: 'FREQ', CRVAL3: 1.4e9, CRPIX3: 1, CDELT3: CHANNEL, CUNIT3: 'Hz' },
  ...{ RESTFRQ: 1420405751.768, SPECSYS: 'BARYCENT', RADESYS: 'FK5', EQUINOX: 2000 },
  ...{ BMAJ: BEAM * PIXEL, BMIN: BEAM * PIXEL, BPA: 0 },
};

export class Sky {
  /** What was added: the centroid, the flux in Jy Hz, and the widths of the line in channels and of the image in pixels. */
  truth = [];

  constructor(size, values) {
    this.size = size;
    this.values = values;
  }

  /** As an interferometer's, the noise has the beam as its autocorrelation. */
  static noise(size, seed) {
    return new Sky(size, smoothNoise(size, seed, SIGMA / Math.SQRT2));
  }

  /** From a file of `isobit simulate cube`. */
  static read(bytes, size) {
    const data = Buffer.from(Uint8Array.from(bytes.subarray(2880, 2880 + 4 * size[0] * size[1] * size[2])).buffer);
    return new Sky(
      size,
      new Float32Array(data.swap32().buffer).map((value) => value / NOISE),
    );
  }

  copy() {
    return Object.assign(new Sky(this.size, this.values.slice()), { truth: [...this.truth] });
  }

  fits(cards = {}, { scale = 1, history } = {}) {
    return fitsFile(
      this.values.map((value) => value * NOISE * scale),
      this.size,
      { ...CARDS, ...cards },
      history,
    );
  }

  /** Adds an image times a spectrum. */
  addProduct(imageAt, spectrumAt) {
    const [width, height, depth] = this.size;
    const image = Float32Array.from({ length: width * height }, (_, i) => imageAt(i % width, Math.floor(i / width)));
    const pixels = Int32Array.from(image.keys()).filter((i) => Math.abs(image[i]) > 1e-5);
    for (let z = 0; z < depth; z++) {
      const factor = spectrumAt(z);
      if (Math.abs(factor) > 1e-5) for (const i of pixels) this.values[z * image.length + i] += factor * image[i];
    }
    return this;
  }

  /** Adds a source from its values in a box about a place, scaled to a peak or to the S/N of its ideal matched filter. */
  addSource(centre, reach, valueAt, { peak, snr }) {
    const size = reach.map((each) => 2 * Math.ceil(each) + 1);
    const origin = centre.map((place, i) => Math.round(place) - Math.ceil(reach[i]));
    const placeOf = (i) => [
      origin[0] + (i % size[0]),
      origin[1] + (Math.floor(i / size[0]) % size[1]),
      origin[2] + Math.floor(i / size[0] / size[1]),
    ];
    const own = Float64Array.from({ length: size[0] * size[1] * size[2] }, (_, i) =>
      valueAt(...placeOf(i).map((place, axis) => place - centre[axis])),
    );
    const seen = own.slice();
    blur(seen, size[0], size[1], SIGMA);
    const ideal = Math.sqrt(seen.reduce((total, value, i) => total + value * own[i], 0) / BEAM_AREA);
    const factor = peak ? peak / seen.reduce((a, b) => Math.max(a, b)) : snr / ideal;
    const spectrum = new Float64Array(size[2]);
    const sums = [0, 0, 0];
    let [total, spread] = [0, 0];
    seen.forEach((value, i) => {
      const place = placeOf(i);
      if (place.some((each, axis) => each < 0 || each >= this.size[axis])) return;
      this.values[(place[2] * this.size[1] + place[1]) * this.size[0] + place[0]] += factor * value;
      place.forEach((each, axis) => (sums[axis] += each * value));
      spectrum[place[2] - origin[2]] += value;
      spread += value * ((place[0] - centre[0]) ** 2 + (place[1] - centre[1]) ** 2);
      total += value;
    });
    function widthAt(share) {
      const level = share * Math.max(...spectrum);
      const [first, last] = [
        spectrum.findIndex((value) => value >= level),
        spectrum.findLastIndex((value) => value >= level),
      ];
      const beyond = (inside, outside = 0) => (inside - level) / (inside - outside);
      return last - first + beyond(spectrum[first], spectrum[first - 1]) + beyond(spectrum[last], spectrum[last + 1]);
    }
    const [x, y, z] = sums.map((each) => each / total);
    const flux = (factor * total * NOISE * CHANNEL) / BEAM_AREA;
    const extent = PER_SIGMA * Math.sqrt(spread / total / 2);
    this.truth.push({ x, y, z, flux, snr: Math.abs(factor) * ideal, width: widthAt(0.5), w20: widthAt(0.2), extent });
    return this;
  }

  /** A Gaussian line of a full width, from a Gaussian of σ `size` pixels. A negative strength makes it absorption. */
  blob(centre, { width, size = 0.3, ...strength }) {
    const reach = 4 * Math.hypot(SIGMA, size);
    return this.addSource(
      centre,
      [reach, reach, 1.8 * width + 1],
      (x, y, z) => bell(Math.hypot(x, y), size) * bell(z, width / PER_SIGMA),
      strength,
    );
  }

  /** An exponential disc with a flat rotation curve. `angle`, of the side in the higher channels, is from +y towards −x. */
  disc(centre, { scale, halfWidth, flattening = 0.5, angle = 270, dispersion = 2, ...strength }) {
    const [alongX, alongY] = [-Math.sin((angle * Math.PI) / 180), Math.cos((angle * Math.PI) / 180)];
    function valueAt(x, y, z) {
      const major = x * alongX + y * alongY;
      const radius = Math.hypot(major, (y * alongX - x * alongY) / flattening) + 1e-6;
      const speed = (halfWidth * Math.tanh((2 * radius) / scale) * major) / radius;
      return radius < 5 * scale && Math.abs(z - speed) < 4 * dispersion
        ? Math.exp(-radius / scale) * bell(z - speed, dispersion)
        : 0;
    }
    // The speed changes much across a pixel of a small disc.
    const steps = scale < 2.5 ? [-1 / 3, 0, 1 / 3] : [0];
    const inPixel = (x, y, z) =>
      Math.hypot(x, y) > 5 * scale + 1
        ? 0
        : steps.reduce((total, i) => total + steps.reduce((row, j) => row + valueAt(x + i, y + j, z), 0), 0);
    const reach = 5 * scale + 3 * SIGMA;
    return this.addSource(centre, [reach, reach, halfWidth + 4 * dispersion], inPixel, strength);
  }

  /** A point source whose spectrum is a function of the channel: a continuum, or a ripple on one. */
  point([x0, y0], spectrumAt) {
    return this.addProduct((x, y) => bell(Math.hypot(x - x0, y - y0), SIGMA), spectrumAt);
  }

  /** The same in every pixel: an offset, a ripple or a few raised channels. */
  everywhere(spectrumAt) {
    return this.addProduct(() => 1, spectrumAt);
  }

  /** Interference in channels `first` to `last`. */
  stripes([first, last], amplitude, [perX, perY] = [0.33, 0.13]) {
    return this.addProduct(
      (x, y) => amplitude * Math.sin(perX * x + perY * y),
      (z) => Number(z >= first && z <= last),
    );
  }

  /** The Milky Way, as an interferometer sees it: clouds of both signs about a channel. */
  foreground(channel, amplitude, seed, size = 6) {
    const clouds = smoothNoise([this.size[0], this.size[1], 1], seed, size);
    return this.addProduct(
      (x, y) => amplitude * clouds[y * this.size[0] + x],
      (z) => bell(z - channel, 2),
    );
  }

  /** A bright point source, with the rings that imperfect cleaning leaves. */
  ringed([x0, y0, z0], peak, width, share = 0.03) {
    function ringAt(x, y) {
      const radius = Math.hypot(x - x0, y - y0);
      return radius > 6 ? share * peak * Math.cos((2 * Math.PI * radius) / 16) * Math.exp(-radius / 40) : 0;
    }
    return this.blob([x0, y0, z0], { peak, width }).addProduct(ringAt, (z) => bell(z - z0, width / PER_SIGMA));
  }

  /** Hanning smoothing, which keeps fluxes. */
  hanning() {
    const { values } = this;
    const area = this.size[0] * this.size[1];
    this.values = values.map((value, i) => ((values[i - area] ?? value) + 2 * value + (values[i + area] ?? value)) / 4);
    return this;
  }

  /** The gain of a primary beam that falls to a fifth at the field's sides. */
  gainAt(x, y) {
    return 5 ** -(((x - this.size[0] / 2) ** 2 + (y - this.size[1] / 2) ** 2) / (this.size[0] / 2 - 2) ** 2);
  }

  /** Divides by it, and blanks what lies further out, so that each source keeps its S/N. */
  primaryBeam() {
    const [width, height] = this.size;
    const gains = Float32Array.from({ length: width * height }, (_, i) =>
      this.gainAt(i % width, Math.floor(i / width)),
    );
    this.values = this.values.map((value, i) =>
      gains[i % gains.length] >= 0.2 ? value / gains[i % gains.length] : NaN,
    );
    this.truth = this.truth.map((each) => ({ ...each, flux: each.flux / this.gainAt(each.x, each.y) }));
    return this;
  }
}
