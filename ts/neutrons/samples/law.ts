// What a scattering law is.
import { InputError } from '../../base/errors.js';
import { type Expr, real, type Value } from '../../formula/expression.js';
import type { Ray } from '../ray.js';
import { demand, explained, type ParameterTable, type Settings, settingsOf } from '../settings.js';
import { times, type Vector } from '../vector.js';
import type { Shape } from './shape.js';

/** A law by its type, with its parameters beside it. */
export interface Law {
  type: string;
  [parameter: string]: unknown;
}

export interface Scatterer {
  shape: Shape;
  /** Without one it is a void, which clears the scatterers after it. */
  law?: Law;
  /** Scales its scattering and its absorption. */
  packing?: number;
}

/** One draw from a law. What is left out does not change. */
export interface Scattering {
  /** Of the angle through which the ray turns. The azimuth is then uniform. */
  cosine?: Value;
  /** Says that `cosine` is uniform, so that it may be measured from any direction. */
  isotropic?: boolean;
  /** In place of `cosine`, a unit vector. */
  direction?: Vector;
  speed?: Value;
  /** The law's density over the density that was drawn from. Zero loses the ray. */
  weight?: Value;
  /** Multiplies the spin. */
  spin?: Value;
}

export interface Material {
  /** Per metre, at 2200 m/s. */
  absorption: number;
  /** @internal Per metre, in place of `absorption`, where that does not go as 1/v. */
  absorptionAt?(ray: Ray, speed: Expr): Expr;
  /** Per metre. */
  scattering: number | ((ray: Ray, speed: Expr) => Expr);
  scatter(ray: Ray, speed: Expr): Scattering;
}

export interface LawType<Table extends ParameterTable = ParameterTable> {
  type: string;
  parameters: Table;
  /** `materialOf` serves laws that are made of others. */
  make(settings: Settings<Table>, materialOf: (law: Law) => Promise<Material>): Material | Promise<Material>;
}

export const defineLaw = <Table extends ParameterTable>(definition: LawType<Table>): LawType =>
  definition as unknown as LawType;

/** Each is drawn from at every collision, so the kernel grows with them. */
const MOST_LAWS = 100;

export function materialOf(whole: Law, laws: ReadonlyMap<string, LawType>): Promise<Material> {
  let count = 0;
  async function make(law: Law): Promise<Material> {
    const { type, place, ...given } = law ?? {};
    const definition = laws.get(type);
    demand(definition, `there is no scattering law "${type}"; there are ${[...laws.keys()].join(', ')}`);
    count++;
    demand(count <= MOST_LAWS, `a scatterer may have at most ${MOST_LAWS} laws`);
    return explained(
      (message) => new InputError(`${place ?? `the law ${type}`}: ${message}`),
      () => definition.make(settingsOf(definition.parameters, given), make),
    );
  }
  return make(whole);
}

export const scatteringOf = ({ scattering }: Material, ray: Ray, speed: Expr): Expr =>
  typeof scattering === 'number' ? ray.number(scattering) : scattering(ray, speed);

/** The draw of choice i, the first for which `isBefore(i + 1)`. The turn itself is left for all of them to share. */
export function chosenScattering(
  ray: Ray,
  speed: Expr,
  choices: readonly (() => Scattering)[],
  isBefore: (index: number) => Expr,
): Scattering {
  if (choices.length === 1) return choices[0]();
  const usual = { cosine: real(1), speed, weight: real(1), spin: real(1) };
  const keys = Object.keys(usual) as (keyof typeof usual)[];
  const variables = keys.map((key) => ray.variable(usual[key]));
  const changed = new Set<string>();
  function choose(from: number, to: number): void {
    const middle = (from + to) >> 1;
    if (to - from > 1)
      return ray.if(
        isBefore(middle),
        () => choose(from, middle),
        () => choose(middle, to),
      );
    const drawn = choices[from]();
    if (drawn.direction) ray.velocity = times(drawn.direction, speed);
    keys.forEach((key, i) => {
      if (drawn[key] === undefined) return;
      variables[i].value = drawn[key];
      changed.add(key);
    });
  }
  choose(0, choices.length);
  return Object.fromEntries(keys.flatMap((key, i) => (changed.has(key) ? [[key, variables[i].value]] : [])));
}
