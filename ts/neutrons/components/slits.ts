// Components that only stop rays, or that do nothing.
import { f } from '../../formula/formula.js';
import { tan } from '../../numeric/math.js';
import { defineComponent } from '../component.js';
import { any, demand, fraction, notNegative, text } from '../settings.js';
import { ARCMINUTE } from '../units.js';
import { type Aperture, isWithin, outlineOf, RECTANGLE, rectangleOf, tube } from './aperture.js';

const arm = defineComponent({ type: 'Arm', parameters: {}, make: () => ({}) });

/** isobit shows its own progress. After the source, this is a component that never takes a ray. */
const progressBar = defineComponent({
  type: 'Progress_bar',
  parameters: { profile: text(''), percent: any(10), flag_save: any(0), minutes: any(0) },
  make: (_, { neighbours }) => (neighbours.some(({ component }) => component?.source) ? { trace() {} } : {}),
});

/** NaN stands for a value that is not given, as a slit may be closed. */
function edgesOf(names: string[], width: number, low: number, high: number): [number, number] {
  const [hasWidth, hasLow, hasHigh] = [width, low, high].map((value) => !Number.isNaN(value));
  demand(
    hasLow === hasHigh && (hasWidth || hasLow),
    `give radius, or ${names[0]}, or both ${names[1]} and ${names[2]}`,
  );
  demand(!hasLow || low <= high, `${names[1]} (${low}) must not be above ${names[2]} (${high})`);
  demand(!hasLow || !hasWidth || Math.abs(high - low - width) < 1e-12, `${names.join(', ')} disagree`);
  return hasLow ? [low, high] : [-width / 2, width / 2];
}

const slit = defineComponent({
  type: 'Slit',
  parameters: {
    ...{ xmin: any(NaN), xmax: any(NaN), ymin: any(NaN), ymax: any(NaN) },
    ...{ radius: notNegative(NaN), xwidth: notNegative(NaN), yheight: notNegative(NaN) },
  },
  make({ radius, ...sides }) {
    let opening: Aperture = { radius };
    if (Number.isNaN(radius)) {
      const [xmin, xmax] = edgesOf(['xwidth', 'xmin', 'xmax'], sides.xwidth, sides.xmin, sides.xmax);
      const [ymin, ymax] = edgesOf(['yheight', 'ymin', 'ymax'], sides.yheight, sides.ymin, sides.ymax);
      opening = { xmin, xmax, ymin, ymax };
    } else demand(Object.values(sides).every(Number.isNaN), 'give radius or a rectangle, not both');
    return {
      outline: [outlineOf(opening)],
      trace(ray) {
        ray.flyToPlane();
        ray.absorb(isWithin(ray, opening).not());
        ray.take();
      },
    };
  },
});

const beamstop = defineComponent({
  type: 'Beamstop',
  parameters: { ...RECTANGLE, radius: notNegative(0) },
  make(settings) {
    const face = settings.radius ? { radius: settings.radius } : rectangleOf(settings);
    return {
      outline: [outlineOf(face)],
      trace(ray) {
        ray.if(ray.isBeforePlane.and(isWithin(ray, face, ray.positionAfter(ray.timeToPlane))), () => {
          ray.take();
          ray.absorb();
        });
      },
    };
  },
});

/** A Soller collimator, with a triangular transmission. Divergences are in minutes of arc, and 0 is open. */
const collimator = defineComponent({
  type: 'Collimator_linear',
  parameters: {
    ...{ ...RECTANGLE, xmin: any(-0.02), xmax: any(0.02), length: notNegative(0.3), transmission: fraction(1) },
    ...{ divergence: notNegative(40), divergenceV: notNegative(0) },
  },
  make(settings) {
    const opening = rectangleOf(settings);
    return {
      outline: tube([outlineOf(opening), outlineOf(opening, settings.length)]),
      trace(ray) {
        const { length, transmission } = ray.numbers(settings);
        const arrived = ray.all;
        ray.flyToPlane();
        ray.absorb(isWithin(ray, opening).not());
        const { velocity } = ray;
        const duration = length.div(velocity[2]);
        const collimate = (): void => {
          ray.fly(duration);
          ray.absorb(isWithin(ray, opening).not());
          [settings.divergence, settings.divergenceV].forEach((minutes, axis) => {
            const slope = ray.number(tan(minutes * ARCMINUTE));
            ray.if(slope.gt(0), () => {
              const open = f`1 - abs(${velocity[axis]} / ${velocity[2]}) / ${slope}`;
              ray.absorb(open.lt(0));
              ray.weight = ray.weight.mul(transmission).mul(open);
              ray.take();
            });
          });
        };
        // McStas hands a ray that flies backward on as it arrived.
        ray.if(duration.ge(0), collimate, () => (ray.all = arrived));
      },
    };
  },
});

export const SLITS = [arm, progressBar, slit, beamstop, collimator];
