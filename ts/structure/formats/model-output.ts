// A placed or refined model in both formats, with its figures in the header.
import { VERSION } from '../../base/version.js';
import { cifLoop, cifPairs, cifText } from '../../io/cif.js';
import type { Model } from '../model.js';
import type { Refinement } from '../refinement/result-schemas.js';
import type { ReflectionData } from '../reflections.js';
import type { Agreement } from '../result-schemas.js';
import { entryOf, writeMmcif, writePdb } from './model-writer.js';

/** Without `restrained`, the model was moved as rigid bodies. The remarks have the columns of the PDB's template for Refmac. */
export function modelFiles(
  stem: string,
  model: Model,
  data: ReflectionData,
  fit: Agreement,
  restrained?: Refinement,
): Record<string, string> {
  const method =
    `${data.radiation ?? 'x-ray'} ${data.radiation === 'electron' ? 'crystallography' : 'diffraction'}`.toUpperCase();
  const [rWork, rFree] = [fit.rWork.toFixed(4), fit.rFree?.toFixed(4)];
  const [dMin, dMax] = [data.dMin.toFixed(2), data.dMax.toFixed(2)];
  const { bond, angle } = restrained?.geometry ?? {};
  const details = restrained
    ? restrained.ridingHydrogens > 0 && 'Hydrogens were added in riding positions'
    : 'Rigid body';
  const remarks = [
    'REFINEMENT.',
    `  PROGRAM     : ISOBIT ${VERSION}`,
    ' DATA USED IN REFINEMENT.',
    `  RESOLUTION RANGE HIGH (ANGSTROMS) : ${dMin}`,
    `  RESOLUTION RANGE LOW  (ANGSTROMS) : ${dMax}`,
    `  NUMBER OF REFLECTIONS             : ${data.count}`,
    `  R VALUE            (WORKING SET) : ${rWork}`,
    `  FREE R VALUE                     : ${rFree ?? 'NULL'}`,
    `  FREE R VALUE TEST SET COUNT      : ${fit.free}`,
    ...(bond ? [`  BOND LENGTHS                 (A) : ${bond.rmsd.toFixed(4)}`] : []),
    ...(angle ? [`  BOND ANGLES            (DEGREES) : ${angle.rmsd.toFixed(2)}`] : []),
    ...(details ? [` OTHER REFINEMENT REMARKS: ${details.toUpperCase()}`] : []),
  ];
  const software = { name: 'isobit', version: VERSION, classification: restrained ? 'refinement' : 'phasing' };
  const categories = [
    cifPairs('refine', {
      entry_id: entryOf(model),
      pdbx_refine_id: method,
      ls_d_res_high: dMin,
      ls_d_res_low: dMax,
      ls_number_reflns_obs: data.count,
      ls_number_reflns_R_free: fit.free,
      ls_R_factor_R_work: rWork,
      ls_R_factor_R_free: rFree,
      solvent_model_param_ksol: fit.kSol.toFixed(3),
      solvent_model_param_bsol: fit.bSol.toFixed(1),
      details: details || undefined,
    }),
    cifLoop('refine_ls_restr', 'pdbx_refine_id type number dev_ideal', [
      ...(bond ? [[cifText(method), 'r_bond_refined_d', bond.count, bond.rmsd.toFixed(4)]] : []),
      ...(angle ? [[cifText(method), 'r_angle_refined_deg', angle.count, angle.rmsd.toFixed(2)]] : []),
    ]),
  ];
  return {
    [`${stem}.pdb`]: writePdb(model, remarks),
    [`${stem}.cif`]: writeMmcif(model, categories.join(''), software),
  };
}
