// Regions of interest, from a JSON file, and their sums in every frame.
import * as z from 'zod/mini';
import english from 'zod/v4/locales/en.js';
import { InputError } from '../../base/errors.js';
import type { FileSystem } from '../../base/source.js';
import { readText } from '../../io/compression.js';
import { asin } from '../../numeric/math.js';
import { DEGREE } from '../../numeric/vec3.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { FrameShape } from './engines.js';
import { requireGeometry } from './geometry.js';
import { regionMap, REGIONS_PER_MAP, regionSums, type RegionShape } from './ring-engines.js';
import { ringGeometry, WHOLE_TURN } from './rings.js';
import type { Sweep } from './sweep.js';

type Pair = [number, number];

export type Region = { name: string } & (
  | { type: 'box'; x: Pair; y: Pair }
  | { type: 'circle'; centre: Pair; radius: number }
  | { type: 'azimuthal'; twoTheta?: Pair; q?: Pair; d?: Pair; azimuth?: Pair }
);

const MAX_REGIONS = 256;

function regionsSchema(): z.ZodMiniType<(Omit<Region, 'name'> & { name?: string })[]> {
  const name = z.optional(z.string());
  const pair = z.tuple([z.number(), z.number()]);
  const positive = z.number().check(z.nonnegative());
  const range = z.optional(z.tuple([positive, positive]));
  const ring = z
    .strictObject({
      name,
      type: z.literal('azimuthal'),
      twoTheta: range,
      q: range,
      d: range,
      azimuth: z.optional(pair),
    })
    .check(
      z.refine(
        ({ twoTheta, q, d }) => [twoTheta, q, d].filter(Boolean).length === 1,
        'it needs just one of twoTheta, q and d',
      ),
    );
  const region = z.discriminatedUnion('type', [
    z.strictObject({ name, type: z.literal('box'), x: pair, y: pair }),
    z.strictObject({ name, type: z.literal('circle'), centre: pair, radius: positive }),
    ring,
  ]);
  return z.array(region).check(z.minLength(1), z.maxLength(MAX_REGIONS));
}

export async function readRegions(fileSystem: FileSystem, path: string): Promise<Region[]> {
  const text = await readText(fileSystem, path);
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch (error) {
    throw new InputError(`${path}: regions must be a JSON list (${(error as Error).message.replace(/\s+/g, ' ')})`);
  }
  const parsed = regionsSchema().safeParse(Array.isArray(json) ? json : [json], { error: english().localeError });
  if (parsed.success) return parsed.data.map((found, i) => ({ ...found, name: found.name ?? `${i + 1}` }) as Region);
  const [
    {
      path: [index, key],
      message,
    },
  ] = parsed.error.issues;
  throw new InputError(
    `${path}: ${index === undefined ? '' : `region ${Number(index) + 1}${key ? `, ${String(key)}` : ''}: `}${message}`,
  );
}

/** In degrees, for 2·sin θ. */
export const twoThetaOfChord = (chord: number): number => (2 * asin(Math.min(1, chord / 2))) / DEGREE;

function shapeOf(region: Region, sweep: Sweep): RegionShape {
  const rising = (limits: readonly number[]): number[] => limits.toSorted((a, b) => a - b);
  if (region.type === 'circle') return { kind: 'circle', limits: [...region.centre, region.radius, 0] };
  if (region.type === 'box') {
    const [x, y] = [rising(region.x), rising(region.y)];
    return { kind: 'box', limits: [x[0], y[0], x[1], y[1]] };
  }
  if (!region.twoTheta) requireGeometry(sweep, ['wavelength']);
  const { wavelength } = sweep.beam;
  const chords = region.q?.map((q) => (q * wavelength) / (2 * Math.PI)) ?? region.d?.map((d) => wavelength / d) ?? [];
  // From 170 to −170 is the short way round.
  const [from, to] = region.azimuth ?? WHOLE_TURN;
  return {
    kind: 'azimuthal',
    limits: [...rising(region.twoTheta ?? chords.map(twoThetaOfChord)), from, to < from ? to + 360 : to],
  };
}

export interface RegionSum {
  counts: number;
  /** Those that are neither masked nor saturated. */
  pixels: number;
  saturated: number;
  maximum: number;
}

/** Regions may overlap. The caller frees `maps`. */
export class RegionSummer {
  readonly maps: { members: DeviceArray<'u32'>; regions: number }[] = [];
  constructor(private readonly runtime: Runtime) {}

  async draw(sweep: Sweep, regions: readonly Region[]): Promise<void> {
    for (let first = 0; first < regions.length; first += REGIONS_PER_MAP) {
      const shapes = regions.slice(first, first + REGIONS_PER_MAP).map((region) => shapeOf(region, sweep));
      const { members } = await this.runtime.call(regionMap, { ...ringGeometry(sweep), regions: shapes }, {});
      this.maps.push({ members, regions: shapes.length });
    }
  }

  /** By frame, then by region. */
  async sum(shape: FrameShape, pixels: DeviceArray<'i32'>): Promise<RegionSum[][]> {
    const frames = Array.from({ length: shape.frames }, (): RegionSum[] => []);
    for (const { members, regions } of this.maps) {
      const { sums } = await this.runtime.evaluate(regionSums, { ...shape, regions }, { pixels, members });
      for (let i = 0; i < sums.length; i += 4) {
        const [counts, usable, saturated, maximum] = Array.from(sums.subarray(i, i + 4), Number);
        frames[Math.floor(i / 4 / regions)].push({ counts, pixels: usable, saturated, maximum });
      }
    }
    return frames;
  }
}
