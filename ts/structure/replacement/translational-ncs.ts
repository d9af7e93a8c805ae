// Translational NCS: copies in one orientation, a fixed vector apart. They make whole classes of reflections strong or weak,
// which any two parallel copies would explain, right or wrong (Read, Adams and McCoy, Acta Cryst. D69, 176, 2013).
import { TRANSLATION_PARTS, type SpaceGroup } from '../../crystal/space-group.js';
import { square, range, sum, clamp } from '../../numeric/linalg.js';
import { cos } from '../../numeric/math.js';
import { type Vec3, subtract, norm, apply, dot, add } from '../../numeric/vec3.js';
import { Runtime } from '../../runtime/runtime.js';
import { mapEngine } from '../engines.js';
import { symmetryParams, gridFor, triple, toCartesian } from '../grid.js';
import { nearestIntegers } from '../images.js';
import { positionOf } from '../model.js';
import type { Pose } from '../placement/body.js';
import { type ReflectionData, rowsWhere, pickRows } from '../reflections.js';
import { meanIntensity, wilsonShells, makeShells, shellMeans, interpolate } from '../shells.js';

/** In ångströms: the data of the Patterson map, and the least length of a vector between molecules. */
const PATTERSON = { dMin: 3.5, dMax: 12, shortest: 15 };
/** A peak counts from this share of the origin's, and from this many times the map's rms. */
const LEAST_PEAK = { share: 0.2, sigmas: 8 };
/** The copies never scatter quite alike, so no class is expected to vanish. */
const MOST_LIKENESS = 0.95;
const SHELL_REFLECTIONS = 400;

export interface PseudoTranslation {
  /** Fractional. */
  vector: Vec3;
  /** Its Patterson peak, as a share of the origin's. */
  height: number;
}

export async function findPseudoTranslation(
  runtime: Runtime,
  data: ReflectionData,
): Promise<PseudoTranslation | undefined> {
  const { cell, spaceGroup, s2, fObs, epsilon } = data;
  const dMin = Math.max(PATTERSON.dMin, data.dMin);
  const means = meanIntensity(wilsonShells(s2), s2, fObs, epsilon);
  const rows = rowsWhere(data.count, (r) => s2[r] * square(dMin) <= 1 && s2[r] * square(PATTERSON.dMax) > 1);
  if (!rows.length) return undefined;
  const coefficients = new Float32Array(2 * rows.length).map((_, at) =>
    at % 2 ? 0 : square(fObs[rows[at >> 1]]) / means[rows[at >> 1]],
  );

  // A Patterson map has the rotations of the group without their translations.
  const { operators, centring } = symmetryParams(spaceGroup);
  const symmetry = { operators: operators.map((value, at) => (at % 12 < 9 ? value : 0)), centring };
  const grid = gridFor(cell, spaceGroup, dMin / 3);
  const params = {
    grid,
    symmetry,
    dMin,
    box: { origin: triple(() => 0), size: grid.size },
    peakLevel: LEAST_PEAK.sigmas,
  };
  using map = await runtime.call(mapEngine, params, { hkl: pickRows(data, rows).hkl, coefficients });
  const peaks = await runtime.read(map.peaks);

  const latticePoints = range(centring.length / 3).map((n) =>
    triple((axis) => centring[3 * n + axis] / TRANSLATION_PARTS),
  );
  const isLong = (vector: Vec3): boolean =>
    latticePoints
      .map((point) => subtract(vector, point))
      .every((apart) => norm(apply(grid.toCartesian, subtract(apart, nearestIntegers(apart)))) > PATTERSON.shortest);
  return range(peaks.length / 4)
    .map((n) => ({
      vector: triple((axis) => peaks[4 * n + axis] / grid.size[axis]),
      height: peaks[4 * n + 3] / map.range[1],
    }))
    .filter(({ vector, height }) => height >= LEAST_PEAK.share && isLong(vector))
    .sort((a, b) => b.height - a.height)[0];
}

/** The vector under each rotation of the group. */
const imagesOfVector = ({ operators, primitiveOperators }: SpaceGroup, vector: Vec3): Vec3[] =>
  operators.slice(0, primitiveOperators).map(({ rotation }) => apply(rotation, vector));

/**
 * The data as one copy of each pair would give them. A reflection's mean intensity is 1 + ρ·⟨cos 2πh·t⟩ times the usual,
 * where ρ falls with resolution as the copies differ. What a weak class has left comes from those differences, which no
 * rigid model explains, so it is given as an error of measurement.
 */
export function withoutModulation(data: ReflectionData, { vector }: PseudoTranslation): ReflectionData {
  const { hkl, s2, fObs, sigma, epsilon } = data;
  const vectors = imagesOfVector(data.spaceGroup, vector);
  const waves = fObs.map(
    (_, r) => sum(vectors.map((t) => cos(2 * Math.PI * dot(positionOf({ xyz: hkl }, r), t)))) / vectors.length,
  );
  const means = meanIntensity(wilsonShells(s2), s2, fObs, epsilon);
  const shells = makeShells(s2, () => Math.max(SHELL_REFLECTIONS, data.count / 20));
  const covariances = shellMeans(
    shells,
    waves.map((wave, r) => wave * (square(fObs[r]) / (epsilon[r] * means[r]) - 1)),
  );
  const variances = shellMeans(shells, waves.map(square));
  const likeness = interpolate(
    shells,
    s2,
    covariances.map((value, shell) => clamp(value / variances[shell] || 0, 0, MOST_LIKENESS)),
  );
  const modulation = waves.map((wave, r) => 1 + likeness[r] * wave);
  const unexplained = (r: number): number =>
    (epsilon[r] * means[r] * (1 - likeness[r]) * likeness[r]) / (2 * Math.max(likeness[r] * (1 + waves[r]), 0.02));
  return {
    ...data,
    fObs: fObs.map((value, r) => value / Math.sqrt(modulation[r])),
    sigma: sigma.map((value, r) => Math.sqrt(square(value) / modulation[r] + unexplained(r))),
  };
}

/** Where a copy's partner may be: the vector has either sign, and any of its symmetric directions. */
export function partnerPoses(
  data: Pick<ReflectionData, 'cell' | 'spaceGroup'>,
  pose: Pose,
  { vector }: PseudoTranslation,
): Pose[] {
  const shifts = imagesOfVector(data.spaceGroup, vector).map((image) => apply(toCartesian(data.cell), image));
  return shifts
    .flatMap((shift) => [add(pose.centre, shift), subtract(pose.centre, shift)])
    .map((centre) => ({ ...pose, centre }));
}
