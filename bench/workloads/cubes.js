import { join } from 'node:path';
import { isobit } from '../support/measure.js';

const sizeOf = (scale) => [256 * Math.sqrt(scale), 256 * Math.sqrt(scale), 512].map(Math.round);
const size = (scale) => `${sizeOf(scale).join(' × ')} voxels`;
const simulating = (scale) => [
  'simulate',
  'cube',
  '--size',
  sizeOf(scale).join(),
  '--galaxies',
  Math.ceil(100 * scale),
];

export default [
  {
    name: 'find-sources',
    size,
    args: (scale) => ['find-sources', join(isobit('sky', ...simulating(scale)).out, 'cube.fits')],
    holds: ({ sources }) => sources > 0,
  },
  { name: 'simulate cube', size, args: simulating, holds: ({ galaxies }) => galaxies.length > 0 },
];
