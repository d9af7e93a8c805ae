export { defineComponent, type Component, type ComponentType, type HostRay, type Monitor } from './component.js';
export type { Instrument, PlacedComponent } from './instrument.js';
export type { TraceOptions } from './options.js';
export type { MonitorTotal } from './result-schemas.js';
export type { Ray } from './ray.js';
export { defineLaw, type Law, type LawType, type Material, type Scatterer, type Scattering } from './samples/law.js';
export type { Shape } from './samples/shape.js';
export { trace } from './trace.js';
export type { TraceResult } from './result-schemas.js';
