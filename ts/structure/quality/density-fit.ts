// The real-space correlation of each residue: of the 2mFo − DFc map with the model's own, around its atoms.
import { clamp } from '../../numeric/linalg.js';
import { cellGrid } from '../building/cell-maps.js';
import { densityFitEngine } from '../building/engines.js';
import { Crystal } from '../crystal.js';
import { mapEngine } from '../engines.js';
import { triple } from '../grid.js';
import { hostCoefficients, NO_PEAKS } from '../maps.js';
import { type Model, isHydrogen, positionOf } from '../model.js';
import type { Scaled } from '../scale.js';

/** In ångströms. It takes in an atom's image, which widens with the resolution. */
const radiusAt = (dMin: number): number => clamp(0.5 + 0.55 * dMin, 1.2, 2.5);

/** For each residue. `levels` are the mean of 2mFo − DFc there, in σ. */
export async function densityFit(
  crystal: Crystal,
  { atoms, residues }: Model,
  scaled: Scaled,
): Promise<Record<'correlations' | 'levels', Float32Array>> {
  const { runtime, data, symmetry, hkl } = crystal;
  const { best, modelled } = await hostCoefficients(crystal, scaled);
  const grid = cellGrid(data);
  const params = {
    grid,
    symmetry,
    dMin: data.dMin,
    box: { origin: triple(() => 0), size: grid.size },
    peakLevel: NO_PEAKS,
  };
  using observed = await runtime.call(mapEngine, params, { hkl, coefficients: best });
  using ofModel = await runtime.call(mapEngine, params, { hkl, coefficients: modelled });

  const xyz: number[] = [];
  const groupStarts = new Int32Array(residues.length + 1);
  residues.forEach(({ first, end }, r) => {
    for (let atom = first; atom < end; atom++)
      if (!isHydrogen(atoms.element[atom])) xyz.push(...positionOf(atoms, atom));
    groupStarts[r + 1] = xyz.length / 3;
  });
  const inputs = { observed: observed.values, modelled: ofModel.values, xyz: Float64Array.from(xyz), groupStarts };
  const { correlations, levels } = await runtime.evaluate(
    densityFitEngine,
    { grid, radius: radiusAt(data.dMin) },
    inputs,
  );
  return { correlations, levels: levels.map((level) => level / observed.rms) };
}
