// A made-up protein: α-helices of alanine, packed into a crystal around one centre.
import { indexOperators, type SpaceGroup } from '../../crystal/space-group.js';
import { cellOfMetric, cellVolume, metricOfCell, symmetriseMetric, type UnitCell } from '../../crystal/unit-cell.js';
import { clamp, range, square } from '../../numeric/linalg.js';
import { cbrt, cos, sin } from '../../numeric/math.js';
import type { Random } from '../../numeric/random.js';
import { DEGREE, add, apply, cross, norm, row, scale, subtract, unit, type Vec3 } from '../../numeric/vec3.js';
import { Images, moved } from '../images.js';
import { assemble, freeChainName, type AtomRecord, type Model } from '../model.js';
import { randomRotation } from '../placement/orientations.js';

/** In Å³, for a first try. It leaves about 70% of solvent. */
const VOLUME_A_RESIDUE = 340;
/** The places tried for one helix before the cell is found too small. Those that meet their own images count for more. */
const MOST_TRIES = 30_000;
/** In ångströms: between atoms of different helices, and the least edge that clears a helix of its own next cell. */
const [CLEARANCE, LEAST_EDGE] = [3.5, 28];
const [SHORTEST, LONGEST] = [6, 14];

/** The point bonded to c, at an angle to b and a torsion from a, both in degrees. */
export function extend(a: Vec3, b: Vec3, c: Vec3, length: number, angle: number, torsion: number): Vec3 {
  const along = unit(subtract(c, b));
  const normal = unit(cross(subtract(b, a), along));
  const across = add(scale(cross(normal, along), cos(torsion * DEGREE)), scale(normal, sin(torsion * DEGREE)));
  return add(c, add(scale(along, -length * cos(angle * DEGREE)), scale(across, length * sin(angle * DEGREE))));
}

type Residue = Record<'N' | 'CA' | 'C' | 'O' | 'CB', Vec3>;

/** With the lengths and angles of library.ts. */
function helix(length: number): Residue[] {
  const [PHI, PSI] = [-60, -45];
  let n: Vec3 = [0, 0, 0];
  let ca: Vec3 = [1.46, 0, 0];
  let c = extend([0, 1, 0], n, ca, 1.52, 111, PHI);
  return range(length).map(() => {
    const [O, CB] = [extend(n, ca, c, 1.23, 121, PSI + 180), extend(c, n, ca, 1.53, 110, -122.06)];
    const residue = { N: n, CA: ca, C: c, O, CB };
    n = extend(residue.N, residue.CA, residue.C, 1.33, 116, PSI);
    ca = extend(residue.CA, residue.C, n, 1.46, 122, 180);
    c = extend(residue.C, n, ca, 1.52, 111, PHI);
    return residue;
  });
}

/** `volume` is that of the asymmetric unit. */
function cellFor(group: SpaceGroup, volume: number): UnitCell {
  const shape = cellOfMetric(symmetriseMetric(metricOfCell([1, 1.12, 1.27, 84, 101, 95]), indexOperators(group)));
  const factor = Math.max(LEAST_EDGE, cbrt((volume * group.operators.length) / cellVolume(shape)));
  const [a, b, c, alpha, beta, gamma] = shape.map((value, i) => Math.round(10 * (i < 3 ? factor : 1) * value) / 10);
  return [a, b, c, alpha, beta, gamma];
}

/** The points of the cell, about an ångström apart, that are too near an atom of the asymmetric unit. */
class Occupied {
  private readonly size: number[];
  private readonly taken: Uint8Array;
  private readonly ball: Vec3[];

  constructor(
    cell: UnitCell,
    private readonly images: Images,
  ) {
    const size = (this.size = cell.slice(0, 3).map((edge) => Math.ceil(1.3 * edge)));
    this.taken = new Uint8Array(size[0] * size[1] * size[2]);
    const [xs, ys, zs] = size.map((points, axis) => {
      const reach = Math.ceil(CLEARANCE * points * norm(row(images.toFractional, axis)));
      return range(2 * reach + 1).map((i) => i - reach);
    });
    this.ball = zs
      .flatMap((z) => ys.flatMap((y) => xs.map((x): Vec3 => [x, y, z])))
      .filter(
        ([x, y, z]) => norm(apply(images.toCartesian, [x / size[0], y / size[1], z / size[2]])) < CLEARANCE + 0.3,
      );
  }

  private pointOf(fractional: Vec3): number[] {
    return fractional.map((x, axis) => Math.round((x - Math.floor(x) + 1) * this.size[axis]));
  }

  private indexOf(x: number, y: number, z: number): number {
    const [nx, ny, nz] = this.size;
    return ((z % nz) * ny + (y % ny)) * nx + (x % nx);
  }

  add(position: Vec3): void {
    const [x, y, z] = this.pointOf(apply(this.images.toFractional, position));
    for (const step of this.ball) this.taken[this.indexOf(x + step[0], y + step[1], z + step[2])] = 1;
  }

  /** Whether any image of a position is too near. */
  has(position: Vec3): boolean {
    const fractional = apply(this.images.toFractional, position);
    return this.images.group.operators.some((operator) => {
      const [x, y, z] = this.pointOf(moved(operator, fractional));
      return this.taken[this.indexOf(x, y, z)];
    });
  }
}

/** Each helix goes as near to the centre as it finds room, and so does a zinc ion. Nothing if one finds none. */
function pack(group: SpaceGroup, cell: UnitCell, residues: number, random: Random): AtomRecord[] | undefined {
  const images = new Images(cell, group);
  const occupied = new Occupied(cell, images);
  const centre = apply(images.toCartesian, [0.21, 0.33, 0.14]);
  const meetsItself = (trace: Vec3[]): boolean =>
    trace.some((a, i) =>
      trace.slice(i).some((b) => images.near(a, b).some((image, op) => op && norm(subtract(image, b)) < 7.5)),
    );
  let radius = 3;
  const findRoom = (parts: Vec3[], trace: (points: Vec3[]) => Vec3[]): Vec3[] | undefined => {
    // The radius grows with each failure and falls with each success, so it follows the molecule's surface.
    radius *= 0.97;
    for (let tries = 0; tries < MOST_TRIES; tries++, radius = Math.min(radius * 1.0004, 2 * cell[2])) {
      const rotation = randomRotation(random);
      const place = add(centre, scale(row(randomRotation(random), 0), radius * cbrt(random.uniform(0.3, 1))));
      const at = (point: Vec3): Vec3 => add(place, apply(rotation, subtract(point, parts[parts.length >> 1])));
      if (occupied.has(place) || parts.some((point) => occupied.has(at(point)))) continue;
      const points = parts.map(at);
      if (meetsItself(trace(points))) {
        tries += group.operators.length;
        continue;
      }
      points.forEach((point) => occupied.add(point));
      return points;
    }
    return undefined;
  };

  const [records, chains] = [[] as AtomRecord[], new Set<string>()];
  const common = { insertion: '', altloc: '', charge: 0, occupancy: 1 };
  const gyration = cbrt(VOLUME_A_RESIDUE * residues) / 2;
  for (let left = residues, chain = '', number = Infinity; left > 0; number += 3) {
    const length =
      left <= LONGEST ? left : Math.min(left - SHORTEST, SHORTEST + random.integer(LONGEST - SHORTEST + 1));
    if (number > 900) chains.add(([chain, number] = [freeChainName(chains), 0])[0]);
    const atoms = helix(length).flatMap((residue) => Object.entries(residue));
    const points = findRoom(
      atoms.map(([, position]) => position),
      (all) => all.filter((_, i) => atoms[i][0] === 'CA'),
    );
    if (!points) return undefined;
    atoms.forEach(([atom], i) => {
      if (atom === 'N') number++;
      const b = clamp(16 + 9 * square(norm(subtract(points[i], centre)) / gyration), 0, 60) + (atom === 'CB' ? 3 : 0);
      records.push({ ...common, chain, number, name: 'ALA', atom, hetero: false, element: atom[0], xyz: points[i], b });
    });
    left -= length;
  }
  const [xyz] = findRoom([centre], (all) => all) ?? [];
  if (!xyz) return undefined;
  records.push({
    ...common,
    chain: freeChainName(chains),
    number: 1,
    name: 'ZN',
    atom: 'ZN',
    hetero: true,
    element: 'Zn',
    xyz,
    b: 40,
  });
  return records;
}

/** The model's last atom is its zinc. */
export function helicalCrystal(group: SpaceGroup, residues: number, random: Random): Model & { cell: UnitCell } {
  // Rotation axes take room of their own.
  for (let volume = VOLUME_A_RESIDUE * residues + 150 * group.operators.length; ; volume *= 1.3) {
    const cell = cellFor(group, volume);
    const records = pack(group, cell, residues, random);
    if (records)
      return {
        name: 'truth',
        cell,
        spaceGroup: group.mtzName,
        ...assemble(records),
        links: [],
        cisPeptides: [],
        notes: [],
      };
  }
}
