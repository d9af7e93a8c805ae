// Seeded HistFactory workspaces with every kind of modifier, and a plain likelihood of them to compare with.
import { Random } from '../../dist/numeric/random.js';

const listOf = (count, item) => Array.from({ length: count }, (_, i) => item(i));

export function poissonCount(random, mean) {
  let count = 0;
  for (let time = -Math.log(random.uniform()); time < mean; time -= Math.log(random.uniform())) count++;
  return count;
}

/** `bins` lists the channels' sizes. With `perBin`, bins have parameters of their own too. */
export function randomWorkspace(seed, { bins, variations, perBin = true } = {}) {
  const random = new Random(seed);
  const sizes = bins ?? listOf(1 + random.integer(3), () => 1 + random.integer(4));
  const count = variations ?? 1 + random.integer(5);
  const scale = bins ? 200 : Math.exp(random.uniform(Math.log(4), Math.log(400)));
  const strength = random.integer(2) * random.uniform(0, 2);
  const chance = (share) => random.uniform() < share;

  function sample(name, data, own) {
    const varied = (size) =>
      data.map((value, i) => value * (1 + size * Math.cos(2 + (5 * i) / data.length) + 0.01 * random.normal()));
    const shared = listOf(count, (k) => {
      const size = random.uniform(0.02, 0.6 / Math.sqrt(4 + count));
      const norm = {
        name: `alpha${k}`,
        type: 'normsys',
        data: { hi: 1 + size, lo: 1 - size * random.uniform(0.5, 1.5) },
      };
      const shape = {
        name: `alpha${k}`,
        type: 'histosys',
        data: { hi_data: varied(size), lo_data: varied(-size * random.uniform(0.6, 1.4)) },
      };
      return [...(chance(0.5) ? [norm] : []), ...(chance(0.4) ? [shape] : [])];
    });
    return { name, data, modifiers: [...own, ...shared.flat()] };
  }

  const lumi = { name: 'lumi', type: 'lumi', data: null };
  const errorsOf = (data, size) => data.map((value) => value * random.uniform(0.2, 1) * size);
  const channels = sizes.map((size, c) => {
    const falling = (height) => listOf(size, (i) => height * Math.exp((-2 * i) / size) * random.uniform(0.8, 1.2));
    const [main, other] = [falling(scale), falling(scale / 3)];
    const signal = listOf(size, (i) => Math.sqrt(scale) * (0.2 + Math.exp(-(((i + 0.5) / size - 0.6) ** 2) / 0.05)));
    const stat = (data) => (perBin ? [{ name: `stat${c}`, type: 'staterror', data: errorsOf(data, 0.1) }] : []);
    const shapesys =
      perBin && chance(0.5) ? [{ name: `shape${c}`, type: 'shapesys', data: errorsOf(other, 0.3) }] : stat(other);
    const samples = [
      sample('signal', signal, [{ name: 'mu', type: 'normfactor', data: null }, lumi]),
      sample('main', main, [lumi, ...stat(main)]),
      sample('other', other, shapesys),
    ];
    return { name: `channel${c}`, samples };
  });
  // A control region measures a free factor, or a free shape, of a background of the first channel.
  if (perBin && chance(0.6)) {
    const factor = chance(0.5)
      ? { name: 'k', type: 'normfactor', data: null }
      : { name: 'free', type: 'shapefactor', data: null };
    const background = channels[0].samples[2];
    background.modifiers.push(factor);
    channels.push({
      name: 'control',
      samples: [{ name: 'other', data: background.data.map((value) => 20 + 8 * value), modifiers: [factor] }],
    });
  }
  const observations = channels.map(({ name, samples }) => ({
    name,
    data: samples[0].data.map((_, i) =>
      poissonCount(
        random,
        samples.reduce((all, { name, data }) => all + data[i] * (name === 'signal' ? strength : 1), 0),
      ),
    ),
  }));
  const parameters = [{ name: 'lumi', inits: [1], bounds: [[0.8, 1.2]], auxdata: [1], sigmas: [0.03] }];
  return {
    channels,
    observations,
    measurements: [{ name: 'search', config: { poi: 'mu', parameters } }],
    version: '1.0.0',
  };
}

/** One bin with a known background, or one that is known to `error`. */
export function countingWorkspace(observed, background, { signal = 1, error } = {}) {
  const uncertain = error ? [{ name: 'b', type: 'shapesys', data: [error] }] : [];
  const samples = [
    { name: 'signal', data: [signal], modifiers: [{ name: 'mu', type: 'normfactor', data: null }] },
    { name: 'background', data: [background], modifiers: uncertain },
  ];
  return {
    channels: [{ name: 'only', samples }],
    observations: [{ name: 'only', data: [observed] }],
    measurements: [{ name: 'search', config: { poi: 'mu', parameters: [] } }],
    version: '1.0.0',
  };
}
