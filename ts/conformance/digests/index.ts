// What each engine's cases must give on WebAssembly. `make digests` writes the files beside this one.
import core from './core.js';
import cubes from './cubes.js';
import fitting from './fitting.js';
import formula from './formula.js';
import images from './images.js';
import merging from './merging.js';
import neutrons from './neutrons.js';
import processing from './processing.js';
import refinement from './refinement.js';
import stills from './stills.js';
import structure from './structure.js';

export const DIGESTS: Readonly<Record<string, string>> = {
  ...core,
  ...cubes,
  ...fitting,
  ...formula,
  ...images,
  ...merging,
  ...neutrons,
  ...processing,
  ...stills,
  ...structure,
  ...refinement,
};
