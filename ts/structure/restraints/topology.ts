// All that the restraint engines need of one model in its crystal. The refined atoms keep the model's order, and the
// riding hydrogens follow them.
import { IDENTITY } from '../../numeric/vec3.js';
import { type Link, type Model, positionOf } from '../model.js';
import type { ChainBreak } from '../refinement/result-schemas.js';
import { withSitesShared } from '../special-positions.js';
import { HYDROGEN, METAL_ION, POLAR_HYDROGEN, SPECIAL } from './atom-types.js';
import { BOND, METAL } from './dictionary.js';
import { type BondGraph, type Hydrogens, atNuclei, rideHydrogens } from './hydrogens.js';
import type { CodedImages } from './images.js';
import type { Library } from './library.js';
import { LinkFinder, type ResidueLink } from './links.js';
import { rideOwnHydrogens } from './own-hydrogens.js';
import { type RestraintList, inverted, listRestraints } from './restraint-list.js';
import { matchTemplates } from './templates.js';

/** The arrays that stay on the backend. engines.ts describes them. */
export interface TopologyArrays extends RestraintList {
  symmetry: Float64Array;
  carriers: Int32Array;
  offsets: Float64Array;
  carriedStarts: Int32Array;
  carried: Int32Array;
  bondStarts: Int32Array;
  bonds: Int32Array;
  traits: Int32Array;
  sizes: Float32Array;
  sites: Int32Array;
  projectors: Float64Array;
}

export interface Topology {
  /** Without hydrogens, and with atoms on special positions put exactly there. */
  model: Model;
  links: ResidueLink[];
  /** The model's records that gave no restraint. */
  unusedLinks: Link[];
  chainBreaks: ChainBreak[];
  hydrogens: Hydrogens;
  arrays: TopologyArrays;
  /** How many of the last restraints are the tethers of a jelly body. */
  jellyTethers?: number;
  /** The largest van der Waals radius. */
  largestRadius: number;
  warnings: string[];
}

const HYDROGEN_RADIUS = 1.2;
/** An atom this near its own image is on a special position. A disordered molecule may lie just beside one. */
const SPECIAL_REACH = { lone: 0.8, bonded: 0.2 };

function bondGraph(
  { kinds, starts, slotAtoms, slotImages }: RestraintList,
  count: number,
  withMetals: boolean,
  carriers: readonly number[] = [],
): BondGraph {
  const [owners, entries]: number[][] = [[], []];
  const join = (a: number, b: number, toMate: boolean): void => {
    owners.push(a, b);
    entries.push(2 * b + Number(toMate), 2 * a + Number(toMate));
  };
  for (let r = 0; r < kinds.length; r++)
    if (kinds[r] === BOND || (withMetals && kinds[r] === METAL))
      join(slotAtoms[starts[r]], slotAtoms[starts[r] + 1], slotImages[starts[r]] !== slotImages[starts[r] + 1]);
  for (let h = 0; 4 * h < carriers.length; h++) join(carriers[4 * h], count + h, false);
  const { starts: bondStarts, items } = inverted(owners, count + carriers.length / 4);
  for (let k = 0; k < items.length; k++) items[k] = entries[items[k]];
  return { starts: bondStarts, bonds: items };
}

/** Moves atoms onto their special positions, and gives them their share of those sites. */
function findSites(
  model: Model,
  images: CodedImages,
  { starts }: BondGraph,
  warnings: string[],
): Pick<TopologyArrays, 'sites' | 'projectors'> {
  const { atoms } = model;
  const [sites, projectors] = [new Int32Array(atoms.count), [...IDENTITY]];
  const multiplicities = new Uint8Array(atoms.count).fill(1);
  for (const [i] of images.nearPairs(atoms.xyz, SPECIAL_REACH.lone, true)) {
    const reach = starts[i + 1] > starts[i] ? SPECIAL_REACH.bonded : SPECIAL_REACH.lone;
    const { position, projector, multiplicity } = images.site(positionOf(atoms, i), reach);
    if (multiplicity === 1) continue;
    atoms.xyz.set(position, 3 * i);
    sites[i] = projectors.push(...projector) / 9 - 1;
    multiplicities[i] = multiplicity;
  }
  const shared = withSitesShared(model, multiplicities);
  if (shared) {
    atoms.occupancy.set(shared.model.atoms.occupancy);
    warnings.push(shared.note);
  }
  return { sites, projectors: Float64Array.from(projectors) };
}

/** Nitrogens at the breaks in a chain, whose dictionary hydrogens are those of a free amine. */
function afterBreaks({ atoms, residues }: Model, links: readonly ResidueLink[]): number[] {
  const linked = new Set(links.map((link) => atoms.residue[link.atoms[1]]));
  const found: number[] = [];
  residues.forEach(({ chain, first, end, hetero }, r) => {
    if (hetero || linked.has(r) || residues[r - 1]?.chain !== chain) return;
    for (let i = first; i < end; i++) if (atoms.name[i] === 'N') found.push(i);
  });
  return found;
}

/**
 * `given` has no hydrogens. They come from the dictionary, at its distances or those of their `nuclei`, or from
 * `withHydrogens` if that is the model as it had them.
 */
export function buildTopology(
  given: Model,
  library: Library,
  images: CodedImages,
  withHydrogens: boolean | 'nuclei' | Model,
): Topology {
  const model = {
    ...given,
    atoms: { ...given.atoms, xyz: given.atoms.xyz.slice(), occupancy: given.atoms.occupancy.slice() },
  };
  const { count, altloc, occupancy, residue, element } = model.atoms;
  const { links, unusedLinks, chainBreaks, warnings } = new LinkFinder(model, library, images);
  const matching = matchTemplates(model, library, links);
  const list = listRestraints(model, matching, links);
  const covalent = bondGraph(list, count, false);
  const { sites, projectors } = findSites(model, images, covalent, warnings);

  const bare = new Set([
    ...links.flatMap(({ type, atoms, image }) => (type.id && !image ? [] : atoms)),
    ...afterBreaks(model, links),
  ]);
  let hydrogens: Hydrogens = { carriers: [], offsets: [], name: [], element: [], altloc: [], occupancy: [] };
  if (withHydrogens === true) hydrogens = rideHydrogens(model, matching, covalent, bare);
  else if (withHydrogens === 'nuclei') hydrogens = atNuclei(model, rideHydrogens(model, matching, covalent, bare));
  else if (withHydrogens) hydrogens = rideOwnHydrogens(withHydrogens, model, covalent);
  const total = count + hydrogens.name.length;
  const conformers = [...new Set(['', ...altloc, ...hydrogens.altloc])];
  const [traits, sizes] = [new Int32Array(total), new Float32Array(3 * total)];
  let largestRadius = HYDROGEN_RADIUS;
  for (let i = 0; i < count; i++) {
    const type = matching.templates[residue[i]].types[matching.places[i]];
    traits[i] = type.traits | (sites[i] && SPECIAL) | (conformers.indexOf(altloc[i]) << 8);
    sizes[3 * i] = type.radius;
    sizes[3 * i + 1] = type.ionRadius;
    // A special position's images add up to a whole atom.
    sizes[3 * i + 2] = sites[i] ? 1 : occupancy[i];
    if (!(type.traits & METAL_ION)) largestRadius = Math.max(largestRadius, type.radius);
  }
  for (let i = count, h = 0; i < total; i++, h++) {
    const polar = element[hydrogens.carriers[4 * h]] === 'C' ? 0 : POLAR_HYDROGEN;
    traits[i] = HYDROGEN | polar | (conformers.indexOf(hydrogens.altloc[h]) << 8);
    sizes[3 * i] = HYDROGEN_RADIUS;
    sizes[3 * i + 2] = hydrogens.occupancy[h];
  }

  const { starts: bondStarts, bonds } = bondGraph(list, count, true, hydrogens.carriers);
  const { starts: carriedStarts, items: carried } = inverted(hydrogens.carriers, count);
  const [carriers, offsets] = [Int32Array.from(hydrogens.carriers), Float64Array.from(hydrogens.offsets)];
  const arrays = {
    ...list,
    symmetry: images.table,
    carriers,
    offsets,
    carriedStarts,
    carried,
    bondStarts,
    bonds,
    traits,
    sizes,
    sites,
    projectors,
  };
  return { model, links, unusedLinks, chainBreaks, hydrogens, arrays, largestRadius, warnings };
}
