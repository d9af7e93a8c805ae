// What a kind of component is.
import type { FileSystem } from '../base/source.js';
import type { Expr, Value } from '../formula/expression.js';
import type { Vec3 } from '../numeric/vec3.js';
import type { Placement } from './instrument.js';
import type { Ray } from './ray.js';
import type { LawType } from './samples/law.js';
import type { ParameterTable, Settings } from './settings.js';

export interface MonitorAxis {
  /** With its unit, as in "Wavelength [AA]". */
  label: string;
  /** Heads its column, as in "L". */
  symbol: string;
  min: number;
  max: number;
  bins: number;
}

export interface Monitor {
  title: string;
  /** None, one or two. */
  axes: readonly MonitorAxis[];
  /** NAME.dat by default. */
  filename?: string;
  /** Only its totals are reported. */
  unwritten?: boolean;
  /** @internal Whether a ray that it counts stays free for the rest of its GROUP. */
  takesNone?: boolean;
  /** @internal Whether it only counts the beam for the table of losses, and leaves no trace on a ray. */
  isProbe?: boolean;
  /** @internal What each bin is divided by in the files and the report, with the first axis fastest. */
  acceptance?(): Float64Array;
}

export interface Source {
  /** About how many neutrons a second it gives. Monitors hold weights from far below to far above a ray's share of this. */
  intensity: number;
  /** Rays that come from a file: each of its particles is traced `repeats` times. */
  list?: { particles: number; repeats: number; read(first: number, count: number): Promise<Float64Array> };
}

/** What the kernel does for a component. */
export interface Services {
  /** The number of rays in the whole run. */
  rays: Expr;
  /** Adds the ray's weight to the monitor's bin at these coordinates, if it has one. */
  record(coordinates: readonly Expr[], when?: Value): void;
  /** @internal The values of the listed particle that this ray is a copy of, and whether it is the first copy. */
  listed(): { values: Expr[]; isFirst: Expr };
  /** @internal Adds up to 11 values to the component's output: by default, the ray's own. */
  save(values?: readonly Expr[]): void;
}

/** What the files of a run say about it. */
export interface Simulation {
  instrument: string;
  rays: number;
  seed: number;
  parameters: Record<string, number | string>;
  hasGravity?: boolean;
}

/** A file of what a component has saved, in the order of the rays. */
export interface RayFile {
  filename: string;
  /** One part of it, from 11 values for each ray. `rays` is the number in the whole run. */
  pack(saved: Float64Array, rays: number): Uint8Array;
  file(parts: readonly Uint8Array[], simulation: Simulation, component: string): Uint8Array | Promise<Uint8Array>;
}

/** A ray in plain numbers, in the component's frame. A weight of 0 loses it. */
export interface HostRay {
  position: Vec3;
  velocity: Vec3;
  spin: Vec3;
  time: number;
  weight: number;
  /** A new random number from 0 to 1, which depends only on the seed, the ray and the component. */
  uniform(): number;
}

export interface Component {
  /** Describes what happens to a ray. It is called once, to build the kernel. Without it, rays pass by. */
  trace?(ray: Ray, services: Services): void;
  /** In place of `trace`: ordinary code that changes one ray. It runs on the host, for each ray that arrives. */
  host?(ray: HostRay): void;
  monitor?: Monitor;
  source?: Source;
  /** @internal */
  output?: RayFile;
  /** Lines through points of its frame, for the report's drawing. */
  outline?: readonly (readonly Vec3[])[];
  /** @internal For later components that build on this one. */
  part?: unknown;
}

/** A component of the instrument, as others see it. `component` is there once it has been made. */
export interface Neighbour {
  name: string;
  type: string;
  placement: Placement;
  component?: Component;
}

export interface ComponentContext {
  name: string;
  files: FileSystem;
  /** Finds a file that a parameter names: beside the instrument's file, or as it is written, or in the data folder of $MCSTAS. */
  locate(name: string): Promise<string>;
  /** Where the component so many places further down the list stands, in this one's frame. */
  target(steps: number): Vec3;
  warn(message: string): void;
  /** @internal */
  neighbours: readonly Neighbour[];
  /** @internal Its place among them. */
  index: number;
  /** @internal */
  laws: ReadonlyMap<string, LawType>;
}

export interface ComponentType<Table extends ParameterTable = ParameterTable> {
  /** As instruments name it. */
  type: string;
  parameters: Table;
  /** An InputError thrown here reaches the user with the component's name and line. */
  make(settings: Settings<Table>, context: ComponentContext): Component | Promise<Component>;
}

export const defineComponent = <Table extends ParameterTable>(definition: ComponentType<Table>): ComponentType =>
  definition as unknown as ComponentType;
