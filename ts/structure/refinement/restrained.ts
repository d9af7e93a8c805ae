// A model with its restraints and riding hydrogens, ready to refine.
import { InputError } from '../../base/errors.js';
import { findSpaceGroup } from '../../crystal/space-group.js';
import { type Model, isHydrogen, selectAtoms } from '../model.js';
import type { ReflectionData } from '../reflections.js';
import { CodedImages } from '../restraints/images.js';
import type { Library } from '../restraints/library.js';
import { type Topology, buildTopology } from '../restraints/topology.js';
import { splitDisplacements } from '../scatterers.js';
import type { RefinementOptions } from './options.js';

export interface Restrained {
  topology: Topology;
  images: CodedImages;
  writeHydrogens: boolean;
  notes: string[];
}

/** Hydrogens only ride, so a model's own are set aside before its residues are looked up. */
export function withoutHydrogens(model: Model): Model {
  if (!model.atoms.element.some(isHydrogen)) return model;
  const heavy = selectAtoms(model, (i) => !isHydrogen(model.atoms.element[i]));
  if (heavy.atoms.count === 0) throw new InputError(`${model.name}: has no atoms but hydrogens`);
  return heavy;
}

/** Needs no backend. The model takes the data's cell and space group. */
export function restrain(
  given: Model,
  library: Library,
  { cell, spaceGroup, radiation }: Pick<ReflectionData, 'cell' | 'spaceGroup' | 'radiation'>,
  { hydrogens }: RefinementOptions,
): Restrained {
  const heavy = withoutHydrogens(given);
  const atoms = { ...heavy.atoms, b: splitDisplacements(heavy.atoms).b };
  const model = { ...heavy, atoms, cell, spaceGroup: spaceGroup.mtzName };
  const hadHydrogens = atoms.count < given.atoms.count;
  const keepsOwn = hadHydrogens && radiation === 'neutron' && hydrogens !== 'none';
  const notes: string[] = [];
  if (hadHydrogens && !keepsOwn)
    notes.push(`${model.name}: its hydrogens are ${hydrogens === 'none' ? 'left out' : 'replaced by riding ones'}`);
  const images = new CodedImages(cell, spaceGroup);
  const fromDictionary = radiation === 'neutron' || radiation === 'electron' ? 'nuclei' : true;
  const topology = buildTopology(model, library, images, keepsOwn ? given : hydrogens !== 'none' && fromDictionary);
  // Neutrons see hydrogen as well as any atom, so a model without it would not be the one that was refined.
  const writeHydrogens = hydrogens ? hydrogens === 'write' : hadHydrogens || radiation === 'neutron';
  return { topology, images, writeHydrogens, notes };
}

/** Finds whatever is wrong with a model or its dictionaries before any data are read. */
export async function checkRestrainable(model: Model, library: Library): Promise<void> {
  restrain(
    model,
    library,
    { cell: [999, 999, 999, 90, 90, 90], spaceGroup: await findSpaceGroup(1) },
    { hydrogens: 'none' },
  );
}
