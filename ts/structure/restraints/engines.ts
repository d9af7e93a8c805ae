// The engines of restraints (kernels/structure/restraints/). A minimiser calls them in turn on resident arrays, which they
// update in place, so that a whole evaluation travels in one message. Geometry is float64.
import { defineEngine, definePart } from '../../runtime/engine.js';
import { real, tuple, whole } from '../../runtime/params.js';

const RIDERS = definePart({
  name: 'RidingAtoms',
  inputs: {
    /** x, y, z and B's parameter of each refined atom. */
    parameters: 'f64',
    /** For each riding hydrogen: its parent and three more atoms. */
    carriers: 'i32',
    /** For each: its place in their frame, and how many of the three are bonded to the parent. */
    offsets: 'f64',
  },
});

const SITES = definePart({
  name: 'AtomSites',
  inputs: {
    /** For each refined atom: its 3 × 3 matrix among the projectors, or 0 in a general position. */
    sites: 'i32',
    projectors: 'f64',
  },
});

const IMAGES = definePart({ name: 'SymmetryImages', inputs: { symmetry: 'f64' } });

/** See RestraintList. */
const TABLES = definePart({
  name: 'RestraintTables',
  inputs: { kinds: 'i32', starts: 'i32', slotAtoms: 'i32', atomStarts: 'i32', atomSlots: 'i32' },
  updates: {
    /** SLOT_FLOATS for each slot, left by the last evaluation. */
    slots: 'f32',
    /** For each atom: how far its worst repulsion is within its limit, and from which atom. */
    overlaps: 'f32',
  },
});
export const SLOT_FLOATS = 6;

/** A row of repulsions for each atom, with their limits; then a row of neighbours in B for each, with their weights. */
const CONTACTS = definePart({
  name: 'AtomContacts',
  inputs: { contactStarts: 'i32', contactAtoms: 'i32', contactValues: 'f32' },
});

const WEIGHT = real(0, 1e12);

/** Fills the positions and B of all atoms, the riding hydrogens last. */
export const placeEngine = defineEngine(
  { name: 'restraints.place', parts: [RIDERS], updates: { positions: 'f64', bFactors: 'f64' } },
  () => 0,
);

export const contactsEngine = defineEngine(
  {
    name: 'restraints.contacts',
    parts: [IMAGES],
    params: {
      /** Pairs this far beyond their limit are listed, in ångströms. */
      margin: real(0, 4),
      largestRadius: real(0.5, 4),
      /** Atoms within this have similar B. */
      neighbourRadius: real(0, 8),
      /** 1/σ² of the relative difference in B, for atoms one, two, three and more bonds apart. */
      weights: tuple(4),
    },
    inputs: {
      positions: 'f64',
      /** The bits of atom-types.ts, and 256 times the conformation's number. */
      traits: 'i32',
      /** The van der Waals radius, ionic radius and occupancy of each atom. */
      sizes: 'f32',
      bondStarts: 'i32',
      bonds: 'i32',
    },
    outputs: { ...CONTACTS.inputs, contactImages: 'i32' },
  },
  (_, { traits }) => 400 * traits,
);

/** Fills `atomGradient` with x, y, z and B of every atom, and `deviations` in ångströms or degrees. */
export const evaluateEngine = defineEngine(
  {
    name: 'restraints.evaluate',
    parts: [TABLES, CONTACTS, IMAGES],
    params: { refined: whole(0), bWeight: WEIGHT },
    inputs: { targets: 'f64', slotImages: 'i32', contactImages: 'i32', positions: 'f64', bFactors: 'f64' },
    updates: { atomGradient: 'f64', deviations: 'f32' },
    results: { energy: 'number' },
  },
  (_, { kinds, bFactors }) => 8 * (kinds + bFactors),
);

/** Fills `gradient`, that of the parameters, from `atomGradient`. */
export const collectEngine = defineEngine(
  {
    name: 'restraints.collect',
    parts: [RIDERS, SITES],
    inputs: {
      /** Each refined atom's places in `carriers`. */
      carriedStarts: 'i32',
      carried: 'i32',
      atomGradient: 'f64',
    },
    updates: { gradient: 'f32' },
  },
  (_, { carriers }) => 24 * carriers,
);

/** Multiplies `vector` by an approximate inverse of the Hessian at the last evaluation. */
export const preconditionEngine = defineEngine(
  {
    name: 'restraints.precondition',
    parts: [TABLES, CONTACTS, SITES],
    params: {
      /** Of the polynomial. About the square root of the restraints' stiffness over the data's is enough. */
      degree: whole(1, 256),
      bWeight: WEIGHT,
      dataWeight: WEIGHT,
      /** Added to every atom's curvature in position and in B's parameter. */
      damping: tuple(2),
    },
    inputs: {
      /** The data's curvature in each refined atom's position and in its B's parameter. */
      curvatures: 'f32',
    },
    updates: { vector: 'f32' },
  },
  (_, { vector, slotAtoms }) => 20 * vector + 4 * slotAtoms,
);
