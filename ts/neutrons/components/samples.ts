// Samples: McStas's Incoherent and PowderN, MCViNE's assemblies, and scatterers described in TypeScript.
import { type Expr, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { sum } from '../../runtime/linalg.js';
import { DEGREE, row, type Vec3 } from '../../runtime/vec3.js';
import { type Component, type ComponentContext, defineComponent } from '../component.js';
import type { Ray } from '../ray.js';
import { nearPlane, toward, type Window } from '../samples/focusing.js';
import { type Material, materialOf, type Scatterer } from '../samples/law.js';
import { mixture } from '../samples/mixtures.js';
import { wiresOf } from '../samples/outline.js';
import { type Body, type Shape, solidOf } from '../samples/shape.js';
import { type Region, type Sampling, transport } from '../samples/transport.js';
import {
  any,
  count,
  data,
  demand,
  fixed,
  flag,
  fraction,
  notNegative,
  positive,
  type Settings,
  text,
} from '../settings.js';
import { PER_METRE } from '../units.js';
import { incoherentMaterial, POWDER, powderOf } from './materials.js';

export function sampleOf(regions: readonly Region[], sampling: Sampling): Component {
  demand(
    regions.some(({ material }) => material),
    'it holds no material',
  );
  return { outline: regions.flatMap(({ solid }) => wiresOf(solid)), trace: (ray) => transport(ray, regions, sampling) };
}

const GEOMETRY = {
  ...{
    radius: notNegative(0),
    xwidth: notNegative(0),
    yheight: notNegative(0),
    zdepth: notNegative(0),
    thickness: notNegative(0),
  },
  ...{ pack: positive(1), ...fixed({ geometry: '', concentric: 0 }) },
};

/** With a thickness it is hollow, and has lids unless it `isOpen`. */
function shapeOf({ radius, xwidth, yheight, zdepth, thickness }: Settings<typeof GEOMETRY>, isOpen: boolean): Shape {
  const isBlock = xwidth > 0 && yheight > 0 && zdepth > 0;
  demand(
    isBlock || radius > 0,
    'give radius (a sphere), radius and yheight (a cylinder), or xwidth, yheight and zdepth',
  );
  const body = (wall: number): Body => {
    const height = wall && isOpen && (!isBlock || yheight <= 2 * wall) ? 2 * yheight : yheight - 2 * wall;
    const sizes = isBlock ? [xwidth - 2 * wall, zdepth - 2 * wall, height] : [radius - wall, yheight ? height : 1];
    demand(
      sizes.every((size) => size > 0),
      'thickness leaves no hollow; 0 makes the sample solid',
    );
    if (isBlock) return { kind: 'block', width: sizes[0], thickness: sizes[1], height };
    return yheight ? { kind: 'cylinder', radius: sizes[0], height } : { kind: 'sphere', radius: sizes[0] };
  };
  return thickness ? { kind: 'difference', parts: [body(0), body(thickness)] } : body(0);
}

const upOf = ({ neighbours, index }: ComponentContext): Vec3 => row(neighbours[index].placement.axes, 1);

const incoherent = defineComponent({
  type: 'Incoherent',
  parameters: {
    ...{
      ...GEOMETRY,
      sigma_abs: notNegative(5.08),
      sigma_inc: notNegative(5.08),
      Vc: positive(13.827),
      p_interact: fraction(1),
      order: count(0, 0),
    },
    ...{ target_x: any(0), target_y: any(0), target_z: any(0), target_index: count(0, -1e4), focus_r: notNegative(0) },
    ...{
      focus_xw: notNegative(0),
      focus_yh: notNegative(0),
      focus_aw: { usual: 0, least: 0, most: 360 },
      focus_ah: { usual: 0, least: 0, most: 180 },
    },
    ...{ f_QE: fraction(0), gamma: notNegative(0), Etrans: any(0), deltaE: notNegative(0) },
  },
  make(settings, context) {
    const { focus_r, focus_xw, focus_yh, focus_aw, focus_ah, p_interact } = settings;
    demand(!focus_xw === !focus_yh && !focus_aw === !focus_ah, 'a focus needs both its width and its height');
    let window: Window | undefined = focus_r ? { radius: focus_r } : undefined;
    if (focus_xw) window = { width: focus_xw, height: focus_yh, angular: false };
    if (focus_aw) window = { width: focus_aw * DEGREE, height: focus_ah * DEGREE, angular: true };
    const given: Vec3 = [settings.target_x, settings.target_y, settings.target_z];
    const aimed =
      window && (settings.target_index || !given.some(Boolean)) ? context.target(settings.target_index || 1) : given;
    const target: Vec3 = aimed.some(Boolean) ? aimed : [0, 0, 1];
    const [scattering, absorption] = [settings.sigma_inc, settings.sigma_abs].map(
      (barns) => (PER_METRE * barns) / settings.Vc,
    );
    const material = incoherentMaterial(
      scattering,
      absorption,
      settings,
      window && ((ray) => toward(ray, target, window, upOf(context))),
    );
    // McStas forces the first collision, and later ones less and less. Their true chance serves where it is greater.
    const chance = (ray: Ray, count: Expr, trueChance: Expr): Expr =>
      select(count.eq(0), ray.number(p_interact), trueChance.max(f`${ray.number(p_interact)} / (4 * ${count} + 1)`));
    const region = { solid: solidOf(shapeOf(settings, false)), material, packing: settings.pack };
    return sampleOf([region], { order: settings.order || Infinity, chance: p_interact ? chance : undefined });
  },
});

const powderN = defineComponent({
  type: 'PowderN',
  parameters: {
    ...{
      ...GEOMETRY,
      ...POWDER,
      sigma_abs: any(0),
      sigma_inc: any(0),
      p_inc: fraction(0.1),
      p_transmit: fraction(0.1),
      p_interact: fraction(0.8),
    },
    ...{
      d_phi: { usual: 0, least: 0, most: 180 },
      tth_sign: any(0),
      ...fixed({ d_omega: 0, focus_flip: 0, target_index: 0, order: 1 }),
    },
  },
  async make(settings, context) {
    demand(settings.d_phi || !settings.tth_sign, 'tth_sign needs d_phi');
    const { coherent, incoherent } = await powderOf(settings, context);
    const focused = (part: Material, side: number): Material => ({
      ...part,
      scatter: (ray, speed) => nearPlane(ray, speed, part.scatter(ray, speed), settings.d_phi * DEGREE, side),
    });
    const parts = [coherent, incoherentMaterial(incoherent, 0)].map((part, i) =>
      settings.d_phi ? focused(part, i ? 0 : settings.tth_sign) : part,
    );
    // As in McStas, a chance of zero becomes a small one, so that nothing is left out.
    const chances = [settings.p_interact, settings.p_inc, settings.p_transmit].map((chance) => chance || 0.01);
    const material = mixture(parts, chances.slice(0, 2), coherent.absorption);
    const region = { solid: solidOf(shapeOf(settings, true)), material, packing: settings.pack };
    return sampleOf([region], { order: 1, chance: (ray) => ray.number(1 - chances[2] / sum(chances)) });
  },
});

async function regionsOf(scatterers: readonly Scatterer[], { laws }: ComponentContext): Promise<Region[]> {
  const regions: Region[] = [];
  for (const scatterer of scatterers) {
    const { shape, law, packing = 1 } = scatterer ?? {};
    demand(packing > 0 && packing < Infinity, `packing must be above 0, not ${packing}`);
    regions.push({ solid: solidOf(shape), material: law && (await materialOf(law, laws)), packing });
  }
  return regions;
}

/** Half the rays go on to each of the first orders, however thin the sample is. */
const FAVOURED_ORDERS = 3;
const favouring =
  (first: number | undefined) =>
  (ray: Ray, count: Expr, trueChance: Expr): Expr => {
    const later = select(count.lt(FAVOURED_ORDERS), trueChance.max(0.5), trueChance);
    return select(count.eq(0).and(ray.number(Number(first !== undefined))), ray.number(first ?? 0), later);
  };

const sample = defineComponent({
  type: 'Sample',
  parameters: { scatterers: data(), order: count(0, 0), p_interact: fraction(0) },
  async make({ scatterers, order, p_interact }, context) {
    demand(Array.isArray(scatterers), 'scatterers must be a list');
    return sampleOf(await regionsOf(scatterers, context), {
      order: order || Infinity,
      chance: p_interact ? favouring(p_interact) : undefined,
    });
  },
});

const sampleAssembly = defineComponent({
  type: 'Sample_assembly',
  parameters: { filename: text(), multiple_scattering: flag(), order: count(-1, -1), direct_beam: flag(1) },
  async make(settings, context) {
    const { readAssembly } = await import('../mcvine/assembly.js');
    const parts = await readAssembly(context.files, await context.locate(settings.filename), [...context.laws.keys()]);
    const regions = await regionsOf(parts, context);
    if (!settings.multiple_scattering) {
      demand(settings.order < 0 || settings.order === 1, 'order needs multiple_scattering=1');
      const [scatter, transmit] = [1, 2].map((i) => sum(parts.map(({ weights }) => weights[i] / sum(weights))));
      const chance = settings.direct_beam ? scatter / (scatter + transmit) : 1;
      return sampleOf(regions, { order: 1, chance: (ray) => ray.number(chance) });
    }
    const order = settings.order < 0 ? Math.max(...parts.map((part) => part.order)) : settings.order || Infinity;
    const sampling = { order, chance: favouring(settings.direct_beam ? undefined : 1) };
    // MCViNE's weights are not divided by the number of rays.
    const least = Math.min(...parts.map((part) => part.leastWeight));
    return {
      ...sampleOf(regions, sampling),
      trace: (ray, { rays }) => transport(ray, regions, { ...sampling, leastWeight: ray.number(least).div(rays) }),
    };
  },
});

export const SAMPLES = [incoherent, powderN, sample, sampleAssembly];
