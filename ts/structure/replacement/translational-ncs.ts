// Translational NCS: copies in one orientation, a fixed vector apart. They make whole classes of reflections strong or weak,
// which any two parallel copies would explain, right or wrong (Read, Adams and McCoy, Acta Cryst. D69, 176, 2013).
import { PATTERSON, findPattersonPeak, type PattersonPeak } from '../../crystal/patterson.js';
import type { SpaceGroup } from '../../crystal/space-group.js';
import { square, sum, clamp } from '../../numeric/linalg.js';
import { cos } from '../../numeric/math.js';
import { type Vec3, subtract, apply, dot, add } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import { toCartesian } from '../grid.js';
import { positionOf } from '../model.js';
import type { Pose } from '../placement/body.js';
import { type ReflectionData, rowsWhere, pickRows } from '../reflections.js';
import { meanIntensity, wilsonShells, makeShells, shellMeans, interpolate } from '../shells.js';

/** The copies never scatter quite alike, so no class is expected to vanish. */
const MOST_LIKENESS = 0.95;
const SHELL_REFLECTIONS = 400;

export type PseudoTranslation = PattersonPeak;

export async function findPseudoTranslation(
  runtime: Runtime,
  data: ReflectionData,
): Promise<PseudoTranslation | undefined> {
  const { cell, spaceGroup, s2, fObs, epsilon } = data;
  const dMin = Math.max(PATTERSON.dMin, data.dMin);
  const means = meanIntensity(wilsonShells(s2), s2, fObs, epsilon);
  const rows = rowsWhere(data.count, (r) => s2[r] * square(dMin) <= 1 && s2[r] * square(PATTERSON.dMax) > 1);
  const intensities = Float32Array.from(rows, (r) => square(fObs[r]) / means[r]);
  return findPattersonPeak(runtime, { cell, spaceGroup, dMin, hkl: pickRows(data, rows).hkl, intensities });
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
