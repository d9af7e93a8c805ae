// Atoms on symmetry elements, where several of an atom's images make up one site.
import { add, subtract } from '../numeric/vec3.js';
import { Images } from './images.js';
import { atomLabel, isWater, positionOf, type Model } from './model.js';
import type { ReflectionData } from './reflections.js';
import { CodedImages } from './restraints/images.js';

/** An atom this near its own image, in ångströms, is on a special position. */
const SPECIAL_DISTANCE = 0.2;
/** The occupancies of a site's images may add up to this, as files round a third to 0.34 and a sixth to 0.17. */
const FULL_SITE = 1.05;

/** An atom that a move left this near its own image, in ångströms, is put back on its symmetry element. */
const LARGEST_DRIFT = 3;

/** For each atom, how many of its images share its site: 1 in a general position. */
export const siteMultiplicities = (
  { atoms }: Model,
  { cell, spaceGroup }: Pick<ReflectionData, 'cell' | 'spaceGroup'>,
): Uint8Array => new Images(cell, spaceGroup).multiplicities(atoms.xyz, SPECIAL_DISTANCE);

/**
 * Refmac and the PDB give an atom on a special position its share of the site, and Phenix may give it the whole.
 * Structure factors sum over every image, so they need the share. Undefined if no site is overfull.
 */
export function withSitesShared(model: Model, multiplicities: Uint8Array): { model: Model; note: string } | undefined {
  const given = model.atoms.occupancy;
  const isOverfull = (atom: number): boolean =>
    multiplicities[atom] > 1 && multiplicities[atom] * given[atom] > FULL_SITE;
  const [first, ...others] = [...given.keys()].filter(isOverfull);
  if (first === undefined) return undefined;
  const occupancy = given.map((share, atom) => (isOverfull(atom) ? 1 / multiplicities[atom] : share));
  const more = others.length ? `, and likewise for ${others.length} more` : '';
  return {
    model: { ...model, atoms: { ...model.atoms, occupancy } },
    note: `${atomLabel(model, first)} is on a special position, so its occupancy of ${given[first].toFixed(2)} is taken as a full site's 1/${multiplicities[first]}${more}.`,
  };
}

/**
 * A rigid move or a change of cell takes waters and ions off the symmetry elements that hold them, and leaves them
 * clashing with their own images. This returns each such residue, whole, to its element.
 */
export function backOnTheirSites(given: Model, moved: Model, data: Pick<ReflectionData, 'cell' | 'spaceGroup'>): Model {
  const multiplicities = siteMultiplicities(given, { ...data, cell: given.cell ?? data.cell });
  const images = new CodedImages(data.cell, data.spaceGroup);
  const xyz = moved.atoms.xyz.slice();
  for (const residue of moved.residues) {
    const onSite = multiplicities.subarray(residue.first, residue.end).findIndex((copies) => copies > 1);
    if (onSite < 0 || !(residue.hetero || isWater(residue))) continue;
    const position = positionOf(moved.atoms, residue.first + onSite);
    const shift = subtract(images.site(position, LARGEST_DRIFT).position, position);
    for (let atom = residue.first; atom < residue.end; atom++)
      xyz.set(add(positionOf(moved.atoms, atom), shift), 3 * atom);
  }
  return { ...moved, atoms: { ...moved.atoms, xyz } };
}
