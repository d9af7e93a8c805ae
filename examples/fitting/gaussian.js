// Ten million events from a Gaussian, fitted from typed arrays. Run: node examples/fitting/gaussian.js [EVENTS]
import { fit, simulateEvents } from 'isobit';

const events = Number(process.argv[2] ?? 1e7);
const model = { pdf: 'gaussian(x, mean, sigma)', range: { x: [-5, 5] } };

const { files } = await simulateEvents({ ...model, param: { mean: 0.2, sigma: 1.1 }, events, format: 'npy' });
// A .npy file of one column ends in its values.
const x = new Float64Array(files['events.npy'].slice(-8 * events).buffer);

const { summary } = await fit({ ...model, data: { x }, param: { mean: [0, -10, 10], sigma: [1, 0.5, 1.5] } });
console.log(summary);
