// Which atoms share an occupancy, and which occupancies add up to one.
import { range, sum } from '../../../numeric/linalg.js';
import { samePosition, isWater } from '../../model.js';
import type { Topology } from '../../restraints/topology.js';

/** Groups of atoms, riding hydrogens included, that exclude each other. */
export interface OccupancySet {
  groups: number[][];
  /** Whether their site may also be empty, so that they add up to less than one. */
  mayBeEmpty: boolean;
}

/** Occupancies that add up to this were meant to add up to one. */
const FULL = 0.97;

/** For each residue, the first of those that bonds between split atoms join it to. */
function splitStretches({ model: { atoms, residues }, arrays: { bondStarts, bonds } }: Topology): Int32Array {
  const leaders = Int32Array.from(residues.keys());
  const leaderOf = (residue: number): number => (leaders[residue] === residue ? residue : leaderOf(leaders[residue]));
  const join = (a: number, b: number): void => {
    const ends = [leaderOf(a), leaderOf(b)];
    leaders[Math.max(...ends)] = Math.min(...ends);
  };
  for (let atom = 0; atom < atoms.count; atom++) {
    if (!atoms.altloc[atom]) continue;
    for (const entry of bonds.subarray(bondStarts[atom], bondStarts[atom + 1]))
      if (atoms.altloc[entry >> 1] === atoms.altloc[atom]) join(atoms.residue[atom], atoms.residue[entry >> 1]);
  }
  // Two types of residue at one position are alternatives too.
  residues.forEach((residue, r) => r > 0 && samePosition(residue, residues[r - 1]) && join(r, r - 1));
  return leaders.map((_, residue) => leaderOf(residue));
}

/** The sets of alternative conformations, of partly occupied ligands, and of hydrogens that have exchanged for deuterium. */
export function occupancySets(topology: Topology, withHydrogens: boolean): OccupancySet[] {
  const { model, hydrogens, arrays } = topology;
  const { atoms, residues } = model;
  const stretches = splitStretches(topology);
  const sets = new Map<string, Map<string, number[]>>();
  const homes = new Map<number, number[]>();
  const enter = (set: string, group: string, atom: number): void => {
    if (!sets.has(set)) sets.set(set, new Map());
    const groups = sets.get(set)!;
    if (!groups.has(group)) groups.set(group, []);
    groups.get(group)!.push(atom);
    homes.set(atom, groups.get(group)!);
  };

  residues.forEach((residue, r) => {
    const own = range(residue.end - residue.first).map((n) => residue.first + n);
    // The occupancy on a symmetry element is a share of the site, and an empty atom was emptied on purpose.
    if (own.some((atom) => arrays.sites[atom] || !(atoms.occupancy[atom] > 0.005))) return;
    const isPartial = own.every((atom) => !atoms.altloc[atom] && atoms.occupancy[atom] < 1);
    if (isPartial && residue.hetero && !isWater(residue)) own.forEach((atom) => enter(`ligand ${r}`, '', atom));
    else for (const atom of own) if (atoms.altloc[atom]) enter(`${stretches[r]}`, atoms.altloc[atom], atom);
  });
  for (let h = 0; withHydrogens && h < hydrogens.name.length; h++) {
    const frame = hydrogens.carriers.slice(4 * h, 4 * h + 4);
    const altloc = hydrogens.altloc[h];
    const leader = altloc ? frame.find((atom) => atoms.altloc[atom] === altloc) : frame[0];
    if (leader !== undefined) homes.get(leader)?.push(atoms.count + h);
    else if (altloc && hydrogens.sites?.[h] !== undefined)
      enter(`hydrogen ${hydrogens.sites[h]}`, altloc, atoms.count + h);
  }

  const occupancyOf = ([atom]: number[]): number => atoms.occupancy[atom] ?? hydrogens.occupancy[atom - atoms.count];
  return [...sets.values()]
    .map((byName) => [...byName.values()])
    .map((groups) => ({ groups, mayBeEmpty: sum(groups.map(occupancyOf)) < FULL || groups.length === 1 }))
    .filter(({ groups }) => groups.length > 1 || occupancyOf(groups[0]) < 1);
}
