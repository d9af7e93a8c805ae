// The engines of restraints (kernels/structure/restraints/). A minimiser calls them in turn on resident arrays, which they
// update in place, so that a whole evaluation travels in one message. They are exact; geometry is float64.
import { defineEngine, shape } from '../../runtime/engine.js';

const RIDERS = {
  /** x, y, z and B's parameter of each refined atom. */
  parameters: 'f64',
  /** For each riding hydrogen: its parent and three more atoms. */
  carriers: 'i32',
  /** For each: its place in their frame, and how many of the three are bonded to the parent. */
  offsets: 'f64',
} as const;

const SITES = {
  /** For each refined atom: its 3 × 3 matrix among the projectors, or 0 in a general position. */
  sites: 'i32',
  projectors: 'f64',
} as const;

/** See RestraintList. */
const TABLES = {
  kinds: 'i32',
  starts: 'i32',
  slotAtoms: 'i32',
  atomStarts: 'i32',
  atomSlots: 'i32',
  /** SLOT_FLOATS for each slot, left by the last evaluation. */
  slots: 'f32',
  /** For each atom: how far its worst repulsion is within its limit, and from which atom. */
  overlaps: 'f32',
} as const;
export const SLOT_FLOATS = 6;

/** A row of repulsions for each atom, with their limits; then a row of neighbours in B for each, with their weights. */
const CONTACTS = { contactStarts: 'i32', contactAtoms: 'i32', contactValues: 'f32' } as const;

/** Fills the positions and B of all atoms, the riding hydrogens last. */
export const placeEngine = defineEngine({
  name: 'restraints.place',
  params: shape<object>(),
  inputs: { ...RIDERS, positions: 'f64', bFactors: 'f64' },
  outputs: {},
  memory: () => 0,
});

export const contactsEngine = defineEngine({
  name: 'restraints.contacts',
  params: shape<{
    /** Pairs this far beyond their limit are listed, in ångströms. */
    margin: number;
    largestRadius: number;
    /** Atoms within this have similar B. */
    neighbourRadius: number;
    /** 1/σ² of the relative difference in B, for atoms one, two, three and more bonds apart. */
    weights: readonly number[];
  }>(),
  inputs: {
    positions: 'f64',
    symmetry: 'f64',
    /** The bits of atom-types.ts, and 256 times the conformation's number. */
    traits: 'i32',
    /** The van der Waals radius, ionic radius and occupancy of each atom. */
    sizes: 'f32',
    bondStarts: 'i32',
    bonds: 'i32',
  },
  outputs: { ...CONTACTS, contactImages: 'i32' },
  memory: (_, { traits }) => 400 * traits,
});

/** Fills `atomGradient` with x, y, z and B of every atom, and `deviations` in ångströms or degrees. */
export const evaluateEngine = defineEngine({
  name: 'restraints.evaluate',
  params: shape<{ refined: number; bWeight: number }>(),
  inputs: {
    ...TABLES,
    ...CONTACTS,
    targets: 'f64',
    slotImages: 'i32',
    contactImages: 'i32',
    symmetry: 'f64',
    positions: 'f64',
    bFactors: 'f64',
    atomGradient: 'f64',
    deviations: 'f32',
  },
  outputs: {},
  results: shape<{ energy: number }>(),
  memory: (_, { kinds, bFactors }) => 8 * (kinds + bFactors),
});

/** Fills `gradient`, that of the parameters, from `atomGradient`. */
export const collectEngine = defineEngine({
  name: 'restraints.collect',
  params: shape<object>(),
  inputs: {
    ...RIDERS,
    ...SITES,
    /** Each refined atom's places in `carriers`. */
    carriedStarts: 'i32',
    carried: 'i32',
    atomGradient: 'f64',
    gradient: 'f32',
  },
  outputs: {},
  memory: (_, { carriers }) => 24 * carriers,
});

/** Multiplies `vector` by an approximate inverse of the Hessian at the last evaluation. */
export const preconditionEngine = defineEngine({
  name: 'restraints.precondition',
  params: shape<{
    /** Of the polynomial. About the square root of the restraints' stiffness over the data's is enough. */
    degree: number;
    bWeight: number;
    dataWeight: number;
    /** Added to every atom's curvature in position and in B's parameter. */
    damping: readonly number[];
  }>(),
  inputs: {
    ...TABLES,
    ...CONTACTS,
    ...SITES,
    /** The data's curvature in each refined atom's position and in its B's parameter. */
    curvatures: 'f32',
    vector: 'f32',
  },
  outputs: {},
  memory: (_, { vector, slotAtoms }) => 20 * vector + 4 * slotAtoms,
});
