// CrystFEL's geometry files, as its manual page crystfel_geometry(5) defines them. Their z runs along the beam.
import { InputError } from '../../../base/errors.js';
import { norm, scale, unit, type Vec3 } from '../../../numeric/vec3.js';
import type { PanelPlacement } from '../header.js';
import { KEV_ANGSTROM } from '../sensor.js';
import { turnAround } from './nexus.js';

type Entries = Map<string, { value: string; line: number }>;

/** A number, or the place in an HDF5 file that holds it, with what takes it to ångströms or millimetres. */
export interface Setting {
  from: number | string;
  convert(value: number): number;
}

export interface GeomMask {
  /** Undefined for the file of the frames. */
  file?: string;
  path: string;
  goodBits: number;
  badBits: number;
}

export interface GeomPanel {
  name: string;
  /** Which of a frame's images holds it, and where in that one. */
  layer: number;
  left: number;
  top: number;
  width: number;
  height: number;
  /** In millimetres, in CrystFEL's frame, before `clen` and the detector's shifts are added. */
  corner: Vec3;
  fastStep: Vec3;
  slowStep: Vec3;
  isLeftOut: boolean;
  maskedEdge: number;
  /** The rigid groups that it is part of. */
  groups: string[];
}

/** Its limits are included. They count pixels of a panel's image if it names one, and else pixels from the beam. */
export interface BadRegion {
  panel?: string;
  limits: [left: number, top: number, right: number, bottom: number];
}

export interface Geom {
  name: string;
  panels: GeomPanel[];
  badRegions: BadRegion[];
  masks: GeomMask[];
  /** The frames' place in an HDF5 file. A name of `%` stands for each member of its group. */
  data: string;
  /** Whether the data set has an axis of frames, and one of a frame's images. */
  hasFrameAxis: boolean;
  hasLayerAxis: boolean;
  wavelength?: Setting;
  /** Of the whole detector, along x, y and z. */
  shifts: (Setting | undefined)[];
  countsPerPhoton?: number;
  countsPerElectronvolt?: number;
  /** Stored values outside these are bad, and those above `saturation` are overloads. */
  lowest?: number;
  highest?: number;
  saturation?: number;
}

const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$|^0x[\da-f]+$/i;
const TERM = /([-+]?)((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)?([xyz])/gi;
/** In keV. */
const ELECTRON_MASS = 510.99895;
const MOST_MASKS = 8;
/** Those that isobit takes from one panel for all. */
const COMMON_KEYS = /^(data|adu_per_\w+|clen|mask(\d_\w+|_file|_good|_bad)?|flag_\w+)$/;

const LENGTHS = { m: (x: number) => 1000 * x, mm: (x: number) => x };
const fromKilovolts = (kV: number): number => KEV_ANGSTROM / Math.sqrt(kV * (kV + 2 * ELECTRON_MASS));
/** The first unit of each is the default. */
const WAVELENGTHS: Record<string, Record<string, Setting['convert']>> = {
  wavelength: { m: (x) => 1e10 * x, A: (x) => x },
  photon_energy: { eV: (x) => (1000 * KEV_ANGSTROM) / x, keV: (x) => KEV_ANGSTROM / x },
  electron_voltage: { V: (x) => fromKilovolts(x / 1000), kV: fromKilovolts },
};

/** The entries of a panel, of a bad region, or of the file as a whole. */
class Section {
  constructor(
    private readonly file: string,
    readonly name: string,
    readonly entries: Entries,
  ) {}

  fail(key: string, cause: string): never {
    const line = this.entries.get(key)?.line;
    throw new InputError(
      `${this.file}: ${line ? `line ${line}: ` : ''}${this.name ? `${this.name}/` : ''}${key} ${cause}`,
    );
  }

  text(key: string): string | undefined {
    return this.entries.get(key)?.value;
  }

  optional(key: string): number | undefined {
    const text = this.text(key);
    if (text !== undefined && !NUMBER.test(text)) this.fail(key, `must be a number, not "${text}"`);
    return text === undefined ? undefined : Number(text);
  }

  number(key: string): number {
    return this.optional(key) ?? this.fail(key, 'is missing');
  }

  /** As in "-0.001x +0.999y". */
  direction(key: string): Vec3 {
    const text = (this.text(key) ?? this.fail(key, 'is missing')).replace(/\s+/g, '');
    if (text.replace(TERM, '') !== '') this.fail(key, `must be like "+0.9x -0.1y", not "${this.text(key)}"`);
    const parts = { x: 0, y: 0, z: 0 };
    for (const [, sign, size = '1', axis] of text.matchAll(TERM))
      parts[axis.toLowerCase() as keyof typeof parts] += Number(sign + size);
    return [parts.x, parts.y, parts.z];
  }

  setting(key: string, units: Record<string, Setting['convert']>, unitInFiles?: string): Setting | undefined {
    const [from, stated] = this.text(key)?.split(/\s+/) ?? [];
    if (from === undefined) return undefined;
    const isPath = from.includes('/');
    if (!isPath && !NUMBER.test(from)) this.fail(key, `must be a number or a place in the file, not "${from}"`);
    const name = stated ?? (isPath ? unitInFiles : undefined) ?? Object.keys(units)[0];
    if (!Object.hasOwn(units, name)) this.fail(key, `must be in ${Object.keys(units).join(' or ')}, not "${name}"`);
    return { from: isPath ? from : Number(from), convert: units[name] };
  }
}

/** A panel takes the values without a name that stand above its first line. */
function sectionsOf(file: string, text: string): { whole: Section; named: Section[] } {
  const whole: Entries = new Map();
  const named = new Map<string, Entries>();
  text.split(/\r\n|\r|\n/).forEach((raw, i) => {
    const statement = raw.split(';')[0].trim();
    if (statement === '') return;
    const [, name, key, value] = /^(?:([^/=\s]+)\/)?([^/=\s]+)\s*=\s*(.*)$/.exec(statement) ?? [];
    if (key === undefined) throw new InputError(`${file}: line ${i + 1}: not of the form "panel/key = value"`);
    if (name !== undefined && !named.has(name)) named.set(name, new Map(name.startsWith('bad') ? [] : whole));
    (named.get(name) ?? whole).set(key, { value, line: i + 1 });
  });
  return {
    whole: new Section(file, '', whole),
    named: [...named].map(([name, entries]) => new Section(file, name, entries)),
  };
}

/** The axes before ss and fs: `%` for frames, and a number for the image that holds the panel. */
function outerAxes(panel: Section): { hasFrameAxis: boolean; layer?: number } {
  const axes = [0, 1, 2, 3, 4].flatMap((i) => panel.text(`dim${i}`) ?? []);
  const [matched, frames, layer] = /^(% )?(?:(\d+) )?ss fs$/.exec(axes.length ? axes.join(' ') : 'ss fs') ?? [];
  if (!matched)
    panel.fail('dim0', `starts the axes ${axes.join(', ')}; only %, a number, ss and fs, in that order, are supported`);
  return { hasFrameAxis: frames !== undefined, layer: layer === undefined ? undefined : Number(layer) };
}

/** The groups that hold a panel, directly or through other groups. Files before CrystFEL 0.11 call them rigid groups. */
function groupsHolding(panel: string, { entries }: Section): string[] {
  const groups = [...entries].flatMap(([key, { value }]) => {
    const name = /^(?:group_|rigid_group_(?!collection_))(.+)$/.exec(key)?.[1];
    return name ? { name, members: value.split(/\s*,\s*/) } : [];
  });
  const within = new Set([panel]);
  for (const part of within) for (const { name, members } of groups) if (members.includes(part)) within.add(name);
  return [...within].slice(1);
}

function panelOf(panel: Section, whole: Section): GeomPanel {
  const pixel = 1000 / panel.number('res');
  const left = panel.number('min_fs');
  const top = panel.number('min_ss');
  return {
    ...{ name: panel.name, layer: outerAxes(panel).layer ?? 0, left, top },
    width: panel.number('max_fs') - left + 1,
    height: panel.number('max_ss') - top + 1,
    corner: [
      pixel * panel.number('corner_x'),
      pixel * panel.number('corner_y'),
      1000 * (panel.optional('coffset') ?? 0),
    ],
    fastStep: scale(panel.direction('fs'), pixel),
    slowStep: scale(panel.direction('ss'), pixel),
    isLeftOut: !/^(0|false)$/i.test(panel.text('no_index') ?? '0'),
    maskedEdge: panel.optional('mask_edge_pixels') ?? 0,
    groups: groupsHolding(panel.name, whole),
  };
}

function badRegionOf(region: Section, panels: readonly Section[]): BadRegion {
  const limitsOf = (x: string, y: string): BadRegion['limits'] => [
    region.number(`min_${x}`),
    region.number(`min_${y}`),
    region.number(`max_${x}`),
    region.number(`max_${y}`),
  ];
  if (region.text('min_x') !== undefined) return { limits: limitsOf('x', 'y') };
  const panel = region.text('panel') ?? (panels.length === 1 ? panels[0].name : undefined);
  if (!panels.some(({ name }) => name === panel)) region.fail('panel', 'must name one of the panels');
  return { panel, limits: limitsOf('fs', 'ss') };
}

/** The first mask also has older names, which may stand anywhere in the file. */
function masksOf(panel: Section, whole: Section): GeomMask[] {
  return Array.from({ length: MOST_MASKS }).flatMap((_, n) => {
    const older = (key: string): number | undefined =>
      n === 0 ? (panel.optional(key) ?? whole.optional(key)) : undefined;
    const path = panel.text(`mask${n}_data`) ?? (n === 0 ? panel.text('mask') : undefined);
    if (path === undefined) return [];
    return {
      path,
      file: panel.text(`mask${n}_file`) ?? (n === 0 ? panel.text('mask_file') : undefined),
      goodBits: panel.optional(`mask${n}_goodbits`) ?? older('mask_good') ?? 0,
      badBits: panel.optional(`mask${n}_badbits`) ?? older('mask_bad') ?? 0,
    };
  });
}

/** A value that is flagged by itself is a code at one end of the range, so all beyond it are taken as flagged too. */
function usableValues(panel: Section): Pick<Geom, 'lowest' | 'highest' | 'saturation'> {
  const code = panel.optional('flag_equal');
  const lows = [panel.optional('flag_lessthan'), code !== undefined && code <= 0 ? code + 1 : undefined];
  const highs = [panel.optional('flag_morethan'), code !== undefined && code > 0 ? code - 1 : undefined];
  const stated = (values: (number | undefined)[]): number[] => values.filter((value) => value !== undefined);
  return {
    lowest: stated(lows).length ? Math.ceil(Math.max(...stated(lows))) : undefined,
    highest: stated(highs).length ? Math.floor(Math.min(...stated(highs))) : undefined,
    saturation: panel.optional('max_adu'),
  };
}

export function parseGeom(name: string, text: string): Geom {
  const { whole, named } = sectionsOf(name, text);
  const panels = named.filter((section) => !section.name.startsWith('bad'));
  const [first] = panels;
  if (!first) throw new InputError(`${name}: it describes no panel, as a CrystFEL geometry file does`);
  for (const panel of panels)
    for (const key of new Set([...first.entries.keys(), ...panel.entries.keys()]))
      if (COMMON_KEYS.test(key) && panel.text(key) !== first.text(key))
        panel.fail(key, `differs from that of ${first.name}, which is not supported`);
  const holding = (key: string): Section => (first.entries.has(key) ? first : whole);
  const { hasFrameAxis, layer } = outerAxes(first);
  const distance = holding('clen').setting('clen', LENGTHS, 'mm');
  return {
    name,
    panels: panels.map((panel) => panelOf(panel, whole)),
    badRegions: named.filter((section) => !panels.includes(section)).map((region) => badRegionOf(region, panels)),
    masks: masksOf(first, whole),
    data: first.text('data') ?? '/data/data',
    hasFrameAxis,
    hasLayerAxis: layer !== undefined,
    wavelength: Object.entries(WAVELENGTHS)
      .map(([key, units]) => whole.setting(key, units))
      .find(Boolean),
    shifts: [whole.setting('detector_shift_x', LENGTHS), whole.setting('detector_shift_y', LENGTHS), distance],
    countsPerPhoton: first.optional('adu_per_photon'),
    countsPerElectronvolt: first.optional('adu_per_eV'),
    ...usableValues(first),
  };
}

/** In the imgCIF frame, in a stored frame whose images have `rows` rows each. `shift` is in millimetres. */
export function placementOf(panel: GeomPanel, shift: readonly number[], rows: number): PanelPlacement {
  const { layer, left, top, width, height, corner, fastStep, slowStep, groups } = panel;
  return {
    corner: [left, layer * rows + top],
    width,
    height,
    pixelSize: [norm(fastStep), norm(slowStep)],
    origin: turnAround(corner.map((part, axis) => part + shift[axis])),
    fast: turnAround(unit(fastStep)),
    slow: turnAround(unit(slowStep)),
    ...(groups.length > 0 && { groups }),
  };
}
