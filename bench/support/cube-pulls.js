// Cubes of 125 isolated galaxies, for the pulls of `find-sources`: each measurement's miss over its stated error.
import { Random } from '../../dist/numeric/random.js';
import { Sky } from '../../test/support/sky.js';

const SIZE = [200, 200, 420];
const between = (random, [low, high]) => low * (high / low) ** random.uniform();

const gaussians = (snrs, widths) => (sky, place, random) =>
  sky.blob(place, { snr: between(random, snrs), width: between(random, widths), size: between(random, [0.3, 2]) });
const discs = (snrs) => (sky, place, random) =>
  sky.disc(place, {
    snr: between(random, snrs),
    scale: between(random, [1, 2.4]),
    halfWidth: between(random, [6, 24]),
    flattening: random.uniform(0.3, 0.9),
    angle: random.uniform(0, 360),
    dispersion: between(random, [1, 3]),
  });

/** Each adds one galaxy. The S/N is that of an ideal matched filter. */
export const POPULATIONS = {
  'Gaussians, S/N 8 to 14': gaussians([8, 14], [6, 24]),
  'Gaussians, S/N 14 to 250': gaussians([14, 250], [4, 24]),
  'Narrow lines, S/N 9 to 40': gaussians([9, 40], [2.5, 5]),
  'Discs, S/N 10 to 18': discs([10, 18]),
  'Discs, S/N 18 to 250': discs([18, 250]),
};

/** With `correlated`, the noise is Hanning-smoothed, and as strong as before on wide scales. */
export function populatedSky(addGalaxy, seed, correlated) {
  const random = new Random(seed, 3, 26);
  const sky = Sky.noise(SIZE, seed);
  if (correlated) sky.hanning();
  for (let n = 0; n < 125; n++) {
    const layer = Math.floor(n / 25);
    const onSky = [n % 5, Math.floor(n / 5) % 5].map((i) => 16 + 38 * i + 14 * (layer % 2));
    const place = [...onSky, 42 + 84 * layer].map((each) => each + random.uniform());
    addGalaxy(sky, place, random);
  }
  return sky;
}

export const MEASURES = ['flux', 'x', 'y', 'z', 'w50', 'w20'];

/** For each galaxy that was found, its pulls in the order of MEASURES. */
export const pullsOf = (catalogue, truth) =>
  truth.flatMap((galaxy) => {
    const source = catalogue.find(
      ({ x, y, z }) => Math.hypot(x - galaxy.x, y - galaxy.y) < 7 && Math.abs(z - galaxy.z) < 25,
    );
    const truths = { ...galaxy, w50: galaxy.width };
    return source ? [MEASURES.map((key) => (source[key] - truths[key]) / source[`${key}Error`])] : [];
  });
