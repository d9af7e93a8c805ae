import { join } from 'node:path';
import { isobit } from '../support/measure.js';
import { unmergedFile } from '../support/unmerged.js';

const made = new Map();
/** Frames of 2.5 Mpixel from a lysozyme crystal. */
function frames(count, oscillation) {
  const name = `sweep-${count}-${oscillation}`;
  const flags = [
    '--cell',
    '79.1,79.1,38,90,90,90',
    '--space-group',
    'P43212',
    '--size',
    '1475,1679',
    '--distance',
    250,
  ];
  if (!made.has(name))
    made.set(name, isobit(name, 'simulate', 'sweep', ...flags, '--frames', count, '--oscillation', oscillation).out);
  return join(made.get(name), 'images');
}

const countOf = (scale) => Math.round(40 * scale);
const size = (scale) => `${countOf(scale)} frames of 2.5 Mpixel`;
const sweep = (scale) => frames(countOf(scale), 0.3);

export default [
  { name: 'process', size, args: (scale) => ['process', sweep(scale)], holds: ({ lattice }) => lattice === 'tP' },
  { name: 'spots', size, args: (scale) => ['spots', sweep(scale)], holds: ({ spots }) => spots > 100 },
  { name: 'azint', size, args: (scale) => ['azint', sweep(scale)], holds: (result) => result.sweeps.length === 1 },
  {
    name: 'stills',
    size,
    args: (scale) => [
      'stills',
      frames(countOf(scale), 0),
      '--cell',
      '79.1,79.1,38,90,90,90',
      '--space-group',
      'P43212',
    ],
    holds: (result) => result.frames.filter(({ indexed }) => indexed).length > 0.9 * result.frames.length,
  },
  {
    name: 'merge',
    size: (scale) => `${Math.round(300 * scale)},000 observations`,
    args: async (scale) => ['merge', await unmergedFile(0.03 * scale)],
    holds: ({ spaceGroup }) => spaceGroup === 'P 21 21 21',
  },
];
