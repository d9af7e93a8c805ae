// Samples of many scatterings: McStas's Incoherent, MCViNE's assemblies, and scatterers described in TypeScript.
import { type Expr, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { sum } from '../../numeric/linalg.js';
import { DEGREE, row, type Vec3 } from '../../numeric/vec3.js';
import { type Component, type ComponentContext, defineComponent } from '../component.js';
import type { Ray } from '../ray.js';
import { toward, type Window } from '../samples/focusing.js';
import { materialOf, type Scatterer } from '../samples/law.js';
import { type Span, spanOfBody } from '../samples/crossing.js';
import { anyDirection } from '../samples/laws/draws.js';
import { wiresOf } from '../samples/outline.js';
import { type Body, type Shape, solidOf } from '../samples/shape.js';
import { type Exits, type Region, type Sampling, transport } from '../samples/transport.js';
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
import { incoherentMaterial, SPIN_INCOHERENT } from './materials.js';

export function sampleOf(regions: readonly Region[], sampling: Sampling): Component {
  demand(
    regions.some(({ material }) => material),
    'it holds no material',
  );
  return { outline: regions.flatMap(({ solid }) => wiresOf(solid)), trace: (ray) => transport(ray, regions, sampling) };
}

export const GEOMETRY = {
  ...{
    radius: notNegative(0),
    xwidth: notNegative(0),
    yheight: notNegative(0),
    zdepth: notNegative(0),
    thickness: notNegative(0),
  },
  ...{ pack: positive(1), concentric: flag(), ...fixed({ geometry: '' }) },
};

/** Its outside, and with a thickness its hollow. That has lids unless it `isOpen`. */
export function bodiesOfSample(settings: Settings<typeof GEOMETRY>, isOpen: boolean): Body[] {
  const { radius, xwidth, yheight, zdepth, thickness } = settings;
  const isBlock = xwidth > 0 && yheight > 0 && zdepth > 0;
  demand(
    isBlock || radius > 0,
    'give radius (a sphere), radius and yheight (a cylinder), or xwidth, yheight and zdepth',
  );
  const body = (wall: number): Body => {
    const height = isOpen && (!isBlock || yheight <= 2 * wall) ? yheight : yheight - 2 * wall;
    const least = isBlock ? Math.min(xwidth, zdepth) - 2 * wall : radius - wall;
    demand(least > 0 && (height > 0 || !yheight), 'thickness leaves no hollow; 0 makes the sample solid');
    if (isBlock) return { kind: 'block', width: xwidth - 2 * wall, thickness: zdepth - 2 * wall, height };
    return yheight ? { kind: 'cylinder', radius: radius - wall, height } : { kind: 'sphere', radius: radius - wall };
  };
  return thickness ? [body(0), body(thickness)] : [body(0)];
}

export const shapeOf = (parts: Body[]): Shape => (parts.length > 1 ? { kind: 'difference', parts } : parts[0]);

/** The laboratory's vertical, in the component's frame. */
export const upOf = ({ neighbours, index }: ComponentContext): Vec3 => row(neighbours[index].placement.axes, 1);

/** In metres. A ray with less material ahead stands on the surface, and is inside only by rounding. */
const ON_SURFACE = 1e-9;

/** The last flight in McStas's Incoherent, with two quirks that a second sample in the same place brings out. */
function incoherentExit(ray: Ray, exits: Exits, count: Expr, settings: Record<'order' | 'p_interact', number>): Expr {
  const { order, p_interact } = ray.numbers({ order: settings.order, p_interact: settings.p_interact });
  // McStas lets every ray on the surface pass, but weights it as if only some had.
  const isOnSurface = f`${count} == 0 && ${exits.material} > 0 && ${exits.material} * ${ray.speed} < ${ON_SURFACE}`;
  ray.weight = select(isOnSurface, f`${ray.weight} / (1 - ${p_interact})`, ray.weight);
  // It moves a ray on only by its path in the walls, which stops short by the width of the hollow.
  return select(count.gt(0).and(order.gt(0)), exits.material, exits.materialWithoutVoids);
}

/** What McStas keeps of a `concentric` sample: a line up to the hollow, even where that lies behind the ray. */
const firstWall = ([outside, hollow]: Span[]): Span => [
  outside[0],
  select(hollow[0].lt(hollow[1]), hollow[0], outside[1]),
];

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
    const { type, name, placement } = context.neighbours[context.index - 1] ?? {};
    if (
      type === 'Incoherent' &&
      p_interact &&
      `${placement.origin}` === `${context.neighbours[context.index].placement.origin}`
    )
      context.warn(
        `${context.name} and ${name} share a place. As in McStas, rays that the first leaves on a surface of the second may be counted too often or lost; a Union has no such fault.`,
      );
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
    const material = incoherentMaterial(scattering, absorption, settings, (ray) => ({
      ...(window ? toward(ray, target, window, upOf(context)) : anyDirection(ray)),
      spin: SPIN_INCOHERENT,
    }));
    // McStas forces the first collision, and later ones less and less. Their true chance serves where it is greater.
    const chance = (ray: Ray, count: Expr, trueChance: Expr): Expr =>
      select(count.eq(0), ray.number(p_interact), trueChance.max(f`${ray.number(p_interact)} / (4 * ${count} + 1)`));
    const bodies = bodiesOfSample(settings, false);
    const region = { solid: solidOf(shapeOf(bodies)), material, packing: settings.pack };
    const sampling: Sampling = {
      order: settings.order || Infinity,
      chance: p_interact ? chance : undefined,
      absorbsAtEarlierSpeed: Boolean(settings.deltaE || settings.f_QE),
      lastFlight: (ray, exits, count) => incoherentExit(ray, exits, count, settings),
    };
    const whole = sampleOf([region], sampling);
    if (!settings.concentric || bodies[1]?.kind !== 'cylinder') return whole;
    const spansOf = (ray: Ray): Span[] =>
      bodies.map((body) => spanOfBody(body, ray.position, ray.velocity, (value) => ray.number(value)));
    const span = (ray: Ray): Span => firstWall(spansOf(ray));
    return {
      ...whole,
      trace: (ray) =>
        ray.if(
          spansOf(ray)[0][0].ge(0),
          () => transport(ray, [{ ...region, solid: solidOf(bodies[0]) }], { ...sampling, span }),
          () => transport(ray, [region], sampling),
        ),
    };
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

export const SAMPLES = [incoherent, sample, sampleAssembly];
