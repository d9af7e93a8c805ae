export { findSpots, type FindSpotsOptions, type FoundSpots } from './find-spots.js';
export { readFrame, readSquares } from './frames.js';
export { openImages } from './open.js';
export type { ImageOverrides, SpotOptions } from './options.js';
export { MASKED, SATURATED, type Sweep } from './sweep.js';
