// NeXus on top of HDF5: classes, units and chains of transformations. Its beam runs along +z, and y is up.
import { InputError } from '../../../base/errors.js';
import type { Hdf5Object } from '../../../io/hdf5/object.js';
import { DEGREE, norm, scale, unit, type Vec3 } from '../../../numeric/vec3.js';
import type { Axis } from '../axes.js';
import { positive, type ImageHeader } from '../header.js';

const MAX_CHAIN = 64;

/** In millimetres or degrees. */
const UNITS: [RegExp, number][] = [
  [/^(m|met(er|re)s?)$/, 1000],
  [/^(cm|centimet(er|re)s?)$/, 10],
  [/^(mm|millimet(er|re)s?)$/, 1],
  [/^([uµμ]m|microns?|micromet(er|re)s?)$/, 1e-3],
  [/^(nm|nanomet(er|re)s?)$/, 1e-6],
  [/^(a|å|[aå]ngstr(o|oe|ö)ms?)$/, 1e-7],
  [/^(pm|picomet(er|re)s?)$/, 1e-9],
  [/^(°|deg|degrees?)$/, 1],
  [/^(rad|radians?)$/, 1 / DEGREE],
  [/^mrad$/, 1e-3 / DEGREE],
];

/** From NeXus's frame to imgCIF's, and back. */
export const turnAround = ([x, y, z]: readonly number[]): Vec3 => [0 - x, y, 0 - z];

export const textOf = (values: readonly (number | string)[] | undefined): string | undefined =>
  typeof values?.[0] === 'string' ? values[0].trim() : undefined;

export async function numbersOf(field: Hdf5Object | undefined): Promise<number[]> {
  return ((await field?.values()) ?? []).map((value) => (value === '' ? NaN : Number(value)));
}

/** The setting of something that may have one for each frame. */
export const settingAt = (settings: readonly number[], frame: number): number =>
  settings[Math.min(frame, settings.length - 1)] ?? 0;

/** A part of the experiment, which a file may let change from frame to frame. */
export interface Varying {
  /** Values for each frame, and by how much they may wander within one sweep. */
  tracks: { settings: readonly number[]; tolerance: number }[];
  /** For the frames from `first` to before `end`. */
  headerAt(first: number, end: number): Partial<ImageHeader>;
}

export const steady = (header: Partial<ImageHeader>): Varying => ({ tracks: [], headerAt: () => header });

export const chainAt = (chain: readonly Transformation[], frame: number): Transformation[] =>
  chain.map((link) => ({ ...link, setting: settingAt(link.settings, frame) }));

export async function childrenOfClass(group: Hdf5Object | undefined, className: string): Promise<Hdf5Object[]> {
  const found: Hdf5Object[] = [];
  for (const name of (await group?.links())?.keys() ?? []) {
    const child = await group?.get(name);
    if (child && textOf(await child.attribute('NX_class')) === className) found.push(child);
  }
  return found;
}

/** The child with the usual name, or else the first of the class. */
export const childOfClass = async (
  group: Hdf5Object | undefined,
  className: string,
  usualName: string,
): Promise<Hdf5Object | undefined> => (await group?.get(usualName)) ?? (await childrenOfClass(group, className))[0];

/** Undefined where the attribute is absent or empty. */
export async function unitOf(field: Hdf5Object, attribute = 'units'): Promise<number | undefined> {
  const name = textOf(await field.attribute(attribute));
  if (!name) return undefined;
  const factor = UNITS.find(([pattern]) => pattern.test(name.toLowerCase()))?.[1];
  if (factor === undefined) throw new InputError(`${field.name}: the unit "${name}" is unknown`);
  return factor;
}

/** In millimetres or degrees. `assumed` is the size of the unit of a field that names none. */
export async function measures(field: Hdf5Object | undefined, assumed = 1): Promise<number[]> {
  const factor = (field && (await unitOf(field))) ?? assumed;
  return (await numbersOf(field)).map((value) => value * factor);
}

export interface Transformation extends Axis {
  /** One for each frame if it moves. */
  settings: number[];
  /** The group that holds it under `name`. */
  parent: Hdf5Object | undefined;
}

async function readTransformation(
  field: Hdf5Object,
  name: string,
  parent: Hdf5Object | undefined,
): Promise<Transformation> {
  const triple = async (attribute: string): Promise<Vec3> => {
    const [x = 0, y = 0, z = 0] = (await field.attribute(attribute)).map(Number);
    return turnAround([x, y, z]);
  };
  const rotates = textOf(await field.attribute('transformation_type')) === 'rotation';
  const vector = await triple('vector');
  const length = positive(norm(vector));
  // Some writers put a translation's length into its vector.
  const settings = (await measures(field)).map((value) => (rotates ? value : value * norm(vector)));
  if (!length && (rotates || !Number.isFinite(norm(vector))) && settings.some(Boolean))
    throw new InputError(`${field.name}: the transformation has no vector`);
  const offsetUnit = (await unitOf(field, 'offset_units')) ?? (rotates ? undefined : await unitOf(field)) ?? 1;
  return {
    name,
    rotates,
    vector: length ? unit(vector) : [1, 0, 0],
    offset: scale(await triple('offset'), offsetUnit),
    setting: settings[0] ?? 0,
    settings,
    parent,
  };
}

export interface Chain {
  links: Transformation[];
  /** Where a `depends_on` names what is not there, the sentence that says so. The links then end early. */
  fault?: string;
}

/** From the transformation at `path`, which may be relative to `group`, to the floor. */
export async function readChain(group: Hdf5Object, path: string | undefined): Promise<Chain> {
  const chain: Transformation[] = [];
  let parent: Hdf5Object | undefined = group;
  for (let next = path; next && next !== '.';) {
    if (chain.length === MAX_CHAIN) throw new InputError(`${group.name}: its depends_on chain leads in a circle`);
    const cut = next.lastIndexOf('/') + 1;
    const [folder, name]: string[] = [next.slice(0, cut), next.slice(cut)];
    // A path that should be absolute sometimes lacks its first slash.
    parent = (await parent?.get(folder)) ?? (await group.get(`/${folder}`));
    const field: Hdf5Object | undefined = await parent?.get(name);
    if (!field) {
      const holder = chain.at(-1)?.name ?? group.path;
      return { links: chain, fault: `the depends_on of ${holder} names ${next}, which is not in the file` };
    }
    chain.push(await readTransformation(field, name, parent));
    next = textOf(await field.attribute('depends_on'));
  }
  return { links: chain };
}
