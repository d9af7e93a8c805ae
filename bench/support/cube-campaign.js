// The cubes of the campaign beside SoFiA, each with the settings that suit it there, and how a catalogue is scored.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Random } from '../../dist/numeric/random.js';
import { Sky } from '../../test/support/sky.js';
import { isobit, scratch } from './measure.js';

const SIZE = [256, 256, 512];

const between = (random, low, high) => low * (high / low) ** random.uniform();
const onSky = (random) => [0, 1].map((i) => random.uniform(20, SIZE[i] - 20));
const anywhere = (random) => [...onSky(random), random.uniform(40, SIZE[2] - 40)];
const repeat = (count, act) => Array.from({ length: count }, act);
const either = (random) => (random.integer(2) ? 1 : -1);
const wave = (random) => {
  const [period, phase] = [random.uniform(30, 90), random.uniform(0, 2 * Math.PI)];
  return (z) => Math.sin((2 * Math.PI * z) / period + phase);
};

const CONTINUUM = { 'contsub.enable': true, 'contsub.order': 1 };
/** The median of each channel over the whole field. */
const CHANNEL_OFFSETS = {
  'rippleFilter.enable': true,
  'rippleFilter.windowXY': 255,
  'rippleFilter.windowZ': 1,
  'rippleFilter.gridXY': 255,
  'rippleFilter.gridZ': 1,
};
const flaggedChannels = (first, last) => ({ flagged: [0, SIZE[0] - 1, 0, SIZE[1] - 1, first, last] });

/** Each changes the cube, and gives what a user of SoFiA who knew of it would set. They are applied in this order. */
const TROUBLES = {
  absorbers(sky, random) {
    repeat(4, () => sky.blob(anywhere(random), { peak: -between(random, 3, 60), width: random.uniform(5, 20) }));
  },
  sidelobes(sky, random) {
    sky.ringed(anywhere(random), between(random, 50, 150), random.uniform(10, 20));
  },
  continuum(sky, random) {
    repeat(12, () => {
      const [level, slope] = [either(random) * between(random, 0.3, 6), random.uniform(-1, 1)];
      sky.point(onSky(random), (z) => level * (1 + slope * ((2 * z) / SIZE[2] - 1)));
    });
    return CONTINUUM;
  },
  'ripples on continuum'(sky, random) {
    const places = repeat(2, () => onSky(random));
    for (const place of places) {
      const [amplitude, shape] = [between(random, 1, 3), wave(random)];
      sky.point(place, (z) => amplitude * shape(z));
    }
    return { flagged: places.flatMap(([x, y]) => [x - 5, x + 5, y - 5, y + 5, 0, SIZE[2] - 1].map(Math.round)) };
  },
  offset(sky, random) {
    const level = either(random) * between(random, 0.1, 0.8);
    sky.everywhere(() => level);
    return CHANNEL_OFFSETS;
  },
  ripple(sky, random) {
    const [amplitude, shape] = [between(random, 0.1, 0.5), wave(random)];
    sky.everywhere((z) => amplitude * shape(z));
    return CHANNEL_OFFSETS;
  },
  'raised channels'(sky, random) {
    const [first, level] = [random.integer(SIZE[2] - 3), between(random, 0.5, 3)];
    sky.everywhere((z) => (z >= first && z < first + 3 ? level : 0));
    return CHANNEL_OFFSETS;
  },
  interference(sky, random) {
    const first = 2 + random.integer(SIZE[2] - 8);
    sky.stripes([first, first + 2], between(random, 1, 10), [random.uniform(0.1, 0.4), random.uniform(-0.3, 0.3)]);
    return flaggedChannels(first - 1, first + 3);
  },
  'Milky Way'(sky, random) {
    const channel = 10 + random.integer(SIZE[2] - 20);
    sky.foreground(channel, between(random, 3, 20), random.bits());
    return flaggedChannels(channel - 7, channel + 7);
  },
  Hanning: (sky) => void sky.hanning(),
  'primary beam'(sky) {
    sky.primaryBeam();
    return { gained: true };
  },
};

/** Each trouble comes with a chance of a half. Gives their names, and SoFiA's settings for them. */
function addTroubles(sky, seed) {
  const random = new Random(seed, 1, 26);
  const names = Object.keys(TROUBLES).filter(() => random.integer(2));
  const all = names.map((name) => TROUBLES[name](sky, random) ?? {});
  const { gained, ...settings } = Object.assign({}, ...all);
  delete settings.flagged;
  const flagged = all.flatMap((each) => each.flagged ?? []);
  return { names, gained, settings: { ...settings, ...(flagged.length > 0 && { 'flag.region': flagged.join(', ') }) } };
}

/** Galaxies that are unlike isobit's templates: rotating exponential discs at any inclination, in even noise. */
function discSky(seed) {
  const random = new Random(seed, 2, 26);
  const sky = Sky.noise(SIZE, seed);
  repeat(100, () => {
    const flattening = random.uniform(0.2, 1);
    const halfWidth = between(random, 5, 40) * Math.sqrt(1 - flattening ** 2);
    const shape = { scale: between(random, 0.7, 4), halfWidth, flattening, angle: random.uniform(0, 360) };
    sky.disc([...[0, 1].map((i) => random.uniform(12, SIZE[i] - 12)), random.uniform(45, SIZE[2] - 45)], {
      ...shape,
      snr: between(random, 2.5, 35),
    });
  });
  return sky;
}

function written(name, sky) {
  writeFileSync(join(scratch, name), sky.fits());
  return join(scratch, name);
}

function cleanCube(seed) {
  const { out, result } = isobit('cube', 'simulate', 'cube', '--seed', seed);
  return {
    cube: join(out, 'cube.fits'),
    truth: result.galaxies,
    settings: { 'input.weights': join(out, 'weights.fits') },
  };
}

function troubledCube(seed) {
  const clean = cleanCube(seed);
  const [sky, weights] = [clean.cube, clean.settings['input.weights']].map((path) =>
    Sky.read(readFileSync(path), SIZE),
  );
  sky.truth = clean.truth;
  const { names, gained, settings } = addTroubles(sky, seed);
  const squaredGains = Array.from({ length: SIZE[0] * SIZE[1] }, (_, i) =>
    gained ? sky.gainAt(i % SIZE[0], Math.floor(i / SIZE[0])) ** 2 : 1,
  );
  weights.values = weights.values.map((weight, i) => weight * squaredGains[i % squaredGains.length]);
  return {
    cube: written('troubled.fits', sky),
    truth: sky.truth,
    names,
    settings: { ...settings, 'input.weights': written('weights.fits', weights) },
  };
}

function discCube(seed) {
  const sky = discSky(seed);
  return { cube: written('discs.fits', sky), truth: sky.truth, settings: {} };
}

/** Each writes a cube for a seed, and gives its path, what is in it, and SoFiA's settings, with the true weights. */
export const CAMPAIGNS = { troubled: troubledCube, clean: cleanCube, discs: discCube };

/**
 * A source is real if its centroid is within a galaxy's own size of a galaxy of its sign, which then counts as found.
 * A second source on the same galaxy is false.
 */
export function score(sources, galaxies) {
  const distance = (s, g) =>
    s.flux * g.flux < 0
      ? Infinity
      : Math.hypot((s.x - g.x) / (g.extent + 1), (s.y - g.y) / (g.extent + 1), (s.z - g.z) / (0.6 * g.width + 4));
  const pairs = sources
    .flatMap((source) => galaxies.map((galaxy) => ({ source, galaxy, distance: distance(source, galaxy) })))
    .filter((pair) => pair.distance < 1)
    .sort((a, b) => a.distance - b.distance);
  const matched = new Map();
  for (const { source, galaxy } of pairs)
    if (!matched.has(galaxy) && ![...matched.values()].includes(source)) matched.set(galaxy, source);
  const emission = [...matched].filter(([galaxy]) => galaxy.flux > 0);
  return {
    listed: sources.length,
    real: matched.size,
    found: emission.length,
    strong: emission.filter(([{ snr }]) => snr > 8),
    unmatched: sources.filter((source) => ![...matched.values()].includes(source)),
    missed: galaxies.filter((galaxy) => !matched.has(galaxy)),
  };
}
