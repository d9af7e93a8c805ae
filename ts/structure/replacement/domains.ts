// Splits a model into compact domains by its contacts (Alexandrov and Shindyalov, Bioinformatics 19, 429, 2003). A predicted
// model is often right within each domain, and wrong in how they lie.
import { range, sum } from '../../numeric/linalg.js';
import { pow } from '../../numeric/math.js';
import { type Model, positionOf, selectAtoms } from '../model.js';
import { Surroundings } from '../surroundings.js';

/** In ångströms, between the first atoms of residues that are not neighbours in their chain. */
const CONTACT = 9;
const CHAIN_NEIGHBOURS = 3;
const SMALLEST_DOMAIN = 40;
/** A part's surface grows as this power of its residues. */
const SURFACE_POWER = 0.43;
/** Parts are domains if their contacts, over the product of their surfaces, are below this share of the whole's for each residue. */
const LOOSEST_SHARE = 0.2;

/** The stretch of `members` that has the fewest contacts with the rest, for its size. Undefined if the whole is compact. */
function loosestStretch(members: readonly number[], touching: readonly number[][]): number[] | undefined {
  const count = members.length;
  const places = new Map(members.map((residue, n) => [residue, n]));
  const contacts = members.map((residue) => touching[residue].flatMap((other) => places.get(other) ?? []));
  const surfaces = range(count + 1).map((size) => pow(size, SURFACE_POWER));
  let best = { looseness: (LOOSEST_SHARE * sum(contacts.map(({ length }) => length))) / (2 * count), first: 0, end: 0 };
  for (let first = 0; first < count; first++) {
    let crossing = 0;
    for (let last = first; last < count; last++) {
      for (const other of contacts[last]) crossing += other >= first && other < last ? -1 : 1;
      const size = last + 1 - first;
      const looseness = crossing / (surfaces[size] * surfaces[count - size]);
      if (Math.min(size, count - size) >= SMALLEST_DOMAIN && looseness < best.looseness)
        best = { looseness, first, end: last + 1 };
    }
  }
  return best.end ? members.slice(best.first, best.end) : undefined;
}

/** In the order of their first residues. A compact model is its only domain. */
export function domainsOf(model: Model): Model[] {
  const { atoms, residues } = model;
  const surroundings = Surroundings.alone(atoms, (atom) => residues[atoms.residue[atom]].first === atom);
  const touching = residues.map(({ first }, r) =>
    surroundings
      .near(positionOf(atoms, first), CONTACT)
      .map(({ atom }) => atoms.residue[atom])
      .filter((other) => Math.abs(other - r) > CHAIN_NEIGHBOURS),
  );
  const split = (members: number[]): number[][] => {
    const stretch = loosestStretch(members, touching);
    return stretch ? [...split(stretch), ...split(members.filter((residue) => !stretch.includes(residue)))] : [members];
  };
  return split(range(residues.length))
    .sort((a, b) => a[0] - b[0])
    .map((members) => new Set(members))
    .map((members) => selectAtoms(model, (atom) => members.has(atoms.residue[atom])));
}
