// The materials of McStas's samples.
import { type Expr, real, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { readText } from '../../io/compression.js';
import type { ComponentContext } from '../component.js';
import type { Ray } from '../ray.js';
import type { Material } from '../samples/law.js';
import { anyAngle, anyDirection } from '../samples/laws/draws.js';
import { powderMaterial } from '../samples/laws/powder-average.js';
import { parsePowderFile, type PowderFile } from '../samples/powder-lines.js';
import { any, demand, fixed, flag, notNegative, positive, type Settings, text } from '../settings.js';
import { PER_METRE, VS2E } from '../units.js';

/** Avogadro's number, in the units that turn g/mol and g/cm³ into Å³. */
const AVOGADRO = 0.602214199;
/** Two in three of the spins flip. */
export const SPIN_INCOHERENT = -1 / 3;

/** A share f_QE of the rays gets a Lorentzian change of energy. Otherwise deltaE spreads the loss Etrans. */
type Broadening = Partial<Record<'f_QE' | 'gamma' | 'Etrans' | 'deltaE', number>>;

export function incoherentMaterial(
  scattering: number,
  absorption: number,
  { f_QE = 0, gamma = 0, Etrans = 0, deltaE = 0 }: Broadening = {},
  turn = anyDirection,
): Material {
  const gain = (ray: Ray): Expr =>
    deltaE
      ? f`${ray.number(deltaE)} * ${anyAngle(ray)} - ${ray.number(Etrans)}`
      : select(ray.uniform().lt(ray.number(f_QE)), f`${ray.number(gamma)} * tan(pi / 2 * ${anyAngle(ray)})`, 0);
  return {
    scattering,
    absorption,
    scatter(ray, speed) {
      const drawn = turn(ray);
      if (!deltaE && !f_QE) return drawn;
      const squared = speed.square().add(gain(ray).mul(1 / VS2E));
      return { ...drawn, speed: squared.max(0).sqrt(), weight: real(squared.gt(0)).mul(drawn.weight ?? 1) };
    },
  };
}

export const POWDER = {
  ...{
    reflections: text(''),
    Vc: notNegative(0),
    delta_d_d: any(0),
    DW: notNegative(0),
    nb_atoms: positive(1),
    barns: flag(1),
  },
  ...{ density: notNegative(0), weight: notNegative(0), Strain: any(0), ...fixed({ format: 0 }) },
};

/** The lines, and per metre the incoherent scattering. Parameters that are zero come from the file. */
export async function powderOf(
  settings: Settings<typeof POWDER> & { sigma_abs: number; sigma_inc: number },
  { files, locate }: ComponentContext,
): Promise<{ coherent: Material; incoherent: number }> {
  demand(
    !/\.(ncmat|cif)\b|::/i.test(settings.reflections),
    'NCrystal and CIF files are not supported: give a .laz or .lau list',
  );
  const path = settings.reflections && (await locate(settings.reflections));
  const file: PowderFile = path ? parsePowderFile(await readText(files, path), path) : { lines: [] };
  const units = settings.nb_atoms > 1 ? settings.nb_atoms : (file.units ?? 1);
  const mass = units * (settings.weight || file.weight || NaN);
  const volume =
    settings.Vc || file.volume || mass / (AVOGADRO * (settings.density || file.density || NaN)) || file.cellVolume;
  demand(volume !== undefined && volume > 0, 'give Vc, or density and weight, as the file has none');
  const perMetre = (given: number, listed = 0): number => (PER_METRE * units * Math.max(given || listed, 0)) / volume;
  const perBarn = settings.barns ? 1 : 0.01;
  const usualWidth = settings.delta_d_d < 0 ? (file.width ?? 0) : settings.delta_d_d;
  // A column of the file holds over DW and delta_d_d, but Strain holds over its column.
  const lines = file.lines.map(({ q, strength, debyeWaller, width, strain }) => ({
    q: q * (1 - 1e-6 * (settings.Strain || strain || 0)),
    strength: strength * perBarn * (debyeWaller ?? (settings.DW || file.debyeWaller || 1)),
    width: Math.max(width ?? usualWidth, 0),
  }));
  return {
    coherent: powderMaterial(lines, volume, perMetre(settings.sigma_abs, file.absorption)),
    incoherent: perMetre(settings.sigma_inc, file.incoherent),
  };
}
