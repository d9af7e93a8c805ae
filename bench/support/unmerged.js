import { join } from 'node:path';
import { mergeObservations } from '../../dist/diffraction/merging/merge.js';
import { makeObservations } from '../../test/support/observations.js';
import { scratch } from './measure.js';

/** An MTZ file of a full turn in P 21 21 21, with this share of ten million observations. */
export async function unmergedFile(share) {
  const observations = await makeObservations({
    spaceGroup: 'P212121',
    cell: [...[150, 190, 220].map((length) => length * Math.cbrt(share)), 90, 90, 90],
    dMin: 1.7,
    frames: 3600,
    step: 0.1,
    anomalous: 0.01,
    effect: ({ z, inverseDSquared, direction: [u, v, w] }) =>
      (1 + 0.3 * Math.sin(z / 300)) * Math.exp(-0.001 * z * inverseDSquared + 0.1 * u * v + 0.05 * w * w),
  });
  const plain = { scaling: false, rejection: false, spaceGroup: 'P1', dMin: 1.7, formats: ['unmerged'] };
  const out = join(scratch, `unmerged-${share}`);
  await mergeObservations(observations, { ...plain, out });
  return join(out, 'unmerged.mtz');
}
