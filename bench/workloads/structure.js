import { join } from 'node:path';
import { isobit } from '../support/measure.js';

const made = new Map();
/** A file of a simulated crystal at 2 Å. */
function crystal(residues, file) {
  const name = `crystal-${residues}`;
  if (!made.has(name)) made.set(name, isobit(name, 'simulate', 'crystal', '--residues', residues).out);
  return join(made.get(name), file);
}

const workload = (name, usual, args, holds) => ({
  name,
  size: (scale) => `${5 * Math.round(usual * scale)} atoms at 2 Å`,
  args: (scale) => [name, ...args((file) => crystal(Math.round(usual * scale), file))],
  holds,
});

export default [
  workload(
    'validate',
    3000,
    (file) => [file('truth.pdb'), file('data.mtz')],
    ({ fits, rFree }) => fits && rFree < 0.08,
  ),
  workload(
    'mr',
    300,
    (file) => [file('data.mtz'), '--search', `${file('search.pdb')}:1`],
    ({ solved, rWork }) => solved && rWork < 0.35,
  ),
  workload(
    'refine',
    300,
    (file) => [file('start.pdb'), file('data.mtz'), '--monlib', file('monomers')],
    ({ rFree, cycles }) => rFree < cycles[0].rFree - 0.05,
  ),
];
