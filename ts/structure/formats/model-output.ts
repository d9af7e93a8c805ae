// A placed model in both formats, with its R factors.
import type { RFactors } from '../agreement.js';
import type { Model } from '../model.js';
import { cifPairs } from './cif.js';
import { writeMmcif } from './mmcif-writer.js';
import { writePdb } from './pdb-writer.js';

export function modelFiles(
  stem: string,
  model: Model,
  { rWork, rFree, dMin }: Pick<RFactors, 'rWork' | 'rFree'> & { dMin: number },
): Record<string, string> {
  const [work, free, limit] = [rWork.toFixed(4), rFree?.toFixed(4), dMin.toFixed(2)];
  const remarks = [
    'REFINEMENT.',
    '  PROGRAM     : ISOBIT (RIGID BODY)',
    `  RESOLUTION RANGE HIGH (ANGSTROMS) : ${limit}`,
    `  R VALUE            (WORKING SET) : ${work}`,
    `  FREE R VALUE                     : ${free ?? 'NULL'}`,
  ];
  const refine = {
    entry_id: 'model',
    pdbx_refine_id: 'X-RAY DIFFRACTION',
    ls_d_res_high: limit,
    ls_R_factor_R_work: work,
    ls_R_factor_R_free: free,
  };
  return { [`${stem}.pdb`]: writePdb(model, remarks), [`${stem}.cif`]: writeMmcif(model, cifPairs('refine', refine)) };
}
