import { expect, test } from 'vitest';
import { fit } from '#dist/index.js';
import { dataPath, describeWithData, readReference } from '../support/data.js';

const VOIGT = 'add(f, voigtian(M, mean, sigma, width), exponential(M, c))';
const LINEAR = 'polynomial(mass, 1, k/50, offset=1865)';
const CASES = [
  ['cms-z-mumu', 'voigt_exp', { pdf: VOIGT }],
  ['cms-z-mumu', 'voigt_exp_binned', { pdf: VOIGT, bins: 120 }],
  [
    'cms-z-mumu',
    'bw_conv_cb_exp',
    {
      pdf: 'add(f, convolve(relativisticBreitWigner(M, mass, width), crystalBall(M, 0, sigma, alpha, n), 40, 140), exponential(M, c))',
    },
  ],
  ['cms-z-mumu-root', 'voigt_exp', { pdf: VOIGT, cut: ["Type == 'GG'", 'Q1*Q2 < 0'] }],
  ['cms-psi2s-mumu', 'gauss_exp_extended', { pdf: 'add(Ns, Nb, gaussian(M, mean, sigma), exponential(M, c))' }],
  [
    'cms-psi2s-mumu',
    'cb_exp_extended',
    { pdf: 'add(Ns, crystalBall(M, mean, sigma, alpha, n), Nb, exponential(M, c))' },
  ],
  ['lhcb-d0-kpi', 'johnson_linear', { pdf: `add(f, johnsonSU(mass, mean, sigma, gamma, delta), ${LINEAR})` }],
  [
    'lhcb-d0-kpi',
    'mass_time_product',
    {
      pdf: 'add(f, signal, background)',
      define: {
        signal: 'product(gaussian(mass, mean, sigma), exponential(decaytime, -1/tau))',
        background: `product(${LINEAR}, add(g, exponential(decaytime, -1/tau1), exponential(decaytime, -1/tau2)))`,
      },
      cut: ['ipchi2 < 13'],
    },
  ],
];

// The stored reference takes the density at the bins' centres. This is iminuit's fit with SciPy's integral over each bin.
const INTEGRATED = {
  nll_min: -48472.96713,
  nll_at_start: -48390.37077,
  parameters: {
    f: { value: 0.8415521, hesse: 0.005424, minos: [-0.005456, 0.005393] },
    mean: { value: 90.75808, hesse: 0.02917, minos: [-0.02921, 0.02914] },
    sigma: { value: 1.347503, hesse: 0.04029, minos: [-0.04022, 0.04039] },
    c: { value: -0.04714552, hesse: 0.002392, minos: [-0.002443, 0.002345] },
  },
};

describeWithData('fits to collision data, against iminuit', () => {
  test.each(CASES)('%s %s', async (folder, name, options) => {
    const { file, fits } = readReference('fits', folder);
    const reference = fits[name];
    const { result } = await fit({
      data: dataPath('fits', folder, file),
      range: Array.isArray(reference.range)
        ? { [folder.startsWith('cms') ? 'M' : 'mass']: reference.range }
        : reference.range,
      param: Object.fromEntries(Object.entries(reference.parameters).map(([key, p]) => [key, [p.start, ...p.limits]])),
      fix: reference.fixed,
      minos: true,
      backend: 'wasm',
      ...options,
    });
    expect(result).toMatchObject({ valid: true, events: reference.events });
    const expected = options.bins ? INTEGRATED : reference;
    expect(result.nll).toBeCloseTo(expected.nll_min, 2);
    expect(result.nllAtStart).toBeCloseTo(expected.nll_at_start, 2);
    for (const [key, { value, hesse, minos }] of Object.entries(expected.parameters)) {
      const ours = result.parameters[key];
      expect(Math.abs(ours.value - value) / hesse, key).toBeLessThan(0.02);
      for (const ratio of [ours.error / hesse, ours.minos[0] / minos[0], ours.minos[1] / minos[1]])
        expect(Math.abs(ratio - 1), key).toBeLessThan(0.02);
    }
  });
});
