// Fits a flexible molecule into a blob, from many random starts, and says how much its density is like the blob's.
import type { AnalysisContext } from '../../job/analysis.js';
import { square, quantile, range, sum } from '../../numeric/linalg.js';
import { tan, exp } from '../../numeric/math.js';
import { inner } from '../../numeric/matrix.js';
import { Random } from '../../numeric/random.js';
import { type Vec3, scale, subtract, add, norm } from '../../numeric/vec3.js';
import { isMetal, atomicNumber } from '../elements.js';
import { triple } from '../grid.js';
import { type Model, positionOf } from '../model.js';
import type { ReflectionData } from '../reflections.js';
import { B_PER_U } from '../scatterers.js';
import { Surroundings } from '../surroundings.js';
import type { FoundBlob } from './blobs.js';
import type { CellMaps } from './cell-maps.js';
import { fitLigandEngine } from './engines.js';
import type { FlexibleMolecule } from './flexible-molecule.js';

export interface LigandPose {
  molecule: FlexibleMolecule;
  blob: FoundBlob;
  positions: Vec3[];
  /** Of its density with that of the maps made without it, over the ligand and the blob together. */
  correlation: number;
  /** The share of its atoms that lie in that density. */
  coverage: number;
}

/** In ångströms: the field's grid, how far it reaches beyond the blob, and its longest edge. */
const FIELD = { spacing: 0.5, margin: 4, longest: 50 };
/** In ångströms. A ligand's atom is pushed back within these distances of the model's, and loses 1 at `depth` further in. */
const CONTACT = { polar: 2.6, other: 3.1, metal: 1.9, depth: 0.6 };
/** The field stops rising near this multiple of the blob's typical height, so that no atom is drawn to one peak. */
const SATURATION = 1.5;
const STARTS = { each: 256, most: 6144 };
const STEPS = { least: 30, each: 6 };
/** This many of the best distinct poses are compared by their correlation. */
const COMPARED = 12;
/** In ångströms rms. Nearer poses are one. */
const DISTINCT = 0.7;
/** In ångströms. The correlation takes in the points this near to the ligand's atoms. */
const AROUND_ATOMS = 2.2;

/** An atom lies in the density above this share of the blob's typical height. */
const IN_DENSITY = 0.4;

/** A box of the unexplained density, on Cartesian axes. */
interface Field {
  origin: Vec3;
  size: Vec3;
  /** The mean of the two maps, each over its typical height in the blob. NaN within the model. */
  density: Float32Array;
  /** What an atom gains there. */
  gain: Float32Array;
}

/** Visits the points of a field within `radius` of a position, with their distances. */
function forEachNear(
  { origin, size }: Field,
  position: Vec3,
  radius: number,
  visit: (index: number, distance: number) => void,
): void {
  const [x, y, z] = scale(subtract(position, origin), 1 / FIELD.spacing);
  const reach = radius / FIELD.spacing;
  for (let k = Math.max(0, Math.ceil(z - reach)); k < Math.min(size[2], z + reach); k++)
    for (let j = Math.max(0, Math.ceil(y - reach)); j < Math.min(size[1], y + reach); j++)
      for (let i = Math.max(0, Math.ceil(x - reach)); i < Math.min(size[0], x + reach); i++) {
        const distance = FIELD.spacing * Math.sqrt(square(i - x) + square(j - y) + square(k - z));
        if (distance < radius) visit((k * size[1] + j) * size[0] + i, distance);
      }
}

function fieldAround(
  { points, centre }: FoundBlob,
  maps: CellMaps,
  { atoms }: Model,
  solid: Surroundings,
  margin: number,
): Field {
  const reach = triple((axis) =>
    Math.min(
      points.reduce((most, point) => Math.max(most, Math.abs(point[axis] - centre[axis])), 0) + margin,
      FIELD.longest / 2,
    ),
  );
  const origin = subtract(centre, reach);
  const size = triple((axis) => Math.ceil((2 * reach[axis]) / FIELD.spacing) + 1);
  const [ofBest, ofDifference] = [maps.best, maps.difference].map((map) =>
    Math.max(
      quantile(
        points.map((point) => map.at(point)),
        0.8,
      ),
      0.5,
    ),
  );
  const density = new Float32Array(size[0] * size[1] * size[2]).map((_, index) => {
    const steps: Vec3 = [
      index % size[0],
      Math.floor(index / size[0]) % size[1],
      Math.floor(index / (size[0] * size[1])),
    ];
    const position = add(origin, scale(steps, FIELD.spacing));
    return (maps.best.at(position) / ofBest + maps.difference.at(position) / ofDifference) / 2;
  });

  const field = { origin, size, density, gain: new Float32Array(density.length) };
  for (const { atom, position } of solid.near(centre, norm(reach) + CONTACT.other)) {
    const element = atoms.element[atom];
    const limit = isMetal(element) ? CONTACT.metal : /^[NO]$/.test(element) ? CONTACT.polar : CONTACT.other;
    // A conformation that is there only part of the time may make way for the ligand.
    const firmness = atoms.altloc[atom] ? 0.2 : 1;
    forEachNear(field, position(), limit, (index, distance) => {
      field.gain[index] -= firmness * square((limit - distance) / CONTACT.depth);
      if (distance < limit - CONTACT.depth) density[index] = NaN;
    });
  }
  density.forEach((value, index) => (field.gain[index] += value / Math.sqrt(1 + square(value / SATURATION)) || 0));
  return field;
}

function randomStarts(random: Random, { points, centre }: FoundBlob, origin: Vec3, torsions: number): Float32Array {
  const start = (): number[] => {
    const towards = scale(subtract(points[random.integer(points.length)], centre), random.uniform());
    // The vector part of a uniform quaternion, over its scalar part.
    const scalar = Math.max(Math.abs(random.normal()), 1e-3);
    const turns = range(torsions).map(() => tan(random.uniform(-1.55, 1.55)));
    return [...subtract(add(centre, towards), origin), ...triple(() => random.normal() / scalar), ...turns];
  };
  return Float32Array.from(range(Math.min(STARTS.each * (1 + torsions), STARTS.most)).flatMap(start));
}

/** `width` is the variance, in Å², of an atom's image in these maps. */
function correlationOf(
  field: Field,
  { atoms }: FlexibleMolecule,
  positions: Vec3[],
  blob: FoundBlob,
  width: number,
): number {
  const modelled = new Map<number, number>();
  for (const point of blob.points) forEachNear(field, point, FIELD.spacing, (index) => modelled.set(index, 0));
  positions.forEach((position, atom) =>
    forEachNear(field, position, AROUND_ATOMS, (index, distance) =>
      modelled.set(
        index,
        (modelled.get(index) ?? 0) + atomicNumber(atoms[atom].element) * exp(-square(distance) / (2 * width)),
      ),
    ),
  );
  const pairs = [...modelled].filter(([index]) => !Number.isNaN(field.density[index]));
  const centred = (values: number[]): number[] => {
    const mean = sum(values) / values.length;
    return values.map((value) => value - mean);
  };
  const x = centred(pairs.map(([index]) => field.density[index]));
  const y = centred(pairs.map(([, value]) => value));
  return inner(x, y) / Math.sqrt(inner(x, x) * inner(y, y)) || 0;
}

function coverageOf(field: Field, positions: Vec3[]): number {
  const isInDensity = (position: Vec3): boolean => {
    let highest = 0;
    forEachNear(field, position, FIELD.spacing, (index) => (highest = Math.max(highest, field.density[index] || 0)));
    return highest > IN_DENSITY;
  };
  return positions.filter(isInDensity).length / positions.length;
}

/** In Å²: the mean B of the atoms that line a blob. */
export function liningB({ atoms }: Model, solid: Surroundings, { centre, distance }: FoundBlob): number {
  const lining = solid.near(centre, (distance ?? 0) + 3).map(({ atom }) => atoms.b[atom]);
  return lining.length ? sum(lining) / lining.length : sum(atoms.b) / atoms.count;
}

export async function fitIntoBlob(
  { runtime, seed }: Pick<AnalysisContext, 'runtime' | 'seed'>,
  molecule: FlexibleMolecule,
  blob: FoundBlob,
  { maps, model, data, solid }: { maps: CellMaps; model: Model; data: ReflectionData; solid: Surroundings },
): Promise<LigandPose> {
  const { arrays, atoms } = molecule;
  const torsions = arrays.axes.length / 2;
  // Only a part of a large ligand may have made the blob.
  const field = fieldAround(blob, maps, model, solid, FIELD.margin + atoms.length / 12);
  const starts = randomStarts(new Random(seed, 0), blob, field.origin, torsions);
  const params = { size: field.size, spacing: FIELD.spacing, steps: STEPS.least + STEPS.each * torsions };
  const { poses, scores } = await runtime.evaluate(fitLigandEngine, params, { ...arrays, field: field.gain, starts });

  const distinct: Vec3[][] = [];
  for (const trial of range(scores.length).sort((a, b) => scores[b] - scores[a])) {
    const positions = atoms.map((_, atom) =>
      add(field.origin, positionOf({ xyz: poses }, trial * atoms.length + atom)),
    );
    const isNear = (other: Vec3[]): boolean =>
      sum(other.map((x, atom) => square(norm(subtract(x, positions[atom]))))) < square(DISTINCT) * atoms.length;
    if (!distinct.some(isNear) && distinct.push(positions) === COMPARED) break;
  }
  // An atom's image is widened by its B, and by the end of the data.
  const width = (0.7 * liningB(model, solid, blob)) / B_PER_U + square(0.27 * data.dMin);
  return distinct
    .map((positions) => ({
      molecule,
      blob,
      positions,
      correlation: correlationOf(field, molecule, positions, blob, width),
      coverage: coverageOf(field, positions),
    }))
    .reduce((best, other) => (other.correlation > best.correlation ? other : best));
}
