import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Random } from '../../dist/numeric/random.js';
import { isobit, scratch } from '../support/measure.js';

const params = (...texts) => texts.flatMap((text) => ['--param', text]);
const PEAK = ['--pdf', 'add(f, crystalBall(x, mean, sigma, 1.5, 3), exponential(x, c))', '--range', 'x=0:10'];
const TRUTH = params('f=0.3:0:1', 'mean=5:0:10', 'sigma=0.5:0.01:5', 'c=-0.3');
const DECAY = ['--formula', 'y ~ a*exp(-x/tau)*cos(w*x) + b', '--sigma', 'error'];
const DECAY_START = params('a=1.8', 'tau=2.5:0.1:20', 'w=3.9', 'b=0');

const counted = (usual) => (scale) => Math.round(usual * scale);
const [fitted, simulated, toys, measured, sampled] = [5e5, 4e6, 30, 5e5, 400].map(counted);
const side = (scale) => Math.round(1100 * Math.sqrt(scale));
const shown = (count) => count.toLocaleString('en');
const isNear = ({ value, error }, truth) => Math.abs(value - truth) < 5 * error;

function events(count) {
  const { out } = isobit('events', 'simulate', 'events', ...PEAK, ...TRUTH, '--events', count, '--format', 'csv');
  return join(out, 'events.csv');
}

/** A damped oscillation, to the six digits of an instrument. */
function readings(count) {
  const random = new Random(1);
  const x = Float64Array.from({ length: count }, () => +random.uniform(0, 6).toFixed(5));
  const y = x.map((t) => +(2 * Math.exp(-t / 3) * Math.cos(4 * t) + 0.5 + 0.1 * random.normal()).toFixed(5));
  const path = join(scratch, 'readings.csv');
  writeFileSync(path, `x,y,error\n${Array.from(x, (t, i) => `${t},${y[i]},0.1\n`).join('')}`);
  return path;
}

export default [
  {
    name: 'fit',
    size: (scale) => `${shown(fitted(scale))} events in CSV`,
    args: (scale) => [
      'fit',
      events(fitted(scale)),
      ...PEAK,
      ...params('f=0.5:0:1', 'mean=4.8', 'sigma=0.7:0:', 'c=-0.1'),
    ],
    holds: ({ valid, parameters }) => valid && isNear(parameters.sigma, 0.5),
  },
  {
    name: 'toys',
    size: (scale) => `${toys(scale)} toys of 20,000 events`,
    args: (scale) => ['toys', ...PEAK, ...TRUTH, '--events', 20_000, '--toys', toys(scale)],
    holds: (result) => result.valid === result.toys && Math.abs(result.parameters.mean.mean - 5) < 0.05,
  },
  {
    name: 'simulate events',
    size: (scale) => `${shown(simulated(scale))} events`,
    args: (scale) => ['simulate', 'events', ...PEAK, ...TRUTH, '--events', simulated(scale), '--format', 'npy'],
    holds: (result) => result.events > 0,
  },
  {
    name: 'curve',
    size: (scale) => `${shown(measured(scale))} points in CSV`,
    args: (scale) => ['curve', readings(measured(scale)), ...DECAY, ...DECAY_START],
    holds: ({ valid, parameters }) => valid && isNear(parameters.w, 4),
  },
  {
    name: 'scan',
    size: (scale) => `${side(scale)}² points × 400 data`,
    args(scale) {
      const grid = [`tau=2.5:3.5:${side(scale)}`, `w=3.9:4.1:${side(scale)}`].flatMap((axis) => ['--grid', axis]);
      return ['scan', readings(400), ...DECAY, '--fix', 'a=2', '--fix', 'b=0.5', ...grid];
    },
    holds: ({ intervals }) => isNear({ value: intervals.w.mean, error: intervals.w.sd }, 4),
  },
  {
    name: 'sample',
    size: (scale) => `64 × 1,400 steps × ${sampled(scale)} data`,
    args: (scale) => ['sample', readings(sampled(scale)), ...DECAY, ...DECAY_START, '--steps', 1000],
    holds: ({ parameters }) => isNear(parameters.w, 4),
  },
];
