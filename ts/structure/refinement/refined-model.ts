// The model that a refinement leaves, with the records of the links that it used.
import { norm, subtract } from '../../numeric/vec3.js';
import { isMetal } from '../elements.js';
import { type AtomAddress, type Link, type Model, assemble, atomRecords, positionOf } from '../model.js';
import type { CodedImages } from '../restraints/images.js';
import type { Topology } from '../restraints/topology.js';
import { B_PER_U, sharpenings } from '../scatterers.js';
import type { Placed } from './parts.js';

/** An atom's least displacement is at least this share of its mean. */
const LEAST_AXIS = 0.05;

/** The links that were restrained, at their new lengths, and the records of those that could not be. */
function linksOf(
  { model, links, unusedLinks }: Topology,
  images: CodedImages,
  placed: Placed,
): Pick<Model, 'links' | 'cisPeptides'> {
  const { atoms, residues } = model;
  const address = (i: number, image: number, altloc: string): AtomAddress => {
    const { chain, number, insertion, name } = residues[atoms.residue[i]];
    return {
      chain,
      number,
      insertion,
      name,
      atom: atoms.name[i],
      altloc: altloc && atoms.altloc[i],
      image: images.codeOf(image),
    };
  };
  const records = links.filter(
    ({ origin, atoms: ends }) => origin !== 'chain' || ends.some((i) => residues[atoms.residue[i]].hetero),
  );
  return {
    links: [
      ...records.map(({ type, atoms: [a, b], image, altloc, named }): Link => {
        const metal = isMetal(atoms.element[a]) || isMetal(atoms.element[b]);
        return {
          kind: metal ? 'metal' : atoms.name[a] === 'SG' && atoms.name[b] === 'SG' ? 'disulfide' : 'covalent',
          ends: [address(a, 0, altloc), address(b, image, altloc)],
          distance: norm(subtract(positionOf(placed, a), images.apply(image, positionOf(placed, b)))),
          id: named ? type.id : undefined,
        };
      }),
      ...unusedLinks,
    ],
    cisPeptides: links
      .filter(({ type }) => /^(P|NM)?CIS$/.test(type.id))
      .map(({ atoms: [a, b] }) => ({ ends: [address(a, 0, ''), address(b, 0, '')] })),
  };
}

/** In Å². A TLS group can take an atom's B below it. */
const LEAST_B = 1;

/** Where B is too low for an atom's anisotropy, that shrinks to keep U positive. */
function tensorsOf(b: Float64Array, u: Float32Array): Float64Array | undefined {
  if (!u.some(Boolean)) return undefined;
  const sharpening = sharpenings({ b, u });
  return new Float64Array(6 * b.length).map((_, at) => {
    const i = Math.floor(at / 6);
    if (!(sharpening[i] > 0)) return 0;
    const most = (1 - LEAST_AXIS) * b[i];
    const share = sharpening[i] > most ? most / sharpening[i] : 1;
    return share * u[at] + (at % 6 < 3 ? b[i] / B_PER_U : 0);
  });
}

/** The topology of the same atoms, as they were placed. Hydrogens that do not scatter keep their occupancies. */
export function movedTopology(topology: Topology, placed: Placed): Topology {
  const { model, hydrogens } = topology;
  const { count } = model.atoms;
  const b = placed.b.slice(0, count).map((value) => Math.max(value, LEAST_B));
  const atoms = {
    ...model.atoms,
    xyz: placed.xyz.slice(0, 3 * count),
    b,
    u: tensorsOf(b, placed.u),
    occupancy: placed.occupancy.slice(0, count),
  };
  const occupancy = hydrogens.occupancy.map((given, h) => placed.occupancy[count + h] || given);
  return { ...topology, model: { ...model, atoms, tls: placed.tls }, hydrogens: { ...hydrogens, occupancy } };
}

/** `topology` has been moved to `placed`. */
export function refinedModel(topology: Topology, images: CodedImages, placed: Placed, withHydrogens: boolean): Model {
  const { model, hydrogens } = topology;
  const { count, residue } = model.atoms;
  const refined = { ...model, ...linksOf(topology, images, placed) };
  if (!withHydrogens) return refined;
  const records = atomRecords(refined);
  const byResidue = model.residues.map(({ first, end }) => records.slice(first, end));
  hydrogens.name.forEach((atom, h) => {
    const parent = hydrogens.carriers[4 * h];
    const own = {
      atom,
      element: hydrogens.element[h],
      charge: 0,
      u: undefined,
      altloc: hydrogens.altloc[h],
      occupancy: hydrogens.occupancy[h],
    };
    byResidue[residue[parent]].push({ ...records[parent], ...own, xyz: positionOf(placed, count + h) });
  });
  return { ...refined, ...assemble(byResidue.flat()) };
}
