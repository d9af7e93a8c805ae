// D0 mixing from the time-dependent Dalitz plot of D0 → π0 π+ π−, on generated events. A script builds the model,
// which has 16 amplitudes and 35 free parameters. Run: node examples/fitting/mixing.js [EVENTS]
import { pathToFileURL } from 'node:url';
import { fit, memoryFileSystem, simulateEvents } from 'isobit';

// Name, pair, mass and width in GeV, spin, and a coefficient of a typical size.
const RESONANCES = [
  ['rhoPlus', 12, 0.7758, 0.1503, 1, 1, 0],
  ['rhoMinus', 13, 0.7758, 0.1503, 1, 0.714, -0.025],
  ['rho0', 23, 0.7758, 0.1503, 1, 0.565, 0.164],
  ['rho1450Plus', 12, 1.465, 0.4, 1, -0.17, -0.12],
  ['rho1450Minus', 13, 1.465, 0.4, 1, 0.8, 0.25],
  ['rho1450', 23, 1.465, 0.4, 1, 0.3, 0.1],
  ['rho1700Plus', 12, 1.72, 0.25, 1, 2.1, -0.6],
  ['rho1700Minus', 13, 1.72, 0.25, 1, 1.3, -1.5],
  ['rho1700', 23, 1.72, 0.25, 1, 2.4, -0.7],
  ['f500', 23, 0.5, 0.4, 0, 0.1, 0.05],
  ['f980', 23, 0.98, 0.07, 0, 0.05, -0.1],
  ['f1370', 23, 1.37, 0.35, 0, -0.15, 0.1],
  ['f1500', 23, 1.505, 0.109, 0, 0.1, 0.02],
  ['f1710', 23, 1.72, 0.135, 0, 0.1, 0.1],
  ['f1270', 23, 1.2754, 0.1851, 2, -0.3, -0.15],
];

/** The options for the first `count` resonances and a flat term. Times are in ps. */
export function mixingModel(count = RESONANCES.length) {
  const param = { tau: [0.4101, 0.2, 0.8], x: [0.0039, -0.5, 0.5], y: [0.0065, -0.5, 0.5] };
  Object.assign(param, { bias: [-0.05, -1, 1], scale: [1, 0.3, 3], flatRe: 0.5, flatIm: -0.1 });
  const terms = RESONANCES.slice(0, count).map(([name, pair, mass, width, spin, re, im], k) => {
    // The first coefficient sets the scale and the phase.
    if (k > 0) Object.assign(param, { [`${name}Re`]: re, [`${name}Im`]: im });
    return `resonance(${pair}, ${mass}, ${width}, ${spin}, ${k > 0 ? `${name}Re, ${name}Im` : '1, 0'})`;
  });
  return {
    param,
    range: { dt: [0.1, 0.5] },
    define: {
      decay: 'threeBody(s12, s13, 1.86484, 0.1349766, 0.13957018, 0.13957018)',
      amplitude: `coherent(decay, ${terms.join(', ')}, nonResonant(flatRe, flatIm))`,
      resolution: 'threeGaussians(dt, [0.7, 0.25], [bias, 0.1, 0.5], [scale, 1.6, 4])',
    },
    // Each event has its own time error, dt, whose density is the last factor.
    pdf: 'product(mixing(amplitude, t, tau, x, y, resolution), johnsonSU(dt, 0.2, 0.08, -1, 1.5))',
  };
}

if (import.meta.url === pathToFileURL(process.argv[1]).href) {
  const model = mixingModel();
  const { files } = await simulateEvents({ ...model, events: Number(process.argv[2] ?? 1e5), format: 'npy' });
  const fileSystem = memoryFileSystem(Object.entries(files));
  const { summary } = await fit({ ...model, data: 'events.npy', fileSystem, out: 'isobit-mixing' });
  console.log(summary);
}
