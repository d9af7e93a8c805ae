// An instrument as plain data, and where its components stand.
import { InputError } from '../base/errors.js';
import {
  add,
  apply,
  DEGREE,
  IDENTITY,
  type Mat3,
  multiply,
  rotation,
  subtract,
  transpose,
  type Vec3,
} from '../numeric/vec3.js';
import type { Expression } from './text/expression.js';

/** One line of an instrument. The beam runs along z, and y is up. */
export interface PlacedComponent {
  name: string;
  /** As in "Guide". */
  type: string;
  parameters?: Record<string, unknown>;
  /** In metres, in the frame of the earlier component `relative`, or else in the laboratory's. */
  at?: Vec3;
  relative?: string;
  /** Degrees about x, then the new y, then the new z. */
  rotated?: Vec3;
  /** What the rotation starts from, where that is not `relative`. Null is the laboratory. */
  rotatedRelative?: string | null;
  /** A condition in C on x, y, z, vx, vy, vz, t, sx, sy, sz and p. Other rays pass the component by. */
  when?: string;
  /** Of neighbours in one group, a ray meets the first that takes it, and is lost if none does. */
  group?: string;
  /** Each ray that arrives is traced this many times from here on, with its weight shared. */
  split?: number;
}

export interface Instrument {
  name: string;
  components: readonly PlacedComponent[];
}

/** A component as a file gives it: with its line, and its condition parsed. */
export interface Entry extends Omit<PlacedComponent, 'when'> {
  when?: string | Expression;
  place?: string;
  /** In McStas, a GROUP whose first member is switched off by WHEN is skipped by the rays that the component before it took. */
  inheritsTaken?: boolean;
}

/** A point r of the frame is origin + axes·r outside it. */
export interface Frame {
  origin: Vec3;
  axes: Mat3;
}

/** Frames with equal `orientation` are parallel whatever the instrument's numbers are. */
export interface Placement extends Frame {
  orientation: number;
}

export const LABORATORY: Placement = { origin: [0, 0, 0], axes: IDENTITY, orientation: 0 };

export const outOf = (frame: Frame, point: Vec3): Vec3 => add(frame.origin, apply(frame.axes, point));
export const into = (frame: Frame, point: Vec3): Vec3 => apply(transpose(frame.axes), subtract(point, frame.origin));

/** McStas's ROTATED. */
export const turned = ([x, y, z]: Vec3): Mat3 =>
  multiply(multiply(rotation([1, 0, 0], x * DEGREE), rotation([0, 1, 0], y * DEGREE)), rotation([0, 0, 1], z * DEGREE));

export const isVector = (value: unknown): value is Vec3 =>
  Array.isArray(value) && value.length === 3 && value.every(Number.isFinite);

export const faultOf = ({ place, name, type }: Entry, message: string): InputError =>
  new InputError(`${place ? `${place}: ` : ''}component ${name} (${type}): ${message}`);

const KEYS = ['name', 'type', 'parameters', 'at', 'relative', 'rotated', 'rotatedRelative', 'when', 'group', 'split'];
const MAX_SPLIT = 100_000;
/** A long guide that is cut into pieces has some hundreds. */
const MAX_COMPONENTS = 20_000;
/** In metres. Further out, a position is no longer known to a nanometre. */
const MAX_DISTANCE = 1e6;

/** Checks the shape of an instrument that a program gave. */
export function entriesOf(instrument: Instrument): Entry[] {
  if (typeof instrument?.name !== 'string' || !Array.isArray(instrument.components))
    throw new InputError('instrument must name a .instr file, or be an object with a name and a list of components');
  return instrument.components.map((component: PlacedComponent, i) => {
    if (typeof component?.name !== 'string' || typeof component.type !== 'string')
      throw new InputError(`component ${i + 1} of ${instrument.name} needs a name and a type`);
    const unknown = Object.keys(component).find((key) => !KEYS.includes(key));
    if (unknown) throw faultOf(component, `there is no key "${unknown}"; its values belong under "parameters"`);
    if (!['string', 'undefined'].includes(typeof component.when)) throw faultOf(component, 'when must be text');
    return component;
  });
}

export function place(entries: readonly Entry[]): Placement[] {
  if (entries.length > MAX_COMPONENTS)
    throw faultOf(entries[MAX_COMPONENTS], `an instrument may have at most ${MAX_COMPONENTS} components`);
  const placed = new Map<string, Placement>();
  return entries.map((entry, i) => {
    const { name, at = [0, 0, 0], rotated, split = 1, group } = entry;
    const frameOf = (other?: string | null): Placement => {
      if (other === undefined || other === null) return LABORATORY;
      if (!placed.has(other)) throw faultOf(entry, `it is placed relative to ${other}, which does not come before it`);
      return placed.get(other)!;
    };
    if (!/^[A-Za-z_]\w*$/.test(name)) throw faultOf(entry, 'a name may have only letters, digits and "_"');
    if (placed.has(name)) throw faultOf(entry, 'the name is already taken');
    if (!isVector(at) || !isVector(rotated ?? at))
      throw faultOf(entry, 'a position or rotation must be three finite numbers');
    if (!Number.isInteger(split) || split < 1 || split > MAX_SPLIT)
      throw faultOf(entry, `SPLIT must be a whole number from 1 to ${MAX_SPLIT}, not ${split}`);
    if (
      group !== undefined &&
      entries[i - 1]?.group !== group &&
      entries.findIndex((other) => other.group === group) < i
    )
      throw faultOf(entry, `the members of GROUP ${group} must follow one another`);
    const parent = frameOf(entry.relative);
    const base = rotated && entry.rotatedRelative !== undefined ? frameOf(entry.rotatedRelative) : parent;
    const placement = rotated
      ? { origin: outOf(parent, at), axes: multiply(base.axes, turned(rotated)), orientation: i + 1 }
      : { ...parent, origin: outOf(parent, at) };
    if (placement.origin.some((coordinate) => Math.abs(coordinate) > MAX_DISTANCE))
      throw faultOf(entry, `it stands more than ${MAX_DISTANCE} m from the origin`);
    placed.set(name, placement);
    return placement;
  });
}
