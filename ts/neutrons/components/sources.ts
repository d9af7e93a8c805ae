// Sources that draw their rays: Source_simple, Source_div and Moderator.
import { type Expr, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { sin } from '../../numeric/math.js';
import { DEGREE, norm, row, type Vec3 } from '../../numeric/vec3.js';
import { type ComponentContext, defineComponent } from '../component.js';
import { LABORATORY } from '../instrument.js';
import type { Ray } from '../ray.js';
import { count, demand, demandOrder, flag, notNegative, positive } from '../settings.js';
import { FULL_WIDTH, K2V, TURN, VS2E } from '../units.js';
import { across, combined, dot, minus, times, unit, type Vector, vectorOf } from '../vector.js';
import { type Aperture, centred, outlineOf } from './aperture.js';

/** Fluxes are per cm². */
const PER_SQUARE_METRE = 1e4;

const areaOf = (face: Aperture): number =>
  'radius' in face ? Math.PI * face.radius * face.radius : 4 * face.xmax * face.ymax;

/** Uniform from −half to half. */
const within = (ray: Ray, half: Expr): Expr => ray.uniform().sub(0.5).mul(half.mul(2));

function startOn(ray: Ray, face: Aperture): void {
  if ('radius' in face) {
    const [radius, angle] = [ray.uniform().sqrt().mul(ray.number(face.radius)), ray.uniform().mul(TURN)];
    ray.position = [radius.mul(angle.cos()), radius.mul(angle.sin()), 0];
  } else ray.position = [within(ray, ray.number(face.xmax)), within(ray, ray.number(face.ymax)), 0];
}

interface Focus {
  centre: Vec3;
  width: number;
  height: number;
  /** The laboratory's vertical in the source's frame, where the source is rotated. The focus stands upright. */
  up?: Vec3;
}

function focusOf(
  settings: Record<'dist' | 'focus_xw' | 'focus_yh' | 'target_index', number>,
  context: ComponentContext,
): Focus {
  const centre: Vec3 = settings.dist ? [0, 0, settings.dist] : context.target(settings.target_index);
  demand(centre[2] > 0, 'give dist, or a target_index whose component lies ahead of the source');
  const { orientation, axes } = context.neighbours[context.index].placement;
  const up = orientation === LABORATORY.orientation ? undefined : row(axes, 1);
  return { centre, width: settings.focus_xw, height: settings.focus_yh, up };
}

const solidAngleOf = ({ centre, width, height }: Focus): number => (width * height) / (norm(centre) * norm(centre));

/**
 * A direction to a uniform point of the focus, and the solid angle that it stands for, by Lambert's law. As in McStas, a
 * focus off the axis takes the place of the source's normal, and its distance that of the path's length along z.
 */
function aim(ray: Ray, focus: Focus): [Vector, Expr] {
  const { width, height } = ray.numbers(focus);
  // Along the axis, most terms fold away.
  const isAhead = focus.centre[0] === 0 && focus.centre[1] === 0;
  const centre = vectorOf((i) => (isAhead && i < 2 ? 0 : ray.number(focus.centre[i])));
  const normal = isAhead ? vectorOf((i) => Number(i === 2)) : unit(centre);
  const { up } = focus;
  const vertical = vectorOf((i) => (up ? ray.number(up[i]) : Number(i === 1)));
  const [side, rising] = across(normal, vertical);
  const point = combined([1, centre], [within(ray, width.div(2)), side], [within(ray, height.div(2)), rising]);
  const path = minus(point, ray.position);
  const inverse = f`1 / sqrt(${dot(path, path)})`;
  const direction = times([path[0], path[1], isAhead ? centre[2] : ray.number(norm(focus.centre))], inverse);
  return [direction, f`${width} * ${height} * (${dot(path, normal)} * ${inverse}^2)^2`];
}

const BAND = {
  E0: notNegative(0),
  dE: notNegative(0),
  lambda0: notNegative(0),
  dlambda: notNegative(0),
  gauss: flag(),
};
type Band = Record<keyof typeof BAND, number>;

/** The middle and half width, in Å or else in meV. */
function bandOf({ E0, dE, lambda0, dlambda }: Band): [number, number] {
  demand(lambda0 || E0, 'give lambda0 or E0');
  demand(lambda0 ? dlambda || !dE : !dlambda, 'dlambda goes with lambda0, and dE with E0');
  demand(lambda0 ? dlambda < lambda0 : dE < E0, lambda0 ? 'dlambda must be below lambda0' : 'dE must be below E0');
  return lambda0 ? [lambda0, dlambda] : [E0, dE];
}

function speedIn(ray: Ray, band: Band): Expr {
  const [middle, half] = bandOf(band).map((value) => ray.number(value));
  const value = middle.add(band.gauss ? ray.normal().mul(half) : within(ray, half));
  // In McStas, a Gaussian's negative wavelengths fly backward.
  if (band.gauss) ray.absorb(band.lambda0 ? value.eq(0) : value.le(0));
  return band.lambda0 ? f`${TURN * K2V} / ${value}` : value.mul(1 / VS2E).sqrt();
}

const sourceSimple = defineComponent({
  type: 'Source_simple',
  parameters: {
    ...{ radius: notNegative(0.1), xwidth: notNegative(0), yheight: notNegative(0), dist: notNegative(0) },
    ...{
      focus_xw: positive(0.045),
      focus_yh: positive(0.12),
      target_index: count(1, -1e4),
      flux: notNegative(1),
      ...BAND,
    },
  },
  make(settings, context) {
    const { radius, xwidth, yheight, flux } = settings;
    demand(xwidth ? yheight : radius && !yheight, 'give both xwidth and yheight, or else radius');
    const [face, focus] = [xwidth ? centred(xwidth, yheight) : { radius }, focusOf(settings, context)];
    const band = 2 * bandOf(settings)[1] || 1;
    // Without a flux, McStas gives the share of a source of one neutron a second.
    const perSteradian = flux ? flux * PER_SQUARE_METRE * areaOf(face) * band : 1 / (2 * TURN);
    return {
      source: { intensity: perSteradian * solidAngleOf(focus) },
      outline: [outlineOf(face)],
      trace(ray, { rays }) {
        startOn(ray, face);
        const [direction, solidAngle] = aim(ray, focus);
        ray.velocity = times(direction, speedIn(ray, { ...settings, gauss: flux && settings.gauss }));
        ray.weight = solidAngle.mul(ray.number(perSteradian).div(rays));
      },
    };
  },
});

const sourceDiv = defineComponent({
  type: 'Source_div',
  parameters: {
    xwidth: positive(),
    yheight: positive(),
    focus_aw: positive(),
    focus_ah: positive(),
    flux: positive(1),
    ...BAND,
  },
  make(settings) {
    demand(Math.max(settings.focus_aw, settings.focus_ah) < 180, 'focus_aw and focus_ah must be below 180');
    const face = centred(settings.xwidth, settings.yheight);
    const angles = [settings.focus_aw * DEGREE, settings.focus_ah * DEGREE];
    const solidAngle = angles[0] * 2 * sin(angles[1] / 2);
    const intensity = settings.flux * PER_SQUARE_METRE * areaOf(face) * (2 * bandOf(settings)[1] || 1) * solidAngle;
    return {
      source: { intensity },
      outline: [outlineOf(face)],
      trace(ray, { rays }) {
        startOn(ray, face);
        const slopes = angles.map((full) => {
          const angle = settings.gauss
            ? ray.normal().mul(ray.number(full / FULL_WIDTH))
            : within(ray, ray.number(full / 2));
          return angle.sin().div(angle.cos());
        });
        ray.velocity = times(unit(vectorOf((i) => slopes[i] ?? 1)), speedIn(ray, settings));
        ray.weight = ray.number(intensity).div(rays);
      },
    };
  },
});

const moderator = defineComponent({
  type: 'Moderator',
  parameters: {
    ...{ radius: positive(0.07), Emin: notNegative(), Emax: positive(), dist: notNegative(0), flux: positive(1) },
    ...{ focus_xw: positive(0.02), focus_yh: positive(0.02), target_index: count(1, -1e4) },
    ...{ t0: notNegative(37.15), Ec: notNegative(9), gamma: positive(39.1) },
  },
  make(settings, context) {
    demandOrder(settings, 'Emin', 'Emax');
    const face = { radius: settings.radius };
    const dist = settings.dist || norm(context.target(settings.target_index));
    const focus = focusOf({ ...settings, dist }, context);
    const perSteradian = settings.flux * PER_SQUARE_METRE * areaOf(face) * (settings.Emax - settings.Emin);
    return {
      source: { intensity: perSteradian * solidAngleOf(focus) },
      outline: [outlineOf(face)],
      trace(ray, { rays }) {
        const { Emin, Emax, t0, Ec, gamma } = ray.numbers(settings);
        startOn(ray, face);
        const [direction, solidAngle] = aim(ray, focus);
        const energy = f`${Emin} + (${Emax} - ${Emin}) * ${ray.uniform()}`;
        const decay = select(energy.lt(Ec), t0, f`${t0} / (1 + ((${energy} - ${Ec}) * (1 / ${gamma}))^2)`);
        ray.velocity = times(direction, energy.mul(1 / VS2E).sqrt());
        ray.time = f`-1e-6 * ${decay} * log(${ray.uniform()})`;
        ray.weight = solidAngle.mul(ray.number(perSteradian).div(rays));
        ray.take();
      },
    };
  },
});

export const SOURCES = [sourceSimple, sourceDiv, moderator];
